"""Faults in a group of two, with each role on a host of its own, while eight clients call and a job trains.

scripts/test-failover.sh runs it at length, through SG_GROUP_LOSSES. SG_GROUP_SEED varies the order."""

import contextlib
import csv
import itertools
import os
import random
import signal
import subprocess
import time

import pytest
from groups import Etcd, Group, Member
from harness import Process, train, wait_until
from history import Recorder, await_calls, violations
from ranks import network
from tables import SAMPLING, make_rows, split, write_parts

N_LOSSES = int(os.environ.get("SG_GROUP_LOSSES", "0"))
SEED = int(os.environ.get("SG_GROUP_SEED", "1"))
LONGEST_PAUSE_S = 5
# A long run has the default settings. The short one waits less.
OPTIONS = () if N_LOSSES else ("--failover", 0.8)
ROLES = ("first", "second", "etcd", "workers", "clients")


class Site:
    """The hosts, with etcd and the group running."""

    def __init__(self, net):
        self.hosts = {role: net.add_host(role) for role in ROLES}
        self.addresses = {role: f"10.79.0.{number}" for number, role in enumerate(ROLES, 1)}
        net.connect("eth0", {self.hosts[role]: f"{address}/24" for role, address in self.addresses.items()})
        self.etcd = Etcd(address=self.addresses["etcd"], port=2379, prefix=self.hosts["etcd"].prefix)
        self.roles = {}
        for role in ROLES[:2]:
            place = {"endpoint": f"tcp://{self.addresses[role]}:7447", "prefix": self.hosts[role].prefix}
            self.roles[Member("--etcd", self.etcd.url, *OPTIONS, **place)] = role
        self.group = Group(list(self.roles), self.hosts["clients"].prefix)

    def run(self, role, command):
        subprocess.run([*self.hosts[role].prefix, "sh", "-ec", command], check=True)

    def record(self, endpoints, number):
        return Recorder(endpoints, number, prefix=self.group.prefix)

    @contextlib.contextmanager
    def cut(self, one, *others):
        """Silently drops all packets between one role and the others. A member stands for its role."""
        one, *others = (self.roles.get(role, role) for role in (one, *others))
        addresses = ", ".join(self.addresses[role] for role in others)
        self.run(
            one,
            f"nft 'table ip cut {{ chain in {{ type filter hook input priority 0; ip saddr {{ {addresses} }} drop; }};"
            f" chain out {{ type filter hook postrouting priority 0; ip daddr {{ {addresses} }} drop; }}; }}'",
        )
        yield
        self.run(one, "nft delete table ip cut")


@contextlib.contextmanager
def frozen(process):
    process.freeze()
    yield
    process.thaw()


