"""Projects the runs of bench/hosts.py onto a cluster of real hosts: python bench/hosts_projection.py FILE

A tree's time is a worker's computing, plus the messages and the bytes on the longest path through its steps, one after
the other. The path's length comes from a run with as many workers, and the price of a message and of a byte from the
two runs that have one reducer. The same model then predicts the runs on shaped links, as a check.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from report import print_table, text
from workloads import DEPTH

Run = dict[str, Any]
ROWS, CORES, ZEROMQ_THREADS, LINK_MB_PER_S, HOP_S = 10_000_000, 8, 4, 1250, 50e-6  # Of the cluster projected.
CORES_HERE = 2
PLAIN_MESSAGES = DEPTH + 2  # A worker's for each tree, beside those for reducers: each step, and its report.


class Runs:
    def __init__(self, path: Path) -> None:
        self.all = [run for line in path.read_text().splitlines() if not (run := json.loads(line))["valid"]]

    def select(self, **wanted: object) -> list[Run]:
        """The latest run for each number of hosts."""
        wanted = {"rate": None, "reducers": None} | wanted
        found = {run["hosts"]: run for run in self.all if wanted.items() <= run.items()}
        return [found[hosts] for hosts in sorted(found)] or sys.exit(f"there is no run with {wanted}")


def messages_of_a_worker(run: Run) -> float:
    return float(run["worker_messages"] / (run["hosts"] - 1) - PLAIN_MESSAGES)


class Model:
    def __init__(self, runs: Runs) -> None:
        narrow, dense = (runs.select(case=case, reducers=1)[-1] for case in ("narrow", "dense"))
        handled = np.array([[run["worker_messages"], run["busiest_mb"]] for run in (narrow, dense)])
        spent = np.array([[run["reducer_zeromq_cpu_s"], run["reducer_other_cpu_s"]] for run in (narrow, dense)])
        (self.zeromq_message_s, self.message_s), (self.zeromq_mb_s, self.merging_mb_s) = np.linalg.solve(handled, spent)
        self.messages_a_level = messages_of_a_worker(dense) / DEPTH  # Between a worker and one reducer.

    def path_mb(self, run: Run) -> float:
        """Each level has twice the bytes of the last, and the root of two times its reducers."""
        levels = 2.0 ** np.arange(DEPTH)
        counts = np.clip(np.outer(np.geomspace(0.01, 100, 1000), np.sqrt(levels)), 1, run["hosts"])
        reducers = counts[np.abs(counts.sum(axis=1) * self.messages_a_level - messages_of_a_worker(run)).argmin()]
        between_workers = run["all_mb"] - run["coordinator_mb"]
        return float(run["coordinator_mb"] + between_workers * np.sum(levels / levels.sum() / reducers))

    def path_messages(self, run: Run) -> float:
        """Through the relays, at one reducer of each level, and at one worker."""
        at_reducers = DEPTH * self.messages_a_level * run["hosts"]
        return float(PLAIN_MESSAGES * 2 * np.sqrt(run["hosts"]) + at_reducers + messages_of_a_worker(run))

    def on_real_hosts(self, run: Run, alone: Run) -> dict[str, float]:
        transfer_mb_s = max(1 / LINK_MB_PER_S, self.zeromq_mb_s / ZEROMQ_THREADS)
        return {
            "rows": alone["other_cpu_s"] * ROWS / alone["rows"] / CORES,
            "nodes": (run["other_cpu_s"] - alone["other_cpu_s"]) / run["hosts"] / CORES,
            "messages": self.path_messages(run) * max(self.message_s, self.zeromq_message_s / ZEROMQ_THREADS),
            "bytes": self.path_mb(run) * (transfer_mb_s + self.merging_mb_s / CORES),
            "latency": (DEPTH + 1) * (3 + self.messages_a_level) * HOP_S,
        }

    def on_shaped_links(self, run: Run) -> float:
        """Here all hosts share the cores, and their time for messages is part of that."""
        rate = re.fullmatch(r"(\d+)([mg])bit", run["rate"])
        assert rate
        mb_per_s = int(rate[1]) * (1000 if rate[2] == "g" else 1) / 8
        return float((run["zeromq_cpu_s"] + run["other_cpu_s"]) / CORES_HERE + self.path_mb(run) / mb_per_s)


def main() -> None:
    runs = Runs(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
    model, rows = Model(runs), []
    print(
        f"A message takes a reducer {1e6 * model.message_s:.1f} us, and ZeroMQ {1e6 * model.zeromq_message_s:.1f} us;"
    )
    print(f"a megabyte {1e3 * model.merging_mb_s:.2f} ms and {1e3 * model.zeromq_mb_s:.2f} ms.\n")
    for case in ("dense", "wide"):
        alone = runs.select(case=case, hosts=1)[0]
        for run in (run for run in runs.select(case=case) if run["hosts"] >= 64):
            parts = model.on_real_hosts(run, alone)
            efficiency = f"{parts['rows'] / sum(parts.values()):.0%}"
            rows.append([f"`{case}`", str(run["hosts"]), *(text(1000 * s, 2) for s in parts.values()), efficiency])
    print_table(["Workload", "Workers", "Rows, ms", "Nodes", "Messages", "Bytes", "Latency", "Efficiency"], rows)
    shaped = (run for run in runs.all if run["rate"])
    rows = [[f"`{r['case']}`", str(r["hosts"]), text(r["seconds"]), text(model.on_shaped_links(r))] for r in shaped]
    print_table(["Workload", "Hosts", "Measured, s", "Model"], rows)


if __name__ == "__main__":
    main()
