"""The tensors in Inductor's benchmarks, of which metrics.c needs only the size."""

import math

import torch


class _Size:
    def __init__(self, elements, itemsize):
        self.elements = elements
        self.itemsize = itemsize


def rand_strided(size, stride, dtype=torch.float32, device="cpu", extra_size=0):
    span = 1 + sum((length - 1) * step for length, step in zip(size, stride))
    return _Size(max(0, min(math.prod(size), span)), dtype.itemsize)