class Faults:
    """Each of LOSSES and OTHERS inflicts a fault on a settled group, sees the calls go on, and mends it."""

    def __init__(self, site, clients):
        self.site, self.group, self.clients = site, site.group, clients
        self.came_too_early = False
        self.outages = []  # Times in which calls could not be served, and so must wait.

    def calls_go_on(self):
        await_calls(self.clients, lambda: "calls:\n" + "\n".join(member.process.log for member in self.group.members))

    def standby_takes_over(self):
        """A starved machine may have had the standby dropped just before the fault. Then it must not take over, and
        the fault is mended and tried again."""
        start = time.monotonic()

        def is_decided():
            if all(client.has_served_since(start) for client in self.clients):
                return True
            if time.monotonic() > start + LONGEST_PAUSE_S:
                self.came_too_early = not self.group.standby.status().get("group", {}).get("up_to_date", True)
            return self.came_too_early

        wait_until(is_decided, lambda: f"a takeover:\n{self.group.standby.process.log}")
        return not self.came_too_early

    def replace_leader(self):
        """Its process is dead, so nothing can read the disk before it goes."""
        if self.standby_takes_over():
            self.group.leader.destroy()

    def inflict(self, fault):
        for _ in range(3):
            self.came_too_early = False
            self.group.settle()
            fault(self)
            self.group.settle()
            self.calls_go_on()
            if not self.came_too_early:
                return
        pytest.fail("the standby is never up to date")

    @contextlib.contextmanager
    def outage(self):
        start = time.monotonic()
        yield
        time.sleep(1.5)
        self.outages.append((start, time.monotonic()))

    def lose_leader(self):
        """The machine goes silent first, as a lost one does, so that no socket is closed."""
        leader = self.group.leader
        with self.site.cut(leader, *(role for role in ROLES if role != self.site.roles[leader])):
            leader.process.kill()
            self.replace_leader()
        leader.start()

    def kill_leader(self):
        self.group.leader.process.kill()
        self.replace_leader()
        self.group.leader.start()

    def kill_standby(self):
        self.group.standby.destroy()
        self.calls_go_on()
        self.group.standby.start()

    def freeze_leader(self):
        with frozen(self.group.leader.process):
            self.standby_takes_over()

    def freeze_standby(self):
        with frozen(self.group.standby.process):
            self.calls_go_on()

    def stop_leader(self):
        self.group.leader.process.signal(signal.SIGTERM)
        self.group.leader.process.finish()
        self.standby_takes_over()
        self.group.leader.start()

    def hand_over(self):
        self.group.run("hand-over")

    def cut_leader_from_standby(self):
        with self.site.cut(self.group.leader, self.group.standby):
            self.calls_go_on()

    def cut_leader_from_standby_and_etcd(self):
        """The clients still reach it, and it cannot learn that it is deposed."""
        with self.site.cut(self.group.leader, self.group.standby, "etcd"):
            self.standby_takes_over()

    def cut_from_etcd(self, member):
        with self.site.cut(member, "etcd"):
            member.wait_for(lambda group: not group["etcd_reachable"], "etcd to be missed")
            self.calls_go_on()

    def cut_leader_from_etcd(self):
        self.cut_from_etcd(self.group.leader)

    def cut_standby_from_etcd(self):
        self.cut_from_etcd(self.group.standby)

    def cut_leader_from_clients(self):
        with self.site.cut(self.group.leader, "clients"), self.outage():
            pass

    def cut_leader_from_workers(self):
        with self.site.cut(self.group.leader, "workers"):
            time.sleep(1.5)
            self.calls_go_on()

    def cut_standby_from_clients_and_workers(self):
        """It takes over while they cannot see it."""
        with self.site.cut(self.group.standby, "clients", "workers"):
            self.calls_go_on()
            with self.outage():
                self.group.leader.process.signal(signal.SIGTERM)
                self.group.leader.process.finish()
        self.group.leader.start()

    def freeze_etcd(self):
        with frozen(self.site.etcd.process):
            self.group.leader.wait_for(lambda group: not group["etcd_reachable"], "etcd to be missed")
            self.calls_go_on()

    def kill_etcd_and_leader(self):
        with self.outage():
            self.site.etcd.process.kill()
            self.group.leader.process.kill()
        self.site.etcd.start()
        self.replace_leader()
        self.group.leader.start()

    LOSSES = (kill_leader, lose_leader)
    OTHERS = (
        *(kill_standby, freeze_leader, freeze_standby, stop_leader, hand_over, freeze_etcd, kill_etcd_and_leader),
        *(cut_leader_from_standby, cut_leader_from_standby_and_etcd, cut_leader_from_etcd, cut_standby_from_etcd),
        *(cut_leader_from_clients, cut_leader_from_workers, cut_standby_from_clients_and_workers),
    )

    def pause(self, call):
        """How long it waited while it could have been served."""
        return call.end - max(
            [call.start, *(end for start, end in self.outages if start < call.end and end < call.end)]
        )


