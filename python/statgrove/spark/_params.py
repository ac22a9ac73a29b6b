"""The estimators' parameters as those of Spark ML."""

from __future__ import annotations

from typing import Any

from pyspark.ml.param import Param, Params, shared

from .._parameters import KEYWORDS
from ..options import own_names

# Our name for each of Spark's own parameters.
SPARK_NAMES = {
    "label_col": "labelCol",
    "features_col": "featuresCol",
    "weight_col": "weightCol",
    "validation_indicator_col": "validationIndicatorCol",
    "prediction_col": "predictionCol",
    "probability_col": "probabilityCol",
    "raw_prediction_col": "rawPredictionCol",
}
TRAINING_NAMES = sorted(
    {*KEYWORDS, *filter(None, own_names().values())} - {"label", "weight", "offset", "query", "valid"}
)


def _param(name: str, doc: str) -> Any:
    return Param(Params._dummy(), name, doc)


class Parameters(shared.HasLabelCol, shared.HasWeightCol, shared.HasValidationIndicatorCol, shared.HasPredictionCol):
    featuresCol = _param(
        "featuresCol", "A list of columns, or one of vectors. By default 'features', or else all others."
    )
    offset_col = _param("offset_col", "A column that is added to the raw score.")
    options = _param("options", "Parameters under other names, such as those of XGBoost and LightGBM.")

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: Any) -> Any:
        """Takes what the constructor does. None unsets a parameter."""
        for given, value in params.items():
            name = SPARK_NAMES.get(given, given)
            if not self.hasParam(name):
                self._set(options={**(self._get("options") or {}), name: value})
            elif value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _get(self, name: str) -> Any:
        return self.getOrDefault(name) if self.hasParam(name) and self.isDefined(name) else None

    def _training_params(self) -> dict[str, Any]:
        named = {name: self.getOrDefault(name) for name in TRAINING_NAMES if self.isDefined(name)}
        return named | (self._get("options") or {})


for _name in TRAINING_NAMES:
    setattr(Parameters, _name, _param(_name, "As for the estimators of statgrove."))


class ClassParameters(Parameters, shared.HasProbabilityCol, shared.HasRawPredictionCol):
    pass


class RankParameters(Parameters):
    query_col = _param("query_col", "The column of each row's query.")
