import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import importlib.metadata
import importlib.util
import inspect
import itertools as it
import logging
import operator
import os
import re
import struct
import sys
import typing
import warnings
from collections.abc import Mapping, Sequence

from checks import raises, same
from packaging import version


def joined(rows):
    return " ".join("".join(map(str, row)) for row in rows)


def test_itertools():
    same(joined(it.product("ab", range(2))), "a0 a1 b0 b1")
    same(joined(it.product("ab", repeat=2)), "aa ab ba bb")
    same(
        (joined(it.combinations("abc", 2)), joined(it.permutations("abc", 2))),
        ("ab ac bc", "ab ac ba bc ca cb"),
    )
    same(
        joined(it.zip_longest("abc", it.chain.from_iterable([[1], [2]]), fillvalue="-")), "a1 b2 c-"
    )
    same(list(it.takewhile(lambda n: n < 9, it.count(2, 3))), [2, 5, 8])
    same(list(it.islice(it.cycle("ab"), 1, 4)), ["b", "a", "b"])
    same(list(it.accumulate([1, 2, 3], operator.mul, initial=2)), [2, 2, 4, 12])
    same([(key, len(list(run))) for key, run in it.groupby("aab")], [("a", 2), ("b", 1)])


def test_functools():
    @functools.lru_cache(maxsize=None)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    same((fibonacci(60), fibonacci.__name__), (1548008755920, "fibonacci"))
    same(functools.partial(int, base=2)("11"), 3)
    same(functools.reduce(operator.sub, [10, 1, 2]), 7)
    same(sorted([1, 3, 2], key=functools.cmp_to_key(lambda a, b: b - a)), [3, 2, 1])
    same(
        (operator.itemgetter(1, 0)("ab"), operator.attrgetter("start")(range(4, 5))),
        (("b", "a"), 4),
    )


def test_a_module_is_made_from_its_spec():
    spec = importlib.util.find_spec("checks")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    same(list(inspect.signature(module.same, eval_str=True).parameters), ["actual", "expected"])


def test_regular_expressions():
    found = re.match(r"(\d+)\.(?P<minor>[0-9]+)(?:\.(\d+))?", "2.11rc1")
    same((found.groups(), found["minor"], found.span()), (("2", "11", None), "11", (0, 4)))
    same(re.search(r"\b(git|dev)\d{2,}$", "3.dev7 dev42").group(0, 1), ("dev42", "dev"))
    same((re.match("b", "ab"), re.fullmatch("a|ab", "ab")[0]), (None, "ab"))
    same((re.match("<.*>", "<a><b>")[0], re.match("<.*?>", "<a><b>")[0]), ("<a><b>", "<a>"))
    same(re.compile("[^a-c_-]+", re.I).findall("A-xyC_z"), ["xy", "z"])
    same((re.split(r"(\.)|\+", "1.2+x"), re.sub(r"\D*", "-", "1ab2")), (["1", ".", "2", None, "x"], "-1--2-"))
    same(re.match(r"\w+", "a" * 500).end(), 500)
    raises(re.error, re.compile, "(a")


class Mode(enum.Enum):
    FAST = enum.auto()
    SLOW = enum.auto()
    QUICK = 1

    def other(self):
        return Mode.SLOW if self is Mode.FAST else Mode.FAST


class Size(enum.IntEnum):
    SMALL = 16


class Kind(str, enum.Enum):
    ROW = "row"


def test_enum():
    same(
        (Mode(2).name, Mode["FAST"].value, Mode.QUICK is Mode.FAST, len(Mode)), ("SLOW", 1, True, 2)
    )
    same((str(Mode.FAST.other()), Mode.FAST == 1, {Mode.SLOW: 5}[Mode(2)]), ("Mode.SLOW", False, 5))
    same(
        (Size.SMALL * 2, Size.SMALL == 16, isinstance(Size.SMALL, int), f"{Size.SMALL}"),
        (32, True, True, "16"),
    )
    same(
        (Kind("row") is Kind.ROW, Kind.ROW == "row", Kind.ROW.upper(), Mode.SLOW in Mode),
        (True, True, "ROW", True),
    )
    same([member.value for member in enum.Enum("Letters", "A B")], [1, 2])
    raises(ValueError, Mode, 7)


