"""Kernels that lean on what the GPU back end assumes, guards or must order."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def wrap_around(out, table, start, n):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(out + i, tl.load(table + 64 + (start + i) % n))


@triton.jit
def far_apart(out):
    i = tl.program_id(0) * 2**29 + tl.arange(0, 4)
    tl.store(out + tl.program_id(0) * 4 + tl.arange(0, 4), tl.where(i < 0, -1, i // 2))


@triton.jit
def overstate(out, start):
    i = tl.multiple_of(start + 1, 16) + tl.arange(0, 512)
    tl.store(out + tl.arange(0, 512), i // 16)


@triton.jit
def assume_in_loops(out, n):
    k = n
    for _ in range(n):
        tl.assume(k > 0)
        k -= 1
    m = n
    while m > 0:
        tl.assume(m > 0)
        m -= 1
    tl.store(out, (k == 0).to(tl.int32) + (m == 0))


@triton.jit
def transpose(source, target, N: tl.constexpr):
    rows, columns = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    if target is None:
        target = source
    tl.store(target + columns * N + rows, tl.load(source + rows * N + columns))


@triton.jit
def overwrite(out, n):
    i = tl.arange(0, 1024)
    tl.store(out + i, -1)
    tl.store(out + i, i, mask=i < n)


@triton.jit
def poll(out, flag, same_flag):
    total = 0
    for _ in range(8):
        total += tl.load(flag, volatile=True)
        tl.atomic_add(same_flag, 1, sem="relaxed")
    tl.store(out + tl.arange(0, 128), total)


@triton.jit
def multiply_24(out, a, b):
    tl.store(out, libdevice.mul24(a, b).to(tl.int64))
    tl.store(out + 1, libdevice.mul24(a.to(tl.uint32), b.to(tl.uint32)).to(tl.int64))


@triton.jit
def refill_and_square(out, a, starts, trips):
    """Fills `a` with ones, and sums the squares of the blocks that `starts` names."""
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(a + 4096 + i, 1)
    tl.debug_barrier()
    total = tl.zeros((64, 64), tl.float32)
    for trip in range(trips):
        start = tl.load(starts + trip + tl.zeros((1, 1), tl.int32))
        block = tl.load(a + start.to(tl.int64) * 4096 + i)
        total = tl.dot(block, block, total)
    tl.store(out + i, total)


@triton.jit
def square_with_pitch(out, a, factor, other_factor, trips):
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    pointers = a + (rows * factor * other_factor + 8) + columns
    total = tl.zeros((64, 64), tl.float32)
    for trip in range(trips):
        block = tl.load(pointers + trip * 8)
        total = tl.dot(block, block, total)
    tl.store(out + rows * 64 + columns, total)


@triton.jit
def sum_and_multiply(out, a, trips):
    """Five tiles of 32 KiB in each trip, of which the dot reads none as it is."""
    i = tl.arange(0, 128)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((128, 64), tl.float32)
    for trip in range(trips):
        tile = tl.zeros((128, 64), tl.float32)
        for part in tl.static_range(5):
            tile += tl.load(a + (trip + part) * 64 + i)
        total = tl.dot(tile.to(tl.float16), tl.full((64, 64), 1, tl.float16), total)
    tl.store(out + i, total)


@triton.jit
def function_name(out):
    tl.store(out, 7)


@triton.jit
def chain(x, N: tl.constexpr):
    v = tl.load(x + tl.arange(0, 128))
    for _ in tl.static_range(N):
        v = v * v + 1
    tl.store(x + tl.arange(0, 128), v)
