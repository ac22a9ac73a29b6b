"""A user's objective and metric, called as XGBoost's scikit-learn interface calls them."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ._structs import CustomRows
from .errors import InputError

Function = Callable[..., Any]


def _by_row(pointer: Any, n_columns: int, n_rows: int) -> np.ndarray:
    """A view of the library's columns."""
    columns = np.ctypeslib.as_array(pointer, (n_columns, n_rows))
    return columns[0] if n_columns == 1 else columns.T


def _copy(pointer: Any, n_columns: int, rows: CustomRows) -> np.ndarray:
    """The function may keep it, or change it."""
    return _by_row(pointer, n_columns, rows.n_rows).copy()


def _parameters(function: Function) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # Some compiled functions have no signature.
        return {}


class Objective:
    """Gets all labels and margins, in order. Weights are applied to its result unless it takes `sample_weight`."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._takes_weights = "sample_weight" in _parameters(function)

    def __call__(self, rows: CustomRows, *outputs: Any) -> None:
        weights = _copy(rows.weights, 1, rows) if rows.weights else None
        keywords = {"sample_weight": weights} if self._takes_weights else {}
        labels, margins = _copy(rows.labels, rows.n_labels, rows), _copy(rows.margins, rows.n_outputs, rows)
        result = self._function(labels, margins, **keywords)
        if not isinstance(result, tuple | list | np.ndarray) or len(result) != 2:
            raise InputError("a custom objective must return a pair: the gradients and the hessians")
        for out, given in zip(outputs, result, strict=True):
            values = np.asarray(given, np.float64)
            if values.shape in ((margins.size,), (margins.size, 1)):  # XGBoost takes them flat too, row after row.
                values = values.reshape(margins.shape)
            if values.shape != margins.shape:
                raise InputError(
                    f"gradients and hessians must have the shape {margins.shape} of the margins, not {values.shape}"
                )
            if weights is not None and not self._takes_weights:
                values = (values.T * weights).T
            _by_row(out, rows.n_outputs, rows.n_rows)[...] = values


class Metric:
    """Gets all labels and predictions of a set, or of each query, and returns a number or one for each row."""

    def __init__(self, function: Function) -> None:
        self._function = function
        parameters = _parameters(function)
        self._takes_weights = "sample_weight" in parameters or any(
            found.kind is found.VAR_KEYWORD for found in parameters.values()
        )
        named = function
        while isinstance(named, functools.partial) and not hasattr(named, "__name__"):
            named = named.func
        self.name = re.sub(r"[^A-Za-z0-9_-]", "", getattr(named, "__name__", "")) or "custom"
        is_sklearn = str(getattr(named, "__module__", "")).startswith("sklearn.")
        rising = r".*_(score|corrcoef)" if is_sklearn else r"(auc|aucpr|map|ndcg|precision)([_\d].*)?"
        by_name = getattr(named, "higher_is_better", re.fullmatch(rising, self.name))
        self.higher_is_better = bool(getattr(function, "higher_is_better", by_name))

    def __call__(self, rows: CustomRows, out: Any) -> None:
        labels, predictions = _copy(rows.labels, rows.n_labels, rows), _copy(rows.predictions, rows.n_outputs, rows)
        weights = _copy(rows.weights, 1, rows) if rows.weights else None
        if not rows.queries:
            out[0] = self._measure(labels, predictions, weights)
            return
        queries = _by_row(rows.queries, 1, rows.n_rows)
        starts = np.flatnonzero(np.r_[True, queries[1:] != queries[:-1]])
        values = [
            self._measure(labels[start:end], predictions[start:end], None) if end - start > 1 else 1.0
            for start, end in zip(starts, [*starts[1:], rows.n_rows], strict=True)
        ]
        out[0] = _mean(np.array(values), np.add.reduceat(np.ones(rows.n_rows) if weights is None else weights, starts))

    def _measure(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        keywords = {"sample_weight": weights} if weights is not None and self._takes_weights else {}
        result = np.asarray(self._function(labels, predictions, **keywords))
        if result.dtype.kind not in "biuf" or result.shape not in ((), (len(labels),)):
            raise InputError(f"the metric {self.name} must return one number, or one for each row, not {result!r:.80}")
        if result.ndim:
            return _mean(result, weights)
        if weights is not None and not keywords:
            raise InputError(f"the rows have weights, so the metric {self.name} needs a parameter sample_weight")
        return float(result)


def _mean(values: np.ndarray, weights: np.ndarray | None) -> float:
    """A value of weight 0 does not count, even if it is not finite."""
    if weights is None:
        return float(values.mean())
    counted = weights > 0
    return float(np.average(values[counted], weights=weights[counted])) if counted.any() else np.nan
