"""A fused softmax over the rows of a matrix: an ordinary Triton file."""

import triton
import triton.language as tl


@triton.jit
def softmax(out, x, rows, columns, WIDTH: tl.constexpr, ROWS: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, WIDTH)[None, :]
    inside = (row < rows) & (column < columns)
    place = row * columns + column

    values = tl.load(x + place, mask=inside, other=-float("inf"))
    weights = tl.exp(values - tl.max(values, axis=1)[:, None])
    tl.store(out + place, weights / tl.sum(weights, axis=1)[:, None], mask=inside)
