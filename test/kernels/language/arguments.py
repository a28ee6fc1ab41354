"""Kernels that are about their arguments and options."""

import triton
import triton.language as tl


@triton.jit
def treats_as_tensor(out, n):
    tl.store(out, n.to(tl.int8))
    for _ in range(3):
        n += 1
    tl.store(out + 1, n)


@triton.jit
def treats_as_constant(out, n):
    tl.store(out, -n // 2)
    tl.store(out + 1 + tl.arange(0, n), n)


@triton.jit
def doubled(x):
    return x * 2


@triton.jit
def copies_a_tile(descriptor, rest):
    corner, out, function = rest
    tl.store(out + tl.arange(0, 8), function(descriptor.load(corner)).ravel())


@triton.jit
def squares(out, n):
    assert n >= 0, "n is negative"
    tl.store(out, n * n)


@triton.jit
def reads_registers(out):
    start = tl.extra.cuda.globaltimer()
    tl.store(out, tl.extra.cuda.smid())
    tl.store(out + 1, tl.extra.cuda.globaltimer() >= start)
    tl.store(out + 2, tl.atomic_poll(out + 3, 1, timeout_ns=0) + 10)
