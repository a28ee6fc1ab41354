#!/usr/bin/env python3
"""Turn the results of bench/run.sh into Markdown tables, and with --page into that page's figures.

A page has a pair of comments, <!-- NAME --> and <!-- end -->, around each of the tables in
SECTIONS, and its chart, if it shows one, is written beside it. A later record replaces an earlier
one of the same measurement, and what was not measured is left out.
"""

from __future__ import annotations

import argparse
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

Record = dict[str, Any]
Cells = Sequence[str]


class Results:
    def __init__(self, paths: Iterable[Path]) -> None:
        latest: dict[tuple[Any, ...], Record] = {}
        for path in paths:
            for record in map(json.loads, path.read_text().splitlines()):
                latest[tuple(record.get(key) for key in ("row", "suite", "case", "rows"))] = record
        self.failures = [record for record in latest.values() if "error" in record]
        self.records = [record for record in latest.values() if "error" not in record]

    def row(self, name: str) -> list[Record]:
        return [record for record in self.records if record["row"] == name]

    def groups(self, name: str) -> dict[str, list[Record]]:
        """A row's cases by folder, with the products apart from the rest."""
        groups: dict[str, list[Record]] = {}
        for record in self.row(name):
            kind = " `dot_*`" if is_dot(record) else ""
            groups.setdefault(f"`{record['suite']}`{kind}", []).append(record)
        return dict(sorted(groups.items()))


def is_dot(record: Record) -> bool:
    return bool(record["case"].startswith("dot_"))


def time_of(record: Record, side: str) -> float:
    return float(record["us"][side][1])


def speedup(record: Record) -> float:
    return time_of(record, "triton") / time_of(record, "kiln")


def spread(quartiles: list[float], decimals: int = 1) -> str:
    return f"{quartiles[1]:,.{decimals}f} ± {(quartiles[2] - quartiles[0]) / 2:,.{decimals}f}"


def extremes(ratios: list[float]) -> Cells:
    return [f"{ratio:.2f}" for ratio in (geometric_mean(ratios), min(ratios), max(ratios))]


def table(heading: str, rows: Iterable[Cells]) -> str:
    names, body = heading.split(" | "), list(rows)
    rule = ["---"] + ["--:"] * (len(names) - 1)
    lines = [f"| {' | '.join(cells)} |" for cells in (names, rule, *body)]
    return "\n".join(lines) if body else "Not measured."


def machine(results: Results) -> str:
    words = [
        f"{r['card']}, {r['processors']} processors, Triton {r['triton']}, PyTorch {r['torch']}."
        for r in results.row("machine")
    ]
    words += [f"The card copies {copy_rate(results) / 1e6:.2f} TB/s." for _ in results.row("copy")]
    words += [
        f"`{r['case']}` failed in the {r['row']} row: {r['error']}." for r in results.failures
    ]
    return "\n".join(words)


def copy_rate(results: Results) -> float:
    """Bytes read and written in a microsecond."""
    (copy,) = results.row("copy")
    return float(copy["bytes"] / copy["us"][1])


def kernel_rows(results: Results) -> Iterator[Cells]:
    for name, records in results.groups("kernels").items():
        ratios = [speedup(record) for record in records]
        yield name, str(len(ratios)), *extremes(ratios), str(sum(ratio < 0.97 for ratio in ratios))


def race_cells(record: Record) -> Cells:
    name, times = f"{record['suite']}/{record['case']}", record["us"]
    ratio = f"{speedup(record):.2f}"
    loses = speedup(record) < 0.97
    return name, spread(times["kiln"]), spread(times["triton"]), f"**{ratio}**" if loses else ratio


def memory_rows(results: Results) -> Iterator[Cells]:
    for r in results.row("kernels"):
        if not is_dot(r):
            share = r["bytes"] and f"{r['bytes'] / time_of(r, 'kiln') / copy_rate(results):.0%}"
            yield *race_cells(r), share or ""


def dot_rows(results: Results) -> Iterator[Cells]:
    for r in filter(is_dot, results.row("kernels")):
        cublas = min((time_of(r, side) for side in r["us"] if "cublas" in side), default=None)
        times = time_of(r, "kiln"), time_of(r, "triton"), cublas
        rates = [f"{r['flops'] / time / 1e6:.0f}" if time and r["flops"] else "" for time in times]
        yield *race_cells(r), *rates


