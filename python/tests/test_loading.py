"""An estimator that is loaded or unpickled reads and answers as the one that was fitted."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from statgrove import Classifier, Model, Regressor


@pytest.fixture
def copies(tmp_path):
    def of(fitted):
        fitted.save_model(tmp_path / "model.json")
        loaded = type(fitted)().load_model(tmp_path / "model.json")
        return pickle.loads(pickle.dumps(fitted)), loaded, pickle.loads(pickle.dumps(loaded))

    return of


def typed(values):
    return [(type(value), value) for value in values.tolist()]


@pytest.mark.parametrize(
    "classes",
    [
        [0, 1],
        [-3, 10, 2**60],
        [False, True],
        ["0", "1"],
        ["10", "9", "-1"],
        ["False", "True"],
        ["01", "1.5"],
        ["", "a"],
    ],
    ids=str,
)
def test_classes_keep_their_type(classes, arrays, copies):
    x = arrays[0]
    y = np.array(classes)[np.digitize(x[:, 0], [0, 1][: len(classes) - 1])]
    first = Classifier(n_estimators=3).fit(x, y)
    for fitted in first, Classifier(n_estimators=1).fit(x, y, init_model=first):
        for copy in copies(fitted):
            assert typed(copy.classes_) == typed(np.array(sorted(classes)))
            assert typed(copy.predict(x)) == typed(fitted.predict(x))


def test_a_continued_model_has_the_type_of_its_latest_classes(arrays, copies):
    x, y = arrays[0], (arrays[1] > 0).astype(int)
    fitted = Classifier(n_estimators=1).fit(x, y, init_model=Classifier(n_estimators=1).fit(x, y.astype(str)))
    for copy in copies(fitted):
        assert typed(copy.classes_) == [(int, 0), (int, 1)]


@pytest.mark.parametrize("missing", [-999, -999.0, [-999, 0.25]])
def test_missing_is_kept(missing, arrays, copies):
    x, y = arrays[0].astype(float), arrays[1]
    x[y > 1, 0] = -999
    fitted = Regressor(n_estimators=5, missing=missing).fit(x, y)
    expected = fitted.predict(np.where(x == -999, np.nan, x))
    assert not np.array_equal(fitted.predict(np.where(x == -999, -998, x)), expected)
    row = np.argmax(y)
    for copy in copies(fitted):
        assert copy.missing == missing
        assert np.array_equal(copy.predict(x), expected)
        assert copy.predict(x[row : row + 1]) == expected[row]
        assert clone(copy).set_params(n_estimators=5).fit(x, y).model_.to_json() == fitted.model_.to_json()
    assert np.array_equal(Model.from_json(fitted.model_.to_json()).predict(x), expected)


def test_the_column_of_a_base_margin_is_kept(arrays, copies):
    x, y = arrays
    frame = pd.DataFrame({"x": x[:, 0], "loge": np.arange(len(y)) % 7 * 10.0, "w": abs(x[:, 1]), "offset": 3.0})
    target = y + frame.loge.to_numpy()
    fitted = Regressor(n_estimators=5).fit(frame, target, "w", base_margin="loge", eval_set=[(frame, target)])
    expected = fitted.predict(frame[["x", "offset"]], base_margin=frame.loge.to_numpy())
    rmse = np.sqrt(np.average((expected - target) ** 2, weights=frame.w))
    assert fitted.evals_result()["validation_0"]["rmse"][-1] == pytest.approx(rmse, rel=1e-5)
    for copy in fitted, *copies(fitted):
        assert np.array_equal(copy.predict(frame), expected)
        with pytest.raises(ValueError, match="no offset column 'loge'"):
            copy.predict(frame.drop(columns="loge"))
