"""One way of timing for every side."""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

ROUNDS = 8
RUNS_IN_A_TURN = 8
FLUSH_BYTES = 256 << 20  # several times any L2 cache
HEAD_START_CYCLES = 3_000_000  # about 2 ms, in which the host queues a whole turn

Launch = Callable[[], object]


def quartiles(samples: list[float]) -> list[float]:
    return statistics.quantiles(samples, n=4, method="inclusive")


def host_seconds(action: Launch) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@functools.cache
def equipment() -> tuple[Any, list[Any]]:
    flush = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
    return flush, [torch.cuda.Event(enable_timing=True) for _ in range(2 * RUNS_IN_A_TURN)]


def take_turn(launch: Launch) -> list[float]:
    """The device is kept waiting at first, so that a slow launcher adds nothing to a run."""
    flush, events = equipment()
    pairs = list(zip(events[::2], events[1::2]))
    torch.cuda._sleep(HEAD_START_CYCLES)
    for start, end in pairs:
        flush.zero_()
        start.record()
        launch()
        end.record()
    torch.cuda.synchronize()
    return [1e3 * start.elapsed_time(end) for start, end in pairs]


def device_microseconds(sides: Mapping[str, Launch]) -> dict[str, list[float]]:
    """The quartiles of each side's time with a cold L2 cache. The sides take turns, in an order
    that reverses each round, so that heat and clocks treat all alike. Round 0 is a warm-up."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(ROUNDS + 1):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            times = take_turn(sides[name])
            samples[name] += times if number else []
    return {name: quartiles(times) for name, times in samples.items()}
