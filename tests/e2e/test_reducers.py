"""Workers that reduce for each other, over real sockets. SG_MANY_WORKERS sets the size of the largest cluster."""

import os
import random
import resource
import shutil
import socket
from pathlib import Path

import pytest
from harness import Cluster, Process, free_endpoint, run, run_json, train, wait_until
from namespaces import HUB_ADDRESS
from tables import SAMPLING, make_rows, split, write_csv, write_parts

N_MANY = int(os.environ.get("SG_MANY_WORKERS", "12"))
LEASE_S = 0.5


def reducers(cluster):
    return cluster.status()["reducers"]


def wait_for_reducers(cluster, count):
    wait_until(lambda: reducers(cluster)["ready"] >= count, lambda: f"{count} in {reducers(cluster)}")


def test_many_workers_reduce_with_no_option_and_give_the_model_of_one_process():
    parts = write_parts("data", split(make_rows(400 * N_MANY, "multiclass"), N_MANY))
    valid_parts = write_parts("valid", split(make_rows(100 * N_MANY, "multiclass", seed=1), N_MANY))
    settings = ("--label", "y", "--valid", "valid", "--rounds", 3, "--colsample-node", 0.8)
    cluster = Cluster("--lease", 600)
    for part, valid_part in zip(parts, valid_parts, strict=True):  # As holders, all of them get rows.
        cluster.add_worker("--data", part, "--valid", valid_part)
    cluster.wait_for_workers(N_MANY)
    wait_for_reducers(cluster, 2)
    together = run_json("train", "--holders", N_MANY, *settings, "--model", "together.json", *cluster.address)
    alone = run_json("train", "data", *settings, "--model", "alone.json")
    assert Path("together.json").read_bytes() == Path("alone.json").read_bytes()
    assert together["metrics"] == alone["metrics"]
    assert reducers(cluster)["steps"] > 0
    wait_until(lambda: all(worker["bytes_to_workers"] for worker in cluster.status()["workers"]), "their reports")
    link = reducers(cluster)["busiest_link"]
    assert link["coordinator_bytes"] <= link["bytes"] < link["all_bytes"] / 2
    assert "busiest link: into " in cluster.run("status").stdout


def test_each_kind_of_step_gives_the_same_through_reducers():
    cluster = Cluster("--reducers", 3, n_workers=4)
    wait_for_reducers(cluster, 3)
    constraints = ("--monotone", "main=1", "--interaction", "main,other,town", "--interaction", "patchy,colour")
    for task, *options in [
        ("binary", *constraints, *SAMPLING, "--valid-fraction", 0.2),
        ("regression", "--head", "absolute", "--max-leaves", 12),
        ("multiclass", "--leaves", "diagonal"),
        ("multiclass", "--leaves", "full"),
    ]:
        rows = make_rows(4000, task)
        for row in rows:  # As float32 these are all one number.
            row["count"] += 2**40
        write_parts(task, split(rows, 8))
        settings = (task, "--label", "y", "--weight", "w", "--rounds", 4, *options)
        before = reducers(cluster)["steps"]
        assert train(*settings, *cluster.address) == train(*settings)
        assert reducers(cluster)["steps"] > before + 8


def test_a_worker_listens_where_it_reaches_the_coordinator_unless_told_otherwise():
    cluster = Cluster("--reducers", 4)
    port, other_port = (int(free_endpoint().rpartition(":")[2]) for _ in range(2))
    told = [
        (),
        ("--listen", port, "--advertise", "localhost"),
        ("--listen", "none"),
        ("--listen", f"127.0.0.2:{other_port}"),
    ]
    workers = [cluster.add_worker(*options) for options in told]
    cluster.wait_for_workers(4)
    wait_for_reducers(cluster, 3)
    addresses = {worker["name"]: worker["address"] for worker in cluster.status()["workers"]}
    free, *fixed = (addresses[worker.name] for worker in workers)
    assert fixed == [f"tcp://localhost:{port}", None, f"tcp://127.0.0.2:{other_port}"]
    assert free.startswith("tcp://127.0.0.1:")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", int(free.rpartition(":")[2])))

    run("keygen", "--key-file", "other.key")
    assert "cluster key" in run("status", "--coordinator", free, "--key-file", "other.key", code=None).stderr
    workers[0].wait_for_log("cluster key is missing or wrong")
    assert "--listen" in Process("worker", *cluster.address, "--listen", port).finish(code=1).log
    assert "PORT, HOST or HOST:PORT" in run("worker", "--advertise", "a b:70000", code=2).stderr


