"""Inductor's triton_helpers."""

import triton
import triton.language as tl
from checks import block, expect, inf, known, nan, scratch
from torch._inductor.runtime import triton_helpers as helpers


@triton.jit
def test_python_division(t):
    a, b = block(t, (7, -7, 7, -7, 6, -6, 0, 0)), block(t, (2, 2, -2, -2, -3, 3, -5, 5))
    expect(t, helpers.div_floor_integer(a, b), (3, -4, -4, 3, -2, -2, 0, 0), tl.int32)
    expect(t, helpers.remainder_integer(a, b), (1, 1, -1, -1, 0, 0, 0, 0))
    expect(t, helpers.div_floor_integer(known(t, -1, tl.int64), 4), -1, tl.int64)
    expect(t, helpers.div_floor_integer(-7, 2), -4)
    expect(t, helpers.remainder_integer(-7, 2), 1)


@triton.jit
def test_nan_wins(t):
    x = block(t, (1, nan, 3, nan, 2, 5, 5, 0), tl.float32).reshape(2, 4)
    index = tl.arange(0, 4)[None, :] + tl.zeros([2, 4], tl.int64)
    expect(t, helpers.maximum(x, 2.5), (2.5, nan, 3, nan, 2.5, 5, 5, 2.5))
    expect(t, helpers.minimum(known(t, 2, tl.bfloat16), 1.0), 1, tl.bfloat16)
    expect(t, helpers.min2(x, 1), (nan, 0))
    expect(t, helpers.max_with_index(x, index, 1)[1], (1, 1))
    expect(t, helpers.min_with_index(x, index, 1)[1], (1, 3))
    expect(t, helpers.any(x > 4, 1), (0, 1))
    expect(t, helpers.prod(x + 1, 1), (nan, 108))
    expect(t, helpers.select_one(-x, index == 2, -1), (-3, -5))


@triton.jit
def test_welford(t):
    zeros = tl.zeros([2], tl.float32)
    state = zeros, zeros, zeros
    for i in range(known(t, 2)):
        state = helpers.welford_reduce(block(t, (1, 3), tl.float32) + 4 * i, *state, i == 0)
    mean, m2, weight = helpers.welford(*state, 0)
    expect(t, tl.join(tl.join(mean, m2), tl.join(weight, weight)), (4, 4, 20, 4))
    expect(t, helpers.welford(zeros, zeros, zeros, 0)[0], 0)


@triton.jit
def test_online_softmax_survives_rows_of_minus_infinity(t):
    top, total = tl.full([2, 2], -inf, tl.float32), tl.zeros([2, 2], tl.float32)
    x = block(t, (-inf, -inf, 3, -inf), tl.float32).reshape(2, 2)
    for _ in tl.static_range(2):
        top, total = helpers.online_softmax_combine(top, total, x, False)
    top, total = helpers.online_softmax_reduce(top, total, 1, False)
    expect(t, top, (-inf, 3))
    expect(t, total, (4, 2))


@triton.jit
def test_sort_with_index(t):
    x, index = block(t, (2, nan, 1, 2, -inf, nan, 0, 9), tl.float32), tl.arange(0, 8).to(tl.int16)
    values, order = helpers.sort_with_index(x, index, 6, 0, stable=True)
    expect(t, values, (-inf, 1, 2, 2, nan, nan, 0, 9))
    expect(t, order, (4, 2, 0, 3, 1, 5, 6, 7), tl.int16)
    order = helpers.sort_with_index(x, index, None, stable=True, descending=True)[1]
    expect(t, order, (1, 5, 7, 0, 3, 2, 6, 4))


@triton.jit
def test_bucketize(t):
    bounds, sorter = scratch(t, tl.int32), scratch(t, tl.int32) + 8
    tl.store(
        bounds + tl.arange(0, 16), block(t, (1, 3, 3, 7, 9, 30, 10, 20, 1, 2, 0, 0, 0, 0, 0, 0))
    )
    tl.debug_barrier()
    x = block(t, (0, 3, 9, 25))
    search: tl.constexpr = helpers.bucketize_binary_search
    expect(t, search(x, bounds, 5, 5, 1, 0, tl.int64, False, None, None, None), (0, 1, 4, 5))
    expect(t, search(x, bounds, 5, 5, 1, 0, tl.int32, True, None, None, None), (0, 3, 5, 5))
    expect(t, search(x + 7, bounds, 3, 8, 1, 5, tl.int32, True, sorter, 1, 0), (0, 1, 1, 3))


@triton.jit
def test_small_helpers(t):
    mantissa, exponent = helpers.frexp(block(t, (0, -6, inf, 0.25), tl.float32))
    expect(t, mantissa, (0, -0.75, inf, 0.5))
    expect(t, exponent, (0, 3, 0, -1))
    expect(t, helpers.randint64(0, 0, 10, 1010), 10 + 0xE169C58D6627E8D5 % 1000, tl.int64)
    expect(t, helpers.constexpr_next_power_of_2(17), 32)
    expect(t, helpers.if_mask(None, 1) is None, True)
    expect(t, helpers.promote_to_tensor(known(t, 3)).shape == (1,), True)


@triton.jit
def append_digits(a, b):
    """Associative, but not commutative: 12 and 3 give 123."""
    shift = tl.where(b >= 100, 1000, tl.where(b >= 10, 100, 10))
    return a * shift + b


@triton.jit
def split_scan(slots, wide_slots, out):
    """Each program contributes a digit."""
    index = tl.program_id(0)
    before = helpers.exclusive_scan_decoupled_lookback(
        slots, index + 1, index, append_digits, tl.uint32, tl.uint64
    )
    wide = helpers.exclusive_scan_decoupled_lookback_64(
        wide_slots, index.to(tl.int64) + 5, index, append_digits
    )
    tl.store(out + index, before * 1000 + wide)


@triton.jit
def cooperative_sum(semaphore, partial, out, ROUNDS: tl.constexpr):
    """In each round, every program's value becomes the sum of all of them, plus its number."""
    index, lanes = tl.program_id(0), tl.arange(0, 8)
    value = index + 1
    for _ in range(ROUNDS):
        tl.store(partial + index, value)
        helpers.x_grid_barrier(semaphore)
        value = tl.sum(tl.load(partial + lanes, lanes < tl.num_programs(0))) + index
        helpers.x_grid_barrier(semaphore)
    tl.store(out + index, value)
