"""State on a network file system, for which a FUSE mount of the folder `server` stands in. LMDB stays off it."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import Cluster, PacedRun, run, run_json, train, wait_until
from tables import make_rows, write_csv

JOB = ("train.csv", "--label", "y", "--rounds", 600, "--max-depth", 1)
COMMAND = (*JOB, "--model", "home/m.json", "--lease", 0.5)


@pytest.fixture(autouse=True)
def _home(sandbox):
    write_csv("train.csv", make_rows(200))
    Path("server").mkdir()
    Path("home").mkdir()
    if not shutil.which("bindfs"):
        pytest.skip("bindfs is not installed")
    if subprocess.run(["bindfs", "--no-allow-other", "server", "home"], check=False).returncode:
        pytest.skip("may not mount FUSE")
    home = Path("home").resolve()
    yield
    subprocess.run(["fusermount", "-uz", home], check=True)


def files():
    return sorted(str(path.relative_to("server")) for path in Path("server").rglob("*") if path.is_file())


@pytest.mark.parametrize(("ending", "form"), [(signal.SIGKILL, ()), (signal.SIGTERM, ("--workers", 2))])
def test_a_plain_run_resumes(ending, form):
    process = PacedRun(*COMMAND, *form, env={"TMPDIR": str(Path("home").resolve())} if form else None)
    n_saved = process.wait_for_saved(1)
    assert not any("mdb" in name for name in files())
    assert "in use by another run" in run("train", *COMMAND, code=1).stderr
    process.signal(ending)
    process.finish(code=1 if ending == signal.SIGTERM else -ending)
    assert run_json("train", *COMMAND, *form)["resumed_round"] >= n_saved
    assert Path("home/m.json").read_bytes() == train(*JOB)
    assert os.listdir("server") == ["m.json"]


def test_named_state_stays_and_the_store_commands_read_it():
    job_id = run_json("train", *COMMAND, "--state", "home/state")["id"]
    assert files() == ["m.json", "state/ranks.snapshot"]
    assert run_json("store", "verify", "home/state")["records"] > 600
    run("store", "backup", "home/state", "home/backups", "--keep", 1, env={"TMPDIR": "home"})
    run("store", "restore", "local", *Path("home/backups").glob("*.backup"))
    assert Cluster(state="local").model(job_id) == Path("home/m.json").read_bytes()
    assert Cluster(state="server/state").model(job_id) == Path("home/m.json").read_bytes()


def test_a_store_that_is_there_is_read_without_lmdb_and_goes_on():
    process = PacedRun(*JOB, "--model", "server/m.json")
    n_saved = process.wait_for_saved(1)
    process.kill()
    Path("server/m.json.state/data.mdb-lock").unlink()
    run("store", "backup", "home/m.json.state", "backup")
    assert files() == ["m.json.state/data.mdb", "m.json.state/marker"]
    for words in (("compact", "home/m.json.state"), ("restore", "home/new", "backup")):
        assert "network file system (FUSE)" in run("store", *words, code=1).stderr
    assert run_json("train", *COMMAND)["resumed_round"] >= n_saved
    assert os.listdir("server") == ["m.json"]


def test_a_coordinator_needs_to_be_told_that_snapshots_will_do():
    refused = run("coordinator", "--state", "home/state", "--listen", "127.0.0.1:*", code=1)
    assert "name a folder on a local disk" in refused.stderr
    assert not os.listdir("server")
    cluster = Cluster("--snapshot", 0.01, "--lease", 0.5, state="home/state")
    cluster.run("param", "put", "first", input="1")
    snapshot = Path("server/state/ranks.snapshot")
    wait_until(lambda: snapshot.exists() and b"first" in snapshot.read_bytes(), "a snapshot")
    cluster.coordinator.kill()
    cluster.options = ("--snapshot", 3600)
    cluster.start_coordinator()
    cluster.run("param", "put", "second", input="2")
    cluster.coordinator.signal(signal.SIGTERM)
    cluster.coordinator.finish()
    assert files() == ["state/ranks.snapshot"]
    cluster.start_coordinator()
    assert [cluster.run("param", "get", name).stdout for name in ("first", "second")] == ["1", "2"]
