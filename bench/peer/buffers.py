"""A case's buffers as PyTorch tensors: filled, and later checked, without leaving the device."""

from __future__ import annotations

import torch
from cases import Arguments, Case, is_buffer, scalar

DTYPES = {
    "i1": torch.bool, "u1": torch.bool,
    "i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64,
    "u8": torch.uint8, "u16": torch.uint16, "u32": torch.uint32, "u64": torch.uint64,
    "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2,
    "fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64,
}  # fmt: skip
# PyTorch can do little with wide unsigned types, so integers are handled as these.
SIGNED_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
EDGE_SAMPLES = 32


class WrongResult(Exception):
    pass


def mix(numbers: torch.Tensor) -> torch.Tensor:
    h = numbers & 0xFFFFFFFF
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        h.bitwise_xor_(h >> shift).mul_(factor).bitwise_and_(0xFFFFFFFF)
    return h.bitwise_xor_(h >> 16)


def bits_of(buffer: torch.Tensor) -> torch.Tensor:
    return buffer.view(SIGNED_OF_SIZE[buffer.element_size()])


def allocate(arg: Case, device: str) -> torch.Tensor:
    offset = arg.get("offset", 0)
    return torch.empty(offset + arg["count"], dtype=DTYPES[arg["type"][1:]], device=device)[offset:]


def contents(arg: Case, place: int, device: str) -> torch.Tensor:
    """A buffer's first contents, as fp64 or i64."""
    is_float, count = DTYPES[arg["type"][1:]].is_floating_point, arg["count"]
    if "values" in arg:
        values = [float(value) if is_float else int(value) for value in arg["values"]]
        cycle = torch.tensor(values, dtype=torch.float64 if is_float else torch.int64)
        return cycle.to(device).repeat(-(-count // len(values)))[:count]
    low, high = arg["fill"]
    h = mix(torch.arange(count, device=device) + 0x9E3779B9 * (place + 1))
    if is_float:
        return h.double().div_(2**32).mul_(high - low).add_(low)
    return h.remainder_(min(high - low + 1, 2**32)).add_(low)


def filled(arg: Case, place: int, device: str) -> torch.Tensor:
    buffer, wide = allocate(arg, device), contents(arg, place, device)
    if buffer.is_floating_point():
        buffer.copy_(wide if buffer.dtype == torch.float64 else wide.float())
    else:
        bits_of(buffer).copy_(wide)
    return buffer


def make_arguments(case: Case, device: str, *, fill: bool = True) -> Arguments:
    arguments: Arguments = {}
    for place, arg in enumerate(case["args"]):
        if is_buffer(arg):
            arguments[arg["name"]] = filled(arg, place, device) if fill else allocate(arg, device)
        else:
            arguments[arg["name"]] = scalar(arg)
    return arguments


def widen(buffer: torch.Tensor) -> torch.Tensor:
    if buffer.is_floating_point():
        return buffer.double()
    wide, width = bits_of(buffer).long(), 8 * buffer.element_size()
    return wide if buffer.dtype.is_signed or width == 64 else wide & (1 << width) - 1


def sample_places(samples: int, count: int) -> torch.Tensor:
    places = torch.arange(samples)
    if samples != count:
        places[EDGE_SAMPLES : 2 * EDGE_SAMPLES] += count - 2 * EDGE_SAMPLES
        places[2 * EDGE_SAMPLES :] = mix(places[2 * EDGE_SAMPLES :]) % count
    return places


def summarise(buffer: torch.Tensor, samples: int) -> Case:
    """What an entry of `expect` says of a buffer."""
    wide = widen(buffer)
    return {
        "sum_abs": wide.double().nan_to_num(0, 0, 0).abs_().sum().item(),
        "nonfinite": len(wide) - int(wide.isfinite().sum()),
        "samples": wide[sample_places(samples, len(wide)).to(wide.device)].tolist(),
    }


def is_close(got: float, wanted: float | str, entry: Case) -> bool:
    if isinstance(got, int) or isinstance(wanted, str):
        return str(got) == str(wanted)
    return bool(abs(got - wanted) <= entry["atol"] + entry["rtol"] * abs(wanted))


def check_written(buffer: torch.Tensor, entry: Case) -> None:
    name, found = entry["name"], summarise(buffer, len(entry["samples"]))
    for number, (got, wanted) in enumerate(zip(found["samples"], entry["samples"])):
        if not is_close(got, wanted, entry):
            raise WrongResult(f"sample {number} of {name} is {got}, not {wanted}")
    if abs(found["sum_abs"] - entry["sum_abs"]) > entry["sum_rtol"] * entry["sum_abs"]:
        raise WrongResult(f"{name} sums to {found['sum_abs']}, not {entry['sum_abs']}")
    if found["nonfinite"] != entry["nonfinite"]:
        raise WrongResult(f"{name} has {found['nonfinite']} elements that are not finite")


def check(case: Case, arguments: Arguments) -> None:
    """Raises WrongResult unless the buffers are as one launch should leave them."""
    expected = {entry["name"]: entry for entry in case["expect"]}
    for place, arg in enumerate(case["args"]):
        name = arg["name"]
        if not is_buffer(arg) or name in case.get("scratch", []):
            continue
        buffer = arguments[name]
        if name in expected:
            check_written(buffer, expected[name])
        elif not bits_of(buffer).equal(bits_of(filled(arg, place, buffer.device))):
            raise WrongResult(f"{name} was changed")
