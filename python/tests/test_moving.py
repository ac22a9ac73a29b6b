"""The parameters and calls of XGBoost, LightGBM and CatBoost."""

import json
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from statgrove import Classifier, Regressor, StatgroveWarning
from support import CHECKOUT, command

PENGUINS = CHECKOUT / "examples" / "penguins.csv"
LIGHTGBM = {
    **{"objective": "binary", "metric": ["binary_logloss", "auc"], "boosting_type": "gbdt", "num_leaves": 7},
    **{"min_data_in_leaf": 50, "bagging_fraction": 0.8, "bagging_freq": 1, "is_unbalance": True, "max_depth": -1},
    **{"scale_pos_weight": 1.0, "verbose": -1, "force_col_wise": True, "extra_trees": True, "num_class": 1},
}
OWN = {
    **{"head": "binary", "metric": "binary_logloss,auc", "max_leaves": 7, "min_leaf_rows": 50, "subsample": 0.8},
    **{"class_weight": "balanced", "max_depth": 0, "random_thresholds": 1},
}


def fitted(kind, params, arrays):
    x, y = arrays
    return kind(**{"n_estimators": None if "iterations" in params else 3, **params}).fit(
        x, y > 1 if kind is Classifier else y
    )


@pytest.mark.parametrize(
    ("kind", "theirs", "ours"),
    [
        (Classifier, LIGHTGBM, OWN),
        (Regressor, {"objective": "quantile", "alpha": 0.9}, {"head": "quantile", "quantile": 0.9}),
        (Regressor, {"objective": "huber", "alpha": 0.9}, {"head": "huber", "huber_delta": 0.9}),
        (
            Regressor,
            {"objective": "reg:squarederror", "alpha": 9, "booster": "gbtree", "device": "cpu", "verbosity": 0},
            {"head": "reg:squarederror", "l1": 9},
        ),
        (
            Regressor,
            {"grow_policy": "lossguide", "max_leaves": 5, "sampling_method": "gradient_based", "subsample": 0.5},
            {"max_leaves": 5, "sampling": "gradient", "subsample": 0.5},
        ),
        (
            Regressor,
            {"objective": "reg:quantileerror", "quantile_alpha": np.array([0.1, 0.9]), "colsample_bylevel": 1.0},
            {"head": "reg:quantileerror", "quantiles": "0.1,0.9"},
        ),
        (
            Regressor,
            {"loss_function": "Quantile:alpha=0.2", "iterations": 3, "depth": 2, "l2_leaf_reg": 3, "border_count": 31},
            {"head": "quantile", "quantile": 0.2, "max_depth": 2, "l2": 3, "max_bins": 32},
        ),
        (
            Classifier,
            {"loss_function": "Logloss", "class_weights": [1, 4], "bootstrap_type": "MVS", "task_type": "CPU"},
            {"head": "Logloss", "class_weight": {False: 1, True: 4}, "sampling": "gradient", "subsample": 0.8},
        ),
    ],
)
def test_their_parameters_give_the_model_of_ours(kind, theirs, ours, arrays):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fitted(kind, theirs, arrays).model_.to_json() == fitted(kind, ours, arrays).model_.to_json()


@pytest.mark.parametrize("peer", [lightgbm.LGBMClassifier, xgboost.XGBClassifier])
def test_a_peers_whole_parameters_give_nearly_its_model(peer, arrays):
    x = arrays[0]
    y = x[:, 0] + x[:, 1] / 2 > 0
    quiet = {"verbose": -1} if peer is lightgbm.LGBMClassifier else {}
    theirs = peer(n_estimators=10, learning_rate=0.2, max_depth=3, n_jobs=1, **quiet).fit(x, y)
    ours = Classifier(**theirs.get_params()).fit(x, y)
    assert abs(ours.predict_proba(x) - theirs.predict_proba(x)).mean() < 0.02


def test_one_error_names_all_that_has_no_equal(arrays):
    params = {
        "boosting": "dart",
        "drop_rate": 0.1,
        "colsample_bylevel": 0.5,
        "max_bin": 1023,
        "max_dept": 3,
        "eta": 0.1,
    }
    with pytest.raises(ValueError) as caught:
        fitted(Regressor, params, arrays)
    first, *reasons = str(caught.value).splitlines()
    assert first == "5 settings are refused: max_bin, boosting, drop_rate, colsample_bylevel, max_dept"
    for words in "from 2 to 256", "gbdt", "nearest thing is colsample_bynode", "did you mean max_depth?":
        assert any(words in reason for reason in reasons)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"num_class": 3}, "num_class is 3, but y has 2 classes"),
        ({"class_weights": [1, 2, 3]}, "a weight for each class"),
        ({"is_unbalance": True, "scale_pos_weight": 3}, "two names of one option"),
        ({"objective": "binary", "alpha": 0.5}, "unknown option alpha"),
        ({"grow_policy": "depthwise", "max_leaves": 8}, "grow best-first"),
        ({"use_best_model": False, "od_wait": 5}, "keeps the rounds up to the best"),
        ({"tree_method": "exact"}, "these values have one: hist auto"),
    ],
)
def test_what_would_change_the_result_is_refused(params, words, arrays):
    with pytest.raises(ValueError, match=words):
        fitted(Classifier, params, arrays)


@pytest.mark.parametrize(("frequency", "share"), [(5, 0.5), (0, 1)])
def test_a_frequency_of_bagging_other_than_one_is_a_warning(frequency, share, arrays):
    with pytest.warns(StatgroveWarning, match="has no effect") as caught:
        model = fitted(Regressor, {"bagging_fraction": 0.5, "bagging_freq": frequency}, arrays).model_
    assert len(caught) == 1 and json.loads(model.to_json())["settings"]["subsample"] == share


