"""Every head through train, predict and eval. The metrics are worked out again from the printed predictions."""

import csv
import io
import json
import math
import random
from pathlib import Path
from statistics import fmean

import pytest
from harness import run, run_json

COLUMNS = ("x", "z", "amount", "count", "share", "big", "wide", "third", "query")
ROUNDS = ("--rounds", "30", "--learning-rate", "0.3", "--max-depth", "3", "--threads", "1")


@pytest.fixture
def rows():
    draw = random.Random(4)
    made = []
    for index in range(600):
        x, z = draw.random(), draw.random()
        amount = math.exp(2 * x + draw.gauss(0, 0.2))
        values = (x, z, amount, int(amount) - int(amount > 1), x * z, int(x > 0.5), int(z > x), int(3 * z), index // 12)
        made.append(dict(zip(COLUMNS, values, strict=True)))
    with open("rows.csv", "w") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(made)
    return made


def fit(labels, *options, code=0):
    ignored = [column for column in COLUMNS[2:] if column not in labels and f"--{column}" not in options]
    flags = [word for label in labels for word in ("--label", label)]
    return run(
        "train",
        "rows.csv",
        "--model",
        "model.json",
        *flags,
        "--ignore",
        ",".join(ignored),
        *ROUNDS,
        *options,
        code=code,
    )


def results():
    """The predictions by column, and the metrics."""
    lines = list(csv.DictReader(io.StringIO(run("predict", "model.json", "rows.csv").stdout)))
    columns = {name: [float(line[name]) for line in lines] for name in lines[0]}
    return columns, run_json("eval", "model.json", "rows.csv")["metrics"]


def log_loss(y, p):
    return -y * math.log(p) - (1 - y) * math.log(1 - p)


def tweedie(y, p):
    return 4 * (y / p**0.5 + p**0.5 - 2 * y**0.5)


@pytest.mark.parametrize(
    ("head", "label", "metric", "term"),
    [
        ("absolute", "amount", "mae", lambda y, p: abs(y - p)),
        ("quantile", "amount", "pinball", lambda y, p: abs(y - p) / 2),
        ("huber", "amount", "huber", lambda y, p: min(abs(y - p), 1) * (abs(y - p) - min(abs(y - p), 1) / 2)),
        ("reg:pseudohubererror", "amount", "pseudo-huber", lambda y, p: math.hypot(1, y - p) - 1),
        ("poisson", "count", "deviance", lambda y, p: 2 * (y * math.log(max(y, 1) / p) - y + p)),
        ("gamma", "amount", "deviance", lambda y, p: 2 * (math.log(p / y) + y / p - 1)),
        ("tweedie", "count", "deviance", tweedie),
        ("proportion", "share", "logloss", log_loss),
    ],
)
def test_numeric_heads(rows, head, label, metric, term):
    fit([label], "--head", head, *(("--huber-delta", 1) if "huber" in head else ()))
    columns, metrics = results()
    labels = [row[label] for row in rows]
    assert next(iter(metrics)) == metric
    assert metrics[metric] == pytest.approx(fmean(map(term, labels, columns["prediction"])), rel=1e-5)
    assert metrics[metric] < 0.8 * fmean(term(y, fmean(labels)) for y in labels)


def test_several_quantiles_never_cross(rows):
    quantiles = (0.1, 0.5, 0.52, 0.9)
    fit(["amount"], "--head", "quantile", "--quantiles", ",".join(map(str, quantiles)))
    columns, metrics = results()
    labels, bands = [row["amount"] for row in rows], list(zip(*columns.values(), strict=True))
    assert list(columns) == [f"prediction_{q}" for q in quantiles]
    assert all(list(band) == sorted(band) for band in bands)
    losses = []
    for q, column in zip(quantiles, columns.values(), strict=True):
        errors = [y - p for y, p in zip(labels, column, strict=True)]
        assert fmean(error <= 0 for error in errors) == pytest.approx(q, abs=0.04)
        losses.append(fmean(error * (q - (error < 0)) for error in errors))
    covered = fmean(band[0] <= y <= band[-1] for y, band in zip(labels, bands, strict=True))
    assert metrics["coverage"] == pytest.approx(covered, abs=0.005)
    assert metrics["pinball"] == pytest.approx(fmean(losses), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--head quantile --quantiles 0.9,0.1", "takes rising numbers between 0 and 1"),
        ("--head quantile --quantiles 10,90", "takes rising numbers between 0 and 1"),
        ("--head quantile --quantiles 0.9", "for one, give --quantile"),
        ("--head quantile --quantiles 0.1,0.9 --quantile 0.2", "not both"),
        ("--quantiles 0.1,0.9", "--quantiles needs --head quantile"),
    ],
)
def test_bad_quantiles(rows, options, message):
    assert message in fit(["amount"], *options.split(), code=2).stderr


