"""The estimators for Spark ML. The executors hold the rows; statistics travel over statgrove's protocol."""

from __future__ import annotations

import pyspark.ml
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from ..errors import InputError
from . import _job
from ._columns import Features, require
from ._params import ClassParameters, Parameters, RankParameters
from .models import ClassifierModel, RankerModel, RegressorModel, _Fitted

__all__ = ["Classifier", "ClassifierModel", "Ranker", "RankerModel", "Regressor", "RegressorModel"]

SIDES = {"label": "labelCol", "weight": "weightCol", "offset": "offset_col", "query": "query_col"}


class _Estimator(pyspark.ml.Estimator, Parameters, DefaultParamsReadable, DefaultParamsWritable):
    _kind: type[_job._OnSpark]
    _fitted: type[_Fitted]

    def _fit(self, dataset: DataFrame) -> _Fitted:
        sides = {side: self._get(name) for side, name in SIDES.items() if self._get(name)}
        if isinstance(self, Ranker) and "query" not in sides:
            raise InputError("a Ranker needs query_col, to know each row's query")
        indicator = self._get("validationIndicatorCol")
        others = [*sides.values(), *filter(None, [indicator])]
        require(dataset, others)
        if indicator and dict(dataset.dtypes)[indicator] != "boolean":
            raise InputError(f"{indicator!r} must be boolean, and true for the rows to validate on")
        features = Features.find(dataset, self._get("featuresCol"), others)
        params = self._training_params()
        n_workers = params.pop("n_workers", None)
        fitted = self._copyValues(self._fitted())._resetUid(self.uid)
        fitted.model = self._kind(**params).fit_frame(dataset, _job.Layout(features, sides, indicator), n_workers)
        return fitted.setParams(features_col=features.names)


class Regressor(_Estimator):
    """Its model adds the column `prediction`."""

    _kind, _fitted = _job.Regressor, RegressorModel


class Classifier(_Estimator, ClassParameters):
    """Its model adds the columns `rawPrediction`, `probability` and `prediction`."""

    _kind, _fitted = _job.Classifier, ClassifierModel


class Ranker(_Estimator, RankParameters):
    """It needs `query_col`. Its model adds the column `prediction`."""

    _kind, _fitted = _job.Ranker, RankerModel
