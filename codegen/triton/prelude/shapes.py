"""Changes of shape that are made of simpler ones."""

import triton
import triton.language as tl


@triton.constexpr_function
def _axis(axis, rank):
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a block of rank {rank}")
    return axis % rank


@triton.constexpr_function
def _resized(shape, axis, size):
    return shape[:axis] + (size,) + shape[axis + 1 :]


@triton.constexpr_function
def _last_axis_before(axis, rank):
    return tuple(range(axis)) + (rank,) + tuple(range(axis, rank))


@triton.jit
def ravel(x, can_reorder=False):
    return tl.reshape(x, [x.numel])


@triton.jit
def unsqueeze(x, dim):
    return tl.expand_dims(x, dim)


@triton.jit
def squeeze(x, dim):
    axis: tl.constexpr = _axis(dim, len(x.shape))
    tl.static_assert(x.shape[axis] == 1, f"cannot squeeze axis {dim} of {x.type}")
    return tl.reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


@triton.jit
def interleave(a, b):
    pairs = tl.join(a, b)
    if len(pairs.shape) == 1:
        return pairs
    else:
        return tl.reshape(pairs, pairs.shape[:-2] + (2 * pairs.shape[-2],))


@triton.jit
def cat(input, other, can_reorder=False, dim=0):
    tl.static_assert(
        input.shape == other.shape,
        f"cat needs equal shapes, not {input.type} and {other.type}",
    )
    rank: tl.constexpr = len(input.shape)
    axis: tl.constexpr = _axis(dim, rank)
    pairs = tl.join(input, other)
    if not can_reorder or rank > 1:
        pairs = tl.permute(pairs, _last_axis_before(axis, rank))
    return tl.reshape(pairs, _resized(input.shape, axis, 2 * input.shape[axis]))


@triton.jit
def _deal(flat, hands):
    """Splits a row into `hands` rows, which `_collect` puts back."""
    if hands == 1:
        return (flat,)
    even, odd = tl.split(tl.reshape(flat, [flat.numel // 2, 2]))
    return _deal(even, hands // 2) + _deal(odd, hands // 2)


@triton.jit
def _collect(hands):
    half: tl.constexpr = len(hands) // 2
    return interleave(_collect(hands[:half]), _collect(hands[half:])) if half else hands[0]


@triton.jit
def map_elementwise(scalar_fn, *args, pack=1):
    """The function takes `pack` elements of each block in turn, and returns them likewise."""
    whole = args[0]
    for block in args:
        whole = tl.broadcast(whole, block)[0]
    tl.static_assert(whole.numel % pack == 0, f"cannot take {pack} at a time from {whole.type}")
    hands = ()
    for block in args:
        hands += _deal(ravel(tl.broadcast_to(block, whole.shape)), pack)
    mapped = tl._map(scalar_fn, hands)
    tl.static_assert(
        len(mapped) % pack == 0, f"the function must return a multiple of {pack} values"
    )
    results = [
        tl.reshape(_collect(mapped[first : first + pack]), whole.shape)
        for first in range(0, len(mapped), pack)
    ]
    return results if len(results) > 1 else results[0]
