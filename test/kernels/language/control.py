"""Statements, scope and calls."""

from collections import namedtuple

import triton
import triton.language as tl
from checks import block, expect, known, scratch

Interval = namedtuple("Interval", "low high")


@triton.constexpr_function
def digest_of_range(*bounds):
    total = 0
    for i in range(*bounds):
        total = (total * 31 + i) % 2**32
    return total


@triton.jit
def runs_as_python(t, start, stop, step, dtype=tl.int32):
    want: tl.constexpr = digest_of_range(start, stop, step)
    low, high = known(t, start, dtype), known(t, stop, dtype)
    with_constant, with_tensor = tl.zeros([], tl.uint32), tl.zeros([], tl.uint32)
    for i in range(low, high, step):
        with_constant = with_constant * 31 + i.to(tl.uint32)
    for i in tl.range(low, high, known(t, step, dtype), num_stages=3):
        with_tensor = with_tensor * 31 + i.to(tl.uint32)
    expect(t, with_constant, want)
    expect(t, with_tensor, want)


@triton.jit
def test_steps_of_either_sign(t):
    runs_as_python(t, 3, 20, 4)
    runs_as_python(t, 20, 3, -4)
    runs_as_python(t, 5, -7, -3)
    runs_as_python(t, 2**33, 0, -(2**31), tl.int64)


@triton.jit
def test_reversed_bounds_give_no_trips(t):
    runs_as_python(t, 9, 2, 1)
    runs_as_python(t, 2, 9, -1)
    runs_as_python(t, 4, 4, -2)
    trips = 0
    for _ in tl.range(known(t, 3), flatten=True):
        for _ in tl.range(5, known(t, 2), num_stages=4):
            trips += 1
    for _ in range(0, 10, known(t, 0)):
        trips += 1
    expect(t, trips, 0)


@triton.jit
def test_ranges_that_reach_the_end_of_their_type(t):
    runs_as_python(t, 2**31 - 10, 2**31 - 1, 7)
    runs_as_python(t, -(2**31) + 10, -(2**31), -7)
    runs_as_python(t, 2**31 - 1, -(2**31), -(2**30))


@triton.jit
def test_carried_values(t):
    a, b = block(t, (0, 1)), block(t, (1, 3))
    kept, state = known(t, 5), Interval(0, 0)
    for i in range(known(t, 6)):
        a, b = b, a + b
        if i % 2 == 0:
            state = Interval(state.low - 1, state.high)
        else:
            state = Interval(state.low, state.high + kept)
        if False:
            kept = None
    expect(t, a, (8, 29))
    expect(t, state.low * 100 + state.high + kept, -300 + 15 + 5)
    expect(t, i, 5)


@triton.jit
def test_a_name_may_be_reused_for_another_type(t):
    x, total = known(t, 2), 0.0
    for k in tl.static_range(2):
        total += k
    for _ in range(x):
        x = block(t, (0.5, 1.0), tl.float32)
        for k in range(2):
            total += tl.sum(x)
    expect(t, total, 7)


@triton.jit
def test_while(t):
    n, steps = known(t, 27), 0
    while tl.condition(n != 1, disable_licm=True):
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    while False:
        steps = undefined
    expect(t, steps, 111)


@triton.jit
def leaves_early(x, log):
    """Every way for arms to return or go on, with a trace of the statements that ran."""
    y = x * 10
    if x < 4:
        if x == 0:
            return -1, y
        y += 1
        tl.atomic_add(log, 1)
        if x == 1:
            return -2, y
    elif x == 4:
        return -3, y
    else:
        y += 2
    tl.atomic_add(log, 100)
    for k in tl.static_range(5, 7):
        if x == k:
            return k, y
    if x % 2 == 0:
        y += 3
    else:
        return -4, y
    return 0, y


@triton.jit
def test_early_returns(t):
    log = scratch(t, tl.int32)
    codes, values = tl.zeros([8], tl.int32), tl.zeros([8], tl.int32)
    for x in range(known(t, 8)):
        code, value = leaves_early(x, log)
        codes = tl.where(tl.arange(0, 8) == x, code, codes)
        values = tl.where(tl.arange(0, 8) == x, value, values)
    expect(t, codes, (-1, -2, 0, -4, -3, 5, 6, -4))
    expect(t, values, (0, 11, 24, 31, 40, 52, 62, 72))
    expect(t, tl.atomic_add(log, 0), 3 + 500)


@triton.jit
def test_a_kernel_returns_early(t):
    expect(t, 1, 1)
    if known(t, 0):
        expect(t, 0, 1)
    elif known(t, 1):
        if known(t, 1):
            return
    expect(t, 0, 1)


@triton.jit
def test_and_or(t):
    calls = scratch(t, tl.int32)
    no = known(t, 0) > 0
    expect(t, no and tl.atomic_add(calls, 1) >= 0, False)
    expect(t, tl.atomic_add(calls, 0), 1)
    expect(t, None is not None and undefined, False)
    expect(t, no or 3, 3)
    expect(t, True and known(t, 9), 9)


@triton.aggregate
class Window:
    start: tl.tensor
    WIDTH: tl.constexpr = 2

    @triton.jit
    def indices(self):
        return self.start + tl.arange(0, self.WIDTH)

    @triton.jit
    def moved(self, distance):
        return tl.aggregate_replace(self, start=self.start + distance)

    @triton.must_use_result
    @triton.jit
    def __add__(self, distance):
        return self.moved(distance)

    @tl.core.must_use_result("it changes nothing")
    @triton.jit
    def __getitem__(self, index):
        return self.start + index


@tl.core._aggregate
class CentredWindow(Window):
    @triton.constexpr_function
    def __init__(self, centre):
        self.start = centre
        self.WIDTH = 4

    @staticmethod
    @triton.jit
    def around(centre):
        return CentredWindow(centre - 2)


@triton.jit
def test_aggregates(t):
    window = Window(known(t, 1))
    for i in range(known(t, 4)):
        if i != 1:
            window = window.moved(window.WIDTH)
    expect(t, window.indices(), (7, 8))
    expect(t, (window + 20)[1], 28)
    expect(t, CentredWindow.around(window.start).moved(10).indices(), (15, 16, 17, 18))


@triton.jit
def total_of(*terms, scale=1):
    total = terms[0]
    for term in terms[1:]:
        total += term
    return total * scale


@triton.jit
def apply(function, arguments):
    return function(*arguments, scale=2)


@triton.jit
def test_calls_and_tuples(t):
    row = block(t, (1, 2), tl.int8)
    expect(t, apply(total_of, (row, 100, row)), (-52, -48), tl.int8)
    (first, second), third = [row * k for k in (2, 3)], 4
    expect(t, first + second + third, (9, 14), tl.int32)
    one, two = 1, 2, 3
    expect(t, one + two, 3)
    expect(t, (doubled := row * 2) + doubled, (4, 8))
