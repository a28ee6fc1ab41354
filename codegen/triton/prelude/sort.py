"""Bitonic networks.

A block is treated as one flat row, in which an axis is a run of index bits. Every step of a
network pairs the elements whose positions differ in one bit.
"""

import triton
import triton.language as tl
from triton.language.standard import _axis, _log2, _resized


@triton.constexpr_function
def _lowest_bit(shape, axis):
    return sum(_log2(size) for size in shape[axis + 1 :])


@triton.jit
def _partner(flat, bit):
    """For each element, the one whose position differs in `bit`."""
    pairs = tl.reshape(flat, [flat.numel >> (bit + 1), 2, 1 << bit])
    bits = pairs.to(tl.core.get_int_dtype(flat.dtype.primitive_bitwidth, False), bitcast=True)
    others = bits ^ tl.xor_sum(bits, 1, keep_dims=True)
    return tl.reshape(others.to(flat.dtype, bitcast=True), flat.shape)


@triton.jit
def _has_bit(flat, bit):
    return (tl.arange(0, flat.numel) & (1 << bit)) != 0


@triton.jit
def _merge(flat, low, high, descending):
    """Sorts each bitonic run that spans the bits from `low` up to, but not including, `high`."""
    for bit in tl.static_range(high - 1, low - 1, -1):
        other = _partner(flat, bit)
        wants_larger = _has_bit(flat, bit) ^ descending
        flat = tl.where(tl.where(wants_larger, other > flat, other < flat), other, flat)
    return flat


@triton.jit
def _sort_runs(flat, low, high, descending):
    for top in tl.static_range(low + 1, high):
        flat = _merge(flat, low, top, _has_bit(flat, top))
    return _merge(flat, low, high, descending)


@triton.jit
def sort(x, dim=None, descending=False):
    axis: tl.constexpr = _axis(-1 if dim is None else dim, len(x.shape))
    low: tl.constexpr = _lowest_bit(x.shape, axis)
    flat = _sort_runs(tl.ravel(x), low, low + _log2(x.shape[axis]), descending != 0)
    return tl.reshape(flat, x.shape)


@triton.jit
def bitonic_merge(x, dim=None, descending=False):
    axis: tl.constexpr = _axis(-1 if dim is None else dim, len(x.shape))
    low: tl.constexpr = _lowest_bit(x.shape, axis)
    flat = _merge(tl.ravel(x), low, low + _log2(x.shape[axis]), descending != 0)
    return tl.reshape(flat, x.shape)


@triton.jit
def topk(x, k, dim=None, descending=True):
    """Of a rising run of k and a falling one, the elementwise best are the best k, and bitonic."""
    axis: tl.constexpr = _axis(-1 if dim is None else dim, len(x.shape))
    tl.static_assert(
        tl.standard._is_power_of_two(k) and k <= x.shape[axis],
        f"k must be a power of two of at most {x.shape[axis]}, not {k}",
    )
    low: tl.constexpr = _lowest_bit(x.shape, axis)
    high: tl.constexpr = low + _log2(k)
    halvings: tl.constexpr = _log2(x.shape[axis] // k)
    flat = tl.ravel(x)
    flat = _sort_runs(flat, low, high, _has_bit(flat, high) if halvings else descending != 0)
    for left in tl.static_range(halvings - 1, -1, -1):
        runs = tl.reshape(flat, [flat.numel >> (high + 1), 2, 1 << high])
        flat = tl.ravel(tl.max(runs, 1) if descending else tl.min(runs, 1))
        flat = _merge(flat, low, high, _has_bit(flat, high) if left else descending != 0)
    return tl.reshape(flat, _resized(x.shape, axis, k))


@triton.jit
def flip(x, dim=None):
    axis: tl.constexpr = _axis(-1 if dim is None else dim, len(x.shape))
    low: tl.constexpr = _lowest_bit(x.shape, axis)
    flat = tl.ravel(x)
    for bit in tl.static_range(low, low + _log2(x.shape[axis])):
        flat = _partner(flat, bit)
    return tl.reshape(flat, x.shape)
