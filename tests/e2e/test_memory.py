"""The memory plan against the memory that processes really take."""

import gzip
import random
import re
from pathlib import Path

import pytest
from harness import Cluster, in_namespaces, run, run_json
from memory_sweep import Shape, draw_shape, needs_real_memory, offer, peak_mb, sweep, write_data

MB = 1 << 20

pytestmark = needs_real_memory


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


@pytest.mark.parametrize("n_workers", [1, 2])
def test_depth_20_on_wide_data_stays_within_the_budget(n_workers):
    """A histogram takes 1.2 MB, so those of the tree's nodes would take over 2 GB."""
    job = write_noise(6000, 300)
    cluster = Cluster()
    workers = [cluster.add_worker("--memory-mb", 100) for _ in range(n_workers)]
    cluster.wait_for_workers(n_workers)
    cluster.run("train", *job, "--max-depth", 20, "--model", "m.json")
    assert run_json("inspect", "m.json")["n_leaves"] > 1000
    assert max(map(peak_mb, (*workers, cluster.coordinator))) < 100


SHAPES = [
    Shape(n_rows=200, n_numbers=1000, options=("--max-depth", 3)),
    Shape(n_rows=20_000, n_classes=100, options=("--max-depth", 2)),
    Shape(n_rows=1000, n_numbers=10_000, n_entries=50, n_threads=16),
    *(draw_shape(seed, n_values=300_000) for seed in (1, 2)),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_workers_stay_within_their_limit_and_jobs_ask_for_little_more(shape):
    runs = sweep(shape)
    assert all(peak <= limit for limit, peak in runs), runs
    # Each thread is allowed for, though a small table uses only those that pay.
    assert runs[-2][0] < 4 * runs[-1][1] + 6 * (shape.n_threads - 1), runs


def test_ten_thousand_small_files_fit_in_50_mb():
    shape = Shape(n_rows=100_000, n_files=10_000)
    peak, status = offer(shape, write_data(shape), 50)
    assert status["state"] == "succeeded"
    assert peak < 50


def test_a_worker_gives_up_what_no_estimate_foresaw():
    """Each row has words of its own, and their counts go to no scratch file."""
    rows = "".join(f"{i % 2},{i % 3}{f',w{i}' * 8}\n" for i in range(200_000))
    Path("rows.csv.gz").write_bytes(gzip.compress(rows.encode(), 1))
    cluster = Cluster()
    small = cluster.add_worker("--memory-mb", 40)
    job_id = cluster.submit("rows.csv.gz", "--label", 0, "--head", "squared", "--rounds", 1)
    cluster.coordinator.wait_for_log("came near its 40 MB")
    assert peak_mb(small) < 50  # A dictionary doubles in one go.
    small.kill()
    cluster.add_worker("--memory-mb", 200)
    cluster.model(job_id)


def test_many_workers_that_share_a_machine_all_get_shards():
    cluster = Cluster(n_workers=40)
    cluster.model(cluster.submit(*write_data(Shape(n_rows=400, n_files=40))))
    assert all(worker["steps"] for worker in cluster.ask("status")["workers"])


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
    limit_mb = int(int(re.search(r"needs about (\d+) MB", status["waiting_for"])[1]) / 0.75)
    worker = cluster.add_worker(prefix=under_cgroup_limit(version, limit_mb))
    cluster.model(job_id)
    assert limit_mb / 2 < peak_mb(worker) < limit_mb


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
