"""Run by the Python that has XGBoost. For each line [EXPORT, DATA] it prints what XGBoost makes of them."""

import json
import sys
from pathlib import Path

import pandas as pd
import xgboost
from sklearn.datasets import load_svmlight_file

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))
from score_with_xgboost import read_rows, to_matrix


def recoded(booster, path):
    """A frame as users have it: its categories in pandas' order, and nothing converted."""
    rows = pd.read_csv(path)[booster.feature_names]
    kinds = dict(zip(booster.feature_names, booster.feature_types, strict=True))
    return xgboost.DMatrix(
        rows.astype({name: "category" for name in rows if kinds[name] == "c"}), enable_categorical=True
    )


def answer(export, path):
    booster = xgboost.Booster({"nthread": 1}, model_file=export)
    if path.endswith(".libsvm"):
        matrix = xgboost.DMatrix(load_svmlight_file(path, n_features=booster.num_features(), zero_based=True)[0])
    else:
        matrix = recoded(booster, path) if path.endswith("plain.csv") else to_matrix(booster, read_rows(booster, path))
    again = xgboost.Booster({"nthread": 1}, model_file=booster.save_raw("ubj"))
    return {
        "predictions": again.predict(matrix, strict_shape=True).tolist(),
        "margins": booster.predict(matrix, output_margin=True, strict_shape=True).tolist(),
        "shap": booster.predict(matrix, pred_contribs=True, strict_shape=True).tolist(),
        "total_gain": list(booster.get_score(importance_type="total_gain").values()),
        "rounds": booster.num_boosted_rounds(),
    }


for line in sys.stdin:
    try:
        print(json.dumps(answer(*json.loads(line))), flush=True)
    except (ValueError, KeyError) as error:
        print(json.dumps({"error": repr(error)}), flush=True)
