"""Prints the tables of docs/reference/benchmarks.md from bench/run.sh's saved runs: python3 bench/report.py FILE"""

from __future__ import annotations

import json
import math
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OURS, AVX2, ENCRYPTED = "statgrove", "statgrove-avx2", "statgrove-encrypted"
X, L, Q = "xgboost", "lightgbm", "lightgbm-quantized"
LETTERS = {X: "X", L: "L", Q: "Q"}


@dataclass
class Case:
    name: str
    entry: dict[str, Any]

    def median(self, contender: str, figure: str) -> float:
        """NaN if the contender has not run."""
        runs = self.entry["runs"].get(contender)
        return float(statistics.median(run[figure] for run in runs)) if runs else math.nan

    def best(self, figure: str, peers: Iterable[str] = LETTERS) -> float:
        medians = [self.median(peer, figure) for peer in peers]
        return min((value for value in medians if not math.isnan(value)), default=math.nan)

    def ratio(self, contender: str, figure: str = "train_s") -> float:
        return self.best(figure) / self.median(contender, figure)

    def verdict(self, contender: str) -> str:
        excess = self.median(contender, "loss") / self.best("loss", [X, L]) - 1
        return "-" if math.isnan(excess) else f"{'yes' if excess <= self.entry['tolerance'] else 'NO'}, {excess:+.1%}"


Column = tuple[str, Callable[[Case], str]]


def cases_of(results: dict[str, Any], suite: str) -> list[Case]:
    return [Case(name, entry) for name, entry in results["suites"].get(suite, {}).items()]


def text(value: float, digits: int = 3) -> str:
    """With so many significant digits, or all those of the whole part."""
    if math.isnan(value):
        return "-"
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0)}f}"


def print_table(titles: list[str], rows: Iterable[list[str]]) -> None:
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    for row in rows:
        print("|", " | ".join(row), "|")
    print()


def print_cases(cases: list[Case], *columns: Column) -> None:
    rows = ([f"`{case.name}`", *(cell(case) for _, cell in columns)] for case in cases)
    print_table(["Workload", *(title for title, _ in columns)], rows)


def figures(title: str, figure: str, *contenders: str) -> Column:
    digits = {"loss": 4, "memory_mb": 2}.get(figure, 3)
    return title, lambda case: " / ".join(text(case.median(name, figure), digits) for name in contenders)


def beside(title: str, figure: str, ours: str, *peers: str) -> list[Column]:
    return [figures(title, figure, ours), figures(" / ".join(LETTERS[peer] for peer in peers), figure, *peers)]


def ratios(contender: str, figure: str = "train_s") -> Column:
    return "Ratio", lambda case: text(case.ratio(contender, figure))


def losses(contender: str) -> list[Column]:
    return [*beside("Test loss", "loss", contender, X, L), ("Equal", lambda case: case.verdict(contender))]


def print_means(cases: list[Case], contenders: list[str], figure: str = "train_s") -> None:
    for name in contenders:
        if found := [ratio for case in cases if not math.isnan(ratio := case.ratio(name, figure))]:
            mean, least = text(statistics.geometric_mean(found)), text(min(found))
            print(f"{name}: the geometric mean of {len(found)} ratios is {mean}, and the least is {least}.\n")


def speeds(figure: str, unit: str) -> list[Column]:
    return [
        *beside(unit, figure, OURS, X, L, Q),
        ratios(OURS, figure),
        figures("AVX2", figure, AVX2),
        ratios(AVX2, figure),
    ]


def one(cases: list[Case]) -> None:
    print_cases(cases, *speeds("train_s", "Seconds"))
    print_means(cases, [OURS, AVX2])
    print_cases(cases, *losses(OURS), *beside("Memory, MB", "memory_mb", OURS, X, L, Q))
    print_cases(cases, ("Rows", lambda case: f"{case.entry['test_rows']:,}"), *speeds("predict_ms", "Prediction, ms"))
    print_means(cases, [OURS, AVX2], "predict_ms")


def two(cases: list[Case]) -> None:
    encrypted = figures("Encrypted", "train_s", ENCRYPTED), ratios(ENCRYPTED)
    print_cases(cases, *beside("Seconds", "train_s", OURS, X, L), ratios(OURS), *encrypted, *losses(OURS))
    print_means(cases, [OURS, ENCRYPTED])
    share: Column = "Share of L", lambda case: text(case.median(OURS, "wire_mb") / case.median(L, "wire_mb"), 2)
    memory = beside("Memory, MB", "memory_mb", OURS, X, L)
    print_cases(cases, *beside("Traffic, MB", "wire_mb", OURS, X, L), share, *memory)


def shaped(cases: list[Case]) -> None:
    traffic = beside("Traffic, MB", "wire_mb", ENCRYPTED, X, L)
    print_cases(cases, *beside("Seconds", "train_s", ENCRYPTED, X, L), ratios(ENCRYPTED), *traffic, *losses(ENCRYPTED))


def variants(cases: list[Case]) -> None:
    size: Column = "Data, rounds", lambda case: "{:,} x {}, {}".format(*case.entry["shape"], case.entry["rounds"])
    print_cases(cases, size, *beside("Seconds", "train_s", OURS, X, L, Q), ratios(OURS), *losses(OURS))
    print_means(cases, [OURS])
    print_cases(cases, *beside("Prediction, ms", "predict_ms", OURS, X, L, Q), ratios(OURS, "predict_ms"))


TABLES = {table.__name__: table for table in (one, two, shaped, variants)}


def print_tables(results: dict[str, Any], suites: Iterable[str] = TABLES) -> None:
    for suite in suites:
        if cases := cases_of(results, suite):
            print(f"## {suite}\n")
            TABLES[suite](cases)


if __name__ == "__main__":
    print_tables(json.loads(Path(sys.argv[1]).read_text()) if len(sys.argv) == 2 else sys.exit(__doc__))
