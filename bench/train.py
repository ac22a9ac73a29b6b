"""Times statgrove, XGBoost and LightGBM in turns, and prints a table of medians. Run it through bench/run.sh.

The clock covers binning and boosting, from arrays in memory to a model that can predict.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from contenders import ALONE, TOGETHER, Contender, Seat
from workloads import WORKLOADS, Workload, loss

Figures = dict[str, float]
FORK = multiprocessing.get_context("fork")  # The arrays are shared, and each contender starts afresh.
COLUMNS = {
    "train_s": "Train, s",
    "loss": "Test loss",
    "predict_ms": "Predict, ms",
    "memory_mb": "Memory, MB",
    "wire_mb": "Wire, MB",
}


def memory_mb(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


def loopback_mb() -> float:
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if line.strip().startswith("lo:"))
    return int(line.split(":")[1].split()[0]) / 1e6


def take_seat(contender: Contender, w: Workload, seat: Seat, barrier: Any, results: Any) -> None:
    if seat.n_ranks > 1:
        w = replace(w, x=w.x[seat.rank :: seat.n_ranks].copy(), y=w.y[seat.rank :: seat.n_ranks].copy())
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_mb("VmRSS")
    barrier.wait()
    start = time.perf_counter()
    predict = contender.fit(w, seat)
    figures = {"train_s": time.perf_counter() - start, "memory_mb": memory_mb("VmHWM") - before}
    barrier.wait()
    if predict and seat.rank == 0:
        start = time.perf_counter()
        predicted = predict(w.x_test)
        figures |= {"predict_ms": 1000 * (time.perf_counter() - start), "loss": loss(w, predicted)}
    results.put(figures)


def measure(contender: Contender, w: Workload, n_ranks: int, threads: int) -> Figures:
    """Over several processes each figure is the greatest of theirs."""
    barrier, results = FORK.Barrier(n_ranks), FORK.SimpleQueue()
    with contender.meeting(n_ranks) if n_ranks > 1 else contextlib.nullcontext() as link:
        sent = loopback_mb()
        seats = [Seat(threads, rank, n_ranks, link) for rank in range(n_ranks)]
        ranks = [
            FORK.Process(target=take_seat, args=(contender, w, seat, barrier, results), daemon=True) for seat in seats
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
            if rank.exitcode:
                sys.exit(f"{contender} failed")
        found = [results.get() for _ in ranks]
        wire = {"wire_mb": loopback_mb() - sent} if n_ranks > 1 else {}
    return {key: max(f[key] for f in found if key in f) for key in COLUMNS if any(key in f for f in found)} | wire


def print_rows(workload: str, runs: dict[str, list[Figures]]) -> None:
    medians = {
        name: {key: statistics.median(f[key] for f in found) for key in found[0]} for name, found in runs.items()
    }
    peers = [figures["train_s"] for name, figures in medians.items() if not name.startswith("statgrove")]
    for name, figures in medians.items():
        cells = [
            f"{figures[key]:.{4 if key == 'loss' else 2 if key == 'train_s' else 1}f}" if key in figures else ""
            for key in COLUMNS
        ]
        ratio = f"{min(peers) / figures['train_s']:.2f}x" if peers and name.startswith("statgrove") else ""
        print("|", " | ".join([workload, name, *cells, ratio]), "|", flush=True)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}; all unless named")
    cli.add_argument("--workers", type=int, default=1, help="processes, of one thread each if there are several")
    cli.add_argument("--threads", type=int, default=2, help="threads when there is one process")
    cli.add_argument("--repeat", type=int, default=3)
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--only", nargs="+", choices=ALONE | TOGETHER)
    args = cli.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        cli.error(f"unknown workload {min(unknown)}")
    field = {name: c for name, c in (TOGETHER if args.workers > 1 else ALONE).items() if name in (args.only or [name])}
    titles = ["Workload", "Trainer", *COLUMNS.values(), "Against the fastest peer"]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SG_KEY_FILE"] = f"{folder}/cluster.key"
        for workload in args.workloads or WORKLOADS:
            w = WORKLOADS[workload](args.seed)
            runs: dict[str, list[Figures]] = {name: [] for name in field}
            for _ in range(args.repeat):
                for name, contender in field.items():
                    runs[name].append(measure(contender, w, args.workers, args.threads if args.workers == 1 else 1))
                    print(
                        workload, name, json.dumps({k: round(v, 4) for k, v in runs[name][-1].items()}), file=sys.stderr
                    )
            print_rows(workload, runs)


if __name__ == "__main__":
    main()
