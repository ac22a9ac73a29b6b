"""Times what does not grow with the rows, beside XGBoost and LightGBM: loading a model, small fits, small files.

PYTHONPATH=python python bench/fixed_costs.py [load] [fits] [files] [--seed N]
All three take under two minutes.
Each figure is the best of a few runs. A peer's fit is the better of those on one thread and on two.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pyarrow.dataset
import statgrove
import xgboost as xgb
from binding import BUILD
from workloads import BINS, L2, LEARNING_RATE, MIN_CHILD_WEIGHT, dense

THREADS = 2
FIT_ROWS = (200, 1_000, 5_000, 20_000, 50_000)
N_TREES, N_FILES, FILE_ROWS = 3_000, 10_000, 20
SHARED = {"max_depth": 6, "learning_rate": LEARNING_RATE, "reg_lambda": L2, "max_bin": BINS}
SHARED |= {"min_child_weight": MIN_CHILD_WEIGHT}
COMMAND_OPTIONS = ["--label", "y", "--max-depth", "6", "--learning-rate", str(LEARNING_RATE), "--quiet"]


def best_ms(actions: Iterable[Callable[[], Any]], count: int, clock: Callable[[], float] = time.perf_counter) -> float:
    def once(action: Callable[[], Any]) -> float:
        start = clock()
        kept = action()  # Freeing it is not timed.
        seconds = clock() - start
        del kept
        return seconds

    return 1000 * min(once(action) for action in actions for _ in range(count))


def peer_ms(action: Callable[[int], Any], count: int) -> float:
    return best_ms([partial(action, threads) for threads in (1, THREADS)], count)


def fit_statgrove(x: np.ndarray, y: np.ndarray, rounds: int) -> statgrove.Model:
    settings: dict[str, Any] = SHARED | {"n_estimators": rounds, "n_jobs": THREADS}
    return statgrove.Classifier(**settings).fit(x, y).model_


def fit_xgboost(x: np.ndarray, y: np.ndarray, rounds: int, threads: int) -> xgb.Booster:
    rows = xgb.QuantileDMatrix(x, y, max_bin=BINS, nthread=threads)
    return xgb.train(SHARED | {"objective": "binary:logistic", "nthread": threads}, rows, rounds)


def fit_lightgbm(x: np.ndarray | Path, y: np.ndarray | None, rounds: int, threads: int) -> lgb.Booster:
    settings = SHARED | {"objective": "binary", "num_leaves": 64, "min_data_in_leaf": 1, "num_threads": threads}
    return lgb.train(settings | {"verbose": -1, "header": True}, lgb.Dataset(x, y), rounds)


def command(*arguments: Any) -> None:
    words = [BUILD / "statgrove", *arguments, "--threads", THREADS]
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def csv_lines(x: np.ndarray, y: np.ndarray) -> list[str]:
    """The header comes first."""
    form = "%d" + ",%.6g" * x.shape[1] + "\n"
    header = ",".join(["y", *(f"x{i}" for i in range(x.shape[1]))]) + "\n"
    return [header, *(form % tuple(row) for row in np.column_stack([y, x]).tolist())]


def show(what: str, ours: float, **peers: float) -> None:
    others = ", ".join(f"{name} {ms:.1f}" for name, ms in peers.items())
    print(f"{what}: {ours:.1f} ms; {others}; ratio {min(peers.values()) / ours:.2f}", flush=True)


def load(x: np.ndarray, y: np.ndarray, folder: Path) -> None:
    """XGBoost's file is in its binary format, which it loads fastest."""
    x, y = x[:7000], y[:7000]
    model, booster = fit_statgrove(x, y, N_TREES), fit_xgboost(x, y, N_TREES, THREADS)
    lightgbm = fit_lightgbm(x, y, N_TREES, THREADS)
    ours, theirs, text = folder / "model.json", folder / "model.ubj", folder / "model.txt"
    show(
        f"save {N_TREES} trees",
        best_ms([partial(model.save, ours)], 3),
        xgboost=best_ms([partial(booster.save_model, theirs)], 3),
        lightgbm=best_ms([partial(lightgbm.save_model, text)], 3),
    )
    show(
        f"load {N_TREES} trees",
        best_ms([partial(statgrove.Model.load, ours)], 5),
        xgboost=best_ms([partial(xgb.Booster, model_file=theirs)], 5),
        lightgbm=best_ms([partial(lgb.Booster, model_file=text)], 5),
    )


def fits(x: np.ndarray, y: np.ndarray, folder: Path) -> None:
    """The command's time has its start in it. LightGBM reads the same file and saves its model, in this process."""
    path = folder / "rows.csv"
    for n in FIT_ROWS:
        few_x, few_y, count = x[:n], y[:n], 5 if n <= 1000 else 2 if n <= 5000 else 1
        show(
            f"fit {n} rows in Python",
            best_ms([partial(fit_statgrove, few_x, few_y, 100)], 2 * count),
            xgboost=peer_ms(partial(fit_xgboost, few_x, few_y, 100), count),
            lightgbm=peer_ms(partial(fit_lightgbm, few_x, few_y, 100), count),
        )
        path.write_text("".join(csv_lines(few_x, few_y)))
        train = partial(command, "train", path, *COMMAND_OPTIONS, "--rounds", 100, "--model", folder / "model.json")
        from_file = partial(fit_lightgbm, path, None, 100)
        show(
            f"fit {n} rows by the command",
            best_ms([train], 2 * count),
            lightgbm=peer_ms(lambda threads, fit=from_file: fit(threads).save_model(folder / "model.txt"), count),  # type: ignore[misc]
        )


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def files(x: np.ndarray, y: np.ndarray, folder: Path) -> None:
    """CPU time, for one round. Neither peer reads a folder, so pyarrow does that for LightGBM."""
    header, *lines = csv_lines(x[: N_FILES * FILE_ROWS], y[: N_FILES * FILE_ROWS])
    one, many = folder / "one.csv", folder / "many"
    one.write_text(header + "".join(lines))
    many.mkdir()
    for i in range(N_FILES):
        (many / f"{i:05}.csv").write_text(header + "".join(lines[i * FILE_ROWS : (i + 1) * FILE_ROWS]))

    def by_pyarrow(path: Path) -> lgb.Booster:
        rows = pyarrow.dataset.dataset(path, format="csv").to_table()
        return fit_lightgbm(rows.drop_columns("y"), rows["y"].to_numpy(), 1, THREADS)

    for what, path in ("one file", one), (f"{N_FILES} files", many):
        train = partial(command, "train", path, *COMMAND_OPTIONS, "--rounds", 1, "--model", folder / "model.json")
        ours, theirs = best_ms([train], 3, cpu_s), best_ms([partial(by_pyarrow, path)], 1, cpu_s)
        show(f"CPU for {len(lines)} rows in {what}", ours, lightgbm=theirs)


def main() -> None:
    parts = {part.__name__: part for part in (load, fits, files)}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    cli.add_argument("--seed", type=int, default=0)
    args = cli.parse_args()
    if unknown := set(args.parts) - set(parts):
        cli.error(f"there is no part {unknown.pop()}")
    if "OMP_WAIT_POLICY" in os.environ:
        cli.error("unset OMP_WAIT_POLICY, which changes every trainer's times")
    w = dense(args.seed, 0.1)
    for name in args.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](w.x, w.y, Path(folder))


if __name__ == "__main__":
    main()
