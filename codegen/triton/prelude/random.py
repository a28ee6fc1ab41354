"""Philox (Salmon, Moraes, Dror and Shaw, 2011), and the distributions drawn from it."""

import triton
import triton.language as tl

N_ROUNDS_DEFAULT = tl.constexpr(10)

# The two multipliers, then the two key steps.
_PHILOX_32 = tl.constexpr((0xD2511F53, 0xCD9E8D57, 0x9E3779B9, 0xBB67AE85))
_PHILOX_64 = tl.constexpr(
    (0xD2E7470EE14C6C93, 0xCA5A826395121157, 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B)
)


@triton.jit
def philox_impl(c0, c1, c2, c3, k0, k1, n_rounds=N_ROUNDS_DEFAULT):
    constants: tl.constexpr = _PHILOX_32 if c0.dtype.primitive_bitwidth == 32 else _PHILOX_64
    a, b, step0, step1 = [tl.full([], constant, c0.dtype) for constant in constants]
    for _ in tl.static_range(n_rounds):
        c0, c1, c2, c3 = (
            tl.umulhi(b, c2) ^ c1 ^ k0,
            b * c2,
            tl.umulhi(a, c0) ^ c3 ^ k1,
            a * c0,
        )
        k0 += step0
        k1 += step1
    return c0, c1, c2, c3


@triton.jit
def philox(seed, c0, c1, c2, c3, n_rounds=N_ROUNDS_DEFAULT):
    seed = tl.to_tensor(seed)
    tl.static_assert(seed.dtype.is_int(), f"a seed must be an integer, not {seed.dtype}")
    seed = seed.to(tl.uint64)
    width: tl.constexpr = tl.to_tensor(c0).dtype.primitive_bitwidth
    tl.static_assert(width >= 32, f"a counter must have 32 or 64 bits, not {width}")
    word = tl.uint32 if width == 32 else tl.uint64
    k1 = (seed >> 32).to(word) if width == 32 else tl.zeros([], word)
    c0, c1, c2, c3 = [tl.cast(c, word, bitcast=True) for c in (c0, c1, c2, c3)]
    return philox_impl(c0, c1, c2, c3, seed.to(word), k1, n_rounds)


@triton.jit
def randint4x(seed, offset, n_rounds=N_ROUNDS_DEFAULT):
    offset = tl.to_tensor(offset)
    low = offset.to(tl.uint32)
    zero = tl.zeros_like(low)
    high = (offset >> 32).to(tl.uint32) if offset.dtype.primitive_bitwidth > 32 else zero
    return philox(seed, low, high, zero, zero, n_rounds)


@triton.jit
def randint(seed, offset, n_rounds=N_ROUNDS_DEFAULT):
    return randint4x(seed, offset, n_rounds)[0]


@triton.jit
def uint_to_uniform_float(x):
    """The scales are the largest that keep the largest word below 1."""
    width: tl.constexpr = x.dtype.primitive_bitwidth
    tl.static_assert(
        x.dtype.is_int() and width >= 32, f"expected a 32- or 64-bit integer, not {x.dtype}"
    )
    signed = x.to(tl.int32 if width == 32 else tl.int64, bitcast=True)
    magnitude = tl.where(signed < 0, ~signed, signed)
    return magnitude * (4.6566127342e-10 if width == 32 else 1.0842020432385337e-19)


@triton.jit
def rand(seed, offset, n_rounds=N_ROUNDS_DEFAULT):
    return uint_to_uniform_float(randint(seed, offset, n_rounds))


@triton.jit
def rand4x(seed, offsets, n_rounds=N_ROUNDS_DEFAULT):
    return [uint_to_uniform_float(word) for word in randint4x(seed, offsets, n_rounds)]


@triton.jit
def pair_uniform_to_normal(u1, u2):
    """The Box-Muller transform."""
    radius = tl.sqrt(-2.0 * tl.log(tl.maximum(u1, 1.0e-7)))
    angle = 6.283185307179586 * u2
    return radius * tl.cos(angle), radius * tl.sin(angle)


@triton.jit
def randn(seed, offset, n_rounds=N_ROUNDS_DEFAULT):
    return randn4x(seed, offset, n_rounds)[0]


@triton.jit
def randn4x(seed, offset, n_rounds=N_ROUNDS_DEFAULT):
    u = rand4x(seed, offset, n_rounds)
    return pair_uniform_to_normal(u[0], u[1]) + pair_uniform_to_normal(u[2], u[3])
