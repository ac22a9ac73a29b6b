"""Running out of file descriptors, or of memory for statistics, is said clearly and ends no coordinator."""

import os
import socket
import urllib.error
import urllib.request

import pytest
from harness import ROOT, Cluster, free_endpoint, run, train, wait_until

TRAIN = (ROOT / "examples" / "penguins.csv", "--label", "species", "--rounds", 2)


def limited(limit):
    return ("prlimit", f"--nofile={limit}")


def health(address):
    try:
        return urllib.request.urlopen(f"http://{address}/healthz").read().decode()
    except urllib.error.HTTPError as error:
        return f"{error.code} {error.read().decode()}"


def test_too_many_workers_for_the_descriptors_are_refused():
    done = run("train", *TRAIN, "--workers", 60, "--model", "model.json", prefix=limited(64), code=1)
    assert "cannot start 60 workers: out of file descriptors" in done.stderr
    assert train(*TRAIN, "--workers", 3, prefix=limited("24:256")) == train(*TRAIN)


def test_no_limit_on_descriptors_aborts_a_start():
    for limit in range(6, 34, 2):
        run("train", *TRAIN, "--workers", 8, "--model", "model.json", prefix=limited(limit), code=1)
        run("status", "--coordinator", "ipc://absent", "--timeout", 0.01, prefix=limited(limit), code=1)


@pytest.mark.parametrize("kind", ["ipc", "tcp"])
def test_a_coordinator_without_descriptors_turns_clients_away(kind):
    path, http = f"{os.environ['TMPDIR']}/socket", free_endpoint().removeprefix("tcp://")
    cluster = Cluster("--http", http, endpoint=f"ipc://{path}" if kind == "ipc" else None, prefix=limited(64))

    def n_open():
        return len(os.listdir(f"/proc/{cluster.coordinator.pid}/fd"))

    def connect(count):
        target = path if kind == "ipc" else ("127.0.0.1", int(cluster.endpoint.rpartition(":")[2]))
        clients = [socket.socket(socket.AF_UNIX if kind == "ipc" else socket.AF_INET) for _ in range(count)]
        for client in clients:
            client.connect(target)
        return clients

    clients = connect(52 - n_open())
    wait_until(lambda: "503 the coordinator takes no more connections" in health(http), "bad health")
    worker = cluster.add_worker()
    worker.wait_for_log("out of file descriptors")
    clients += connect(40)
    wait_until(lambda: n_open() == 64 or not cluster.coordinator.running, "the last descriptor to go")
    for client in clients:
        client.close()
    cluster.wait_for_workers(1)
    wait_until(lambda: health(http) == "ok\n", "good health")


def test_full_memory_for_statistics_is_bad_health():
    http = free_endpoint().removeprefix("tcp://")
    cluster = Cluster("--http", http, "--stats-memory-mb", 1)
    cluster.run("param", "put", "huge", input="x" * 2**21, code=1)
    assert cluster.ask("status")["healthy"]  # That was only too large.
    for name in "abc":
        cluster.run("param", "put", name, input="x" * 300_000)
    assert "used up" in cluster.run("param", "put", "d", input="x" * 300_000, code=1).stderr
    assert "memory for statistics is full" in cluster.run("status", code=1).stdout
    wait_until(lambda: "503 the memory for statistics is full" in health(http), "bad health")
    cluster.run("param", "delete", "a")
    assert cluster.ask("status")["healthy"]
