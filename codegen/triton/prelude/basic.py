"""Small functions of triton.language."""

import triton
import triton.language as tl

TRITON_MAX_TENSOR_NUMEL = 1 << 20
CONSTEXPR_0 = tl.constexpr(0)


class PropagateNan:
    NONE = 0
    ALL = 0xFFFF


class _DtypeStatics:
    """The attributes of the class tl.dtype."""

    class KIND:
        BOOLEAN, INTEGRAL, FLOATING = range(3)

    class SIGNEDNESS:
        SIGNED, UNSIGNED = range(2)

    SINT_TYPES = ["int8", "int16", "int32", "int64"]
    UINT_TYPES = ["int1", "uint8", "uint16", "uint32", "uint64"]
    STANDARD_FP_TYPES = ["fp16", "bf16", "fp32", "fp64"]
    FP_TYPES = ["fp8e4b15", "fp8e4nv", "fp8e4b8", "fp8e5", "fp8e5b16", *STANDARD_FP_TYPES]

    @classmethod
    def is_dtype(cls, name):
        return name in [*cls.SINT_TYPES, *cls.UINT_TYPES, *cls.FP_TYPES, "void"]


@triton.constexpr_function
def _log2(n):
    return n.bit_length() - 1


@triton.constexpr_function
def _is_power_of_two(n):
    return n > 0 and n & (n - 1) == 0


@triton.jit
def cdiv(x, div):
    return (x + (div - 1)) // div


@triton.jit
def sigmoid(x):
    return 1 / (1 + tl.exp(-x))


@triton.jit
def softmax(x, dim=None, keep_dims=False, ieee_rounding=False):
    axis: tl.constexpr = 0 if dim is None else dim
    weights = tl.exp(x - tl.max(x, axis, keep_dims=keep_dims))
    return tl.fdiv(weights, tl.sum(weights, axis, keep_dims=keep_dims))


@triton.jit
def zeros(shape, dtype):
    return tl.full(shape, 0, dtype)


@triton.jit
def zeros_like(input):
    return tl.full(input.shape, 0, input.dtype)


@triton.jit
def expect_zero(x, mask):
    tl.device_assert(x == 0, "a value that should have underflowed is not zero", mask)
    return x


@triton.jit
def swizzle2d(i, j, size_i, size_j, size_g):
    """Renumbers a row-major grid so that each band of size_g rows is walked by columns."""
    position = i * size_j + j
    band_size = size_g * size_j
    top = position // band_size * size_g
    height = tl.minimum(size_i - top, size_g)
    within = position % band_size
    return top + within % height, within // height


@triton.jit
def _builtin_min(first, *rest, propagate_nan=PropagateNan.NONE):
    tl.static_assert(len(rest) > 0, "min needs two or more values; tl.min reduces a block")
    for other in rest:
        first = tl.minimum(first, other, propagate_nan)
    return first


@triton.jit
def _builtin_max(first, *rest, propagate_nan=PropagateNan.NONE):
    tl.static_assert(len(rest) > 0, "max needs two or more values; tl.max reduces a block")
    for other in rest:
        first = tl.maximum(first, other, propagate_nan)
    return first
