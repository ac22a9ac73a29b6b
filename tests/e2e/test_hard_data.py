"""Data on which a trainer is apt to lose accuracy without saying so."""

import csv
import math
import random
import statistics
from pathlib import Path

import pytest
from harness import run, run_json, shared_file
from tables import make_rows, write_csv

TRAIN = ("train", "--model", "m.json", "--no-checkpoint", "--threads", 1)


def write_extremes(path, seed, outlier):
    """Weights span six orders of magnitude. Features have few values, so that every trainer has the same bins."""
    draw = random.Random(seed)
    rows = []
    for _ in range(5000):
        a, b, c = (int(40 * draw.random()) for _ in range(3))
        y = math.sin(a / 4) + b * c / 800 + 0.3 * draw.random()
        rows.append({"a": a, "b": b, "c": c, "w": f"{10 ** (6 * draw.random() - 3):.5g}", "y": f"{y:.5f}"})
    if outlier:
        rows[0].update(a=40, w=1, y=1e6)
    return write_csv(path, rows, ("a", "b", "c", "w", "y"))


def test_an_extreme_label_and_extreme_weights():
    """The figures are the weighted RMSE of XGBoost 3.4.2 on these two files: DMatrix(X, y, weight=w), 300 rounds of
    {"tree_method": "hist", "eta": 0.1, "max_depth": 6, "lambda": 1, "min_child_weight": 1}. The second file has no
    outlier, and so shows what the outlier costs the other rows."""
    files = write_extremes("train.csv", 1, True), write_extremes("test.csv", 2, False)
    run(*TRAIN, files[0], "--label", "y", "--weight", "w", "--rounds", 300)
    for path, xgboost_rmse in zip(files, (0.03728, 0.11450), strict=True):
        assert run_json("eval", "m.json", path)["metrics"]["rmse"] < 1.01 * xgboost_rmse


def cost_of_noise(rows, label):
    """The held-out loss with a column of 1,000 random categories over that without, in the mean of three folds."""
    draw = random.Random(1)
    draw.shuffle(rows)
    rows = [{**row, "noise": f"level {draw.randrange(1000)}"} for row in rows]
    ratios = []
    for fold in range(3):
        kept = write_csv("train.csv", [row for i, row in enumerate(rows) if i % 3 != fold], rows[0])
        command = (*TRAIN, kept, "--valid", write_csv("valid.csv", rows[fold::3], rows[0]), "--label", label)
        noisy, clean = (
            run_json(*command, *more)["metrics"]["valid"]["logloss"] for more in ((), ("--ignore", "noise"))
        )
        ratios.append(noisy / clean)
    return statistics.mean(ratios)


def test_a_noise_column_costs_the_credit_data_little():
    with shared_file("data/credit.csv").open() as file:
        assert cost_of_noise(list(csv.DictReader(file)), "Status") < 1.05


@pytest.mark.parametrize("n_rows", [4500, 15000])
def test_a_noise_column_costs_synthetic_data_little(n_rows):
    assert cost_of_noise(make_rows(n_rows), "y") < 1.05


@pytest.mark.parametrize("form", [(), ("--workers", 2)])
def test_weights_too_small_for_any_split_get_a_warning(form):
    rows = [{**row, "w": 1 / 500} for row in make_rows(500)]
    command = (*TRAIN, write_csv("shares.csv", rows), "--label", "y", "--rounds", 3, "--quiet", *form)
    assert "no tree has a split" in run(*command, "--weight", "w").stderr
    assert not run(*command).stderr


@pytest.mark.parametrize("sign", ["", "-"])
def test_a_feature_beyond_float32_is_learned(sign):
    rows = [{"y": i // 50, "huge": f"{sign}{i + 1}e40", "other": i % 3} for i in range(100)]
    Path("rows.svm").write_text("".join(f"{row['y']} 1:{row['huge']} 2:{row['other']}\n" for row in rows))
    for data, *options in ((write_csv("rows.csv", rows, ("y", "huge", "other")), "--label", "y"), ("rows.svm",)):
        run(*TRAIN, data, *options)
        assert run_json("eval", "m.json", data)["metrics"]["accuracy"] == 1


def write_heavy_tail(path, seed):
    """Means span 13 orders of magnitude, and the true ones have a deviance of 0.54."""
    draw = random.Random(seed)
    places = [int(30 * draw.random()) for _ in range(20000)]
    rows = [{"a": a, "y": f"{math.exp(a) * draw.gammavariate(2, 0.5):.6g}"} for a in places]
    return write_csv(path, rows, ("a", "y"))


def test_gamma_does_not_overshoot_on_a_heavy_tail():
    run(*TRAIN, write_heavy_tail("train.csv", 1), "--label", "y", "--head", "gamma")
    assert run_json("eval", "m.json", write_heavy_tail("test.csv", 2))["metrics"]["deviance"] < 0.6
