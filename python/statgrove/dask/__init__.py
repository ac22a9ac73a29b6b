"""The estimators on Dask arrays and frames. Dask holds the partitions; statistics travel over statgrove's protocol."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import estimators
from .._estimator import Estimator, Rows, label_array
from .._holders import OnHolders, portable
from .._training import Training
from ..errors import InputError
from ..model import Model
from . import _job, _partitions, _scores

__all__ = ["Classifier", "Ranker", "Regressor"]


def _lazy(method: Callable[..., np.ndarray]) -> Callable[..., Any]:
    """Makes a method give a Dask array for a Dask collection."""

    @functools.wraps(method)
    def run(self: Estimator, X: Any, **arguments: Any) -> Any:
        if not _partitions.is_lazy(X):
            return method(self, X, **arguments)
        return _partitions.map_rows(portable(self), method.__name__, X, arguments)

    return run


class _OnDask(OnHolders):
    """Uses the current distributed.Client. `n_jobs` is the threads on each worker: by default, as many as Dask's."""

    def _fit(self, sets: list[Rows], init_model: Any, verbose: bool | int | None) -> Any:
        if not all(_partitions.is_lazy(rows.data) for rows in sets):
            raise InputError("X must be a Dask array or frame; for other data, use the estimators of statgrove itself")
        self._refuse_own_cluster("Dask")
        return super()._fit(list(map(_partitions.with_named_sides, sets)), init_model, verbose)

    def _instead_of_fit(self, *arguments: Any, **keywords: Any) -> Any:
        raise InputError("this estimator trains on Dask's workers; submit or sweep one of statgrove itself")

    def _train(self, training: Training, sets: list[Rows]) -> Model:
        return _job.train(self, training, sets)


class Regressor(_OnDask, estimators.Regressor):
    predict = _lazy(estimators.Regressor.predict)
    apply = _lazy(estimators.Regressor.apply)
    shap_values = _lazy(estimators.Regressor.shap_values)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the labels."""
        if not _partitions.is_lazy(X):
            return super().score(X, y, sample_weight)
        return _scores.r_squared(portable(self), Rows(X, y, sample_weight))


class Ranker(_OnDask, estimators.Ranker):
    predict = _lazy(estimators.Ranker.predict)
    apply = _lazy(estimators.Ranker.apply)
    shap_values = _lazy(estimators.Ranker.shap_values)


class Classifier(_OnDask, estimators.Classifier):
    predict = _lazy(estimators.Classifier.predict)
    predict_proba = _lazy(estimators.Classifier.predict_proba)
    decision_function = _lazy(estimators.Classifier.decision_function)
    apply = _lazy(estimators.Classifier.apply)
    shap_values = _lazy(estimators.Classifier.shap_values)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose labels are all right."""
        if not _partitions.is_lazy(X):
            return super().score(X, y, sample_weight)
        return _scores.accuracy(portable(self), Rows(X, y, sample_weight))

    def _learn_labels(self, rows: Rows) -> None:
        labels = _partitions.collection_of(rows.label)
        if not _partitions.is_lazy(labels):
            raise InputError("y must be a Dask array or series, or the name of a column")
        found = _partitions.each(_distinct, Rows(labels))
        super()._learn_labels(Rows(None, np.concatenate([part for part in found if len(part)] or found)))


def _distinct(labels: Rows) -> np.ndarray:
    array = label_array(labels.data)
    return estimators.distinct_classes(array) if array.ndim == 1 else array[:1]
