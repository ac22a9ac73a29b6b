"""backup.sh: its folder of backups, its drill, and a job that goes on from a backup."""

import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, Cluster, run, run_json, train
from operating import script
from tables import SAMPLING, make_rows, split, write_parts

SHELF = Path("""it's "$the" [shelf]*""")


def back_up(store, *options, **checks):
    return json.loads(script("backup.sh", store, SHELF, "--json", *options, **checks).stdout)


def shelved():
    return sorted(map(str, SHELF.glob("*.backup")))


@pytest.fixture
def store():
    return shutil.copytree(ROOT / "tests" / "e2e" / "fixtures" / "stored-job" / "state-algorithm-2", Path("the store"))


def test_a_backup_in_mid_job_finishes_elsewhere_with_the_same_bytes():
    write_parts("data", split(make_rows(4000), 8))
    settings = ("data", "--label", "y", "--rounds", 1000, "--max-depth", 3, *SAMPLING)
    expected = train(*settings)
    first = Cluster("--lease", 600, "--checkpoint", 0.001, n_workers=2)
    job = first.submit(*settings)
    with first.paused(job, lambda status: status["durable_round"] >= 20) as before:
        taken = [back_up(first.state)]
    # These race with the commits.
    while first.job(job)["state"] == "running" and len(taken) < 3:
        taken.append(back_up(first.state))
    assert taken[0]["drill"] == {"jobs": 1, "unfinished": 1, "models": 1, "outdated": 0}
    assert first.model(job) == expected

    second = Cluster("--lease", 600, n_workers=1)
    for number, backup in enumerate(taken):
        second.coordinator.kill()
        second.state = Path(f"restored {number}")
        run("store", "restore", second.state, backup["backup"])
        second.start_coordinator()
        assert second.model(job) == expected
        assert number or before["durable_round"] <= second.job(job)["resumed_round"] < 1000


def test_only_the_latest_of_the_same_store_are_kept(store):
    names = [back_up(store, "--keep", 3)["backup"] for _ in range(5)]
    assert shelved() == names[2:]
    assert {os.stat(name).st_mode & 0o777 for name in names[2:]} == {0o600}
    assert not os.listdir(os.environ["TMPDIR"])

    (SHELF / "monday.backup").write_text("someone's")
    run("store", "restore", "heir", names[-1])
    assert [back_up("heir", "--keep", 1)["removed"] for _ in range(2)] == [0, 1]
    assert len(shelved()) == 5
    assert {*names[2:], str(SHELF / "monday.backup")} < set(shelved())


def test_the_new_backup_stays_though_the_clock_went_back(store):
    old = Path(back_up(store)["backup"])
    old.rename(old.with_name("2999" + old.name[4:]))
    assert [back_up(store, "--keep", 1)["backup"]] == shelved()


def test_a_failed_backup_removes_nothing(store):
    names = [back_up(store)["backup"] for _ in range(2)]
    with (SHELF / ".statgrove-lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another backup" in back_up(store, "--keep", 1, code=1)["message"]
    Path(os.environ["TMPDIR"]).rmdir()
    assert "for the drill" in back_up(store, "--keep", 1, code=1)["message"]
    Path(os.environ["TMPDIR"]).mkdir()
    os.truncate(store / "data.mdb", 8192)
    assert not back_up(store, "--keep", 1, code=1)["ok"]
    assert shelved() == names
    assert len(os.listdir(SHELF)) == 3


def test_what_a_killed_backup_left_is_removed(store):
    SHELF.mkdir()
    (SHELF / ".statgrove-draft.1234abcd.tmp").write_text("half")
    back_up(store)
    assert not list(SHELF.glob(".statgrove-draft*"))


def test_the_drill_passes_a_whole_backup_only(store):
    run("store", "backup", store, "whole")
    assert run_json("store", "drill", "whole")["drill"]["models"] == 1
    whole = Path("whole").read_bytes()
    Path("cut").write_bytes(whole[:-10])
    Path("changed").write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
    for name in "cut", "changed", "absent":
        assert "the drill failed" in run("store", "drill", name, code=1).stderr
    assert not os.listdir(os.environ["TMPDIR"])


def test_wrong_usage(store):
    assert "store's own folder" in script("backup.sh", store, store, code=1).stderr
    assert "the store's folder, then" in script("backup.sh", store, code=2).stderr
    assert "must be from 1" in script("backup.sh", store, SHELF, "--keep", 0, code=2).stderr
    assert "--keep goes only" in run("store", "verify", store, "--keep", 1, code=2).stderr
    assert "the backup file alone" in run("store", "drill", "--state", store, code=2).stderr
