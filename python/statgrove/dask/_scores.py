"""scikit-learn's `score`, from sums over each partition, so that no rows travel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._estimator import Estimator, Rows, take_named_columns
from .._table import as_real
from ..errors import InputError
from . import _partitions

# Of a partition's labels and predictions, each [rows, labels], and its weights. The result starts with their total.
Summary = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


def _summarize(rows: Rows, estimator: Estimator, summary: Summary) -> tuple[np.ndarray, ...] | None:
    rows = take_named_columns(rows)
    n_rows = rows.data.shape[0]
    weights = np.ones(n_rows) if rows.weight is None else as_real(rows.weight).astype(np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("a weight is missing, infinite or negative")
    if not weights.any():
        return None
    labels = np.asarray(rows.label).reshape(n_rows, -1)
    predictions = _partitions.apply(estimator, "predict", {}, rows).reshape(n_rows, -1)
    if labels.shape != predictions.shape:
        raise InputError(f"y has {labels.shape[1]} columns, but the model predicts {predictions.shape[1]}")
    return summary(labels, predictions, weights)


def _summaries(estimator: Estimator, rows: Rows, summary: Summary) -> list[np.ndarray]:
    """Each member of the summary, with the partitions along its first axis."""
    found = [sums for sums in _partitions.each(_summarize, rows, estimator, summary) if sums]
    if not found:
        raise InputError("there is nothing to score: no row has any weight")
    return [np.array(member) for member in zip(*found, strict=True)]


def _hits(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    is_text = isinstance(predictions[0, 0], str)
    for label in set(labels.ravel().tolist()):
        if isinstance(label, str) != is_text or label is None or label != label:
            raise InputError(f"y holds {label!r}, but the classes are {'text' if is_text else 'numbers'}")
    return weights.sum(), weights[(labels == predictions).all(axis=1)].sum()


def accuracy(estimator: Estimator, rows: Rows) -> float:
    weights, hits = _summaries(estimator, rows, _hits)
    return float(hits.sum() / weights.sum())


def _squares(labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    labels = as_real(labels).astype(np.float64)
    if not np.isfinite(labels).all():
        raise InputError("a label is missing or infinite")
    mean = np.average(labels, 0, weights)
    return weights.sum(), mean, weights @ (labels - mean) ** 2, weights @ (labels - predictions) ** 2


def r_squared(estimator: Estimator, rows: Rows) -> float:
    """As in scikit-learn, a constant label scores 1 if it is predicted exactly, and else 0."""
    weights, means, spreads, errors = _summaries(estimator, rows, _squares)
    spread = spreads.sum(axis=0) + weights @ (means - np.average(means, 0, weights)) ** 2
    error = errors.sum(axis=0)
    return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))
