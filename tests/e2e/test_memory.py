"""The memory plan against the memory that processes really take."""

import random
import re
from pathlib import Path

import pytest
from harness import EXECUTABLE, Cluster, in_namespaces, run, run_json

MB = 1 << 20
PROGRAM_MB = 20  # Code and libraries, which the kernel can drop under pressure.

pytestmark = pytest.mark.skipif(
    re.search(b"__[at]san_init", Path(EXECUTABLE).read_bytes()) is not None, reason="a sanitizer takes memory"
)


def write_noise(n_rows, n_features):
    """Random bytes, and a random label in the first column, so that trees grow until the rows run out."""
    draw = random.Random(1)
    cells = [str(i) for i in range(256)]
    with open("noise.csv", "w") as file:
        print("y", *(f"x{i}" for i in range(n_features)), sep=",", file=file)
        file.writelines(
            f"{draw.random():.4f},{','.join(map(cells.__getitem__, draw.randbytes(n_features)))}\n"
            for _ in range(n_rows)
        )
    return "noise.csv", "--label", "y", "--rounds", 1


def peak_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / MB


@pytest.mark.parametrize("n_workers", [1, 2])
def test_depth_20_on_wide_data_stays_within_the_budget(n_workers):
    """A histogram takes 1.2 MB, so those of the tree's nodes would take over 2 GB."""
    job = write_noise(6000, 300)
    cluster = Cluster()
    workers = [cluster.add_worker("--memory-mb", 100) for _ in range(n_workers)]
    cluster.wait_for_workers(n_workers)
    cluster.run("train", *job, "--max-depth", 20, "--model", "m.json")
    assert run_json("inspect", "m.json")["n_leaves"] > 1000
    assert max(map(peak_mb, (*workers, cluster.coordinator))) < 100 + PROGRAM_MB


def write_sparse(n_rows, n_features):
    """The label is the first feature, so that trees are full and every thread gets nodes."""
    draw = random.Random(1)
    with open("sparse.svm", "w") as file:
        for _ in range(n_rows):
            entries = (f"{f + 2}:{draw.random():.3f}" for f in sorted(draw.sample(range(n_features), 100)))
            label = draw.random()
            print(f"{label:.4f} 1:{label:.4f}", *entries, file=file)
    return "sparse.svm", "--rounds", 1


def finish_in_least_memory(cluster, job_id, *options):
    """Offers ever larger workers, each with what the job asks for. Returns the last one's limit, and that worker."""
    limit_mb = 1
    while True:
        worker = cluster.add_worker("--memory-mb", limit_mb, *options)
        refusal = f"have {limit_mb} MB"
        status = cluster.wait_for_job(
            job_id, lambda now, refusal=refusal: now["state"] == "succeeded" or refusal in now.get("waiting_for", "")
        )
        if status["state"] == "succeeded":
            return limit_mb, worker
        worker.kill()
        limit_mb = int(re.search(r"needs about (\d+) MB", status["waiting_for"])[1]) + 1


def test_many_threads_on_sparse_data_fit_in_what_the_job_asks_for():
    """Each thread has a histogram of 7 MB."""
    cluster = Cluster()
    job_id = cluster.submit(*write_sparse(4000, 20_000), "--max-depth", 8, "--l2", 0)
    limit_mb, worker = finish_in_least_memory(cluster, job_id, "--threads", 32)
    assert limit_mb > 32 * 7
    assert peak_mb(worker) < limit_mb + PROGRAM_MB


def test_a_job_does_not_ask_for_a_batch_of_histograms():
    """Those of a batch would take 64 MB."""
    cluster = Cluster()
    job_id = cluster.submit(*write_noise(6000, 300), "--max-depth", 20)
    limit_mb, worker = finish_in_least_memory(cluster, job_id)
    assert peak_mb(worker) - PROGRAM_MB < limit_mb < 40


def under_cgroup_limit(version, limit_mb, group="cgroup"):
    """A prefix for a process that sees this limit in a file system of its own. Nothing enforces it."""
    name = "memory.max" if version == 2 else "memory/memory.limit_in_bytes"
    if not re.search("^0::" if version == 2 else ":memory:", Path("/proc/self/cgroup").read_text(), re.MULTILINE):
        pytest.skip(f"needs cgroups of version {version}")
    Path(group, "memory").mkdir(parents=True, exist_ok=True)
    Path(group, name).write_text(f"{limit_mb * MB}\n")
    return in_namespaces("--mount", script=f"mount --rbind {group} /sys/fs/cgroup")


@pytest.mark.parametrize("version", [1, 2])
def test_a_job_waits_under_a_cgroup_limit_and_fits_in_what_it_asks_for(version):
    job = (*write_noise(200_000, 50), "--max-depth", 2)
    refusal = run("train", *job, "--model", "m.json", prefix=under_cgroup_limit(version, 10), code=1).stderr
    assert re.search("does not fit.* have 9 MB", refusal)
    cluster = Cluster()
    small = cluster.add_worker(prefix=under_cgroup_limit(version, 10))
    job_id = cluster.submit(*job)
    status = cluster.wait_for_job(job_id, lambda status: "memory" in status.get("waiting_for", ""))
    small.kill()
    limit_mb = int(int(re.search(r"needs about (\d+) MB", status["waiting_for"])[1]) / 0.85)
    worker = cluster.add_worker(prefix=under_cgroup_limit(version, limit_mb))
    cluster.model(job_id)
    assert limit_mb / 2 < peak_mb(worker) < limit_mb + PROGRAM_MB


def test_containers_with_one_host_name_and_equal_limits_have_a_limit_each():
    cluster = Cluster()
    job_id = cluster.submit(*write_noise(200_000, 50), "--max-depth", 2)

    def wait_for_memory(total_mb):
        for worker in cluster.workers:
            cluster.coordinator.wait_for_log(f"{worker.name} joined")
        cluster.wait_for_job(job_id, lambda status: f"have {total_mb} MB" in status.get("waiting_for", ""))

    for _ in range(2):
        cluster.add_worker(prefix=under_cgroup_limit(2, 10, "one"))
    wait_for_memory(9)
    cluster.add_worker(prefix=under_cgroup_limit(2, 10, "another"))
    wait_for_memory(18)
