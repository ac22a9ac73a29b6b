"""Times statgrove, XGBoost and LightGBM in turns, and prints tables of medians. Run it through bench/run.sh.

Every run is saved at once. It replaces what the file held for that suite, case and contender, and leaves the rest.
bench/report.py prints the file's tables again, and bench/chart.py draws it.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import binding
import measure
import report
from contenders import CONTENDERS
from network import Loopback
from variants import VARIANTS
from workloads import WORKLOADS, Workload

CASES = WORKLOADS | VARIANTS
PEERS = ["xgboost", "lightgbm"]  # LightGBM's quantized mode diverges or aborts over several processes.


@dataclass
class Suite:
    help: str
    cases: Collection[str]
    runs: dict[str, Callable[[Workload], measure.Figures]]


def suites(threads: int) -> dict[str, Suite]:
    def each(names: list[str], how: Callable[..., measure.Figures], **where: Any) -> dict[str, Any]:
        return {name: partial(how, CONTENDERS[name], **where) for name in names}

    alone = ["statgrove", *PEERS, "lightgbm-quantized"]
    encrypted = "statgrove-encrypted"
    return {
        "one": Suite(
            "one process, and prediction", WORKLOADS, each(["statgrove-avx2", *alone], measure.alone, threads=threads)
        ),
        "two": Suite(
            "two processes over loopback TCP",
            WORKLOADS,
            each(["statgrove", encrypted, *PEERS], measure.together, n_ranks=2, network=Loopback()),
        ),
        "shaped": Suite(
            "four processes on links of 1 Gbit/s",
            ["dense", "wide"],
            each([encrypted, *PEERS], measure.shaped, n_ranks=4, rate="1gbit"),
        ),
        "variants": Suite("other settings and data", VARIANTS, each(alone, measure.alone, threads=threads)),
    }


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(description=__doc__)
    known = suites(1)
    cli.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all of a suite's unless named")
    meanings = "; ".join(f"{name}: {suite.help}" for name, suite in known.items())
    cli.add_argument("--suites", nargs="+", choices=known, default=list(known), help=f"all unless named. {meanings}")
    cli.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    cli.add_argument("--repeat", type=int, default=3, help="runs in each median")
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--threads", type=int, default=2, help="when there is one process")
    cli.add_argument("--scale", type=float, default=1, help="share of the rows, for a trial")
    cli.add_argument("--rounds", type=int, help="in place of each case's own, for a trial")
    cli.add_argument("--json", type=Path, default=binding.BUILD / "bench.json", help="where runs are saved")
    args = cli.parse_args()
    if unknown := set(args.cases) - {case for name in args.suites for case in known[name].cases}:
        cli.error(f"these suites have no case {min(unknown)}")
    return args


def earlier_results(args: argparse.Namespace) -> dict[str, Any]:
    setup = {name: getattr(args, name) for name in ("seed", "threads", "scale", "rounds")}
    results = json.loads(args.json.read_text()) if args.json.exists() else {"setup": setup, "suites": {}}
    if results["setup"] != setup:
        sys.exit(f"{args.json} holds runs with {results['setup']}; remove it, or name another file with --json")
    return dict(results)


def take_turns(args: argparse.Namespace, results: dict[str, Any], suite: str, case: str, w: Workload) -> bool:
    """False if a run of statgrove failed. A peer may: LightGBM's quantized mode aborts with sampling."""
    runs = suites(args.threads)[suite].runs
    runs = {name: run for name, run in runs.items() if name in args.only}
    entry = results["suites"].setdefault(suite, {}).setdefault(case, {"runs": {}})
    entry |= {"tolerance": w.tolerance, "rounds": w.rounds, "shape": w.x.shape, "test_rows": len(w.y_test)}
    entry["runs"] |= {name: [] for name in runs}
    for _ in range(args.repeat):
        for name, run in runs.items():
            try:
                figures = run(w)
            except ChildProcessError as error:
                print(suite, case, name, "failed:", error, file=sys.stderr)
                continue
            print(suite, case, name, *(f"{key}={value:.5g}" for key, value in figures.items()), file=sys.stderr)
            entry["runs"][name].append(figures)
            args.json.write_text(json.dumps(results) + "\n")
    return all(len(entry["runs"][name]) == args.repeat for name in runs if name not in report.LETTERS)


def main() -> None:
    args = parse_arguments()
    results, known, succeeded = earlier_results(args), suites(args.threads), True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SG_KEY_FILE"] = f"{folder}/cluster.key"
        for case in args.cases or CASES:
            if chosen := [suite for suite in args.suites if case in known[suite].cases]:
                w = CASES[case](args.seed, args.scale)
                w = replace(w, rounds=args.rounds or w.rounds)
                for suite in chosen:
                    succeeded &= take_turns(args, results, suite, case, w)
    report.print_tables(results, args.suites)
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
