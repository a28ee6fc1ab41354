"""Kernels whose code test/api/code_quality.c looks at, beside the benchmark's."""

import triton
import triton.language as tl


@triton.jit
def column_major(x, out, height):
    rows, columns = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    tl.store(out + rows, tl.sum(tl.load(x + (rows + columns * height)), 1, keep_dims=True))


@triton.jit
def odd_planes(x, out):
    rows, columns = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    places = rows % 49 + rows // 49 * 49 * 32 + columns * 49
    tl.store(out + rows, tl.sum(tl.load(x + places), 1, keep_dims=True))


@triton.jit
def add_transposed(x, y, out):
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    turned = tl.load(x + rows + columns * 64).to(tl.float32)
    tl.store(out + rows * 64 + columns, turned + tl.load(y + rows * 64 + columns))


@triton.jit
def scale_channels(x, scales, out):
    places = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + places, tl.load(x + places) * tl.load(scales + places % 24))
