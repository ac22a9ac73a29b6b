#!/usr/bin/env python3
"""Times the statistics server, durable and encrypted, and TensorFlow's stats accumulator beside it.

    unshare -n sh -c 'ip link set lo up; bench/stats/run.py --peer TF_ENV/bin/python'

Each figure is the median of its runs. Every run checks the flushed sums against what was sent.
"""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Load(NamedTuple):
    clients: int
    rows: int
    batches: int
    calls: str = "pipelined"
    sums: str = "float64"
    slots: int = 64 * 4096


SUITES = {
    "peer": [Load(1, 100, 5000), Load(1, 100_000, 50)],
    "clients": [
        *(Load(n, 100, 32_000) for n in (1, 8, 64)),
        *(Load(n, 100_000, 128) for n in (1, 8, 64)),
        Load(1, 100_000, 128, sums="fixed"),
    ],
    "blocking": [
        *(Load(n, 100, 100 * n, "blocking") for n in (1, 8, 64)),
        *(Load(n, 100_000, 64, "blocking") for n in (1, 8, 64)),
    ],
    "large": [Load(n, 100_000, 100, slots=10_000_000) for n in (1, 8, 64)],
}

Result = dict[str, float]


@contextlib.contextmanager
def serving(build: Path, folder: str | None) -> Iterator[tuple[str, dict[str, str], int]]:
    """A new coordinator's endpoint, the environment of its clients, and its process id."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        env = {**os.environ, "SG_KEY_FILE": f"{scratch}/cluster.key"}
        serve = [str(build / "statgrove"), "coordinator", "--state", f"{scratch}/state"]
        serve += ["--listen", "127.0.0.1:*", "--log-level", "error"]
        with subprocess.Popen(serve, env=env, stdout=subprocess.PIPE, text=True) as coordinator:
            try:
                assert coordinator.stdout
                yield coordinator.stdout.readline().strip(), env, coordinator.pid
            finally:
                coordinator.kill()


def run_load(build: Path, load: Load, folder: str | None) -> Result:
    with serving(build, folder) as (endpoint, env, pid):
        words = [endpoint, load.clients, load.rows, load.batches, load.slots, load.calls, load.sums]
        result: Result = json.loads(subprocess.check_output([str(build / "bench_stats"), *map(str, words)], env=env))
        status = Path(f"/proc/{pid}/status").read_text()
        return {**result, "peak_mb": int(status.split("VmHWM:")[1].split()[0]) / 1024}


def time_disk_ms(folder: str | None) -> float:
    """One write and one sync of as many bytes as the large parameter has."""
    data = os.urandom(1_000_000) * 100
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        started = time.perf_counter()
        file.write(data)
        os.fdatasync(file.fileno())
        return (time.perf_counter() - started) * 1e3


def report_stalls(build: Path, folder: str | None, n_runs: int) -> None:
    runs = []
    for _ in range(n_runs):
        with serving(build, folder) as (endpoint, env, _):
            lines = subprocess.check_output([str(build / "bench_stats_stalls"), endpoint, "10000000"], env=env)
        runs.append([json.loads(line) for line in lines.splitlines()])
    for phase in zip(*runs, strict=True):
        took, longest = ([run[key] for run in phase] for key in ("took_ms", "longest_ms"))
        beside = f", longest other call {statistics.median(longest):5.1f} ms, in any run {max(longest):5.1f} ms"
        print(f"{phase[0]['name']:18} {statistics.median(took):7.1f} ms{beside if max(longest) else ''}")
    print(f"{'disk, 100 MB':18} {statistics.median(time_disk_ms(folder) for _ in range(n_runs)):7.1f} ms")


def run_peer(python: str, script: Path) -> list[Result]:
    done = subprocess.run([python, script], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"the peer failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def median(results: list[Result]) -> Result:
    return {key: statistics.median(result[key] for result in results) for key in results[0]}


def describe(result: Result) -> str:
    rate, flush_ms = result["updates_per_s"] / 1e6, result["flush_s"] * 1e3
    return f"{rate:7.3f} M updates/s, {result['slots']:8.0f} slots flushed in {flush_ms:6.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suite", action="append", choices=[*SUITES, "stalls"], help="may be repeated; all by default")
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has TensorFlow 1.14")
    parser.add_argument("--peer-script", type=Path, default=HERE / "tensorflow_server.py")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--folder", help="where the store goes: a real disk, if the temporary folder is not")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    for suite in args.suite or [*SUITES, "stalls"]:
        if suite == "stalls":
            report_stalls(args.build, args.folder, args.runs)
            continue
        ours, theirs = [], []
        for _ in range(args.runs):
            ours.append([run_load(args.build, load, args.folder) for load in SUITES[suite]])
            if suite == "peer" and args.peer:
                theirs.append(run_peer(args.peer, args.peer_script))
        for i, load in enumerate(SUITES[suite]):
            result = median([run[i] for run in ours])
            label = f"{load.clients:2} x {load.rows:6} rows, {load.calls:9} {load.sums:7}"
            print(f"{label} {describe(result)}, server peak {result['peak_mb']:.0f} MB", flush=True)
            if theirs:
                peer = median([run[i] for run in theirs])
                adds, flush = result["updates_per_s"] / peer["updates_per_s"], peer["flush_s"] / result["flush_s"]
                print(f"{'TensorFlow':>{len(label)}} {describe(peer)}: adds {adds:.1f}x, flush {flush:.1f}x")


if __name__ == "__main__":
    main()
