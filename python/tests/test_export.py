"""XGBoost scores raw frames and arrays as we do, or something fails. tests/e2e/test_export.py has every head."""

import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import statgrove
import xgboost
from support import CHECKOUT

pytestmark = pytest.mark.filterwarnings("ignore::statgrove.StatgroveWarning")

to_matrix = runpy.run_path(CHECKOUT / "examples" / "score_with_xgboost.py")["to_matrix"]
LEVELS = np.arange(600) % 6
NOISE = np.random.default_rng(0).normal(size=600)
Y = np.array([3, 0, 5, 1, 4, 2])[LEVELS] + NOISE
LETTERS = np.array(list("fbeadc"))[LEVELS]


@pytest.fixture
def export(tmp_path):
    def run(fitted, *format):
        fitted.model_.export(tmp_path / "export.json", *format)
        return xgboost.Booster({"nthread": 1}, model_file=tmp_path / "export.json")

    return run


def fit(x, base_margin=None, **options):
    return statgrove.Regressor(n_estimators=8, max_depth=3, n_jobs=1, **options).fit(x, Y, base_margin=base_margin)


def frame_of(column):
    return pd.DataFrame({"a": column, "noise": NOISE})


def assert_agree(booster, rows, ours):
    matrix = rows if isinstance(rows, xgboost.DMatrix) else xgboost.DMatrix(rows, enable_categorical=True)
    np.testing.assert_allclose(booster.predict(matrix), ours, atol=1e-5)


RAW = {
    "dummies": (pd.get_dummies(LETTERS), {}),
    "booleans with gaps": (frame_of(pd.Series(LEVELS % 2 == 0, dtype="boolean").mask(LEVELS == 3)), {}),
    "booleans of polars": (pl.DataFrame({"a": LEVELS % 2 == 0}), {}),
    "categories in another order": (frame_of(pd.Categorical(LETTERS, list("dfcbae"))), {}),
    "the category NA": (frame_of(pd.Categorical(np.where(LEVELS, LETTERS, "NA"))), {}),
    "categories of integers": (frame_of(pd.Categorical(LEVELS * 7)), {}),
    "codes in a frame": (frame_of(LEVELS * 7), {"categorical_features": ["a"]}),
    "codes in an array": (np.c_[LEVELS * 7, NOISE], {"categorical_features": [0]}),
    "ordered, with a constraint": (
        frame_of(pd.Categorical(LETTERS, list("bacfde"), ordered=True)),
        {"monotone_constraints": {"a": 1}},
    ),
    "cuts that no split needs": (frame_of(np.where(LEVELS, LEVELS, 1e-50 * (np.arange(600) % 12 == 0))), {}),
    "sparse": (sp.csr_array(np.c_[LEVELS - 2, NOISE * (LEVELS > 1)]), {}),
    "sparse, absent missing": (sp.csr_array(np.c_[LEVELS - 2, NOISE * (LEVELS > 1)]), {"absent": "missing"}),
}


@pytest.mark.parametrize("case", RAW)
def test_the_raw_training_rows_score_alike(case, export):
    rows, options = RAW[case]
    fitted = fit(rows, **options)
    assert fitted.feature_importances_[0] > 0
    assert_agree(export(fitted), rows, fitted.predict(rows))


def test_infinities_are_not_missing(export):
    fitted = fit(np.c_[np.where(LEVELS == 2, np.nan, 1)])
    rows = np.c_[[-np.inf, 1, np.inf, np.nan]]
    np.testing.assert_allclose(export(fitted).inplace_predict(rows), fitted.predict(rows), atol=1e-5)


def test_rows_that_training_leaves_out_are_not_taken_for_nan(export):
    rows, estimator = RAW["sparse"][0], statgrove.Regressor(n_estimators=8, validation_fraction=0.2, n_workers=2)
    fitted = estimator.fit(rows, Y, NOISE > -1)
    assert_agree(export(fitted), rows, fitted.predict(rows))


@pytest.mark.parametrize("gap", range(6))
def test_unseen_and_absent_codes_go_our_way(gap, export):
    fitted = fit(np.c_[np.where(gap == LEVELS, np.nan, LEVELS * 2), NOISE], categorical_features=[0])
    rows = np.c_[[*range(-2, 14), 10**6, np.nan], NOISE[:18]]
    assert_agree(export(fitted), rows, fitted.predict(rows))
    assert_agree(export(fitted, "xgboost-sparse"), sp.csr_array(rows[:-1]), fitted.predict(rows[:-1]))


REFUSED = {
    "a marker": (frame_of(np.where(LEVELS == 2, -999, LEVELS)), {"missing": -999}, "takes -999 as missing"),
    "negative codes": (frame_of(LEVELS - 2), {"categorical_features": ["a"]}, "'a' for its own codes"),
    "a named offset": (frame_of(LEVELS).assign(m=NOISE / 2), {"base_margin": "m"}, "base_margin"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_xgboost_would_misread_is_exported_only_for_converted_rows(case, export):
    rows, options, message = REFUSED[case]
    fitted = fit(rows, **options)
    with pytest.raises(ValueError, match=f"{message}.*xgboost-converted"):
        export(fitted)
    booster = export(fitted, "xgboost-converted")
    assert_agree(booster, to_matrix(booster, rows), fitted.predict(rows))


def test_arrays_have_no_names_to_show_what_they_lack(export):
    with pytest.raises(ValueError, match="values of 'f0' apart"):
        export(fit(np.c_[2**60 + LEVELS]))
    with pytest.raises(ValueError, match="base_margin"):
        export(fit(np.c_[LEVELS], NOISE))
    with pytest.raises(ValueError, match="NaN"):
        export(fit(sp.csr_array(np.c_[np.where(LEVELS == 4, np.nan, LEVELS - 2)])))


@pytest.mark.parametrize("labels", [Y + 1.7e9, Y + 1e8 * (LEVELS > 2)])
def test_predictions_that_float32_would_blur_are_refused(labels, export):
    with pytest.raises(ValueError, match="would blur"):
        export(statgrove.Regressor(n_estimators=8).fit(frame_of(LEVELS), labels))


UNREADABLE = {
    "text": LETTERS,
    "days": LEVELS.astype("M8[D]").astype("M8[s]"),
    "nanoseconds": (2**60 + LEVELS).astype("M8[ns]"),
    "durations": LEVELS.astype("m8[ms]"),
    "long integers": 2**60 + LEVELS,
    "tiny numbers": (LEVELS - 2) * 1e-50,
    "a zero among seconds": np.where(LEVELS, 1.7e9 + LEVELS, 0),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_xgboost_refuses_other_columns_until_they_are_converted(case, export):
    rows = frame_of(UNREADABLE[case])
    fitted = fit(rows)
    booster = export(fitted)
    for score in (booster.inplace_predict, lambda raw: booster.predict(xgboost.DMatrix(raw, enable_categorical=True))):
        with pytest.raises(ValueError):
            score(rows)
    assert_agree(booster, to_matrix(booster, rows), fitted.predict(rows))
