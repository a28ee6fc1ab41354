"""A Python host for softmax.py: ctypes, and PyTorch tensors through DLPack. It needs no Triton.

python3 host.py LIBKILN ../softmax.py     checks the kernel against PyTorch, on the GPU if any
"""

import ctypes
import sys
from ctypes import byref, c_char_p, c_int32, c_int64, c_uint8, c_uint32, c_void_p

import torch
from torch.utils.dlpack import to_dlpack

KILN_ARG_INT = 3
KILN_DEVICE_CUDA, KILN_DEVICE_CPU = 1, 2


class Arg(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint8),
        ("dtype", c_uint8),
        ("rank", c_uint8),
        ("flags", c_uint8),
        ("device", c_int32),
        ("value", c_int64),
        ("count", c_int64),
        ("layout", c_void_p * 3),
    )


# A struct that gives its own size may stop after the last field that the host needs.
class RuntimeOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("device", c_uint32),
        ("ordinal", c_uint32),
    )


class KernelOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("config_count", c_uint32),
        ("configs", c_void_p),
        ("key", c_char_p),
        ("grid", c_char_p),
    )


capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Kiln:
    """A runtime on one device."""

    def __init__(self, library: str, device: int) -> None:
        self.library = ctypes.CDLL(library)
        self.library.kiln_last_error.restype = c_char_p
        self.runtime = c_void_p()
        options = RuntimeOptions(size=ctypes.sizeof(RuntimeOptions), device=device)
        self.call("runtime_create", byref(options), byref(self.runtime))

    def close(self) -> None:
        self.library.kiln_runtime_destroy(self.runtime)

    def call(self, function: str, *arguments: object) -> None:
        if self.library[f"kiln_{function}"](*arguments) != 0:
            raise RuntimeError(self.library.kiln_last_error().decode(errors="replace"))

    def kernel(self, path: str, name: str, grid: str) -> c_void_p:
        module, kernel = c_void_p(), c_void_p()
        options = KernelOptions(size=ctypes.sizeof(KernelOptions), grid=grid.encode())
        self.call("module_load", self.runtime, path.encode(), byref(module))
        self.call("kernel_register", module, name.encode(), byref(options), byref(kernel))
        return kernel

    def launch(self, kernel: c_void_p, stream: int, *values: int | torch.Tensor) -> None:
        args = (Arg * len(values))()
        capsules = []  # They own the shapes and strides that `args` point to.
        for arg, value in zip(args, values):
            if isinstance(value, int):
                arg.kind, arg.value = KILN_ARG_INT, value
            else:
                capsules.append(to_dlpack(value))
                tensor = c_void_p(capsule_pointer(capsules[-1], b"dltensor"))
                self.call("from_dlpack", tensor, byref(arg))
        self.call("launch", kernel, c_void_p(stream), args, len(args))


def main() -> None:
    on_gpu = torch.cuda.is_available()
    kiln = Kiln(sys.argv[1], KILN_DEVICE_CUDA if on_gpu else KILN_DEVICE_CPU)
    softmax = kiln.kernel(sys.argv[2], "softmax", "cdiv(rows, ROWS)")

    x = torch.randn(37, 100, device="cuda" if on_gpu else "cpu")
    out = torch.empty_like(x)
    stream = torch.cuda.current_stream().cuda_stream if on_gpu else 0
    kiln.launch(softmax, stream, out, x, *x.shape, 128, 2)

    torch.testing.assert_close(out, x.softmax(dim=1))
    print(f"on {x.device}, the kernel matches PyTorch")
    kiln.close()


if __name__ == "__main__":
    main()
