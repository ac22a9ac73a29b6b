"""Cross-validation and tuning, from Python."""

import json

import numpy as np
import pandas as pd
import pytest
import statgrove
from sklearn.metrics import log_loss, roc_auc_score
from statgrove import Classifier, Ranker, Regressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
AMOUNTS = X[:, 0] + np.abs(X[:, 1]) + RNG.normal(size=len(X))
SMALL = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}
QUICK = {"tune": "l2", "max_depth": 2, "max_bin": 16, "n_jobs": 1}


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_folds_are_stratified_and_their_metrics_are_those_of_the_predictions():
    y = pd.Series(np.where(np.argsort(np.argsort(AMOUNTS)) >= 570, "rare", "common"), name="kind")
    found = statgrove.cv(Classifier(**SMALL), pd.DataFrame(X, columns=list("abcd")), y)
    assert np.bincount(found.folds[y == "rare"]).tolist() == [6] * 5
    for fold in range(5):
        truth, predicted = y[found.folds == fold] == "rare", found.predictions[found.folds == fold]
        assert found.scores["logloss"][fold] == pytest.approx(log_loss(truth, predicted), rel=1e-5)
        assert found.scores["auc"][fold] == pytest.approx(roc_auc_score(truth, predicted), abs=1e-3)
    assert found.mean["logloss"] == pytest.approx(found.scores["logloss"].mean()) == found.curve[-1]
    assert found.std["logloss"] == pytest.approx(found.scores["logloss"].std(ddof=1))
    assert found.estimator.classes_.tolist() == ["common", "rare"]


def test_early_stopping_goes_by_the_mean_of_the_folds():
    settings = {**SMALL, "n_estimators": 60, "learning_rate": 0.3}
    curve = statgrove.cv(Regressor(**settings), X, AMOUNTS).curve
    found = statgrove.cv(Regressor(**settings, early_stopping_rounds=4), X, AMOUNTS)
    n_rounds = next(n for n in range(1, 60) if n - 1 - curve[:n].argmin() == 4)
    assert found.curve.tolist() == curve[:n_rounds].tolist()
    assert found.best_round == n_rounds - 4
    assert rmse((found.predictions - AMOUNTS)[found.folds == 3]) == pytest.approx(found.scores["rmse"][3])


def test_copies_and_scattered_groups_stay_together():
    twice = statgrove.cv(Regressor(**SMALL), np.tile(X, (2, 1)), np.tile(AMOUNTS, 2)).folds
    assert twice[:600].tolist() == twice[600:].tolist()
    groups = RNG.choice(list("abcdef"), len(X), p=[0.5, 0.3, 0.05, 0.05, 0.05, 0.05])
    found = statgrove.cv(Regressor(**SMALL), X, AMOUNTS, groups=groups)
    assert len(set(zip(groups, found.folds, strict=True))) == 6
    errors = [rmse((found.predictions - AMOUNTS)[found.folds == fold]) for fold in range(5)]
    assert found.scores["rmse"] == pytest.approx(errors)
    with pytest.raises(statgrove.StatgroveError, match="7 folds need more than 6 distinct groups"):
        statgrove.cv(Regressor(**SMALL), X, AMOUNTS, groups=groups, folds=7)


def test_a_fit_by_time_has_not_seen_what_follows():
    step = np.where(np.arange(600) >= 300, 10.0, 0)
    found = statgrove.cv(Regressor(n_estimators=60), np.arange(600)[:, None], step, fold_by="time")
    assert found.folds.tolist() == np.repeat(np.arange(-1, 5), 100).tolist()
    assert np.isnan(found.predictions[:100]).all()
    assert found.scores["rmse"] == pytest.approx([0, 0, 10, 0, 0], abs=0.05)


def test_a_ranker_is_validated_on_whole_queries():
    grades, queries = np.digitize(AMOUNTS, [0, 1, 2]), np.arange(600) // 10
    found = statgrove.cv(Ranker(**SMALL), X, grades, groups=queries, folds=3)
    assert (found.folds.reshape(60, 10).std(axis=1) == 0).all()
    assert found.mean["ndcg@10"] > 0.8


def test_a_tuned_model_is_the_one_that_its_settings_give():
    rounds = []
    tuned = Regressor(**{**QUICK, "tune": "all"}, reg_lambda=3, callbacks=[lambda p: rounds.append(p.round)])
    model = tuned.fit(X, AMOUNTS).model_
    chosen, file = model.validation["chosen"], json.loads(model.to_json())
    assert rounds == list(range(1, chosen["rounds"] + 1))
    assert not {"l2", "max-depth"} & set(chosen)
    assert (file["settings"]["l2"], file["settings"]["max-depth"]) == (3, 2)
    assert 0.95 < model.validation["expected"] < 1.2  # The noise is 1.
    assert json.loads(Regressor(**file["settings"]).fit(X, AMOUNTS).model_.to_json())["trees"] == file["trees"]


def test_tuning_goes_by_the_last_set_if_there_is_one():
    tuned = Regressor(**QUICK).fit(X[:400], AMOUNTS[:400], eval_set=[(X[400:], AMOUNTS[400:])])
    found, curve = tuned.model_.validation, tuned.evals_result_["validation_0"]["rmse"]
    assert found["expected"] == min(curve) == curve[tuned.best_iteration]
    assert found["expected"] == pytest.approx(rmse(tuned.predict(X[400:]) - AMOUNTS[400:]))


