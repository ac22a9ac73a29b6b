"""The state folder under a launcher: snapshots, resuming from them, and two runs that are given one folder."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PacedRun, run, run_json, train, wait_until
from ranks import (
    COMMAND,
    JOB,
    LONG_COMMAND,
    LONG_JOB,
    N_LONG_ROUNDS,
    N_ROUNDS,
    SHORT_COMMAND,
    SHORT_JOB,
    STATE,
    Step,
    finish,
    kill,
    model,
    network,
    wait_for_card,
    write_data,
)

SNAPSHOT = STATE / "ranks.snapshot"


@pytest.fixture(autouse=True)
def data():
    write_data()


def stopped_run(signalled=(0, 1)):
    """Returns the rounds that were done at the stop. No snapshot is due before it."""
    ranks = Step(2, *COMMAND).start_paced("--snapshot", 3600, "--verbose")
    ranks[0].wait_for_round(10)
    if 1 in signalled:
        ranks[1].signal(signal.SIGTERM)
        ranks[1].wait_for_log("got a signal")
    if 0 in signalled:
        ranks[0].signal(signal.SIGTERM)
    finish(ranks, 1)
    assert " saved" not in ranks[0].log
    return int(re.search(r"stopped after (\d+) of .* resumes from", ranks[0].log)[1])


def killed_run():
    """Returns the rounds that were saved at the kill. The lease is short, as the next run must outwait it."""
    ranks = Step(2, *LONG_COMMAND).start_paced("--lease", 1)
    n_saved = ranks[0].wait_for_saved(1)
    kill(ranks)
    return n_saved


def local_stores():
    return list(Path(os.environ["TMPDIR"]).iterdir())


@pytest.mark.parametrize("signalled", [(0, 1), (0,), (1,)])
def test_a_signal_to_any_rank_saves_every_round(signalled):
    n_done = stopped_run(signalled=signalled)
    assert (os.listdir(STATE), local_stores()) == ([SNAPSHOT.name], [])
    assert Step(3, *COMMAND).result()["resumed_round"] == n_done < N_ROUNDS
    assert model() == train(*JOB)
    assert not STATE.exists()


def test_a_killed_run_resumes_from_the_snapshot_alone():
    n_saved = killed_run()
    assert not list(STATE.glob("*.mdb"))
    (local,) = local_stores()
    assert (local / "store" / "data.mdb").exists()
    shutil.rmtree(local)
    assert n_saved <= Step(2, *LONG_COMMAND).result()["resumed_round"] < N_LONG_ROUNDS
    assert model() == train(*LONG_JOB)
    assert not STATE.exists()


def test_a_local_store_that_was_left_is_never_resumed_and_is_swept_away():
    killed_run()
    shutil.rmtree(STATE)
    os.utime(local_stores()[0], (0, 0))
    ranks = Step(2, *LONG_COMMAND).start_paced()
    ranks[0].wait_for_round(1)
    ranks[0].signal(signal.SIGTERM)
    assert "resuming" not in finish(ranks, 1)[0].log
    assert not local_stores()


def test_a_run_resumes_with_or_without_a_launcher():
    alone = PacedRun(*LONG_COMMAND, "--threads", 1)
    alone.wait_for_round(5)
    alone.signal(signal.SIGTERM)
    n_first = int(re.search(r"stopped after (\d+)", alone.finish(1).log)[1])
    ranks = Step(2, *LONG_COMMAND).start_paced()
    ranks[0].wait_for_round(n_first + 1)
    ranks[0].signal(signal.SIGTERM)
    finish(ranks, 1)
    assert f"resuming after round {n_first}\n" in ranks[0].log
    assert os.listdir(STATE) == [SNAPSHOT.name]
    assert n_first < run_json("train", *LONG_COMMAND)["resumed_round"] < N_LONG_ROUNDS
    assert model() == train(*LONG_JOB)
    assert not STATE.exists()


def test_a_named_folder_keeps_the_finished_job():
    assert Step(2, *SHORT_COMMAND).result("--state", "kept")["resumed_round"] == 0
    Path("m.json").unlink()
    assert "reading" not in Step(2, *SHORT_COMMAND).run("--state", "kept")[0].log
    assert model() == train(*SHORT_JOB)
    run("store", "restore", "--state", "restored", Path("kept") / SNAPSHOT.name)


def test_another_job_is_set_aside_or_refused():
    n_done = stopped_run()
    first, _ = Step(2, *SHORT_COMMAND).run("--state", STATE, code=1)
    assert f"{STATE} holds another, unfinished job (--rounds was {N_ROUNDS} and is now 5)" in first.log
    assert "it is now m.json.state.old-1" in Step(2, *SHORT_COMMAND).run()[0].log
    assert Step(2, *COMMAND).result("--state", "m.json.state.old-1")["resumed_round"] == n_done


def test_a_damaged_snapshot_is_refused_and_kept():
    stopped_run()
    damaged = SNAPSHOT.read_bytes()[:-9]
    SNAPSHOT.write_bytes(damaged)
    assert "move it away to start afresh" in Step(2, *COMMAND).run(code=1)[0].log
    assert "move it away to start afresh" in run("train", *COMMAND, code=1).stderr
    assert SNAPSHOT.read_bytes() == damaged


def test_snapshots_that_fail_are_reported_and_promise_nothing():
    ranks = Step(2, *COMMAND).start_paced("--snapshot", 3600)
    ranks[0].wait_for_round(10)
    SNAPSHOT.mkdir()
    ranks[0].signal(signal.SIGTERM)
    log = finish(ranks, 1)[0].log
    assert f"warning: cannot write {SNAPSHOT}" in log
    assert "resumes" not in log


def read_until(first, words):
    while words not in first.log:
        first.read_slowly()


def test_a_run_outlasts_periodic_snapshots_that_fail():
    ranks = Step(2, *LONG_COMMAND).start_paced()
    ranks[0].wait_for_round(1)

    def block():
        SNAPSHOT.unlink(missing_ok=True)
        with contextlib.suppress(FileExistsError):
            SNAPSHOT.mkdir()
        return SNAPSHOT.is_dir()

    wait_until(block, "a folder in the snapshot's place")
    read_until(ranks[0], "warning: cannot take a snapshot, and will keep trying")
    SNAPSHOT.rmdir()
    read_until(ranks[0], "warning: snapshots work again")
    assert SNAPSHOT.is_file()
    assert finish(ranks)[0].log.count("cannot take a snapshot") == 1
    assert model() == train(*LONG_JOB)


def test_a_full_disk_keeps_the_last_snapshot_and_costs_no_model():
    with network() as made:
        host = made.add_host("one")
        Path("small").mkdir()
        subprocess.run([*host.prefix, "mount", "-t", "tmpfs", "-o", "size=1m", "none", "small"], check=True)
        folder = Path(f"/proc/{host.keeper.pid}/root") / Path("small").resolve().relative_to("/")
        (first,) = Step(1, *LONG_COMMAND, hosts=[host]).start_paced("--state", "small")
        first.wait_for_saved(1)
        while "No space left on device" not in first.log:  # A snapshot under way gives some room back.
            with contextlib.suppress(OSError), (folder / "ballast").open("ab", buffering=0) as ballast:
                ballast.write(bytes(1 << 20))
            first.read_slowly()
        assert "cannot take a snapshot, and will keep trying" in first.finish().log
        assert model() == train(*LONG_JOB)
        assert run_json("store", "drill", folder / SNAPSHOT.name)["drill"]["unfinished"] == 1


def test_a_folder_that_is_removed_in_mid_run_is_made_anew():
    ranks = Step(2, *LONG_COMMAND).start_paced("--lease", 12)
    ranks[0].wait_for_saved(1)
    STATE.rename("gone")
    wait_until((STATE / "ranks.owner").exists, "a new claim", 20)
    ranks[0].signal(signal.SIGTERM)
    assert "was removed while in use" in finish(ranks, 1)[0].log
    n_done = int(re.search(r"stopped after (\d+) of .* resumes from", ranks[0].log)[1])
    assert Step(2, *LONG_COMMAND).result()["resumed_round"] == n_done
    assert model() == train(*LONG_JOB)


def test_a_folder_in_use_is_refused_and_its_run_goes_on():
    ranks = Step(2, *COMMAND).start_paced()
    ranks[0].wait_for_round(10)
    assert f"is in use by another run, the process {os.uname().nodename}:{ranks[0].pid}" in (
        Step(2, *COMMAND).run(code=1)[0].log
    )
    assert "is in use by another run" in run("train", *COMMAND, code=1).stderr
    finish(ranks)
    assert model() == train(*JOB)


def test_a_folder_that_a_run_without_a_launcher_uses_is_refused():
    alone = PacedRun(*COMMAND, "--threads", 1)
    alone.wait_for_round(5)
    assert "is in use" in Step(2, *COMMAND).run(code=1)[0].log
    alone.finish()


def test_a_run_that_stalled_and_lost_its_folder_writes_nothing_more():
    stalled = Step(2, *LONG_COMMAND).start_paced("--lease", 1, "--timeout", 0, "--state", "s")
    stalled[0].wait_for_saved(1)
    stalled[0].freeze()
    assert Step(2, *LONG_JOB, "--model", "second.json").result("--state", "s")["resumed_round"] > 0
    snapshot = (Path("s") / SNAPSHOT.name).read_bytes()
    stalled[0].signal(signal.SIGTERM)
    stalled[0].thaw()
    finish(stalled, 1)
    assert "another run has taken s over" in stalled[0].log
    assert (Path("s") / SNAPSHOT.name).read_bytes() == snapshot


def test_the_stored_forms_of_format_1_are_understood():
    STATE.mkdir()
    (STATE / "ranks.owner").write_text("1 12345 250 000000000007 node3:4242\n")
    assert "waiting up to 0.25 s to see whether the process node3:4242" in Step(1, *SHORT_COMMAND).run()[0].log
    step = Step(2, *SHORT_COMMAND)
    first = step.start(0)
    card = wait_for_card()
    first.kill()
    card.write_text(json.dumps({"format": 2, "version": "9.0"}))
    assert "from another release" in step.start(1, "--rank-wait", 0.1).finish(1).log
