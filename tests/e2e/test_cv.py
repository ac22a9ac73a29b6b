"""`statgrove cv`, and `train --tune`."""

import csv
import math
from pathlib import Path

import pytest
from harness import run, run_json
from learning import labelled_rows, load, write_task

ROWS = labelled_rows(600)


@pytest.fixture
def task():
    return write_task(ROWS, "flag"), "--label", "flag", "--max-depth", 2


def test_workers_give_the_folds_and_predictions_of_one_process(task):
    alone = run_json("cv", *task, "--rounds", 4, "--predictions", "alone.csv", "--model", "alone.json")["validation"]
    text = run("cv", *task, "--rounds", 4, "--predictions", "two.csv", "--model", "two.json", "--workers", 2).stdout
    for name in ("csv", "json"):
        assert Path(f"alone.{name}").read_bytes() == Path(f"two.{name}").read_bytes()
    assert f"{alone['metrics']['logloss']['mean']:#.5g}" in text
    lines = csv.DictReader(Path("two.csv").read_text().splitlines())
    pairs = zip(lines, ROWS, strict=True)
    losses = [-math.log(float(line[f"p_{row['flag']}"])) for line, row in pairs if line["fold"] == "4"]
    assert sum(losses) / len(losses) == pytest.approx(alone["metrics"]["logloss"]["folds"][4], rel=1e-5)


def test_train_says_what_it_chose(task):
    text = run("train", *task, "--tune", "l2", "--model", "model.json").stdout
    found = load()["validation"]
    assert f"--rounds {len(load()['trees'])} --learning-rate" in text
    assert f"expected logloss on new data: about {found['expected']:#.4g}" in text
    assert text.splitlines()[-1] in run("inspect", "model.json").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("cv", "--folds", 1), "--folds is 2 or more"),
        (("cv", "--valid-fraction", 0.2), "makes its own validation sets"),
        (("cv", "--fold-by", "date"), "contents or time, not 'date'"),
        (("cv", "--tune", "all"), "does not go with --tune"),
        (("cv", "--predictions", "train.csv"), "among the data"),
        (("train", "--model", "m.json", "--tune", "seed"), "not 'seed'"),
        (("train", "--model", "m.json", "--tune", "all", "--rounds", 5), "--rounds does not go with --tune"),
        (("train", "--model", "m.json", "--fold-by", "time", "--rounds", 5), "--fold-by needs --folds"),
    ],
)
def test_what_makes_no_sense_is_refused(task, words, message):
    assert message in run(words[0], *task, *words[1:], code=2).stderr
