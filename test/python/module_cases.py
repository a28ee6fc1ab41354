"""Globals are computed on demand, yet each has the value that running the file would give."""

import os

from checks import raises, same

BITS = 3
WIDTH = 1 << BITS
BITS += 2


def test_a_global_sees_earlier_bindings():
    same((BITS, WIDTH), (5, 8))


def tag(value):
    return lambda function: (value, function)


LEVEL = 1


@tag(LEVEL)
def tagged(default=LEVEL):
    return default, LEVEL


AT_THE_TIME = tagged[1]()
LEVEL = 2


def test_a_decorator_sees_an_earlier_binding_than_the_body():
    same((tagged[0], tagged[1](), AT_THE_TIME), (1, (1, 2), (1, 1)))


def count_sizes():
    return len(sizes)


sizes = []
EMPTY = count_sizes()
for power in range(3):
    sizes.append(2**power)
COPY = list(sizes)
sizes += [64]
other_name = sizes
other_name.reverse()


def test_changes_happen_in_order():
    same((sizes, EMPTY, COPY, power), ([64, 4, 2, 1], 0, [1, 2, 4], 2))


REGISTRY = {}
CALLS = 0


def register(function):
    global CALLS
    CALLS += 1
    REGISTRY[function.__name__] = function
    return function


@register
def first(): ...


@register
def second(): ...


def fill(target):
    target.append("filled")


FILLED = []
fill(FILLED)
OPTIONS = [{"warps": 4}]
for option in OPTIONS:
    option["stages"] = 2
first.note = "noted"


def test_changes_made_through_functions_and_aliases():
    same((list(REGISTRY), CALLS, FILLED), (["first", "second"], 2, ["filled"]))
    same((OPTIONS, first.note), ([{"warps": 4, "stages": 2}], "noted"))


CHOICE = "default"
if BITS > 5:
    CHOICE = "wide"
elif (spare := BITS - 4) > 1:
    CHOICE = "roomy"
GONE = KEPT = 1
del GONE
try:
    import a_package_that_is_not_there as optional
except ImportError:
    optional = None
os.environ["SET_BY_THIS_FILE"] = "1"
FLAG = os.environ.get("SET_BY_THIS_FILE")


def test_conditional_bindings():
    same(
        (CHOICE, spare, KEPT, optional, FLAG, __name__),
        ("default", 1, 1, None, "1", "module_cases"),
    )
    raises(NameError, lambda: GONE)


import shop.parts.gears
import shop.parts.gears as gears
from shop import *
from shop.bare import loose
from shop.parts import springs


def test_packages():
    same((TEETH, shop.parts.gears.TEETH, gears is shop.parts.gears), (12, 12, True))
    same((springs.turns(), gears.wound(), loose.NAME, coils), (24, 25, "shop.bare.loose", 2))
    raises(NameError, lambda: UNLISTED)

    def import_missing_name():
        from shop import missing

    raises(ImportError, import_missing_name)
