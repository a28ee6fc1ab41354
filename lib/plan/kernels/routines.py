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
    do_not_specialize=["m", "n", "k", "c_strides", "addend_strides", "a_steps", "b_steps"],
    do_not_specialize_on_alignment=["a_strides", "b_strides"],
)
def plan_product(
    c,
    a,
    b,
    addend,
    a_scale,
    b_scale,
    alpha: tl.float64,
    beta: tl.float64,
    m,
    n,
    k,
    c_strides,
    a_strides,
    b_strides,
    addend_strides,
    a_steps,
    b_steps,
    SUM: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """c = alpha * a @ b + beta * addend, for each matrix of a batch. `addend` may be None,
    and so may the two scales, which multiply a @ b."""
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
    if a_scale is not None:
        total *= tl.load(pointers_to(a_scale, a_steps, batch, rows, columns), inside).to(SUM)
        total *= tl.load(pointers_to(b_scale, b_steps, batch, rows, columns), inside).to(SUM)
    if addend is not None:
        extra = tl.load(pointers_to(addend, addend_strides, batch, rows, columns), inside)
        total += beta.to(SUM) * extra.to(SUM)
    tl.store(pointers_to(c, c_strides, batch, rows, columns), total, inside)


# Convolutions. WINDOW has, for each axis, its taps, stride, padding and dilation.


@triton.jit
def under_tap(points, taps, shape, x_shape, x_strides, w_strides, WINDOW, TRANSPOSED):
    """For taps at points: the offsets into x and w, and whether that place in x is no padding."""
    x_at, w_at, inside = 0, 0, True
    for axis in tl.static_range(len(shape) - 1, -1, -1):
        place, tap = points % shape[axis], taps % WINDOW[axis][0]
        points, taps = points // shape[axis], taps // WINDOW[axis][0]
        shift = tap * WINDOW[axis][3] - WINDOW[axis][2]
        if TRANSPOSED:
            inside &= (place - shift) % WINDOW[axis][1] == 0
            place = (place - shift) // WINDOW[axis][1]
        else:
            place = place * WINDOW[axis][1] + shift
        inside &= (place >= 0) & (place < x_shape[axis])
        x_at += place.to(tl.int64) * x_strides[2 + axis]
        w_at += tap.to(tl.int64) * w_strides[3 + axis]
    return x_at + points.to(tl.int64) * x_strides[0], w_at, inside


@triton.jit
def finish_convolution(y, total, bias, bias_stride, points, filters, inside, shape, strides):
    if bias is not None:
        total += tl.load(bias + filters * bias_stride, inside).to(total.dtype)
    for axis in tl.static_range(len(shape) - 1, -1, -1):
        y += (points % shape[axis]).to(tl.int64) * strides[2 + axis]
        points //= shape[axis]
    tl.store(y + points.to(tl.int64) * strides[0] + filters * strides[1], total, inside)


@triton.jit(do_not_specialize=["count", "groups", "shape", "x_shape"])
def plan_convolve(
    y,
    x,
    w,
    bias,
    count,
    groups,
    filters,
    shape,
    x_shape,
    y_strides,
    x_strides,
    w_strides,
    bias_stride,
    CHANNELS: tl.constexpr,
    TAPS: tl.constexpr,
    WINDOW: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    SUM: tl.constexpr,
    POINTS: tl.constexpr,
    FILTERS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """A tile of one group's points and filters. `filters` and CHANNELS are those of a group."""
    across = tl.cdiv(filters, FILTERS)
    tile = tl.program_id(0)
    group = (tile // across % groups).to(tl.int64)
    points = (tile // across // groups * POINTS + tl.arange(0, POINTS))[:, None]
    own = (tile % across * FILTERS + tl.arange(0, FILTERS))[None, :]
    x += group * CHANNELS * x_strides[1]
    w += group * w_strides[0] + own.to(tl.int64) * w_strides[1]
    # A step is some channels of one tap. Where they are few, it runs on into the next taps.
    padded: tl.constexpr = CHANNELS if CHANNELS < DEPTH else triton.cdiv(CHANNELS, DEPTH) * DEPTH
    total = tl.zeros((POINTS, FILTERS), SUM)
    for start in range(0, TAPS * padded, DEPTH):
        inner = tl.arange(0, DEPTH)
        if CHANNELS < DEPTH:
            taps, channels = (start + inner) // CHANNELS, (start + inner) % CHANNELS
        else:
            taps, channels = tl.full((DEPTH,), start // padded, tl.int32), start % padded + inner
        exists = (taps < TAPS) & (channels < CHANNELS)
        x_at, w_at, inside = under_tap(
            points, taps[None, :], shape, x_shape, x_strides, w_strides, WINDOW, TRANSPOSED
        )
        wide = channels.to(tl.int64)
        left = tl.load(
            x + x_at + wide[None, :] * x_strides[1], inside & exists[None, :] & (points < count)
        )
        right = tl.load(
            w + w_at.trans() + wide[:, None] * w_strides[2], exists[:, None] & (own < filters)
        )
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=SUM)
    inside = (points < count) & (own < filters)
    finish_convolution(
        y, total, bias, bias_stride, points, group * filters + own, inside, shape, y_strides
    )


@triton.jit(do_not_specialize=["count", "shape", "x_shape"])
def plan_convolve_thin(
    y,
    x,
    w,
    bias,
    count,
    groups,
    filters,
    shape,
    x_shape,
    y_strides,
    x_strides,
    w_strides,
    bias_stride,
    CHANNELS: tl.constexpr,
    TAPS: tl.constexpr,
    WINDOW: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    SUM: tl.constexpr,
    POINTS: tl.constexpr,
    FILTERS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    """The same, for a tile whose filters are those of several groups."""
    across = tl.cdiv(groups * filters, FILTERS)
    tile = tl.program_id(0)
    points = (tile // across * POINTS + tl.arange(0, POINTS))[:, None]
    columns = ((tile % across).to(tl.int64) * FILTERS + tl.arange(0, FILTERS))[None, :]
    exists = columns < groups * filters
    x += columns // filters * CHANNELS * x_strides[1]
    w += columns // filters * w_strides[0] + columns % filters * w_strides[1]
    total = tl.zeros((POINTS, FILTERS), SUM)
    for step in range(0, TAPS * CHANNELS, DEPTH):
        channel = (step % CHANNELS).to(tl.int64)
        x_at, w_at, inside = under_tap(
            points, step // CHANNELS, shape, x_shape, x_strides, w_strides, WINDOW, TRANSPOSED
        )
        left = tl.load(x + x_at + channel * x_strides[1], inside & exists & (points < count))
        total += left.to(SUM) * tl.load(w + w_at + channel * w_strides[2], exists).to(SUM)
    inside = (points < count) & exists
    finish_convolution(y, total, bias, bias_stride, points, columns, inside, shape, y_strides)


# Attention.


@triton.jit
def lines_of(tensor, strides, batch, head, lines, length, WIDTH: tl.constexpr):
    """Pointers to some lines of one head, padded to a tile, and which of them are inside it."""
    across = tl.arange(0, max(triton.next_power_of_2(WIDTH), 16))[None, :]
    tensor += batch * strides[0] + head * strides[1] + across.to(tl.int64) * strides[3]
    inside = (lines < length)[:, None] & (across < WIDTH)
    return tensor + lines.to(tl.int64)[:, None] * strides[2], inside


@triton.jit(
    do_not_specialize=["heads", "sharers", "m", "n", "diagonal", "sum_strides"],
    do_not_specialize_on_alignment=["bias_strides"],
)
def plan_attend(
    out,
    log_sums,
    q,
    k,
    v,
    bias,
    scale: tl.float64,
    heads,
    sharers,
    m,
    n,
    diagonal,
    out_strides,
    sum_strides,
    q_strides,
    k_strides,
    v_strides,
    bias_strides,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
    SUM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STAGES: tl.constexpr,
):
    """Some of a head's m queries, against its n keys. Query i sees the keys up to i + diagonal."""
    down = tl.cdiv(m, ROWS)
    tile = tl.program_id(0)
    batch, head = (tile // down // heads).to(tl.int64), (tile // down % heads).to(tl.int64)
    first = (down - 1 - tile % down) * ROWS  # The last rows see the most, so they start first.
    rows = first + tl.arange(0, ROWS)
    queries = tl.load(*lines_of(q, q_strides, batch, head, rows, m, WIDTH))
    top = tl.full((ROWS,), float("-inf"), SUM)
    divisor = tl.zeros((ROWS,), SUM)
    total = tl.zeros((ROWS, max(triton.next_power_of_2(VALUE_WIDTH), 16)), SUM)
    shared = head // sharers
    for start in tl.range(0, min(n - ROWS, first + diagonal) + ROWS, COLUMNS, num_stages=STAGES):
        columns = start + tl.arange(0, COLUMNS)
        keys = tl.load(*lines_of(k, k_strides, batch, shared, columns, n, WIDTH))
        scores = tl.dot(queries, keys.trans(), input_precision="ieee", out_dtype=SUM)
        scores *= scale.to(SUM)
        seen = (columns < n)[None, :] & (columns[None, :] - diagonal <= rows[:, None])
        if bias is not None:
            at = bias + batch * bias_strides[0] + head * bias_strides[1]
            at += rows.to(tl.int64)[:, None] * bias_strides[2]
            at += columns.to(tl.int64)[None, :] * bias_strides[3]
            scores += tl.load(at, seen & (rows < m)[:, None]).to(SUM)
        scores = tl.where(seen, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        base = tl.where(new_top == float("-inf"), 0, new_top)
        weights, fading = tl.exp(scores - base[:, None]), tl.exp(top - base)
        top, divisor = new_top, divisor * fading + tl.sum(weights, 1)
        values = tl.load(*lines_of(v, v_strides, batch, shared, columns, n, VALUE_WIDTH))
        total *= fading[:, None]
        total = tl.dot(weights.to(values.dtype), values, total, "ieee", out_dtype=SUM)
    if out is not None:
        at, inside = lines_of(out, out_strides, batch, head, rows, m, VALUE_WIDTH)
        tl.store(at, total / tl.where(divisor == 0, 1, divisor)[:, None], inside)
    if log_sums is not None:
        log_sums += batch * sum_strides[0] + head * sum_strides[1]
        tl.store(log_sums + rows.to(tl.int64) * sum_strides[2], top + tl.log(divisor), rows < m)


# Sorting.


@triton.jit
def precedes(a, b, DESCENDING: tl.constexpr):
    low, high = (b, a) if DESCENDING else (a, b)
    return (low < high) | ((low == low) & (high != high))


@triton.jit(
    do_not_specialize=[
        *["count", "run", "ways", "halvings", "kept"],
        *["shape", "value_strides", "index_strides", "strides"],
    ]
)
def plan_merge(
    values,
    indices,
    source,
    origins,
    count,
    run,
    ways,
    halvings,
    kept,
    shape,
    value_strides,
    index_strides,
    strides,
    DESCENDING: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Merges each `ways` sorted runs along the last axis, and keeps the start of every line.
    `origins` are the indices so far, and are laid out as `source` is; at first they are None."""
    element = block_of_indices(BLOCK)
    inside = element < count
    length, step = shape[-1], strides[-1]
    place = element % length
    line = offsets_of(element - place, shape, strides)
    own = tl.load(source + line + place * step, inside)
    origin = place if origins is None else tl.load(origins + line + place * step, inside)
    start = place // run // ways * ways * run
    rank = start
    for _ in range(ways):
        # How many of this run come first. Ties go by place, so this holds for its own run too.
        low, high = start, tl.minimum(start + run, length)
        for _ in range(halvings):
            middle = (low + high) >> 1
            is_open = inside & (low < high)
            other = tl.load(source + line + middle * step, is_open)
            is_first = precedes(other, own, DESCENDING)
            is_first |= (middle < place) & ~precedes(own, other, DESCENDING)
            low = tl.where(is_open & is_first, middle + 1, low)
            high = tl.where(is_first, high, middle)
        rank += low - start
        start += run
    inside &= rank < kept
    if values is not None:
        tl.store(values + offsets_of(element - place + rank, shape, value_strides), own, inside)
    if indices is not None:
        tl.store(indices + offsets_of(element - place + rank, shape, index_strides), origin, inside)
