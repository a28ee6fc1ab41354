"""Kernels in the style of Inductor's output, under each of its decorators."""

import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import AutotuneHint, ReductionHint, TileHint


@triton.jit
def line(in_out_ptr0, xnumel, XBLOCK: tl.constexpr):
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    xmask = xindex < xnumel
    tl.store(in_out_ptr0 + xindex, tl.load(in_out_ptr0 + xindex, xmask) + 1, xmask)


@triton.jit
def unmasked(in_out_ptr0, xnumel, XBLOCK: tl.constexpr):
    """Its size is 1, or a multiple of the largest block."""
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(in_out_ptr0 + xindex, tl.load(in_out_ptr0 + xindex) + 1)


@triton.jit
def plane(ynumel, xnumel, YBLOCK: tl.constexpr, XBLOCK: tl.constexpr):
    pass


@triton.jit
def volume(
    znumel, ynumel, xnumel, ZBLOCK: tl.constexpr, YBLOCK: tl.constexpr, XBLOCK: tl.constexpr
):
    pass


@triton.jit
def row_sums(in_ptr0, out_ptr0, xnumel, r0_numel, XBLOCK: tl.constexpr, R0_BLOCK: tl.constexpr):
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    total = tl.full([XBLOCK, R0_BLOCK], 0, tl.float32)
    for offset in range(0, r0_numel, R0_BLOCK):
        rindex = offset + tl.arange(0, R0_BLOCK)[None, :]
        mask = (xindex < xnumel) & (rindex < r0_numel)
        total += tl.load(in_ptr0 + xindex * r0_numel + rindex, mask, other=0.0)
    tl.store(out_ptr0 + xindex, tl.sum(total, 1)[:, None], xindex < xnumel)


@triton.jit
def looped(xnumel, r0_numel, XBLOCK: tl.constexpr, R0_BLOCK: tl.constexpr):
    pass


@triton.jit
def looped_of_old(xnumel, rnumel, XBLOCK: tl.constexpr, RBLOCK: tl.constexpr):
    pass


@triton.jit
def whole_rows(xnumel, r0_numel, XBLOCK: tl.constexpr):
    pass


@triton.jit
def one_row(xnumel, r0_numel):
    pass


@triton.jit
def scan(xnumel, r0_numel, R0_BLOCK: tl.constexpr):
    pass


@triton.jit
def split(xnumel, r0_numel, XBLOCK: tl.constexpr, R0_BLOCK: tl.constexpr, RSPLIT: tl.constexpr):
    pass


@triton.jit
def mixed(
    xnumel, r0_numel, XBLOCK: tl.constexpr, RSPLIT_SIZE: tl.constexpr, NUM_STAGES: tl.constexpr
):
    pass


@triton.jit
def combo(xnumel_1):
    pass


@triton.jit
def parts(
    xnumel_1,
    XBLOCK_0: tl.constexpr,
    YBLOCK_0: tl.constexpr,
    XBLOCK_1: tl.constexpr,
    R0_BLOCK_1: tl.constexpr,
):
    pass


@triton.jit
def products(
    znumel,
    ynumel,
    xnumel,
    ZBLOCK: tl.constexpr,
    YBLOCK: tl.constexpr,
    XBLOCK: tl.constexpr,
    R0_BLOCK: tl.constexpr,
):
    pass


@triton.jit
def users(n, A: tl.constexpr, B: tl.constexpr = 1):
    pass


def decorate(
    decorator, function, size_hints=None, grid_type=None, meta=(), options=(), **arguments
):
    signature = {name: "*fp32" if "ptr" in name else "i32" for name in function.arg_names}
    signature = {name: "constexpr" if name.isupper() else kind for name, kind in signature.items()}
    if size_hints:
        arguments["size_hints"] = size_hints
    return getattr(triton_heuristics, decorator)(
        triton_meta={"signature": signature, "constants": {}, **dict(options)},
        inductor_meta={"grid_type": grid_type, **dict(meta)},
        **arguments,
    )(function)


def reducing(decorator, function, x, r, hint, grid_type="Grid1D", **meta):
    hints = {"x": x, "r0_": r}
    return decorate(decorator, function, hints, grid_type, meta, reduction_hint=hint)


