"""Triton's tuning decorators. They only record what they are given, for layers.c to read.

Attributes have Triton's names, because libraries read them and write subclasses."""

from triton.runtime.jit import KernelInterface


class Config:
    def __init__(
        self,
        kwargs,
        num_warps=4,
        num_stages=3,
        num_ctas=1,
        maxnreg=None,
        pre_hook=None,
        ir_override=None,
    ):
        self.kwargs = kwargs
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook
        self.ir_override = ir_override

    def all_kwargs(self):
        merged = dict(self.kwargs)
        for name in ("num_warps", "num_ctas", "num_stages", "maxnreg", "ir_override"):
            if getattr(self, name) is not None:
                merged[name] = getattr(self, name)
        return merged

    def __eq__(self, other):
        return (
            isinstance(other, Config)
            and self.all_kwargs() == other.all_kwargs()
            and self.pre_hook is other.pre_hook
        )

    def __hash__(self):
        return hash((self.num_warps, self.num_stages, len(self.kwargs)))

    def __str__(self):
        return ", ".join([f"{name}: {value}" for name, value in self.all_kwargs().items()])


class Autotuner(KernelInterface):
    def __init__(
        self,
        fn,
        arg_names,
        configs,
        key,
        reset_to_zero,
        restore_value,
        pre_hook=None,
        post_hook=None,
        prune_configs_by=None,
        warmup=None,
        rep=None,
        use_cuda_graph=False,
        do_bench=None,
        cache_results=False,
    ):
        self.fn = fn
        self.arg_names = arg_names
        self.configs = list(configs or [Config({})])
        self.keys = key
        self.cache = {}
        self.reset_to_zero = list(reset_to_zero or [])
        self.restore_value = list(restore_value or [])
        self.pre_hook = pre_hook
        self.post_hook = post_hook
        self.user_defined_pre_hook = pre_hook is not None
        self.user_defined_post_hook = post_hook is not None
        pruning = prune_configs_by or {}
        self.early_config_prune = pruning.get("early_config_prune")
        self.perf_model = pruning.get("perf_model")
        self.configs_top_k = pruning.get("top_k", 1.0)


class Heuristics(KernelInterface):
    def __init__(self, fn, arg_names, values):
        self.fn = fn
        self.arg_names = arg_names
        self.values = values


def autotune(
    configs,
    key,
    prune_configs_by=None,
    reset_to_zero=None,
    restore_value=None,
    pre_hook=None,
    post_hook=None,
    warmup=None,
    rep=None,
    use_cuda_graph=False,
    do_bench=None,
    cache_results=False,
):
    return lambda fn: Autotuner(
        fn,
        fn.arg_names,
        configs,
        key,
        reset_to_zero,
        restore_value,
        pre_hook,
        post_hook,
        prune_configs_by,
    )


def heuristics(values):
    return lambda fn: Heuristics(fn, fn.arg_names, values)
