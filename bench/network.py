"""Where the processes of a run live: all on loopback, or each in a network namespace of its own, behind a switch.

Hosts are numbered from 0. Both kinds expect the private namespace that bench/run.sh makes.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CLONE_NEWNET = 0x40000000


def counted_mb(device: str) -> tuple[float, float]:
    """Received and sent."""
    lines = Path("/proc/self/net/dev").read_text().splitlines()
    counters = next(line for line in lines if line.strip().startswith(f"{device}:")).split(":")[1].split()
    return int(counters[0]) / 1e6, int(counters[8]) / 1e6


class Loopback:
    own_address = "127.0.0.1"

    def address(self, host: int) -> str:
        return self.own_address

    def enter(self, host: int) -> None:
        pass

    def traffic_mb(self) -> float:
        return counted_mb("lo")[0]


@dataclass
class Switch:
    keepers: list[int]  # For each host, a process that keeps its namespace alive.
    own_address = "10.0.255.254"

    def address(self, host: int) -> str:
        return f"10.0.{host // 250}.{host % 250 + 1}"

    def enter(self, host: int) -> None:
        """Moves the calling process to the host."""
        with open(f"/proc/{self.keepers[host]}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def traffic_mb(self) -> float:
        return sum(counted_mb(f"port{host}")[0] for host in range(len(self.keepers)))

    def received_mb(self, host: int) -> float:
        return counted_mb(f"port{host}")[1]


Network = Loopback | Switch


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def plug_in(network: Switch, host: int, rate: str | None) -> None:
    inside = f"nsenter --net --target {network.keepers[host]}"
    run(f"ip link add name port{host} up master switch type veth peer name eth0 netns {network.keepers[host]}")
    run(f"{inside} ip address add {network.address(host)}/16 dev eth0")
    run(f"{inside} ip link set dev eth0 up")
    run(f"{inside} ip link set dev lo up")
    if rate:
        # The bucket holds two of the kernel's largest packets, which at 1 Gbit/s is a millisecond.
        bucket = f"root tbf rate {rate} burst 128kb latency 50ms"
        run(f"tc qdisc add dev port{host} {bucket}")
        run(f"{inside} tc qdisc add dev eth0 {bucket}")


@contextlib.contextmanager
def switch(n_hosts: int, rate: str | None = None) -> Iterator[Switch]:
    """With a rate, such as "1gbit", every link is shaped to it in each direction."""
    with contextlib.ExitStack() as undo:
        run("ip link add name switch up type bridge")
        undo.callback(run, "ip link delete dev switch")
        network = Switch([])
        run(f"ip address add {network.own_address}/16 dev switch")
        for host in range(n_hosts):
            command = ["unshare", "--net", "sh", "-c", "echo && exec cat"]
            keeper = undo.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert keeper.stdout and keeper.stdout.readline()
            network.keepers.append(keeper.pid)
            plug_in(network, host, rate)
            undo.callback(run, f"ip link delete dev port{host}")
        yield network
