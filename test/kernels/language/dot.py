"""Matrix products of row-major operands."""

import triton
import triton.language as tl


@triton.jit
def tile(pointer, shape):
    count: tl.constexpr = tl.zeros(shape, tl.int1).numel
    return pointer + tl.arange(0, count).reshape(shape)


@triton.jit
def product(
    a, b, c, A: tl.constexpr, B: tl.constexpr, TYPE: tl.constexpr, HOW: tl.constexpr = None
):
    """Operands are converted to TYPE. The result is added to `c`."""
    x, y = tl.load(tile(a, A)).to(TYPE), tl.load(tile(b, B)).to(TYPE)
    sums = tile(c, A[:-1] + B[-1:])
    wide = tl.int32 if TYPE == tl.int8 else tl.float64 if TYPE == tl.float64 else tl.float32
    tl.store(sums, tl.dot(x, y, tl.load(sums).to(wide), input_precision=HOW))


@triton.jit
def scaled_product(
    a,
    a_scale,
    b,
    b_scale,
    c,
    A_FORMAT: tl.constexpr,
    B_FORMAT: tl.constexpr,
    K_PACK: tl.constexpr,
    GROUP: tl.constexpr,
):
    """16 by 64, times 64 by 32. A scale may be None."""
    a_shape: tl.constexpr = (16, 64) if A_FORMAT != "e2m1" else (16, 32) if K_PACK else (8, 64)
    b_shape: tl.constexpr = (64, 32) if B_FORMAT != "e2m1" else (32, 32) if K_PACK else (64, 16)
    result = tl.dot_scaled(
        tl.load(tile(a, a_shape)),
        None if a_scale is None else tl.load(tile(a_scale, (16, 64 // GROUP))),
        A_FORMAT,
        tl.load(tile(b, b_shape)),
        None if b_scale is None else tl.load(tile(b_scale, (32, 64 // GROUP))),
        B_FORMAT,
        lhs_k_pack=K_PACK or A_FORMAT != "e2m1",
        rhs_k_pack=K_PACK or B_FORMAT != "e2m1",
    )
    tl.store(tile(c, (16, 32)), result)
