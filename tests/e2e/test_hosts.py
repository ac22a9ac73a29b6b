"""Containers, and hosts that have only IPv6 addresses."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Cluster, Process, in_namespaces, run, run_json, wait_until

BIG = "x" * 300_000  # More than a pipe holds, so a backup into one stops half way.


@pytest.fixture
def as_pid_1():
    return in_namespaces("--pid", "--fork", "--kill-child")


@pytest.fixture
def cluster(as_pid_1):
    """A coordinator that is process 1 of its container, and has read its store at its start."""
    cluster = Cluster(prefix=as_pid_1)
    cluster.prefix = ()
    cluster.run("param", "put", "big", input=BIG)
    return cluster


def stalled_backup(cluster, prefix):
    backup = Process("store", "backup", cluster.state, "-", prefix=prefix, stdout=subprocess.PIPE)
    start = os.read(backup.popen.stdout.fileno(), 8192)
    assert start, backup.log
    return backup, start


def rewrite(cluster, n_times):
    for i in range(n_times):
        cluster.run("param", "put", "big", input=BIG + str(i))
    return (cluster.state / "data.mdb").stat().st_size


def test_a_backup_as_process_1_holds_its_commit_through_writes_and_a_restart(cluster, as_pid_1):
    assert run_json("store", "verify", cluster.state, prefix=as_pid_1)["ok"]
    cluster.run("param", "put", "later", input=BIG)
    backup, start = stalled_backup(cluster, as_pid_1)
    verify = Process("store", "verify", cluster.state, prefix=as_pid_1)
    verify.wait_for_log("waiting for a reader")
    os.kill(cluster.coordinator.children()[0], signal.SIGTERM)
    cluster.coordinator.finish()
    cluster.prefix = as_pid_1
    cluster.start_coordinator()
    cluster.run("param", "delete", "later")
    rewrite(cluster, 6)
    Path("backup").write_bytes(start + backup.popen.stdout.read())
    backup.finish()
    verify.finish()
    run("store", "restore", "restored", "backup")
    restored = Cluster(state="restored")
    assert restored.run("param", "get", "big").stdout == restored.run("param", "get", "later").stdout == BIG


def test_a_killed_backup_with_the_coordinators_id_does_not_make_the_store_grow(cluster, as_pid_1):
    backup, _ = stalled_backup(cluster, as_pid_1)
    os.kill(backup.children()[0], signal.SIGKILL)
    wait_until(lambda: not backup.running, "the backup's end")
    assert rewrite(cluster, 30) < 15 * len(BIG)


@pytest.mark.parametrize(
    ("listen", "name", "bound"),
    [("six", "six", "[::1]"), ("[::]", "six", "[::]"), ("[::]", "both", "[::]"), ("both", "both", "127.0.0.1")],
)
def test_names_with_ipv6_addresses(listen, name, bound):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    Path("hosts").write_text("::1 six both\n127.0.0.1 localhost both\n")
    inside = in_namespaces("--net", "--mount", script="mount --bind hosts /etc/hosts; ip link set lo up")
    options = ("--state", "state", "--listen", f"{listen}:7447", "--http", f"{name}:7448")
    coordinator = Process("coordinator", *options, prefix=inside)
    coordinator.wait_for_log(f"listening on tcp://{bound}:7447")
    assert f"http://{name}:7448/" in coordinator.log
    beside = ("nsenter", f"--target={coordinator.pid}", "--user", "--net", "--mount", "--preserve-credentials", "--wd")
    Process("worker", "--coordinator", f"{name}:7447", prefix=beside)
    coordinator.wait_for_log("joined")
    status = run("status", "--coordinator", f"{name}:7447", "--json", prefix=beside).stdout
    assert len(json.loads(status)["workers"]) == 1
