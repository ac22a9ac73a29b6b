"""Data larger than the memory budget, which goes to scratch files."""

import os
import random
import sys
import time
from pathlib import Path

import pytest
from harness import Cluster, in_namespaces, run, train
from memory_sweep import needs_real_memory, peak_mb

pytestmark = needs_real_memory

N_ROWS, N_COLUMNS = 1_000_000, 29
# A child's peak starts at its parent's size, so a small parent goes between.
PRINT_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Random bytes, which take 120 MB as floats and 90 MB once they are binned."""
    path = tmp_path_factory.mktemp("scratch") / "rows.npy"
    header = str({"descr": "|u1", "fortran_order": False, "shape": (N_ROWS, N_COLUMNS)}).ljust(117) + "\n"
    path.write_bytes(b"\x93NUMPY\1\0v\0" + header.encode() + random.Random(1).randbytes(N_ROWS * N_COLUMNS))
    return path, "--label", 0, "--head", "squared", "--rounds", 3, "--max-depth", 2


@pytest.fixture(scope="module")
def reference(job):
    model = job[0].with_name("model.json")
    run("train", *job, "--model", model)
    return model.read_bytes()


def test_train_stays_within_its_budget(job, reference):
    done = run("train", *job, "--memory-mb", 64, "--model", "m.json", prefix=(sys.executable, "-Sc", PRINT_PEAK))
    assert int(done.stdout) / 1024 < 64
    assert Path("m.json").read_bytes() == reference


def test_a_survivor_goes_on_with_scratch_files(job, reference):
    os.link(job[0], "rows.npy")
    cluster = Cluster()
    lost, survivor = (cluster.add_worker("--memory-mb", 100, "--scratch", ".") for _ in range(2))
    cluster.wait_for_workers(2)

    def take_turns():
        """A step needs both workers, so the job cannot end before the fault."""
        for worker in (lost, survivor):
            worker.thaw()
            time.sleep(0.02)
            worker.freeze()

    take_turns()
    job_id = cluster.submit("rows.npy", *job[1:])
    cluster.wait_for_job(job_id, lambda status: status["round"] > 0, take_turns)
    assert "scratch files" not in cluster.coordinator.log
    lost.kill()
    survivor.thaw()
    assert cluster.model(job_id) == reference
    assert "scratch files" in cluster.coordinator.log
    assert peak_mb(survivor) < 100


def test_a_full_disk_stops_only_a_job_that_needs_it(job, reference):
    Path("small").mkdir()
    small_disk = in_namespaces("--mount", script="mount -t tmpfs -o size=20m none small")
    done = run("train", *job, "--memory-mb", 64, "--scratch", "small", "--model", "m.json", prefix=small_disk, code=1)
    assert "small is not on a disk" in done.stderr
    assert "scratch files in small: No space left on device" in done.stderr
    assert train(*job, "--scratch", "small", prefix=small_disk) == reference


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--scratch", "nowhere"), 1, "cannot make a scratch file in nowhere"),
        (("--scratch", "nowhere", "--workers", 2), 1, "cannot make a scratch file in nowhere"),
        (("--memory-mb", 20), 1, "MB more memory"),
        (("--memory-mb", 40, "--workers", 2), 1, "MB more memory"),
        (("--memory-mb", 100, "--coordinator", "ipc://socket"), 2, "give it to the workers"),
    ],
)
def test_what_cannot_work_is_refused_at_once(job, options, code, words):
    assert words in run("train", *job, *options, "--model", "m.json", code=code).stderr
