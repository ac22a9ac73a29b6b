"""What training starts from: class weights, offsets, and an earlier model."""

import json
import math
from pathlib import Path
from statistics import fmean

import pytest
from harness import Cluster, PacedRun, run, run_json, train
from learning import fit, labelled_rows, load, predict, write_task
from tables import SAMPLING

ROWS, OTHERS = labelled_rows(1500), labelled_rows(600, seed=1)
STILL = ("--rounds", 1, "--learning-rate", 1e-9)  # The model is its base scores.


@pytest.mark.parametrize(
    ("label", "items", "factors"),
    [("flag", ["4"], {1: 4}), ("flag", ["0.0=0.5"], {0: 0.5}), ("level", ["low=2", "high=8"], {"low": 2, "high": 8})],
)
def test_class_weights_are_row_weights_that_metrics_ignore(label, items, factors):
    options = ("--label", label, "--rounds", 5)
    weighted = [{**row, "w": factors.get(row[label], 1)} for row in ROWS]
    fit(write_task(weighted, label, "w", path="weighted.csv"), *options, "--weight", "w", model="expected.json")
    words = [word for item in items for word in ("--class-weight", item)]
    for name, valid in (("train", ()), ("valid", ("--valid", "train.csv"))):
        result = fit(write_task(ROWS, label), *options, *words, *valid)
        assert all(load()[member] == load("expected.json")[member] for member in ("base_scores", "trees"))
        assert result["metrics"][name] == run_json("eval", "model.json", "train.csv")["metrics"]


@pytest.mark.parametrize(("label", "column", "share"), [("flag", "p_1", 1 / 2), ("level", "p_high", 1 / 3)])
def test_balanced_classes_weigh_the_same(label, column, share):
    task = (write_task(ROWS, label, "w"), "--label", label, "--weight", "w", *STILL)
    fit(*task)
    assert predict("train.csv", column)[0] < 0.8 * share
    fit(*task, "--class-weight", "balanced")
    assert predict("train.csv", column)[0] == pytest.approx(share, rel=1e-5)
    total = sum(float(row["w"]) for row in ROWS)
    assert load()["trees"][0]["nodes"][0][0] == pytest.approx(total * share * (1 - share), rel=1e-4)


@pytest.mark.parametrize(("head", "label"), [("poisson", "events"), ("regression", "y")])
def test_the_base_score_allows_for_the_offsets(head, label):
    task = (write_task(ROWS, label, "log_exposure"), "--label", label, "--head", head, "--offset", "log_exposure")
    fit(*task, *STILL)
    assert fmean(predict("train.csv")) == pytest.approx(fmean(float(row[label]) for row in ROWS), rel=1e-5)


def test_trees_learn_the_rate_that_exposure_leaves():
    write_task(OTHERS, "events", "log_exposure", path="valid.csv")
    task = (
        write_task(ROWS, "events", "log_exposure"),
        "--label",
        "events",
        "--head",
        "poisson",
        "--valid",
        "valid.csv",
    )
    without = fit(*task, "--ignore", "log_exposure")["metrics"]["valid"]
    metrics = fit(*task, "--offset", "log_exposure")["metrics"]["valid"]
    assert metrics == run_json("eval", "model.json", "valid.csv")["metrics"]
    assert metrics["deviance"] < 0.3 * without["deviance"]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ("y w", "--weight w --valid-fraction 0.2 --monotone main=+1"),
        ("y", "--head quantile --quantile 0.9"),
        ("level", "--class-weight balanced"),
        ("level", "--leaves full"),
        ("events log_exposure", "--head poisson --offset log_exposure"),
        ("grade query", "--head ranking --query query"),
    ],
)
def test_stages_give_the_file_of_one_run(columns, options):
    data = write_task(ROWS, *columns.split())
    task = (data, "--label", columns.split()[0], *options.split(), *SAMPLING, "--learning-rate", 0.3)
    fit(*task, "--rounds", 1)
    for n_rounds, where in ((1, ("--threads", 1)), (3, ("--workers", 3)), (1, ("--threads", 2))):
        run("train", data, "--continue", "model.json", "--model", "model.json", "--rounds", n_rounds, *where)
    assert Path("model.json").read_bytes() == train(*task, "--rounds", 6)


