"""Saves a PyTorch model for Kiln: the file that torch.compile writes, and the weights."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch._inductor.codecache import PyCodeCache
from torch._inductor.utils import run_and_get_code
from torch.utils._pytree import tree_flatten_with_path


def name_inputs(graph: Any, values: list[Any], known: dict[str, Any]) -> dict[str, str]:
    """Maps each input of the compiled file, such as "arg3_1", to the model's name for it."""
    by_identity = {id(value): name for name, value in known.items()}
    names = {i: by_identity[id(v)] for i, v in enumerate(values) if id(v) in by_identity}

    # A size that may vary is an input too. It is named after the first tensor that has it.
    sizes: dict[str, str] = {}
    for i, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        if i in names and isinstance(values[i], torch.Tensor):
            for axis, size in enumerate(node.meta["example_value"].shape):
                sizes.setdefault(str(size), f"{names[i]}_size{axis}")
    for i, value in enumerate(values):
        if isinstance(value, torch.SymInt) and str(value) in sizes:
            names[i] = sizes[str(value)]
    return {f"arg{i}_1": name for i, name in names.items()}


def constants_of_latest_file() -> dict[str, torch.Tensor]:
    """The tensors that PyTorch made while it compiled, and gave to the file as globals."""
    module = next(m for m in reversed(PyCodeCache.modules) if hasattr(m, "call"))
    return {name: value for name, value in vars(module).items() if isinstance(value, torch.Tensor)}


def state_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Parameters, buffers, and tensors that a module keeps as plain attributes."""
    state = dict(model.named_parameters()) | dict(model.named_buffers())
    for prefix, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, torch.Tensor):
                state[f"{prefix}.{name}".lstrip(".")] = value
    return state


def arguments_of(model: torch.nn.Module, inputs: tuple[Any, ...]) -> dict[str, Any]:
    """The inputs by name. One in a list or a dict is named like "cache_0"."""
    bound = inspect.signature(model.forward).bind(*inputs).arguments
    return {
        re.sub(r"\W+", "_", "".join(map(str, path))).strip("_"): value
        for path, value in tree_flatten_with_path(dict(bound))[0]
    }


def save(model: torch.nn.Module, inputs: tuple[Any, ...], stem: Path) -> None:
    """Writes STEM.py and STEM.safetensors. The model and its inputs must be on a GPU."""
    weights = state_of(model)
    for tensor in weights.values():
        tensor.data = tensor.data.contiguous()  # The file's kernels fix each weight's strides.
    arguments = arguments_of(model, inputs)
    names: dict[str, str] = {}

    def backend(graph: Any, values: list[Any]) -> Callable[..., Any]:
        names.update(name_inputs(graph, values, weights | arguments))
        # A global, or a tensor in one of the model's lists, is a weight with no name of its own.
        for i, node in enumerate(graph.graph.find_nodes(op="placeholder")):
            is_state = node.name.startswith(("g_", "l_self_")) and torch.is_tensor(values[i])
            if is_state and f"arg{i}_1" not in names:
                weights[f"arg{i}_1"] = values[i]
        compiled: Callable[..., Any] = torch._inductor.compile(graph, values)
        return compiled

    with torch.no_grad():
        _, (code,) = run_and_get_code(
            torch.compile(model, backend=backend, fullgraph=True), *inputs
        )

    Path(f"{stem}.py").write_text(code, encoding="utf-8")
    tensors = weights | constants_of_latest_file()
    copies = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    save_file(copies, f"{stem}.safetensors", metadata=names)
