"""A model's results as the objects of other libraries, which are imported only here."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import numpy as np

from . import _frames
from ._table import as_paths
from .model import Model


def _feature_values(model: Model, data: Any) -> np.ndarray | None:
    """[rows, features], for the plots' colours and captions. None where the rows are not at hand."""
    if as_paths(data):
        return None
    if model.has_names and _frames.column_names(data):
        columns = [np.asarray(column.values) for column in _frames.split_off(data, model.feature_names)[1]]
        are_numbers = all(column.dtype.kind in "biuf" for column in columns)
        return np.column_stack(columns if are_numbers else [column.astype(object) for column in columns])
    values = data.toarray() if hasattr(data, "toarray") else np.asarray(data)
    return values if values.shape[1:] == (model.n_features,) else None


def explanation(model: Model, data: Any, shap_values: np.ndarray) -> Any:
    import shap

    values = np.moveaxis(shap_values, -1, 1)  # It has the features before the outputs.
    names = model.classes if len(model.classes) == model.n_outputs else model.labels
    return shap.Explanation(
        values[:, :-1],
        values[:, -1],
        _feature_values(model, data),
        feature_names=model.feature_names,
        output_names=names if 1 < model.n_outputs == len(names) else None,
    )


def booster(model: Model, format: str) -> Any:
    import xgboost

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.json")
        model.export(path, format)
        return xgboost.Booster(model_file=path)
