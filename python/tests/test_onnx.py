"""ONNX Runtime predicts what the model does."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import statgrove
from statgrove import Classifier, Ranker, Regressor
from support import CHECKOUT, command

TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
QUALITY = Path(os.environ.get("SG_SHARED_DIR", CHECKOUT.parent / "shared")) / "data" / "quality"
SMALL = {"n_estimators": 12, "learning_rate": 0.3, "n_jobs": 1}


def feed(column, kind):
    if kind == "tensor(string)":
        return column.astype(object).where(column.notna(), "").map(str).to_numpy(object)
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)).dt.total_seconds()
    return column.to_numpy(TYPES[kind], na_value=np.nan)


def open_session(path):
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options)


def run(session, frame):
    return session.run(None, {item.name: feed(frame[item.name], item.type)[:, None] for item in session.get_inputs()})


def check(fitted, frame, tmp_path, **arguments):
    fitted.export(tmp_path / "model.onnx", "onnx")
    session = open_session(tmp_path / "model.onnx")
    found = run(session, frame.assign(**arguments))
    for values, margins in zip(found, (False, True), strict=True):
        expected = fitted.model_.predict(frame, margins=margins, **arguments).reshape(len(frame), -1)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-5 * np.ptp(expected) + 1e-6)
    return session


@pytest.fixture(scope="module")
def shops():
    """Rows to train on, rows to score, and an amount that depends on every column."""
    rng, n = np.random.default_rng(3), 3000
    frame = pd.DataFrame(
        {
            "price": rng.normal(size=n),
            "town": rng.choice([f"Ort {i}ü" for i in range(40)], n),
            "size": pd.Categorical(rng.choice(list("SML"), n), list("SML"), ordered=True),
            "serial": 2**40 + rng.integers(0, 500, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "idle": 1.0,
        }
    )
    amount = frame.price + frame.town.str[4].astype(int) % 3 + frame["size"].cat.codes + frame.serial % 2**40 / 200
    amount += frame.day.dt.year - 2020
    for name in "price", "town", "size", "day":
        gaps = rng.random(n) < 0.1
        frame.loc[gaps, name], amount = None, amount + gaps
    later = frame.copy()
    later.loc[:20, "town"], later.loc[30:32, "price"] = "Atlantis", [np.inf, -np.inf, 3e38]
    return frame, later, (amount - amount.min() + 0.5).to_numpy()


@pytest.mark.filterwarnings("ignore:the data has categories")
@pytest.mark.parametrize(
    ("kind", "label", "settings"),
    [
        *(
            (Regressor, lambda y: y, {"objective": head})
            for head in ("regression", "absolute", "huber", "pseudo-huber", "poisson", "gamma", "tweedie")
        ),
        (Regressor, lambda y: y + 1.7e9, {}),
        (Regressor, lambda y: y / y.max(), {"objective": "proportion"}),
        (Regressor, lambda y: y, {"objective": "quantile", "quantiles": "0.49,0.5,0.51"}),
        (Regressor, lambda y: np.c_[y, y > 6, y // 4], {"objective": "poisson,binary,multiclass:5"}),
        (Regressor, lambda y: y, {"label_means": 10}),
        (Regressor, lambda y: y, {"gamma": 1e20, "verbose": -1}),
        (Regressor, lambda y: y, {"n_estimators": None, "learning_rate": None}),
        (Classifier, lambda y: y > 6, {}),
        (Classifier, lambda y: y > 6, {"objective": "svm"}),
        (Classifier, lambda y: y // 4, {}),
        (Classifier, lambda y: y // 4, {"leaves": "full"}),
        (Ranker, lambda y: y // 4, {}),
    ],
)
def test_every_head(kind, label, settings, shops, tmp_path):
    frame, later, amount = shops
    queries = {"qid": np.arange(len(frame)) // 10} if kind is Ranker else {}
    session = check(kind(**SMALL | settings).fit(frame, label(amount), **queries), later, tmp_path)
    assert [(item.name, item.shape) for item in session.get_inputs()] == [(name, ["n", 1]) for name in frame]


def test_offsets_markers_and_names_that_the_graph_uses_itself(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([-999.0, 1, 2], 400) for name in ("prediction", "/0", "/1")})
    offset = rng.normal(size=400)
    y = np.exp(offset + (frame == 1).sum(axis=1))
    fitted = Regressor(**SMALL, objective="poisson", missing=-999).fit(frame, y, base_margin=offset)
    session = check(fitted, frame, tmp_path, offset=offset)
    assert session.get_outputs()[0].name == "prediction_"


def test_whole_numbers_as_categories_may_be_spelled_as_floats(tmp_path):
    frame = pd.DataFrame({"store": np.arange(300) % 7})
    fitted = Regressor(**SMALL, categorical_features=["store"]).fit(frame, frame.store % 2)
    session = check(fitted, frame, tmp_path)
    assert np.array_equal(run(session, frame.astype(float))[0], run(session, frame)[0])


def test_categories_may_be_spelled_as_pandas_does_beside_fractions_and_for_truths(tmp_path):
    frame = pd.DataFrame({"size": [1, 1.5, 2, 2.5] * 75, "open": [True, False, False] * 100})
    fitted = Regressor(**SMALL, categorical_features=["size", "open"]).fit(frame, frame["size"] + frame.open)
    fitted.export(tmp_path / "model.onnx", "onnx")
    session = open_session(tmp_path / "model.onnx")
    spelled = {name: frame[[name]].astype(str).to_numpy(object) for name in frame}
    np.testing.assert_allclose(session.run(None, spelled)[0].ravel(), fitted.predict(frame), atol=1e-5)


def test_values_that_float64_merges_are_refused(tmp_path):
    frame = pd.DataFrame({"id": 2**62 + np.arange(200)})
    with pytest.raises(statgrove.StatgroveError, match="float64 cannot tell the values of 'id' apart"):
        Regressor(**SMALL).fit(frame, np.arange(200)).export(tmp_path / "model.onnx", "onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_the_classes(tmp_path):
    penguins, model, exported = CHECKOUT / "examples" / "penguins.csv", tmp_path / "model.json", tmp_path / "model.onnx"
    command("train", penguins, "--label", "species", "--rounds", 20, "--model", model)
    command("export", model, "--format", "onnx", "--output", exported)
    session, frame = open_session(exported), pd.read_csv(penguins)
    classes = np.array(json.loads(session.get_modelmeta().custom_metadata_map["classes"]))
    assert (classes[run(session, frame)[0].argmax(axis=1)] == frame.species).mean() > 0.99


@pytest.mark.filterwarnings("ignore:the data has categories")
def test_real_tables(tmp_path):
    """With SG_TUNE_TABLES set, as in tests/platforms, they get the default model and not a short one."""
    if not QUALITY.exists():
        pytest.skip(f"{QUALITY} is absent")
    for row in csv.DictReader((QUALITY / "index.csv").read_text().splitlines()):
        frame = pd.read_csv(QUALITY / f"{row['name']}.csv.gz", keep_default_na=False, na_values=[""], low_memory=False)
        y, kind = frame.pop(row["label"]), Regressor if row["task"] == "regression" else Classifier
        settings = {} if os.environ.get("SG_TUNE_TABLES") else SMALL | {"n_estimators": 5}
        fitted = kind(**settings, categorical_features=row["categorical"].split() or None).fit(frame[::2], y[::2])
        check(fitted, frame[1::2], tmp_path)
