"""Inductor's reductions. As in PyTorch, and unlike triton.language, NaN wins a comparison."""

import triton
import triton.language as tl
from torch._inductor.runtime.triton_helpers import exp, maximum, minimum


@triton.jit
def prod(input, axis):
    return tl.reduce(input, axis, tl.standard._prod_combine)


@triton.jit
def any(a, dim):
    return tl.reduce_or(a, dim)


@triton.jit
def min2(a, dim):
    return tl.reduce(a, dim, minimum)


@triton.jit
def max2(a, dim):
    return tl.reduce(a, dim, maximum)


@triton.jit
def _choose(a_is_better, a, i, b, j):
    is_tie = a == b
    if a.dtype.is_floating():
        a_is_better |= (a != a) & (b == b)
        is_tie |= (a != a) & (b != b)
    keep = a_is_better | (is_tie & (i < j))
    return tl.where(keep, a, b), tl.where(keep, i, j)


@triton.jit
def minimum_with_index(a_value, a_index, b_value, b_index):
    return _choose(a_value < b_value, tl.to_tensor(a_value), a_index, b_value, b_index)


@triton.jit
def maximum_with_index(a_value, a_index, b_value, b_index):
    return _choose(a_value > b_value, tl.to_tensor(a_value), a_index, b_value, b_index)


@triton.jit
def min_with_index(value, index, dim):
    return tl.reduce((value, index), dim, minimum_with_index)


@triton.jit
def max_with_index(value, index, dim):
    return tl.reduce((value, index), dim, maximum_with_index)


@triton.jit
def select_one(x, mask, dim, keep_dims=False):
    """The one element along `dim` that `mask` marks, bit for bit."""
    bits = x.to(tl.core.get_int_dtype(x.dtype.primitive_bitwidth, False), bitcast=True)
    return tl.reduce_or(tl.where(mask, bits, False), dim, keep_dims).to(x.dtype, bitcast=True)


@triton.jit
def _rescaling(old_max, new_max, use_fast_math):
    """What a sum of exponentials is multiplied by when its maximum grows."""
    return exp(tl.where(new_max == float("-inf"), 0.0, old_max - new_max), use_fast_math)


@triton.jit
def online_softmax_combine(lhs_max, lhs_sum, rhs_max, use_fast_math=False):
    """Takes one more element, `rhs_max`, into a running maximum and sum of exponentials."""
    top = maximum(lhs_max, rhs_max)
    # One of the two is the maximum and needs no rescaling, so one exponential serves.
    gap = tl.where(top == float("-inf"), 0.0, (lhs_max - top) + (rhs_max - top))
    scale = exp(gap, use_fast_math)
    return top, tl.where(lhs_max > rhs_max, lhs_sum + scale, lhs_sum * scale + 1.0)


@triton.jit
def online_softmax_reduce(lhs_max, lhs_sum, dim, use_fast_math=False):
    top = max2(lhs_max, dim)
    return top, tl.sum(lhs_sum * _rescaling(lhs_max, tl.expand_dims(top, dim), use_fast_math), dim)


@triton.jit
def welford_reduce(value, mean, m2, weight, first_iteration):
    """Takes one more value into a running mean, sum of squared deviations and count."""
    if first_iteration:
        mean, m2, weight = value, tl.zeros_like(m2), tl.zeros_like(weight) + 1
    else:
        weight += 1
        before = value - mean
        mean += before / weight
        m2 += before * (value - mean)
    return mean, m2, weight


@triton.jit
def welford_combine(mean_1, m2_1, weight_1, mean_2, m2_2, weight_2):
    """Chan, Golub and LeVeque's rule for pooling two samples, either of which may be empty."""
    weight = weight_1 + weight_2
    share = tl.where(weight != 0, weight_2 / weight, 0.0)
    gap = mean_2 - mean_1
    return mean_1 + gap * share, m2_1 + m2_2 + gap * gap * weight_1 * share, weight


@triton.jit
def welford(mean, m2, weight, dim):
    return tl.reduce((mean, m2, weight), dim, welford_combine)
