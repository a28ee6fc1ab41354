"""Triton's side of bench/start.c: prints the time of its first result, and its peak memory."""

import re
import time
from pathlib import Path

import torch
from cases import load_kernel

N = 1024

count = load_kernel(Path(__file__).parent.parent / "cases/small.py", "count")
out = torch.empty(N, dtype=torch.int32, device="cuda")
count[(1,)](out, N, BLOCK=N)
if out.cpu()[-1] != N - 1:
    raise SystemExit("the result is wrong")
now = time.monotonic()
peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
print(now, int(peak[1]) * 1024 / 1e6 if peak else 0)