def test_continuing_on_other_rows_with_other_settings():
    fit(write_task(ROWS, "flag"), "--label", "flag", "--rounds", 5, "--l2", 7, "--max-depth", 2, model="old.json")
    data = write_task([{**row, "colour": "new"} for row in OTHERS[:50]] + OTHERS[50:], "flag", path="new.csv")
    result = fit(data, "--continue", "old.json", "--rounds", 4, "--max-depth", 6, "--max-bins", 5)
    old, new = load("old.json"), load()
    old_colours, new_colours = (model["schema"]["features"][0]["categories"] for model in (old, new))
    assert (new_colours, new["base_scores"]) == ([*old_colours, "new"], old["base_scores"])
    Path("first.json").write_text(json.dumps({**new, "trees": new["trees"][:5], "checksum": None}))
    assert run("predict", "first.json", data).stdout == run("predict", "old.json", data).stdout
    assert [new["settings"][name] for name in ("rounds", "l2", "max-depth")] == [len(new["trees"]), 7, 6]
    assert result["metrics"]["train"] == run_json("eval", "model.json", data)["metrics"]
    assert result["metrics"]["train"]["logloss"] < run_json("eval", "old.json", data)["metrics"]["logloss"]


def test_continuing_with_early_stopping_on_data_that_workers_hold():
    fit(write_task(ROWS, "grade", "query"), "--label", "grade", "--head", "ranking", "--query", "query", "--rounds", 2)
    job = ("--continue", "model.json", "--valid-fraction", 0.2, "--early-stopping", 4)
    cluster = Cluster()
    cluster.add_worker("--data", "train.csv")
    result = cluster.ask("train", *job, "--holders", 1, "--model", "held.json")
    assert len(load("held.json")["trees"]) == 2 + result["best"]["round"]
    assert Path("held.json").read_bytes() == train("train.csv", *job)


def test_workers_that_hold_data_read_it_as_the_continued_model_remembers():
    lines = ["x:town:y", *(f"{i % 11}:{['Köln', 'Bonn'][i % 2]}:{i % 11 + i % 2 / 4}" for i in range(300))]
    Path("old.csv").write_text("\n".join(lines), "latin-1")
    fit("old.csv", "--label", "y", "--delimiter", ":", "--encoding", "latin1", "--rounds", 2)
    job = ("--continue", "model.json", "--rounds", 2)
    cluster = Cluster()
    cluster.add_worker("--data", "old.csv")
    cluster.ask("train", *job, "--holders", 1, "--model", "held.json")
    assert Path("held.json").read_bytes() == train("old.csv", *job)


def test_scattered_queries_are_refused_when_continuing_too():
    fit(write_task(ROWS, "grade", "query"), "--label", "grade", "--head", "ranking", "--query", "query", "--rounds", 1)
    data = write_task(ROWS[::2] + ROWS[1::2], "grade", "query")
    assert "query comes back" in run("train", data, "--continue", "model.json", "--model", "m.json", code=1).stderr


def test_a_killed_run_that_continues_its_own_file_resumes():
    task = (write_task(ROWS[:600], "y"), "--label", "y", "--max-depth", 2, *SAMPLING)
    fit(*task, "--rounds", 10)
    command = ("train.csv", "--continue", "model.json", "--model", "model.json", "--rounds", 1500, "--threads", 1)
    process = PacedRun(*command)
    n_saved = process.wait_for_saved(20)
    process.kill()
    assert len(load()["trees"]) == 10
    assert run_json("train", *command)["resumed_round"] >= n_saved
    assert Path("model.json").read_bytes() == train(*task, "--rounds", 1510)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--continue model.json --head svm", 2, "has the head binary, not svm"),
        ("--continue model.json --head regression", 2, "has the head binary, not regression"),
        ("--continue model.json --offset y", 2, "was trained without offsets"),
        ("--continue train.csv", 1, "cannot load the model train.csv"),
        ("--label flag --class-weight yes=2", 2, "'yes' is not a class"),
        ("--label flag --class-weight 1=-2", 2, "with X from 0 to 1e9"),
        ("--label flag --class-weight 0=0 --class-weight 1=0", 1, "every weight is zero"),
        ("--label level --class-weight 2", 2, "none is the positive one"),
        ("--label y --class-weight balanced", 2, "needs a single label with classes"),
        ("--label flag --head poisson --offset exposure", 1, "give the logarithm"),
    ],
)
def test_refusals(options, code, words):
    fit(write_task(ROWS, "flag"), "--label", "flag", "--rounds", 1)
    rows = [{**row, "exposure": 10 * math.exp(float(row["log_exposure"]))} for row in ROWS]
    data = write_task(rows, "flag", "level", "y", "exposure")
    assert words in run("train", data, *options.split(), "--model", "m.json", code=code).stderr
