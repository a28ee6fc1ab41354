"""Kernels whose time goes to the tensor cores."""

import triton
import triton.language as tl


@triton.jit
def place_in_band(M, N, BM: tl.constexpr, BN: tl.constexpr, BAND: tl.constexpr):
    """Programs run down a band of tile rows before they move right, to share operands in L2."""
    in_band = BAND * tl.cdiv(N, BN)
    top, place = tl.program_id(0) // in_band * BAND, tl.program_id(0) % in_band
    height = min(tl.cdiv(M, BM) - top, BAND)
    return (top + place % height) * BM, place // height * BN


@triton.jit
def wrapped_matmul(
    a, b, c, M, N, K, a_stride, b_stride, c_stride,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """Rows and columns past the edge wrap round, so that only K needs a mask in the loop."""
    first_row, first_column = place_in_band(M, N, BM, BN, 8)
    rows, columns = first_row + tl.arange(0, BM), first_column + tl.arange(0, BN)
    k = tl.arange(0, BK)
    left = a + (rows % M)[:, None] * a_stride + k[None, :]
    right = b + k[:, None] * b_stride + (columns % N)[None, :]
    product = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        inside = k < K - step * BK
        product = tl.dot(
            tl.load(left, inside[None, :], other=0.0),
            tl.load(right, inside[:, None], other=0.0),
            product,
        )
        left += BK
        right += BK * b_stride
    inside = (rows < M)[:, None] & (columns < N)[None, :]
    tl.store(c + rows[:, None] * c_stride + columns[None, :], product, inside)


@triton.jit
def descriptor_matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    right = tl.make_tensor_descriptor(b, [K, N], [N, 1], [BK, BN])
    out = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    row, column = place_in_band(M, N, BM, BN, 8)
    product = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        product = tl.dot(left.load([row, k]), right.load([k, column]), product)
    out.store([row, column], product.to(out.dtype))


@triton.jit
def attention(
    q, k, v, out, length, scale, DIM: tl.constexpr, CAUSAL: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    """Flash attention over [head, length, DIM], for a length that the blocks divide."""
    features = tl.program_id(1) * length * DIM + tl.arange(0, DIM)[None, :]
    mine = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)
    queries = tl.load(q + mine[:, None] * DIM + features)
    top = tl.full((QUERIES,), -float("inf"), tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    blend = tl.zeros((QUERIES, DIM), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * QUERIES if CAUSAL else length, KEYS):
        seen = first + tl.arange(0, KEYS)
        at = seen[:, None] * DIM + features
        scores = tl.dot(queries, tl.load(k + at).T) * (scale * 1.44269504)
        if CAUSAL:
            scores = tl.where(seen[None, :] <= mine[:, None], scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        blend = tl.dot(weights.to(queries.dtype), tl.load(v + at), blend * fade[:, None])
        top = new_top
    tl.store(out + mine[:, None] * DIM + features, blend / total[:, None])
