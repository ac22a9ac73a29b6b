"""A run that ends worse than it began says so, and one whose training loss has diverged writes no model."""

from pathlib import Path

import pytest
from harness import Cluster, run
from tables import TASKS, make_rows, write_csv


def job_on(task, *options):
    return ("train", write_csv("rows.csv", make_rows(2000, task)), "--label", "y", "--model", "m.json", *options)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "options", [(), ("--workers", 2), ("--valid-fraction", 0.2), ("--valid-fraction", 0.2, "--early-stopping", 30)]
)
def test_a_diverged_run_fails_or_warns(task, options):
    job = job_on(task, "--rounds", 10, *options)
    if "--valid-fraction" in options:
        assert "the trees do harm" in run(*job, "--learning-rate", 10).stderr
        assert Path("m.json").exists()
    else:
        assert "training has diverged" in run(*job, "--learning-rate", 10, code=1).stderr
        assert not Path("m.json").exists()
    assert "harm" not in run(*job).stderr


def test_a_resumed_job_remembers_where_it_began():
    cluster = Cluster(n_workers=1)
    job = job_on("binary", "--rounds", 10, "--learning-rate", 10)
    verdict = cluster.run(*job, code=1).stderr.splitlines()[-1]
    assert "logloss on the set 'train' went from 0.69" in verdict
    cluster.coordinator.kill()
    cluster.start_coordinator()
    again = cluster.run(*job, code=1).stderr
    assert "resuming after round 9" in again
    assert again.splitlines()[-1] == verdict


def test_overfitting_is_a_warning():
    rows = make_rows(1000)
    for number, row in enumerate(rows):
        row["y"] = number % 2
    job = ("train", write_csv("noise.csv", rows), "--label", "y", "--model", "m.json", "--valid-fraction", 0.3)
    assert "the trees do harm" not in run(*job).stderr
    done = run(*job, "--rounds", 100)
    assert "the trees do harm: logloss on the set 'valid' went from 0.69" in done.stderr
    assert Path("m.json").exists()


def test_a_model_is_kept_however_bad_its_validation_score():
    rows = make_rows(1000, "regression")
    mean = sum(float(row["y"]) for row in rows) / len(rows)
    job = ("train", write_csv("rows.csv", rows), "--label", "y", "--rounds", 20)
    flat = write_csv("flat.csv", [row | {"y": mean} for row in rows])
    assert "warning: the trees do harm: rmse" in run(*job, "--valid", flat, "--model", "m.json").stderr
    run(*job, "--model", "alone.json")
    assert Path("m.json").read_bytes() == Path("alone.json").read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--learning-rate", 5, "--valid-fraction", 0.2, "--early-stopping", 30), "the trees do harm"),
        (("--min-child-weight", 1e9), "no tree has a split"),
    ],
)
def test_a_warning_reaches_whoever_follows_the_job(options, words):
    cluster = Cluster(n_workers=1)
    job = job_on("binary", "--rounds", 10, *options)
    assert cluster.run(*job, "--quiet").stderr.count(f"warning: {words}") == 1
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert f"warning: {words}" in cluster.run("job", "wait", "m.json").stderr
    assert f"warning  {words}" in cluster.run("job", "show", "m.json").stdout
    assert cluster.job("m.json")["warning"].startswith(words)
    for _ in range(2):  # The second time, the job is found finished.
        assert run(*job, "--state", "kept").stderr.count(f"warning: {words}") == 1
