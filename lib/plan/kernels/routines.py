"""The kernels that plans use for their own steps. Sizes seldom select a binary, so that a plan with
dynamic shapes needs few."""

import triton
import triton.language as tl


@triton.jit
def offsets_of(index, shape, strides):
    offsets = tl.zeros_like(index)
    for axis in tl.static_range(len(shape) - 1, -1, -1):
        offsets += index % shape[axis] * strides[axis]
        index //= shape[axis]
    return offsets


@triton.jit
def block_of_indices(BLOCK: tl.constexpr):
    return tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)


@triton.jit(do_not_specialize=["count", "shape", "to_strides", "source_strides"])
def plan_copy(to, source, count, shape, to_strides, source_strides, BLOCK: tl.constexpr):
    index = block_of_indices(BLOCK)
    value = tl.load(source + offsets_of(index, shape, source_strides), index < count)
    if to.dtype.element_ty == tl.int1:
        value = value != 0
    tl.store(to + offsets_of(index, shape, to_strides), value, index < count)


@triton.jit(do_not_specialize=["bits", "count", "shape", "strides"])
def plan_fill(to, bits, count, shape, strides, BLOCK: tl.constexpr):
    index = block_of_indices(BLOCK)
    tl.store(to + offsets_of(index, shape, strides), bits, index < count)


@triton.jit(do_not_specialize=["seed", "low", "span", "count"])
def plan_draw(to, seed: tl.uint64, low: tl.int64, span: tl.uint64, count, BLOCK: tl.constexpr):
    index = block_of_indices(BLOCK)
    upper, lower, _, _ = tl.randint4x(seed, index.to(tl.uint32))
    bits = upper.to(tl.uint32).to(tl.uint64) << 32 | lower.to(tl.uint32).to(tl.uint64)
    tl.store(to + index, low + (bits % span).to(tl.int64), index < count)


@triton.jit(do_not_specialize=["rows", "columns", "row_stride", "column_stride"])
def plan_fold(
    to, source, rows, columns, row_stride, column_stride, HOW: tl.constexpr, BLOCK: tl.constexpr
):
    column = block_of_indices(BLOCK)
    inside = column < columns
    source += column * column_stride
    total = tl.load(source, inside)
    if total.dtype.is_floating() and total.dtype != tl.float64:
        total = total.to(tl.float32)
    for _ in range(1, rows):
        source += row_stride
        value = tl.load(source, inside).to(total.dtype)
        if HOW == "sum":
            total += value
        elif HOW == "amax":
            total = tl.maximum(total, value, tl.PropagateNan.ALL)
        else:
            total = tl.minimum(total, value, tl.PropagateNan.ALL)
    tl.store(to + column, total, inside)


@triton.jit
def pointers_to(matrices, strides, batch, rows, columns):
    return (
        matrices + batch * strides[0] + rows[:, None] * strides[1] + columns[None, :] * strides[2]
    )


@triton.jit(
    do_not_specialize=["m", "n", "k", "c_strides", "addend_strides"],
    do_not_specialize_on_alignment=["a_strides", "b_strides"],
)
def plan_product(
    c,
    a,
    b,
    addend,
    alpha: tl.float64,
    beta: tl.float64,
    m,
    n,
    k,
    c_strides,
    a_strides,
    b_strides,
    addend_strides,
    SUM: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """c = alpha * a @ b + beta * addend, for each matrix of a batch. `addend` may be None."""
    across = tl.cdiv(n, TILE)
    down = tl.cdiv(m, TILE)
    tile = tl.program_id(0)
    batch = (tile // across // down).to(tl.int64)
    rows = (tile // across % down).to(tl.int64) * TILE + tl.arange(0, TILE)
    columns = (tile % across).to(tl.int64) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), SUM)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH).to(tl.int64)
        left = tl.load(
            pointers_to(a, a_strides, batch, rows, inner),
            (rows < m)[:, None] & (inner < k)[None, :],
        )
        right = tl.load(
            pointers_to(b, b_strides, batch, inner, columns),
            (inner < k)[:, None] & (columns < n)[None, :],
        )
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=SUM)
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    total *= alpha.to(SUM)
    if addend is not None:
        extra = tl.load(pointers_to(addend, addend_strides, batch, rows, columns), inside)
        total += beta.to(SUM) * extra.to(SUM)
    tl.store(pointers_to(c, c_strides, batch, rows, columns), total, inside)
