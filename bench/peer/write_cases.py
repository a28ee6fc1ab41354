#!/usr/bin/env python3
"""Write the case files in bench/cases. PyTorch works out their results, in fp32 on the CPU."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import triton
from buffers import DTYPES, filled, summarise
from cases import Case, is_buffer

SAMPLES = 128
# Two roundings to the result's type.
TOLERANCES = {"fp32": 1e-5, "fp16": 2e-3, "bf16": 1.6e-2}


@dataclass
class Recipe:
    name: str
    kernel: str
    args: list[Case]
    reference: Callable[..., Any]  # from the input buffers to the one output
    grid: list[str]
    configs: list[Case]
    atol: float = 0


def given(name: str, kind: str, count: int, low: int = -1, high: int = 1) -> Case:
    return {"name": name, "type": f"*{kind}", "count": count, "fill": [low, high]}


def output(name: str, kind: str, count: int) -> Case:
    return {"name": name, "type": f"*{kind}", "count": count, "values": [0]}


def scalars(**values: float) -> list[Case]:
    def kind(name: str, value: float) -> str:
        if name.isupper() and len(name) > 1:
            return "constexpr"
        return "fp32" if isinstance(value, float) else "i32"

    return [{"name": n, "type": kind(n, v), "value": v} for n, v in values.items()]


def table(names: str, *rows: tuple[int, ...]) -> list[Case]:
    return [dict(zip(names.split(), row)) for row in rows]


def memory_recipes() -> Iterator[Recipe]:
    rows, columns = 8192, 4096
    n = rows * columns
    x, out = given("x", "bf16", n, -4, 4), output("out", "bf16", n)
    blocks = table("BLOCK num_warps", (1024, 4), (2048, 4), (4096, 8), (8192, 8))
    yield Recipe(
        "mem_gated_sum",
        "gated_sum",
        [x, given("gate", "bf16", n), given("residual", "bf16", n), out, *scalars(n=n)],
        lambda x, gate, residual: x * gate.sigmoid() + residual,
        ["cdiv(n, BLOCK)"],
        blocks,
        atol=1e-5,
    )
    yield Recipe(
        "mem_rms_norm",
        "rms_norm",
        [x, given("weight", "bf16", columns), out, *scalars(columns=columns, WIDTH=columns)],
        lambda x, weight: torch.rms_norm(x.view(rows, columns), [columns], weight, 1e-6),
        [str(rows)],
        table("num_warps", (4,), (8,), (16,)),
    )
    yield Recipe(
        "mem_long_softmax",
        "long_softmax",
        [x, out, *scalars(columns=n // 1024)],
        lambda x: x.view(1024, -1).softmax(1),
        ["1024"],
        blocks,
    )
    yield Recipe(
        "mem_column_sums",
        "column_sums",
        [x, output("out", "fp32", rows), *scalars(rows=columns, columns=rows)],
        lambda x: x.view(columns, rows).sum(0),
        ["cdiv(columns, COLUMNS)"],
        table("ROWS COLUMNS num_warps", (128, 32, 4), (256, 32, 8), (128, 64, 8), (512, 16, 8)),
        atol=1e-3,
    )
    yield Recipe(
        "mem_transpose",
        "transpose",
        [x, out, *scalars(rows=rows, columns=columns)],
        lambda x: x.view(rows, columns).T,
        ["cdiv(rows, ROWS)", "cdiv(columns, COLUMNS)"],
        table("ROWS COLUMNS num_warps", (64, 64, 4), (32, 32, 2), (128, 64, 8), (128, 128, 8)),
    )
    yield Recipe(
        "mem_gather_rows",
        "gather_rows",
        [given("table", "bf16", n), given("choices", "i32", n // 512, 0, n // 512 - 1), out]
        + scalars(n=n, WIDTH=512),
        lambda vectors, choices: vectors.view(-1, 512)[choices.long()],
        ["cdiv(n, BLOCK)"],
        blocks,
    )


def matmul_recipe(name: str, kernel: str, m: int, n: int, k: int, **strides: int) -> Recipe:
    return Recipe(
        name,
        kernel,
        [given("a", "fp16", m * k), given("b", "fp16", k * n), output("c", "fp16", m * n)]
        + scalars(M=m, N=n, K=k, **strides),
        lambda a, b: a.view(m, k) @ b.view(k, n),
        ["cdiv(M, BM) * cdiv(N, BN)"],
        table(
            "BM BN BK num_warps num_stages",
            (128, 256, 64, 8, 3),
            (128, 128, 64, 4, 3),
            (128, 128, 64, 8, 4),
            (64, 256, 32, 4, 4),
        ),
        atol=5e-3,
    )


def attention_recipe(name: str, heads: int, length: int, dim: int, causal: bool) -> Recipe:
    def reference(*inputs: Any) -> Any:
        q, k, v = (tensor.view(1, heads, length, dim) for tensor in inputs)
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    count = heads * length * dim
    return Recipe(
        name,
        "attention",
        [*(given(letter, "fp16", count, -2, 2) for letter in "qkv"), output("out", "fp16", count)]
        + scalars(length=length, scale=dim**-0.5, DIM=dim, CAUSAL=causal),
        reference,
        ["length // QUERIES", str(heads)],
        table(
            "QUERIES KEYS num_warps num_stages",
            (128, 64, 8, 3),
            (128, 128, 8, 2),
            (64, 64, 4, 3),
            (128, 64, 4, 3),
        ),
        atol=1e-3,
    )


def dot_recipes() -> Iterator[Recipe]:
    for name, m, n, k in (
        ("dot_wrapped", 4096, 4096, 2048),
        ("dot_wrapped_ragged", 3001, 4000, 2000),
    ):
        yield matmul_recipe(name, "wrapped_matmul", m, n, k, a_stride=k, b_stride=n, c_stride=n)
    yield matmul_recipe("dot_descriptors", "descriptor_matmul", 4096, 4096, 2048)
    yield attention_recipe("dot_attention", 32, 2048, 64, causal=False)
    yield attention_recipe("dot_causal_attention", 32, 2048, 128, causal=True)


def expectation(recipe: Recipe) -> Case:
    buffers = [(place, arg) for place, arg in enumerate(recipe.args) if is_buffer(arg)]
    inputs = [filled(arg, place, "cpu").float() for place, arg in buffers[:-1]]
    name, kind = buffers[-1][1]["name"], buffers[-1][1]["type"][1:]
    found = summarise(recipe.reference(*inputs).flatten().to(DTYPES[kind]), SAMPLES)
    found["samples"] = [float(f"{sample:.7g}") for sample in found["samples"]]
    return {"name": name, "rtol": TOLERANCES[kind], "atol": recipe.atol, "sum_rtol": 1e-4} | found


def case_of(recipe: Recipe, source: str) -> Case:
    names = {arg["name"]: arg.get("value") for arg in recipe.args} | recipe.configs[0]
    return {
        "source": source,
        "kernel": recipe.kernel,
        "args": recipe.args,
        "config": recipe.configs[0],
        "grid": [eval(axis, {"cdiv": triton.cdiv}, names) for axis in recipe.grid],
        "tunable": {"grid": recipe.grid, "configs": recipe.configs},
        "expect": [expectation(recipe)],
    }


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "cases"
    for source, recipes in ("memory.py", memory_recipes()), ("dots.py", dot_recipes()):
        for recipe in recipes:
            members = [f'  "{k}": {json.dumps(v)}' for k, v in case_of(recipe, source).items()]
            (folder / f"{recipe.name}.json").write_text("{\n" + ",\n".join(members) + "\n}\n")


if __name__ == "__main__":
    main()
