"""What the kernels in this folder report with.

Each kernel named test_* takes one int64 buffer, `t`, and runs as a single program. It appends pairs
to the buffer: what it computed, and what Python says that it should have. The host compares them.
"""

import triton
import triton.language as tl

# t[0] counts the pairs, and t[1] stays zero. The layout is also in test/api/language.c.
SCRATCH = tl.constexpr(2)
PAIRS = tl.constexpr(1024)

nan = tl.constexpr(float("nan"))
inf = tl.constexpr(float("inf"))


@triton.constexpr_function
def flat(values):
    if isinstance(values, (tuple, list, range)):
        return tuple(item for value in values for item in flat(value))
    return (values,)


@triton.jit
def _record(x):
    if x.dtype.is_floating():
        wide = x.to(tl.float64)
        return tl.where(wide != wide, -1, wide.to(tl.int64, bitcast=True))
    else:
        return x.to(tl.int64)


@triton.jit
def expect(t, got, want, dtype=None):
    """`want` is a number or nested sequences of them, in row-major order."""
    got = tl.to_tensor(got)
    wanted: tl.constexpr = flat(want)
    tl.static_assert(got.numel == len(wanted), f"{got.type} is not {len(wanted)} elements")
    tl.static_assert(dtype is None or got.dtype == dtype, f"{got.dtype} is not {dtype}")
    pairs = t + PAIRS + 2 * tl.atomic_add(t, got.numel)
    tl.store(pairs + 2 * tl.arange(0, got.numel), _record(tl.ravel(got)))
    wide: tl.constexpr = tl.float64 if got.dtype.is_floating() else tl.int64
    for i in tl.static_range(got.numel):
        tl.store(pairs + (2 * i + 1), _record(tl.full([], wanted[i], wide)))


@triton.jit
def expect_all(t, holds):
    expect(t, tl.sum((~holds).to(tl.int32)), 0)


@triton.jit
def scratch(t, dtype):
    """A few thousand bytes that start as zeros."""
    return (t + SCRATCH).to(tl.pointer_type(dtype))


@triton.jit
def known(t, value, dtype=tl.int32):
    """A scalar whose value the compiler cannot see."""
    return tl.where(tl.load(t + 1) == 0, tl.full([], value, dtype), tl.full([], 0, dtype))


@triton.jit
def block(t, values, dtype=tl.int32):
    """Likewise, a row."""
    index = tl.arange(0, len(values))
    row = tl.zeros([len(values)], dtype)
    for i in tl.static_range(len(values)):
        row = tl.where(index == i, known(t, values[i], dtype), row)
    return row
