"""Workers and coordinators that die, freeze, leave and come late: the same model, and a log that says why."""

import functools
import re
import signal
from pathlib import Path

import pytest
from harness import Cluster, Process, train
from tables import SAMPLING, make_rows, split, write_parts

JOB = ("data", "--label", "y", "--rounds", 250, "--max-depth", 3, *SAMPLING)
LONG_LEASE = ("--lease", 600)  # So that only what the test does can lose a worker.


@functools.cache
def undisturbed_model():
    return train(*JOB)


@pytest.fixture
def expected():
    write_parts("data", split(make_rows(4000), 8))
    return undisturbed_model()


def past_round(number):
    return lambda status: status["round"] >= number


def assert_named_as_lost(cluster, worker):
    assert re.search(f"warning: .*{worker.name}", cluster.coordinator.log)


def test_a_killed_worker_returns_under_a_new_address(expected):
    cluster = Cluster(*LONG_LEASE, n_workers=2)
    job = cluster.submit(*JOB)
    with cluster.paused(job, past_round(5)):
        victim = cluster.workers.pop()
        victim.kill()
    with cluster.paused(job, lambda status: status["workers"] == 1):
        cluster.add_worker("--name", victim.name)
    with cluster.paused(job, lambda status: status["workers"] == 2):
        assert_named_as_lost(cluster, victim)
    assert cluster.model(job) == expected


def test_a_frozen_worker_thaws_after_its_shards_moved(expected):
    cluster = Cluster("--lease", 1, n_workers=2)
    job = cluster.submit(*JOB)
    with cluster.paused(job, past_round(5)) as before:
        victim = cluster.workers.pop()
    with cluster.paused(job, past_round(before["round"] + 5)):
        assert_named_as_lost(cluster, victim)
        cluster.workers.append(victim)
    assert cluster.model(job) == expected
    cluster.wait_for_workers(2)


def test_a_second_worker_dies_during_the_recovery(expected):
    cluster = Cluster(*LONG_LEASE, n_workers=3)
    job = cluster.submit(*JOB)
    with cluster.paused(job, lambda status: status["round"] >= 5 and status["workers"] == 3):
        first, second = cluster.workers[:2]
        first.kill()
        # The others are frozen, so the recovery has begun and cannot end.
        cluster.wait_for_workers(2)
        second.kill()
    assert cluster.model(job) == expected
    assert_named_as_lost(cluster, first)
    assert_named_as_lost(cluster, second)


def test_with_no_worker_left_the_job_says_what_it_waits_for(expected):
    cluster = Cluster(*LONG_LEASE, n_workers=1)
    job = cluster.submit(*JOB)
    with cluster.paused(job, past_round(5)):
        cluster.workers.pop().kill()
    follower = Process("job", "wait", job, *cluster.address)
    follower.wait_for_log("waiting for")
    assert "worker" in cluster.job(job)["waiting_for"]
    cluster.add_worker()
    follower.finish()
    assert cluster.model(job) == expected


def test_sigterm_drains_a_worker_without_waiting_for_its_lease(expected):
    cluster = Cluster(*LONG_LEASE, n_workers=2)
    job = cluster.submit(*JOB)
    with cluster.paused(job, past_round(5)):
        cluster.workers[0].signal(signal.SIGTERM)
    cluster.workers[0].finish()
    assert cluster.model(job) == expected
    assert "warning" not in cluster.coordinator.log


def test_the_coordinator_is_killed_while_train_follows(expected):
    cluster = Cluster(*LONG_LEASE, "--checkpoint", 0.01, n_workers=2)
    job = cluster.submit(*JOB)
    with cluster.paused(job, lambda status: status["durable_round"] >= 10) as before:
        follower = Process("train", *JOB, "--model", "m.json", *cluster.address)
        follower.wait_for_log("round ")
        cluster.coordinator.kill()
        follower.wait_for_log("waiting for the coordinator")
        cluster.start_coordinator()
    follower.finish()
    assert Path("m.json").read_bytes() == expected
    assert cluster.job(job)["resumed_round"] >= before["durable_round"]
    assert all(worker.running for worker in cluster.workers)


def test_a_finished_job_survives_a_restart(expected):
    cluster = Cluster(n_workers=1)
    job = cluster.submit(*JOB)
    cluster.run("job", "wait", job)
    cluster.workers.pop().kill()
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert cluster.model(job) == expected


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("leaver", ["worker", "coordinator"])
@pytest.mark.usefixtures("expected")
def test_a_process_exits_though_its_peers_are_gone(leaver, fault):
    cluster = Cluster(*LONG_LEASE, n_workers=1)
    process, peer = cluster.workers[0], cluster.coordinator
    if leaver == "coordinator":
        process, peer = peer, process
    with cluster.paused(cluster.submit(*JOB), past_round(5)):
        cluster.workers = [process]
        peer.signal(fault)
    process.signal(signal.SIGTERM)
    process.finish(timeout_s=20)
