"""Reductions and scans, and the types that they accumulate in."""

import triton
import triton.language as tl


@triton.jit
def _sum_combine(a, b):
    return a + b


@triton.jit
def _prod_combine(a, b):
    return a * b


@triton.jit
def _xor_combine(a, b):
    return a ^ b


@triton.jit
def _or_combine(a, b):
    return a | b


@triton.jit
def _elementwise_max(a, b):
    return tl.maximum(a, b)


@triton.jit
def _elementwise_min(a, b):
    return tl.minimum(a, b)


@triton.jit
def _summand(x, dtype):
    if dtype is not None:
        x = x.to(dtype)
    elif x.dtype.is_int() and x.dtype.int_bitwidth < 32:
        x = x.to(tl.int32 if x.dtype.is_int_signed() else tl.uint32)
    return x


@triton.jit
def _comparand(x):
    if x.dtype.primitive_bitwidth < 32:
        x = x.to(tl.float32 if x.dtype.is_floating() else tl.int32)
    return x


@triton.jit
def _without_bfloat16(x):
    return x.to(tl.float32) if x.dtype.is_bf16() else x


@triton.jit
def sum(input, axis=None, keep_dims=False, dtype=None):
    return tl.reduce(_summand(input, dtype), axis, _sum_combine, keep_dims)


@triton.jit
def xor_sum(input, axis=None, keep_dims=False):
    return tl.reduce(input, axis, _xor_combine, keep_dims)


@triton.jit
def reduce_or(input, axis, keep_dims=False):
    return tl.reduce(input, axis, _or_combine, keep_dims)


@triton.jit
def cumsum(input, axis=0, reverse=False, dtype=None):
    terms = _summand(_without_bfloat16(input), dtype)
    return tl.associative_scan(terms, axis, _sum_combine, reverse)


@triton.jit
def cumprod(input, axis=0, reverse=False, dtype=None):
    factors = _without_bfloat16(input) if dtype is None else input.to(dtype)
    return tl.associative_scan(factors, axis, _prod_combine, reverse)


@triton.jit
def _first_max(a, i, b, j):
    keep = (a > b) | ((a == b) & (i < j))
    return tl.where(keep, a, b), tl.where(keep, i, j)


@triton.jit
def _first_min(a, i, b, j):
    keep = (a < b) | ((a == b) & (i < j))
    return tl.where(keep, a, b), tl.where(keep, i, j)


@triton.jit
def _reduce_with_index(x, axis, combine, keep_dims):
    """Ties always go to the lowest index, which is one of the answers that a caller may ask for."""
    tl.static_assert(axis is not None, "an axis is needed to find an index")
    rank: tl.constexpr = len(x.shape)
    tl.static_assert(-rank <= axis and axis < rank, f"axis {axis} is out of range for {x.type}")
    index = tl.arange(0, x.shape[axis])
    for _ in tl.static_range(rank - 1 - axis % rank):
        index = tl.expand_dims(index, -1)
    return tl.reduce(tl.broadcast(_without_bfloat16(x), index), axis, combine, keep_dims)


@triton.jit
def max(
    input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False
):
    if return_indices:
        return _reduce_with_index(input, axis, _first_max, keep_dims)
    else:
        return tl.reduce(_comparand(input), axis, _elementwise_max, keep_dims)


@triton.jit
def min(
    input, axis=None, return_indices=False, return_indices_tie_break_left=True, keep_dims=False
):
    if return_indices:
        return _reduce_with_index(input, axis, _first_min, keep_dims)
    else:
        return tl.reduce(_comparand(input), axis, _elementwise_min, keep_dims)


@triton.jit
def argmax(input, axis, tie_break_left=True, keep_dims=False):
    return _reduce_with_index(input, axis, _first_max, keep_dims)[1]


@triton.jit
def argmin(input, axis, tie_break_left=True, keep_dims=False):
    return _reduce_with_index(input, axis, _first_min, keep_dims)[1]
