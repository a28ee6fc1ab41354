"""Kernels that lean on how the CPU orders programs, loops and memory."""

import triton
import triton.language as tl


@triton.jit
def count_visits(visits):
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tl.atomic_add(visits + (z * tl.num_programs(1) + y) * tl.num_programs(0) + x, 1)


@triton.jit
def chain(totals):
    """Each program waits for the one before it."""
    pid = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    before = tl.zeros([], tl.int64)
    if pid > 0:
        while before == 0:
            before = tl.load(totals + pid - 1, volatile=True)
    tl.atomic_xchg(totals + pid, before + 1)


@triton.jit
def rendezvous(arrived, seen):
    """Each program waits for all the others."""
    count = tl.atomic_add(arrived, 1) + 1
    while count < tl.num_programs(0):
        count = tl.atomic_add(arrived, 0)
    tl.store(seen + tl.program_id(0), count)


@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@triton.jit
def scale(x, factor):
    tl.store(x, tl.load(x) * factor)


@triton.jit
def reverse(source, target, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(target + i, tl.load(source + N - 1 - i))


@triton.jit
def reverse_in_place(x, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(x + i, tl.load(x + N - 1 - i))


@triton.jit
def shuffle_carried(out, trips, N: tl.constexpr):
    """Each trip's new tiles read the old ones out of order, and one from before the loop."""
    i = tl.arange(0, N * N).reshape(N, N).to(tl.int64)
    fixed = tl.cumsum(i, 1)
    a, b = i, i * 3
    for _ in range(trips):
        a, b = tl.trans(b) + fixed, a + tl.sum(tl.cumsum(a, 0), 0)[None, :] % 7
    tl.store(out + i, a)


@triton.jit
def odd_part(a):
    while a % 2 == 0:
        a //= 2
    return a


@triton.jit
def larger_by_loop(a, b):
    while a < b:
        a += 1
    return a


@triton.jit
def branchy_regions(x, out):
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    tl.store(out + i, tl.associative_scan(values, 0, larger_by_loop))
    tl.store(out + 64 + i, tl.map_elementwise(odd_part, values))
    tl.store(out + 128, tl.reduce(values, 0, larger_by_loop))


@triton.jit
def near_the_limit(out, start):
    trips = 0
    for _ in range(start, 2147483647, 1000):
        trips += 1
    tl.store(out, trips)


@triton.jit
def assembly(x):
    y = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x)], tl.float32, True, 1)
    tl.store(x, y)
