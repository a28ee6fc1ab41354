"""PyTorch's side of graphs.py: runs a graph case's own `call`, and prints a line of JSON."""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from buffers import check_written, make_arguments
from cases import Case, load_kernel

WARM_UP_CALLS = 20
TIMED_CALLS = 300


def make_inputs(case: Case) -> list[Any]:
    """Filled on the CPU, so that starting loads no GPU kernel that `call` does not need."""
    values = make_arguments(case, "cpu")
    return [
        values[arg["name"]].cuda().as_strided(arg["shape"], arg["stride"])
        if "shape" in arg
        else values[arg["name"]]
        for arg in case["args"]
    ]


def synchronised_microseconds(work: Callable[[], Any]) -> float:
    stream = torch.cuda.current_stream()
    times = []
    for _ in range(WARM_UP_CALLS + TIMED_CALLS):
        start = time.perf_counter()
        work()
        stream.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[WARM_UP_CALLS:])


def captured(work: Callable[[], Any]) -> Callable[[], Any]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        work()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        work()
    replay: Callable[[], Any] = graph.replay
    return replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", action="store_true", help="also time warm calls")
    parser.add_argument("case", type=Path)
    options = parser.parse_args()
    case = json.loads(options.case.read_text())
    call = load_kernel(options.case.resolve().parent / case["source"], "call")
    inputs = make_inputs(case)
    results = call(list(inputs))
    torch.cuda.synchronize()
    record = {"first_result_at": time.monotonic()}

    for entry in case["expect"]:
        if entry["name"].startswith("return"):
            check_written(results[int(entry["name"].removeprefix("return"))].flatten(), entry)
    if options.time:
        record["call_us"] = synchronised_microseconds(lambda: call(list(inputs)))
        record["graph_us"] = synchronised_microseconds(captured(lambda: call(list(inputs))))
    print(json.dumps(record))


if __name__ == "__main__":
    main()
