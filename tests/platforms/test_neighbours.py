"""The manual's recipes for other Python libraries."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
import scipy.sparse
import shap
import statgrove
from manual import examples


def recipe(need):
    names = {}
    exec(examples("neighbours.md", "python", need), names)
    return names


@pytest.fixture(autouse=True)
def no_screen_or_telemetry(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def test_shap():
    names = recipe("shap")
    explanation, model, rows = names["explanation"], names["model"], names["X"]
    assert explanation.shape == (len(rows), 6, 3)
    assert explanation.values.sum(axis=1) + explanation.base_values == pytest.approx(
        model.decision_function(rows), abs=1e-4
    )
    assert explanation[0, "island", "Gentoo"].data == rows.island[0]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame, pyarrow.table])
def test_an_explanation_has_the_rows_values(form):
    x = np.random.default_rng(0).normal(size=(200, 3))
    rows = form(pd.DataFrame(x, columns=list("abc")) if form in (pd.DataFrame, pyarrow.table) else x)
    model = statgrove.Regressor(n_estimators=5).fit(rows, x[:, 1])
    explanation = model.explain(rows)
    assert np.array_equal(explanation.data, x)
    assert abs(explanation.values).mean(axis=0).argmax() == 1
    if form is np.asarray:
        theirs = shap.TreeExplainer(model.to_xgboost())(x)
        assert theirs.values == pytest.approx(explanation.values, abs=1e-5)


def test_optuna():
    study = recipe("Optuna")["study"]
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    assert study.best_value < 0.2


def test_mlflow():
    names = recipe("MLflow")
    history = names["mlflow"].MlflowClient().get_metric_history(names["run"].info.run_id, "logloss")
    assert [item.value for item in history] == names["model"].evals_result_["valid"]["logloss"]
    assert names["loaded"].predict(names["X"]).tolist() == names["model"].predict(names["X"]).tolist()
