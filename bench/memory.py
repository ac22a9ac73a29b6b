"""Measures training within a memory budget, beside XGBoost's external memory, and the peak without a budget.

    python bench/memory.py budget --rows 10_000_000 --memory-mb 200 --rounds 20 --xgboost
    python bench/memory.py budget --rows 100_000_000 --memory-mb 2000 --rounds 2 --only-budget
    python bench/memory.py peaks [WORKLOAD...]

A peak is the kernel's high-water mark of resident memory, which counts mapped files. The page cache is not part
of it, so its growth is given too. It needs GNU time, and room in --folder for the data and the scratch files.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp
from binding import BUILD
from workloads import BINS, DEPTH, LEARNING_RATE, WORKLOADS, Workload, dense

THREADS = 2
PART_ROWS = 1_000_000
MB = 1 << 20

# Takes the parts one at a time, and keeps its pages in the scratch folder.
XGBOOST = f"""
import glob, sys, numpy, xgboost
class Parts(xgboost.DataIter):
    def reset(self):
        self.paths = sorted(glob.glob(sys.argv[1] + "/*.npy"))
    def next(self, input_data):
        if not self.paths:
            return False
        rows = numpy.load(self.paths.pop(0), mmap_mode="r")
        input_data(data=rows[:, 1:], label=rows[:, 0])
        return True
if len(sys.argv) > 1:
    parts = Parts(cache_prefix=sys.argv[2] + "/cache")
    parts.reset()
    rows = xgboost.ExtMemQuantileDMatrix(parts, max_bin={BINS}, nthread={THREADS})
    settings = dict(objective="binary:logistic", max_depth={DEPTH}, eta={LEARNING_RATE}, max_bin={BINS})
    xgboost.train(settings | dict(nthread={THREADS}), rows, int(sys.argv[3]))
"""


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    cache_mb: float  # The most that the machine's page cache grew.
    read_mb: float  # From the disk, not from the page cache.


def cached_mb() -> float:
    found = re.search(r"^Cached:\s*(\d+)", Path("/proc/meminfo").read_text(), re.MULTILINE)
    assert found
    return int(found[1]) / 1024


def measure(command: list[str], group: Path | None = None) -> Run:
    """GNU time is the parent, since a child's peak starts at its parent's size."""
    command = ["time", "-f", "%U %S %M %I", *command]
    if group:
        command = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs"), *command]
    with tempfile.TemporaryFile("w+") as output:
        before = most = cached_mb()
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=output)
        while process.poll() is None:
            most = max(most, cached_mb())
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(text)
    user, system, peak_kb, n_sectors = map(float, text.split()[-4:])
    return Run(seconds, user + system, peak_kb / 1024, most - before, n_sectors * 512 / MB)


def train(data: Path, folder: Path, *options: object, group: Path | None = None) -> tuple[Run, str]:
    """Also returns a hash of the model."""
    model = folder / "model.json"
    usual = [f"--max-depth={DEPTH}", f"--threads={THREADS}", f"--scratch={folder}", f"--model={model}"]
    run = measure([str(BUILD / "statgrove"), "train", str(data), *usual, *map(str, options)], group)
    return run, hashlib.sha256(model.read_bytes()).hexdigest()[:8]


def write_parts(folder: Path, n_rows: int) -> None:
    """A million rows of the `dense` workload, and copies of them with each column's values shifted a little.
    Drawing all afresh would take longer than training on them."""
    w = dense(0, 0.5)
    first = np.column_stack([w.y, w.x])
    folder.mkdir()

    def write(part: int) -> None:
        shifts = np.random.default_rng(part).normal(0, 0.05, first.shape[1]).astype(np.float32)
        shifts[0] = 0
        np.save(folder / f"{part:04}.npy", first[: n_rows - part * PART_ROWS] + shifts)

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(write, range(-(-n_rows // PART_ROWS))))


def evict(folder: Path) -> None:
    """Takes the files out of the page cache."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def limited_group(limit_mb: int) -> Iterator[Path]:
    """A cgroup, whose limit also counts the page cache that its processes fill."""
    old = re.search(r":memory:(.*)", Path("/proc/self/cgroup").read_text())
    group = Path(f"/sys/fs/cgroup/memory{old[1]}" if old else "/sys/fs/cgroup") / f"statgrove-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if old else "memory.max")).write_text(str(limit_mb * MB))
        yield group
    finally:
        group.rmdir()


