"""Kernels whose metrics and costs can be worked out by hand."""

import triton
import triton.language as tl
from triton.compiler.compiler import AttrsDescriptor
from triton.language import load as fetch

from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import ReductionHint


@triton_heuristics.reduction(
    size_hints=[1024, 2048],
    reduction_hint=ReductionHint.INNER,
    triton_meta={"signature": {0: "*fp32", 1: "*fp32", 2: "i32", 3: "i32"}, "device": 0,
                 "constants": {},
                 "configs": [AttrsDescriptor(divisible_by_16=(0, 1, 2, 3), equal_to_1=())]},
    inductor_meta={"mutated_arg_names": ["in_out_ptr0"], "kernel_num_gb": 0.0083968},
)
@triton.jit
def add_row_sums(in_out_ptr0, in_ptr0, xnumel, rnumel, XBLOCK: tl.constexpr, RBLOCK: tl.constexpr):
    xnumel = 1024
    rnumel = 2048
    rows = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    sums = tl.zeros([XBLOCK, RBLOCK], tl.float32)
    for first in range(0, rnumel, RBLOCK):
        columns = first + tl.arange(0, RBLOCK)[None, :]
        sums += tl.load(in_ptr0 + (columns + 2048 * rows), columns < rnumel, other=0.0)
    tl.store(in_out_ptr0 + rows, tl.load(in_out_ptr0 + rows) + tl.sum(sums, 1)[:, None])


@triton_heuristics.pointwise(
    size_hints={"x": 268435456},
    triton_meta={"signature": {"in_ptr0": "*fp32", "out_ptr0": "*fp32", "xnumel": "i32",
                               "XBLOCK": "constexpr"}},
    inductor_meta={"grid_type": "Grid1D"},
)
@triton.jit
def add_one(in_ptr0, out_ptr0, xnumel, XBLOCK: tl.constexpr):
    at = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(out_ptr0 + at, tl.load(in_ptr0 + at, at < xnumel) + 1, at < xnumel)


@triton_heuristics.persistent_reduction(
    size_hints={"x": 8, "r0_": 16},
    reduction_hint=ReductionHint.DEFAULT,
    triton_meta={"signature": {"in_ptr0": "*fp32", "out_ptr0": "*fp32", "xnumel": "i32",
                               "r0_numel": "i32", "XBLOCK": "constexpr"}},
    inductor_meta={"grid_type": "Grid1D"},
)
@triton.jit
def two_slices(in_ptr0, out_ptr0, xnumel, r0_numel, XBLOCK: tl.constexpr):
    r0_numel = 16
    rows = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    at = 100 * rows + tl.arange(0, 16)[None, :]
    mask = rows < xnumel
    terms = tl.load(in_ptr0 + at, mask) * tl.load(in_ptr0 + at, mask)
    terms += tl.load(in_ptr0 + (at + 50), mask)
    tl.store(out_ptr0 + rows, tl.sum(terms, 1)[:, None], mask)


@triton.jit
def scatter(out, indices, values):
    """Each tl.load( here is only text, and so is this for loop."""
    at = tl.arange(0, 32)  # tl.store(out, 0)
    triton.language.atomic_add(out + fetch(indices + at), tl.load(values + at))


@triton.jit
def matmul(a, b, c, N, K, B: tl.constexpr):
    rows = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    columns = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    a += rows * K + tl.arange(0, B)[None, :]
    b += tl.arange(0, B)[:, None] * N + columns
    total = tl.zeros([B, B], tl.float32)
    for _ in range(tl.cdiv(K, B)):
        total = tl.dot(tl.load(a), tl.load(b), total)
        a += B
        b += B * N
    tl.store(c + rows * N + columns, total)


@triton.jit
def triangle(x, out, rows):
    row = tl.program_id(0)
    if row >= rows:
        return
    total = 0.0
    for column in range(row + 1):
        total += tl.load(x + row * rows + column)
    tl.store(out + row, total)


@triton.jit
def ragged_loop(x, out, lengths):
    total = 0.0
    for i in range(tl.load(lengths)):
        total += tl.load(x + i)
    tl.store(out, total)


@triton.jit
def ragged_mask(x, out, lengths):
    at = tl.arange(0, 64)
    tl.store(out + at, tl.load(x + at, at < tl.load(lengths)) * 2.0)
