"""The types of kernels. triton.jit itself is written in C."""

from triton._types import JITFunction


class KernelInterface:
    def run(self, *arguments, **options):
        """Libraries wrap this method, but only the host launches kernels."""
        raise RuntimeError("a kernel cannot be launched from Python code")
