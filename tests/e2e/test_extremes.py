"""The command, the model file and a cluster, with labels, offsets and weights that float32 cannot hold."""

import json
import random
from pathlib import Path
from statistics import fmean

import pytest
import reference
from harness import run, run_json
from models import read_table


def write_rows(label):
    draw = random.Random(0)
    lines = ["x,far,y,small,start,w"]
    for number in range(600):
        x, far, start = draw.random(), number % 2, 1.7e9 + 1000 * draw.random()
        lines.append(f"{x},{far},{label(number, x, far, start)},{x},{start},{2**45 if number == 3 else 1}")
    Path("rows.csv").write_text("\n".join(lines) + "\n")
    return read_table(Path("rows.csv").read_text())


def predict(column="prediction"):
    return [float(line[column]) for line in read_table(run("predict", "m.json", "rows.csv").stdout)]


def test_the_reported_error_is_the_true_one():
    rows = write_rows(lambda number, x, far, start: 999999999999 if number == 3 else x)
    lines = Path("rows.csv").read_text().splitlines(keepends=True)
    Path("tame.csv").write_text("".join(lines[:4] + lines[5:]))
    job = ("rows.csv", "--label", "y", "--ignore", "small", "--head", "absolute", "--valid", "tame.csv")
    reported = run_json("train", *job, "--model", "m.json")["metrics"]["valid"]["mae"]
    errors = [abs(value - float(row["y"])) for value, row in zip(predict(), rows, strict=True)]
    assert reported == pytest.approx(fmean(errors[:3] + errors[4:]), rel=1e-12)
    assert reported == run_json("eval", "m.json", "tame.csv")["metrics"]["mae"] < 0.004


@pytest.mark.parametrize(
    ("options", "in_float64"),
    [(("--offset", "start"), [True]), (("--label", "small", "--head", "huber", "--weight", "w"), [True, False])],
)
def test_sums_in_float64_are_as_documented_on_any_cluster(options, in_float64):
    rows = write_rows(lambda number, x, far, start: x + (start if "--offset" in options else 1e8 * far))
    job = ("train", "rows.csv", "--label", "y", "--rounds", 8, *options)
    run(*job, "--model", "m.json")
    run(*job, "--model", "shared.json", "--workers", 2)
    text = Path("m.json").read_text()
    assert Path("shared.json").read_text() == text
    assert json.loads(text)["float64_sums"] == in_float64
    wanted = [values[0] for values in map(reference.Model(text).predict, rows)]
    assert predict("prediction" if "--offset" in options else "prediction_y") == wanted


@pytest.mark.parametrize("member", [{"float64_sums": []}, {"float64_sums": [1]}, {"huber_deltas": [0]}])
def test_damaged_members_are_refused(member):
    write_rows(lambda number, x, far, start: x)
    run("train", "rows.csv", "--label", "y", "--head", "huber", "--rounds", 1, "--model", "m.json")
    Path("m.json").write_text(json.dumps(json.loads(Path("m.json").read_text()) | member | {"checksum": None}))
    assert "does not suit the labels" in run("predict", "m.json", "rows.csv", code=1).stderr