INNER, OUTER, DEFAULT = ReductionHint.INNER, ReductionHint.OUTER, ReductionHint.DEFAULT
DESCEND = {"coordinate_descent_tuning": True}
COMBO = {
    "combo_grid_meta": {
        "num_kernels": 3,
        "min_blocks": 5,
        "default_config": {"XBLOCK": 1024},
        "xnumel_0": 2049,
        "xnumel_1": None,
        "xnumel_2": 4,
        "no_x_dim_2": True,
    }
}
TALL_COMBO = {"combo_grid_meta": {"num_kernels": 1, "xnumel_0": 1, "ynumel_0": 65537}}
PARTS = {
    "combo_grid_meta": {
        "num_kernels": 3,
        "heuristic_0": "pointwise",
        "size_hints_0": {"y": 64, "x": 128},
        "xnumel_0": 100,
        "ynumel_0": 40,
        "heuristic_1": "reduction",
        "size_hints_1": {"x": 1024, "r0_": 2048},
        "xnumel_1": None,
        "heuristic_2": "persistent_reduction",
        "size_hints_2": {"x": 8, "r0_": 512},
        "xnumel_2": 7,
        "no_x_dim_2": True,
    }
}
PRECOMPUTED = {
    "extra_launcher_args": ["_launcher_s0"],
    "precomputed_grids": [
        {"config": {"A": 64, "num_warps": 4}, "python": ["1", "1", "1"]},
        {"config": {"A": 64, "B": 8}, "python": ["-(_launcher_s0 // -8)", "2", "1"]},
    ],
}
FIXED = {"fixed_grid": ["_grid_0", 2, "1"], "extra_launcher_args": ["_grid_0"]}

large_line = decorate("pointwise", line, {"x": 2**20}, "Grid1D")
hinted_line = decorate(
    "pointwise",
    line,
    {"x": 4096},
    "Grid1D",
    {"autotune_hints": {AutotuneHint.ONE_ELEMENT_PER_THREAD}},
)
single = decorate("pointwise", unmasked, {"x": 1}, "Grid1D", DESCEND)
multiple = decorate("pointwise", unmasked, {"x": 8192}, "Grid1D", DESCEND)
square = decorate("pointwise", plane, {"y": 512, "x": 64}, "Grid2D", tile_hint=TileHint.SQUARE)
tall = decorate("pointwise", plane, {"y": 2**22, "x": 1}, "Grid2DWithYZOverflow")
plane_of_old = decorate("pointwise", plane, [512, 4], tile_hint=TileHint.SQUARE)
cube = decorate(
    "pointwise", volume, {"z": 64, "y": 64, "x": 64}, "Grid3D", {"autotune_pointwise": False}
)
inner = reducing("reduction", looped, 1024, 2048, INNER)
outer = reducing("reduction", looped, 1024, 2048, OUTER)
steady = reducing("reduction", looped, 1024, 2048, DEFAULT, deterministic=True)
inner_of_old = decorate("reduction", looped_of_old, [1024, 2048], reduction_hint=INNER)
short_rows = reducing("persistent_reduction", whole_rows, 4096, 64, DEFAULT)
long_rows = reducing("persistent_reduction", whole_rows, 4096, 512, INNER)
row_each = reducing("persistent_reduction", one_row, 64, 1024, INNER, no_x_dim=True)
short_scan = reducing("split_scan", scan, 4, 64, INNER, "SplitScanGrid")
long_scan = reducing("split_scan", scan, 4, 2**20, DEFAULT, "SplitScanGrid")
cooperative = reducing("cooperative_reduction", split, 4, 2**14, INNER, "CooperativeReductionGrid")
mix_order = reducing(
    "persistent_reduction", mixed, 8192, 1024, INNER, "MixOrderReductionGrid", RSPLIT_SIZE=64
)
sequential = decorate("foreach", combo, None, "SequentialComboKernelGrid", COMBO)
round_robin = decorate("foreach", combo, None, "RoundRobinComboKernelGrid", COMBO)
tall_combo = decorate("foreach", combo, None, "SequentialComboKernelGrid", TALL_COMBO)
flattened = reducing(
    "reduction", parts, 1024, 2048, INNER, "SequentialFlattenComboKernelGrid", **PARTS
)
batched = decorate(
    "reduction",
    products,
    {"z": 4, "y": 8, "x": 64, "r0_": 64},
    "BatchMatmulGrid3D",
    options={"native_matmul": True},
)
template = decorate("template", combo, None, "FixedGrid", FIXED, num_warps=2, num_stages=5)
fixed = decorate(
    "fixed_config", looped, None, "Grid1D", config={"XBLOCK": 8192, "R0_BLOCK": 2, "num_warps": 16}
)
unequal = decorate(
    "user_autotune",
    users,
    None,
    "PrecomputedGrid",
    PRECOMPUTED,
    configs=[{"A": 64, "B": 8}, {"A": 64}],
)
sums = reducing("reduction", row_sums, 8, 256, INNER, **DESCEND)
