"""Times the Python package: against the C calls beneath it, and against XGBoost's and LightGBM's packages.

PYTHONPATH=python python bench/python.py arrays dense | frames | row | dask [--only TRAINER...]
"""

from __future__ import annotations

import argparse
import importlib
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import binding
import numpy as np
import pandas as pd
from workloads import BINS, DATA, DEPTH, L2, LEARNING_RATE, MIN_CHILD_WEIGHT, WORKLOADS

THREADS = 2
SHARED = {"max_depth": DEPTH, "learning_rate": LEARNING_RATE, "reg_lambda": L2, "max_bin": BINS}
SHARED |= {"min_child_weight": MIN_CHILD_WEIGHT}
# The estimator, its Dask twin, and what they need to grow the same trees.
TRAINERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "statgrove": ("Classifier", "Classifier", {}),
    "xgboost": ("XGBClassifier", "DaskXGBClassifier", {"enable_categorical": True}),
    "lightgbm": (
        "LGBMClassifier",
        "DaskLGBMClassifier",
        {"num_leaves": 2**DEPTH, "min_child_samples": 1, "verbose": -1},
    ),
}


def classifier(trainer: str, on_dask: bool = False, **settings: Any) -> Any:
    module = importlib.import_module(f"{trainer}.dask" if on_dask else trainer)
    local, distributed, own = TRAINERS[trainer]
    return getattr(module, distributed if on_dask else local)(n_estimators=100, **SHARED, **own, **settings)


def clock(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def best_of(count: int, action: Callable[[], Any]) -> float:
    return min(clock(action)[0] for _ in range(count))


def log_loss(y: Any, probabilities: np.ndarray) -> float:
    return float(-np.log(np.where(y, probabilities[:, 1], probabilities[:, 0])).mean())


def arrays(args: argparse.Namespace) -> None:
    """The estimator, and bare calls of the library on the same arrays."""
    import statgrove

    for name in args.workloads:
        w = WORKLOADS[name](0)
        settings = SHARED | {"n_estimators": w.rounds, "n_jobs": THREADS}
        kind = statgrove.Regressor if w.task == "regression" else statgrove.Classifier
        estimator = kind(**settings, categorical_features=w.categorical)  # type: ignore[arg-type]
        rows = binding.table(w.x, w.y, w.categorical)
        fits = [
            (clock(partial(binding.train, rows, settings | {"head": w.task})), clock(partial(estimator.fit, w.x, w.y)))
            for _ in range(args.repeat)
        ]
        bare_fit, fit = (min(seconds for seconds, _ in runs) for runs in zip(*fits, strict=True))
        model = fits[0][0][1]
        calls = partial(binding.predict, model, w.x, THREADS), partial(estimator.predict, w.x)
        bare_predict, predict = np.min([[clock(call)[0] for call in calls] for _ in range(3)], axis=0)
        print(f"{name}: fit {fit:.2f} s, from C {bare_fit:.2f} s ({fit / bare_fit - 1:+.1%});", end=" ")
        print(f"predict {predict:.3f} s, from C {bare_predict:.3f} s ({predict / bare_predict - 1:+.1%})")


def flights_frame() -> tuple[pd.DataFrame, np.ndarray]:
    flights = pd.read_parquet(DATA / "flights-3m.parquet").sample(frac=1, random_state=0, ignore_index=True)
    when = flights["date"].dt
    numbers = {"month": when.month, "day": when.day, "weekday": when.dayofweek, "minute": when.hour * 60 + when.minute}
    frame = flights[["distance", "origin", "destination"]].astype({"origin": str, "destination": str}).assign(**numbers)
    return frame, flights["delay"].to_numpy() > 15


def frames(args: argparse.Namespace) -> None:
    frame, y = flights_frame()
    cut = len(frame) * 10 // 11
    categories = {name: pd.CategoricalDtype(sorted(frame[name].unique())) for name in ("origin", "destination")}

    def as_needed(trainer: str, rows: pd.DataFrame) -> pd.DataFrame:
        """The peers refuse text, so their clocks include turning it into one fixed set of categories."""
        return rows if trainer == "statgrove" else rows.astype(categories)

    def run(trainer: str) -> None:
        estimator = classifier(trainer, n_jobs=THREADS)
        fit, _ = clock(lambda: estimator.fit(as_needed(trainer, frame[:cut]), y[:cut]))
        predict, found = clock(lambda: estimator.predict_proba(as_needed(trainer, frame[cut:])))
        one = frame[:1]
        row = best_of(200, lambda: estimator.predict_proba(as_needed(trainer, one)))
        print(
            f"{trainer}: fit {fit:.2f} s, predict {predict:.3f} s, one row {row * 1e6:.0f} us,",
            f"loss {log_loss(y[cut:], found):.4f}",
        )

    for trainer in args.only:
        run(trainer)


def row(args: argparse.Namespace) -> None:
    """Through the estimator, and through each package's leanest call."""
    w = WORKLOADS["small"](0)
    leanest: dict[str, Callable[[Any], Any]] = {
        "statgrove": lambda fitted: fitted.model_.predict,
        "xgboost": lambda fitted: partial(fitted.get_booster().inplace_predict, validate_features=False),
        "lightgbm": lambda fitted: partial(fitted.booster_.predict, num_threads=1),
    }
    for trainer in args.only:
        fitted = classifier(trainer, n_jobs=1).fit(w.x, w.y)
        calls = (partial(call, w.x_test[:1]) for call in (fitted.predict_proba, leanest[trainer](fitted)))
        full, lean = (min(timeit.repeat(call, number=1000, repeat=3)) * 1000 for call in calls)
        print(f"{trainer}: predict_proba {full:.1f} us, the model's own call {lean:.1f} us")


def dask(args: argparse.Namespace) -> None:
    """Two workers of one thread, on loopback, with the partitions already in their memory."""
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    w = WORKLOADS["dense"](0)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=THREADS, **options) as cluster, Client(cluster) as client:
        workers = list(client.nthreads())

        def spread(array: np.ndarray) -> Any:
            parts = np.array_split(array, 4 * len(workers))
            held = [
                client.scatter(part, workers=[workers[i % len(workers)]], hash=False) for i, part in enumerate(parts)
            ]
            return da.concatenate(
                [da.from_delayed(f, part.shape, part.dtype) for f, part in zip(held, parts, strict=True)]
            ).persist()

        x, y = spread(w.x), spread(w.y)
        wait([x, y])
        for trainer in args.only:
            client.run(lambda name: bool(importlib.import_module(name)), f"{trainer}.dask")
            estimator = classifier(trainer, on_dask=True, **{"port": 0} if args.tcp and trainer == "statgrove" else {})
            seconds, _ = clock(partial(estimator.fit, x, y))
            found = estimator.predict_proba(da.from_array(w.x_test[:30_000])).compute()
            print(f"{trainer}: fit {seconds:.2f} s, loss {log_loss(w.y_test[:30_000], found):.4f}")


def main() -> None:
    parts = {part.__name__: part for part in (arrays, frames, row, dask)}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("part", choices=parts)
    cli.add_argument("workloads", nargs="*", default=["dense", "wide", "sparse", "flights"], help="for arrays")
    cli.add_argument("--only", nargs="+", choices=TRAINERS, default=list(TRAINERS))
    cli.add_argument("--repeat", type=int, default=2, help="for arrays: the best of so many fits counts")
    cli.add_argument("--tcp", action="store_true", help="for dask: encrypted TCP, as between hosts")
    args = cli.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
