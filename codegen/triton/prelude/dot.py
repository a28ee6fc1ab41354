"""Matrix products that are made of plain ones."""

import triton
import triton.language as tl
from triton.language.standard import _resized

_STORED_AS = {
    "e2m1": (tl.uint8,),
    "e4m3": (tl.float8e4nv, tl.uint8),
    "e5m2": (tl.float8e5, tl.uint8),
    "bf16": (tl.bfloat16, tl.uint16),
    "fp16": (tl.float16, tl.uint16),
}


@triton.jit
def _round_to_tf32(x):
    bits = x.to(tl.uint32, bitcast=True)
    rounded = ((bits + 0x1000) & 0xFFFFE000).to(tl.float32, bitcast=True)
    return tl.where(x != x, x, rounded)


@triton.jit
def _add_corrections(leading_a, leading_b, corrections, acc):
    """An infinite operand leaves NaN in its remainder, which must not reach the result."""
    return (
        tl.dot(leading_a, leading_b, tl.where(corrections != corrections, 0.0, corrections)) + acc
    )


@triton.jit
def _dot_tf32x3(a, b, acc):
    a0, b0 = _round_to_tf32(a), _round_to_tf32(b)
    return _add_corrections(a0, b0, tl.dot(a0, b - b0, tl.dot(a - a0, b0)), acc)


@triton.jit
def _bfloat16_parts(x):
    first = x.to(tl.bfloat16)
    second = (x - first).to(tl.bfloat16)
    return first, second, (x - first - second).to(tl.bfloat16)


@triton.jit
def _dot_bf16x3(a, b, acc):
    a, b = _bfloat16_parts(a), _bfloat16_parts(b)
    return _add_corrections(a[0], b[0], tl.dot(a[0], b[1], tl.dot(a[1], b[0])), acc)


@triton.jit
def _dot_bf16x6(a, b, acc):
    a, b = _bfloat16_parts(a), _bfloat16_parts(b)
    smallest = tl.dot(a[0], b[2], tl.dot(a[2], b[0], tl.dot(a[1], b[1])))
    return _add_corrections(a[0], b[0], tl.dot(a[0], b[1], tl.dot(a[1], b[0], smallest)), acc)


@triton.constexpr_function
def _element_type(stored, format, k_pack):
    if format not in _STORED_AS:
        raise ValueError(f"unknown format '{format}'; expected one of {', '.join(_STORED_AS)}")
    if stored not in _STORED_AS[format]:
        names = " or ".join(str(dtype) for dtype in _STORED_AS[format])
        raise ValueError(f"an operand in format '{format}' must be {names}, not {stored}")
    if not k_pack and format != "e2m1":
        raise ValueError("only 'e2m1' can be packed along another axis than K")
    return _STORED_AS[format][0]


@triton.jit
def _decode_e2m1(nibbles):
    """Placed in a float16, exponent and mantissa mean 2 ** -14 of their value, subnormals too."""
    wide = nibbles.to(tl.uint16)
    return (((wide & 8) << 12) | ((wide & 7) << 9)).to(tl.float16, bitcast=True) * 16384.0


@triton.jit
def _decode_scale(scale, fast_math):
    if scale.dtype.is_floating():
        return scale.to(tl.float32)
    else:
        exponent = scale.to(tl.uint8, bitcast=True).to(tl.uint32)
        power = tl.maximum(exponent << 23, 0x400000).to(tl.float32, bitcast=True)
        return power if fast_math else tl.where(exponent == 255, float("nan"), power)


@triton.jit
def _scaled_rows(x, scale, format, k_pack, fast_math, dtype):
    """Decodes an operand whose last axis is K."""
    x = x.to(_element_type(x.dtype, format, k_pack), bitcast=True)
    if format == "e2m1":
        x = x if k_pack else tl.trans(x)
        x = tl.interleave(_decode_e2m1(x & 15), _decode_e2m1(x >> 4))
        x = x if k_pack else tl.trans(x)
    if scale is not None:
        group: tl.constexpr = 16 if scale.dtype.is_floating() else 32
        groups: tl.constexpr = _resized(x.shape, len(x.shape) - 1, x.shape[-1] // group)
        tl.static_assert(
            scale.shape == groups,
            f"the scale must have shape {groups}, not {scale.shape}",
        )
        factors = tl.expand_dims(_decode_scale(scale, fast_math), -1)
        x = x.to(tl.float32) * tl.reshape(tl.broadcast_to(factors, groups + (group,)), x.shape)
    return x.to(dtype)


@triton.jit
def dot_scaled(
    lhs,
    lhs_scale,
    lhs_format,
    rhs,
    rhs_scale,
    rhs_format,
    acc=None,
    fast_math=False,
    lhs_k_pack=True,
    rhs_k_pack=True,
    out_dtype=tl.float32,
):
    tl.static_assert(out_dtype == tl.float32, f"out_dtype must be fp32, not {out_dtype}")
    dtype = tl.float16 if lhs_format == "fp16" or rhs_format == "fp16" else tl.bfloat16
    a = _scaled_rows(lhs, lhs_scale, lhs_format, lhs_k_pack, fast_math, dtype)
    b = _scaled_rows(tl.trans(rhs), rhs_scale, rhs_format, rhs_k_pack, fast_math, dtype)
    return tl.dot(a, tl.trans(b), acc)
