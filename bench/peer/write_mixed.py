"""Writes the file that torch.compile makes of a function that goes GPU, CPU, GPU. Needs a GPU.

    python3 bench/peer/write_mixed.py /tmp/mixed.py
    MIXED_PLAN=/tmp/mixed.py DRIVER=real test/run.sh build build/test/api/plan_files

That test supplies the file's C++ kernel, and expects the results of the function below.
"""

import sys
from pathlib import Path

import torch
from torch._inductor.utils import run_and_get_code

LENGTH = 1000


def mixed(x: torch.Tensor) -> torch.Tensor:
    on_host = (2 * x + 1).cpu()
    return (on_host * on_host).cuda() - x


def main(path: str) -> None:
    x = torch.arange(LENGTH, dtype=torch.float32, device="cuda")
    result, sources = run_and_get_code(torch.compile(mixed, dynamic=False), x)
    torch.testing.assert_close(result, mixed(x))
    if "cpp_pybinding" not in sources[0] or "async_compile.triton" not in sources[0]:
        raise SystemExit("the file lacks a C++ kernel or a Triton one")
    Path(path).write_text(sources[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
