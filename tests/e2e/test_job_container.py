"""A job's model and metrics, read through the statistics server."""

import json
from pathlib import Path

import pytest
from harness import Cluster, Process, train, wait_until
from tables import make_rows, split, write_csv, write_parts

JOB = ("data", "--label", "y", "--valid", "valid.csv")


@pytest.fixture(autouse=True)
def data():
    write_parts("data", split(make_rows(1500), 3))
    write_csv("valid.csv", make_rows(300, seed=1))


def container(job):
    return ("--container", f"statgrove/job/{job}")


def restart(cluster):
    cluster.coordinator.kill()
    cluster.start_coordinator()


def test_a_round_that_was_shown_survives_a_crash():
    cluster = Cluster("--checkpoint", 3600)  # Only the reader makes the rounds durable.
    job = cluster.submit(*JOB, "--rounds", 100000)
    waiter = Process("param", "wait", "model", "--stamp", 3, "--output", "m.json", *container(job), *cluster.address)
    wait_until(lambda: cluster.status()["stats"]["waits"], "the wait")
    worker = cluster.add_worker()
    shown = int(waiter.finish().output)
    cluster.coordinator.kill()
    worker.kill()
    cluster.start_coordinator()
    assert cluster.ask("param", "get", "valid/logloss", *container(job))["stamp"] >= shown >= 3
    seen, alone = (json.loads(text) for text in (Path("m.json").read_bytes(), train(*JOB, "--rounds", shown)))
    assert seen["trees"] == alone["trees"]

    never = Process("param", "wait", "model", "--stamp", 100000, *container(job), *cluster.address)
    wait_until(lambda: cluster.status()["stats"]["waits"], "the wait")
    cluster.run("job", "cancel", job)
    wait_until(lambda: not never.running, "the end of the wait")
    assert "the job is over (cancelled)" in never.log


def test_a_finished_job_is_read_only_and_read_from_the_store_until_it_is_removed():
    cluster = Cluster(n_workers=2)
    job = cluster.submit(*JOB, "--rounds", 5)
    model = cluster.model(job)
    metrics = cluster.job(job)["metrics"]
    restart(cluster)
    assert cluster.run("param", "get", "model", *container(job)).stdout.encode() == model
    assert json.loads(cluster.run("param", "get", "metrics", *container(job)).stdout) == metrics
    restart(cluster)
    loss = cluster.ask("param", "wait", "valid/logloss", "--stamp", 5, *container(job))
    assert (loss["stamp"], loss["value"]) == (5, metrics["valid"]["logloss"])
    names = {f"{name}/{metric}" for name in metrics for metric in metrics[name]} | {"metrics", "model"}
    assert {entry["name"] for entry in cluster.ask("param", "list", *container(job))["entries"]} == names

    for write in (("put", "model", "--stamp", 9, "--input", "valid.csv"), ("delete", "--all")):
        assert "read-only" in cluster.run("param", *write, *container(job), code=1).stderr
    assert cluster.ask("status")["stats"]["memory_bytes"] == 0
    assert cluster.ask("param", "list")["entries"] == []
    cluster.run("job", "remove", job)
    assert cluster.ask("param", "list", *container(job))["entries"] == []
