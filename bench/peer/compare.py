#!/usr/bin/env python3
"""Measure Kiln beside Triton on a GPU, both in this process. bench/run.sh is the way in.

Each function in ROWS yields records, which are printed and appended to the results as JSON lines.
docs/performance.md explains the method.
"""

from __future__ import annotations

import argparse
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import libkiln
import rival
import torch
import triton
from buffers import check, make_arguments
from cases import Case, find_cases, load_kernel
from rival import TritonCall
from stopwatch import device_microseconds, host_seconds, quartiles

Record = dict[str, Any]
Options = argparse.Namespace

DEVICE = "cuda"
SMALL_KERNELS = Path(__file__).resolve().parent.parent / "cases/small.py"
PROCESSORS = len(os.sched_getaffinity(0))
COPY_BYTES = 1 << 30
LAUNCH_BATCHES, LAUNCH_BATCH = 101, 100
TUNING_ROUNDS = 3


@functools.cache
def kiln_runtime(build: Path, flags: int = 0) -> libkiln.Runtime:
    return libkiln.Runtime(build, DEVICE, flags)


def measure_case(
    measure: Callable[[Options, Path, Case], Record], options: Options, path: Path
) -> Record:
    """A case that fails is recorded as such, and the others still run."""
    record = {"suite": path.resolve().parent.name, "case": path.stem}
    try:
        return record | measure(options, path, json.loads(path.read_text()))
    except Exception as error:
        return record | {"error": f"{type(error).__name__}: {error}"}


def in_workers(
    count: int,
    measure: Callable[[Options, Path, Case], Record],
    options: Options,
    paths: list[Path],
) -> Iterator[Record]:
    """Forked workers need not import PyTorch again. They must start before CUDA does."""
    with ProcessPoolExecutor(min(count, len(paths)), multiprocessing.get_context("fork")) as pool:
        yield from pool.map(functools.partial(measure_case, measure, options), paths)


