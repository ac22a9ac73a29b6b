"""Hosts of a test's own: network namespaces behind a bridge, each with a packet filter."""

import subprocess
from pathlib import Path

import pytest
from harness import wait_until


class Namespace:
    """A network of its own, with no link to the machine's. It ends with the process that holds it."""

    def __init__(self):
        self.holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        own = Path("/proc/self/ns/net").readlink()
        wait_until(lambda: Path(f"/proc/{self.holder.pid}/ns/net").readlink() != own, "a namespace")
        self.prefix = ("nsenter", f"--net=/proc/{self.holder.pid}/ns/net")
        self.run("ip link set lo up")

    def run(self, script):
        return subprocess.run([*self.prefix, "sh", "-ec", script], check=True, stdout=subprocess.PIPE).stdout

    def drop(self, percent):
        """Drops that share of the packets on the link, each way, in place of the share before."""
        rule = f"numgen random mod 100 lt {percent} counter drop" if percent < 100 else "counter drop"
        self.run(
            "nft flush chain netfaults in; nft flush chain netfaults out;"
            f"nft add rule netfaults in {rule}; nft add rule netfaults out {rule}"
        )


HUB_ADDRESS = "10.77.0.1"
FILTER = """
    nft add table netfaults
    nft 'add chain netfaults in { type filter hook input priority 0; }'
    nft 'add chain netfaults out { type filter hook output priority 0; }'
"""


@pytest.fixture
def network():
    """A hub with a bridge, and three hosts that are wired to it."""
    probe = FILTER + "ip link add name hub type bridge; ip link add name one type veth peer name two"
    if subprocess.run(["unshare", "--net", "sh", "-ec", probe], capture_output=True, check=False).returncode:
        pytest.skip("needs ip, nft and the right to make network namespaces")
    hub, *hosts = spaces = [Namespace() for _ in range(4)]
    hub.run(f"ip link add name hub up type bridge; ip address add {HUB_ADDRESS}/24 dev hub")
    for i, host in enumerate(hosts):
        hub.run(f"ip link add name port{i} up master hub type veth peer name wire netns {host.holder.pid}")
        host.run(f"ip link set wire up; ip address add 10.77.0.{i + 2}/24 dev wire; {FILTER}")
    yield hub, hosts
    for space in spaces:
        space.holder.communicate()
