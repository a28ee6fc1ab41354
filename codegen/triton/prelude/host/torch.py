"""As much of `torch` as module-level code and heuristics ask about. The rest is unknown."""

from collections import namedtuple

from triton._types import Tensor

_int = type(0)  # `int` is a dtype here


class dtype:
    def __init__(self, name, itemsize, exponent_bits=0, fraction_bits=0):
        self._name = name
        self._exponent_bits = exponent_bits
        self._fraction_bits = fraction_bits
        self.itemsize = itemsize
        self.is_floating_point = exponent_bits > 0
        self.is_signed = self.is_floating_point or name.startswith("int")
        self.is_complex = False

    def __repr__(self):
        return "torch." + self._name


bool = dtype("bool", 1)
int8 = dtype("int8", 1)
int16 = short = dtype("int16", 2)
int32 = int = dtype("int32", 4)
int64 = long = dtype("int64", 8)
uint8 = dtype("uint8", 1)
uint16 = dtype("uint16", 2)
uint32 = dtype("uint32", 4)
uint64 = dtype("uint64", 8)
float8_e4m3fn = dtype("float8_e4m3fn", 1, 4, 3)
float8_e4m3fnuz = dtype("float8_e4m3fnuz", 1, 4, 3)
float8_e5m2 = dtype("float8_e5m2", 1, 5, 2)
float8_e5m2fnuz = dtype("float8_e5m2fnuz", 1, 5, 2)
float16 = half = dtype("float16", 2, 5, 10)
bfloat16 = dtype("bfloat16", 2, 8, 7)
float32 = float = dtype("float32", 4, 8, 23)
float64 = double = dtype("float64", 8, 11, 52)


class finfo:
    def __init__(self, type=float32):
        if not type.is_floating_point:
            raise TypeError(f"torch.finfo needs a floating-point type, not {type}")
        bias = 2 ** (type._exponent_bits - 1) - 1
        self.bits = 8 * type.itemsize
        self.eps = 2.0**-type._fraction_bits
        # Types with no infinity use the top exponent for numbers, and "uz" ones shift the bias.
        self.max = 2.0**bias * (2 - self.eps)
        if type._name.endswith("fn"):
            self.max = 2.0 ** (bias + 1) * (2 - 2 * self.eps)
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (-bias if type._name.endswith("uz") else 1 - bias)


class iinfo:
    def __init__(self, type):
        if type.is_floating_point or type is bool:
            raise TypeError(f"torch.iinfo needs an integer type, not {type}")
        self.bits = 8 * type.itemsize
        self.min = -(1 << (self.bits - 1)) if type.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1


_Device = namedtuple("device", ["type", "index"])


def device(type, index=None):
    if isinstance(type, _Device):
        return type
    if not isinstance(type, str):
        return _Device("cuda", type)
    type, _, number = type.partition(":")
    return _Device(type, _int(number) if number else index)


def is_tensor(value):
    return isinstance(value, Tensor)


def get_default_dtype():
    return float32


def _unchanged(function=None, *arguments, **options):
    """A decorator, with or without arguments, that means nothing without PyTorch."""
    return function if callable(function) else _unchanged


compile = no_grad = enable_grad = inference_mode = _unchanged


__version__ = "2.11.0"
