"""Real Slurm, Open MPI over several hosts, MPICH and a mounted state folder. scripts/test-schedulers.sh runs these."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import EXECUTABLE, Process, run, saved_rounds, train
from ranks import (
    JOB,
    OPEN_MPI,
    SHORT_COMMAND,
    SHORT_JOB,
    STATE,
    Step,
    finish,
    model,
    network,
    write_data,
)
from slurm import Slurm
from tables import make_rows, write_csv

# No pipe can hold back a job whose output a scheduler takes, so this one lasts for seconds.
N_ROUNDS = 1500
SLOW_JOB = (*JOB, "--rounds", N_ROUNDS, "--max-depth", 3)
SLOW_COMMAND = (*SLOW_JOB, "--model", "m.json", "--json", "--verbose", "--progress-every", 0.05)


@pytest.fixture
def net():
    write_data()
    with network() as made:
        yield made


def make_hosts(net, *names, has_daemons=True):
    hosts = {net.add_host(name, has_daemons): f"10.1.0.{number}" for number, name in enumerate(names, 1)}
    for host in hosts:
        net.connect("docker0", {host: "172.17.0.1/16"})
    net.connect("eth0", {host: f"{address}/24" for host, address in hosts.items()})
    return hosts


def result(log):
    return json.loads(re.findall(r'^{"id".*', log, re.M)[-1])


def lose_disks(hosts):
    for host in hosts:
        shutil.rmtree(host.disk)
        host.disk.mkdir()


def test_srun_on_one_node(net):
    slurm = Slurm(make_hosts(net, "ash"))
    command = (EXECUTABLE, "train", *SHORT_COMMAND)
    done = slurm.run("srun", "-n", 3, *command, "--launcher", "slurm", "--verbose")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"joined, with (\d+) threads", done.stderr) == ["1"] * 3
    assert model() == train(*SHORT_JOB)
    assert not STATE.exists()
    forgotten = slurm.run("srun", "-n", 2, *command)
    assert (forgotten.returncode, "add --launcher slurm" in forgotten.stderr) == (2, True)
    failed = slurm.run("srun", "-n", 3, "--kill-on-bad-exit", *command, "--launcher", "slurm", "--valid", "absent.csv")
    assert failed.returncode
    assert len(re.findall("^statgrove train: .*absent.csv", failed.stderr, re.M)) == 1


def test_srun_feeds_the_standard_input_to_rank_0(net):
    write_csv("large.csv", make_rows(200000))
    job = ("--label", "y", "--rounds", 3)
    srun = ("srun", "-n", 2, EXECUTABLE, "train", "-", *job, "--model", "m.json", "--launcher", "slurm")
    Slurm(make_hosts(net, "ash")).ask("sh", "-c", '"$@" <large.csv', "sh", *srun)
    assert model() == train("large.csv", *job)


def test_a_requeue_saves_every_round_and_needs_no_local_store(net):
    hosts = make_hosts(net, "ash")
    job = Slurm(hosts).submit(("--ntasks-per-node=2", "--cpus-per-task=2"), *SLOW_COMMAND, "--snapshot", 3600)
    job.wait_for_log("\nround ", times=3)
    job.requeue()
    n_done = int(re.search(r"stopped after (\d+) of", job.log)[1])
    lose_disks(hosts)
    job.release()
    job.wait_for_state("COMPLETED")
    assert 0 < result(job.log)["resumed_round"] == n_done < N_ROUNDS
    assert re.findall(r"joined, with (\d+) threads", job.log) == [str(min(2, len(os.sched_getaffinity(0))))] * 4
    assert model() == train(*SLOW_JOB)
    assert not STATE.exists()


def test_a_requeue_after_a_kill_resumes_with_rank_0_on_another_node(net):
    hosts = make_hosts(net, "ash", "birch", "cedar")
    slurm = Slurm(hosts)
    job = slurm.submit(("--nodes=2",), *SLOW_COMMAND, "--checkpoint", 0.05, "--snapshot", 0.05)
    job.wait_for_log(" saved")
    slurm.ask("scancel", "--batch", "--signal=STOP", job.number)  # Or the job would end before it is requeued.
    slurm.ask("scancel", "--signal=KILL", f"{job.number}.0")
    slurm.ask("scontrol", "update", "NodeName=ash", "State=DRAIN", "Reason=test")
    job.requeue()
    n_saved = saved_rounds(job.log)
    assert "stopped after" not in job.log
    lose_disks(hosts)
    job.release()
    job.wait_for_state("COMPLETED")
    assert re.findall(r"found rank 0 on (\w+), at (\S+)", job.log) == [("ash", "10.1.0.1"), ("birch", "10.1.0.2")]
    assert 0 < n_saved <= result(job.log)["resumed_round"] < N_ROUNDS
    assert model() == train(*SLOW_JOB)


def mpirun_on(hosts):
    """Starts on the first host, and reaches the others through a stand-in for ssh."""
    cases = "".join(f'{address}) exec {shlex.join(host.prefix)} sh -c "$*" ;;\n' for host, address in hosts.items())
    agent = Path("enter").resolve()
    agent.write_text(f"#!/bin/sh\nhost=$1\nshift\ncase $host in\n{cases}esac\n")
    agent.chmod(0o755)
    settings = ("--mca", "plm_rsh_agent", str(agent), "--mca", "oob_tcp_if_include", "eth0")
    return (*next(iter(hosts)).prefix, *OPEN_MPI, *settings, "--host", ",".join(hosts.values()))


def test_open_mpi_over_three_hosts_is_stopped_and_resumes_from_another(net):
    hosts = make_hosts(net, "ash", "birch", "cedar", has_daemons=False)
    command = ("train", *SLOW_COMMAND, "--launcher", "mpi", "--snapshot", 3600)
    first = Process(*command, prefix=mpirun_on(hosts))
    first.wait_for_log("\nround ")
    first.signal(signal.SIGTERM)
    first.popen.wait()
    assert first.log.count("found rank 0 on ash") == 2
    lose_disks(hosts)
    done = run(*command, prefix=mpirun_on(dict(reversed(hosts.items()))))
    assert done.stderr.count("found rank 0 on cedar") == 2
    assert 0 < result(done.stdout)["resumed_round"] < N_ROUNDS
    assert model() == train(*SLOW_JOB)


@pytest.mark.parametrize(("binding", "n_ranks"), [("hwthread", 1), ("none", 1), ("none", 2)])
def test_threads_follow_the_binding_of_open_mpi(net, binding, n_ranks):
    prefix = (*net.add_host("ash").prefix, *OPEN_MPI, "--use-hwthread-cpus", "--bind-to", binding, "-n", str(n_ranks))
    log = run("train", *SHORT_COMMAND, "--launcher", "mpi", "--verbose", prefix=prefix).stderr
    n_threads = 1 if binding == "hwthread" else max(1, len(os.sched_getaffinity(0)) // n_ranks)
    assert re.findall(r"joined, with (\d+) threads", log) == [str(n_threads)] * n_ranks


def test_mpich(net):
    run("train", *SHORT_COMMAND, "--launcher", "mpi", prefix=(*net.add_host("ash").prefix, "mpiexec.hydra", "-n", "3"))
    assert model() == train(*SHORT_JOB)


def mount_shared(hosts, options):
    """Gives each host its own FUSE mount, with its own caches, of one folder at `shared`."""
    Path("server").mkdir()
    Path("shared").mkdir()
    for host in hosts:
        subprocess.run([*host.prefix, "bindfs", *options, "server", "shared"], check=True)


def test_hosts_that_cache_the_shared_folder(net):
    hosts = list(make_hosts(net, "ash", "birch"))
    mount_shared(hosts, ("-o", "negative_timeout=5,attr_timeout=5,entry_timeout=5"))
    step = Step(2, *SHORT_COMMAND, "--state", "shared/state", "--verbose", hosts=hosts)
    early = step.start(1)
    early.wait_for_log("there is no shared/state/ranks.card-")
    first = Process("train", *step.command, env=step.options(0)["env"], prefix=(*hosts[0].prefix, "TMPDIR=shared"))
    finish([first, early])
    assert "the live store is /tmp/" in first.log
    assert model() == train(*SHORT_JOB)
    assert os.listdir("server/state") == ["ranks.snapshot"]


def test_no_key_is_written_where_modes_are_ignored(net):
    hosts = list(make_hosts(net, "ash", "birch"))
    mount_shared(hosts, ("--perms=a+rw",))
    step = Step(2, *SHORT_COMMAND, "--state", "shared/state", hosts=hosts)
    assert "other users could read or change the run's key" in step.run(code=1)[0].log
    assert not any("cluster key" in path.read_text() for path in Path("server/state").iterdir())
    run("keygen")
    Step(2, *step.command, "--key-file", "cluster.key", hosts=hosts).run()
    assert model() == train(*SHORT_JOB)