def small_case(kernel: str, factor: int, configs: list[Case]) -> Case:
    count = 1 << 16
    return {
        "source": SMALL_KERNELS.name,
        "kernel": kernel,
        "args": [
            {"name": "x", "type": "*fp32", "count": count, "values": [1]},
            {"name": "y", "type": "*fp32", "count": count, "values": [1]},
            {"name": "n", "type": "i32", "value": count},
            {"name": "FACTOR", "type": "constexpr", "value": factor},
        ],
        "config": configs[0],
        "grid": [count // configs[0]["BLOCK"]],
        "tunable": {"grid": ["cdiv(n, BLOCK)"], "configs": configs},
    }


# Source to loaded kernel.


def time_compilers(options: Options, path: Path, case: Case) -> Record:
    runtime = kiln_runtime(options.build, libkiln.NO_DISK_CACHE)
    arguments = make_arguments(case, DEVICE, fill=False)

    def kiln_milliseconds(step: Callable[[libkiln.Call], None]) -> float:
        start = time.perf_counter()
        with libkiln.Call(runtime, path, case, arguments) as call:
            step(call)
            return 1e3 * (time.perf_counter() - start)

    triton.knobs.compilation.always_compile = True
    return {
        "kiln_ms": kiln_milliseconds(libkiln.Call.compile),
        "triton_ms": 1e3 * host_seconds(TritonCall(path, case, arguments).compile_and_load),
        "kiln_ptx_ms": kiln_milliseconds(libkiln.Call.emit_ptx),
    }


@functools.cache
def open_compilers(build: Path) -> None:
    time_compilers(Options(build=build), SMALL_KERNELS, small_case("warm_up", 0, [{"BLOCK": 256}]))


def time_open_compilers(options: Options, path: Path, case: Case) -> Record:
    open_compilers(options.build)
    return time_compilers(options, path, case)


def compile_row(options: Options) -> Iterator[Record]:
    paths = find_cases(options.cases + options.compile_only)
    yield from in_workers(max(1, PROCESSORS // 2), time_open_compilers, options, paths)


# Kernel time.


def fill_tritons_cache(_: Options, path: Path, case: Case) -> Record:
    TritonCall(path, case, make_arguments(case, DEVICE, fill=False)).fill_cache()
    return {}


def race_triton(options: Options, path: Path, case: Case) -> Record:
    arguments = make_arguments(case, DEVICE)
    theirs = TritonCall(path, case, arguments)
    tune_flags = libkiln.TUNE_AFRESH if theirs.is_tunable() else None
    with libkiln.Call(kiln_runtime(options.build), path, case, arguments, tune_flags) as ours:
        kiln_seconds = host_seconds(ours.launch)
        check(case, arguments)
        sides = {"kiln": ours.launch, "triton": theirs.launcher()}
        triton_seconds = host_seconds(sides["triton"])
        return {
            "us": device_microseconds(sides | rival.cublas_launchers(case, arguments)),
            "config": {"kiln": ours.winner()[0], "triton": theirs.winner()},
            "first_call_seconds": {"kiln": kiln_seconds, "triton": triton_seconds},
        } | ours.cost()


def copy_bandwidth() -> Record:
    source, target = torch.ones((2, COPY_BYTES // 4), device=DEVICE)
    times = device_microseconds({"copy": lambda: target.copy_(source)})
    return {"row": "copy", "bytes": 2 * COPY_BYTES, "us": times["copy"]}


def kernels_row(options: Options) -> Iterator[Record]:
    paths = find_cases(options.cases)
    # This only saves time: what fails here is reported when its case runs.
    list(in_workers(PROCESSORS, fill_tritons_cache, options, paths[::-1]))
    yield copy_bandwidth()
    for path in paths:
        yield measure_case(race_triton, options, path)


# The tuner's winner against that of an exhaustive search.


def race_exhaustive(options: Options, path: Path, case: Case) -> Record:
    """After the kernels row, the usual winner is the one that it left in the cache."""
    runtime, arguments = kiln_runtime(options.build), make_arguments(case, DEVICE)
    thorough = libkiln.TUNE_EXHAUSTIVE | libkiln.TUNE_AFRESH
    with (
        libkiln.Call(runtime, path, case, arguments, 0) as usual,
        libkiln.Call(runtime, path, case, arguments, thorough) as exhaustive,
    ):
        usual.launch()
        exhaustive.launch()
        config, tried = exhaustive.winner()
        return {
            "us": device_microseconds({"usual": usual.launch, "exhaustive": exhaustive.launch}),
            "config": {"usual": usual.winner()[0], "exhaustive": config},
            "configs_tried": tried,
        }


def search_row(options: Options) -> Iterator[Record]:
    for path in find_cases(options.cases):
        yield measure_case(race_exhaustive, options, path)


# Tuning 12 configs from a cold cache.


def time_first_launches(options: Options, case: Case) -> Record:
    runtime = kiln_runtime(options.build, libkiln.NO_DISK_CACHE)
    arguments = make_arguments(case, DEVICE)
    torch.cuda.synchronize()
    start = time.perf_counter()
    with libkiln.Call(runtime, SMALL_KERNELS, case, arguments, 0) as ours:
        ours.launch()
        torch.cuda.synchronize()
        kiln_seconds = time.perf_counter() - start
    if case["kernel"] == "scale" and not arguments["y"].eq(arguments["FACTOR"] + 1).all():
        raise RuntimeError("Kiln's tuning call did not act as one launch")
    launch = TritonCall(SMALL_KERNELS, case, arguments).launcher()
    triton_seconds = host_seconds(lambda: (launch(), torch.cuda.synchronize()))
    return {"kiln_ms": 1e3 * kiln_seconds, "triton_ms": 1e3 * triton_seconds}


def tune_row(options: Options) -> Iterator[Record]:
    """Each factor makes a kernel that no cache holds."""
    configs = [{"BLOCK": b, "num_warps": w} for b in (256, 512, 1024, 2048) for w in (2, 4, 8)]
    time_first_launches(options, small_case("warm_up", 0, configs[:2]))
    for factor in range(2, 2 + TUNING_ROUNDS):
        times = time_first_launches(options, small_case("scale", factor, configs))
        yield {"case": f"scale by {factor}"} | times


# Triton's side of bench/launch.c and bench/start.c.


def launch_microseconds(name: str, args: list[Any]) -> list[float]:
    configs = [triton.Config({"BLOCK": block}) for block in (512, 1024)]
    kernel = triton.autotune(configs, key=["n"])(load_kernel(SMALL_KERNELS, name))

    def batch() -> None:
        for _ in range(LAUNCH_BATCH):
            kernel[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)](*args)

    batch()
    samples = []
    for _ in range(LAUNCH_BATCHES):
        torch.cuda.synchronize()
        samples.append(1e6 * host_seconds(batch) / LAUNCH_BATCH)
    return quartiles(samples)


def launch_row(_: Options) -> Iterator[Record]:
    x = torch.zeros(1008, device=DEVICE)
    args = [x, x, x, 1008, 1009, x, 1011, 1012]
    for name, count in ("four", 4), ("eight", 8):
        times = launch_microseconds(name, args[:count])
        yield {"row": "triton_launch", "case": f"{count} arguments", "us": times}


def start_row(_: Options) -> Iterator[Record]:
    command = [sys.executable, str(Path(__file__).with_name("first_result.py"))]
    with tempfile.TemporaryDirectory() as cache:
        for state in "cold", "warm":
            start = time.monotonic()
            output = subprocess.check_output(command, env=os.environ | {"TRITON_CACHE_DIR": cache})
            end, megabytes = map(float, output.split())
            yield {"row": "triton_start", "case": state, "ms": 1e3 * (end - start), "mb": megabytes}


def machine_row(_: Options) -> Iterator[Record]:
    versions = {"triton": triton.__version__, "torch": torch.__version__}
    yield {"card": torch.cuda.get_device_name(), "processors": PROCESSORS} | versions


# In the order that they run. Those that fork come first.
ROWS = {
    "compile": compile_row,
    "kernels": kernels_row,
    "machine": machine_row,
    "tune": tune_row,
    "launch": launch_row,
    "start": start_row,
    "search": search_row,
}


def show(record: Record) -> None:
    figures = record["us"] if isinstance(record.get("us"), dict) else record
    medians = {k: v[1] if isinstance(v, list) else v for k, v in figures.items()}
    words = [f"{name} {value:.1f}" for name, value in medians.items() if isinstance(value, float)]
    print(record["row"], record.get("case", ""), record.get("error", ", ".join(words)), flush=True)


def run_row(name: str, options: Options) -> bool:
    passed, start = True, time.perf_counter()
    with options.results.open("a", buffering=1) as results:
        for facts in ROWS[name](options):
            record = {"row": name} | facts
            print(json.dumps(record), file=results)
            passed &= "error" not in record
            if name != "compile" or "error" in record:
                show(record)
    print(f"The {name} row took {time.perf_counter() - start:.0f} s.", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--compile-only", type=Path, action="append", default=[])
    parser.add_argument("--rows", type=str.split, default=list(ROWS))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--results", type=Path, required=True)
    options = parser.parse_args()
    rival.set_up()
    passed = True
    with tempfile.TemporaryDirectory() as caches:
        for owner in "KILN", "TRITON", "TORCHINDUCTOR":
            os.environ[f"{owner}_CACHE_DIR"] = f"{caches}/{owner.lower()}"
        os.environ["CUDA_CACHE_DISABLE"] = "1"
        for name in ROWS:
            if name in options.rows or name == "machine":
                try:
                    passed &= run_row(name, options)
                except Exception:
                    traceback.print_exc()
                    passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
