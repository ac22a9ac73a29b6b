import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import statgrove
from support import SETTINGS

FRAMES = {
    "pandas": lambda frame: frame,
    "pandas of objects": lambda frame: frame.astype(object),
    "pandas on arrow": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_batches(pa.Table.from_pandas(frame).to_batches(700)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_the_commands_model_and_predictions(kind, sales, reference, tmp_path):
    frame = FRAMES[kind](sales)
    fitted = statgrove.Classifier(**SETTINGS).fit(frame, "bought")
    assert np.array_equal(fitted.predict_proba(frame), reference[1])
    assert list(fitted.feature_names_in_) == list(sales.columns[:-1])
    assert fitted.feature_importances_.all()
    fitted.save_model(tmp_path / "model.json")
    assert (tmp_path / "model.json").read_bytes() == reference[0].read_bytes()


def test_lazy_frames_and_streams(sales, reference):
    fitted = statgrove.Classifier().load_model(reference[0])
    assert np.array_equal(fitted.predict_proba(pl.from_pandas(sales).lazy()), reference[1])
    assert np.array_equal(fitted.predict_proba(pa.Table.from_pandas(sales).to_reader(500)), reference[1])
    assert np.array_equal(fitted.predict_proba(sales.drop(columns="bought").to_numpy()), reference[1])


def test_paths_and_worker_processes(sales, reference, monkeypatch):
    csv = reference[0].with_name("sales.csv")
    from_file = statgrove.Classifier(**SETTINGS).fit(csv, "bought")
    in_workers = statgrove.Classifier(**SETTINGS, n_workers=2).fit(sales.drop(columns="bought"), sales.bought)
    assert from_file.model_.to_json() == in_workers.model_.to_json() == reference[0].read_text()
    monkeypatch.setattr(statgrove.model, "FIRST_GUESS_BYTES", 800)
    assert np.array_equal(from_file.predict_proba([csv]), reference[1])


def test_columns_and_categories_are_matched_by_value(sales, reference):
    fitted = statgrove.Classifier().load_model(reference[0])
    other = sales[sales.columns[::-1]].assign(size=sales["size"].cat.reorder_categories(["unused", "L", "S", "M"]))
    assert np.array_equal(fitted.predict_proba(other), reference[1])
    assert np.array_equal(
        fitted.predict_proba(sales.assign(city="Atlantis")), fitted.predict_proba(sales.assign(city=None))
    )
    with pytest.raises(ValueError, match="lacks columns that the model needs: 'city'"):
        fitted.predict(sales.drop(columns="city"))


LAYOUTS = {
    "float64": lambda x: x.astype(np.float64),
    "by column": np.asfortranarray,
    "big-endian": lambda x: x.astype(">f4"),
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "lists": lambda x: x.tolist(),
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
    "numbered frame": pd.DataFrame,
    "mixed frame": lambda x: pd.DataFrame(x).astype({0: np.float64}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_an_array_predicts_alike(layout, arrays):
    x, y = arrays[0] * (arrays[0] > -1), arrays[1]
    expected = statgrove.Regressor(**SETTINGS).fit(x, y).predict(x)
    fitted = statgrove.Regressor(**SETTINGS).fit(LAYOUTS[layout](x), y)
    assert np.array_equal(fitted.predict(LAYOUTS[layout](x)), expected)
    assert np.array_equal(fitted.predict(LAYOUTS[layout](x[7:8])), expected[7:8])


def test_masked_entries_and_missing_markers(arrays):
    x, y = arrays
    gaps = np.where(x > 1, np.nan, x)
    expected = statgrove.Regressor(**SETTINGS).fit(gaps, y).predict(gaps)
    masked, marked = np.ma.masked_greater(x, 1), np.nan_to_num(gaps, nan=-999)
    assert np.array_equal(statgrove.Regressor(**SETTINGS).fit(masked, y).predict(masked), expected)
    assert np.array_equal(statgrove.Regressor(**SETTINGS, missing=-999).fit(marked, y).predict(marked), expected)


def test_a_masked_or_marked_label_is_refused(arrays):
    x, _ = arrays
    labels = np.where(np.arange(len(x)) == 3, -999, np.arange(len(x)) % 2)
    for kind in statgrove.Regressor, statgrove.Classifier:
        with pytest.raises(ValueError, match="row 3: the label is masked"):
            kind(**SETTINGS).fit(x, np.ma.masked_less(labels, 0))
    with pytest.raises(ValueError, match="row 3: the label is missing"):
        statgrove.Regressor(**SETTINGS, missing=-999).fit(x, labels)


@pytest.mark.parametrize("marker", [0, 1])
def test_the_markers_0_and_1_spare_labels_weights_and_offsets(arrays, marker):
    x, y = arrays
    marked, gaps = np.where(x > 1, marker, x), np.where(x > 1, np.nan, x)
    sides = {"sample_weight": np.arange(len(x)) % 3, "base_margin": np.arange(len(x)) % 2}
    amounts, classes = np.where(y > np.median(y), marker, y), np.where(y > np.median(y), "high", "low")
    for kind, labels in (statgrove.Regressor, amounts), (statgrove.Classifier, classes):
        fitted = kind(**SETTINGS, missing=marker).fit(marked, labels, **sides)
        expected = kind(**SETTINGS).fit(gaps, labels, **sides)
        asked = {"output_margin": True, "base_margin": sides["base_margin"]}
        assert np.array_equal(fitted.predict(marked, **asked), expected.predict(gaps, **asked))


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, lambda x: pd.DataFrame(dict(enumerate(x.T)), copy=False)])
def test_numbers_are_not_copied(wrap):
    x = np.asfortranarray(np.random.default_rng(0).random((50_000, 20), np.float32))
    data, estimator = wrap(x), statgrove.Regressor(n_estimators=1)
    estimator.fit(data, x[:, 0])  # Imports.
    tracemalloc.start()
    estimator.fit(data, x[:, 0]).predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 4


def test_codes_as_categories():
    codes = np.random.default_rng(0).integers(0, 30, (3000, 1))
    fitted = statgrove.Classifier(n_estimators=5, max_depth=1, categorical_features=[0]).fit(codes, codes[:, 0] % 2)
    assert np.array_equal(fitted.predict(codes), codes[:, 0] % 2)


def test_intervals_are_categories(arrays):
    frame = pd.DataFrame({"band": pd.cut(arrays[0][:, 0], 4)})
    assert len(set(statgrove.Regressor(**SETTINGS).fit(frame, arrays[1]).predict(frame))) == 4


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        (lambda x, y: (x, y[1:]), ValueError, "2000 rows, but the labels"),
        (lambda x, y: (x, np.where(np.arange(len(y)) == 5, np.nan, y)), ValueError, "row 5"),
        (lambda x, y: (x, y, -np.ones(len(y))), ValueError, "weight"),
        (lambda x, y: (pd.DataFrame({"a": x[:, 0], "b": list(x)}), y), TypeError, "column 'b'"),
        (lambda x, y: (pd.DataFrame({"a": x[:, 0]}), "b"), ValueError, "no column called 'b'"),
        (lambda x, y: ("absent.csv", "y"), OSError, "absent.csv"),
    ],
)
def test_bad_input_is_an_exception(change, kind, message, arrays):
    with pytest.raises(kind, match=message) as caught:
        statgrove.Regressor().fit(*change(*arrays))
    assert isinstance(caught.value, statgrove.StatgroveError)
