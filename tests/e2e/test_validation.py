"""Early stopping, held-out rows, and metrics that stay global however the rows are spread."""

import math
import re
from pathlib import Path

import pytest
from harness import run, run_json, train
from learning import QUERY_ROWS, fit, labelled_rows, load, predict, write_task
from tables import split, write_csv

ROWS, OTHERS = labelled_rows(1500), labelled_rows(600, seed=1)
FAST = ("--learning-rate", 0.4, "--rounds", 300)


@pytest.fixture
def task():
    write_task(OTHERS, "flag", path="valid.csv")
    return write_task(ROWS, "flag"), "--label", "flag", *FAST


@pytest.mark.parametrize(("metric", "watched", "pick"), [(None, "logloss", min), ("auc", "auc", max)])
def test_the_model_ends_at_the_best_round_of_the_last_set(task, metric, watched, pick):
    sets = ("--valid", "seen=train.csv", "--valid", "fresh=valid.csv")
    result = fit(*task, *sets, "--early-stopping", 6, *(("--metric", metric) if metric else ()))
    best, trees = result["best"]["round"], load()["trees"]
    assert result["round"] == best + 6 == len(trees) + 6
    assert result["metrics"]["fresh"] == run_json("eval", "model.json", "valid.csv")["metrics"]
    curve = [fit(*task, *sets, "--rounds", n)["metrics"]["fresh"][watched] for n in range(1, best + 7)]
    assert curve.index(pick(curve)) + 1 == best
    assert load()["trees"][:best] == trees


def test_the_best_round_is_kept_and_named_when_the_rounds_run_out(task):
    output = run(
        "train", *task, "--valid", "valid.csv", "--rounds", 60, "--early-stopping", 99, "--model", "m.json"
    ).stdout
    best = int(re.match(r"round (\d+) of 60 is the best", output)[1])
    assert len(load("m.json")["trees"]) == best < 60
    assert f"logloss {run_json('eval', 'm.json', 'valid.csv')['metrics']['logloss']:#.5g}" in output


def test_sorted_and_empty_validation_shards_stop_where_one_process_does(task):
    job = (*task, "--early-stopping", 5, "--metric", "auc")
    expected = fit(*job, "--valid", "valid.csv")
    low, middle, high = split(sorted(OTHERS, key=lambda row: float(row["main"])), 3)
    for index, rows in enumerate((low, [], middle, high)):
        write_task(rows, "flag", path=f"parts/{index}.csv")
    result = run_json("train", *job, "--valid", "parts", "--workers", 4, "--model", "spread.json")
    assert (result["round"], result["best"]) == (expected["round"], expected["best"])
    assert result["round"] < 300
    assert Path("spread.json").read_bytes() == Path("model.json").read_bytes()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--early-stopping 3", 2, "give --valid DATA, or --valid-fraction"),
        ("--valid valid.csv --early-stopping 3 --metric rmse", 2, "choose among logloss, auc, accuracy"),
        ("--valid zeros.csv --early-stopping 3 --metric auc", 1, "auc, which is not defined on the set 'valid'"),
        ("--valid-fraction 1e-9", 1, "holds out none of the 1500 rows; raise it"),
        ("--valid held-out=valid.csv --valid-fraction 0.1", 2, "choose another"),
    ],
)
def test_refusals(task, options, code, words):
    write_task([row for row in OTHERS if not row["flag"]], "flag", path="zeros.csv")
    assert words in run("train", *task, *options.split(), "--model", "m.json", code=code).stderr
    assert not Path("m.json").exists()


def test_held_out_rows_are_judged_and_never_learned():
    """Each row has a bin of its own, so one deep tree recalls just the labels that it has seen."""
    rows = [{"x": i, "y": 1000 * (i % 2) + i + 0.5} for i in range(200)]
    recall = (
        "--label",
        "y",
        "--rounds",
        1,
        "--max-depth",
        0,
        "--learning-rate",
        1,
        "--l2",
        0,
        "--valid-fraction",
        0.25,
    )

    def hold_out(rows, *options):
        result = fit(write_csv("train.csv", rows, ("x", "y")), *recall, *options)
        errors = [abs(value - row["y"]) for row, value in zip(rows, predict("train.csv"), strict=True)]
        held = {i: error for i, error in enumerate(errors) if error > 0.1}
        assert result["metrics"]["valid"]["mae"] == pytest.approx(sum(held.values()) / len(held))
        return set(held)

    held = hold_out(rows)
    model = Path("model.json").read_bytes()
    assert 35 < len(held) < 65
    assert hold_out([{**row, "y": -5.5} if row["x"] in held else row for row in rows]) == held
    assert Path("model.json").read_bytes() == model
    assert hold_out(rows, "--seed", 1) != held


def test_queries_are_held_out_whole():
    """Only whole queries leave a whole number of them in the root of a regression tree."""
    for seed in range(3):
        options = ("--label", "y", "--query", "query", "--rounds", 1, "--valid-fraction", 0.3, "--seed", seed)
        fit(write_task(ROWS, "y", "query"), *options)
        n_rows = load()["trees"][0]["nodes"][0][0]
        assert n_rows % QUERY_ROWS == 0
        assert 0.5 < n_rows / len(ROWS) < 0.9


def test_a_query_across_a_cut_of_the_file_stays_one_query():
    """A file is cut into six shards or more, but the first query fills most of it."""
    rows = [{**row, "query": i // 700, "grade": row["grade"] * (i < 700)} for i, row in enumerate(ROWS[:900])]
    options = ("--label", "grade", "--query", "query", "--head", "ranking", "--rank-at", 700, "--rounds", 3)
    by_query = [write_task(part, "grade", "query", path=f"q{i}.csv") for i, part in enumerate((rows[:700], rows[700:]))]
    data = write_task(rows, "grade", "query")
    spread = run_json("train", data, *options, "--workers", 3, "--model", "spread.json")
    assert Path("spread.json").read_bytes() == train(*by_query, *options)
    scores = predict(data, model="spread.json")
    ranked = [rows[i]["grade"] for i in sorted(range(700), key=lambda i: -scores[i])]
    empty_query = run_json("eval", "spread.json", by_query[1])["metrics"]["ndcg@700"]
    expected = (gain(ranked) / gain(sorted(ranked, reverse=True)) + empty_query) / 2
    assert spread["metrics"]["train"]["ndcg@700"] == pytest.approx(expected)


def gain(grades):
    return sum((2**grade - 1) / math.log2(rank + 2) for rank, grade in enumerate(grades))
