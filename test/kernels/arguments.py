"""Kernels that show what became of their arguments."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(out + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)


@triton.jit
def store(out, value):
    tl.store(out, value)


@triton.jit
def store_far(out, row, width):
    """The offset is widened first, and the value is the same product, left to wrap."""
    tl.store(out + row.to(tl.int64) * width + tl.arange(0, 2), row * width)


@triton.jit(do_not_specialize=["value"])
def store_unspecialized(out, value):
    tl.store(out, value)


@triton.jit
def type_of(out, value):
    """Writes the value's width, whether it is a float, and whether it is unsigned."""
    dtype: tl.constexpr = tl.to_tensor(value).dtype
    tl.store(out, dtype.primitive_bitwidth)
    tl.store(out + 1, dtype.is_floating())
    tl.store(out + 2, dtype.is_int_unsigned())


@triton.jit
def widen(out, n):
    tl.store(out, n.to(tl.int64) << 40)


@triton.jit
def declared_floats(out, half: tl.float16, brain: tl.bfloat16, double: tl.float64):
    tl.store(out, half.to(tl.float64))
    tl.store(out + 1, brain.to(tl.float64))
    tl.store(out + 2, double)


@triton.jit
def declared_integers(out, small: tl.int8, unsigned: tl.uint32, wide: tl.int64):
    tl.store(out, small)
    tl.store(out + 1, unsigned)
    tl.store(out + 2, wide * 65536 * 65536)


@triton.jit
def optional(out, bias, scale=3, OFFSET: tl.constexpr = 100):
    total = scale * 10 + OFFSET
    if bias is not None:
        total += tl.load(bias).to(tl.int32)
    tl.store(out, total)


@triton.jit
def by_name(out, MODE: tl.constexpr):
    if MODE == "left":
        tl.store(out, 1)
    elif MODE == "a name that is longer than any word":
        tl.store(out, 2)
    else:
        tl.store(out, 3)


@triton.jit
def rounded(out, value, TYPE: tl.constexpr):
    tl.store(out, value.to(TYPE).to(tl.float32))


@triton.jit
def twice(x):
    return 2 * x


@triton.jit
def squared(x):
    return x * x


@triton.jit
def apply(out, value, FUNCTION: tl.constexpr = twice):
    tl.store(out, FUNCTION(value))


@triton.jit
def from_tuple(pair, SHAPE: tl.constexpr):
    out = pair[0]
    numbers = pair[1]
    tl.store(out, numbers[0] * 100 + numbers[1] * 10 + SHAPE[0] * SHAPE[1])


@triton.heuristics(
    {"ROWS": lambda args: args["x"].shape[0], "STEP": lambda args: args["x"].stride(0)}
)
@triton.jit
def first_column(x, out, ROWS: tl.constexpr, STEP: tl.constexpr):
    rows = tl.arange(0, ROWS)
    tl.store(out + rows, tl.load(x + rows * STEP))


@triton.jit
def sum_block(source, out, row, column):
    tl.store(out, tl.sum(source.load([row, column])))


@triton.jit
def place(out):
    """Each program at the far corner of the grid writes the grid's size."""
    x, y, z = tl.num_programs(0), tl.num_programs(1), tl.num_programs(2)
    if tl.program_id(0) == x - 1 and tl.program_id(1) == y - 1 and tl.program_id(2) == z - 1:
        tl.store(out, x)
        tl.store(out + 1, y)
        tl.store(out + 2, z)


@triton.jit
def check_small(value):
    tl.device_assert(value < 100, "the value is too large")


@triton.jit(debug=True)
def guarded(out, value):
    tl.device_assert(value != tl.program_id(0), "the value names a program")
    check_small(value)
    tl.store(out, value)
