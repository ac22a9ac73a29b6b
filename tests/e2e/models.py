"""A model for every head, on raw rows with each kind of column, and ways to read what commands say of it."""

import csv
import io
import itertools
import json
import math
import random
from datetime import datetime, timedelta
from pathlib import Path

from harness import run
from reference import LARGEST
from tables import write_csv

FEATURES = ("x", "size [m]", "patchy", "town", "zip", "day", "time", "serial", "note", "constant")
TOWNS = ("Oslo", "Zürich", "Zug", "Århus", "東京", 'say "hi", ok', "Os", "a\\b", "Evora", "Évora", "None")

# Labels, then options.
EXPORTABLE = {
    "regression": (["real"], []),
    "large-label": (["large"], []),
    "absolute": (["real"], ["--head", "absolute"]),
    "quantile": (["real"], ["--head", "quantile", "--quantile", 0.8]),
    "huber": (["real"], ["--head", "huber"]),
    "pseudo-huber": (["real"], ["--head", "pseudo-huber", "--huber-delta", 2]),
    "binary": (["flag"], []),
    "svm": (["flag"], ["--head", "svm"]),
    "proportion": (["share"], ["--head", "proportion"]),
    "multiclass": (["grade"], []),
    "poisson": (["count"], ["--head", "poisson"]),
    "gamma": (["positive"], ["--head", "gamma"]),
    "tweedie": (["count"], ["--head", "tweedie"]),
    "ranking": (["level"], ["--head", "ranking", "--query", "query"]),
    "vector-leaves": (["grade"], ["--leaves", "full"]),
    "vector-numbers": (["real", "positive"], ["--head", "regression", "--leaves", "diagonal"]),
    "two-numbers": (["real", "positive"], ["--head", "regression"]),
    "two-quantiles": (["real", "positive"], ["--head", "quantile"]),
    "quantiles": (["real", "positive"], ["--head", "quantile", "--quantiles", "0.5,0.55,0.9", "--max-depth", 3]),
    "label-means": (["grade"], ["--label-means", 4]),
    "two-counts": (["count", "level"], ["--head", "poisson"]),
    "two-flags": (["flag", "other_flag"], ["--head", "binary"]),
    "poisson-offset": (["count"], ["--head", "poisson", "--offset", "exposure"]),
    "regression-offset": (["real"], ["--offset", "exposure"]),
    "multiclass-offset": (["grade"], ["--offset", "exposure"]),
}
CASES = {**EXPORTABLE, "mixed": (["real", "flag", "level"], ["--head", "regression,binary,multiclass:3"])}