@pytest.mark.parametrize("head", ["absolute", "quantile", "huber", "poisson", "gamma", "tweedie"])
def test_every_head_is_tuned(head):
    y = np.exp(AMOUNTS / 3)
    tuned = Regressor(**QUICK, objective=head).fit(X, y)
    assert "chosen" in tuned.model_.validation
    assert np.corrcoef(tuned.predict(X), np.exp((X[:, 0] + np.abs(X[:, 1])) / 3))[0, 1] > 0.8


def test_tuning_leaves_out_an_id_and_noise_but_not_a_useful_category():
    rng = np.random.default_rng(3)
    shop, effects = rng.integers(80, size=1500), rng.normal(size=80)
    frame = pd.DataFrame({"x": rng.normal(size=1500), "id": rng.permutation(1500)})
    frame["shop"], frame["noise"] = pd.Categorical(shop), pd.Categorical(rng.integers(300, size=1500))
    y = frame["x"] + effects[shop] + rng.normal(size=1500)
    tuned = Regressor(tune="leave-out", max_depth=3, min_category_rows=2, n_jobs=1).fit(frame, y)
    assert tuned.model_.validation["chosen"]["leave-out"] == ["id", "noise"]
    assert (tuned.feature_importances_ > 0).tolist() == [True, False, True, False]
    named = Regressor(tune="all", leave_out=["shop"], max_depth=1, n_jobs=1).fit(frame, y)
    assert "leave-out" not in named.model_.validation["chosen"]
    assert named.feature_importances_[2] == 0
    with pytest.raises(ValueError, match="there is no feature 'store'"):
        Regressor(n_estimators=1, leave_out="store").fit(frame, y)


def test_copies_of_a_row_share_a_fold_although_their_ids_differ():
    rows, y = np.column_stack([np.tile(X, (2, 1)), np.arange(1200)]), np.tile(AMOUNTS, 2)
    folds = statgrove.cv(Regressor(**SMALL, leave_out="f4", folds=3), rows, y).folds
    assert (folds[:600] == folds[600:]).all()
    assert folds.max() == 2
    assert Regressor(tune="leave-out", max_depth=3, n_jobs=1).fit(rows, y).model_.validation["expected"] > 0.95


def test_evenly_spread_numbers_that_matter_a_little_are_kept():
    rng = np.random.default_rng(0)
    rows = rng.integers(10**4, size=(6000, 3))
    y = rows.sum(axis=1) / 1e4 + rng.normal(size=6000)
    assert (
        "leave-out" not in Regressor(tune="leave-out", max_depth=1, n_jobs=1).fit(rows, y).model_.validation["chosen"]
    )
    over_time = Regressor(tune="leave-out", max_depth=2, n_jobs=1)
    days = np.arange(600)
    assert over_time.fit(np.column_stack([days, days % 7]), np.sin(days / 50)).model_.validation["expected"] < 0.1


def test_tuning_keeps_what_other_libraries_names_say():
    def chosen(rows=slice(None), **settings):
        return Regressor(max_bin=16, n_jobs=1, **settings).fit(X[rows], AMOUNTS[rows]).model_.validation["chosen"]

    found = chosen(bootstrap_type="No", extra_trees=False, grow_policy="depthwise")
    assert not {"subsample", "random-thresholds", "max-leaves"} & found.keys()
    assert chosen(subsample=0.8, max_depth=2) == chosen(slice(None, None, -1), subsample=0.8, max_depth=2)


def test_coverage_cannot_choose_a_model():
    with pytest.raises(ValueError, match="neither more nor less coverage is better"):
        Regressor(objective="quantile", eval_metric="coverage").fit(X, AMOUNTS)
    with pytest.raises(ValueError, match="neither more nor less coverage is better"):
        watching = Regressor(**SMALL, objective="quantile", eval_metric="coverage", validation_fraction=0.3)
        statgrove.sweep(watching, {"l2": [1, 2]}, X, AMOUNTS)


def test_one_of_two_classes_has_two_rows():
    rows, y = X[:300].copy(), np.arange(300) < 2
    rows[y, 1] = 9
    assert Classifier(n_jobs=1).fit(rows, y).predict_proba(rows[:2])[:, 1].min() > 0.2


def test_tiny_tables_still_learn():
    few = Classifier(tune="all").fit(X[:30], X[:30, 0] > 0)
    assert few.model_.validation["skipped"] == "there are too few distinct rows"
    assert few.score(X, X[:, 0] > 0) > 0.8
    assert Classifier(tune="all").fit(np.tile(X[:2], (50, 1)), [0, 1] * 50).predict(X[:2]).tolist() == [0, 1]
    y = (X[:200, 0] > 0).astype(int)
    y[np.argsort(X[:200, 1])[-2:]] = 2
    rare = Classifier(**QUICK).fit(X[:200], y)
    assert rare.score(X[200:], X[200:, 0] > 0) > 0.9
    assert rare.predict_proba(X[:200][y == 2])[:, 2].min() > 0.01


def test_tuning_is_the_default_unless_the_rounds_or_the_rate_are_named():
    def chosen(**settings):
        found = Regressor(max_bin=16, n_jobs=1, **settings).fit(X, AMOUNTS).model_.validation
        return found and found["chosen"]

    assert {"rounds", "learning-rate", "max-leaves", "l2"} <= chosen().keys()
    assert not {"max-depth", "max-leaves"} & chosen(max_leaves=4).keys()
    for plain in {"n_estimators": 5}, {"eta": 0.1}, {"tune": "none"}, {"time_limit": 100}:
        assert chosen(**plain) is None
    with pytest.raises(ValueError, match="could end the job among its trials"):
        chosen(tune="all", time_limit=100)
    with pytest.raises(ValueError, match="would hold out none"):
        statgrove.cv(Regressor(label_means=3), X, AMOUNTS)
