"""Inductor's helpers that work on each element alone."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


def set_driver_to_gpu():
    """The host chooses the device."""


def set_driver_to_cpu():
    """The host chooses the device."""


@triton.constexpr_function
def constexpr_next_power_of_2(n):
    return triton.next_power_of_2(n)


@triton.constexpr_function
def if_mask(mask, val):
    return None if mask is None else val


@triton.constexpr_function
def is_floating(x):
    return x.dtype.is_floating() if isinstance(x, tl.tensor) else isinstance(x, float)


@triton.jit
def promote_to_tensor(x):
    return x + tl.full([1], 0, tl.int1)


@triton.jit
def _rounds_the_wrong_way(remainder, divisor):
    return (remainder != 0) & ((remainder < 0) != (divisor < 0))


@triton.jit
def div_floor_integer(a, b):
    a = tl.to_tensor(a)
    return a // b - _rounds_the_wrong_way(a % b, b)


@triton.jit
def remainder_integer(a, b):
    remainder = a % b
    return tl.where(_rounds_the_wrong_way(remainder, b), remainder + b, remainder)


@triton.jit
def minimum(a, b):
    """NaN wins. Selecting both operands gives them the type that `where` would."""
    a, b = tl.where(True, a, b), tl.where(False, a, b)
    return tl.minimum(a, b, tl.PropagateNan.ALL).to(a.dtype)


@triton.jit
def maximum(a, b):
    a, b = tl.where(True, a, b), tl.where(False, a, b)
    return tl.maximum(a, b, tl.PropagateNan.ALL).to(a.dtype)


@triton.jit
def exp(x, use_fast_math):
    return tl.exp(x) if use_fast_math else libdevice.exp(x)


@triton.jit
def device_assert_then(cond, msg, r):
    tl.device_assert(cond, msg)
    return r


@triton.jit
def randint64(seed, offset, low, high):
    words = tl.randint4x(seed, offset)
    bits = (words[1].to(tl.uint64) << 32) | words[0]
    return low + (bits % tl.cast(high - low, tl.uint64)).to(tl.int64)


@triton.jit
def frexp(x):
    ordinary = (x != 0) & (tl.abs(x) < float("inf"))
    exponent = tl.where(ordinary, libdevice.ilogb(x) + 1, 0)
    return libdevice.ldexp(x, -exponent), exponent
