"""Projects statgrove's training onto more cores than this machine has. Each speed-up is an upper bound.

bench/projection/probe.c says how. The baseline is the CPU time of the same fit on one thread.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

import binding
from contenders import Seat, Statgrove
from measure import FORK
from network import Loopback
from variants import VARIANTS
from workloads import WORKLOADS, Workload, text

CASES = WORKLOADS | VARIANTS | {"text": text}
LARGE = ["dense", "wide", "sparse", "flights", "fashion"]
PROBE = binding.BUILD / "libbench_projection.so"
WORKLOAD: list[Workload] = []  # The processes inherit it, and so share its arrays.


@dataclass
class Loop:
    """One kind of parallel loop. Its span is the time of its slowest thread."""

    address: str
    n_loops: int
    n_tasks: int
    serial_s: float
    locked_s: float
    work_s: float
    span_s: float

    @property
    def projected_s(self) -> float:
        return self.serial_s + self.locked_s + self.span_s


def fit(seat: Seat) -> tuple[list[Loop], str | None]:
    """Returns the times and, from the process that has the model, a hash of its predictions."""
    w = WORKLOAD[0]
    if seat.link:
        w = replace(w, x=w.x[seat.rank :: seat.n_ranks].copy(), y=w.y[seat.rank :: seat.n_ranks].copy())
    binding.LIBRARY = PROBE
    with tempfile.NamedTemporaryFile("r") as times:
        binding.library().sg_projection_start(bool(seat.link))
        predict = Statgrove().fit(w, seat)
        if not binding.library().sg_projection_stop(times.name.encode()):
            raise OSError(f"cannot write {times.name}")
        rows = [line.split() for line in times]
    loops = [Loop(row[0], int(row[1]), int(row[2]), *map(float, row[3:])) for row in rows]
    return loops, hashlib.sha256(predict(w.x_test).tobytes()).hexdigest() if predict else None


def project(n_cores: int, n_workers: int) -> tuple[list[Loop], str | None]:
    if n_workers == 1:
        with ProcessPoolExecutor(1, FORK) as process:
            return process.submit(fit, Seat(n_cores)).result()
    with Statgrove().meeting(Loopback(), n_workers) as link, ProcessPoolExecutor(n_workers, FORK) as processes:
        first, *_ = processes.map(fit, [Seat(n_cores, rank, n_workers, link) for rank in range(n_workers)])
        return first


def print_loops(loops: list[Loop]) -> None:
    command = ["addr2line", "--functions", "--exe", str(PROBE), *(loop.address for loop in loops[1:])]
    names = ["(the end)", *subprocess.check_output(command, text=True).splitlines()[::2]]
    print(f"{'task':>24} {'loops':>7} {'tasks':>8}  ms: before   locked     work     span", file=sys.stderr)
    for name, loop in zip(names, loops, strict=True):
        times = "".join(f"{1000 * s:9.1f}" for s in (loop.serial_s, loop.locked_s, loop.work_s, loop.span_s))
        print(f"{name:>24} {loop.n_loops:7} {loop.n_tasks:8}   {times}", file=sys.stderr)


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default the five large ones")
    cli.add_argument("--cores", type=int, nargs="+", default=[16, 64])
    cli.add_argument("--workers", type=int, default=1, help="with several, projects the steps of the first")
    cli.add_argument("--loops", action="store_true", help="also show each kind of loop")
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--scale", type=float, default=1, help="share of the rows, for a trial")
    cli.add_argument("--rounds", type=int, help="in place of each case's own, for a trial")
    args = cli.parse_args()
    if unknown := set(args.cases) - set(CASES):
        cli.error(f"there is no case {min(unknown)}")
    return args


def main() -> None:
    args = parse_arguments()
    os.environ["SG_OVERSUBSCRIBE"] = "1"
    print("| Workload | One core, s |" + "".join(f" At most, on {n} cores |" for n in args.cores))
    print("|---|---|" + "---|" * len(args.cores))
    table = []
    for case in args.cases or LARGE:
        w = CASES[case](args.seed, args.scale)
        WORKLOAD[:] = [replace(w, rounds=args.rounds or w.rounds)]
        runs = [project(n_cores, args.workers) for n_cores in [1, *args.cores]]
        if len({predictions for _, predictions in runs}) > 1:
            sys.exit(f"{case}: the model depends on the number of threads")
        for loops, _ in runs if args.loops else []:
            print_loops(loops)
        one_core_s, *projected_s = (sum(loop.projected_s for loop in loops) for loops, _ in runs)
        table.append([one_core_s / s for s in projected_s])
        print(f"| `{case}` | {one_core_s:.3g} |" + "".join(f" {x:.1f}x |" for x in table[-1]), flush=True)
    print("| Geometric mean | |" + "".join(f" {statistics.geometric_mean(x):.1f}x |" for x in zip(*table, strict=True)))


if __name__ == "__main__":
    main()
