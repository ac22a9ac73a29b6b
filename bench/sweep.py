"""Times a sweep beside one of its jobs, and measures what dropping saves and costs.

python bench/sweep.py cost FOLDER    one round each of 20 settings on the `dense` CSV file, which is kept in FOLDER
python bench/sweep.py drop FOLDER    a random sample on each table in FOLDER/index.csv, with and without dropping
The first needs NumPy and pyarrow to write the file.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from binding import BUILD
from load import THREADS, write_files

PROGRAM = str(BUILD / "statgrove")
GRID = ("--try=max-depth=4,5,6,7,8", "--try=learning-rate=0.05,0.1,0.2,0.4")
RANGES = ("learning-rate=log:0.02..0.5", "max-depth=2..10", "l2=log:0.1..100", "colsample-tree=0.4..1")
# A shell's counts include those of the commands that it has run.
COUNTED = ("sh", "-c", '"$@" >/dev/null && cat /proc/$$/io', "sh")


def bytes_read(counts: str) -> int:
    return int(re.findall(r"rchar: (\d+)", counts)[0])


@contextlib.contextmanager
def cluster(root: Path, scratch: str) -> Iterator[tuple[list[str], list[int]]]:
    """Two new workers of one thread: the options that name their coordinator, and every process's id."""
    address = f"ipc://{scratch}/socket"
    serve = ["coordinator", f"--state={scratch}/store", f"--listen={address}", f"--data-root={root}"]
    work = ["worker", f"--coordinator={address}", "--threads=1"]
    started = [
        subprocess.Popen([PROGRAM, *words, "--log-level=error"], stdout=subprocess.DEVNULL)
        for words in (serve, work, work)
    ]
    time.sleep(0.6)
    try:
        yield [f"--coordinator={address}"], [process.pid for process in started]
    finally:
        for process in started:
            process.kill()
            process.wait()


def measure(path: Path, place: str, command: list[str]) -> tuple[float, float]:
    """Seconds, and the bytes that all processes read over those of the file."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        where, pids = [f"--threads={THREADS}", *(["--workers=2"] if place == "`--workers 2`" else [])], list[int]()
        if place == "a cluster":
            where, pids = stack.enter_context(cluster(path.parent, scratch))
        job = [str(path), "--label=y", "--valid-fraction=0.1", "--rounds=1", f"--model={scratch}/model.json", "--quiet"]
        start = time.perf_counter()
        done = subprocess.run(
            [*COUNTED, PROGRAM, *command, *job, *where], stdout=subprocess.PIPE, text=True, check=True
        )
        seconds = time.perf_counter() - start
        counts = [done.stdout, *(Path(f"/proc/{pid}/io").read_text() for pid in pids)]
    return seconds, sum(map(bytes_read, counts)) / path.stat().st_size


def cost(folder: Path, repeats: int) -> None:
    path = folder.resolve() / "dense.csv"
    if not path.exists():
        write_files(path, folder / "dense-tenth.csv")
    print("| Where | One job, s | 20 settings, s | Ratio | Passes over the file: one job | 20 settings |")
    print("|---|---|---|---|---|---|")
    for place in ("one process", "`--workers 2`", "a cluster"):
        runs = [
            (*measure(path, place, ["train", "--max-depth=6"]), *measure(path, place, ["sweep", *GRID]))
            for _ in range(repeats)
        ]
        one, one_passes, many, many_passes = map(statistics.median, zip(*runs, strict=True))
        print(
            f"| {place} | {one:.2f} | {many:.2f} | {many / one:.2f} | {one_passes:.2f} | {many_passes:.2f} |",
            flush=True,
        )


def drop(folder: Path) -> None:
    print("| Table | Trials dropped | Rounds trained | Loss against the best of all |\n|---|---|---|---|")
    for table in csv.DictReader((folder / "index.csv").read_text().splitlines()):
        with tempfile.TemporaryDirectory() as scratch:
            command = [PROGRAM, "sweep", str(folder / f"{table['name']}.csv.gz"), f"--label={table['label']}"]
            command += [f"--categorical={name}" for name in table["categorical"].split()]
            command += ["--head=regression"] if table["task"] == "regression" else []
            command += [f"--try={text}" for text in RANGES] + ["--samples=20", "--rounds=300", "--valid-fraction=0.2"]
            command += [f"--model={scratch}/model.json", f"--state={scratch}/state", "--quiet", "--json"]
            whole, early = (json.loads(subprocess.check_output([*command, *more])) for more in (["--no-drop"], []))
        n_dropped = sum(row["outcome"] == "dropped" for row in early["trials"])
        share = sum(row["rounds"] for row in early["trials"]) / sum(row["rounds"] for row in whole["trials"])
        excess = early["best"]["score"] / whole["best"]["score"] - 1
        print(f"| {table['name']} | {n_dropped} | {share:.0%} | {excess:+.2%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("cost", "drop"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.what == "cost":
        cost(arguments.folder, arguments.repeats)
    else:
        drop(arguments.folder)


if __name__ == "__main__":
    main()