def test_a_config_file_takes_the_same_dict(tmp_path, arrays):
    pd.DataFrame(arrays[0].astype(float)).add_prefix("f").assign(y=arrays[1] > 1).to_csv(
        tmp_path / "rows.csv", index=False
    )
    words = ["train", tmp_path / "rows.csv", "--label=y", "--rounds=3", "--config", tmp_path / "c.json", "--model"]
    for name, params in ("theirs", LIGHTGBM), ("ours", OWN):
        (tmp_path / "c.json").write_text(json.dumps(params))
        command(*words, tmp_path / f"{name}.json", native=True)
    assert (tmp_path / "theirs.json").read_text() == (tmp_path / "ours.json").read_text()
    (tmp_path / "c.json").write_text('{"boosting": "rf", "linear_tree": true}')
    assert "refused: boosting, linear_tree" in command(*words, tmp_path / "m.json", native=True, code=2).stderr


@pytest.mark.parametrize("stopping", [{"early_stopping_rounds": 3}, {"use_best_model": True}])
def test_best_score_is_the_watched_metric_at_the_best_round(stopping, arrays):
    x, y = arrays[0][:600], arrays[1][:600] > 0
    estimator = Classifier(n_estimators=30, learning_rate=0.8)
    estimator.fit(x[:300], y[:300], eval_set=(x[300:], y[300:]), eval_metric="AUC", **stopping)
    curves = estimator.evals_result()["validation_0"]
    assert estimator.best_score == max(curves["auc"]) == curves["auc"][estimator.best_iteration] > curves["auc"][-1]
    assert estimator.best_score_["validation_0"]["logloss"] == curves["logloss"][estimator.best_iteration]
    assert estimator.eval_metric is None
    more = Classifier(n_estimators=2).fit(x, y, eval_set=[(x, y)], init_model=estimator)
    assert more.best_score == more.evals_result()["validation_0"]["logloss"][1]
    assert not hasattr(Classifier(n_estimators=1).fit(x, y), "best_score")


def test_leaves_add_up_to_the_margins(sales, tmp_path):
    estimator = Classifier(n_estimators=4, max_depth=5).fit(sales, "region")
    leaves, stored = estimator.apply(sales), json.loads(estimator.model_.to_json())
    assert leaves.shape == (6000, 12) and leaves.dtype == np.int32
    margins = np.tile(np.float64(stored["base_scores"]), (6000, 1))
    for tree, reached in zip(stored["trees"], leaves.T, strict=True):
        margins[:, tree["output"]] += [tree["nodes"][leaf][1][0] for leaf in reached]
    np.testing.assert_allclose(margins, estimator.decision_function(sales), atol=1e-5)
    assert np.array_equal(estimator.apply(sales[:3], iteration_range=(0, 1)), leaves[:3, :3])
    estimator.save_model(tmp_path / "model.json")
    sales.to_csv(tmp_path / "sales.csv", index=False)
    words = tmp_path / "model.json", tmp_path / "sales.csv", "--carry=region", "--output", tmp_path / "leaves.csv"
    command("predict", *words, "--leaves", native=True)
    written = pd.read_csv(tmp_path / "leaves.csv")
    assert list(written)[:2] == ["region", "leaf_0"] and np.array_equal(written.iloc[:, 1:], leaves)
    assert np.array_equal(estimator.apply(tmp_path / "sales.csv"), leaves)


def test_leaves_of_sparse_rows_are_those_of_dense_ones(arrays):
    x = np.where(arrays[0] > 0, arrays[0], 0)
    estimator = Regressor(n_estimators=3).fit(x, arrays[1])
    assert np.array_equal(estimator.apply(scipy.sparse.dok_matrix(x[:99])), estimator.apply(x[:99]))


def test_dicts_score_as_their_frame_does(sales):
    estimator, frame = Classifier(n_estimators=10).fit(sales, "bought"), sales[:60]
    want, records = estimator.predict_proba(frame), frame.to_dict("records")
    lean = [{name: value for name, value in record.items() if not pd.isna(value)} for record in records]
    for data in records, lean, frame.to_dict("list"), dict(frame):
        assert np.array_equal(estimator.predict_proba(data), want)
    assert np.array_equal(np.vstack([estimator.predict_proba(record) for record in records]), want)
    with pytest.raises(ValueError, match="price"):
        estimator.predict({name: value for name, value in records[0].items() if name != "price"})
    with pytest.raises(ValueError, match="columns of one length"):
        estimator.predict({**records[0], "price": [1, 2]})


def test_a_dict_of_numbers_is_matched_by_name():
    frame = pd.read_csv(PENGUINS).select_dtypes("number").dropna()
    model = Regressor(n_estimators=10).fit(frame, "body_mass_g").model_
    rows = frame[model.feature_names[::-1]].to_dict("records")
    rows[0]["year"], rows[1]["bill_depth_mm"] = None, float("nan")
    assert np.array_equal(np.concatenate([model.predict(row) for row in rows[:50]]), model.predict(rows[:50]))


def test_a_model_describes_its_features():
    frame = pd.read_csv(PENGUINS).assign(constant=1)
    model = Classifier(n_estimators=2).fit(frame, "species").model_
    assert model.features[0] == ("island", "category", ["Biscoe", "Dream", "Torgersen"])
    assert (model.labels, model.n_trees) == (["species"], 6)
    assert model.used_features.tolist() == np.flatnonzero(model.importances("splits")).tolist()
    every = model.shap_values(frame)
    assert np.array_equal(model.shap_values(frame, only_used=True), every[:, :, [*model.used_features, -1]])
