"""Kernels for the tests of tuning. Most are registered with configs from C."""

import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def increment(x, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK <= 4096, "the block is too large")
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


@triton.jit
def add_one(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + 1, i < n)


@triton.jit
def leave_mark(out, BLOCK: tl.constexpr, ROWS: tl.constexpr = 1):
    """Each config writes a different element."""
    tl.store(out + BLOCK, ROWS)


@triton.jit
def through_table(table, x, BLOCK: tl.constexpr):
    target = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(target, tl.load(target) + 1)


@triton.jit
def wrong_when_wide(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, 4), 3.0 if BLOCK == 64 else 2.0)


@triton.jit
def spin(out, TURNS: tl.constexpr):
    total = tl.load(out)
    for _ in range(TURNS):
        total = total * 0.5 + 1
    tl.store(out, total)


@triton.jit
def accumulate(x, y, z, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(z + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def zeroing(name):
    return lambda nargs: nargs[name].zero_()


def blocks(*sizes, **options):
    return [triton.Config({"BLOCK": size}, **options) for size in sizes]


accumulate_one = triton.autotune(blocks(256, pre_hook=lambda nargs: nargs["z"].zero_()), key=["n"])(
    accumulate
)
accumulate_many = triton.autotune(blocks(256, 512, 1024, pre_hook=zeroing("z")), key=["n"])(
    accumulate
)
accumulate_reset = triton.autotune(blocks(256, 512), key=["n", "absent"], reset_to_zero=["z"])(
    accumulate
)

saved = {}


def save_and_fill(nargs, reset_only=False):
    if reset_only:
        nargs["z"].fill_(10)
    else:
        saved["y"] = nargs["y"].clone()
        nargs["y"].fill_(0.5)


def put_back(nargs, exception):
    nargs["y"].copy_(saved["y"])


accumulate_hooked = triton.autotune(
    blocks(256, 512), key=["n"], pre_hook=save_and_fill, post_hook=put_back
)(accumulate)
accumulate_peeking = triton.autotune(
    blocks(256, pre_hook=lambda nargs: nargs["z"].fill_(nargs["x"][0])), key=[]
)(accumulate)
accumulate_cloning = triton.autotune(
    blocks(256, pre_hook=lambda nargs: nargs["z"].copy_(nargs["x"].clone())), key=[]
)(accumulate)
fill_first = triton.autotune(
    blocks(0, pre_hook=lambda nargs: nargs["out"].fill_(2**40 + 3)), key=[]
)(leave_mark)


def fitting(configs, named_args, **kwargs):
    return [config for config in configs if config.kwargs["BLOCK"] <= named_args["n"]]


def distance_from_128(BLOCK, num_warps, **rest):
    return abs(BLOCK - 128) + num_warps


increment_pruned = triton.autotune(
    blocks(32, 64, 128, 256, 512, 1024),
    key=["n"],
    prune_configs_by={"early_config_prune": fitting, "perf_model": distance_from_128, "top_k": 0.4},
)(increment)


@triton.heuristics({"WIDE": lambda args: args["x"].shape[-1] > 8})
@triton.autotune(blocks(16, 32), key=["WIDE"])
@triton.heuristics({"EVEN": lambda args: args["x"].stride(0) % args["BLOCK"] == 0})
@triton.heuristics({"num_warps": lambda args: 2 if args["WIDE"] else 1})
@triton.jit
def layered(out, x, WIDE: tl.constexpr, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.store(out, 100 * BLOCK + 10 * WIDE + EVEN)


@triton.autotune(blocks(32, 64, 128), key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@triton.jit
def serve(x, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(x + i, tl.load(x + i) + 1)
    else:
        tl.store(x + i, tl.load(x + i, i < n) + 1, i < n)


def shape_blocks(nargs):
    if isinstance(nargs["source"], TensorDescriptor):
        nargs["source"].block_shape = [nargs["BLOCK"]]


@triton.autotune(blocks(32, 64, pre_hook=shape_blocks), key=[])
@triton.jit
def double_in_place(source, BLOCK: tl.constexpr):
    start = tl.program_id(0) * BLOCK
    tl.static_assert(source.block_shape[0] == BLOCK)
    source.store([start], source.load([start]) * 2)
