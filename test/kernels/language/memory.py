"""Pointers, block pointers, descriptors and atomics."""

import triton
import triton.language as tl
from checks import block, expect, expect_all, inf, known, nan, scratch


@triton.jit
def counting(t, dtype):
    """A pointer to 0, 1, 2... 127."""
    pointer = scratch(t, dtype)
    tl.store(pointer + tl.arange(0, 128), tl.arange(0, 128))
    tl.debug_barrier()
    return pointer


@triton.jit
def test_offsets_extend_by_their_own_type(t):
    middle = counting(t, tl.int16) + 64
    expect(t, tl.load(middle + known(t, -3, tl.int8)), 61)
    expect(t, tl.load(middle - 200 + known(t, 201, tl.uint8)), 65)
    expect(t, tl.load(known(t, 1, tl.int1) + middle), 65)
    expect(t, tl.load(middle + known(t, 2**16) * 2**16), 64)
    expect(t, (middle + 3).to(tl.int64) - middle.to(tl.int64), 6)


@triton.jit
def test_masks(t):
    pointers = counting(t, tl.float16) + tl.arange(0, 4)
    some = block(t, (0, 1, 1, 0), tl.int1)
    expect(t, tl.load(pointers, some), (0, 1, 2, 0))
    expect(t, tl.load(pointers, some, other=-inf), (-inf, 1, 2, -inf), tl.float16)
    expect(
        t, tl.load(pointers[None], block(t, (0, 1), tl.int1)[:, None], 9), (9, 9, 9, 9, 0, 1, 2, 3)
    )


@triton.jit
def narrow_into_one_lane(t, wide, narrow, LANES: tl.constexpr):
    lanes = tl.arange(0, LANES)
    value = tl.load(counting(t, wide) + 40 + lanes)
    tl.debug_barrier()
    pointer = counting(t, narrow)
    tl.store(pointer + lanes, value, lanes < 1)
    tl.debug_barrier()
    expect(t, tl.load(pointer + tl.arange(0, 4)), (40, 1, 2, 3))
    tl.debug_barrier()


@triton.jit
def test_a_narrowed_store_of_one_lane_spares_its_neighbours(t):
    narrow_into_one_lane(t, tl.float32, tl.bfloat16, 16)
    narrow_into_one_lane(t, tl.int32, tl.int8, 32)
    narrow_into_one_lane(t, tl.int64, tl.int16, 2)
    narrow_into_one_lane(t, tl.int64, tl.int32, 8)


@triton.jit
def test_bools_are_bytes(t):
    flags = scratch(t, tl.int1) + tl.arange(0, 4)
    tl.store(flags, block(t, (0, 1, 2, 256)))
    tl.debug_barrier()
    expect(t, tl.load(flags), (0, 1, 1, 0), tl.int1)
    expect(t, tl.load(flags.to(tl.pointer_type(tl.int8))), (0, 1, 2, 0))


@triton.jit
def test_pointers_in_memory(t):
    numbers = counting(t, tl.int32)
    table = (numbers + 128).to(tl.pointer_type(tl.pointer_type(tl.int32))) + tl.arange(0, 2)
    tl.store(table, numbers + block(t, (70, 7)))
    tl.debug_barrier()
    expect(t, tl.load(tl.load(table) + 1), (71, 8))


@triton.jit
def test_masked_lanes_get_other_in_a_pipelined_loop(t):
    pointer = counting(t, tl.float16)
    index = tl.arange(0, 16)
    ones = tl.full([16, 16], 1, tl.float16)
    for stages in tl.static_range(1, 5, 3):
        total = tl.zeros([16, 16], tl.float32)
        for k in tl.range(known(t, 3), num_stages=stages):
            row = pointer + k * 16 + index[:, None] * 0 + index
            total += tl.dot(tl.load(row, (index < 8)[None, :], other=2.0), ones)
        expect_all(t, total == 28 * 3 + 8 * (16 + 32) + 2 * 8 * 3)


@triton.jit
def test_a_pipelined_loop_with_reversed_bounds_reads_nothing(t):
    nowhere = tl.load(t + 1).to(tl.pointer_type(tl.float16))
    index = tl.arange(0, 16)
    total = tl.full([16, 16], 7, tl.float32)
    for k in tl.range(known(t, 2), known(t, -3), num_stages=3):
        tile = tl.load(tl.multiple_of(nowhere, 16) + k * 256 + index[:, None] * 16 + index)
        total = tl.dot(tile, tile, total)
    expect_all(t, total == 7)


