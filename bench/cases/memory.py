"""Kernels whose time goes to moving memory."""

import triton
import triton.language as tl


@triton.jit
def gated_sum(x, gate, residual, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    opening = tl.sigmoid(tl.load(gate + i, inside).to(tl.float32))
    tl.store(out + i, tl.load(x + i, inside) * opening + tl.load(residual + i, inside), inside)


@triton.jit
def rms_norm(x, weight, out, columns, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    at, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + at, inside, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / columns + 1e-6)
    tl.store(out + at, row * scale * tl.load(weight + column, inside), inside)


@triton.jit
def long_softmax(x, out, columns, BLOCK: tl.constexpr):
    """Two passes over a row that is too long for registers."""
    start = tl.program_id(0) * columns
    top, total = -float("inf"), 0.0
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)
        part = tl.load(x + start + column, column < columns, -float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(part))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(part - new_top))
        top = new_top
    for first in range(0, columns, BLOCK):
        column = first + tl.arange(0, BLOCK)
        part = tl.load(x + start + column, column < columns).to(tl.float32)
        tl.store(out + start + column, tl.exp(part - top) / total, column < columns)


@triton.jit
def column_sums(x, out, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    column = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, rows, ROWS):
        row = first + tl.arange(0, ROWS)[:, None]
        sums += tl.load(x + row * columns + column, (row < rows) & (column < columns), other=0)
    tl.store(out + column, tl.sum(sums, 0), column < columns)


@triton.jit
def transpose(x, out, rows, columns, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    inside = (row < rows) & (column < columns)
    tl.store(out + column * rows + row, tl.load(x + row * columns + column, inside), inside)


@triton.jit
def gather_rows(table, choices, out, n, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """A flat index taken apart by division, as generated kernels have it."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(choices + i // WIDTH, i < n)
    tl.store(out + i, tl.load(table + row * WIDTH + i % WIDTH, i < n), i < n)
