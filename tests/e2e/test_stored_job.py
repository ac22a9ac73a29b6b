"""One job's model is known to the byte, and the checkpoints that earlier algorithms made of it go on.

If the first test fails, the same data and settings now give another model. Where that is meant, raise
SG_ALGORITHM_VERSION, unless that has been done since the last release, and run this file with SG_WRITE_FIXTURE=1.
"""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, Cluster, run_json, train
from tables import SAMPLING

FIXTURE = ROOT / "tests" / "e2e" / "fixtures" / "stored-job"
JOB = (
    *("train.csv", "--valid", "valid.csv", "--label", "y", "--weight", "w", *SAMPLING),
    *("--rounds", 300, "--max-depth", 2, "--learning-rate", 0.02, "--early-stopping", 100),
)


@pytest.fixture(autouse=True)
def _files(sandbox):
    shutil.copytree(FIXTURE, ".", dirs_exist_ok=True)


def test_a_fresh_run_gives_the_known_model():
    digest = hashlib.sha256(train(*JOB)).hexdigest() + "\n"
    if os.environ.get("SG_WRITE_FIXTURE"):
        (FIXTURE / "model.sha256").write_text(digest)
    assert digest == (FIXTURE / "model.sha256").read_text()


@pytest.mark.parametrize("state", ["state-algorithm-1", "state-algorithm-2"])
def test_a_job_of_an_earlier_algorithm_goes_on(state):
    cluster = Cluster(state=shutil.copytree(state, "copy"))
    (job,) = cluster.ask("job", "list")
    stored = json.loads(cluster.run("job", "model", job["id"], "--unfinished").stdout)["trees"]
    status = run_json("train", *JOB, "--model", "m.json", "--state", state)
    assert 30 < len(stored) <= status["resumed_round"] == job["round"] < status["round"]
    assert json.loads(Path("m.json").read_text())["trees"][: len(stored)] == stored
