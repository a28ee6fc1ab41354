"""Shapes, reductions, scans and sorting."""

import itertools

import triton
import triton.language as tl
from checks import block, expect, expect_all, inf, nan

MIXED = tl.constexpr((5, -3, 9, 0, 9, -8, 2, 7, 1, 1, -4, 6, 3, -8, 8, 4))


@triton.constexpr_function
def rows(values, width):
    return [values[i : i + width] for i in range(0, len(values), width)]


@triton.constexpr_function
def transposed(matrix):
    return list(zip(*matrix))


@triton.constexpr_function
def each_sorted(matrix, descending=False, keep=None):
    return [sorted(row, reverse=descending)[:keep] for row in matrix]


@triton.jit
def test_rearranging(t):
    x = tl.arange(0, 8).reshape(2, 4)
    expect(t, x.T, (0, 4, 1, 5, 2, 6, 3, 7))
    expect(t, x.reshape(2, 2, 2).permute(2, 0, 1), (0, 2, 4, 6, 1, 3, 5, 7))
    expect(t, tl.interleave(x, -x), [(i, -i) for i in range(8)])
    expect(t, tl.split(x.reshape(4, 2))[1], (1, 3, 5, 7))
    expect(t, tl.flip(x, 0), (4, 5, 6, 7, 0, 1, 2, 3))
    expect(t, tl.flip(x.to(tl.float16), 1), (3, 2, 1, 0, 7, 6, 5, 4))
    expect(t, tl.gather(x, block(t, (3, 0, 1, 1)).reshape(2, 2), 1), (3, 0, 5, 5))
    expect(t, x[None, :, None].shape == (1, 2, 1, 4), True)
    expect(t, tl.sum(x)[:, None].shape == (1,), True)
    expect(t, x.unsqueeze(1).squeeze(-2).shape == x.shape, True)


@triton.jit
def test_cat_keeps_order(t):
    x = tl.arange(0, 4)
    expect(t, tl.cat(x, x + 4), range(8))
    expect(t, tl.cat(x.reshape(2, 2), x.reshape(2, 2) + 4, dim=1), (0, 1, 4, 5, 2, 3, 6, 7))
    expect(t, tl.sum(tl.cat(x, x * 10, can_reorder=True)), 66)


@triton.jit
def test_types_of_reductions(t):
    expect(t, tl.sum(block(t, (100, 100), tl.int8)), 200, tl.int32)
    expect(t, tl.sum(block(t, (1, 1), tl.int1)), 2, tl.uint32)
    expect(t, tl.sum(block(t, (1, 2), tl.bfloat16)), 3, tl.bfloat16)
    expect(t, tl.sum(block(t, (100, 100)), dtype=tl.int8), -56, tl.int8)
    expect(t, tl.max(block(t, (1, 2), tl.float16)), 2, tl.float32)
    expect(t, tl.min(block(t, (200, 201), tl.uint8)), 200, tl.int32)
    expect(t, tl.cumsum(block(t, (1, 2), tl.bfloat16)), (1, 3), tl.float32)
    expect(t, tl.cumprod(block(t, (20, 10), tl.int8)), (20, -56), tl.int8)


@triton.jit
def test_reductions(t):
    x = block(t, MIXED).reshape(2, 8)
    expect(t, tl.argmax(x, 1), (2, 6))
    expect(t, tl.min(x, 0, return_indices=True)[1], (1, 0, 1, 0, 1, 0, 0, 1))
    expect(t, tl.sum(x, keep_dims=True).shape == (1, 1), True)
    expect(t, tl.max(block(t, (nan, -inf, nan, nan), tl.float32)), -inf)
    expect(t, tl.histogram(tl.ravel(x) & 3, 4, tl.ravel(x) > 0), (2, 5, 2, 2))
    expect(t, tl.softmax(tl.zeros([2, 4], tl.float32), 1, keep_dims=True), [0.25] * 8)


@triton.jit
def lopsided(a, b):
    return 3 * a + b


