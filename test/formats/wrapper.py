"""A wrapper in the form that torch.compile writes. It adds one to a vector twice."""

import torch
from torch._C import _cuda_getCurrentRawStream as get_raw_stream
from torch._inductor.async_compile import AsyncCompile

guards = torch._C._dynamo.guards
async_compile = AsyncCompile()

add_one = async_compile.triton(
    "add_one",
    """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics

@triton_heuristics.pointwise(
    size_hints={'x': 64},
    triton_meta={'signature': {'x': '*fp32', 'y': '*fp32', 'xnumel': 'i32', 'XBLOCK': 'constexpr'}},
    inductor_meta={'grid_type': 'Grid1D'},
)
@triton.jit
def add_one(x, y, xnumel, XBLOCK: tl.constexpr):
    i = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(y + i, tl.load(x + i, i < xnumel) + 1, i < xnumel)
""",
    device_str="cuda",
)


def call(args):
    (x,) = args
    args.clear()
    guards.assert_size_stride(x, (40,), (1,))
    with torch.cuda._DeviceGuard(0):
        stream = get_raw_stream(0)
        first = guards._empty_strided_cuda((5, 8), (8, 1), torch.float32)
        add_one.run(x, first, 40, stream=stream)
        second = guards._empty_strided_cuda((40,), (1,), torch.float32)
        add_one.run(guards._reinterpret_tensor(first, (40,), (1,), 0), second, 40, stream=stream)
        del first
    return (second,)
