"""Inductor's decorators. They record their arguments by name, for inductor.c to read."""

from torch._inductor.runtime.hints import AutotuneHint, ReductionHint, TileHint


class CachingAutotuner:
    def __init__(self, fn, category, arguments):
        self.fn = fn
        self.category = category
        self.arguments = arguments


def _decorator(category, *names):
    def take_arguments(*values, **arguments):
        arguments.update(zip(names, values))
        return lambda fn: CachingAutotuner(fn, category, arguments)

    return take_arguments


_REDUCTION = ("size_hints", "reduction_hint", "triton_meta", "filename", "inductor_meta")

pointwise = _decorator(
    "pointwise",
    "size_hints",
    "triton_meta",
    "tile_hint",
    "filename",
    "min_elem_per_thread",
    "inductor_meta",
)
reduction = _decorator("reduction", *_REDUCTION)
persistent_reduction = _decorator("persistent_reduction", *_REDUCTION)
cooperative_reduction = _decorator("cooperative_reduction", *_REDUCTION)
split_scan = _decorator("split_scan", *_REDUCTION)
foreach = _decorator("foreach", "triton_meta")
template = _decorator("template", "num_stages", "num_warps", "triton_meta")
fixed_config = _decorator("fixed_config", "config", "filename", "triton_meta", "inductor_meta")
user_autotune = _decorator("user_autotune", "configs", "triton_meta", "filename", "inductor_meta")