@triton.jit
def test_copies_of_a_reduction_agree_with_any_warps(t):
    """Each thread compares its copy of the result with that of the first element's thread."""
    index = tl.arange(0, 1024)
    x = tl.sin(index.to(tl.float32)) * 1000
    zeros = (tl.load(t + 1 + index * 0)).to(tl.int32)
    total = tl.sum(x).to(tl.int32, bitcast=True) + zeros
    best = tl.argmax(index % 100 // 50, 0, tie_break_left=False) + zeros
    expect(t, tl.max(total) - tl.min(total), 0)
    expect_all(t, best == 50)
    uneven = tl.reduce(index * index, 0, lopsided) + zeros
    expect(t, tl.max(uneven) - tl.min(uneven), 0)
    # With one product in each lane, fusing it into the first addition would round them unalike.
    lanes = tl.arange(0, 32).to(tl.float32)
    for shift in range(8):
        fused = tl.sum(tl.sin(lanes + shift) * tl.cos(lanes)).to(tl.int32, bitcast=True) + zeros
        expect(t, tl.max(fused) - tl.min(fused), 0)


@triton.jit
def compose(scale_1, shift_1, scale_2, shift_2):
    return scale_1 * scale_2, shift_1 * scale_2 + shift_2


@triton.jit
def larger_by_branch(a, b):
    if a > b + tl.sum(tl.full([1], 0, tl.int32)) + tl.full([1], 0, tl.int32):
        return a
    return b


@triton.jit
def test_scans(t):
    scale, shift = block(t, (2, 3, 1, 2)), block(t, (1, 0, 5, 1))
    expect(t, tl.associative_scan((scale, shift), 0, compose)[1], (1, 3, 8, 17))
    expect(t, tl.associative_scan((scale, shift), 0, compose, reverse=True)[1], (37, 18, 6, 1))
    x = block(t, MIXED)
    expect(t, tl.associative_scan(x, 0, larger_by_branch), list(itertools.accumulate(MIXED, max)))


@triton.jit
def test_sort_and_topk(t):
    x = block(t, MIXED).reshape(2, 8)
    expect(t, tl.sort(x), each_sorted(rows(MIXED, 8)))
    expect(t, tl.sort(x.to(tl.float16), descending=True), each_sorted(rows(MIXED, 8), True))
    expect(t, tl.sort(x.reshape(8, 2), 0).T, each_sorted(transposed(rows(MIXED, 2))))
    for k in (1, 2, 8):
        expect(t, tl.topk(x, k), each_sorted(rows(MIXED, 8), True, k))
    expect(t, tl.topk(x, 4, descending=False), each_sorted(rows(MIXED, 8), False, 4))
    expect(t, tl.topk(x.to(tl.int8), 1), (9, 8), tl.int32)
    expect(t, tl.bitonic_merge(block(t, (1, 4, 6, 9, 8, 5, 3, 2))), (1, 2, 3, 4, 5, 6, 8, 9))


@triton.jit
def collatz_steps(n, limit):
    steps = 0
    while (n != 1) & (steps < limit):
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@triton.jit
def divide_two(a0, a1, b0, b1):
    return a0 // b0, a1 // b1, a0 % b0, a1 % b1


@triton.jit
def test_map_elementwise(t):
    x = block(t, (1, 6, 7, 27))
    expect(t, tl.map_elementwise(collatz_steps, x, 100), (0, 8, 16, 100))
    quotient, remainder = tl.map_elementwise(divide_two, x, block(t, (1, 4, 2, 10)), pack=2)
    expect(t, quotient, (1, 1, 3, 2))
    expect(t, remainder, (0, 2, 1, 7))


@triton.jit
def test_philox_gives_the_published_vectors(t):
    zero, ones = tl.zeros([], tl.uint32), tl.full([], 2**32 - 1, tl.uint32)
    words = tl.philox(0, zero, zero, zero, zero) + tl.philox(-1, ones, ones, ones, ones)
    want: tl.constexpr = (
        (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
        + (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)
    )
    for i in tl.static_range(8):
        expect(t, words[i], want[i], tl.uint32)
    expect(t, tl.randint(0, 0), want[0])
    expect(t, tl.uint_to_uniform_float(tl.full([], 2**31 - 1, tl.int32)), 1 - 2.0**-24)
