"""The other sides of a comparison: a case as Triton's users run it, and as cuBLAS would."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import triton
from cases import Arguments, Case, is_buffer, is_from_inductor, load_kernel, plain_call
from stopwatch import Launch
from triton.runtime.cache import triton_key


def set_up() -> None:
    """Does what a process does once, short of starting CUDA, after which it could not fork."""
    with patch.object(torch.cuda, "is_available", lambda: True):  # Asking would start CUDA.
        from torch._inductor.runtime import triton_heuristics
    triton_key()
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    # Inductor keeps its winners beside the source, where an earlier run's would be found.
    triton_heuristics.check_autotune_cache = lambda configs, *_: (configs, None, {})


def triton_config(config: Case) -> Any:
    options = {name: config[name] for name in config.keys() & {"num_warps", "num_stages"}}
    return triton.Config({k: v for k, v in config.items() if k not in options}, **options)


class TritonCall:
    def __init__(self, path: Path, case: Case, arguments: Arguments) -> None:
        self.case, self.arguments = case, arguments
        self.kernel = load_kernel(path.parent / case["source"], case["kernel"])
        self.tuner = self.kernel

    def is_tunable(self) -> bool:
        return is_from_inductor(self.kernel) or "tunable" in self.case

    def compile(self, config: Case) -> Any:
        function, keywords = plain_call(self.kernel, self.arguments, config)
        return function.warmup(grid=self.case["grid"], **keywords)

    def compile_and_load(self) -> None:
        """Leaves out the launcher, which Triton builds with a C compiler for each new signature."""
        binary = self.compile(self.case["config"])
        triton.runtime.driver.active.utils.load_binary(
            binary.name, binary.kernel, binary.metadata.shared, torch.cuda.current_device()
        )

    def fill_cache(self) -> None:
        if is_from_inductor(self.kernel):
            self.kernel.precompile()
            return
        for config in self.case.get("tunable", {}).get("configs", [self.case["config"]]):
            binary = self.compile(config)
            triton.runtime.driver.active.launcher_cls(binary.src, binary.metadata)

    def launcher(self) -> Launch:
        """Its first call tunes, with Inductor's tuner or Triton's."""
        if is_from_inductor(self.kernel):
            values, stream = list(self.arguments.values()), torch.cuda.current_stream().cuda_stream
            return lambda: self.kernel.run(*values, stream=stream)
        if not self.is_tunable():
            function, keywords = plain_call(self.kernel, self.arguments, self.case["config"])
            return lambda: function[tuple(self.case["grid"])](**keywords)
        tunable = self.case["tunable"]
        if "configs" in tunable:
            configs = [triton_config(config) for config in tunable["configs"]]
            self.tuner = triton.autotune(configs, key=[])(self.kernel)
        axes = [compile(axis, "grid", "eval") for axis in tunable["grid"]]
        names = {"cdiv": triton.cdiv}
        run = self.tuner[lambda meta: tuple(eval(axis, names, meta) for axis in axes)]
        return lambda: run(**self.arguments)

    def winner(self) -> str:
        if is_from_inductor(self.kernel):
            return str(self.kernel.launchers[0].config)
        return str(getattr(self.tuner, "best_config", self.case["config"]))


def cublas_launchers(case: Case, arguments: Arguments) -> dict[str, Launch]:
    """If the case has the shape of a plain product, that product with each layout of its right
    operand. A case does not say which layout its kernel reads."""
    buffers = [arguments[arg["name"]] for arg in case["args"] if is_buffer(arg)]
    if len(buffers) != 3 or not {"M", "N", "K"} <= arguments.keys():
        return {}
    (a, b, c), m, n, k = buffers, arguments["M"], arguments["N"], arguments["K"]
    batch = len(c) // (m * n)
    if (len(a), len(b)) != (batch * m * k, batch * k * n) or a.dtype != b.dtype:
        return {}
    if a.dtype not in (torch.float16, torch.bfloat16, torch.float32):
        return {}
    torch.set_float32_matmul_precision("high")  # tf32, as tl.dot has by default
    outer = (batch,) if batch > 1 else ()
    left, out = a.view(*outer, m, k), a.new_empty(*outer, m, n)
    by_rows, by_columns = b.view(*outer, k, n), b.view(*outer, n, k).mT
    return {
        "cublas_nn": lambda: torch.matmul(left, by_rows, out=out),
        "cublas_nt": lambda: torch.matmul(left, by_columns, out=out),
    }
