import triton
import triton.language as tl


@triton.jit
def blocks(x, y, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tile = tl.make_block_ptr(x, (n, n), (n, 1), (0, 0), (BLOCK, BLOCK), (1, 0))
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for k in tl.range(0, n, BLOCK, num_stages=2):
        a = tl.load(tile, boundary_check=(0, 1)).to(tl.float16)
        total = tl.dot(a, a.T, total)
        tile = tl.advance(tile, (0, BLOCK))
    low, high = tl.split(tl.reshape(total, (BLOCK * BLOCK // 2, 2)))
    tl.atomic_add(y + i, tl.cumsum(tl.max(total, 1), 0) + tl.sum(low * high), mask=i < n)
