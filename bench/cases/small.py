"""The small kernels with which launch, start-up and tuning are measured in Triton's process."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def count(out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, i, i < n)


@triton.jit
def four(x, y, z, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def eight(x, y, z, n, a, b, c, d, BLOCK: tl.constexpr):
    four(x, y, z, n, BLOCK)


@triton.jit
def scale(x, y, n, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, FACTOR * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def warm_up(x, y, n, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    """Has the signature of `scale`, and makes a compiler open all of its parts."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, libdevice.erf(tl.load(x + i, i < n)), i < n)
