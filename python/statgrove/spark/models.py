"""Fitted models, as transformers of Spark ML."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyspark.ml
from pyspark import TaskContext
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLWritable
from pyspark.sql import DataFrame, types
from pyspark.sql.pandas.types import from_arrow_type

from .. import estimators
from .._estimator import Estimator
from ..errors import InputError
from ..model import Model
from ._columns import Features, as_lists, column, map_batches, require
from ._params import ClassParameters, Parameters, RankParameters


class _Writer(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:
        params = self.instance.copy()
        params.setParams(callbacks=None)
        DefaultParamsWriter(params).saveImpl(path)
        self.sc.parallelize([self.instance.model.to_json()], 1).saveAsTextFile(os.path.join(path, "model"))


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> Any:
        loaded = super().load(path)
        loaded.model = Model.from_json(self.sc.wholeTextFiles(os.path.join(path, "model")).values().first())
        return loaded


def _score(estimator: Estimator, data: Any, offset: Any, wanted: list[str]) -> list[pa.Array]:
    """The columns for these parameters, as Spark's evaluators take them."""
    found = []
    for name in wanted:
        if name == "probabilityCol":
            assert isinstance(estimator, estimators.Classifier)
            values = estimator.predict_proba(data, base_margin=offset)
        else:
            values = estimator.predict(data, output_margin=name == "rawPredictionCol", base_margin=offset)
        if name == "rawPredictionCol" and values.ndim == 1:
            values = np.column_stack([-values, values])
        if values.dtype == object:
            found.append(pa.array(values, pa.string()))
        else:
            found.append(as_lists(values) if values.ndim == 2 else pa.array(values.astype(np.float64)))
    return found


class _Fitted(pyspark.ml.Model, Parameters, MLReadable, MLWritable):
    """`model` is the `statgrove.Model`."""

    model: Model
    _kind: type[Estimator]
    _outputs: tuple[str, ...] = ("predictionCol",)

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """The ordinary model file, written by the driver."""
        self.model.save(path)

    def write(self) -> _Writer:
        return _Writer(self)

    @classmethod
    def read(cls) -> _Reader:
        return _Reader(cls)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        model, given = self.model, self._get("featuresCol")
        features = (
            Features(model.feature_names, None)
            if model.has_names
            else Features([given if isinstance(given, str) else given[0]], model.n_features)
        )
        offset = self._get("offset_col")
        require(dataset, [*features.names, *filter(None, [offset])])
        wanted = [name for name in self._outputs if self._get(name) and (name, model.heads[0]) != NO_PROBABILITY]
        names = [self._get(name) for name in wanted]
        if taken := set(names) & set(dataset.columns):
            raise InputError(f"the frame already has a column {min(taken)!r}: drop it, or name the output otherwise")
        estimator = self._kind(n_jobs=self._get("n_jobs")).load_model(model)
        shared = dataset.sparkSession.sparkContext.broadcast(estimator)
        n_outputs = model.n_outputs
        is_text = isinstance(estimator, estimators.Classifier) and estimator.classes_.dtype == object
        is_list = [name != "predictionCol" or (n_outputs > 1 and not model.classes) for name in wanted]
        kinds = [pa.list_(pa.float64()) if own else pa.string() if is_text else pa.float64() for own in is_list]

        def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            own = shared.value
            own.n_jobs = own.n_jobs or TaskContext.get().cpus()
            for batch in batches:
                table = pa.Table.from_batches([batch])
                added = _score(own, features.of(table), table[offset] if offset else None, wanted)
                yield pa.RecordBatch.from_arrays([*batch.columns, *added], [*batch.schema.names, *names])

        added = [types.StructField(name, from_arrow_type(kind)) for name, kind in zip(names, kinds, strict=True)]
        scored = map_batches(dataset, score, types.StructType([*dataset.schema, *added]))
        vectors = {name: array_to_vector(column(name)) for name, own in zip(names, is_list, strict=True) if own}
        return scored.withColumns(vectors) if vectors else scored


NO_PROBABILITY = ("probabilityCol", "svm")


class RegressorModel(_Fitted):
    _kind = estimators.Regressor


class RankerModel(_Fitted, RankParameters):
    _kind = estimators.Ranker


class ClassifierModel(_Fitted, ClassParameters):
    _kind = estimators.Classifier
    _outputs = ("rawPredictionCol", "probabilityCol", "predictionCol")