def compile_rows(results: Results) -> Iterator[Cells]:
    for name, records in results.groups("compile").items():
        keys = "kiln_ptx_ms", "kiln_ms", "triton_ms"
        medians = [f"{median(r[key] for r in records):.1f}" for key in keys]
        ratios = [r["triton_ms"] / r["kiln_ms"] for r in records]
        yield name, str(len(records)), *medians, *extremes(ratios)


def length_rows(results: Results) -> Iterator[Cells]:
    for r in results.row("length"):
        yield r["case"], f"{r['ptx_ms']:,.1f}", spread(r["ms"]), f"{r['mb']:.1f}"


def launch_rows(results: Results) -> Iterator[Cells]:
    real = {r["case"]: r for r in results.row("launch")}
    simulated = {r["case"]: r for r in results.row("simulated_launch")}
    triton = {r["case"]: r for r in results.row("triton_launch")}
    for name in simulated | real:
        r = real.get(name)
        yield (
            name,
            *(
                (f"{r['raw_ns']:,.0f}", spread(r["added_ns"], 0), f"{r['ratio']:.3f}")
                if r
                else 3 * [""]
            ),
            spread(simulated[name]["added_ns"], 0) if name in simulated else "",
            spread([1e3 * time for time in triton[name]["us"]], 0) if name in triton else "",
        )


def start_rows(results: Results) -> Iterator[Cells]:
    sides = {r["case"]: r for r in results.row("start")}
    for name, r in sides.items():
        more = (
            f"{r['ms'][1] - sides['bare']['ms'][1]:+.1f}",
            f"{r['mb'] - sides['bare']['mb']:+.1f}",
        )
        label = "bare driver program" if name == "bare" else f"Kiln, {name} cache"
        yield label, spread(r["ms"]), f"{r['mb']:.1f}", *(("", "") if name == "bare" else more)
    for r in results.row("triton_start"):
        yield f"Triton, {r['case']} cache", f"{r['ms']:,.0f}", f"{r['mb']:,.0f}", "", ""


def tune_rows(results: Results) -> Iterator[Cells]:
    for r in results.row("tune"):
        ours, theirs = r["kiln_ms"], r["triton_ms"]
        yield r["case"], f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}"


def search_rows(results: Results) -> Iterator[Cells]:
    for name, records in results.groups("search").items():
        ratios = {r["case"]: time_of(r, "usual") / time_of(r, "exhaustive") for r in records}
        same = sum(r["config"]["usual"] == r["config"]["exhaustive"] for r in records)
        worst = max(ratios, key=lambda case: ratios[case])
        mean = f"{geometric_mean(ratios.values()):.3f}"
        yield name, str(len(records)), str(same), mean, f"{ratios[worst]:.3f} ({worst})"


def cpu_rows(results: Results) -> Iterator[Cells]:
    for r in results.row("cpu"):
        times = spread(r["us"]["kiln"], 0), spread(r["us"]["c"], 0)
        ratio = time_of(r, "kiln") / time_of(r, "c")
        yield r["case"], f"{r['rows']:,}", str(r["threads"]), *times, f"{ratio:.2f}"


def summary(ratios: list[float]) -> str:
    mean, least, most = extremes(ratios)
    return f"{mean} times as fast ({least} to {most}; {len(ratios)} kernels)"


def headline_rows(results: Results) -> Iterator[Cells]:
    """Kernel times are over every folder, and compile times over the largest."""
    for label, dots in ("memory-bound kernels", False), ("matmul and attention", True):
        if ratios := [speedup(r) for r in results.row("kernels") if is_dot(r) == dots]:
            yield label, summary(ratios)
    if records := max(results.groups("compile").values(), key=len, default=[]):
        yield (
            "source to loaded kernel, Inductor's",
            summary([r["triton_ms"] / r["kiln_ms"] for r in records]),
        )

    def find(row: str, case: str) -> Record:
        return next((r for r in results.row(row) if r["case"] == case), {})

    if (ours := find("launch", "8 arguments")) and (theirs := find("triton_launch", "8 arguments")):
        total = (ours["raw_ns"] + ours["added_ns"][1]) / 1e3
        raw = f"{ours['ratio']:.2f} times a raw launch"
        yield "warm, autotuned launch", f"{total:.1f} µs against {theirs['us'][1]:.0f} ({raw})"
    if (ours := find("start", "warm")) and (theirs := find("triton_start", "warm")):
        times = f"{ours['ms'][1] / 1e3:.2f} s against {theirs['ms'] / 1e3:.1f}"
        yield "process start to first result, warm cache", times
    if rounds := results.row("tune"):
        kiln, triton = (median(r[side] for r in rounds) for side in ("kiln_ms", "triton_ms"))
        yield "tuning 12 configs, cold cache", f"{kiln:.0f} ms against {triton:,.0f}"


