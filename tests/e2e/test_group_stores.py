"""What a group does with a store that is stale, damaged, removed, promoted or another cluster's."""

import random
import shutil
import signal
from pathlib import Path

from groups import Etcd, Group, Member, leads, up_to_date
from harness import Cluster, run, run_json, wait_until


def start_group(failover_s=4):
    """A killed leader is replaced in a quarter of the time, and a busy machine does not pass for a fault."""
    options = ("--etcd", Etcd().url, "--failover", failover_s)
    return Group([Member(*options), Member(*options)])


def stop(process):
    process.signal(signal.SIGTERM)
    process.finish()


def test_a_standby_catches_up_from_any_state():
    group = start_group()
    large = random.Random(1).randbytes(9 << 20)  # A copy of it has several parts.
    Path("large").write_bytes(large)
    with Path("large").open("rb") as file:
        group.run("param", "put", "large", stdin=file)

    def spoil_header(state):
        with (state / "data.mdb").open("r+b") as file:
            file.write(bytes(8192))

    def put_old_copy_back(state):
        shutil.rmtree(state)
        shutil.copytree("old", state)

    group.standby.process.kill()
    shutil.copytree(group.standby.state, "old")
    group.standby.start()
    group.settle()
    for number, spoil in enumerate((put_old_copy_back, spoil_header, shutil.rmtree)):
        spoilt = group.standby
        group.run("param", "put", "p", input=f"before {number}")
        spoilt.process.kill()
        spoil(spoilt.state)
        group.run("param", "put", "p", input=f"after {number}")
        spoilt.start()
        group.settle()
        assert bool(list(spoilt.state.glob("replaced-*.mdb"))) == (spoil is spoil_header)
        lost = group.leader
        lost.destroy()
        assert group.run("param", "get", "p").stdout == f"after {number}"
        lost.start()
        group.settle()
    group.run("param", "get", "large", "--output", "kept")
    assert Path("kept").read_bytes() == large


def test_a_folder_that_is_removed_in_use_comes_back():
    group = start_group()
    for role in "standby", "leader":
        member = getattr(group, role)
        shutil.rmtree(member.state)
        group.run("param", "put", "p", input=role)
        wait_until((member.state / "marker").exists, lambda member=member: member.process.log)
        group.settle()
        assert run_json("store", "verify", member.state)["records"] > 0
    assert group.run("param", "get", "p").stdout == "leader"


def test_a_leader_that_is_stopped_hands_over():
    group = start_group(10)
    group.run("param", "put", "p", input="kept")
    stop(group.leader.process)
    assert "no longer leading" in group.leader.process.log
    assert group.run("param", "get", "p").stdout == "kept"
    stop(group.standby.process)


def test_an_empty_member_that_came_first_yields_unless_it_has_served():
    alone = Cluster()
    alone.run("param", "put", "p", input="old")
    stop(alone.coordinator)
    etcd = ("--etcd", Etcd().url)
    used = Member(*etcd, "--group", "used").start()
    run("param", "put", "p", "--coordinator", used.endpoint, input="new")
    refused = run("coordinator", "--state", alone.state, "--listen", "127.0.0.1:*", *etcd, "--group", "used", code=1)
    assert "another cluster" in refused.stderr

    group = Group([Member(*etcd), Member(*etcd, state=alone.state)])
    assert group.run("param", "get", "p").stdout == "old"


def test_an_empty_store_does_not_lead_when_etcd_is_lost_with_the_leader():
    etcd = Etcd()
    group = Group([Member("--etcd", etcd.url, "--failover", 1) for _ in range(2)])
    group.run("param", "put", "p", input="kept")
    full, empty = group.standby, group.leader
    etcd.process.kill()
    empty.destroy()
    Etcd(port=etcd.url.rpartition(":")[2])
    empty.start()
    for member in full, empty:
        member.process.wait_for_log("store promote")
    assert "none of them leads" in group.run("param", "put", "p", "--timeout", 0.5, input="new", code=1).stderr

    stop(full.process)
    run("store", "promote", full.state)
    full.start()
    assert group.run("param", "get", "p").stdout == "kept"


def test_a_list_with_the_leaders_of_two_groups_is_not_used():
    etcd = ("--etcd", Etcd().url)
    members = [Member(*etcd, "--group", name).start() for name in ("blue", "bleu")]
    for member in members:
        member.wait_for(leads, "it to lead")
    asking = ("job", "list", "--coordinator", ",".join(member.endpoint for member in members), "--timeout", 0.5)

    def is_refused():  # On a busy machine the second may greet too late.
        done = run(*asking, code=None)
        return done.returncode and "lead different groups" in done.stderr.splitlines()[-1]

    wait_until(is_refused, "a refusal")


def test_a_member_with_another_key_says_so():
    options = ("--etcd", Etcd().url, "--failover", 4)
    first = Member(*options).start()
    first.wait_for(leads, "it to lead")
    second = Member(*options, "--key-file", "other.key").start()
    second.process.wait_for_log("cannot follow the leader")
    asked = run("status", "--coordinator", second.endpoint, "--key-file", "other.key", code=1)
    assert "its cluster key is not the one in" in asked.stdout


def test_a_stale_store_serves_only_once_it_is_promoted():
    group = start_group(2)
    group.run("param", "put", "p", input="kept")
    stale, lost = group.standby, group.leader
    stale.process.kill()
    lost.wait_for(lambda status: not up_to_date(status), "the standby to be dropped")
    group.run("param", "put", "p", input="lost")
    lost.destroy()
    assert "store promote" in run("coordinator", "--state", stale.state, "--listen", "127.0.0.1:*", code=1).stderr
    lost.start()
    stale.start().process.wait_for_log("cannot take over")
    assert not leads(lost.status()["group"])

    stop(stale.process)
    run("store", "promote", stale.state)
    stale.start()
    group.settle()
    assert group.run("param", "get", "p").stdout == "kept"
