"""Inductor's sorting and searching."""

import triton
import triton.language as tl
from triton.language.standard import _has_bit, _log2, _partner


@triton.jit
def _out_of_order(a, i, b, j, count, stable, descending):
    """Whether (a, i) belongs after (b, j). NaN is the largest value, and padding goes last."""
    high, low = (b, a) if descending else (a, b)
    after = high > low
    is_tie = a == b
    if a.dtype.is_floating():
        after |= high != high
        is_tie |= (a != a) & (b != b)
    if stable:
        after = tl.where(is_tie, i > j, after)
    if count is not None:
        after = tl.where((i < count) == (j < count), after, j < count)
    return after


@triton.jit
def sort_with_index(x, idxs, rnumel, dim=None, stable=False, descending=False):
    """A bitonic sort along the last axis. Elements whose index is `rnumel` or more are padding."""
    x, idxs = tl.broadcast(x, idxs)
    tl.static_assert(
        dim is None or dim == -1 or dim == len(x.shape) - 1, "only the last axis can be sorted"
    )
    bits: tl.constexpr = _log2(x.shape[-1])
    keys, places = tl.ravel(x), tl.ravel(idxs)
    for top in tl.static_range(1, bits + 1):
        backwards = _has_bit(keys, top) if top < bits else False
        for bit in tl.static_range(top - 1, -1, -1):
            other_keys, other_places = _partner(keys, bit), _partner(places, bit)
            second = _has_bit(keys, bit)
            swap = backwards ^ _out_of_order(
                tl.where(second, other_keys, keys),
                tl.where(second, other_places, places),
                tl.where(second, keys, other_keys),
                tl.where(second, places, other_places),
                rnumel,
                stable,
                descending,
            )
            keys, places = tl.where(swap, other_keys, keys), tl.where(swap, other_places, places)
    return tl.reshape(keys, x.shape), tl.reshape(places, x.shape)


@triton.jit
def bucketize_binary_search(
    values,
    boundaries_ptr,
    BOUNDARIES_SIZE,
    BOUNDARIES_UNDERLYING_NUMEL,
    BOUNDARIES_STRIDE,
    boundary_indices,
    indexing_dtype,
    right,
    sorter_ptr,
    SORTER_STRIDE,
    sorter_indices,
):
    """Counts the boundaries below each value, or with `right` those that are not above it.

    Each value's row of boundaries starts at its element of `boundary_indices`. A sorter, if there
    is one, lists that row in sorted order.
    """
    first = tl.zeros(values.shape, indexing_dtype)
    end = first + tl.cast(BOUNDARIES_SIZE, indexing_dtype)
    remaining = BOUNDARIES_SIZE
    while remaining > 0:
        middle = first + (end - first) // 2
        open = first < end
        open &= boundary_indices + middle * BOUNDARIES_STRIDE < BOUNDARIES_UNDERLYING_NUMEL
        place = middle
        if sorter_ptr is not None:
            place = tl.load(sorter_ptr + sorter_indices + middle * SORTER_STRIDE, open)
        boundary = tl.load(boundaries_ptr + boundary_indices + place * BOUNDARIES_STRIDE, open)
        beyond = values >= boundary if right else values > boundary
        first = tl.where(open & beyond, middle + 1, first)
        end = tl.where(open & beyond, end, middle)
        remaining //= 2
    return first
