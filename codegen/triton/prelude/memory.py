"""Memory accesses that are made of plainer ones."""

import triton
import triton.language as tl


@triton.jit
def _update_by_retrying(pointer, value, mask, update, sem="relaxed", scope=None):
    """For the atomics that 16-bit types lack: guesses the old value until an exchange succeeds."""
    dtype = pointer.dtype.element_ty
    old = tl.zeros(pointer.shape, tl.uint16)
    pending = tl.broadcast_to(True if mask is None else mask, pointer.shape)
    while tl.reduce_or(pending, None):
        guess = old.to(dtype, bitcast=True)
        seen = tl.atomic_cas(pointer, guess, update(guess, value), sem, scope, _mask=pending)
        seen = seen.to(tl.uint16, bitcast=True)
        pending &= seen != old
        old = tl.where(pending, seen, old)


@triton.jit
def _replace(old, new):
    return new


@triton.jit
def atomic_load(pointer, mask=None, sem=None, scope=None):
    return tl.atomic_cas(pointer, 0, 0, sem or "acquire", scope, _mask=mask)


@triton.jit
def atomic_store(pointer, val, mask=None, sem=None, scope=None):
    if pointer.dtype.element_ty.primitive_bitwidth == 16:
        _update_by_retrying(pointer, val, mask, _replace, sem or "release", scope)
    else:
        tl.atomic_xchg(pointer, val, mask, sem or "release", scope)


@triton.jit
def atomic_poll(pointer, expected_value, sem=None, scope=None, timeout_ns=None):
    if timeout_ns is not None:
        deadline = tl.extra.cuda.globaltimer() + timeout_ns
    seen = atomic_load(pointer, None, sem, scope) == expected_value
    waits = tl.reduce_or(~seen, None)
    while waits:
        seen |= atomic_load(pointer, None, sem, scope) == expected_value
        waits = ~seen
        if timeout_ns is not None:
            waits &= tl.extra.cuda.globaltimer() < deadline
        waits = tl.reduce_or(waits, None)
    return seen


@triton.jit
def _rows(desc, rows, first_column):
    """The pointers and the mask for one block of a descriptor in each of `rows`."""
    tl.static_assert(
        len(desc.block_shape) == 2 and desc.block_shape[0] == 1 and len(rows.shape) == 1,
        "a gather or a scatter needs a descriptor whose block is one row, and a 1-D block of rows",
    )
    rows = rows[:, None].to(tl.int64)
    columns = first_column + tl.arange(0, desc.block_shape[1])[None, :]
    inside = (rows >= 0) & (rows < desc.shape[0]) & (columns >= 0) & (columns < desc.shape[1])
    return desc._base + rows * desc.strides[0] + columns, inside


@triton.jit
def _descriptor_gather(desc, x_offsets, y_offset):
    pointers, inside = _rows(desc, x_offsets, y_offset)
    return tl.load(pointers, inside, desc._padding)


@triton.jit
def _descriptor_scatter(desc, value, x_offsets, y_offset):
    pointers, inside = _rows(desc, x_offsets, y_offset)
    tl.store(pointers, value, inside)
