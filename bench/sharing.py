"""Times jobs that share a cluster of two workers, and watches its coordinator's memory under a long queue.

python bench/sharing.py FOLDER    the `dense` CSV file is kept in FOLDER. It needs NumPy and pyarrow to write that.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from load import write_files
from sweep import PROGRAM, cluster


def ask(*words: object) -> Any:
    return json.loads(subprocess.check_output([PROGRAM, *map(str, words), "--json"]))


def resident_mb(pid: int) -> float:
    """Without the store's pages, which the system may drop."""
    return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def timed(*words: object) -> float:
    start = time.perf_counter()
    ask(*words)
    return time.perf_counter() - start


def short_beside_long(large: Path, small: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, cluster(large.parent, scratch) as (where, _):
        short = ["train", small, "--label=y", "--rounds=200", f"--model={scratch}/model.json", "--quiet", *where]
        print(f"a short job alone: {timed(*short):.2f} s")
        long = ask("train", large, "--label=y", "--rounds=1000000", "--max-depth=8", "--detach", *where)["id"]
        for seed in range(1, 6):
            time.sleep(3)
            took = timed(*short, f"--seed={seed}")
            print(f"beside a long job in round {ask('job', 'show', long, *where)['round']}: {took:.2f} s")


def long_queue(small: Path, n_jobs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch, cluster(small.parent, scratch) as (where, pids):
        job = ["train", small, "--label=y", "--detach", *where]
        long = ask(*job, "--rounds=1000000", "--max-depth=1")["id"]
        ask("job", "pause", long, *where)
        print(f"the coordinator with no job running: {resident_mb(pids[0]):.1f} MB")
        ask("job", "resume", long, *where)
        start = time.perf_counter()
        for seed in range(n_jobs):
            ask(*job, "--rounds=30", f"--seed={seed}")
        while True:
            counts, rounds = ask("status", *where)["job_counts"], ask("job", "show", long, *where)["round"]
            print(
                f"{time.perf_counter() - start:4.0f} s: {counts['queued']} queued, {counts['succeeded']} succeeded, "
                f"{resident_mb(pids[0]):.1f} MB; the long job is in round {rounds}",
                flush=True,
            )
            if counts["queued"] + counts["running"] == 1:
                return
            time.sleep(10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jobs", type=int, default=1000)
    arguments = parser.parse_args()
    large, small = (arguments.folder.resolve() / name for name in ("dense.csv", "dense-tenth.csv"))
    if not large.exists():
        write_files(large, small)
    short_beside_long(large, small)
    tiny = small.with_name("dense-hundredth.csv")
    tiny.write_text("".join(small.read_text().splitlines(keepends=True)[:20_001]))
    long_queue(tiny, arguments.jobs)


if __name__ == "__main__":
    main()
