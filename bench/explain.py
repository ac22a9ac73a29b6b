"""Times SHAP values beside XGBoost's pred_contribs, on the same trees, rows and threads.

Each model is trained here and exported. XGBoost's time leaves out the making of its DMatrix.
"""

from __future__ import annotations

import argparse
import ctypes as c
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import binding
import numpy as np
import scipy.sparse as sp
import xgboost
from workloads import WORKLOADS, Workload

ALL_FEATURES = 0


def explain(model: c.c_void_p, x: Any, threads: int) -> np.ndarray:
    out = np.empty((x.shape[0], binding.library().sg_model_n_outputs(model), x.shape[1] + 1))
    rows = binding.table(x)
    binding.call("sg_model_explain", model, rows, ALL_FEATURES, threads, out, len(out), None)
    binding.library().sg_table_free(rows)
    return out


def exported(model: c.c_void_p, sparse: bool, threads: int) -> xgboost.Booster:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.json")
        binding.call("sg_model_export", model, "xgboost-sparse" if sparse else "xgboost-dense", path)
        return xgboost.Booster({"nthread": threads}, model_file=path)


def their_rows(booster: xgboost.Booster, x: Any, categorical: tuple[int, ...]) -> xgboost.DMatrix:
    """Our codes go by falling count, so the workload's own are translated."""
    x = x.copy()
    for feature in json.loads(booster.attr("statgrove"))["features"] if categorical else ():
        codes = {value: code for code, value in enumerate(feature["categories"])}
        x[:, feature["index"]] = [codes.get(value, np.nan) for value in x[:, feature["index"]]]
    return xgboost.DMatrix(x, feature_types=booster.feature_types, enable_categorical=True)


def fastest(work: Callable[[], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        values = work()
        times.append(time.perf_counter() - start)
    return min(times), values


def compare(name: str, w: Workload, depth: int, args: argparse.Namespace) -> str:
    x, y = w.x[: args.train_rows], w.y[: args.train_rows]
    settings = {"head": w.task, "rounds": w.rounds, "max-depth": depth, "threads": args.threads}
    model = binding.train(binding.table(x, y, w.categorical), settings)
    booster = exported(model, sp.issparse(x), args.threads)
    rows = w.x_test[: args.rows]
    matrix = their_rows(booster, rows, w.categorical)
    our_s, ours = fastest(lambda: explain(model, rows, args.threads), args.repeats)
    their_s, theirs = fastest(lambda: booster.predict(matrix, pred_contribs=True, strict_shape=True), args.repeats)
    difference = np.abs(ours - theirs).max() / np.abs(ours).max()
    binding.library().sg_model_free(model)
    cells = (name, depth, len(ours), f"{our_s:.4f}", f"{their_s:.4f}", f"{their_s / our_s:.1f}", f"{difference:.0e}")
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["dense", "flights", "sparse"], help=", ".join(WORKLOADS))
    parser.add_argument("--depths", type=int, nargs="+", default=[6, 10])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--train-rows", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    print(f"| Workload | Depth | Rows | statgrove, s | XGBoost {xgboost.__version__}, s | Ratio | Difference |")
    print("|---|---|---|---|---|---|---|")
    for name in args.workloads:
        workload = WORKLOADS[name](0)
        for depth in args.depths:
            print(compare(name, workload, depth, args), flush=True)


if __name__ == "__main__":
    main()