@dataclasses.dataclass(frozen=True, order=True)
class Tile:
    rank: typing.ClassVar[int] = 2
    rows: int
    columns: int = 8


@dataclasses.dataclass
class Plan:
    tile: Tile
    steps: list[int] = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.steps.append(self.tile.rows)


def test_dataclasses():
    assert repr(Plan(Tile(4))) == "Plan(tile=Tile(rows=4, columns=8), steps=[4])"
    same(dataclasses.asdict(Plan(Tile(1, 2))), {"tile": {"rows": 1, "columns": 2}, "steps": [1]})
    same((Tile(1) == Tile(1), Tile(2) > Tile(1, 9), {Tile(1): 3}[Tile(rows=1)]), (True, True, 3))
    same(dataclasses.replace(Tile(1), columns=2), Tile(1, 2))
    raises(TypeError, Tile)
    raises(AttributeError, setattr, Tile(1), "rows", 2)


class Span(typing.NamedTuple):
    start: int
    length: int = 1

    def end(self):
        return self.start + self.length


def test_named_tuples():
    point = collections.namedtuple("Point", "x, y", defaults=[0])(1)
    assert repr(point._replace(y=2)) == "Point(x=1, y=2)"
    same(
        (point.y, point == (1, 0), point + (2,), point._asdict()),
        (0, True, (1, 0, 2), {"x": 1, "y": 0}),
    )
    same(
        (Span(length=3, start=2).end(), tuple(Span(4)), Span._fields),
        (5, (4, 1), ("start", "length")),
    )
    raises(TypeError, Span)


def test_collections():
    groups = collections.defaultdict(list)
    groups["a"].append(1)
    same(
        (dict(groups), "b" in groups, isinstance(groups, Mapping), isinstance(1, Sequence)),
        ({"a": [1]}, False, True, False),
    )
    plan = Plan(Tile(1))
    same(
        (copy.copy(plan).steps is plan.steps, copy.deepcopy(plan).steps is plan.steps),
        (True, False),
    )
    same(dict(copy.deepcopy(collections.OrderedDict(b=[1]))), {"b": [1]})


def test_versions_are_ordered():
    texts = "2.9 2.10.dev1 2.10a1 2.10rc1.dev2 2.10rc1 2.10 2.10+cu128 2.10.post1 2.10.1".split()
    versions = [version.parse(text) for text in texts]
    assert all(a < b and b > a and a != b for a, b in it.combinations(versions, 2))
    same(
        (
            version.Version("3.6") == version.parse("v3.6.0"),
            versions[6].base_version,
            versions[8].micro,
        ),
        (True, "2.10", 1),
    )
    raises(version.InvalidVersion, version.parse, "latest")


def test_inspect():
    def tune(configs, *, cache=False): ...

    wrapper = functools.wraps(tune)(lambda *args: None)
    parameters = inspect.signature(wrapper).parameters
    same((list(parameters), parameters["cache"].default), (["configs", "cache"], False))
    assert parameters["configs"].default is inspect.Parameter.empty
    same(list(inspect.signature(Span(1).end).parameters), [])


def test_the_system():
    same((os.environ.get("NO_SUCH_VARIABLE", "0"), os.getenv("NO_SUCH_VARIABLE")), ("0", None))
    same((sys.version_info >= (3, 10), importlib.util.find_spec("no_such_package")), (True, None))
    assert importlib.util.find_spec("checks") and importlib.import_module("os") is os
    raises(importlib.metadata.PackageNotFoundError, importlib.metadata.version, "no-such-package")
    with contextlib.suppress(ImportError), warnings.catch_warnings():
        logging.getLogger(__name__).debug("importing")
        import no_such_package

        raise AssertionError(no_such_package)


def test_struct():
    same(struct.unpack("q", struct.pack("d", 0.1)), (0x3FB999999999999A,))
    same(struct.unpack("<fh", struct.pack("<fh", 0.1, -2)), (0.10000000149011612, -2))
    same(struct.unpack(">HH", struct.pack(">ee", -(2.0**-24), 2047.9)), (0x8001, 0x6800))
    same(struct.unpack("!f", b"\xff\x80\x00\x00"), (float("-inf"),))
    raises(struct.error, struct.pack, "B", 256)
    raises(OverflowError, struct.pack, "<f", 1e39)
