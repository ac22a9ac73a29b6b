"""Measures workers' peak memory against their --memory-mb, over seeded shapes of data.

    SG_TEST_PATIENCE_S=3600 /usr/bin/python3 tests/e2e/memory_sweep.py [N_SHAPES [FIRST_SEED]]

prints a line for each shape, and exits with 1 if a worker passed its limit. test_memory.py runs a few small shapes.
"""

import contextlib
import gzip
import os
import random
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import EXECUTABLE, Cluster, Process

FIRST_LIMIT_MB = 16  # About what a worker with no job takes.

needs_real_memory = pytest.mark.skipif(
    re.search(b"__[at]san_init", Path(EXECUTABLE).read_bytes()) is not None, reason="a sanitizer takes memory"
)


@dataclass
class Shape:
    n_rows: int = 10_000
    n_files: int = 1
    n_numbers: int = 8
    n_entries: int = 0  # If not 0, a row has so many of the numbers, as LIBSVM.
    n_texts: int = 0
    n_words: int = 100  # In each text column; 0 for an id.
    n_classes: int = 0  # 0 for a regression.
    is_gzipped: bool = False
    n_threads: int = 1
    n_workers: int = 1
    options: tuple = ()

    def __str__(self):
        changed = (f"{name}={value}" for name, value in vars(self).items() if value != getattr(Shape, name))
        return " ".join(changed)


def draw_shape(seed, n_values=6_000_000):
    """Each trait is drawn by itself, so that they meet in ways that nobody thought of."""
    draw = random.Random(seed)
    shape = Shape(
        n_files=draw.choice([1, 1, 20, 500, 5000]),
        n_numbers=draw.choice([2, 10, 60, 400, 3000]),
        n_classes=draw.choice([0, 0, 2, 2, 10, 100]),
        is_gzipped=draw.random() < 0.2,
        n_threads=draw.choice([1, 2, 4, 16]),
        n_workers=draw.choice([1, 1, 2]),
    )
    if draw.random() < 0.25:
        shape.n_numbers, shape.n_entries = draw.choice([1000, 30_000]), draw.choice([5, 50])
    elif draw.random() < 0.5:
        shape.n_texts, shape.n_words = draw.choice([1, 8]), draw.choice([0, 20, 5000])
    row_values = (shape.n_entries or shape.n_numbers) + 3 * shape.n_texts + shape.n_classes
    shape.n_rows = max(int(n_values * draw.uniform(0.05, 1)) // row_values, 4 * shape.n_classes, 100)
    shape.n_files = min(shape.n_files, shape.n_rows // 4)
    deepest = 12 if shape.n_numbers <= 1000 else 7  # Or one tree would take minutes.
    shape.options = ("--max-depth", draw.choice([2, 4] if shape.n_classes > 10 else [3, 6, deepest]))
    shape.options += draw.choice([(), (), ("--valid-fraction", 0.3), ("--subsample", 0.5)])
    if shape.n_classes > 2:
        shape.options += draw.choice([(), ("--leaves", "diagonal")])
    elif not shape.n_classes:
        shape.options += draw.choice([(), (), ("--head", "quantile")])
    return shape


def make_rows(shape):
    """The label follows the first number, so that trees grow to their depth."""
    draw = random.Random(1)
    numbers = [f"{draw.gauss(0, 1):.5g}" for _ in range(1 << 16)]
    for row in range(shape.n_rows):
        first = draw.random()
        label = int(first * shape.n_classes) if shape.n_classes else f"{first + draw.random() / 9:.5f}"
        first += draw.random() / 9
        if shape.n_entries:
            features = sorted(draw.sample(range(2, shape.n_numbers + 1), shape.n_entries))
            yield f"{label} 1:{first:.6f} {' '.join(f'{feature}:{draw.choice(numbers)}' for feature in features)}\n"
        else:
            words = (draw.randrange(shape.n_words) if shape.n_words else row for _ in range(shape.n_texts))
            cells = (*draw.choices(numbers, k=shape.n_numbers - 1), *(f"customer-{word:09x}" for word in words))
            yield f"{label},{first:.6f},{','.join(cells)}\n"


def write_data(shape):
    """Returns the arguments of `train`."""
    folder, rows = Path(tempfile.mkdtemp(dir=".")).resolve(), make_rows(shape)
    names = ["y", *(f"x{i}" for i in range(shape.n_numbers)), *(f"t{i}" for i in range(shape.n_texts))]
    for i in range(shape.n_files):
        n_rows = shape.n_rows * (i + 1) // shape.n_files - shape.n_rows * i // shape.n_files
        text = ("" if shape.n_entries else ",".join(names) + "\n") + "".join(next(rows) for _ in range(n_rows))
        name = f"{i:05}.{'svm' if shape.n_entries else 'csv'}{'.gz' if shape.is_gzipped else ''}"
        (folder / name).write_bytes(gzip.compress(text.encode(), 1) if shape.is_gzipped else text.encode())
    label = () if shape.n_entries else ("--label", "y")
    head = ("--head", "multiclass") if shape.n_classes > 2 else ()
    return folder, *label, *head, "--rounds", 2, *shape.options


def peak_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def offer(shape, job, limit_mb):
    """Runs the job on new workers of that limit. Returns their peak, and the job's last status."""
    cluster = Cluster()
    options = ("--memory-mb", limit_mb, "--threads", shape.n_threads)
    workers = [cluster.add_worker(*options, env={"SG_OVERSUBSCRIBE": "1"}) for _ in range(shape.n_workers)]
    cluster.wait_for_workers(shape.n_workers)
    status = cluster.wait_for_job(
        cluster.submit(*job),
        lambda now: now["state"] == "succeeded" or "more memory" in now.get("waiting_for", ""),
        between=lambda: time.sleep(0.05),
    )
    peak = max(map(peak_mb, workers))
    for process in (*workers, cluster.coordinator):
        process.kill()
    return peak, status


def sweep(shape, limit_mb=FIRST_LIMIT_MB):
    """Raises the limit to what the job asks for, until it ends; then offers twice that, which histograms may fill.
    Returns each limit with the peak under it."""
    job, runs = write_data(shape), []
    while True:
        peak, status = offer(shape, job, limit_mb)
        runs.append((limit_mb, peak))
        if status["state"] == "succeeded":
            return [*runs, (2 * limit_mb, offer(shape, job, 2 * limit_mb)[0])]
        missing_mb, needed_mb = map(int, re.search(r"(\d+) MB more.* about (\d+) MB", status["waiting_for"]).groups())
        is_alone = shape.n_workers == 1
        limit_mb = needed_mb + 1 if is_alone else limit_mb + min(missing_mb // shape.n_workers, limit_mb) + 2


def report(shapes):
    n_over = 0
    for name, shape in shapes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["SG_KEY_FILE"] = f"{folder}/cluster.key"
            try:
                runs = sweep(shape)
            finally:
                while Process.started:
                    Process.started.pop().kill()
        n_over += any(peak > limit for limit, peak in runs)
        figures = ", ".join(f"{peak:.0f} of {limit}{' OVER' if peak > limit else ''}" for limit, peak in runs)
        print(f"{name}: {figures} MB: {shape}", flush=True)
    return n_over


if __name__ == "__main__":
    count, first = (int(word) for word in [*sys.argv[1:], *("60", "0")[len(sys.argv) - 1 :]])
    sys.exit(report((seed, draw_shape(seed)) for seed in range(first, first + count)) > 0)
