#!/usr/bin/env python3
"""Run the PTX that Triton makes for each case on the simulator, and check the recorded results.

The simulator and Kiln's GPU back end could share one misreading of the PTX manual. Triton's PTX,
whose results were recorded on a real card, cannot. Needs Triton and NumPy, but no GPU or PyTorch.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import math
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, TypeAlias
from unittest.mock import MagicMock

import numpy as np
import triton
import triton.language as tl
from cases import Case, find_cases, is_buffer, load_kernel, plain_call, scalar, triton_dtype
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

Array: TypeAlias = NDArray[Any]

STORAGE = {
    "i1": "u1", "u1": "u1", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8",
    "u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8",
    "fp8e4nv": "u1", "fp8e5": "u1", "bf16": "u2", "fp16": "f2", "fp32": "f4", "fp64": "f8",
}  # fmt: skip
NARROW_FLOATS = ("fp8e4nv", "fp8e5", "bf16")  # NumPy has no such types: they are held as bits
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


class Failure(Exception):
    """The simulator refused the kernel or gave a wrong result."""


class Skip(Exception):
    """Triton cannot compile the case here."""


def mix(h: Array) -> Array:
    h = h.astype(np.uint32)
    h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
    return (h ^ (h >> 16)).astype(np.int64)


def every_value(kind: str) -> Array:
    """What each bit pattern of a narrow float means."""
    if kind == "bf16":
        return (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32).astype(np.float64)
    bits = np.arange(256, dtype=np.uint16)
    if kind == "fp8e5":
        return (bits << 8).view(np.float16).astype(np.float64)
    values = ((bits & 0x80) << 8 | (bits & 0x7F) << 7).view(np.float16).astype(np.float64) * 256
    return np.where(bits & 0x7F == 0x7F, np.nan, values)


def narrow(values: Array, kind: str) -> Array:
    """The bits of the nearest narrow float, ties to even."""
    table = every_value(kind)
    half = len(table) // 2
    ladder = table[:half][~np.isnan(table[:half])]
    size = np.abs(values)
    above = np.searchsorted(ladder, size).clip(1, len(ladder) - 1)
    middle = (ladder[above - 1] + ladder[above]) / 2
    up = (size > middle) | ((size == middle) & (above % 2 == 0)) | np.isinf(size)
    return np.where(np.isnan(size), half - 1, above - 1 + up) + half * np.signbit(values)


def stored(values: Array, kind: str) -> Array:
    return (narrow(values, kind) if kind in NARROW_FLOATS else values).astype(STORAGE[kind])


def initial_data(arg: Case, position: int) -> Array:
    kind, index = arg["type"][1:], np.arange(arg["count"])
    is_float = kind.startswith(("fp", "bf"))
    if "values" in arg:
        cycle = np.array([float(v) if is_float else int(v) for v in arg["values"]])
        data = cycle[index % len(cycle)]
    else:
        (lo, hi), h = arg["fill"], mix(index + 0x9E3779B9 * (position + 1))
        data = lo + ((hi - lo) * (h / 2**32) if is_float else h % min(hi - lo + 1, 2**32))
    if is_float and kind != "fp64":
        data = data.astype(np.float32)
    return stored(data, kind)


def widen(data: Array, kind: str) -> Array:
    if kind in NARROW_FLOATS:
        return every_value(kind)[data]
    return data.astype(np.float64 if data.dtype.kind == "f" else np.int64)


def check_buffer(entry: Case, wide: Array) -> None:
    j, count = np.arange(len(entry["samples"])), len(wide)
    picks = np.where(j < 32, j, np.where(j < 64, count - 64 + j, mix(j) % count))
    got = wide if len(j) == count else wide[picks]
    want = np.array(entry["samples"], dtype=wide.dtype)
    if wide.dtype.kind == "f":
        holds = np.isclose(got, want, entry["rtol"], entry["atol"], equal_nan=True)
    else:
        holds = got == want
    if not holds.all():
        first = int(np.argmin(holds))
        raise Failure(f"{entry['name']} sample {first}: got {got[first]}, want {want[first]}")
    finite = np.isfinite(wide)
    total = np.abs(wide[finite].astype(np.float64)).sum()
    if abs(total - entry["sum_abs"]) > entry["sum_rtol"] * entry["sum_abs"]:
        raise Failure(f"{entry['name']} sums to {total}, want {entry['sum_abs']}")
    if (~finite).sum() != entry["nonfinite"]:
        raise Failure(f"{entry['name']} has {(~finite).sum()} non-finite elements")


@dataclass
class Buffer:
    """Device memory, with as much of a tensor's interface as Triton needs to specialise on it."""

    kind: str
    initial: Array
    address: int

    @property
    def dtype(self) -> Any:
        return triton_dtype(self.kind)

    def data_ptr(self) -> int:
        return self.address


