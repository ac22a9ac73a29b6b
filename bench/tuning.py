"""Test loss and time with no settings, beside plain boosting and CatBoost's defaults.

Usage: bench/tuning.py SUITE [--fold N] [--only CONTENDER...] [--tables NAME...]. The suites are in SUITES.
"""

from __future__ import annotations

import argparse
import csv
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statgrove
from workloads import DATA, WORKLOADS

Parts = tuple[pd.DataFrame, np.ndarray]


class Task(NamedTuple):
    name: str
    is_regression: bool
    train: Parts
    test: Parts


def task_of(name: str, frame: pd.DataFrame, label: Any, is_regression: bool, fold: int, categorical: str = "") -> Task:
    """Every fourth row is for the test."""
    labels = frame.pop(label)
    y = labels.to_numpy(float) if is_regression else pd.factorize(labels, sort=True)[0]
    for column in frame:
        if column in categorical.split() or not pd.api.types.is_numeric_dtype(frame[column]):
            frame[column] = ("c" + frame[column].astype("string").fillna("")).astype(str).astype("category")
    test = np.arange(len(y)) % 4 == fold
    return Task(name, is_regression, (frame[~test], y[~test]), (frame[test], y[test]))


def read(name: str, **options: Any) -> pd.DataFrame:
    return pd.read_csv(DATA / name, **{"keep_default_na": False, "na_values": [""], "low_memory": False, **options})


def quality(fold: int, wanted: Callable[[str], bool]) -> Iterator[Task]:
    for row in csv.DictReader((DATA / "quality/index.csv").read_text().splitlines()):
        if wanted(row["name"]):
            frame = read(f"quality/{row['name']}.csv.gz")
            yield task_of(row["name"], frame, row["label"], row["task"] == "regression", fold, row["categorical"])


def others(fold: int, wanted: Callable[[str], bool]) -> Iterator[Task]:
    tables: dict[str, tuple[str, Any, bool, dict[str, Any]]] = {
        "ames": ("ames.csv", "Sale_Price", True, {}),
        "birdstrikes": ("birdstrikes.csv", "Effect Amount of damage", False, {}),
        "credit": ("credit.csv", "Status", False, {}),
        "higgs": ("higgs-7k.train.tsv", "0", False, {"sep": "\t", "names": list(map(str, range(29)))}),
        "penguins": ("penguins.csv", "species", False, {}),
    }
    for name, (file, label, is_regression, options) in tables.items():
        if wanted(name):
            frame = read(file, na_values=["", "NA"], **options)
            if not is_regression:  # A class must be among the training rows.
                frame = frame[frame.groupby(label)[label].transform("size") >= 10]
            yield task_of(name, frame, label, is_regression, fold)


def spoilt(fold: int, wanted: Callable[[str], bool]) -> Iterator[Task]:
    """Each table as it is, with a column of noise, with ids, with its rows' numbers, and with every row twice."""
    rng = np.random.default_rng(fold)
    for task in quality(fold, wanted):
        parts = task.train, task.test
        noise = [(x.assign(noise=pd.Categorical(rng.integers(1000, size=len(y)), range(1000))), y) for x, y in parts]
        shuffled = rng.permutation(sum(len(y) for _, y in parts))
        ids = [(x.assign(row_id=shuffled[x.index]), y) for x, y in parts]
        numbers = [(x.assign(row_id=x.index), y) for x, y in parts]
        yield task
        yield Task(f"{task.name}+noise", task.is_regression, *noise)
        yield Task(f"{task.name}+id", task.is_regression, *ids)
        yield Task(f"{task.name}+number", task.is_regression, *numbers)
        yield task._replace(
            name=f"{task.name}+twice", train=(pd.concat([task.train[0]] * 2), np.tile(task.train[1], 2))
        )


def large(fold: int, wanted: Callable[[str], bool]) -> Iterator[Task]:
    """The fold is the seed."""
    for name in filter(wanted, ("dense", "flights")):
        made = WORKLOADS[name](fold)
        kinds = dict.fromkeys(made.categorical, int), dict.fromkeys(made.categorical, "category")
        x, x_test = (pd.DataFrame(x, copy=False) for x in (made.x, made.x_test))
        if made.categorical:
            x, x_test = (frame.astype(kinds[0]).astype(kinds[1]) for frame in (x, x_test))
        yield Task(name, False, (x, made.y.astype(int)), (x_test, made.y_test.astype(int)))


def ours(task: Task, threads: int, **settings: Any) -> Any:
    return (statgrove.Regressor if task.is_regression else statgrove.Classifier)(n_jobs=threads, **settings)


def catboost(task: Task, threads: int) -> Any:
    import catboost as cb

    categories = list(task.train[0].select_dtypes("category"))
    kind = cb.CatBoostRegressor if task.is_regression else cb.CatBoostClassifier
    return kind(thread_count=threads, cat_features=categories, verbose=False, allow_writing_files=False)


SUITES = {suite.__name__: suite for suite in (quality, others, spoilt, large)}
CONTENDERS: dict[str, Callable[[Task, int], Any]] = {
    "tuned": lambda task, threads: ours(task, threads),
    "plain": lambda task, threads: ours(task, threads, tune="none"),
    "catboost": catboost,
}


def test_loss(task: Task, model: Any) -> float:
    """RMSE or log loss."""
    x, y = task.test
    if task.is_regression:
        return float(np.sqrt(np.mean((model.predict(x) - y) ** 2)))
    return float(-np.log(np.maximum(model.predict_proba(x)[np.arange(len(y)), y], 1e-15)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--fold", type=int, default=0, choices=range(4))
    parser.add_argument("--only", nargs="+", default=list(CONTENDERS), choices=CONTENDERS)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    print("table,contender,loss,seconds,cpu_seconds,model_mb,predict_seconds")
    for task in SUITES[args.suite](args.fold, lambda name: not args.tables or name in args.tables):
        for name in args.only:
            start, cpu_start = time.perf_counter(), time.process_time()
            model = CONTENDERS[name](task, args.threads).fit(*task.train)
            fitted, cpu_s = time.perf_counter(), time.process_time() - cpu_start
            loss = test_loss(task, model)
            predict_s = time.perf_counter() - fitted
            size_mb = len(pickle.dumps(model)) / 1e6
            print(
                f"{task.name},{name},{loss:.6g},{fitted - start:.3f},{cpu_s:.3f},{size_mb:.2f},{predict_s:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
