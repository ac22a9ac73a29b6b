import numpy as np
import pytest
import statgrove
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


class RankerOfOneQuery(statgrove.Ranker):
    """The checks know nothing of queries, nor that a relevance is a small whole number."""

    def fit(self, X, y):
        if y is not None:
            y = np.unique(np.asarray(y), return_inverse=True)[1] % 4
        return super().fit(X, y, qid=np.zeros(np.shape(y)[:1]))


@parametrize_with_checks(
    [kind(n_estimators=30, n_jobs=1) for kind in (statgrove.Classifier, statgrove.Regressor, RankerOfOneQuery)],
)
def test_conventions(estimator, check):
    check(estimator)


def test_a_weight_counts_as_so_many_rows(arrays):
    x, y = arrays[0].round(1), arrays[1]
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    weighted = statgrove.Regressor(n_estimators=5, max_depth=3).fit(x, y, weights)
    repeated = clone(weighted).fit(x.repeat(weights, axis=0), y.repeat(weights))
    assert np.allclose(weighted.predict(x), repeated.predict(x), atol=1e-5)


def test_grid_search_over_a_pipeline_in_two_processes(arrays):
    x, y = arrays
    statgrove.Regressor(n_jobs=2).fit(x, y)  # This process has used its threads before joblib starts others.
    pipeline = make_pipeline(StandardScaler(), statgrove.Classifier(n_estimators=20))
    search = GridSearchCV(pipeline, {"classifier__max_depth": [1, 5]}, cv=2, n_jobs=2, error_score="raise").fit(
        x, y > 0
    )
    assert search.best_params_ == {"classifier__max_depth": 5}
    assert search.best_score_ > 0.78


def test_further_options_survive_clone_and_set_params(arrays):
    estimator = clone(statgrove.Regressor(objective="quantile", quantile=0.1).set_params(quantile=0.9, max_depth=3))
    assert estimator.get_params()["quantile"] == 0.9
    x, y = arrays
    assert np.mean(y < estimator.fit(x, y).predict(x)) == pytest.approx(0.9, abs=0.03)
