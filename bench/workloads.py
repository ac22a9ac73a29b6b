"""The benchmark workloads: fixed data and one set of training settings for every contender."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

DATA = Path(os.environ.get("SG_SHARED_DIR", Path(__file__).resolve().parents[2] / "shared")) / "data"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist

DEPTH, LEARNING_RATE, L2, MIN_CHILD_WEIGHT, BINS = 8, 0.1, 1.0, 1.0, 255
QUERY_ROWS = 100  # In ranking, each query is so many rows in a row.


@dataclass
class Workload:
    task: str  # binary, multiclass, regression or ranking
    rounds: int
    x: np.ndarray | sp.csr_matrix
    y: np.ndarray
    x_test: np.ndarray | sp.csr_matrix
    y_test: np.ndarray
    categorical: tuple[int, ...] = ()  # columns that hold category codes
    settings: dict[str, Any] = field(default_factory=dict)  # that differ from the usual; all trainers know these names
    threads: int | None = None  # if the workload fixes them
    evaluates: bool = False  # on the test set, after every round
    equal_steps: bool = False  # undoes the factor by which a peer scales the softmax's hessian
    tolerance: float = 0.01  # how far above the better peer's a loss counts as equal

    def first_rows(self, share: float) -> Workload:
        n = round(share * len(self.y))
        return replace(self, x=self.x[:n], y=self.y[:n])


def split(
    task: str, rounds: int, x: np.ndarray | sp.csr_matrix, y: np.ndarray, categorical: tuple[int, ...] = ()
) -> Workload:
    n = x.shape[0] * 10 // 11
    y = y.astype(np.float32)
    return Workload(task, rounds, x[:n], y[:n], x[n:], y[n:], categorical)


def signal(x: np.ndarray, rng: np.random.Generator, terms: int) -> np.ndarray:
    """A sum of smooth two- and three-way interactions with unit variance."""
    out = np.zeros(len(x), np.float32)
    for k in range(terms):
        a, b, c = (x[:, j] for j in rng.choice(x.shape[1], 3, replace=False))
        term = (np.tanh(a) * (b > 0.3), np.sin(a + b), np.abs(a - b) * (c > 0), np.tanh(a))[k % 4]
        out += np.float32(rng.normal()) * term
    return (out - out.mean()) / out.std()


def dense(seed: int, scale: float = 1) -> Workload:
    """2M x 28 continuous, binary: the shape of HIGGS."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((round(2_200_000 * scale), 28), dtype=np.float32)
    return split("binary", 100, x, 2 * signal(x, rng, 40) + rng.logistic(size=len(x)) > 0)


