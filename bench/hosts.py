"""What a tree costs on many hosts: real workers that hold their rows, each in a network namespace, encrypted.

Run it in a private network, as the docs show. Each run is added to a file, which bench/hosts_projection.py reads.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import binding
import measure
import numpy as np
from contenders import CONTENDERS
from network import Switch, switch
from report import print_table, text
from variants import VARIANTS
from workloads import DEPTH, WORKLOADS, Workload

CASES = WORKLOADS | VARIANTS
# With one feature, nearly all that a step costs is its messages.
CASES["narrow"] = lambda seed, scale: replace(w := WORKLOADS["dense"](seed, scale / 10), x=w.x[:, :1])
SHORT_ROUNDS = 1  # A job of so many is taken from a longer one, which leaves the set-up out.
REPORT_S = 1.1  # Workers report their counters twice a second.


def cpu_s(pid: int) -> np.ndarray:
    """Of ZeroMQ's threads, and of the others."""
    times = np.zeros(2)
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # Short-lived threads read the key file.
            is_zeromq = (task / "comm").read_text().startswith("ZMQbg")
            times[0 if is_zeromq else 1] += int((task / "schedstat").read_text().split()[0]) / 1e9
    return times


@dataclass
class Cluster:
    """The coordinator's host comes after the workers'."""

    network: Switch
    processes: list[subprocess.Popen[bytes]]

    @property
    def n_workers(self) -> int:
        return len(self.network.keepers) - 1

    @property
    def endpoint(self) -> str:
        return f"{self.network.address(self.n_workers)}:7447"

    def start(self, host: int, *arguments: object) -> subprocess.Popen[bytes]:
        inside = ["nsenter", "--net", "--target", self.network.keepers[host], binding.BUILD / "statgrove"]
        command = [str(word) for word in (*inside, *arguments)]
        self.processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return self.processes[-1]

    def run(self, *arguments: object) -> bytes:
        output = self.start(self.n_workers, *arguments, "--coordinator", self.endpoint).communicate()[0]
        if self.processes.pop().returncode:
            raise ChildProcessError(f"statgrove {arguments[0]} failed")
        return output

    def counters(self) -> dict[str, Any]:
        time.sleep(REPORT_S)
        status = json.loads(self.run("status", "--json"))
        return {
            "steps": status["training"]["steps"],
            "reduced_steps": status["reducers"]["steps"],
            "worker_messages": sum(worker["messages_to_workers"] for worker in status["workers"]),
        }

    def let_messages_queue(self) -> None:
        """Runs the reducers only when nothing else can. They then find many messages waiting, as they would if
        those set the pace."""
        for worker in json.loads(self.run("status", "--json"))["workers"]:
            for task in Path(f"/proc/{worker['pid']}/task").iterdir() if worker["reducer"] else ():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setscheduler(int(task.name), os.SCHED_IDLE, os.sched_param(0))

    def meters(self) -> dict[str, Any]:
        coordinator, *workers = (cpu_s(process.pid) for process in self.processes)
        return {
            "seconds": time.perf_counter(),
            "coordinator_cpu_s": coordinator.sum(),
            "zeromq_cpu_s": coordinator[0] + sum(times[0] for times in workers),
            "other_cpu_s": coordinator[1] + sum(times[1] for times in workers),
            "workers_cpu_s": np.array(workers),
            "received_mb": np.array([self.network.received_mb(host) for host in range(self.n_workers + 1)]),
        }

    def train(self, w: Workload, rounds: int, model: Path) -> dict[str, Any]:
        before = self.counters() | self.meters()
        settings = ["--label", 0, "--head", w.task, "--max-depth", DEPTH, "--rounds", rounds, "--model", model]
        self.run("train", "--holders", self.n_workers, "--quiet", *settings)
        after = self.meters() | self.counters()
        return {name: after[name] - before[name] for name in after}