def test_svm_gives_scores_and_no_probabilities(rows):
    fit(["big"], "--head", "hinge")
    columns, metrics = results()
    assert list(columns) == ["prediction", "score"]
    assert columns["prediction"] == [score > 0 for score in columns["score"]]
    hinges = [max(0, 1 - (2 * row["big"] - 1) * score) for row, score in zip(rows, columns["score"], strict=True)]
    assert metrics["hinge"] == pytest.approx(fmean(hinges))
    assert metrics["accuracy"] > 0.99


def test_ranking(rows):
    def dcg(grades):
        return sum((2**grade - 1) / math.log2(rank + 2) for rank, grade in enumerate(grades[:3]))

    fit(["count"], "--head", "lambdarank", "--query", "query", "--rank-at", "3")
    columns, metrics = results()
    ratios = []
    for first in range(0, len(rows), 12):
        order = sorted(range(first, first + 12), key=lambda row: -columns["prediction"][row])
        grades = [rows[row]["count"] for row in order]
        ratios.append(dcg(grades) / dcg(sorted(grades, reverse=True)))
    assert list(metrics) == ["ndcg@3", "map@3"]
    assert metrics["ndcg@3"] == pytest.approx(fmean(ratios))
    assert metrics["ndcg@3"] > 0.8


def test_multi_label(rows):
    fit(["big", "wide"], "--head", "multilabel")
    columns, metrics = results()
    assert list(columns) == ["prediction_big", "p_big", "prediction_wide", "p_wide"]
    losses = [fmean(map(log_loss, (row[name] for row in rows), columns[f"p_{name}"])) for name in ("big", "wide")]
    assert [metrics["logloss/big"], metrics["logloss/wide"], metrics["logloss"]] == pytest.approx(
        [*losses, fmean(losses)]
    )
    assert json.loads(Path("model.json").read_text())["settings"]["head"] == "binary"


def test_multi_head(rows):
    fit(["amount", "third"], "--head", "l2,multi:softprob:3", "--loss-weight", "0.5,3")
    columns, metrics = results()
    assert list(columns) == ["prediction_amount", "prediction_third", "p_third_0", "p_third_1", "p_third_2"]
    assert list(metrics) == ["loss", "rmse/amount", "mae/amount", "logloss/third", "accuracy/third"]
    assert metrics["loss"] == pytest.approx(0.5 * metrics["rmse/amount"] ** 2 + 3 * metrics["logloss/third"])
    right = [row["third"] == predicted for row, predicted in zip(rows, columns["prediction_third"], strict=True)]
    assert metrics["accuracy/third"] == pytest.approx(fmean(right))
    assert json.loads(Path("model.json").read_text())["settings"]["head"] == "regression,multiclass:3"


@pytest.mark.usefixtures("rows")
def test_a_loss_weight_acts_against_the_penalties():
    fit(["amount", "share"], "--head", "regression", "--loss-weight", "4,1", "--l2", "40")
    weighted = results()[0]["prediction_amount"]
    fit(["amount"], "--head", "regression", "--l2", "10", "--min-child-weight", "0.25")
    assert weighted == pytest.approx(results()[0]["prediction"])


@pytest.mark.usefixtures("rows")
@pytest.mark.parametrize(
    ("labels", "options", "code", "words"),
    [
        (["count"], ["--head", "gamma"], 1, "the label 'count' is 0, but for the head gamma it must be above 0"),
        (["amount"], ["--head", "ranking", "--query", "query"], 1, "line 2: the label 'amount'"),
        (["count"], ["--head", "ranking"], 2, "--query"),
        (["big", "third"], ["--head", "binary"], 1, "a whole number from 0 to 1"),
        (["big", "third"], [], 2, "name the head"),
        (["big", "third"], ["--head", "binary,multiclass"], 2, "how many classes 'third' has"),
        (["big"], ["--head", "binary,binary"], 2, "2 heads for 1 labels"),
        (["big", "wide"], ["--head", "binary", "--loss-weight", "1"], 2, "1 numbers for 2 labels"),
        (["big"], ["--head", "custom"], 2, "needs a callback"),
        (["big"], ["--num_leaves", "9"], 2, "here it is called --max-leaves"),
    ],
)
def test_refusals(labels, options, code, words):
    assert words in fit(labels, *options, code=code).stderr
