"""What fault tolerance costs, on the dense workload as a CSV file: checkpoints, recovery and many workers."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
FAULT_ROUND = 30


def write_dense(path: Path) -> None:
    import pandas as pd
    import workloads

    dense = workloads.dense(0)
    frame = pd.DataFrame(dense.x).add_prefix("x").assign(y=dense.y.astype(int))
    partial = path.with_suffix(".partial")
    frame.to_csv(partial, index=False)
    partial.rename(path)


@dataclass
class Trainer:
    executable: Path
    data: Path
    model: Path
    repeats: int

    def command(self, *options: str) -> list[str]:
        settings = ["--label", "y", "--rounds", "100", "--max-depth", "8", "--model", str(self.model)]
        return [str(self.executable), "train", str(self.data), *settings, *options]

    def seconds(self, *options: str) -> float:
        start = time.perf_counter()
        subprocess.run(self.command("--quiet", *options), check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def expected_model(self) -> bytes:
        self.seconds()
        return self.model.read_bytes()

    def start(self, *options: str) -> subprocess.Popen[str]:
        command = self.command("--progress-every", "0", *options)
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def check(self, process: subprocess.Popen[str], expected: bytes) -> None:
        process.communicate()
        if process.returncode or self.model.read_bytes() != expected:
            raise SystemExit("the run did not end with the fault-free model")


def wait_for_round(rounds: Iterator[int], least: int) -> int:
    return next(number for number in rounds if number >= least)


def rounds_of(process: subprocess.Popen[str]) -> Iterator[int]:
    assert process.stderr
    return (int(found[1]) for line in process.stderr if (found := re.match(r"round (\d+)/", line)))


def checkpoints(trainer: Trainer) -> dict[str, float]:
    """Whole runs with and without checkpoints, in turns."""
    pairs = [(trainer.seconds(), trainer.seconds("--no-checkpoint")) for _ in range(trainer.repeats)]
    with_s, without_s = (statistics.median(times) for times in zip(*pairs, strict=True))
    return {"with_s": with_s, "without_s": without_s, "cost_percent": 100 * (with_s / without_s - 1)}


def recovery(trainer: Trainer) -> dict[str, float]:
    """From a fault in one of two workers to the second round after it: the first may have been under way."""
    expected, result = trainer.expected_model(), {}
    for name, number in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
        start = time.perf_counter()
        process = trainer.start("--workers", "2")
        rounds = rounds_of(process)
        wait_for_round(rounds, 1)
        result["start_to_first_round_s"] = time.perf_counter() - start
        reached = wait_for_round(rounds, FAULT_ROUND)
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(workers[0]), number)
        start = time.perf_counter()
        wait_for_round(rounds, reached + 2)
        result[f"{name}_to_new_round_s"] = time.perf_counter() - start
        trainer.check(process, expected)
    return result


def resume(trainer: Trainer) -> dict[str, float]:
    """Kills the whole run near its end and repeats the command."""
    whole_s = trainer.seconds()
    expected = trainer.model.read_bytes()
    process = trainer.start()
    reached = wait_for_round(rounds_of(process), 90)
    process.kill()
    process.communicate()
    start = time.perf_counter()
    process = trainer.start()
    resumed = wait_for_round(rounds_of(process), 1)
    trainer.check(process, expected)
    return {"whole_s": whole_s, "rounds_lost": reached - resumed, "second_run_s": time.perf_counter() - start}


def many_workers(trainer: Trainer) -> dict[str, float]:
    """64 workers must give the model of one process. They share a few cores, so the job is a short one."""
    short = ("--rounds", "10")
    one_s = trainer.seconds(*short)
    expected = trainer.model.read_bytes()
    start = time.perf_counter()
    trainer.check(trainer.start(*short, "--workers", "64"), expected)
    return {"one_process_s": one_s, "many_s": time.perf_counter() - start}


MEASURES: dict[str, Callable[[Trainer], dict[str, float]]] = {
    measure.__name__.replace("_", "-"): measure for measure in (checkpoints, recovery, resume, many_workers)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MEASURES, help="take one measure, not all")
    parser.add_argument("--data", type=Path, default=BUILD / "dense.csv", help="written if it is absent")
    parser.add_argument("--executable", type=Path, default=BUILD / "statgrove")
    parser.add_argument("--repeats", type=int, default=5, help="pairs of runs for the cost of checkpoints")
    args = parser.parse_args()
    if not args.data.exists():
        write_dense(args.data)
    # Beside the data, since commits to a temporary folder in memory would cost nothing.
    with tempfile.TemporaryDirectory(dir=args.data.parent) as folder:
        trainer = Trainer(args.executable, args.data, Path(folder) / "model.json", args.repeats)
        for name in [args.only] if args.only else MEASURES:
            figures = {key: round(value, 3) for key, value in MEASURES[name](trainer).items()}
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
