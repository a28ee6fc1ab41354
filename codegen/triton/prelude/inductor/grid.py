"""Inductor's helpers that wait for other programs.

The scans are Merrill and Garland's decoupled look-back (2016). Each program has a slot in zeroed
scratch memory, where it posts first its own total and then the total of everything up to it.
"""

import triton
import triton.language as tl

_EMPTY = tl.constexpr(0)
_OWN_TOTAL = tl.constexpr(1)
_RUNNING_TOTAL = tl.constexpr(2)


@triton.jit
def _post_packed(slots, index, state, value, unsigned):
    """A slot is one word: the value in its upper half and the state in its lower."""
    bits = value.to(unsigned, bitcast=True).to(slots.dtype.element_ty)
    tl.atomic_xchg(slots + index, (bits << unsigned.int_bitwidth) | state, sem="relaxed")


@triton.jit
def _await_packed(slots, index, dtype, unsigned):
    word = tl.zeros([], slots.dtype.element_ty)
    while word.to(unsigned) == _EMPTY:
        word = tl.atomic_add(slots + index, 0, sem="relaxed")
    value = (word >> unsigned.int_bitwidth).to(unsigned).to(dtype, bitcast=True)
    return word.to(unsigned), value


@triton.jit
def _post_wide(slots, index, state, value, unsigned):
    """A slot is three words: the state, and a value for each state."""
    tl.store(slots + 3 * index + state, value.to(unsigned, bitcast=True))
    tl.debug_barrier()
    tl.atomic_xchg(slots + 3 * index, state, sem="release")


@triton.jit
def _await_wide(slots, index, dtype, unsigned):
    state = tl.zeros([], slots.dtype.element_ty)
    while state == _EMPTY:
        state = tl.atomic_add(slots + 3 * index, 0, sem="acquire")
    return state, tl.load(slots + 3 * index + state, volatile=True).to(dtype, bitcast=True)


@triton.jit
def _look_back(slots, total, index, combine, unsigned, post, wait):
    before = tl.zeros_like(total)
    if index > 0:
        post(slots, index, _OWN_TOTAL, total, unsigned)
        earlier = index - 1
        state, before = wait(slots, earlier, total.dtype, unsigned)
        while state != _RUNNING_TOTAL:
            earlier -= 1
            state, value = wait(slots, earlier, total.dtype, unsigned)
            before = combine(value, before)
        total = combine(before, total)
    post(slots, index, _RUNNING_TOTAL, total, unsigned)
    return before


@triton.jit
def exclusive_scan_decoupled_lookback(
    scratch_base, block_value, index, combine_fn, DTYPE_VALUE_AS_UINT, DTYPE_PACK
):
    """Combines the values of the programs before `index`. The first program gets zero."""
    slots = scratch_base.to(tl.pointer_type(DTYPE_PACK))
    return _look_back(
        slots, block_value, index, combine_fn, DTYPE_VALUE_AS_UINT, _post_packed, _await_packed
    )


@triton.jit
def exclusive_scan_decoupled_lookback_64(scratch_base, block_value, index, combine_fn):
    slots = scratch_base.to(tl.pointer_type(tl.uint64))
    return _look_back(slots, block_value, index, combine_fn, tl.uint64, _post_wide, _await_wide)


@triton.jit
def x_grid_barrier(sem):
    """Waits for every program along the grid's first axis.

    Their arrivals add up to 2 ** 31, so the last one flips the top bit of `sem` and leaves the
    rest as it was, ready for another barrier.
    """
    tl.debug_barrier()
    others = (tl.num_programs(0) - 1).to(tl.uint32)
    arrival = tl.where(tl.program_id(0) == 0, 0x80000000 - others, 1)
    on_arrival = tl.atomic_add(sem, arrival, sem="release")
    seen = on_arrival
    while (seen ^ on_arrival) >> 31 == 0:
        seen = tl.atomic_add(sem, 0, sem="acquire")
    tl.debug_barrier()
