#!/usr/bin/env python3
"""Times embeddings from Python, durable and encrypted, and TensorFlow's parameter server beside them.

    unshare -n sh -c 'ip link set lo up; bench/stats/embeddings.py --peer TF_ENV/bin/python'

In a step each client reads a batch of random rows out of a million, 16 floats each, and sends back gradients. A flush
then applies them with AdaGrad. A row counts once for its read and update. Each figure is the median of its runs, and
every run checks a sample of the rows.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "python"))
import statgrove  # noqa: E402
from statgrove._library import EXECUTABLE  # noqa: E402

ROWS, WIDTH, RATE = 1_000_000, 16, 0.1


class Load(NamedTuple):
    clients: int
    rows: int
    steps: int


# The long runs write the table many times over, so they include the compaction of its log.
LOADS = {
    "large": Load(1, 100_000, 20),
    "large-long": Load(1, 100_000, 150),
    "small": Load(1, 1000, 1000),
    "eight": Load(8, 1000, 300),
    "eight-long": Load(8, 1000, 1500),
}


@contextlib.contextmanager
def coordinator(folder: str, *options: str) -> Iterator[tuple[str, int]]:
    words = [EXECUTABLE, "coordinator", "--state", f"{folder}/state", "--listen", "127.0.0.1:*", *options]
    with subprocess.Popen([*words, "--log-level", "error"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip(), process.pid
        finally:
            process.kill()


def draw(load: Load, number: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.RandomState(number)
    return random.randint(ROWS, size=(load.steps, load.rows)), random.randn(load.rows, WIDTH).astype("f4")


def run_client(endpoint: str, load: Load, number: int, is_blocking: bool, barrier: Any) -> None:
    batches, gradients = draw(load, number)
    with statgrove.Client(endpoint) as client:
        shards = 0 if is_blocking else load.clients
        table = client.create(
            "embedding", "table", width=WIDTH, rule="adagrad", learning_rate=RATE, flush_shards=shards
        )
        barrier.wait()
        for step, keys in enumerate(batches):
            if is_blocking:
                client.get(table, keys=keys)
                client.add(step, {table: statgrove.Rows(keys, gradients)}, shards=[number])
                client.flush(table, step, step + 1)
            else:
                client.get(table, keys=keys, stamp=step)
                client.push(step, {table: statgrove.Rows(keys, gradients)}, shards=[number])
        client.get(table, keys=[0], stamp=load.steps)
        barrier.wait()


def check(client: statgrove.Client, load: Load, n_keys: int = 2000) -> None:
    values, squares = np.zeros((n_keys, WIDTH)), np.full((n_keys, WIDTH), 0.1)
    drawn = [draw(load, number) for number in range(load.clients)]
    for step in range(load.steps):
        sums = np.zeros_like(values)
        for batches, gradients in drawn:
            is_sampled = batches[step] < n_keys
            np.add.at(sums, batches[step][is_sampled], gradients[is_sampled])
        squares += sums**2
        values -= RATE * sums / (np.sqrt(squares) + 1e-7)
    found = client.get(statgrove.Handle("embedding", "table"), keys=np.arange(n_keys))[1]
    np.testing.assert_allclose(found, values, atol=1e-5)


def run_load(load: Load, is_blocking: bool, folder: str | None) -> float:
    spawn = multiprocessing.get_context("spawn")
    barrier = spawn.Barrier(load.clients + 1, timeout=300)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, coordinator(scratch) as (endpoint, _):
        clients = [
            spawn.Process(target=run_client, args=(endpoint, load, number, is_blocking, barrier), daemon=True)
            for number in range(load.clients)
        ]
        for process in clients:
            process.start()
        barrier.wait()
        started = time.perf_counter()
        barrier.wait()
        seconds = time.perf_counter() - started
        for process in clients:
            process.join()
        with statgrove.Client(endpoint) as client:
            check(client, load)
    return load.clients * load.rows * load.steps / seconds


def run_peer(python: str, load: Load) -> float:
    words = [python, str(HERE / "tensorflow_embedding.py"), *map(str, load)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"the peer failed:\n{done.stderr}")
    return float(json.loads(done.stdout))


def compare(load: Load, args: argparse.Namespace) -> None:
    rates: dict[str, list[float]] = {}
    for _ in range(args.runs):
        rates.setdefault("get, push", []).append(run_load(load, False, args.folder))
        if load.clients == 1:
            rates.setdefault("get, add, flush", []).append(run_load(load, True, args.folder))
        if args.peer:
            rates.setdefault("TensorFlow", []).append(run_peer(args.peer, load))
    for name, runs in rates.items():
        rate = statistics.median(runs)
        ratio = f", {rate / statistics.median(rates['TensorFlow']):.2f}x" if args.peer else ""
        label = f"{load.clients} x {load.rows:6} rows, {load.steps:4} steps, {name:15}"
        print(f"{label} {rate / 1e6:5.2f} M rows/s ({min(runs) / 1e6:.2f} to {max(runs) / 1e6:.2f}){ratio}", flush=True)


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def fill(n_keys: int, folder: str | None, batch: int = 1_000_000) -> None:
    """Makes so many rows of width 4, kills the coordinator, and starts it again."""
    table, options = statgrove.Handle("embedding", "table"), ("--stats-memory-mb", "16384")
    gradients = np.random.default_rng(0).normal(size=(batch, 4)).astype("f4")

    def keys_of(step: int) -> np.ndarray:
        return np.arange(step * batch, (step + 1) * batch, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        with coordinator(scratch, *options) as (endpoint, pid), statgrove.Client(endpoint) as client:
            client.create("embedding", "table", width=4, rule="sgd", learning_rate=1)
            started = time.perf_counter()
            for step in range(n_keys // batch):
                client.push(step, {table: statgrove.Rows(keys_of(step), gradients)})
                client.flush(table, step, step + 1)
            seconds, entry = time.perf_counter() - started, client.entries()[0]
            print(f"{entry.n_slots} keys in {seconds:.1f} s; they take {entry.memory_bytes / 2**20:.0f} MB")
            stored_mb = os.path.getsize(f"{scratch}/state/data.mdb") / 2**20
            print(f"the coordinator's peak is {peak_mb(pid):.0f} MB, and the store has {stored_mb:.0f} MB", flush=True)
        started = time.perf_counter()
        with coordinator(scratch, *options) as (endpoint, pid), statgrove.Client(endpoint) as client:
            client.get(table, keys=[0])
            print(f"it serves again in {time.perf_counter() - started:.1f} s, with a peak of {peak_mb(pid):.0f} MB")
            for step in (0, n_keys // batch - 1):
                np.testing.assert_array_equal(client.get(table, keys=keys_of(step))[1], -gradients)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--load", action="append", choices=LOADS, help="may be repeated; all by default")
    parser.add_argument("--fill", type=int, metavar="KEYS", help="instead, fill a table and restart the coordinator")
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has TensorFlow 1.14")
    parser.add_argument("--folder", help="where the store goes: a real disk, if the temporary folder is not")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as secrets:
        os.environ["SG_KEY_FILE"] = f"{secrets}/cluster.key"
        if args.fill:
            fill(args.fill, args.folder)
            return
        for name in args.load or LOADS:
            compare(LOADS[name], args)


if __name__ == "__main__":
    main()
