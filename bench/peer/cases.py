"""Case files, as docs/cases.md describes them, and their kernels in Triton. Needs no PyTorch."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import triton.language as tl
from triton.runtime import Autotuner, Heuristics

Case = dict[str, Any]
Arguments = dict[str, Any]


def find_cases(places: Iterable[Path]) -> list[Path]:
    return [path for place in places for path in sorted(place.rglob("*.json")) or [place]]


def is_buffer(arg: Case) -> bool:
    return bool(arg["type"].startswith("*"))


def triton_dtype(kind: str) -> Any:
    prefix = {"i": "int", "u": "uint"}.get(kind[0])
    return tl.int1 if kind == "u1" else tl.dtype(prefix + kind[1:] if prefix else kind)


def scalar(arg: Case) -> Any:
    value = arg["value"]
    if isinstance(value, dict):
        return triton_dtype(value["dtype"])
    if arg["type"] == "u64":
        return value % 2**64
    return float(value) if arg["type"].startswith("fp") else value


def load_kernel(source: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(source.stem, source)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    if str(source.parent) not in sys.path:
        sys.path.append(str(source.parent))
    spec.loader.exec_module(module)
    return getattr(module, name)


def is_from_inductor(kernel: Any) -> bool:
    return hasattr(kernel, "triton_meta")


def plain_call(kernel: Any, args: Arguments, config: Case) -> tuple[Any, Arguments]:
    """The jit function under the kernel's decorators, and the keywords that they would pass it."""
    if is_from_inductor(kernel):
        known, kernel = kernel.triton_meta["constants"] | args, kernel.fn
        args = {name: known[name] for name in kernel.arg_names if name in known}
    keywords = args | config
    while isinstance(kernel, (Autotuner, Heuristics)):
        if isinstance(kernel, Heuristics):
            for name, rule in kernel.values.items():
                keywords[name] = rule(keywords)
        kernel = kernel.fn
    return kernel, keywords
