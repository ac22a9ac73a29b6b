"""Scores raw rows with an exported model: python score_with_xgboost.py EXPORT.json ROWS.csv"""

from __future__ import annotations

import json
import sys

import numpy as np
import pandas as pd
import xgboost


def read_rows(booster: xgboost.Booster, path: str) -> pd.DataFrame:
    """Keeps text categories as text: pandas would take "None" as missing and "007" as 7."""
    features = json.loads(booster.attr("statgrove"))["features"]
    texts = [f["column"] for f in features if any(isinstance(value, str) for value in f.get("categories", ()))]
    return pd.read_csv(path, converters=dict.fromkeys(texts, str.strip))


def convert(column: pd.Series, feature: dict) -> pd.Series:
    if feature["kind"] == "category":
        known = feature["categories"]
        return column.where(column.isin(known)).astype(pd.CategoricalDtype(known) if known else float)
    if feature["kind"] == "date":
        times = pd.to_datetime(column, utc=True, format="ISO8601")
        column = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return column - feature["offset"]


def to_matrix(booster: xgboost.Booster, rows: pd.DataFrame) -> xgboost.DMatrix:
    """Picks the model's columns from raw rows, and converts them as the export's attribute says."""
    about = json.loads(booster.attr("statgrove"))
    special = {feature["index"]: feature for feature in about["features"]}
    largest = np.finfo(np.float32).max
    columns = {}
    for index, name in enumerate(booster.feature_names):
        feature = special.get(index)
        column = convert(rows[feature["column"]], feature) if feature else rows[name]
        columns[name] = column if column.dtype == "category" else column.astype(float).clip(-largest, largest)
    margins = None
    if about["base_margin"]:
        margins = np.repeat(rows[[about["base_margin"]]].to_numpy(float), about["n_outputs"], axis=1)
    return xgboost.DMatrix(pd.DataFrame(columns), base_margin=margins, enable_categorical=True)


if __name__ == "__main__":
    model = xgboost.Booster(model_file=sys.argv[1])
    np.savetxt(sys.stdout, model.predict(to_matrix(model, read_rows(model, sys.argv[2]))), "%.7g", ",")