def wide(seed: int, scale: float = 1) -> Workload:
    """200k x 500 continuous, regression."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((round(220_000 * scale), 500), dtype=np.float32)
    return split("regression", 50, x, signal(x, rng, 120) + 0.3 * rng.normal(size=len(x)))


def sparse(seed: int, scale: float = 1) -> Workload:
    """1M x 4000, about 30 values a row with Zipf column frequencies, binary."""
    rng = np.random.default_rng(seed)
    n, width, per_row = round(1_100_000 * scale), 4000, 32
    p = 1 / np.arange(10, width + 10)
    cols = rng.choice(width, n * per_row, p=p / p.sum()).astype(np.int32)
    values = np.where(cols % 4 == 0, rng.exponential(size=len(cols)) + 0.1, 1).astype(np.float32)
    x = sp.csr_matrix((values, cols, np.arange(0, n * per_row + 1, per_row)), (n, width))
    x.sum_duplicates()
    margin = x @ (rng.normal(size=width) * (rng.random(width) < 0.3))
    margin = (margin - margin.mean()) / margin.std()
    return split("binary", 100, x, 2 * margin + rng.logistic(size=n) > 0)


def flights(seed: int, scale: float = 1) -> Workload:
    """2.7M real US flights x 7, two of them categorical: is the flight over 15 minutes late?"""
    t = pd.read_parquet(DATA / "flights-3m.parquet").sample(frac=scale, random_state=seed)
    when = t["date"].dt
    columns = [when.month, when.day, when.dayofweek, when.hour * 60 + when.minute, t["distance"]]
    columns += [t[c].astype("category").cat.codes for c in ("origin", "destination")]
    x = np.column_stack(columns).astype(np.float32)
    return split("binary", 100, x, t["delay"].to_numpy() > 15, categorical=(5, 6))


def fashion(seed: int, scale: float = 1) -> Workload:
    """Fashion-MNIST, 60k x 784, ten classes."""

    def read(name: str, header: int) -> np.ndarray:
        raw = gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header).astype(np.float32)

    x, x_test = (read(f"{s}-images-idx3", 16).reshape(-1, 784) for s in ("train", "t10k"))
    y, y_test = (read(f"{s}-labels-idx1", 8) for s in ("train", "t10k"))
    return Workload("multiclass", 10, x, y, x_test, y_test).first_rows(scale)


def small(seed: int, scale: float = 1) -> Workload:
    """7k real HIGGS rows x 28, binary: fixed costs dominate."""
    a, b = (np.loadtxt(DATA / f"higgs-7k.{s}.tsv", dtype=np.float32) for s in ("train", "test"))
    arrays = a[:, 1:].copy(), a[:, 0].copy(), b[:, 1:].copy(), b[:, 0].copy()
    return Workload("binary", 100, *arrays, tolerance=0.04).first_rows(scale)  # The test set has only 500 rows.


def text(seed: int, scale: float = 1) -> Workload:
    """100k x 500k: TF-IDF of 100 words a row with Zipf frequencies, binary. Not one of the six."""
    rng = np.random.default_rng(seed)
    n, width, per_row = round(110_000 * scale), 500_000, 100
    p = 1 / np.arange(10, width + 10)
    words = rng.permutation(width).astype(np.int32)[rng.choice(width, n * per_row, p=p / p.sum())]
    x = sp.csr_matrix((np.ones(len(words), np.float32), words, np.arange(0, n * per_row + 1, per_row)), (n, width))
    x.sum_duplicates()
    x.data *= np.log(n / np.bincount(x.indices)[x.indices])
    x.data /= np.repeat(np.sqrt(np.add.reduceat(x.data**2, x.indptr[:-1])), np.diff(x.indptr))
    margin = x @ (rng.normal(size=width) * (rng.random(width) < 0.1))
    return split("binary", 20, x, 3 * margin / margin.std() + rng.logistic(size=n) > 0)


# Each takes a seed and, if it is to be smaller, a share of its rows.
WORKLOADS: dict[str, Callable[..., Workload]] = {f.__name__: f for f in (dense, wide, sparse, flights, fashion, small)}


def ndcg_at_10(grades: np.ndarray, scores: np.ndarray) -> float:
    gains = 2 ** grades.reshape(-1, QUERY_ROWS) - 1

    def dcg(ranked_by: np.ndarray) -> np.ndarray:
        top = np.argsort(-ranked_by.reshape(gains.shape), kind="stable")[:, :10]
        return np.sum(np.take_along_axis(gains, top, 1) / np.log2(np.arange(2, 12)), axis=1)

    return float(np.mean(dcg(scores) / dcg(grades)))


def loss(w: Workload, predicted: np.ndarray) -> float:
    """Test loss: RMSE for regression, 1 - NDCG@10 for ranking, else log loss of the predicted probabilities."""
    if w.task == "ranking":
        return 1 - ndcg_at_10(w.y_test, predicted)
    if w.task == "regression":
        return float(np.sqrt(np.mean((predicted - w.y_test) ** 2)))
    if w.task == "binary":
        p = np.where(w.y_test > 0, predicted, 1 - predicted)
    else:
        p = predicted[np.arange(len(predicted)), w.y_test.astype(int)]
    return float(-np.log(np.clip(p, 1e-15, 1)).mean())
