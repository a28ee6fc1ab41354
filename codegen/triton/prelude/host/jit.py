"""The types of kernels. triton.jit itself is written in C."""

from triton._types import JITFunction


class KernelParam:
    def __init__(
        self, signature, num, is_constexpr, do_not_specialize, do_not_specialize_on_alignment
    ):
        parameter = list(signature.parameters.values())[num]
        self.num = num
        self.name = parameter.name
        self.default = parameter.default
        self.has_default = parameter.default is not parameter.empty
        self.is_constexpr = is_constexpr
        self.do_not_specialize = do_not_specialize
        self.do_not_specialize_on_alignment = do_not_specialize_on_alignment


class KernelInterface:
    def run(self, *arguments, **options):
        """Libraries wrap this method, but only the host launches kernels."""
        raise RuntimeError("a kernel cannot be launched from Python code")
