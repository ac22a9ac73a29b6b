"""A group of coordinators with an etcd of its own, on loopback or on the hosts of a network."""

import json
import shutil
import time
import uuid
from pathlib import Path

from harness import EXECUTABLE, Cluster, Process, free_endpoint, run, wait_until
from monitoring import tool


def free_port():
    return free_endpoint().rpartition(":")[2]


class Etcd:
    """One member. It may be restarted at the same URL."""

    def __init__(self, *options, address="127.0.0.1", port=None, scheme="http", prefix=()):
        self.url = f"{scheme}://{address}:{port or free_port()}"
        self.options = (
            *("--data-dir", f"etcd-{uuid.uuid4()}", "--listen-peer-urls", "http://127.0.0.1:0"),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--heartbeat-interval", 20, "--election-timeout", 100, "--logger", "zap", *options),
        )
        self.prefix = prefix
        self.start()

    def start(self):
        self.process = Process(*self.options, program=tool("etcd"), prefix=self.prefix)
        self.process.wait_for_log("serving client traffic")


class Member:
    """A coordinator. It may be restarted at the same endpoint."""

    def __init__(self, *options, endpoint=None, prefix=(), state=None, program=EXECUTABLE):
        self.endpoint = endpoint or free_endpoint()
        self.state = Path(state or f"state-{uuid.uuid4()}").resolve()
        self.options, self.prefix, self.program = options, prefix, program

    def start(self):
        options = ("--state", self.state, "--listen", self.endpoint, "--all-workers", *self.options)
        self.process = process = Process("coordinator", *options, prefix=self.prefix, program=self.program)
        wait_until(lambda: process.output or not process.running, "the coordinator's start")
        assert process.running, process.log
        return self

    def destroy(self):
        """As when its machine is lost."""
        self.process.kill()
        shutil.rmtree(self.state)

    def status(self):
        """Its own, asked on its own host. While it does not answer there is no member "group"."""
        assert self.process.running, self.process.log
        asked = run("status", "--coordinator", self.endpoint, "--json", "--timeout", 1, code=None, prefix=self.prefix)
        return json.loads(asked.stdout or "{}")

    def wait_for(self, condition, what):
        """The first status whose "group" meets the condition."""

        def met():
            status = self.status()
            return status if "group" in status and condition(status["group"]) else time.sleep(0.1)

        return wait_until(met, lambda: f"{what}: {self.status()}\n{self.process.log}")


def leads(group):
    return group["role"] == "leader"


def up_to_date(group):
    """The endpoints of a leader's standbys that could take over."""
    return [standby["endpoint"] for standby in group["standbys"] if standby["state"] == "up_to_date"]


class Group(Cluster):
    """Starts the members in order, so the first leads. `leader` and `standby` are as of the last `settle`."""

    def __init__(self, members, prefix=()):
        self.members, self.prefix, self.workers = members, prefix, []
        self.endpoint = ",".join(member.endpoint for member in members)
        self.address = ("--coordinator", self.endpoint)
        members[0].start().wait_for(leads, "the first leader")
        for member in members[1:]:
            member.start()
        self.settle()

    @property
    def coordinator(self):
        return self.leader.process

    def settle(self):
        """Waits until one leads, all the others could take over, and all reach etcd. Returns the leader's status."""

        def settled():
            statuses = {member: member.status() for member in self.members}
            groups = {member: status.get("group") for member, status in statuses.items()}
            if all(group and group["etcd_reachable"] for group in groups.values()):
                leaders = [member for member, group in groups.items() if leads(group)]
                if len(leaders) == 1 and len(up_to_date(groups[leaders[0]])) == len(groups) - 1:
                    self.leader = leaders[0]
                    self.standby = next(member for member in self.members if member is not self.leader)
                    return statuses[self.leader]
            return time.sleep(0.1)

        return wait_until(settled, lambda: "".join(f"\n{m.status()}\n{m.process.log}" for m in self.members))