RACE = "case | Kiln µs | Triton µs | times as fast"
SECTIONS: dict[str, tuple[str, Callable[[Results], Iterator[Cells]]]] = {
    "headline": ("what | Kiln beside Triton", headline_rows),
    "kernels": ("cases | count | geometric mean | least | most | under 0.97", kernel_rows),
    "memory": (f"{RACE} | share of copy", memory_rows),
    "dots": (f"{RACE} | Kiln TFLOP/s | Triton | cuBLAS", dot_rows),
    "launch": (
        "call | raw ns | Kiln adds | times raw | Kiln adds, simulated | Triton ns",
        launch_rows,
    ),
    "start": ("process | ms | MB | more ms | more MB", start_rows),
    "compile": (
        "cases | count | Kiln to PTX ms | Kiln ms | Triton ms | times as fast | least | most",
        compile_rows,
    ),
    "length": ("kernel | ms to PTX | ms to cubin | more MB", length_rows),
    "tune": ("kernel | Kiln ms | Triton ms | times as fast", tune_rows),
    "search": ("cases | count | same winner | geometric mean | worst", search_rows),
    "cpu": ("kernel | rows | threads | Kiln µs | C µs | times as long", cpu_rows),
}


def section(results: Results, name: str) -> str:
    if name == "machine":
        return machine(results)
    heading, rows = SECTIONS[name]
    return table(heading, rows(results))


def chart(results: Results) -> str:
    """A bar for each case from 1 to its ratio, on a logarithmic scale."""
    records = sorted(results.row("kernels"), key=lambda r: (is_dot(r), -speedup(r)))
    logs = [math.log2(speedup(record)) for record in records]
    width, left, right, top, step = 720, 240, 50, 56, 13
    low, high = min(-0.5, *logs), max(1, *logs)
    bottom = top + step * len(records)

    def x_of(log: float) -> float:
        return left + (log - low) / (high - low) * (width - left - right)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 12}" '
        f'width="{width}" font-family="sans-serif" font-size="11" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="12" y="22" font-size="14" font-weight="bold">'
        "Kernel speed: Triton's time over Kiln's (right of 1, Kiln is faster)</text>",
    ]
    for tick in (t for t in (0.25, 0.5, 0.8, 1, 1.5, 2, 3, 4, 8) if low <= math.log2(t) <= high):
        x, colour = x_of(math.log2(tick)), "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x:.1f} {top - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, top - 10, "middle", f"{tick:g}"))
    for number, (record, log) in enumerate(zip(records, logs)):
        y, (start, end) = top + step * number, sorted((x_of(0), x_of(log)))
        colour = "#2a6fb0" if log >= 0 else "#d9622b"
        parts.append(text(left - 8, y + 9, "end", f"{record['suite']}/{record['case']}"))
        parts.append(
            f'<path d="M{start:.1f} {y + 5}H{end:.1f}" stroke="{colour}" stroke-width="9"/>'
        )
        parts.append(text(end + 4, y + 9, "start", f"{speedup(record):.2f}"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument("--page", type=Path, help="a Markdown file to bring up to date")
    options = parser.parse_args()
    results = Results(options.results)
    if not options.page:
        for name in "machine", *SECTIONS:
            print(f"## {name}\n\n{section(results, name)}\n")
        return
    marked = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
    page = marked.sub(lambda m: f"{m[1]}{section(results, m[2])}\n{m[3]}", options.page.read_text())
    options.page.write_text(page)
    picture = options.page.with_suffix(".svg")
    if picture.name in page and results.row("kernels"):
        picture.write_text(chart(results))


if __name__ == "__main__":
    main()
