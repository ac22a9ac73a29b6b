"""Scores raw rows with an exported model: python score_with_xgboost.py EXPORT.json ROWS.csv"""

from __future__ import annotations

import json
import sys
from bisect import bisect_right

import numpy as np
import pandas as pd
import xgboost


def read_rows(booster: xgboost.Booster, path: str) -> pd.DataFrame:
    """Keeps text as it is, and long integers whole: pandas would take "None" as missing and "007" as 7."""
    features = json.loads(booster.attr("statgrove"))["features"]
    texts = [f["column"] for f in features if any(isinstance(value, str) for value in f.get("categories", ()))]
    exact = [f["column"] for f in features if "cuts" in f or f["kind"] == "date"]
    return pd.read_csv(path, converters=dict.fromkeys(texts, str.strip), dtype=dict.fromkeys(exact, str))


def number(value: object) -> int | float:
    """Python compares its own integers with floats exactly."""
    return int(str(value)) if str(value).lstrip("-").isdigit() else float(value)  # type: ignore[arg-type]


def convert(column: pd.Series, feature: dict, date_format: str) -> pd.Series:
    if feature["kind"] == "category":
        known = feature["categories"]
        return column.where(column.isin(known)).astype(pd.CategoricalDtype(known) if known else float)
    if feature["kind"] == "date":
        column = pd.to_datetime(column, utc=True, format=date_format if "%" in date_format else "ISO8601")
        if "cuts" in feature:
            cuts = [pd.Timestamp(cut, tz="UTC") for cut in feature["cuts"]]
            return column.astype(object).map(lambda time: bisect_right(cuts, time), "ignore") - feature["offset"]
        column -= pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(1, "s")
    if "cuts" in feature:
        cuts = [number(cut) for cut in feature["cuts"]]
        column = column.astype(object).map(lambda value: bisect_right(cuts, number(value)), "ignore")
    return pd.Series(column.to_numpy(float, na_value=np.nan) - feature["offset"], column.index)


def without_markers(column: pd.Series, markers: list[str]) -> pd.Series:
    numbers = pd.to_numeric(pd.Series(markers), errors="coerce").dropna().tolist()
    return column.mask(column.isin([*markers, *numbers])) if markers and column.dtype.kind not in "mM" else column


def to_matrix(booster: xgboost.Booster, rows: pd.DataFrame, offsets: pd.Series | None = None) -> xgboost.DMatrix:
    """Picks the model's columns from raw rows, and converts them as the export's attribute says.

    `offsets` are for a model whose offsets were not a named column.
    """
    about = json.loads(booster.attr("statgrove"))
    special = {feature["index"]: feature for feature in about["features"]}
    largest = np.finfo(np.float32).max
    columns = {}
    for index, name in enumerate(booster.feature_names):
        feature = special.get(index, {"column": name, "kind": "number", "offset": 0})
        column = without_markers(rows[feature["column"]], about["reading"].get("na", []))
        column = convert(column, feature, about["reading"].get("date-format", ""))
        columns[name] = column if column.dtype == "category" else column.astype(float).clip(-largest, largest)
    margins = None
    if about["base_margin"] is not None:
        offsets = rows[about["base_margin"]] if offsets is None else offsets
        margins = np.repeat(np.asarray(offsets, float)[:, None], about["n_outputs"], axis=1)
    return xgboost.DMatrix(pd.DataFrame(columns), base_margin=margins, enable_categorical=True)


if __name__ == "__main__":
    model = xgboost.Booster(model_file=sys.argv[1])
    np.savetxt(sys.stdout, model.predict(to_matrix(model, read_rows(model, sys.argv[2]))), "%.7g", ",")