def schedule():
    """Each loss of the leader deletes its disk. In a long run, another fault follows every second one."""
    if not N_LOSSES:
        return [Faults.kill_leader, Faults.freeze_leader, Faults.cut_leader_from_standby, Faults.lose_leader]
    others = itertools.cycle(random.Random(SEED).sample(Faults.OTHERS, len(Faults.OTHERS)))
    pairs = ((*Faults.LOSSES, next(others)) for _ in range(-(-N_LOSSES // 2)))
    return list(itertools.chain.from_iterable(pairs))


class Jobs:
    """Keeps a job training. The workers' link is slowed meanwhile, so that few rounds last through many faults."""

    def __init__(self, site, n_rounds):
        self.site, self.group, self.n_rounds, self.runs = site, site.group, n_rounds, []
        write_parts("data", split(make_rows(2000), 4))
        site.run("workers", "tc qdisc add dev eth0 root tbf rate 1mbit burst 4kb latency 1s")
        for _ in range(2):
            self.group.add_worker(prefix=site.hosts["workers"].prefix)
        self.group.wait_for_workers(2)

    def settings(self, seed):
        return ("data", "--label", "y", "--max-depth", 3, *SAMPLING, "--seed", seed, "--rounds", self.n_rounds)

    def keep_training(self):
        """Returns once a job has made a round under the present leader."""
        before = None

        def has_advanced():
            nonlocal before
            if not self.runs or not self.runs[-1].running:
                words = (*self.settings(len(self.runs)), "--model", f"{len(self.runs)}.json", *self.group.address)
                self.runs.append(Process("train", *words, prefix=self.group.prefix))
            rounds = [job["round"] for job in self.group.status()["jobs"]]
            before = before or rounds
            return rounds != before or time.sleep(0.05)

        wait_until(has_advanced, lambda: f"a round:\n{self.runs[-1].log}\n{self.group.coordinator.log}")

    def check_models(self):
        self.site.run("workers", "tc qdisc delete dev eth0 root")
        for seed, process in enumerate(self.runs):
            process.finish()
            with open(f"{seed}.json", "rb") as model:
                assert model.read() == train(*self.settings(seed))


def check_sums(group, clients):
    acknowledged = [sum(call.values[0] for call in client.calls() if call.name == "push") for client in clients]
    rows = csv.DictReader(group.run("stats", "serialize", "totals", "--container", "test").stdout.splitlines())
    assert [float(row["gradient"]) for row in rows][: len(clients)] == acknowledged
    assert acknowledged == [8 * sum(call.name == "push" for call in client.calls()) for client in clients]


@pytest.fixture
def net():
    with network() as made:
        yield made


def test_nothing_is_lost_and_calls_go_on(net):
    site, faults_to_come = Site(net), schedule()
    group = site.group
    jobs = Jobs(site, n_rounds=20 * len(faults_to_come))
    waiter = Process("param", "wait", "last", "--timeout", 0, *group.address, prefix=group.prefix)
    clients = [site.record(group.endpoint, number) for number in range(1, 9)]
    # These follow no leader, so they would be the ones to get a deposed leader's answers.
    stayers = [site.record(member.endpoint, number) for number, member in enumerate(group.members, 9)]
    faults, spans = Faults(site, clients), []
    faults.calls_go_on()
    for fault in faults_to_come:
        jobs.keep_training()
        start = time.monotonic()
        faults.inflict(fault)
        spans.append((fault.__name__, start, time.monotonic()))

    for stayer in stayers:
        assert stayer.running, stayer.log
        stayer.kill()
    calls = [call for client in clients for call in client.stop().calls()]
    assert violations(calls + [call for stayer in stayers for call in stayer.calls()]) == []
    check_sums(group, clients)
    group.run("param", "put", "last", input="the end")
    assert waiter.finish().output == "the end"
    jobs.check_models()

    pauses = {name: [] for name, _, _ in sorted(spans)}
    for name, start, end in spans:
        pauses[name].append(max(faults.pause(call) for call in calls if start <= call.end <= end))
    print(f"\n{len(calls)} calls are linearizable, the sums are right, and so are the bytes of {len(jobs.runs)} models")
    for name, times in pauses.items():
        print(f"{len(times):3} x {name:37} longest pause {max(times):.2f} s")
    longest_s = max(map(max, pauses.values()))
    print(f"the longest pause of all: {longest_s:.2f} s")
    assert longest_s <= LONGEST_PAUSE_S or not N_LOSSES  # A short run shares its machine with other tests.
