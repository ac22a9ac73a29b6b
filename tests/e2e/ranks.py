"""Starts ranks as a launcher would, with its variables, but one by one, so that a test can hold each of them."""

import contextlib
import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import PacedRun, Process, wait_until
from tables import SAMPLING, make_rows, split, write_csv, write_parts

N_ROUNDS, N_LONG_ROUNDS = 200, 600
JOB = ("data", "--label", "y", "--rounds", N_ROUNDS, "--max-depth", 1, *SAMPLING, "--valid", "valid.csv")
SHORT_JOB, LONG_JOB = (*JOB, "--rounds", 5), (*JOB, "--rounds", N_LONG_ROUNDS)
COMMAND, SHORT_COMMAND, LONG_COMMAND = ((*job, "--model", "m.json") for job in (JOB, SHORT_JOB, LONG_JOB))
STATE = Path("m.json.state")
OPEN_MPI = ("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")

_steps = itertools.count()


def write_data():
    write_parts("data", split(make_rows(1200), 4))
    write_csv("valid.csv", make_rows(200, seed=1))


def model():
    return Path("m.json").read_bytes()


class Step:
    """One start of `srun`. With `hosts`, each rank runs on the host at its place in that list."""

    launcher = "slurm"

    def __init__(self, n_ranks, *command, hosts=None):
        self.n_ranks, self.hosts, self.number = n_ranks, hosts, next(_steps)
        self.command = (*command, "--launcher", self.launcher)

    def variables(self, rank):
        return {
            "SLURM_JOB_ID": 7,
            "SLURM_STEP_ID": self.number,
            "SLURM_PROCID": rank,
            "SLURM_STEP_NUM_TASKS": self.n_ranks,
            "SLURM_STEP_TASKS_PER_NODE": f"1(x{self.n_ranks})" if self.hosts else self.n_ranks,
            "SLURM_NODEID": rank if self.hosts else 0,
        }

    def options(self, rank, env=None):
        variables = {**self.variables(rank), **(env or {})}
        prefix = self.hosts[rank].prefix if self.hosts else ()
        return {"env": {name: str(value) for name, value in variables.items()}, "prefix": prefix}

    def start(self, rank, *more, env=None):
        return Process("train", *self.command, *more, **self.options(rank, env))

    def start_others(self, *more):
        return [self.start(rank, *more) for rank in range(1, self.n_ranks)]

    def start_paced(self, *more):
        """All ranks, with a rank 0 that gets no further than the test has read."""
        return [PacedRun(*self.command, "--snapshot", 0.01, *more, **self.options(0)), *self.start_others(*more)]

    def run(self, *more, code=0):
        return finish([self.start(0, *more), *self.start_others(*more)], code)

    def result(self, *more):
        return json.loads(self.run("--json", *more)[0].output)


class HydraStep(Step):
    """MPICH's mpiexec, whose variables are the same at each start."""

    launcher = "mpi"

    def variables(self, rank):
        return {"PMI_RANK": rank, "PMI_SIZE": self.n_ranks, "MPI_LOCALNRANKS": 1 if self.hosts else self.n_ranks}


def finish(ranks, code=0):
    return [rank.finish(code) for rank in ranks]


def kill(ranks):
    for rank in ranks:
        rank.kill()


def wait_for_card(folder=STATE):
    return wait_until(lambda: list(folder.glob("ranks.card-" + "?" * 16)), "rank 0's card")[0]


def may_unshare():
    probe = ("unshare", "--net", "--uts", "--mount", "ip", "link", "add", "probe", "type", "bridge")
    return os.geteuid() == 0 and subprocess.run(probe, capture_output=True, check=False).returncode == 0


class Host:
    """A network, a name that resolves to loopback and a local disk of its own.

    With `has_daemons` its processes are numbered apart too, and so all end with it."""

    def __init__(self, name, has_daemons=False):
        self.name, self.disk = name, Path(f"disk-{name}").resolve()
        self.disk.mkdir()
        hosts = Path(f"hosts-{name}").resolve()
        hosts.write_text(f"127.0.0.1 localhost\n127.0.1.1 {name}\n")
        script = 'hostname "$0" && mount --bind "$1" /etc/hosts && ip link set lo up && echo ready && read -r _'
        apart = ("--pid", "--fork", "--mount-proc") if has_daemons else ()
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", *apart, "bash", "-c", script, name, hosts],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.keeper.stdout.readline() == b"ready\n"
        enter = ("nsenter", f"--target={self.keeper.pid}", "--net", "--uts", "--mount")
        if has_daemons:
            enter += (f"--pid=/proc/{self.keeper.pid}/ns/pid_for_children",)
        self.daemons = []
        self.prefix = (*enter, "env", f"--chdir={Path.cwd()}", f"TMPDIR={self.disk}")

    def ip(self, *commands):
        subprocess.run([*self.prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def close(self):
        self.keeper.communicate()
        for daemon in self.daemons:
            daemon.wait()


class Network:
    """Hosts that are joined by switches, and to nothing else."""

    def __init__(self):
        self.hub = Host("hub")
        self.hosts = [self.hub]

    def add_host(self, name, has_daemons=False):
        self.hosts.append(Host(name, has_daemons))
        return self.hosts[-1]

    def connect(self, interface, addresses):
        """Gives each host an interface of that name, with its address, on a new switch."""
        switch = f"switch{next(_steps)}"
        self.hub.ip(f"link add {switch} type bridge", f"link set {switch} up")
        for host, address in addresses.items():
            port = f"port{next(_steps)}"
            self.hub.ip(
                f"link add {port} type veth peer name {interface} netns {host.keeper.pid}",
                f"link set {port} master {switch} up",
            )
            host.ip(f"addr add {address} dev {interface}{' nodad' * (':' in address)}", f"link set {interface} up")


@contextlib.contextmanager
def network():
    if not may_unshare():
        pytest.skip("needs root, and network namespaces")
    made = Network()
    try:
        yield made
    finally:
        for host in made.hosts:
            host.close()
