"""A file that ends with a benchmark, as Inductor's can, and does not state its gigabytes."""

import torch
import triton
import triton.language as tl
from torch._dynamo.testing import rand_strided
from torch._inductor.runtime import triton_heuristics


@triton_heuristics.pointwise(size_hints={"x": 8192}, triton_meta={})
@triton.jit
def add_bias(in_out_ptr0, in_ptr0, xnumel, XBLOCK: tl.constexpr):
    at = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    bias = tl.load(in_ptr0 + at % 50, at < xnumel)
    tl.store(in_out_ptr0 + at, tl.load(in_out_ptr0 + at, at < xnumel) + bias, at < xnumel)


def get_args():
    matrix = rand_strided((100, 50), (50, 1), device="cuda:0", dtype=torch.float16)
    bias = rand_strided((100, 50), (0, 1), device="cuda:0", dtype=torch.float32)
    return matrix, bias, 5000
