"""A job that an earlier build left unfinished resumes, and ends with the model that it would have had there.

If this fails, checkpoints in the field will not resume either, or not to the same model. Where that is meant, raise
SG_ALGORITHM_VERSION or the version of the records, and run this file with SG_WRITE_FIXTURE=1. Keep the state that
this replaces beside it, as `state-algorithm-N`: its rounds must stay readable.
"""

import hashlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, Cluster, PacedRun, run, run_json, train
from tables import SAMPLING, make_rows, write_csv

FIXTURE = ROOT / "tests" / "e2e" / "fixtures" / "stored-job"
JOB = (
    *("train.csv", "--valid", "valid.csv", "--label", "y", "--weight", "w", *SAMPLING),
    *("--rounds", 300, "--max-depth", 2, "--learning-rate", 0.02, "--early-stopping", 100),
)


def digest(model):
    return hashlib.sha256(model).hexdigest()


def write_fixture():
    for name, seed in (("train.csv", 1), ("valid.csv", 2)):
        shutil.copy(write_csv(FIXTURE / name, make_rows(200, seed=seed)), name)
    process = PacedRun(*JOB, "--model", "m.json", "--state", "written")
    process.wait_for_saved(1)
    process.signal(signal.SIGTERM)
    process.finish(code=1)
    Path("written/data.mdb-lock").unlink()
    shutil.copytree("written", FIXTURE / "state", dirs_exist_ok=True)
    status = run_json("train", *JOB, "--model", "m.json", "--state", "written")
    known = {"resumed_round": status["resumed_round"], "sha256": digest(Path("m.json").read_bytes())}
    (FIXTURE / "known.json").write_text(json.dumps(known) + "\n")


@pytest.fixture
def known():
    if os.environ.pop("SG_WRITE_FIXTURE", None):
        write_fixture()
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)
    return json.loads(Path("known.json").read_text())


@pytest.mark.parametrize("form", [(), ("--workers", 2)])
def test_a_stored_job_resumes_to_the_known_model(known, form):
    status = run_json("train", *JOB, "--model", "m.json", "--state", "state", *form)
    assert 0 < status["resumed_round"] == known["resumed_round"] < status["round"]
    assert digest(Path("m.json").read_bytes()) == known["sha256"]


def test_a_fresh_run_gives_the_known_model(known):
    assert digest(train(*JOB)) == known["sha256"]


def test_a_job_of_an_earlier_algorithm_keeps_its_rounds_and_is_not_continued(known):
    cluster = Cluster(n_workers=1)
    cluster.coordinator.kill()
    cluster.state = Path("state-algorithm-1").resolve()
    cluster.start_coordinator()
    (job,) = cluster.ask("job", "list")
    assert (job["state"], job["round"]) == ("failed", 44)
    assert "earlier version" in cluster.run("job", "wait", job["id"], code=1).stderr
    kept = json.loads(cluster.run("job", "model", job["id"], "--unfinished").stdout)["trees"]
    assert len(kept) > 30
    assert kept == json.loads(train(*JOB))["trees"][: len(kept)]


def test_default_state_of_an_earlier_algorithm_is_set_aside(known):
    Path("state-algorithm-1").rename("m.json.state")
    assert "begun by an earlier version" in run("train", *JOB, "--model", "m.json").stderr
    assert digest(Path("m.json").read_bytes()) == known["sha256"]
    assert Path("m.json.state.old-1/data.mdb").exists()
