"""Kernels for test/api/saving.c. The result of each shows whether a case kept one fact."""

import triton
import triton.language as tl


@triton.jit
def overlapping(x, y):
    i = tl.arange(0, 4)
    tl.store(y + i, 7.0)
    tl.debug_barrier()
    tl.store(x + 8 + i, tl.load(x + 2 * i))


@triton.jit
def nested(pair):
    tl.store(pair[0], tl.load(pair[1][0]) * pair[1][1])


@triton.jit
def raw(out, value: tl.float32):
    tl.store(out, value)


@triton.jit
def unsigned(out, value, CONSTANT: tl.constexpr):
    tl.store(out, (value >> 60) + (CONSTANT >> 56))


@triton.jit
def copy(out, x):
    tl.store(out, tl.load(x))


@triton.jit
def through_address(out: tl.pointer_type(tl.float32)):
    tl.store(out, 1.0)
