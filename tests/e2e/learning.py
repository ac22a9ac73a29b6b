"""A table with a label for every head, and ways to look into the models that are trained on it."""

import csv
import io
import json
import math
import random
from pathlib import Path

from harness import run, run_json
from tables import make_rows, write_csv

FEATURES = ("main", "other", "patchy", "count", "colour", "town")
QUERY_ROWS = 15


def labelled_rows(n_rows, seed=0):
    draw = random.Random(seed)
    rows = make_rows(n_rows, "regression", seed)
    for index, row in enumerate(rows):
        signal, exposure = float(row["y"]), draw.uniform(0.5, 40)
        row.update(
            flag=int(signal > 1.5),
            other_flag=int(float(row["other"]) > 0),
            grade=(signal > 0) + (signal > 1.5),
            level=("low", "mid", "high")[(signal > 0) + (signal > 1.5)],
            amount=f"{math.exp(signal / 3):.4f}",
            share=f"{1 / (1 + math.exp(-signal)):.4f}",
            events=int(exposure * math.exp(signal / 3) / 5 + draw.random()),
            log_exposure=f"{math.log(exposure):.4f}",
            query=index // QUERY_ROWS,
        )
    return rows


def write_task(rows, *columns, path="train.csv"):
    return write_csv(path, rows, (*FEATURES, *columns))


def fit(*args, model="model.json", **options):
    """Trains, and returns the job's status."""
    return run_json("train", *args, "--model", model, "--threads", 1, "--no-checkpoint", **options)


def load(model="model.json"):
    return json.loads(Path(model).read_text())


def predict(data, column="prediction", model="model.json"):
    return [float(line[column]) for line in csv.DictReader(io.StringIO(run("predict", model, data).stdout))]


def paths(tree, node=0, above=()):
    """For each leaf: the splits on its path, as the file holds them, and the leaf itself."""
    item = tree["nodes"][node]
    if len(item) == 2:
        return [(above, item)]
    return [path for child in (item[1], item[1] + 1) for path in paths(tree, child, (*above, item))]


def all_paths(model="model.json"):
    return [path for tree in load(model)["trees"] for path in paths(tree)]
