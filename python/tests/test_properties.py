"""What must hold of any table. SG_TEST_SEEDS=1000 tries more of them. test_dask.py has Dask's part."""

import pickle
import runpy

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from random_tables import CLASSIFYING, HEADS, SEEDS, estimator_for, random_table
from sklearn import metrics
from support import CHECKOUT

pytestmark = [
    pytest.mark.parametrize("seed", SEEDS),
    pytest.mark.filterwarnings("ignore::statgrove.StatgroveWarning"),
]

to_matrix = runpy.run_path(CHECKOUT / "examples" / "score_with_xgboost.py")["to_matrix"]
# XGBoost refuses a frame with any other, which would leave nothing to compare.
XGBOOSTS_COLUMNS = ("real", "single", "rounded", "byte", "flag", "category", "ordered")


def expected_metrics(head, fitted, frame):
    y, w, p = frame.y.to_numpy(), frame.w.to_numpy(), fitted.model_.predict(frame)

    def mean(terms):
        return np.average(terms, weights=w)

    if head in CLASSIFYING:
        code, accuracy = np.searchsorted(fitted.classes_, y), mean(fitted.predict(frame) == y)
        if head == "multiclass":
            return {"logloss": mean(-np.log(p[np.arange(len(y)), code])), "accuracy": accuracy}
        found = {"auc": metrics.roc_auc_score(code, p, sample_weight=w), "accuracy": accuracy}
        if head == "svm":
            return found | {"hinge": mean(np.maximum(0, 1 - (2 * code - 1) * p))}
        return found | {"logloss": mean(-np.log(np.where(code, p, 1 - p)))}
    if head == "proportion":
        return {"logloss": mean(-y * np.log(p) - (1 - y) * np.log1p(-p))}
    error = abs(p - y)
    found = {"rmse": np.sqrt(mean(error**2)), "mae": mean(error)}
    if power := {"poisson": 1, "tweedie": 1.5, "gamma": 2}.get(head):
        return found | {"deviance": metrics.mean_tweedie_deviance(y, p, sample_weight=w, power=power)}
    return found | {
        "pinball": mean(np.where(p < y, 0.8, 0.2) * error),
        "coverage": mean(y <= p),
        "huber": mean(np.where(error < 0.5, error**2 / 2, (error - 0.25) / 2)),
        "pseudo-huber": mean(error**2 / (np.hypot(1, error / 0.5) + 1)),
    }


def test_reported_metrics_are_those_of_the_predictions(seed):
    head, frame = random_table(seed)
    sets = [frame[:300], frame[200:]]
    fitted = estimator_for(head).fit(
        sets[0], "y", "w", eval_set=[(s, "y") for s in sets], sample_weight_eval_set=["w"] * 2
    )
    for rows, history in zip(sets, fitted.evals_result().values(), strict=True):
        expected = expected_metrics(head, fitted, rows)
        reported = {name: values[-1] for name, values in history.items()}
        assert reported == pytest.approx({name: expected[name] for name in reported}, rel=1e-5, abs=0)


def write_csv(frame, path):
    """With every digit of a float32, and durations in seconds."""
    durations = {name: column.dt.total_seconds() for name, column in frame.items() if column.dtype.kind == "m"}
    frame.assign(**durations).astype(dict.fromkeys(frame.select_dtypes("float32"), float)).to_csv(path, index=False)


def test_a_table_gives_one_model_in_every_form(seed, tmp_path):
    head, frame = random_table(seed)
    write_csv(frame, tmp_path / "rows.csv")
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=150)
    forms = {
        "csv": tmp_path / "rows.csv",
        "parquet": tmp_path / "rows.parquet",
        "polars": pl.from_pandas(frame),
        "arrow": pa.Table.from_pandas(frame),
        "shuffled": frame.sample(frac=1, random_state=seed),
    }
    expected = estimator_for(head).fit(frame, "y", "w").model_
    for name, form in forms.items():
        codes = ["zip"] if name == "csv" and "zip" in frame else None  # A CSV file has no type to say so.
        assert (
            estimator_for(head, categorical_features=codes).fit(form, "y", "w").model_.to_json() == expected.to_json()
        ), name
        assert np.array_equal(expected.predict(form), expected.predict(frame)[getattr(form, "index", ...)]), name


def test_saving_and_loading_change_nothing(seed, tmp_path):
    head, frame = random_table(seed)
    fitted = estimator_for(head, missing=-999).fit(frame[:300], "y", "w")
    fitted.save_model(tmp_path / "model.json")
    for again in (type(fitted)().load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert again.model_.to_json() == fitted.model_.to_json()
        assert np.array_equal(again.predict(frame), fitted.predict(frame))
        assert np.array_equal(again.predict(frame, output_margin=True), fitted.predict(frame, output_margin=True))
        assert np.array_equal(again.shap_values(frame[:20]), fitted.shap_values(frame[:20]))


def scored_by_xgboost(model, features, path):
    """The margins from each of its two ways to take a raw frame, less those that fail loudly."""
    try:
        model.export(path)
    except ValueError as refusal:
        assert "xgboost-converted" in str(refusal)
        return
    booster = xgboost.Booster({"nthread": 1}, model_file=path)
    for score in (
        lambda: booster.predict(xgboost.DMatrix(features, enable_categorical=True, nthread=1), output_margin=True),
        lambda: booster.inplace_predict(features, predict_type="margin"),
    ):
        try:
            yield score()
        except (ValueError, TypeError):
            continue


def test_xgboost_scores_the_raw_frame_as_we_do_or_fails(seed, tmp_path):
    """Each column is tried alone too, lest XGBoost's refusal of one hide a wrong result from another."""
    head, frame = random_table(seed)
    names, options = list(frame.columns[:-2]), {"missing": -999} if seed % 5 == 4 else {}
    for chosen in (names, *([name] for name in names)):
        model = estimator_for(head, **options).fit(frame[chosen], frame.y, frame.w).model_
        ours = model.predict(frame[chosen], margins=True)
        for theirs in scored_by_xgboost(model, frame[chosen], tmp_path / "export.json"):
            assert_same_in_float32(theirs, ours)


def test_xgboost_does_score_plain_columns(seed, tmp_path):
    head, frame = random_table(seed, XGBOOSTS_COLUMNS)
    numbers = frame[[name for name in ("real", "rounded") if name in frame]]
    features = frame.drop(columns=["y", "w"]).assign(**numbers.clip(-1e30, 1e30).round(20))
    model = estimator_for(head).fit(features, HEADS[head](np.random.default_rng(seed).normal(size=len(frame)))).model_
    by_matrix, in_place = scored_by_xgboost(model, features, tmp_path / "export.json")
    assert_same_in_float32(by_matrix, model.predict(features, margins=True))
    assert_same_in_float32(in_place, model.predict(features, margins=True))


def test_xgboost_scores_any_converted_frame_as_we_do(seed, tmp_path):
    head, frame = random_table(seed)
    model = estimator_for(head, missing=-999 if seed % 2 else None).fit(frame, "y", "w").model_
    model.export(tmp_path / "export.json", "xgboost-converted")
    booster = xgboost.Booster({"nthread": 1}, model_file=tmp_path / "export.json")
    theirs = booster.predict(to_matrix(booster, frame), output_margin=True)
    assert_same_in_float32(theirs, model.predict(frame, margins=True))


def assert_same_in_float32(theirs, ours):
    """XGBoost sums in float32, so its error follows the largest term."""
    np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-6 * abs(ours).max())
