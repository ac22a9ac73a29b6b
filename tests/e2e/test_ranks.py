"""`train --launcher` on one host: how the ranks meet, what they print, and how they end."""

import json
import os
import re
import signal
import socket
import stat
import urllib.request
from pathlib import Path

import pytest
from harness import Process, free_endpoint, run, run_json, train, wait_until
from ranks import (
    COMMAND,
    JOB,
    SHORT_COMMAND,
    SHORT_JOB,
    STATE,
    HydraStep,
    Step,
    finish,
    kill,
    model,
    wait_for_card,
    write_data,
)

N_CPUS = len(os.sched_getaffinity(0))
MPIRUN = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
SRUN = Step(3).options(1)["env"]
BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "4", "SLURM_NODEID": "0"}


@pytest.fixture(autouse=True)
def data():
    write_data()


@pytest.mark.parametrize(("kind", "n_ranks"), [(Step, 1), (Step, 3), (HydraStep, 2)])
def test_ranks_train_the_model_of_one_process_and_leave_nothing_else(kind, n_ranks):
    first, *others = kind(n_ranks, *SHORT_COMMAND).run("--json")
    assert not STATE.exists()
    assert not os.listdir(os.environ["TMPDIR"])
    assert not Path("cluster.key").exists()
    assert [rank.output for rank in others] == [""] * len(others)
    assert not any("round" in rank.log for rank in others)
    expected = run_json("train", *SHORT_JOB, "--model", "expected.json")
    assert model() == Path("expected.json").read_bytes()
    assert json.loads(first.output)["metrics"] == expected["metrics"]


def test_ranks_that_start_first_say_what_they_wait_for():
    step = Step(2, *SHORT_COMMAND)
    early = step.start(1)
    early.wait_for_log("rank 1 is waiting for rank 0: there is no m.json.state/ranks.card-")
    finish([step.start(0), early])


def test_ranks_that_never_come_are_named():
    step = Step(4, *SHORT_COMMAND)
    assert "for ranks 1, 2, 3 of 4, which must see" in step.start(0, "--rank-wait", 0.1).finish(1).log
    assert "rank 0 failed before they met" in step.start(2).finish(1).log
    assert "rank 1 waited 0.1 s" in Step(2, *SHORT_COMMAND).start(1, "--rank-wait", 0.1).finish(1).log
    Step(2, *SHORT_COMMAND).run()
    assert not STATE.exists()


@pytest.mark.parametrize("kind", [Step, HydraStep])
def test_the_card_of_a_killed_attempt_misleads_nobody(kind):
    killed = kind(2, *SHORT_COMMAND).start(0)
    wait_for_card()
    killed.kill()
    step = kind(2, *SHORT_COMMAND)
    early = step.start(1)
    if kind is HydraStep:
        early.wait_for_log("does not answer at port")
    finish([step.start(0), early])
    assert not STATE.exists()


def test_the_key_is_private_and_new_and_ranks_on_one_host_keep_to_loopback():
    keys = []
    for _ in range(2):
        step = Step(2, *SHORT_COMMAND)
        first = step.start(0)
        path = wait_for_card()
        card = json.loads(path.read_text())
        keys.append(card["key"])
        assert (stat.S_IMODE(path.stat().st_mode), card["addresses"]) == (0o600, ["127.0.0.1"])
        run("keygen", "--key-file", f"other-{len(keys)}.key")
        stranger = ("status", "--coordinator", f"127.0.0.1:{card['port']}", "--key-file", f"other-{len(keys)}.key")
        assert "refused by the coordinator" in run(*stranger, code=1).stderr
        finish([first, step.start(1)])
    assert keys[0] != keys[1]


def test_a_card_that_others_could_have_written_is_not_used():
    step = Step(2, *SHORT_COMMAND)
    first = step.start(0)
    path = wait_for_card()
    first.freeze()
    path.chmod(0o666)
    assert "other users could read or change" in step.start(1, "--rank-wait", 0.1).finish(1).log


def test_a_key_of_the_users_own_stays_out_of_the_folder():
    run("keygen")
    step = Step(2, *SHORT_COMMAND, "--key-file", "cluster.key")
    first = step.start(0)
    assert json.loads(wait_for_card().read_text())["key"] == ""
    finish([first, step.start(1)])


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--valid", "absent.csv"), 1, "absent.csv"),
        (("--weight", "main"), 1, "weight"),
        (("--model", "valid.csv"), 2, "is among the data"),
        (("--interface", "absent0"), 1, "no interface 'absent0'"),
    ],
)
def test_a_failure_ends_every_rank_and_is_told_once(options, code, words):
    first, *others = Step(3, *SHORT_COMMAND).run(*options, code=code)
    assert len(re.findall(f"^statgrove train: .*{words}", first.log, re.M)) == 1
    assert not any(words in rank.log for rank in others)


def test_a_folder_that_cannot_be_made_ends_every_rank():
    for rank in Step(2, *SHORT_COMMAND).run("--state", "valid.csv/state", code=1):
        assert "cannot make the folder" in rank.log


