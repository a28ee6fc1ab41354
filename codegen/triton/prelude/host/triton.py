"""The package `triton`. Its jit and constexpr_function are written in C."""

from triton.runtime.autotuner import Config, autotune, heuristics
from triton.runtime.jit import JITFunction, KernelInterface

__version__ = "3.6.0"


def cdiv(x, y):
    return (x + y - 1) // y


def next_power_of_2(n):
    return 1 << (n - 1).bit_length() if n > 0 else 0


def set_allocator(allocator):
    """Scratch memory comes from the host's allocator."""
