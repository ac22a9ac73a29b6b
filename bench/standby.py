#!/usr/bin/env python3
"""What a standby costs: the time of training, the rate of pipelined adds and the latency of blocking ones.

    bench/standby.py

It needs `cmake --build build` and etcd, which scripts/test.sh unpacks into build/tools. Everything runs on this
machine, so the standby shares its processors and its disk. Runs alternate, and each figure is their median.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from faults import BUILD, write_dense


@contextlib.contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def etcd_command(folder: str) -> tuple[list[str], str]:
    """With the URL that it will serve."""
    program = shutil.which("etcd", path=f"{BUILD / 'tools'}:{os.environ['PATH']}")
    if not program:
        raise SystemExit("there is no etcd; run: bash -c 'source scripts/setup.sh; install_etcd'")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    command = [program, "--data-dir", f"{folder}/etcd", "--logger", "zap", "--log-outputs", f"{folder}/etcd.log"]
    command += ["--listen-peer-urls", "http://127.0.0.1:0", "--listen-client-urls", url, "--advertise-client-urls", url]
    return command, url


@contextlib.contextmanager
def coordinators(count: int, data_root: Path) -> Iterator[str]:
    """One in no group, or a group. Gives their endpoints once they are healthy."""
    # Beside the data, since commits to a temporary folder in memory would cost nothing.
    with tempfile.TemporaryDirectory(dir=data_root) as folder, contextlib.ExitStack() as stack:
        os.environ["SG_KEY_FILE"] = f"{folder}/cluster.key"
        options = ["--listen", "127.0.0.1:*", "--data-root", str(data_root), "--log-level", "error"]
        if count > 1:
            command, url = etcd_command(folder)
            stack.enter_context(running(*command))
            options += ["--etcd", url]
        endpoints = []
        for number in range(count):
            serve = running(BUILD / "statgrove", "coordinator", "--state", f"{folder}/{number}", *options)
            output = stack.enter_context(serve).stdout
            assert output
            endpoints.append(output.readline().strip())
        ask = [str(BUILD / "statgrove"), "status", "--coordinator", ",".join(endpoints)]
        deadline = time.monotonic() + 30
        while (status := subprocess.run(ask, capture_output=True, text=True, check=False)).returncode:
            if time.monotonic() > deadline:
                raise SystemExit(status.stderr)
            time.sleep(0.1)
        yield ask[-1]


def add_rate(endpoints: str, n_clients: int, n_rows: int, n_batches: int, calls: str) -> float:
    """Rows a second. bench_stats checks the sums."""
    words = (BUILD / "bench_stats", endpoints, n_clients, n_rows, n_batches, 64 * 4096, calls, "float64")
    return float(json.loads(subprocess.check_output(list(map(str, words))))["updates_per_s"])


def training_seconds(endpoints: str, data: Path, n_rounds: int, models: set[bytes]) -> float:
    address = ("--coordinator", endpoints)
    with running(BUILD / "statgrove", "worker", *address, "--log-level", "error"), tempfile.TemporaryDirectory() as out:
        settings = ("--label", "y", "--rounds", str(n_rounds), "--max-depth", "8", "--model", f"{out}/model.json")
        start = time.perf_counter()
        command = [str(BUILD / "statgrove"), "train", str(data), *settings, *address, "--quiet"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        models.add(Path(out, "model.json").read_bytes())
    if len(models) > 1:
        raise SystemExit("the models differ")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=BUILD / "dense.csv", help="written if absent; its label is y")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    data = args.data.resolve()
    if not data.exists():
        write_dense(data)
    models: set[bytes] = set()
    measures: dict[str, Callable[[str], float]] = {
        "training, s": lambda at: training_seconds(at, data, args.rounds, models),
        "pipelined, 1 x 100 rows, M rows/s": lambda at: add_rate(at, 1, 100, 16_000, "pipelined") / 1e6,
        "pipelined, 8 x 100 rows, M rows/s": lambda at: add_rate(at, 8, 100, 16_000, "pipelined") / 1e6,
        "pipelined, 1 x 100,000 rows, M rows/s": lambda at: add_rate(at, 1, 100_000, 32, "pipelined") / 1e6,
        "blocking, 1 x 100 rows, ms a call": lambda at: 1e3 * 100 / add_rate(at, 1, 100, 200, "blocking"),
    }
    figures: dict[tuple[str, int], list[float]] = {(name, count): [] for name in measures for count in (1, 2)}
    for run in range(args.runs):
        for count in (2, 1) if run % 2 else (1, 2):
            with coordinators(count, data.parent) as endpoints:
                for name, measure in measures.items():
                    figures[name, count].append(measure(endpoints))
    print(f"{'':38} {'alone':>8} {'standby':>8} {'ratio':>6}")
    for name in measures:
        alone, paired = (statistics.median(figures[name, count]) for count in (1, 2))
        print(f"{name:38} {alone:8.3f} {paired:8.3f} {paired / alone:6.3f}")


if __name__ == "__main__":
    main()
