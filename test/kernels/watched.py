"""Kernels for the tests of hooks: one written by hand, and one as Inductor writes them."""

import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics


def describe(grid, metadata, args):
    return {"elements": args["n"], "programs": grid[0]}


@triton.jit(launch_metadata=describe)
def add_one(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)


@triton_heuristics.foreach(
    filename=__file__,
    triton_meta={"signature": {"x": "*fp32", "y": "*fp32"}, "constants": {}, "configs": [{}]},
    inductor_meta={
        "grid_type": "SequentialComboKernelGrid",
        "combo_grid_meta": {
            "num_kernels": 2,
            "min_blocks": 0,
            "default_config": {"XBLOCK": 128},
            "no_x_dim_0": False,
            "xnumel_0": 128,
            "no_x_dim_1": False,
            "xnumel_1": 128,
        },
        "mutated_arg_names": [],
    },
)
@triton.jit
def add_one_to_each_half(x, y):
    XBLOCK: tl.constexpr = 128
    i = tl.arange(0, XBLOCK)
    if tl.program_id(0) < 1:
        tl.store(y + i, tl.load(x + i) + 1)
    else:
        tl.store(y + XBLOCK + i, tl.load(x + XBLOCK + i) + 1)
