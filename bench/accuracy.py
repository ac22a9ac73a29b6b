"""Test loss and training time of each head on real data, beside XGBoost and LightGBM at the same settings.

Usage: bench/accuracy.py [--splits N] [CASE...]. Prints the rows of a Markdown table.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import binding
import lightgbm as lgb
import numpy as np
import pandas as pd
import scipy.sparse as sp
import xgboost as xgb
from sklearn import metrics
from sklearn.datasets import load_svmlight_files
from workloads import BINS, DATA, L2, LEARNING_RATE, MIN_CHILD_WEIGHT

ROUNDS, DEPTH, TEST_SHARE = 100, 6, 0.25
QUANTILE, DELTA, POWER = 0.9, 20.0, 1.5
MEAN_PRICE = 181  # From its own first guess, XGBoost's pseudo-Huber diverges.
Settings = dict[str, Any]
Predictor = Callable[[Any], np.ndarray]


@dataclass
class Rows:
    x: Any
    y: np.ndarray
    categorical: tuple[int, ...] = ()
    queries: np.ndarray | None = None  # Ascending ids.

    def split(self, seed: int) -> tuple[Rows, Rows]:
        """At random, keeping each query whole."""
        ids = np.arange(len(self.y)) if self.queries is None else self.queries
        held_out = (np.random.default_rng(seed).random(ids.max() + 1) < TEST_SHARE)[ids]
        return self.take(~held_out), self.take(held_out)

    def take(self, mask: np.ndarray) -> Rows:
        return Rows(self.x[mask], self.y[mask], self.categorical, None if self.queries is None else self.queries[mask])

    def query_sizes(self) -> np.ndarray | None:
        return None if self.queries is None else np.unique(self.queries, return_counts=True)[1]


def from_csv(name: str, label: Callable[[pd.DataFrame], Any], dropped: list[str]) -> Rows:
    frame = pd.read_csv(DATA / name, keep_default_na=False, na_values=["", "NA"])
    y = np.ascontiguousarray(label(frame), np.float32)
    frame = frame.drop(columns=dropped)
    is_text = [not pd.api.types.is_numeric_dtype(column) for column in frame.dtypes]
    for column in frame.columns[is_text]:
        frame[column] = frame[column].astype("category").cat.codes.replace(-1, np.nan)
    return Rows(np.ascontiguousarray(frame, np.float32), y, tuple(np.flatnonzero(is_text).tolist()))


def ames(*labels: str, scale: float = 1) -> Callable[[], Rows]:
    return lambda: from_csv("ames.csv", lambda frame: frame[list(labels)].squeeze() * scale, list(labels))


def credit(label: Callable[[pd.DataFrame], Any], *dropped: str) -> Callable[[], Rows]:
    return lambda: from_csv("credit.csv", label, list(dropped))


def higgs() -> Rows:
    values = np.loadtxt(DATA / "higgs-7k.train.tsv", np.float32)
    return Rows(values[:, 1:], values[:, 0].copy())


def birdstrikes() -> Rows:
    label = "Effect Amount of damage"
    dropped = [label, "Flight Date", "Cost Other", "Cost Repair", "Cost Total $"]
    return from_csv("birdstrikes.csv", lambda frame: frame[label].map({"None": 0, "Minor": 1}).fillna(2), dropped)


def rank() -> Rows:
    parts = ("train", "test")
    loaded = load_svmlight_files([DATA / f"rank.{part}.libsvm" for part in parts], dtype=np.float32)
    sizes = np.concatenate([np.loadtxt(DATA / f"rank.{part}.query", np.int64) for part in parts])
    queries = np.repeat(np.arange(len(sizes)), sizes)
    return Rows(sp.vstack(loaded[::2]).toarray(), np.concatenate(loaded[1::2]), queries=queries)


def long_queries() -> Rows:
    """Made up, with few features, so that the pairs take most of the time: 1,000 queries of 120 rows."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((120_000, 8), np.float32)
    grades = np.clip(np.round(x[:, 0] * x[:, 1] + np.sin(x[:, 2]) + rng.standard_normal(len(x))), 0, 4)
    return Rows(x, grades, queries=np.arange(len(x)) // 120)


def ndcg(rows: Rows, scores: np.ndarray) -> float:
    def dcg(grades: np.ndarray) -> float:
        return float(np.sum((2 ** grades[:10] - 1) / np.log2(np.arange(len(grades[:10])) + 2)))

    ends = np.cumsum(np.asarray(rows.query_sizes()))[:-1]
    queries = zip(np.split(rows.y, ends), np.split(scores, ends), strict=True)
    values = [dcg(y[np.argsort(-s, kind="stable")]) / dcg(np.sort(y)[::-1]) if y.any() else 1 for y, s in queries]
    return float(np.mean(values))


def huber(rows: Rows, predicted: np.ndarray) -> float:
    error = np.abs(predicted - rows.y)
    return float(np.mean(np.where(error < DELTA, error**2 / 2, DELTA * (error - DELTA / 2))))


LOSSES: dict[str, Callable[[Rows, np.ndarray], float]] = {
    "rmse": lambda rows, p: np.sqrt(np.mean((p - rows.y) ** 2)),
    "mae": lambda rows, p: np.mean(np.abs(p - rows.y)),
    "pinball": lambda rows, p: metrics.mean_pinball_loss(rows.y, p, alpha=QUANTILE),
    "huber": huber,
    "pseudo-huber": lambda rows, p: np.mean(DELTA**2 * (np.hypot(1, (p - rows.y) / DELTA) - 1)),
    "Poisson deviance": lambda rows, p: metrics.mean_poisson_deviance(rows.y, p),
    "gamma deviance": lambda rows, p: metrics.mean_gamma_deviance(rows.y, p),
    "Tweedie deviance": lambda rows, p: metrics.mean_tweedie_deviance(rows.y, p, power=POWER),
    "logloss": lambda rows, p: -np.mean(rows.y * np.log(p) + (1 - rows.y) * np.log1p(-p)),
    "class logloss": lambda rows, p: -np.mean(np.log(p[np.arange(len(p)), rows.y.astype(int)])),
    "hinge": lambda rows, p: np.mean(np.maximum(0, 1 - (2 * rows.y - 1) * p)),
    "ndcg@10": ndcg,
}


def fit_statgrove(rows: Rows, own: Settings) -> Predictor:
    settings = {"rounds": ROUNDS, "max-depth": DEPTH, "learning-rate": LEARNING_RATE, "l2": L2, "max-bins": BINS}
    table = binding.table(rows.x, rows.y, rows.categorical, rows.queries)
    model = binding.train(table, settings | {"min-child-weight": MIN_CHILD_WEIGHT, "threads": 1} | own)
    return lambda x: binding.predict(model, x, 1)


def fit_xgboost(rows: Rows, own: Settings) -> Predictor:
    params = {
        "max_depth": DEPTH,
        "learning_rate": LEARNING_RATE,
        "reg_lambda": L2,
        "min_child_weight": MIN_CHILD_WEIGHT,
    }
    types = ["c" if column in rows.categorical else "q" for column in range(rows.x.shape[1])]
    matrix = xgb.QuantileDMatrix(
        rows.x, rows.y, max_bin=BINS, nthread=1, feature_types=types, enable_categorical=True, group=rows.query_sizes()
    )
    model = xgb.train(params | {"max_bin": BINS, "nthread": 1} | own, matrix, ROUNDS)
    return lambda x: model.inplace_predict(x, predict_type="margin" if "hinge" in own["objective"] else "value")


def fit_lightgbm(rows: Rows, own: Settings) -> Predictor:
    params: Settings = {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "learning_rate": LEARNING_RATE, "reg_lambda": L2}
    params |= {"min_child_weight": MIN_CHILD_WEIGHT, "min_data_in_leaf": 1, "max_bin": BINS}
    table = lgb.Dataset(rows.x, rows.y, group=rows.query_sizes(), categorical_feature=list(rows.categorical))
    model = lgb.train(params | {"num_threads": 1, "verbose": -1} | own, table, ROUNDS)
    return lambda x: np.asarray(model.predict(x, num_threads=1))


@dataclass
class Case:
    head: str
    data: str
    load: Callable[[], Rows]
    loss: str
    xgboost: str | None
    lightgbm: str | None
    own: Settings = field(default_factory=dict)
    for_xgboost: Settings = field(default_factory=dict)
    for_lightgbm: Settings = field(default_factory=dict)
    most_splits: int = 10

    def contenders(self) -> list[tuple[Callable[[Rows, Settings], Predictor], Settings] | None]:
        return [
            (fit_statgrove, {"head": self.head} | self.own),
            (fit_xgboost, {"objective": self.xgboost} | self.for_xgboost) if self.xgboost else None,
            (fit_lightgbm, {"objective": self.lightgbm} | self.for_lightgbm) if self.lightgbm else None,
        ]


def undoing(factor: float) -> Settings:
    """For a peer that multiplies the softmax's hessian: XGBoost by 2, LightGBM by k / (k - 1)."""
    settings = {"learning_rate": LEARNING_RATE, "reg_lambda": L2, "min_child_weight": MIN_CHILD_WEIGHT}
    return {"num_class": 3} | {name: factor * value for name, value in settings.items()}


PRICE = ("ames: price, in thousands", ames("Sale_Price", scale=1e-3))
STATUS = ("credit: status", credit(lambda frame: frame["Status"] == "bad", "Status"))
FINANCED = credit(lambda frame: frame["Amount"] / frame["Price"], "Amount")
BOTH = credit(lambda frame: frame[["Status", "Records"]] == ["bad", "yes"], "Status", "Records")
AREAS = ames("Gr_Liv_Area", "Total_Bsmt_SF", "Garage_Area")
RANKERS = ("ndcg@10", "rank:ndcg", "lambdarank")
# fmt: off
CASES = {
    "regression": Case("regression", *PRICE, "rmse", "reg:squarederror", "regression"),
    "outputs": Case("regression", "ames: three areas", AREAS, "rmse", "reg:squarederror", None),
    "absolute": Case("absolute", *PRICE, "mae", "reg:absoluteerror", "regression_l1"),
    "quantile": Case("quantile", *PRICE, "pinball", "reg:quantileerror", "quantile",
                     {"quantile": QUANTILE}, {"quantile_alpha": QUANTILE}, {"alpha": QUANTILE}),
    "huber": Case("huber", *PRICE, "huber", None, "huber", {"huber-delta": DELTA}, {}, {"alpha": DELTA}),
    "pseudo-huber": Case("pseudo-huber", *PRICE, "pseudo-huber", "reg:pseudohubererror", None,
                         {"huber-delta": DELTA}, {"huber_slope": DELTA, "base_score": MEAN_PRICE}),
    "poisson": Case("poisson", "ames: rooms", ames("TotRms_AbvGrd"), "Poisson deviance", "count:poisson", "poisson"),
    "gamma": Case("gamma", *PRICE, "gamma deviance", "reg:gamma", "gamma"),
    "tweedie": Case("tweedie", "ames: deck area", ames("Wood_Deck_SF"), "Tweedie deviance", "reg:tweedie", "tweedie"),
    "proportion": Case("proportion", "credit: share financed", FINANCED, "logloss", "reg:logistic", "cross_entropy"),
    "binary": Case("binary", *STATUS, "logloss", "binary:logistic", "binary"),
    "higgs": Case("binary", "higgs-7k", higgs, "logloss", "binary:logistic", "binary"),
    "multilabel": Case("multilabel", "credit: status, records", BOTH, "logloss", "binary:logistic", None),
    "svm": Case("svm", *STATUS, "hinge", "binary:hinge", None),
    "multiclass": Case("multiclass", "birdstrikes: damage", birdstrikes, "class logloss", "multi:softprob",
                       "multiclass", {}, undoing(2), undoing(3 / 2)),
    "ranking": Case("ranking", "rank", rank, *RANKERS),
    "long-queries": Case("ranking", "made up: queries of 120", long_queries, *RANKERS, most_splits=1),
}
# fmt: on


def measure(case: Case, n_splits: int) -> np.ndarray:
    """For each contender, the mean loss and the mean CPU seconds; NaN if it lacks the head."""
    rows = case.load()
    results = np.full((min(n_splits, case.most_splits), 3, 2), np.nan)
    for seed, result in enumerate(results):
        train, test = rows.split(seed)
        for index, contender in enumerate(case.contenders()):
            if contender:
                start = time.thread_time()
                predict = contender[0](train, contender[1])
                seconds = time.thread_time() - start
                result[index] = LOSSES[case.loss](test, predict(test.x).astype(np.float64)), seconds
    return np.asarray(results.mean(axis=0))


def table_row(case: Case, results: np.ndarray) -> str:
    losses, seconds = results.T
    if case.loss == "ndcg@10":
        gap = f"{losses[0] - np.nanmax(losses[1:]):+.4f}"
    else:
        gap = f"{losses[0] / np.nanmin(losses[1:]) - 1:+.1%}"
    cells = [f"`{case.head}`", case.data, case.loss, *(f"{loss:#.4g}" for loss in losses), gap]
    cells += [f"{1000 * each:.0f}" for each in seconds]
    return "| " + " | ".join("" if cell == "nan" else cell for cell in cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.cases:
        print(table_row(CASES[name], measure(CASES[name], arguments.splits)), flush=True)


if __name__ == "__main__":
    main()
