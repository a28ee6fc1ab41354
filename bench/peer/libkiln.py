"""As much of kiln.h as the benchmark needs, so that Kiln runs in Triton's process, on the same
buffers and under the same stopwatch. A struct with a size may stop at the last field in use."""

from __future__ import annotations

import ctypes
import struct
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_uint8, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, ClassVar

from cases import Arguments, Case, is_buffer, scalar

DTYPES = "i1 i8 i16 i32 i64 u8 u16 u32 u64 fp8e4nv fp8e5 fp8e4b15 fp16 bf16 fp32 fp64".split()
ARG_NONE, ARG_BOOL, ARG_INT, ARG_UINT, ARG_FLOAT, ARG_STRING, ARG_DTYPE = range(1, 8)
ARG_BUFFER = 11
DEVICES = {"cuda": 1, "cpu": 2}
NO_DISK_CACHE = 1
TUNE_EXHAUSTIVE, TUNE_AFRESH = 4, 8
STAGE_PTX = 2

Writer = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_uint64)


class KilnError(Exception):
    pass


class Arg(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("dtype", c_uint8),
        ("device", c_int32),
        ("value", c_uint64),
        ("count", c_int64),
        ("shapes", c_void_p * 3),
    )


class Config(ctypes.Structure):
    _fields_ = (("text", c_char_p), ("unused", c_uint64 * 5))


class Sized(ctypes.Structure):
    _fields_: ClassVar[Any] = (("size", c_uint32),)

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


class RuntimeOptions(Sized):
    _fields_ = (("flags", c_uint32), ("device", c_uint32), ("ordinal", c_uint32))


class TuneOptions(Sized):
    _fields_ = (("flags", c_uint32),)


class KernelOptions(Sized):
    _fields_ = (
        ("config_count", c_uint32),
        ("configs", POINTER(Config)),
        ("key", c_char_p),
        ("grid", c_char_p),
        ("unused", c_uint64 * 4),
        ("tuning", POINTER(TuneOptions)),
    )


class Parameter(Sized):
    _fields_ = (("flags", c_uint32), ("supplier", c_uint32), ("slot", c_int32), ("name", c_char_p))


class Resolution(Sized):
    _fields_ = (
        ("config", POINTER(Config)),
        ("unused", c_uint64 * 5),
        ("trial_count", c_uint64),
    )


class Cost(Sized):
    _fields_ = (("bytes", c_int64), ("flops", c_int64))


def dtype_code(kind: str) -> int:
    return DTYPES.index("i1" if kind == "u1" else kind) + 1


def config_text(config: Case) -> bytes:
    return ", ".join(f"{name}={value!r}" for name, value in config.items()).encode()


class Runtime:
    def __init__(self, build: Path, device: str, flags: int = 0) -> None:
        self.library = ctypes.CDLL(str((build / "lib/libkiln.so.1").resolve()))
        self.library.kiln_last_error.restype = c_char_p
        self.library.kiln_kernel_parameter.restype = POINTER(Parameter)
        self.handle = c_void_p()
        options = RuntimeOptions(flags=flags, device=DEVICES[device])
        self.call("runtime_create", byref(options), byref(self.handle))

    def call(self, name: str, *args: Any) -> None:
        if getattr(self.library, f"kiln_{name}")(*args):
            raise KilnError(self.library.kiln_last_error().decode())


class Call:
    """A case's kernel, in a module of its own, and the arguments for it. Without `tune_flags` it
    has only the case's config."""

    def __init__(
        self,
        runtime: Runtime,
        path: Path,
        case: Case,
        arguments: Arguments,
        tune_flags: int | None = None,
    ) -> None:
        self.runtime, self.module, self.kernel = runtime, c_void_p(), c_void_p()
        self.strings: list[ctypes.Array[ctypes.c_char]] = []
        source = bytes(path.parent / case["source"])
        runtime.call("module_load", runtime.handle, source, byref(self.module))
        self.register(case, tune_flags)
        slots = self.slots()
        self.args = (Arg * (max(slots.values()) + 1))()
        for arg in case["args"]:
            if slots[arg["name"]] >= 0:
                self.args[slots[arg["name"]]] = self.convert(arg, arguments[arg["name"]])

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        self.runtime.call("synchronize", self.runtime.handle, None)
        self.runtime.library.kiln_module_destroy(self.module)

    def register(self, case: Case, tune_flags: int | None) -> None:
        if tune_flags is None:
            configs, grid = [case["config"]], case["grid"]
        else:  # An Inductor kernel has no `tunable`: its source gives both.
            tunable = case.get("tunable", {})
            configs, grid = tunable.get("configs", []), tunable.get("grid", [])
        options = KernelOptions(
            config_count=len(configs),
            configs=(Config * len(configs))(*(Config(config_text(c)) for c in configs)),
            grid=", ".join(map(str, grid)).encode() or None,
            tuning=ctypes.pointer(TuneOptions(flags=tune_flags or 0)),
        )
        name = case["kernel"].encode()
        self.runtime.call("kernel_register", self.module, name, byref(options), byref(self.kernel))

    def slots(self) -> dict[str, int]:
        slots: dict[str, int] = {}
        while parameter := self.runtime.library.kiln_kernel_parameter(self.kernel, len(slots)):
            slots[parameter.contents.name.decode()] = parameter.contents.slot
        return slots

    def convert(self, arg: Case, buffer: Any) -> Arg:
        if is_buffer(arg):
            dtype = dtype_code(arg["type"][1:])
            return Arg(ARG_BUFFER, dtype, value=buffer.data_ptr(), count=arg["count"])
        match scalar(arg):
            case None:
                return Arg(ARG_NONE)
            case bool(truth):
                return Arg(ARG_BOOL, value=truth)
            case int(number):
                return Arg(ARG_INT if number < 2**63 else ARG_UINT, value=number)
            case float(real):
                return Arg(ARG_FLOAT, value=struct.unpack("Q", struct.pack("d", real))[0])
            case str(text):
                self.strings.append(ctypes.create_string_buffer(text.encode()))
                return Arg(ARG_STRING, value=ctypes.addressof(self.strings[-1]))
            case _:
                return Arg(ARG_DTYPE, dtype_code(arg["value"]["dtype"]))

    def ask(self, function: str, *rest: Any) -> None:
        self.runtime.call(function, self.kernel, self.args, len(self.args), None, *rest)

    def launch(self) -> None:
        self.runtime.call("launch", self.kernel, None, self.args, len(self.args))

    def compile(self) -> None:
        """Compiles, and loads the binary onto the device."""
        self.ask("kernel_compile", byref(c_void_p()))

    def emit_ptx(self) -> None:
        self.ask("kernel_emit", STAGE_PTX, Writer(lambda *_: None), None)

    def winner(self) -> tuple[str, int]:
        """The chosen config, and how many were tried."""
        resolution = Resolution()
        self.ask("kernel_resolve", byref(resolution))
        return resolution.config.contents.text.decode(), resolution.trial_count

    def cost(self) -> dict[str, int | None]:
        """None stands for what cannot be known from the arguments."""
        cost = Cost()
        self.ask("kernel_cost", byref(cost))
        amounts = {"bytes": cost.bytes, "flops": cost.flops}
        return {name: amount if amount >= 0 else None for name, amount in amounts.items()}
