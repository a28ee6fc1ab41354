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
    tl.static_assert(x.shape[axis] == 1, f"cannot squeeze axis {dim} of shape {list(x.shape)}")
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
        f"cat needs equal shapes, not {list(input.shape)} and {list(other.shape)}",
    )
    rank: tl.constexpr = len(input.shape)
    axis: tl.constexpr = _axis(dim, rank)
    pairs = tl.join(input, other)
    if not can_reorder or rank > 1:
        pairs = tl.permute(pairs, _last_axis_before(axis, rank))
    return tl.reshape(pairs, _resized(input.shape, axis, 2 * input.shape[axis]))
