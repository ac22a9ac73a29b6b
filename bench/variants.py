"""Cases off the path of the six workloads. Each is large enough that boosting, not binning, takes most of the time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from workloads import QUERY_ROWS, Workload, dense, signal, split

Maker = Callable[[int, float], Workload]
ROUNDS = 60


@functools.lru_cache(maxsize=1)
def usual(seed: int, scale: float) -> Workload:
    """Like `dense`, with half the rows: 1M x 28."""
    return replace(dense(seed, scale / 2), rounds=ROUNDS)


def usual_but(**changes: Any) -> Maker:
    return lambda seed, scale: replace(usual(seed, scale), **changes)


def half_missing(seed: int, scale: float) -> Workload:
    w, rng = usual(seed, scale), np.random.default_rng([seed, 1])
    x, x_test = (np.where(rng.random(x.shape, np.float32) < 0.5, np.float32("nan"), x) for x in (w.x, w.x_test))
    return replace(w, x=x, x_test=x_test)


def many_categories(seed: int, scale: float) -> Workload:
    """1M x 12: ten numbers, and two columns of 5,000 categories, one even and one with Zipf's frequencies."""
    rng = np.random.default_rng(seed)
    n, levels = round(1_100_000 * scale), 5000
    x = rng.standard_normal((n, 12), dtype=np.float32)
    margin = 1.5 * signal(x[:, :10], rng, 20)
    zipf = 1 / np.arange(10, levels + 10)
    for column, frequencies in ((10, None), (11, zipf / zipf.sum())):
        x[:, column] = codes = rng.choice(levels, n, p=frequencies)
        margin += rng.normal(scale=0.7, size=levels)[codes]
    w = split("binary", 40, x, margin + rng.logistic(size=n) > 0, categorical=(10, 11))
    return replace(w, settings={"max_cat_threshold": 64})


def many_classes(seed: int, scale: float) -> Workload:
    """100k x 28: each of 100 classes is a cloud about its own centre."""
    rng = np.random.default_rng(seed)
    y = rng.integers(100, size=round(110_000 * scale))
    x = 0.5 * rng.standard_normal((100, 28), dtype=np.float32)[y] + rng.standard_normal((len(y), 28), dtype=np.float32)
    return replace(split("multiclass", 8, x, y), equal_steps=True)


def ranking(seed: int, scale: float) -> Workload:
    """500k x 28, in 5,000 queries, with five grades."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((11 * round(500 * scale) * QUERY_ROWS, 28), dtype=np.float32)
    grades = np.clip(np.round(signal(x, rng, 40) + rng.normal(scale=0.7, size=len(x))), 0, 4)
    return split("ranking", 40, x, grades)


def many_rows(seed: int, scale: float) -> Workload:
    return replace(dense(seed, 10 * scale), rounds=20)


VARIANTS: dict[str, Maker] = {
    "depth-4": usual_but(settings={"max_depth": 4}, rounds=100),
    "depth-12": usual_but(settings={"max_depth": 12}, rounds=40),
    "leaves-31": usual_but(settings={"max_depth": 0, "max_leaves": 31}),
    "leaves-255": usual_but(settings={"max_depth": 0, "max_leaves": 255}),
    "one-thread": usual_but(threads=1, rounds=40),
    "bins-63": usual_but(settings={"max_bin": 63}),
    "sampling": usual_but(settings={"subsample": 0.5, "colsample_bytree": 0.5}),
    "evaluation": usual_but(evaluates=True),
    "half-missing": half_missing,
    "categories-5000": many_categories,
    "classes-100": many_classes,
    "ranking": ranking,
    "rows-20m": many_rows,
}
