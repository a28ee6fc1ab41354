"""Memory accesses that are made of plainer ones."""

import triton
import triton.language as tl


@triton.jit
def _as_integers(pointer):
    width: tl.constexpr = pointer.dtype.element_ty.primitive_bitwidth
    return pointer.to(tl.pointer_type(tl.core.get_int_dtype(width, False)))


@triton.jit
def atomic_load(pointer, mask=None, sem=None, scope=None):
    words = _as_integers(pointer)
    if words.dtype.element_ty == tl.uint16 and mask is None:
        bits = tl.atomic_cas(words, 0, 0, sem or "acquire", scope)
    else:
        bits = tl.atomic_or(words, 0, mask, sem or "acquire", scope)
    return bits.to(pointer.dtype.element_ty, bitcast=True)


@triton.jit
def atomic_store(pointer, val, mask=None, sem=None, scope=None):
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