@triton.jit
def test_block_pointers(t):
    base = counting(t, tl.float32)
    window = tl.make_block_ptr(base, (3, 5), (8, 1), (-1, 0), (2, 2), (1, 0))
    total = tl.zeros([2, 2], tl.float32)
    for _ in range(known(t, 2)):
        total += tl.load(window, boundary_check=(0, 1))
        window = window.advance((1, 2))
    expect(t, total, (2, 3, 10, 12))
    expect(t, tl.load(window, boundary_check=(1,), padding_option="nan"), (12, nan, 20, nan))
    expect(t, window.dtype.element_ty == total.type, True)
    expect(t, tl.full([], 3, tl.int8).to(window.type.element_ty), 3, tl.float32)


@triton.jit
def test_descriptors(t):
    base = counting(t, tl.int32)
    tiles = tl.make_tensor_descriptor(base, [known(t, 3), 6], [8, 1], [2, 4])
    expect(t, tiles.load([2, 4]), (20, 21, 0, 0, 0, 0, 0, 0), tiles.dtype)
    expect(t, tiles.shape[0] * tiles.strides[0] + tiles.block_shape[1], 28)
    tl.debug_barrier()
    tiles.atomic_add([2, 4], tl.full([2, 4], 100, tl.int32))
    tl.debug_barrier()
    expect(t, tl.load(base + 20 + tl.arange(0, 4)), (120, 121, 22, 23))


@triton.jit
def test_descriptor_gather_and_scatter(t):
    base = counting(t, tl.int32)
    lines = tl.make_tensor_descriptor(base, [4, 7], [8, 1], [1, 4])
    picked = lines.gather(block(t, (3, 9)), 4)
    expect(t, picked, (28, 29, 30, 0, 0, 0, 0, 0))
    tl.debug_barrier()
    lines.scatter(picked + 1, block(t, (0, -1)), 4)
    tl.debug_barrier()
    expect(t, tl.load(base + tl.arange(0, 8)), (0, 1, 2, 3, 29, 30, 31, 7))


@triton.jit
def test_each_lane_of_an_atomic_counts_once_with_any_warps(t):
    counters = scratch(t, tl.int32)
    tl.atomic_add(counters, tl.sum(tl.arange(0, 512)))
    tl.atomic_add(counters + 1 + tl.arange(0, 2), 5)
    old = tl.atomic_add(counters + 3 + tl.zeros([64], tl.int32), 1)
    tl.debug_barrier()
    expect(t, tl.load(counters + tl.arange(0, 4)), (511 * 256, 5, 5, 64))
    expect(t, tl.sum(old), 63 * 32)


@triton.jit
def test_float_extremes_are_atomic(t):
    cells = scratch(t, tl.float32) + tl.arange(0, 4)
    tl.store(cells, block(t, (-2, -2, 3, 3), tl.float32))
    tl.debug_barrier()
    expect(t, tl.atomic_max(cells, block(t, (-5, -1, -9, 4), tl.float32)), (-2, -2, 3, 3))
    expect(t, tl.atomic_min(cells, block(t, (-5, 1, -9, 3.5), tl.float32)), (-2, -1, 3, 4))
    tl.atomic_xor(cells, known(t, 0, tl.float32) * -1.0)
    expect(t, tl.atomic_load(cells), (5, 1, 9, -3.5))


@triton.jit
def test_exchange_and_poll(t):
    cell = scratch(t, tl.int64)
    tl.atomic_store(cell, 7)
    expect(t, tl.atomic_cas(cell, 6, 1), 7)
    expect(t, tl.atomic_cas(cell, 7, 2, sem="acquire", scope="sys"), 7)
    expect(t, cell.atomic_poll(2), True)


@triton.jit
def test_atomics_of_16_bits(t):
    base = counting(t, tl.bfloat16)
    tiles = tl.make_tensor_descriptor(base, [6], [1], [8])
    tiles.atomic_max([0], tl.full([8], 2.5, tl.bfloat16))
    tiles.atomic_min([0], tl.full([8], 4, tl.bfloat16))
    tl.debug_barrier()
    tl.atomic_store(base + 1, -1.0)
    tl.debug_barrier()
    expect(t, tl.atomic_load(base + tl.arange(0, 8)), (2.5, -1, 2.5, 3, 4, 4, 6, 7))


@triton.jit
def test_dependent_launch_controls_change_nothing(t):
    tl.extra.cuda.gdc_wait()
    expect(t, tl.extra.cuda.num_threads() // tl.extra.cuda.num_warps(), 32)
    tl.extra.cuda.gdc_launch_dependents()