@contextlib.contextmanager
def cluster_on(network: Switch, w: Workload, folder: Path, args: argparse.Namespace) -> Iterator[Cluster]:
    cluster, quiet = Cluster(network, []), ("--log-level", "error")
    count = cluster.n_workers
    try:
        # Hundreds of workers on a few cores must not be taken for lost.
        options = ["--state", folder / "state", "--listen", cluster.endpoint, "--lease", 600, *quiet]
        options += ["--reducers", args.reducers] if args.reducers else []
        coordinator = cluster.start(count, "coordinator", *options)
        assert coordinator.stdout and coordinator.stdout.readline()
        for host in range(count):
            options = ["--coordinator", cluster.endpoint, "--threads", 1, "--part", f"{host:04}", *quiet]
            for option, x, y in [("--data", w.x, w.y), *([("--valid", w.x_test, w.y_test)] * args.valid)]:
                np.save(path := folder / f"{host}{option}.npy", np.column_stack([y[host::count], x[host::count]]))
                options += [option, path]
            cluster.start(host, "worker", *options)
        yield cluster
    finally:
        for process in reversed(cluster.processes):
            process.kill()
            process.communicate()


def measure_round(w: Workload, n_hosts: int, args: argparse.Namespace) -> dict[str, Any]:
    n_rounds = args.rounds - SHORT_ROUNDS
    with switch(n_hosts + 1, args.rate) as network, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["SG_KEY_FILE"] = str(folder / "cluster.key")
        with cluster_on(network, w, folder, args) as cluster:
            cluster.train(w, 1, folder / "model.json")
            if args.reducers == 1:
                cluster.let_messages_queue()
            short, long = (cluster.train(w, n, folder / "model.json") for n in (SHORT_ROUNDS, args.rounds))
        figures = {name: (long[name] - short[name]) / n_rounds for name in long}
        if args.peer:
            peer = CONTENDERS["lightgbm"]
            jobs = [measure.together(peer, replace(w, rounds=n), n_hosts, network) for n in (1, 1 + args.peer)]
            figures["lightgbm_seconds"] = (jobs[1]["train_s"] - jobs[0]["train_s"]) / args.peer
    received, workers = figures.pop("received_mb"), figures.pop("workers_cpu_s")
    extra = workers[received[:-1].argmax()] - np.median(workers, axis=0)
    figures |= {"reducer_zeromq_cpu_s": extra[0], "reducer_other_cpu_s": extra[1]}
    return figures | {"coordinator_mb": received[-1], "busiest_mb": received.max(), "all_mb": received.sum()}


def describe(run: dict[str, Any]) -> list[str]:
    peer_s = run.get("lightgbm_seconds", np.nan)
    figures = [run["seconds"], peer_s, peer_s / run["seconds"], run["all_mb"], 1000 * run["coordinator_cpu_s"]]
    shares = [f"{run[name] / run['all_mb']:.1%}" for name in ("coordinator_mb", "busiest_mb")]
    return [f"`{run['case']}`", str(run["hosts"]), *map(text, figures), *shares]


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("case", choices=("dense", "wide", "classes-100", "narrow"))
    cli.add_argument("--hosts", type=int, nargs="+", default=[16])
    cli.add_argument("--rate", help="of every link, each way, such as 100mbit")
    cli.add_argument("--peer", type=int, metavar="ROUNDS", help="time so many of LightGBM's on the same hosts")
    cli.add_argument("--valid", action="store_true", help="score a validation set in each round")
    cli.add_argument("--reducers", type=int, help="in place of the coordinator's choice")
    cli.add_argument("--rounds", type=int, default=10)
    cli.add_argument("--seed", type=int, default=0)
    cli.add_argument("--json", type=Path, default=binding.BUILD / "hosts.jsonl", help="where runs are added")
    args = cli.parse_args()
    w, runs = CASES[args.case](args.seed, 1), []
    common = {name: getattr(args, name) for name in ("case", "rate", "valid", "reducers")}
    common |= {"rows": len(w.y), "features": w.x.shape[1]}
    for n_hosts in args.hosts:
        runs.append(common | {"hosts": n_hosts} | measure_round(w, n_hosts, args))
        with args.json.open("a") as saved:
            print(json.dumps(runs[-1]), file=saved)
    titles = ["Workload", "Hosts", "Seconds", "LightGBM", "Ratio", "Traffic, MB", "Coordinator's CPU, ms"]
    print_table([*titles, "Into the coordinator", "Into the busiest link"], map(describe, runs))


if __name__ == "__main__":
    main()
