"""Times loading and binning the `dense` workload from CSV, beside LightGBM, and measures peak memory.

Run it with a Python that has lightgbm and pyarrow: python bench/load.py [FOLDER]
The files, 680 MB together, are written to FOLDER once and kept; without one they are temporary. It needs GNU time.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from binding import BUILD

THREADS = 2
# Prints its own time, without Python's start.
LIGHTGBM = """
import sys, time, lightgbm
start = time.perf_counter()
if len(sys.argv) > 1:
    settings = {"header": True, "max_bin": 255, "num_threads": %d, "two_round": sys.argv[2], "verbose": -1}
    rows = lightgbm.Dataset(sys.argv[1], params=settings).construct()
    if rounds := int(sys.argv[3]):
        lightgbm.train(settings | {"objective": "binary", "max_depth": 8, "num_leaves": 255}, rows, rounds)
print(time.perf_counter() - start)
"""


def write_files(whole: Path, tenth: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv
    from workloads import dense

    w = dense(0)
    table = pa.table({"y": w.y} | {f"x{i}": column for i, column in enumerate(w.x.T)})
    for path, rows in ((whole, table), (tenth, table.slice(0, len(table) // 10))):
        with path.open("wb") as file:
            file.write(",".join(table.column_names).encode() + b"\n")  # LightGBM refuses names in quotes.
            pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))


def measure(command: list[str]) -> tuple[float, float, str]:
    """Seconds, peak MB and the output. GNU time is the parent, since a child's peak starts at its parent's size."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024, done.stdout


def statgrove(path: Path, rounds: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(BUILD / "statgrove"), "train", str(path), "--label", "y", "--model", f"{folder}/model.json"]
        return measure([*command, f"--rounds={rounds}", "--max-depth=8", f"--threads={THREADS}"])[:2]


def lightgbm(path: Path, two_round: bool, rounds: int) -> tuple[float, float]:
    python = [sys.executable, "-c", LIGHTGBM % THREADS]
    _, megabytes, seconds = measure([*python, str(path), str(two_round), str(rounds)])
    return float(seconds), megabytes - measure(python)[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.folder or Path(temporary)
        whole, tenth = folder / "dense.csv", folder / "dense-tenth.csv"
        if not tenth.exists():
            write_files(whole, tenth)
        runs = {
            "statgrove: load, bin and one tree": lambda: statgrove(whole, 1),
            "statgrove: the same on a tenth of the rows": lambda: statgrove(tenth, 1),
            "statgrove: load, bin and 20 trees": lambda: statgrove(whole, 20),
            "LightGBM: load and bin": lambda: lightgbm(whole, False, 0),
            "LightGBM, `two_round`: load and bin": lambda: lightgbm(whole, True, 0),
            "LightGBM, `two_round`: load, bin and 20 trees": lambda: lightgbm(whole, True, 20),
        }
        print(f"| {whole.stat().st_size / 1e6:.0f} MB of CSV | Seconds | Peak MB |\n|---|---|---|")
        for name, run in runs.items():
            seconds, megabytes = zip(*(run() for _ in range(arguments.repeats)), strict=True)
            print(f"| {name} | {statistics.median(seconds):.2f} | {statistics.median(megabytes):.0f} |", flush=True)


if __name__ == "__main__":
    main()