def test_a_step_that_its_reducers_could_not_hold_goes_to_the_coordinator():
    draw = random.Random(0).randrange
    rows = [{"y": f"class {draw(12)}", **{f"x{i}": draw(999) for i in range(300)}} for _ in range(1200)]
    for i, part in enumerate(split(rows, 12)):
        write_csv(f"data/{i}.csv", part, list(rows[0]))
    cluster = Cluster("--reducers", 1, "--lease", 600)
    for _ in range(12):
        cluster.add_worker("--memory-mb", 64)
    cluster.wait_for_workers(12)
    wait_for_reducers(cluster, 1)
    train("data", "--label", "y", "--rounds", 1, "--max-depth", 4, "--min-child-weight", 0, *cluster.address)
    assert reducers(cluster)["steps"] > 0
    assert reducers(cluster)["busiest_link"]["coordinator_bytes"] > 4 << 20


def test_links_leave_a_worker_the_descriptors_for_its_data():
    write_parts("data", split(make_rows(1200), 12))
    cluster = Cluster("--reducers", 6, "--lease", 600, n_workers=1)
    (short,) = cluster.workers
    limit = len(os.listdir(f"/proc/{short.pid}/fd")) + 24
    resource.prlimit(short.pid, resource.RLIMIT_NOFILE, (limit, limit))
    for _ in range(5):
        cluster.add_worker()
    short.wait_for_log("stopped listening for other workers: out of file descriptors")
    cluster.wait_for_workers(6)
    settings = ("data", "--label", "y", "--rounds", 2)
    assert train(*settings, *cluster.address) == train(*settings)
    assert len(os.listdir(f"/proc/{short.pid}/fd")) <= limit - 16
    assert short.log.count("cannot dial") == 1


def test_a_link_outlasts_a_reducer_that_takes_up_a_new_key_late():
    run("keygen")
    run("keygen", "--rotate")
    shutil.copy("cluster.key", "late.key")
    run("keygen", "--retire")
    cluster = Cluster("--reducers", 2, "--lease", 600)
    cluster.add_worker("--key-file", "late.key")
    other = cluster.add_worker()
    other.wait_for_log("its key is another")
    run("keygen", "--retire", "--key-file", "late.key")
    wait_for_reducers(cluster, 2)


def test_a_firewall_between_workers_leaves_the_job_to_the_coordinator(network):
    hub, hosts = network
    write_parts("data", split(make_rows(3000), 6))
    settings = ("data", "--label", "y", "--rounds", 400, "--max-depth", 3)
    cluster = Cluster("--reducers", 3, "--lease", LEASE_S, endpoint=f"tcp://{HUB_ADDRESS}:7447", prefix=hub.prefix)
    for host in hosts:
        cluster.add_worker(prefix=host.prefix)
    wait_for_reducers(cluster, 3)

    job = cluster.submit(*settings)
    cluster.wait_for_job(job, lambda status: status["round"] >= 1)
    hosts[0].run(f"nft add rule netfaults in ip saddr != {HUB_ADDRESS} drop")
    wait_until(
        lambda: reducers(cluster)["through_coordinator"], lambda: f"the status to say so:\n{cluster.coordinator.log}"
    )
    assert "workers cannot reach each other" in cluster.run("status", code=None).stdout
    assert cluster.model(job) == train(*settings)

    hosts[0].run("nft flush table netfaults")
    wait_for_reducers(cluster, 1)
