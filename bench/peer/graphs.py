"""Kiln against PyTorch on graph cases: a warm call, and process start to first result.

    python3 bench/peer/graphs.py --kiln build/kiln CASE.json...

Prints one JSON line for each case. Every figure comes from a fresh process. A cold one has empty
caches, but finds the libraries in the system's page cache. To save time, PyTorch's cold starts run
side by side unless --serial is given; nothing else runs beside anything.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Record = dict[str, Any]

RIVAL = [sys.executable, str(Path(__file__).with_name("graph_rival.py"))]
CACHES = ("KILN_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
TOUCH_LIBRARIES = "import torch._inductor.select_algorithm; x = torch.ones(8, 8).cuda(); x @ x"
KILN_WARM_STARTS = 3
VARIANTS = ("--no-branches", "--all-blas")


def measure(command: list[str], caches: Path) -> Record:
    """What the command prints, and the seconds from its start to its first result."""
    environment = os.environ | {name: str(caches / name) for name in CACHES}
    start = time.monotonic()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)}: {done.stdout[-1500:]}{done.stderr[-1500:]}")
    record: Record = json.loads(done.stdout.splitlines()[-1])
    return record | {"start_s": record["first_result_at"] - start}


def compare(kiln: list[str], case: Path, caches: Path, torch_cold: Record) -> Record:
    torch = measure([*RIVAL, "--time", str(case)], caches / "torch")
    cold = measure([*kiln, str(case)], caches / "kiln")
    starts = [measure([*kiln, str(case)], caches / "kiln") for _ in range(KILN_WARM_STARTS)]

    def warm(figure: str) -> float:
        return float(statistics.median(start[figure] for start in starts))

    return {
        "kiln_us": warm("us"),
        "kiln_moved_us": warm("us_moved"),
        "torch_call_us": torch["call_us"],
        "torch_graph_us": torch["graph_us"],
        "call_ratio": torch["call_us"] / warm("us"),
        "graph_ratio": torch["graph_us"] / warm("us"),
        "kiln_warm_s": warm("start_s"),
        "kiln_warm_load_ms": warm("load_ms"),
        "kiln_warm_first_run_ms": warm("first_run_ms"),
        "torch_warm_s": torch["start_s"],
        "warm_ratio": torch["start_s"] / warm("start_s"),
        "kiln_cold_s": cold["start_s"],
        "kiln_cold_first_run_ms": cold["first_run_ms"],
        "torch_cold_s": torch_cold["start_s"],
        "cold_ratio": torch_cold["start_s"] / cold["start_s"],
        "device": cold["device"],
    }


def variant(command: list[str], caches: Path) -> Record:
    cold, warm = measure(command, caches), measure(command, caches)
    return {
        "us": warm["us"],
        "moved_us": warm["us_moved"],
        "warm_s": warm["start_s"],
        "cold_s": cold["start_s"],
    }


def show(case: Path, record: Record) -> None:
    rounded = {k: round(v, 3) if isinstance(v, float) else v for k, v in record.items()}
    print(json.dumps({"case": case.stem} | rounded), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", default="build/kiln", help="the kiln command")
    parser.add_argument("--serial", action="store_true", help="one cold start at a time")
    parser.add_argument("--variants", action="store_true", help=f"also time {VARIANTS}")
    parser.add_argument("cases", nargs="+", type=Path)
    options = parser.parse_args()
    kiln = [options.kiln, "bench", "--json", "--device", "cuda"]
    with tempfile.TemporaryDirectory() as folder:
        caches = {case: Path(folder, str(i)) for i, case in enumerate(options.cases)}
        subprocess.run([sys.executable, "-c", TOUCH_LIBRARIES], check=True)
        measure([*kiln, str(options.cases[0])], Path(folder, "discarded"))
        with ThreadPoolExecutor(1 if options.serial else len(caches)) as pool:
            colds = [pool.submit(measure, [*RIVAL, str(c)], caches[c] / "torch") for c in caches]
        for case, cold in zip(caches, colds):
            show(case, compare(kiln, case, caches[case], cold.result()))
            for flag in VARIANTS if options.variants else ():
                record = variant([*kiln, flag, str(case)], caches[case] / flag)
                show(case, {"variant": flag} | record)


if __name__ == "__main__":
    main()