@pytest.mark.parametrize("place", [0, 1])
def test_a_port_that_is_taken_ends_every_rank(place):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        first, _ = Step(2, *SHORT_COMMAND).run("--port", taken.getsockname()[1] - place, code=1)
    assert "choose another --port" in first.log


def test_rank_0_raises_its_limit_on_open_files():
    step = Step(12, *SHORT_COMMAND)
    first = Process("train", *step.command, env=step.options(0)["env"], prefix=("prlimit", "--nofile=24:"))
    finish([first, *step.start_others()])


def test_the_run_outlives_a_rank():
    first, lost, last = Step(3, *COMMAND).start_paced("--verbose")
    first.wait_for_round(10)
    lost.wait_for_log("found rank 0")
    lost.kill()
    finish([first, last])
    assert ("lost worker rank1@" in first.log) == bool(re.search(r"rank1@\S+ joined", first.log))
    assert model() == train(*JOB)


@pytest.mark.parametrize(("number", "words"), [(signal.SIGKILL, "has died"), (signal.SIGSTOP, "silent for 1 s")])
def test_ranks_do_not_outlive_rank_0(number, words):
    first, other = Step(2, *COMMAND).start_paced("--timeout", 1 if number == signal.SIGSTOP else 0)
    first.wait_for_round(10)
    first.signal(number)
    assert words in other.finish(1).log


@pytest.mark.parametrize(
    ("variables", "options", "n_threads"),
    [
        ({"SLURM_CPUS_PER_TASK": 1, "SLURM_CPUS_ON_NODE": 64}, (), 1),
        ({"SLURM_CPUS_PER_TASK": 2}, (), min(2, N_CPUS)),
        ({"SLURM_CPUS_ON_NODE": 3}, (), 1),
        ({"SLURM_CPUS_ON_NODE": 3, "SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_NODEID": 2}, (), 1),
        ({"SLURM_CPUS_ON_NODE": 2, "SLURM_STEP_TASKS_PER_NODE": "2(x3),1", "SLURM_NODEID": 3}, (), min(2, N_CPUS)),
        ({"SLURM_CPUS_PER_TASK": 1}, ("--threads", 3), 3),
    ],
)
def test_threads_follow_the_cpus_of_a_rank(variables, options, n_threads):
    step = Step(2, *COMMAND)
    first, _ = step.start(0, "--verbose"), step.start(1, *options, env=variables)
    joined = wait_until(lambda: re.search(r"rank1@\S+ joined, with (\d+) threads", first.log), lambda: first.log)
    assert int(joined[1]) == n_threads


def test_rank_0_alone_serves_the_page():
    address = free_endpoint().removeprefix("tcp://")
    step = Step(2, *JOB, "--rounds", 100000, "--model", "m.json", "--http", address)
    first, _ = step.start(0), step.start(1)
    first.wait_for_log("round ")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def workers():
        with direct.open(f"http://{address}/status.json") as reply:
            return sorted(worker["name"].split("@")[0] for worker in json.load(reply)["workers"])

    wait_until(lambda: workers() == ["rank0", "rank1"], workers)


@pytest.mark.parametrize(
    ("env", "options", "words"),
    [
        (SRUN, (), "srun started 3 ranks: add --launcher slurm"),
        (MPIRUN, (), "mpirun started 2 ranks: add --launcher mpi"),
        (SRUN | MPIRUN, ("--launcher", "slurm"), "mpirun started this process, so it needs --launcher mpi"),
        (SRUN, ("--launcher", "mpi"), "srun started this process, so it needs --launcher slurm"),
        ({}, ("--launcher", "mpi"), "needs mpirun before the command"),
        (BATCH_SCRIPT, ("--launcher", "slurm"), "needs srun before the command"),
        ({}, ("--launcher", "pbs"), "must be slurm, mpi or none"),
        (SRUN | {"SLURM_PROCID": "3"}, ("--launcher", "slurm"), "do not describe a rank"),
        (SRUN | {"SLURM_NODEID": "1"}, ("--launcher", "slurm"), "do not describe a rank"),
        (SRUN, ("--launcher", "slurm", "--workers", 2), "does not go with --workers"),
        (SRUN, ("--launcher", "slurm", "--model", "-"), "give --state"),
        ({}, ("--interface", "lo"), "--interface needs --launcher"),
    ],
)
def test_wrong_usage_is_refused_with_the_remedy(env, options, words):
    assert words in run("train", *SHORT_COMMAND, *options, env=env, code=2).stderr
    assert not STATE.exists()


def test_a_process_may_train_alone_under_a_scheduler():
    alone = train(*SHORT_JOB)
    assert train(*SHORT_JOB, "--launcher", "none", env=SRUN) == alone
    assert train(*SHORT_JOB, env=BATCH_SCRIPT) == alone
    assert train(*SHORT_JOB, env=Step(1).options(0)["env"]) == alone


def test_a_model_may_go_to_the_standard_output_and_checkpoints_nowhere():
    assert Step(2, *SHORT_JOB, "--model", "-", "--state", "s").run()[0].output.encode() == train(*SHORT_JOB)
    ranks = Step(2, *COMMAND).start_paced("--no-checkpoint")
    ranks[0].wait_for_round(10)
    kill(ranks)
    assert not os.listdir(STATE)
