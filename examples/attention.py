"""Causal flash attention over tensors of shape (heads, length, WIDTH).

A program takes a block of queries past the keys, one block at a time. It keeps each row's greatest
score and its sum of weights so far, so the whole matrix of scores never exists.
"""

import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"QUERIES": 64, "KEYS": 64}, num_warps=4, num_stages=3),
        triton.Config({"QUERIES": 128, "KEYS": 64}, num_warps=8, num_stages=3),
    ],
    key=["length", "WIDTH"],
)
@triton.jit
def attention(out, q, k, v, length, WIDTH: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr):
    first = tl.program_id(0) * QUERIES
    row = first + tl.arange(0, QUERIES)[:, None]
    in_head = tl.program_id(1).to(tl.int64) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + in_head + row * WIDTH, mask=row < length, other=0.0)
    scale: tl.constexpr = 1.4426950408889634 / WIDTH**0.5  # for exp2

    peak = tl.full([QUERIES], -float("inf"), tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    result = tl.zeros([QUERIES, WIDTH], tl.float32)
    for start in range(0, min(first + QUERIES, length), KEYS):
        key = start + tl.arange(0, KEYS)
        place = in_head + key[:, None] * WIDTH
        keys = tl.load(k + place, mask=key[:, None] < length, other=0.0)
        values = tl.load(v + place, mask=key[:, None] < length, other=0.0)

        scores = tl.dot(queries, tl.trans(keys)) * scale
        scores = tl.where(key[None, :] <= row, scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, axis=1)
        result = tl.dot(weights.to(values.dtype), values, result * decay[:, None])
        peak = new_peak

    tl.store(out + in_head + row * WIDTH, result / total[:, None], mask=row < length)
