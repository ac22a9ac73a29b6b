"""Idle workers read a large table for the process that submits it."""

import random
import re
import signal
from pathlib import Path

import pytest
from harness import Cluster

# A shell's counts include those of the commands that it has run.
COUNTED = ("sh", "-c", '"$@" && cat /proc/$$/io >&2', "sh")
N_BYTES = 34 << 20


@pytest.fixture
def table():
    draw = random.Random(1)
    rows = "".join(f"{draw.randrange(2)},{draw.random()},{'x' * draw.randrange(2000)}\n" for _ in range(500))
    Path("data").mkdir()
    Path("data/rows.csv").write_text("y,x,note\n" + rows * (N_BYTES // len(rows)))
    return "data/rows.csv", "--label", "y", "--ignore", "note", "--rounds", 1


def submit(cluster, table):
    """The job's id, and the share of the table that the submitting process read."""
    cluster.prefix = COUNTED
    done = cluster.run("train", *table, "--detach", "--json")
    cluster.prefix = ()
    job_id = re.search(r'"id": ?"(\w+)"', done.stdout)[1]
    return job_id, int(re.search(r"rchar: (\d+)", done.stderr)[1]) / N_BYTES


def bytes_read(worker):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{worker.pid}/io").read_text())[1])


def test_the_job_is_the_same_whoever_reads_it(table):
    cluster = Cluster()
    job_id, share = submit(cluster, table)
    assert share > 0.9
    cluster.run("job", "cancel", job_id)
    cluster.run("job", "remove", job_id)

    frozen, _ = cluster.add_worker(), cluster.add_worker()
    cluster.wait_for_workers(2)
    frozen.signal(signal.SIGSTOP)
    same_id, share = submit(cluster, table)
    frozen.signal(signal.SIGCONT)
    assert same_id == job_id and share < 0.1
    cluster.wait_for_job(job_id, lambda job: job["state"] == "succeeded")

    with open(table[0], "r+") as file:
        file.seek(N_BYTES // 2)
        file.readline()
        file.seek(file.tell())
        file.write("7")
    other_id, share = submit(cluster, table)
    assert other_id != job_id and share < 0.1


def test_workers_read_nothing_outside_the_data_root(table):
    Path("elsewhere").mkdir()
    cluster = Cluster("--data-root", "elsewhere", n_workers=1)
    before = bytes_read(cluster.workers[0])
    assert "--data-root" in cluster.run("train", *table, "--detach", code=None).stderr
    assert bytes_read(cluster.workers[0]) - before < N_BYTES / 100
