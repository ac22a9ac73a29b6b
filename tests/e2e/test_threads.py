"""How many threads a process takes, and on which processors they may run."""

import os
from pathlib import Path

import pytest
from harness import Cluster, PacedRun, Process
from tables import make_rows, write_csv

PROCESSORS = sorted(os.sched_getaffinity(0))[:2]
CLEAN = ("taskset", "-c", ",".join(map(str, PROCESSORS)), "env", "-u", "SG_OVERSUBSCRIBE", "-u", "OMP_NUM_THREADS")
BINDINGS = ("OMP_PROC_BIND=true", "OMP_PROC_BIND=master", "OMP_PLACES=threads", f"GOMP_CPU_AFFINITY={CLEAN[2]}")

pytestmark = pytest.mark.skipif(len(PROCESSORS) < 2, reason="needs two processors")


def test_the_number_of_threads():
    cluster = Cluster()

    def count(variables, *options):
        name = f"worker-{len(cluster.ask('status')['workers'])}"
        Process("worker", *cluster.address, "--name", name, *options, prefix=(*CLEAN, *variables))
        cluster.coordinator.wait_for_log(f"{name} joined")
        return next(worker["threads"] for worker in cluster.ask("status")["workers"] if worker["name"] == name)

    n_processors = count(())  # A quota may allow only one.
    assert n_processors in (1, 2)
    assert count(("OMP_NUM_THREADS=1",)) == count(("OMP_NUM_THREADS=1,2",)) == 1
    assert count(("OMP_NUM_THREADS=1",), "--threads", 2) == n_processors
    assert count(("OMP_NUM_THREADS=64",)) == count(("OMP_NUM_THREADS=many",)) == n_processors
    assert count((), "--threads", 64) == n_processors
    assert count(("SG_OVERSUBSCRIBE=1",), "--threads", 64) == 64
    assert [count((binding,)) for binding in BINDINGS] == [n_processors] * len(BINDINGS)


@pytest.mark.parametrize("binding", BINDINGS)
def test_openmp_binds_no_thread_and_no_worker(binding):
    job = (write_csv("train.csv", make_rows(500)), "--label", "y", "--rounds", 1000, "--model", "m.json")
    process = PacedRun(*job, "--workers", 2, "--threads", 4, prefix=(*CLEAN, "SG_OVERSUBSCRIBE=1", binding))
    process.wait_for_round(3)
    pids = [process.pid, *process.children()]
    assert len(pids) == 3
    for thread in (thread for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir()):
        assert os.sched_getaffinity(int(thread.name)) == set(PROCESSORS)
