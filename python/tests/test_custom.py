"""Objectives and metrics that were written for XGBoost's scikit-learn interface."""

import functools

import numpy as np
import pytest
import statgrove
import xgboost
from sklearn import metrics

SHORT = {"n_estimators": 4, "max_depth": 3}


def last(fitted, name, set_name="validation_0"):
    return fitted.evals_result()[set_name][name][-1]


def test_callbacks_get_all_rows_in_order():
    x = np.random.default_rng(0).random((150_000, 1))
    y = 1.7e9 + np.arange(len(x)) / 7
    seen = []

    def squared(labels, margins):
        seen.append(labels)
        return margins - labels, np.ones_like(labels)

    def median_error(labels, predictions):
        seen.append(labels)
        return np.median(abs(labels - predictions))

    fitted = statgrove.Regressor(n_estimators=2, objective=squared, eval_metric=median_error, n_jobs=2)
    fitted.fit(x, y, eval_set=[(x, y)])
    assert len(seen) == 4
    assert all((labels == y).all() for labels in seen)
    assert last(fitted, "median_error") == np.median(abs(y - fitted.predict(x)))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("head", "metric"),
    [
        ("binary", metrics.roc_auc_score),
        ("binary", metrics.log_loss),
        ("multiclass", metrics.log_loss),
        ("poisson", metrics.mean_poisson_deviance),
        ("regression", metrics.r2_score),
    ],
)
def test_the_metrics_of_scikit_learn(arrays, head, metric, weighted):
    x, y = arrays[0], np.digitize(arrays[1], [0] if head == "binary" else [-0.5, 0.5])
    weights = np.arange(len(y)) % 3 if weighted else None
    kind = statgrove.Classifier if head in ("binary", "multiclass") else statgrove.Regressor
    fitted = kind(**SHORT, objective=head, eval_metric=metric)
    fitted.fit(x, y, eval_set=[(x, y)], sample_weight_eval_set=[weights])
    predictions = fitted.predict(x) if kind is statgrove.Regressor else fitted.predict_proba(x)
    wanted = metric(y, predictions[:, 1] if head == "binary" else predictions, sample_weight=weights)
    assert last(fitted, metric.__name__) == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize(
    "metric", [metrics.roc_auc_score, metrics.log_loss, functools.partial(metrics.roc_auc_score, max_fpr=0.5)]
)
def test_early_stopping_knows_which_way_is_better(arrays, metric):
    x, y = arrays[0], arrays[1] > 0
    fitted = statgrove.Classifier(n_estimators=8, eval_metric=metric, early_stopping_rounds=3)
    assert fitted.fit(x, y, eval_set=[(x, y)]).best_iteration == 7


def test_a_metric_on_held_out_rows(arrays):
    fitted = statgrove.Regressor(**SHORT, eval_metric=metrics.mean_absolute_error, valid_fraction=0.3).fit(*arrays)
    assert last(fitted, "mean_absolute_error", "valid") == pytest.approx(last(fitted, "mae", "valid"), rel=1e-12)


def test_a_ranker_is_measured_query_by_query(arrays):
    def ndcg(labels, scores):
        return metrics.ndcg_score([labels], [scores])

    x, y, qid = arrays[0][:200], np.digitize(arrays[1][:200], [-1, 0, 1]), np.arange(200) // 20
    fitted = statgrove.Ranker(**SHORT, eval_metric=ndcg).fit(x, y, qid=qid, eval_set=[(x, y)], eval_qid=[qid])
    assert last(fitted, "ndcg") == pytest.approx(
        metrics.ndcg_score(y.reshape(10, 20), fitted.predict(x).reshape(10, 20))
    )


def test_weights_count_once_as_in_xgboost(arrays):
    def plain(labels, margins):
        return margins - labels + labels.mean(), np.ones_like(labels)

    def weighing(labels, margins, sample_weight):
        return tuple(values * sample_weight for values in plain(labels, margins))

    x, y, weights = arrays[0].round(1), arrays[1], 1 + np.arange(2000) % 3
    settings = SHORT | {"learning_rate": 0.3, "reg_lambda": 100}
    wanted = xgboost.XGBRegressor(**settings, objective=weighing, base_score=0, n_jobs=1).fit(
        x, y, sample_weight=weights
    )
    for objective in plain, weighing:
        fitted = statgrove.Regressor(**settings, objective=objective).fit(x, y, weights)
        assert fitted.predict(x) == pytest.approx(wanted.predict(x), abs=1e-5)


def test_what_a_metric_cannot_mean_is_refused(arrays):
    with pytest.raises(ValueError, match="needs a parameter sample_weight"):
        statgrove.Regressor(**SHORT, eval_metric=metrics.max_error).fit(
            *arrays, eval_set=[arrays], sample_weight_eval_set=[np.arange(2000)]
        )
    with pytest.raises(ValueError, match="must return one number"):
        statgrove.Regressor(**SHORT, eval_metric=lambda y, p: ("name", 1.0, False)).fit(*arrays, eval_set=[arrays])


def test_a_bad_validation_score_is_a_warning(arrays):
    x, y = arrays
    with pytest.warns(statgrove.StatgroveWarning, match="the trees do harm"):
        fitted = statgrove.Regressor(**SHORT).fit(x, y, eval_set=[(x, np.full(len(y), y.mean()))])
    assert (fitted.predict(x) == statgrove.Regressor(**SHORT).fit(x, y).predict(x)).all()
