"""`train --launcher` with each rank in a network namespace, under a host name of its own."""

import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import train
from ranks import (
    COMMAND,
    LONG_COMMAND,
    LONG_JOB,
    SHORT_COMMAND,
    SHORT_JOB,
    Step,
    finish,
    kill,
    model,
    network,
    wait_for_card,
    write_data,
)


@pytest.fixture
def net():
    write_data()
    with network() as made:
        yield made


def three_hosts(net):
    """Each has a bridge for containers, at the same address everywhere, and a network that only it is on."""
    hosts = [net.add_host(name) for name in ("ash", "birch", "cedar")]
    for number, host in enumerate(hosts, 1):
        net.connect("docker0", {host: "172.17.0.1/16"})
        net.connect("mgmt0", {host: f"10.9.0.{number}/24"})
    net.connect("eth0", {host: f"10.1.0.{number}/24" for number, host in enumerate(hosts, 1)})
    return hosts


def test_rank_0_moves_from_host_to_host(net):
    ash, birch, cedar = three_hosts(net)
    ranks = Step(3, *LONG_COMMAND, hosts=[ash, birch, cedar]).start_paced("--lease", 1)
    ranks[0].wait_for_saved(1)
    kill(ranks)
    while ranks[0].read_more():
        pass
    n_stale = int(re.findall(r"^round (\d+)/", ranks[0].log, re.M)[-1]) + 1
    assert [bool(list(host.disk.iterdir())) for host in (ash, birch, cedar)] == [True, False, False]

    ranks = Step(2, *LONG_COMMAND, hosts=[birch, cedar]).start_paced("--verbose")
    ranks[0].wait_for_round(n_stale + 1)
    ranks[0].signal(signal.SIGTERM)
    finish(ranks, 1)
    assert "rank 1 found rank 0 on birch, at 10.1.0.2" in ranks[1].log
    shutil.rmtree(birch.disk)

    # The store that the first attempt left on this host has n_stale rounds at most.
    assert Step(2, *LONG_COMMAND, hosts=[ash, cedar]).result()["resumed_round"] >= n_stale + 1
    assert model() == train(*LONG_JOB)


def test_the_fastest_link_comes_first(net):
    hosts = three_hosts(net)[:2]
    net.connect("ib0", {hosts[0]: "10.2.0.1/24", hosts[1]: "10.2.0.2/24"})
    for interface, speed in {"docker0": -1, "eth0": 1000, "ib0": 100000}.items():
        Path("links", interface).mkdir(parents=True)
        Path("links", interface, "speed").write_text(f"{speed}\n")
    subprocess.run([*hosts[0].prefix, "mount", "--bind", "links", "/sys/class/net"], check=True)
    step = Step(2, *SHORT_COMMAND, hosts=hosts)
    first = step.start(0)
    assert json.loads(wait_for_card().read_text())["addresses"] == ["10.2.0.1", "10.1.0.1", "172.17.0.1", "10.9.0.1"]
    finish([first, step.start(1)])


def test_an_interface_may_be_named(net):
    hosts = three_hosts(net)[:2]
    net.connect("ib0", {hosts[0]: "10.2.0.1/24", hosts[1]: "10.2.0.2/24"})
    step = Step(2, *SHORT_COMMAND, "--interface", "ib0", "--port", 7000, hosts=hosts)
    first = step.start(0)
    card = json.loads(wait_for_card().read_text())
    assert (card["host"], card["addresses"], card["port"]) == ("ash", ["10.2.0.1"], 7000)
    finish([first, step.start(1)])


def test_ranks_meet_over_ipv6(net):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    ash, birch = net.add_host("ash"), net.add_host("birch")
    net.connect("mgmt0", {ash: "10.9.0.1/24"})
    net.connect("eth0", {ash: "fd00::1/64", birch: "fd00::2/64"})
    assert "at [fd00::1]" in Step(2, *SHORT_COMMAND, hosts=[ash, birch]).run("--verbose")[1].log
    assert model() == train(*SHORT_JOB)


def test_a_rank_that_cannot_reach_rank_0_says_where_it_tried(net):
    step = Step(2, *SHORT_COMMAND, "--interface", "mgmt0", "--port", 7000, hosts=three_hosts(net))
    first = step.start(0)
    wait_for_card()
    assert "ash does not answer at port 7000 of 10.9.0.1" in step.start(1, "--rank-wait", 0.5).finish(1).log
    first.wait_for_log("waiting for rank 1 of 2, which must see the folder m.json.state and reach port 7000 of ash")


def test_ranks_give_up_on_a_host_that_has_vanished(net):
    hosts = three_hosts(net)
    first, other = Step(2, *COMMAND, hosts=hosts).start_paced("--timeout", 2)
    first.wait_for_round(10)
    hosts[0].ip("link set eth0 down")
    assert "rank 0, on ash, has been silent for 2 s" in other.finish(1).log