def make_row(draw, index, wild):
    """A wild row may hold what training never saw."""
    x, size, patchy = draw.gauss(0, 1), draw.uniform(0, 9), draw.choice([None, 1, 2, 3])
    town, zip_code, note = draw.randrange(len(TOWNS)), draw.choice([7, 10, 100, -3, 90210]), draw.random() < 0.3
    days, second, serial = draw.randrange(900), draw.randrange(3000), draw.randrange(60)
    signal = x + (size > 4) * x + 2 * (patchy is None) + town % 3 + (zip_code < 9) + (days > 400) + 1.5 * note
    signal += 1.5 * (second % 2000 > 900) + 1.5 * (serial > 30) - 4.5 + draw.gauss(0, 0.3)
    row = {
        "x": f"{x:.4f}",
        "size [m]": f"{size:.2f}",
        "patchy": str(patchy or ""),
        "town": TOWNS[town],
        "zip": str(zip_code),
        "day": (datetime(2020, 1, 1) + timedelta(days=days)).date().isoformat(),
        "time": (datetime(2024, 5, 6) + timedelta(seconds=second)).isoformat(),
        "serial": str(2**30 + serial),
        "note": "seen" if note else "",
        "constant": "1",
    }
    for name in FEATURES:
        if draw.random() < (0.1 if wild else 0.03 * (name in ("town", "day", "x"))):
            row[name] = ""
    if wild and draw.random() < 0.3:
        name = draw.choice(["town", "zip", "note", "patchy", "x"])
        row[name] = draw.choice(["inf", "-inf", "3.4028235e38", "0"]) if name in ("patchy", "x") else "404"
    return row | {
        "real": f"{signal:.4f}",
        "large": f"{1e6 + 100 * signal:.2f}",
        "flag": str(int(signal > 0)),
        "other_flag": str(int(x > 1)),
        "share": f"{1 / (1 + math.exp(-signal)):.4f}",
        "grade": ("low", "mid", "high")[(signal > -1) + (signal > 1)],
        "count": str(int(math.exp(signal / 3))),
        "positive": f"{math.exp(signal / 4):.4f}",
        "level": str((signal > -1) + (signal > 1)),
        "query": str(index // 20),
        "exposure": f"{draw.uniform(-1, 1):.3f}",
    }


def make_rows(n_rows, wild=False):
    draw = random.Random(wild)
    return [make_row(draw, i, wild) for i in range(n_rows)]


def write_wild_rows(n_rows=150):
    rows = make_rows(n_rows, wild=True)
    write_csv("rows.csv", rows, (*FEATURES, "exposure"))
    return rows


def train_case(name, *more):
    """Returns the path of the model."""
    labels, options = CASES[name]
    sides = [column for column in ("query", "exposure") if column in options]
    data = write_csv(f"{name}.csv", make_rows(800), (*FEATURES, *labels, *sides))
    named = [word for label in labels for word in ("--label", label)]
    common = ("--categorical", "zip", "--rounds", 8, "--learning-rate", 0.3, "--threads", 1, "--no-checkpoint")
    run("train", data, *named, *options, *common, *more, "--model", f"{name}.json")
    return Path(f"{name}.json")


def edited(path, change):
    """A copy of a model, after `change` has worked on its JSON."""
    model = json.loads(Path(path).read_text()) | {"checksum": None}
    change(model)
    copy = Path(f"edited-{Path(path).name}")
    copy.write_text(json.dumps(model))
    return copy


def with_odd_trees(model):
    """For three outputs: a round with several values a leaf, the extreme thresholds and an empty set of categories."""
    leaves = [[1, [k, -k / 2, 0.25]] for k in range(4)]
    nodes = [[4, 1, 0, LARGEST, False, 1], [2, 3, 3, [], True, 1], [2, 5, 2, -LARGEST, True, 1]]
    model["trees"].append({"output": 0, "nodes": nodes + leaves})
    model["settings"]["rounds"] += 1


def read_table(text):
    return list(csv.DictReader(io.StringIO(text)))


def outputs_of(line):
    """A line of `predict` as a number for each output. Of two classes, the second has the output."""
    names = list(line)
    classes = {
        name
        for name, after in itertools.pairwise(names)
        if name.startswith("prediction") and after.startswith(("p_", "score"))
    }
    values = [float(line[name]) for name in names if name not in classes]
    return values[1:] if list(line) == ["prediction", "p_0", "p_1"] else values


def predictions(model, data="rows.csv"):
    return [outputs_of(line) for line in read_table(run("predict", model, data).stdout)]


def explanations(model, data="rows.csv"):
    """By row, then output: a value for each feature, and the base."""
    lines = read_table(run("explain", model, data).stdout)
    width = next(i for i, name in enumerate(lines[0], 1) if name.startswith("base"))
    rows = [list(map(float, line.values())) for line in lines]
    return [[row[i : i + width] for i in range(0, len(row), width)] for row in rows]


def flatten(values):
    return [number for item in values for number in flatten(item)] if isinstance(values, list) else [values]


def assert_close(got, wanted, tolerance):
    """Relative to the greatest of the wanted values."""
    got, wanted = flatten(got), flatten(wanted)
    limit = tolerance * max(map(abs, wanted))
    misses = [(i, a, b) for i, (a, b) in enumerate(zip(got, wanted, strict=True)) if not abs(a - b) <= limit]
    assert not misses, f"{len(misses)} of {len(got)} differ by over {limit}: {misses[:5]}"
