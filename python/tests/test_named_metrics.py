"""The metrics that are reported only when named, against scikit-learn's."""

import json

import numpy as np
import pandas as pd
import pytest
import statgrove
from sklearn import metrics
from support import command


def last_metrics(estimator, x, y):
    """Of a weighted validation set."""
    weights = np.random.default_rng(1).uniform(0, 2, 500).astype(np.float32).astype(float)
    estimator.fit(x[500:], y[500:], eval_set=[(x[:500], y[:500])], sample_weight_eval_set=[weights])
    return {name: values[-1] for name, values in estimator.evals_result()["validation_0"].items()}, weights


def test_two_classes(arrays):
    x, y = arrays[0], arrays[1] > 1
    fitted = statgrove.Classifier(n_estimators=4, max_depth=3, learning_rate=0.5, eval_metric=["aucpr", "brier", "f1"])
    got, weights = last_metrics(fitted, x, y)
    chances = fitted.predict_proba(x[:500])[:, 1]
    assert len(set(chances)) < 400  # So some rows tie.
    assert list(got) == ["logloss", "auc", "accuracy", "pr-auc", "brier", "f1"]
    assert got["pr-auc"] == pytest.approx(
        metrics.average_precision_score(y[:500], chances, sample_weight=weights), 1e-9
    )
    assert got["brier"] == pytest.approx(metrics.brier_score_loss(y[:500], chances, sample_weight=weights), 1e-9)
    assert got["f1"] == pytest.approx(metrics.f1_score(y[:500], chances > 0.5, sample_weight=weights), 1e-9)


def test_several_classes_of_which_one_is_neither_a_label_nor_predicted(arrays):
    x, y = arrays[0], np.digitize(arrays[1], [-1, 0, 2.5])
    y[-2:] = 4
    fitted = statgrove.Classifier(n_estimators=4, max_depth=3, eval_metric=["brier", "f1"])
    got, weights = last_metrics(fitted, x, y)
    squares = ((fitted.predict_proba(x[:500]) - np.eye(5)[y[:500]]) ** 2).sum(axis=1)
    assert got["brier"] == pytest.approx(np.average(squares, weights=weights), 1e-9)
    macro = metrics.f1_score(y[:500], fitted.predict(x[:500]), average="macro", sample_weight=weights)
    assert got["f1"] == pytest.approx(macro, 1e-9)


@pytest.mark.parametrize("objective", ["regression", "gamma"])
def test_amounts(objective, arrays):
    x, y = arrays[0], np.exp(arrays[1])
    fitted = statgrove.Regressor(n_estimators=20, learning_rate=0.5, objective=objective, eval_metric=["mape", "rmsle"])
    got, weights = last_metrics(fitted, x, y)
    predictions = fitted.predict(x[:500])
    assert (predictions < 0).any() == (objective == "regression")
    mape = metrics.mean_absolute_percentage_error(y[:500], predictions, sample_weight=weights)
    msle = metrics.mean_squared_log_error(y[:500], predictions.clip(0), sample_weight=weights)
    assert (got["mape"], got["rmsle"]) == pytest.approx((mape, msle**0.5), 1e-9)


def test_eval_prints_what_it_is_asked_for(arrays, tmp_path):
    frame = pd.DataFrame(arrays[0]).add_prefix("x").assign(y=arrays[1])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    statgrove.Regressor(n_estimators=2).fit(frame, "y").save_model(tmp_path / "model.json")
    words = ("eval", tmp_path / "model.json", tmp_path / "rows.csv", "--json", "--metric")
    printed = json.loads(command(*words, "mape,rmsle", native=True).stdout)["metrics"]
    assert list(printed) == ["rmse", "mae", "mape", "rmsle"]
    assert printed["rmsle"] is None  # Some labels are negative.
    assert "no metric 'f1'; choose among rmse, mae, mape, rmsle" in command(*words, "f1", native=True, code=2).stderr