def budget(arguments: argparse.Namespace, folder: Path) -> None:
    data = (arguments.keep or folder) / f"dense-{arguments.rows}"
    if not data.exists():
        write_parts(data, arguments.rows)
    job = ("--label=0", f"--rounds={arguments.rounds}")
    limit = f"--memory-mb={arguments.memory_mb}"
    print(f"| {arguments.rows:,} x 28, {arguments.rounds} rounds | Seconds | CPU seconds | Peak, MB |", end="")
    print(" Page cache added, MB | Read from disk, MB | Model |\n|---|---|---|---|---|---|---|")

    def show(name: str, run: Run, model: str = "") -> None:
        figures = (
            f"{run.seconds:.1f} | {run.cpu_seconds:.1f} | {run.peak_mb:.0f} | {run.cache_mb:.0f} | {run.read_mb:.0f}"
        )
        print(f"| {name} | {figures} | {model} |", flush=True)

    if not arguments.only_budget:
        show("statgrove", *train(data, folder, *job))
    show(f"statgrove, `{limit}`", *train(data, folder, *job, limit))
    if arguments.xgboost:
        python = [sys.executable, "-c", XGBOOST]
        run, imports = measure([*python, str(data), str(folder), str(arguments.rounds)]), measure(python)
        run.peak_mb -= imports.peak_mb
        run.seconds -= imports.seconds
        run.cpu_seconds -= imports.cpu_seconds
        show("XGBoost, external memory, without Python's start", run)
    if arguments.enforce:
        evict(data)
        with limited_group(arguments.memory_mb) as group:
            show(f"statgrove, in a cgroup of {arguments.memory_mb} MB", *train(data, folder, *job, group=group))


def write_text(w: Workload, folder: Path) -> tuple[Path, list[str]]:
    """Returns the file, and the options that read it."""
    if sp.issparse(w.x):
        indices, values, labels = (pa.array(part).cast(pa.string()) for part in (w.x.indices, w.x.data, w.y))
        entries = pa.ListArray.from_arrays(w.x.indptr, pc.binary_join_element_wise(indices, values, ":"))
        lines = pc.binary_join_element_wise(labels, pc.binary_join(entries, " "), " ")
        (folder / "rows.svm").write_text("\n".join(lines.to_pylist()) + "\n")
        return folder / "rows.svm", []
    pyarrow.csv.write_csv(pa.table({"y": w.y} | {f"x{i}": x for i, x in enumerate(w.x.T)}), folder / "rows.csv")
    return folder / "rows.csv", ["--label=y", *(f"--categorical=x{i}" for i in w.categorical)]


def rule_mb(w: Workload) -> float:
    """The README's."""
    n_rows, n_columns = w.x.shape
    n_classes = len(np.unique(w.y)) if w.task == "multiclass" else 1
    value_bytes = 12 if sp.issparse(w.x) else 4
    return (value_bytes * w.x.size + (25 + 12 * n_classes) * n_rows + 25_000 * n_columns) / MB + 16


def peaks(arguments: argparse.Namespace, folder: Path) -> None:
    print("| Workload | File, MB | Peak, MB | The rule, MB | Page cache added, MB |\n|---|---|---|---|---|")
    for name in arguments.workloads or WORKLOADS:
        w = WORKLOADS[name](0, arguments.scale)
        path, options = write_text(w, folder)
        head = "squared" if w.task == "regression" else w.task
        run, _ = train(path, folder, *options, f"--head={head}", f"--rounds={min(w.rounds, arguments.rounds)}")
        figures = f"{path.stat().st_size / MB:.0f} | {run.peak_mb:.0f} | {rule_mb(w):.0f} | {run.cache_mb:.0f}"
        print(f"| {name} | {figures} |", flush=True)
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp"), help="on a disk")
    commands = parser.add_subparsers(required=True)
    within = commands.add_parser("budget")
    within.set_defaults(run=budget)
    within.add_argument("--rows", type=int, default=10_000_000)
    within.add_argument("--memory-mb", type=int, default=200)
    within.add_argument("--rounds", type=int, default=20)
    within.add_argument("--keep", type=Path, help="a folder in which the data stays for the next run")
    within.add_argument("--only-budget", action="store_true", help="leave out the run without one")
    within.add_argument("--xgboost", action="store_true")
    within.add_argument("--enforce", action="store_true", help="as root: also run with the page cache in the budget")
    without = commands.add_parser("peaks")
    without.set_defaults(run=peaks)
    without.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    without.add_argument("--scale", type=float, default=1)
    without.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        arguments.run(arguments, Path(folder))


if __name__ == "__main__":
    main()
