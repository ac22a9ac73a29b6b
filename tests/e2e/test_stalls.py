"""A mount that stops answering, under the coordinator or under one worker, holds up nothing else."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Cluster, Process, train, wait_until
from tables import make_rows, split, write_parts

SETTINGS = ("--label", "y", "--rounds", 5)
LEASE = ("--lease", 0.5)  # A step is overdue after two.


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "dead_mount.so"
    source = Path(__file__).with_name("dead_mount.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", path, source, "-ldl"], check=True)
    return path


@pytest.fixture
def mounted(library):
    """The environment of a process for which the folder `mount` can stall."""
    write_parts("mount", split(make_rows(600), 4))
    write_parts("local", split(make_rows(600, seed=1), 4))
    return {"LD_PRELOAD": str(library), "MOUNT": str(Path("mount").resolve())}


def start_under(environment, *options):
    cluster = Cluster(*options, prefix=("env", *(f"{name}={value}" for name, value in environment.items())))
    cluster.prefix = ()
    return cluster


def wait_for_problem(cluster, words):
    def is_reported():
        status = Process("status", *cluster.address)
        return status.popen.wait() == 1 and words in status.output

    wait_until(is_reported, lambda: f"{words!r} in the status:\n{cluster.coordinator.log}")


def assert_serves_and_stops(cluster):
    cluster.run("stats", "create", "sums", "--kind", "scalar")
    assert train("local", *SETTINGS, *cluster.address) == train("local", *SETTINGS)
    cluster.run("status")
    cluster.coordinator.signal(signal.SIGTERM)
    cluster.coordinator.finish()


def test_the_coordinator_stalls_on_a_shard_that_it_is_to_send(mounted):
    cluster = start_under(mounted, *LEASE)
    # With the slash, no file makes this one stall.
    cluster.add_worker(env=mounted | {"MOUNT_IS_ABSENT": "1", "MOUNT": mounted["MOUNT"] + "/"})
    Path("mount.open").touch()
    job = cluster.submit("mount", *SETTINGS)
    wait_for_problem(cluster, ".csv, which has stalled")
    assert cluster.ask("job", "cancel", job)["state"] == "cancelled"
    assert_serves_and_stops(cluster)


def test_the_coordinator_stalls_on_the_paths_of_a_submission(mounted):
    cluster = start_under(mounted)
    cluster.add_worker()
    Path("mount.realpath").touch()
    Process("train", "mount", *SETTINGS, *cluster.address, "--detach")
    cluster.coordinator.wait_for_log("stalled in realpath")
    assert_serves_and_stops(cluster)


def test_the_coordinator_stalls_on_its_key_file(mounted):
    cluster = start_under(mounted | {"MOUNT": os.environ["SG_KEY_FILE"]})
    cluster.add_worker()
    Path(os.environ["SG_KEY_FILE"] + ".open").touch()
    cluster.coordinator.wait_for_log("stalled in open")
    assert_serves_and_stops(cluster)


def test_a_hung_worker_is_reported_then_replaced_and_can_be_stopped(mounted):
    cluster = Cluster(*LEASE)
    Path("mount.open").touch()
    hung = cluster.add_worker(env=mounted)
    job = cluster.submit("mount", *SETTINGS)
    wait_for_problem(cluster, f"worker {hung.name}, whose step is overdue")
    cluster.add_worker()
    assert cluster.model(job) == train("mount", *SETTINGS)
    assert "overdue, and perhaps hung" in cluster.run("status").stdout
    hung.signal(signal.SIGTERM)
    assert_serves_and_stops(cluster)
    hung.finish()
