"""Hosts that run a real sshd, each with a network, a home, a host name and pids of its own. They are wired to a
desk, from which the test works. Nothing is reachable from the machine, and a host's end ends all that it ran."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import EXECUTABLE, wait_until

SSHD = "/usr/sbin/sshd"
UID = 4242
SUBNET = "10.78.0"
REMOTE_EXECUTABLE = '~/it\'s "my" $bin/statgrove'
ISOLATE = ("unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc")

# The shell stays as the first process, to collect orphans. It ends when its stdin does.
BOOT = """
    ip link set lo up
    mount --bind "$1" "$2"
    mount --bind passwd /etc/passwd
    mount --bind names /etc/hosts
    mount -t tmpfs none /run
    mkdir /run/sshd
    echo "$3" >/proc/sys/kernel/hostname
    "$4" -f "$PWD/sshd_config" -E "$PWD/$3.log"
    read -r _
"""


def is_possible():
    probe = "ip link add name hub type bridge; ip link add name one type veth peer name two"
    return (
        os.geteuid() == 0
        and Path(SSHD).exists()
        and shutil.which("ssh")
        and subprocess.run([*ISOLATE, "sh", "-ec", probe], capture_output=True, check=False).returncode == 0
    )


class Host:
    def __init__(self, site, name, address):
        self.name, self.address = name, address
        self.home = site.folder / name  # The host itself sees it as site.home.
        program = self.home / REMOTE_EXECUTABLE[2:]
        program.parent.mkdir(parents=True)
        shutil.copy(EXECUTABLE, program)
        (self.home / ".bashrc").write_text('printf Welcome; echo "$BASH_EXECUTION_STRING" >>~/commands\n')
        subprocess.run(["chown", "-R", str(UID), self.home], check=True)
        boot = [*ISOLATE, "bash", "-ec", BOOT, "boot", self.home, site.home, name, SSHD]
        self.holder = subprocess.Popen(boot, stdin=subprocess.PIPE, cwd=site.folder)
        log = site.folder / f"{name}.log"
        wait_until(lambda: self.holder.poll() is not None or (log.exists() and "listening" in log.read_text()), "sshd")
        assert self.holder.poll() is None
        self.first_pid = Path(f"/proc/{self.holder.pid}/task/{self.holder.pid}/children").read_text().strip()

    def run(self, script):
        """As its root, without ssh."""
        command = ["nsenter", "--target", self.first_pid, "--net", "--mount", "--pid", "sh", "-ec", script]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def processes(self):
        """The command lines of what statgrove runs there."""
        return self.run("ps -ww -C statgrove -o stat=,args= | grep -v ^Z || true").splitlines()


class Site:
    """`folder` must be open to other users."""

    def __init__(self, folder):
        self.folder, self.home, self.ssh_config = folder, folder / "the home", folder / "ssh config"
        self.hosts = {}
        self.desk = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        own = Path("/proc/self/ns/net").readlink()
        wait_until(lambda: Path(f"/proc/{self.desk.pid}/ns/net").readlink() != own, "a namespace")
        self.prefix = ("nsenter", f"--net=/proc/{self.desk.pid}/ns/net")

    def at_desk(self, script):
        subprocess.run([*self.prefix, "sh", "-ec", script], check=True)

    def configure(self, addresses):
        for key in "host_key", "user_key":
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        files = {
            "passwd": f"root:x:0:0::/:/bin/sh\nsshd:x:99:99::/:/bin/false\nann:*:{UID}:{UID}::{self.home}:/bin/bash\n",
            "names": "".join(f"{address} {name}\n" for name, address in addresses.items()),
            "known_hosts": "site " + (self.folder / "host_key.pub").read_text(),
            "sshd_config": f"HostKey {self.folder}/host_key\nAuthorizedKeysFile {self.folder}/user_key.pub\n"
            "StrictModes no\nPidFile none\nKexAlgorithms curve25519-sha256\n",
            self.ssh_config.name: "".join(f"Host {name}\nHostName {address}\n" for name, address in addresses.items())
            + f"Host *\nUser ann\nIdentityFile {self.folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"HostKeyAlias site\nUserKnownHostsFile {self.folder}/known_hosts\nGlobalKnownHostsFile none\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        for public in "passwd", "names", "user_key.pub":
            (self.folder / public).chmod(0o644)

    def start(self, *names):
        addresses = {name: f"{SUBNET}.{i + 2}" for i, name in enumerate(names)}
        self.configure(addresses)
        self.home.mkdir()
        self.at_desk(f"ip link set lo up; ip link add name hub up type bridge; ip address add {SUBNET}.1/24 dev hub")
        for name, address in addresses.items():
            host = self.hosts[name] = Host(self, name, address)
            self.at_desk(f"ip link add name {name} up master hub type veth peer name wire netns {host.holder.pid}")
            host.run(f"ip link set wire up; ip address add {address}/24 dev wire")

    def close(self):
        for holder in (self.desk, *(host.holder for host in self.hosts.values())):
            holder.communicate()
