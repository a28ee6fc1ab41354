# In the form that torch.compile writes: a product on the GPU, a C++ kernel, and another product.
import torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.select_algorithm import extern_kernels

assert_size_stride = torch._C._dynamo.guards.assert_size_stride
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu
empty_strided_cuda = torch._C._dynamo.guards._empty_strided_cuda
async_compile = AsyncCompile()
_tensor_constant0 = None  # device(type='cuda', index=0) torch.float32 (2, 2) (2, 1) 7f00

cpp_negate_0 = async_compile.cpp_pybinding(['float*', 'const int64_t'], r'''/* The host has it. */''')

async_compile.wait(globals())


def call(args):
    arg0_1, arg1_1, arg2_1 = args
    args.clear()
    s0 = arg1_1
    assert_size_stride(arg0_1, (2, 2), (2, 1))
    assert_size_stride(arg2_1, (s0, 2), (2, 1))
    with torch.cuda._DeviceGuard(0):
        buf0 = empty_strided_cuda((s0, 2), (2, 1), torch.float32)
        extern_kernels.mm(arg2_1, arg0_1, out=buf0)
    buf1 = empty_strided_cpu((s0, 2), (2, 1), torch.float32)
    buf1.copy_(buf0, False)
    cpp_negate_0(buf1, 2*s0)
    with torch.cuda._DeviceGuard(0):
        buf0.copy_(buf1, False)
        buf2 = empty_strided_cuda((s0, 2), (2, 1), torch.float32)
        extern_kernels.mm(buf0, _tensor_constant0, out=buf2)
    return (buf2, s0 + 1, )


def get_args():
    from torch._dynamo.testing import rand_strided
    global _tensor_constant0
    _tensor_constant0 = rand_strided((2, 2), (2, 1), device='cuda:0', dtype=torch.float32)
    arg0_1 = rand_strided((2, 2), (2, 1), device='cuda:0', dtype=torch.float32)
    arg1_1 = 5
    arg2_1 = rand_strided((5, 2), (2, 1), device='cuda:0', dtype=torch.float32)
    return [arg0_1, arg1_1, arg2_1]
