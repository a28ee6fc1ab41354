# Text that C must not read: */ /* ??/ ??= "quoted" \x41 é %s
import triton
import triton.language as tl


@triton.jit
def scale(x, out, factor, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)


@triton.jit
def running_sum(x, out, n):
    total = 0.0
    for i in range(n):
        total += tl.load(x + i)
        tl.store(out + i, total)


@triton.jit
def keywords(int, new, template, self, N, n, errno, __x, é, size_t, args, kiln_launch, NULL, I):
    tl.store(int, new + template + self + N + n + errno + __x + é + size_t + args + kiln_launch + NULL + I)


@triton.jit
def scalars(out, small, wide, unsigned, half, double, flag, default=7):
    tl.static_assert(small.dtype == tl.int8 and wide.dtype == tl.int64)
    tl.static_assert(unsigned.dtype == tl.uint64 and half.dtype == tl.float16)
    tl.store(out, (wide << 40) + small + default)
    tl.store(out + 1, (unsigned >> 60).to(tl.float64))
    tl.store(out + 2, half)
    tl.store(out + 3, tl.where(flag, double, 0.0))


@triton.jit
def constants(out, WORD: tl.constexpr, TYPE: tl.constexpr, TINY: tl.constexpr, absent, TEXT: tl.constexpr):
    tl.static_assert(WORD == '"*/??/é\\' and TEXT == "ab??!\n" and len("a\0001") == 3)
    tl.static_assert(TYPE == tl.bfloat16 and TINY == 0.1 + 0.2 and absent is None)
    tl.store(out, SUPPLIED)


@triton.heuristics({"STEP": lambda args: args["x"].stride(0)})
@triton.jit
def corners(out, x, blocks, STEP: tl.constexpr):
    tl.store(out, tl.load(x + STEP))
    tl.store(out + 1, tl.sum(blocks.load([0, 4])))


@triton.jit
def pick_rows(out, table, tokens):
    row, column = tl.program_id(0), tl.arange(0, 2)
    tl.store(out + 2 * row + column, tl.load(table + 2 * tl.load(tokens + row) + column))
