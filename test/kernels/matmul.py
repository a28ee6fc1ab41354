"""One kernel with the variations of a matrix product that libraries write."""

import triton
import triton.language as tl


@triton.jit
def pointers(base, rows, columns, pitch, TRANSPOSED: tl.constexpr):
    if TRANSPOSED:
        return base + rows[:, None] + columns[None, :] * pitch
    return base + rows[:, None] * pitch + columns[None, :]


@triton.jit
def matmul(
    a,
    b,
    c,
    height,
    depth,
    pitch,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    A_TRANSPOSED: tl.constexpr,
    B_TRANSPOSED: tl.constexpr,
    STYLE: tl.constexpr,
):
    """The first `height` rows of a times N columns of b, a block of rows after another."""
    dtype = a.dtype.element_ty
    wide = tl.int32 if dtype == tl.int8 else tl.float64 if dtype == tl.float64 else tl.float32
    if STYLE == "narrow" and dtype == tl.float16:
        wide = tl.float16
    columns, steps = tl.arange(0, N), tl.arange(0, K)
    for first in range(0, height, M):
        rows = first + tl.arange(0, M)
        total = tl.zeros((M, N), wide)
        second = tl.zeros((M, N), wide)
        for k in range(0, depth, K):
            inside = k + steps < depth if STYLE == "ragged" else steps >= 0
            x = pointers(a, rows, k + steps, pitch, A_TRANSPOSED)
            y = pointers(b, k + steps, columns, pitch, B_TRANSPOSED)
            x = tl.load(x, (rows < height)[:, None] & inside[None, :], other=0.0)
            y = tl.load(y, inside[:, None], other=0.0)
            if STYLE == "branch":
                if k // K % 2 == 0:
                    total = tl.dot(x, y, total, out_dtype=wide)
                else:
                    second += tl.dot(x, y, out_dtype=wide)
            elif STYLE == "twice":
                total = tl.dot(x, y, total, out_dtype=wide)
                total = tl.dot(x, y, total, out_dtype=wide)
                second -= tl.dot(x, y, out_dtype=wide)
            elif STYLE == "swapped":
                total += tl.trans(tl.dot(tl.trans(y), tl.trans(x), out_dtype=wide))
            elif STYLE == "rotating":
                total, second = second, tl.dot(x, y, total, out_dtype=wide)
            else:
                total = tl.dot(x, y, total, out_dtype=wide)
        places = c + rows[:, None] * N + columns[None, :]
        tl.store(places, (total + second).to(tl.int32), (rows < height)[:, None])
