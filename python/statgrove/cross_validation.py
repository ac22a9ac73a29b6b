"""Cross-validation in one job, on data that is read and binned once."""

from __future__ import annotations

import ctypes as c
from typing import Any, Literal, NamedTuple

import numpy as np

from ._estimator import Estimator, Rows, take_named_columns
from ._library import call
from ._settings import thread_count
from ._table import as_paths
from .errors import InputError
from .estimators import Ranker


class CrossValidation(NamedTuple):
    """The metrics are those after the last round or, with early stopping, after the best."""

    mean: dict[str, float]
    std: dict[str, float]
    scores: dict[str, np.ndarray]  # By metric, a value for each fold.
    best_round: int | None  # Counted from 1. None if the watched metric is not defined on some fold.
    curve: np.ndarray  # The watched metric's mean after each round.
    predictions: np.ndarray  # As from Model.predict, each row's by the fit that held it out.
    folds: np.ndarray  # Each row's. The earliest rows of folds by time are in none, and have -1 and NaN.
    estimator: Estimator  # Fitted, with the mean of the fits.


def cv(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    folds: int | None = None,
    groups: Any = None,
    fold_by: Literal["contents", "time"] | None = None,
    base_margin: Any = None,
    verbose: bool | int | None = None,
) -> CrossValidation:
    """Validates the estimator's settings as they are, and leaves it unfitted. The data is as for `fit`.

    Each fold has its share of every class, and equal rows share a fold. So do the rows of one of `groups`, which for a
    Ranker are the queries. By "time", each fit trains on the rows that come before its fold. `folds` and
    `fold_by` are the estimator's unless they are given, and else 5 and "contents".
    """
    if not isinstance(estimator, Estimator):
        raise InputError("cv takes a statgrove Classifier, Regressor or Ranker, and then the data")
    own = estimator.get_params()
    folds, fold_by = (own.get("folds") or 5) if folds is None else folds, fold_by or own.get("fold_by")
    if not isinstance(folds, int | np.integer) or folds < 2:
        raise InputError(f"folds is a number, 2 or more, not {folds!r}; for splits of your own, give groups")
    if isinstance(estimator, Ranker) and groups is None and not isinstance(X, str | list | tuple):
        raise InputError("a Ranker needs groups, to know each row's query")
    rows = Rows(X, y, sample_weight, base_margin, groups)
    fitted = estimator._unfitted().set_params(folds=folds, fold_by=fold_by)._fit([rows], None, verbose)
    found = fitted.model_.validation
    assert found is not None
    metrics = found["metrics"].items()
    return CrossValidation(
        {name: float(np.float64(metric["mean"])) for name, metric in metrics},
        {name: float(np.float64(metric["std"])) for name, metric in metrics},
        {name: np.array(metric["folds"], float) for name, metric in metrics},
        found["best_round"],
        np.array(found["curve"], float),
        *_predict_out_of_fold(fitted, take_named_columns(rows)),
        fitted,
    )


def _predict_out_of_fold(fitted: Estimator, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    # Labels in memory go to the library as their classes' indexes, so the model must have those.
    model = fitted.model_ if as_paths(rows.data) else fitted._starting_model(fitted, rows)
    table = fitted._table(rows)
    n_rows = c.c_size_t(table.n_rows or 0)
    while True:  # Files are counted by a first call that has no room.
        room = n_rows.value
        out, folds = np.empty((room, model.n_outputs)), np.empty(room, np.int32)
        arrays = out.ctypes.data, folds.ctypes.data
        try:
            call(
                "sg_model_predict_out_of_fold",
                model,
                table,
                thread_count(fitted.n_jobs),
                *arrays,
                room,
                c.byref(n_rows),
            )
            return out[:, 0] if model.n_outputs == 1 else out, folds
        except InputError:
            if n_rows.value <= room:
                raise