class Control(ctypes.Structure):
    """struct sim_control, of test/sim/control.h."""

    _fields_ = (
        ("counters", ctypes.c_void_p),
        ("last_launch", ctypes.c_void_p),
        ("last_message", ctypes.CFUNCTYPE(ctypes.c_char_p)),
        ("fail_call", ctypes.c_void_p),
        ("set_execution", ctypes.c_void_p),
        ("set_memory", ctypes.c_void_p),
        ("recover", ctypes.CFUNCTYPE(None)),
    )


class Simulator:
    """The fake driver, with a fresh context for each case."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path.resolve()))
        self.control = Control.in_dll(self.library, "sim_control")
        self.context = ctypes.c_void_p()
        self.call("cuInit", 0)

    def call(self, name: str, *args: Any) -> None:
        if status := getattr(self.library, name)(*args):
            raise Failure(f"{name} gave {status}: {self.control.last_message().decode()}")

    def __enter__(self) -> None:
        self.call("cuCtxCreate_v2", ctypes.byref(self.context), 0, 0)

    def __exit__(self, *_: object) -> None:
        self.call("cuCtxDestroy_v2", self.context)
        self.control.recover()

    def allocate(self, size: int) -> int:
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(max(size, 1)))
        return address.value

    def upload(self, arg: Case, position: int) -> Buffer:
        data = initial_data(arg, position)
        offset = arg.get("offset", 0) * data.itemsize
        address = self.allocate(offset + data.nbytes) + offset
        size = ctypes.c_size_t(data.nbytes)
        self.call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), data.ctypes, size)
        return Buffer(arg["type"][1:], data, address)

    def download(self, buffer: Buffer) -> Array:
        data = np.empty_like(buffer.initial)
        size = ctypes.c_size_t(data.nbytes)
        self.call("cuMemcpyDtoH_v2", data.ctypes, ctypes.c_uint64(buffer.address), size)
        return data

    def launch(self, compiled: Any, grid: list[int], parameters: list[bytes]) -> None:
        meta, module, function = compiled.metadata, ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), compiled.asm["ptx"].encode())
        self.call("cuModuleGetFunction", ctypes.byref(function), module, meta.name.encode())
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_SIZE_BYTES, meta.shared)
        scratch = self.allocate(meta.global_scratch_size * math.prod(grid))
        values = [*parameters, pack("u64", scratch), pack("u64", 0)]
        pointers = (ctypes.c_char_p * len(values))(*values)
        shape = [*grid, 1, 1][:3] + [32 * meta.num_warps, 1, 1]
        self.call("cuLaunchKernel", function, *shape, meta.shared, None, pointers, None)
        self.call("cuCtxSynchronize")


def pack(kind: str, value: Any) -> bytes:
    if isinstance(value, Buffer):
        return pack("u64", value.address)
    return bytes(stored(np.array([value]), kind).tobytes())


class InductorHeuristics:
    """Inductor's decorators, reduced to remembering the kernel's description."""

    def __getattr__(self, name: str) -> Any:
        def decorator(*_: Any, triton_meta: Case, **__: Any) -> Any:
            return lambda fn: SimpleNamespace(fn=fn, triton_meta=triton_meta)

        return decorator


@triton.jit  # type: ignore[misc]
def larger(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit  # type: ignore[misc]
def smaller(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return tl.minimum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit  # type: ignore[misc]
def largest(tile: tl.tensor, axis: tl.constexpr) -> tl.tensor:
    return tl.reduce(tile, axis, larger)


def inductor_helpers() -> ModuleType:
    """The commonest of Inductor's helpers. A case that needs another is skipped."""
    helpers = ModuleType("triton_helpers")
    vars(helpers).update(libdevice=libdevice, math=tl.math, set_driver_to_gpu=lambda: None)
    vars(helpers).update(maximum=larger, minimum=smaller, max2=largest)
    return helpers


