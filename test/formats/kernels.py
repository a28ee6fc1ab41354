"""The kernels that the samples in this folder were made from."""

import triton
import triton.language as tl


@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


@triton.jit
def square(x, n):
    """Its binary has a tensor map, and a loop in its cost model."""
    rows = tl.make_tensor_descriptor(x, [n, 64], [64, 1], [64, 64])
    total = tl.zeros((64, 64), tl.float32)
    for k in range(tl.program_id(0), n // 64):
        block = rows.load([k * 64, 0])
        total = tl.dot(block, block, total)
    tl.store(x, tl.sum(total).to(tl.float16))
