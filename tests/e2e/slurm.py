"""A real Slurm cluster on hosts of a test's own. Its daemons end with those hosts."""

import os
import subprocess
from pathlib import Path

from harness import EXECUTABLE, PATIENCE_S, ROOT, wait_until

BATCH_FILE = ROOT / "examples/slurm/train.sbatch"
CONFIGURATION = """
ClusterName=test
SlurmctldHost={controller}({address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/controller
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    """`nodes` has each host's address. The first also runs the controller. Each node claims four CPUs."""

    def __init__(self, nodes):
        self.nodes, self.head = nodes, next(iter(nodes))
        self.folder = folder = Path(os.environ["TMPDIR"])  # Short enough for the addresses of sockets.
        text = CONFIGURATION.format(controller=self.head.name, address=nodes[self.head], folder=folder)
        text += "".join(f"NodeName={host.name} NodeAddr={address} CPUs=4\n" for host, address in nodes.items())
        (folder / "slurm.conf").write_text(text)
        self.env = {**os.environ, "SLURM_CONF": str(folder / "slurm.conf"), "STATGROVE": EXECUTABLE}
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        folder.chmod(0o755)
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self.start(self.head, "munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        self.start(self.head, "slurmctld", "-D")
        for host in nodes:
            self.start(host, "slurmd", "-D", "-N", host.name)
        wait_until(lambda: self.ask("sinfo", "-Nho", "%T").split() == ["idle"] * len(nodes), "idle nodes")

    def start(self, host, *command):
        with Path(f"{command[0]}-{host.name}.log").open("wb") as log:
            host.daemons.append(subprocess.Popen([*host.prefix, *command], env=self.env, stdout=log, stderr=log))

    def run(self, *command):
        words = [*self.head.prefix, *map(str, command)]
        return subprocess.run(words, env=self.env, capture_output=True, text=True, timeout=PATIENCE_S, check=False)

    def ask(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit(self, options, *arguments):
        return Job(self, self.ask("sbatch", "--parsable", *options, BATCH_FILE, *arguments))


class Job:
    def __init__(self, slurm, number):
        self.slurm, self.number = slurm, number

    @property
    def log(self):
        path = Path(f"slurm-{self.number}.out")
        return path.read_text() if path.exists() else ""

    @property
    def state(self):
        return self.slurm.ask("squeue", "--states=all", "--noheader", "--format=%T", "--job", self.number)

    def wait_for_log(self, words, times=1):
        wait_until(lambda: self.log.count(words) >= times, lambda: f"{words!r} in:\n{self.log}")

    def wait_for_state(self, state):
        wait_until(lambda: self.state == state, lambda: f"{state}, not {self.state}:\n{self.log}")

    def requeue(self):
        """It stays pending until `release`."""
        self.slurm.ask("scontrol", "requeuehold", self.number)
        self.wait_for_state("PENDING")

    def release(self):
        self.slurm.ask("scontrol", "release", self.number)