def pretend_environment(capability: int) -> None:
    """Give Triton a target with no GPU, and let kernel files import what PyTorch would supply."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        get_benchmarker=lambda: None,
    )
    triton.runtime.driver.set_active(driver)
    helpers = inductor_helpers()
    runtime = MagicMock(triton_helpers=helpers, triton_heuristics=InductorHeuristics())
    for name in ("torch._dynamo.testing", "torch._C", "torch._inductor.runtime.hints"):
        sys.modules[name] = MagicMock()
    sys.modules["torch"] = MagicMock(Tensor=Buffer)
    sys.modules["torch._inductor.runtime"] = runtime
    sys.modules["torch._inductor.runtime.triton_helpers"] = helpers


def compile_case(path: Path, case: Case, args: dict[str, Any]) -> tuple[Any, list[bytes]]:
    """Triton's binary for the case, and the parameters that it did not fold into the code."""
    decorated = load_kernel(path.parent / case["source"], case["kernel"])
    kernel, keywords = plain_call(decorated, args, case["config"])
    compiled = kernel.warmup(grid=case["grid"], **keywords)
    values = {p.name: p.default for p in kernel.params} | keywords
    kinds = compiled.src.signature.items()
    return compiled, [pack(kind, values[name]) for name, kind in kinds if kind != "constexpr"]


def run_case(simulator: Simulator, path: Path, options: argparse.Namespace) -> float:
    """Checks one case, and returns the seconds that the simulator took to load and run it."""
    case = json.loads(path.read_text())
    case["config"] |= options.config
    args = {
        arg["name"]: simulator.upload(arg, i) if is_buffer(arg) else scalar(arg)
        for i, arg in enumerate(case["args"])
    }
    try:
        compiled, parameters = compile_case(path, case, args)
    except Exception as error:
        raise Skip(str(error).strip().rpartition("\n")[2]) from error
    if options.keep:
        (options.keep / f"{path.stem}.ptx").write_text(compiled.asm["ptx"])

    start = time.process_time()
    simulator.launch(compiled, case["grid"], parameters)
    seconds = time.process_time() - start

    expected = {entry["name"]: entry for entry in case["expect"]}
    for name, buffer in args.items():
        if not isinstance(buffer, Buffer) or name in case.get("scratch", []):
            continue
        data = simulator.download(buffer)
        if name in expected:
            check_buffer(expected[name], widen(data, buffer.kind))
        elif data.tobytes() != buffer.initial.tobytes():
            raise Failure(f"{name} changed")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--capability", type=int, default=90)
    parser.add_argument("--library", type=Path, default=Path("build/sim/libcuda.so.1"))
    parser.add_argument(
        "--config", type=json.loads, default={}, help="JSON that amends each config"
    )
    parser.add_argument("--keep", type=Path, help="a folder that receives the PTX")
    options = parser.parse_args()

    os.environ["KILN_SIM_CAPABILITY"] = str(options.capability)
    os.environ["KILN_SIM_QUIET"] = "1"
    np.seterr(all="ignore")
    pretend_environment(options.capability)
    simulator = Simulator(options.library)
    passed, failed, skipped, seconds = 0, 0, 0, 0.0
    for path in find_cases(options.paths):
        try:
            with simulator:
                seconds += run_case(simulator, path, options)
            passed += 1
        except Skip as reason:
            skipped += 1
            print(f"{path}: skipped, as Triton cannot compile it here: {reason}", flush=True)
        except Failure as reason:
            failed += 1
            print(f"{path}: {reason}", flush=True)
    print(f"{seconds:.1f} s in the simulator; {skipped} skipped")
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
