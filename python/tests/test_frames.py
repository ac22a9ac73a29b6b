"""Dates, sparse columns and objects keep their values, and any frame can name its label."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statgrove
from statgrove import _columns

STEPS = np.arange(200) % 20
Y = STEPS * 1.5
GAPS = np.arange(200) % 13 == 0


def fit(x, y=Y, *sides, **arguments):
    return statgrove.Regressor(n_estimators=5, n_jobs=1).fit(x, y, *sides, **arguments)


def model_of(*given, **arguments):
    return fit(*given, **arguments).model_.to_json()


def column(values):
    return np.array(list(values), object)[:, None]


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "15m", "10ms"])
@pytest.mark.parametrize("kind", ["M8", "m8", ">M8"])
def test_numpy_times_of_every_unit_are_those_of_a_frame(kind, unit):
    times = STEPS.astype(f"{kind}[{unit}]")
    masked = np.ma.array(times.copy(), mask=GAPS)
    times[GAPS] = "NaT"
    frame = pd.DataFrame(times.astype(f"{kind[-2:]}[ns]"))
    fitted = fit(times[:, None])
    assert fitted.model_.to_json() == model_of(frame) == model_of(masked[:, None])
    assert np.array_equal(fitted.predict(frame), fitted.predict(times[:, None]))
    assert len(set(fitted.predict(frame)[~GAPS])) > 10


@pytest.mark.parametrize(("unit", "per_ns"), [("ps", 10**3), ("fs", 10**6), ("as", 10**9)])
def test_units_finer_than_a_nanosecond(unit, per_ns):
    ticks = STEPS[:, None]
    assert model_of(ticks.astype(f"m8[{unit}]")) == model_of(ticks / (per_ns * 10**9))
    assert model_of((ticks * per_ns).astype(f"M8[{unit}]")) == model_of(ticks.astype("M8[ns]"))
    with pytest.raises(ValueError, match="to the nanosecond"):
        fit(ticks.astype(f"M8[{unit}]"))


def test_a_duration_as_the_label_is_its_seconds():
    durations = STEPS.astype("m8[m]")
    assert model_of(STEPS[:, None], durations) == model_of(STEPS[:, None], STEPS * 60.0)
    durations[7] = "NaT"
    with pytest.raises(ValueError, match="row 7"):
        fit(STEPS[:, None], durations)


def test_a_period_is_the_date_of_its_start():
    months = pd.DataFrame({"when": pd.PeriodIndex.from_ordinals(600 + STEPS, freq="M")}).mask(GAPS[:, None])
    days = pd.DataFrame({"when": months.when.dt.asfreq("D", "start")})
    expected = model_of(pd.DataFrame({"when": months.when.dt.start_time}))
    for frame in (months, days, months.astype(object), pa.Table.from_pandas(months)):
        assert model_of(frame) == expected


@pytest.mark.parametrize(
    ("values", "fill"),
    [(STEPS > 9, False), (STEPS, 0), (STEPS, 7), (np.where(GAPS, np.nan, STEPS), np.nan), (STEPS.astype("f4"), 0)],
)
def test_sparse_columns_are_read_as_dense_ones_and_not_cell_by_cell(values, fill, monkeypatch):
    monkeypatch.delattr(_columns, "_from_cells")
    sparse = pd.DataFrame({"a": pd.arrays.SparseArray(values, fill_value=fill)})
    assert model_of(sparse) == model_of(pd.DataFrame({"a": values}))


START = datetime.datetime(2024, 3, 1)
HOURS = [START + datetime.timedelta(hours=12 * int(step)) for step in STEPS]
OBJECTS = {
    "dates before datetimes": ([when if when.hour else when.date() for when in HOURS], np.array(HOURS, "M8[s]")),
    "datetime64": ([np.datetime64(when, "ns" if when.hour else "D") for when in HOURS], np.array(HOURS, "M8[s]")),
    "zones": (
        [pd.Timestamp(when, tz="UTC").tz_convert("Asia/Tokyo") if when.hour else when for when in HOURS],
        np.array(HOURS, "M8[s]"),
    ),
    "timedelta64": ([np.timedelta64(step, "m") for step in STEPS], STEPS * 60),
    "nanoseconds": ([pd.Timedelta(step, "ns") for step in STEPS], STEPS.astype("m8[ns]")),
    "decimals and floats": ([decimal.Decimal(int(step)) if step % 2 else float(step) for step in STEPS], STEPS),
    "long integers": ([2**60 + int(step) for step in STEPS], 2**60 + STEPS),
    "gaps": ([step if step > 2 else (None, pd.NA, pd.NaT)[step] for step in STEPS], np.where(STEPS > 2, STEPS, np.nan)),
}


@pytest.mark.parametrize("case", OBJECTS)
def test_objects_in_arrays_and_lists_keep_their_values(case):
    objects, typed = OBJECTS[case]
    assert model_of(column(objects)) == model_of(typed[:, None])
    rows = [[cell, 0.5] for cell in objects]
    assert model_of(rows) == model_of(pd.DataFrame({0: typed, 1: 0.5}))


def test_masked_long_integers_are_not_rounded():
    masked = np.ma.array(2**60 + STEPS, mask=GAPS)[:, None]
    assert model_of(masked) == model_of(pd.DataFrame({0: pd.Series(2**60 + STEPS, dtype="Int64").mask(GAPS)}))


def test_categories_of_mixed_types_stay_categories():
    mixed = pd.DataFrame({"a": pd.Categorical([step or "none" for step in STEPS.tolist()])})
    assert model_of(mixed) == model_of(mixed.astype(str).astype("category"))


SOURCES = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "reader": lambda frame: pa.Table.from_pandas(frame).to_reader(30),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_frame_can_name_its_label_and_weights(kind):
    frame, source = pd.DataFrame({"w": 1.0 + GAPS, "a": STEPS, "y": Y}), SOURCES[kind]
    fitted, expected = (
        fit(make(frame), "y", "w", eval_set=[(make(frame[:50]), "y")]) for make in (source, pd.DataFrame)
    )
    assert fitted.model_.to_json() == expected.model_.to_json()
    assert fitted.evals_result() == expected.evals_result()
    with pytest.raises(ValueError, match="no column called 'z'"):
        fit(source(frame), "z")


def test_a_name_of_two_columns_is_refused():
    with pytest.raises(ValueError, match="several columns called 'y'"):
        fit(pd.DataFrame(np.c_[STEPS, Y, Y], columns=[*"ayy"]), "y")


def test_queries_may_be_dates_or_names():
    def ranked(ids):
        return statgrove.Ranker(n_estimators=3).fit(STEPS[:, None], STEPS % 3, qid=ids).model_.to_json()

    ids = np.arange(200) // 10
    dates = (2**60 + ids).astype("M8[ns]")
    assert ranked(dates) == ranked(ids.astype(str)) == ranked(ids)
    dates[5] = "NaT"
    with pytest.raises(ValueError, match="query of row 5 is missing"):
        ranked(dates)


SIZES = ['5" or less', "small, rather", "NA", "large", "unused"]
ORDERED = {
    "pandas": lambda frame, path: frame,
    "arrow": lambda frame, path: pa.Table.from_pandas(frame),
    "polars": lambda frame, path: pl.from_pandas(frame).cast({"size": pl.Enum(SIZES)}),
    "parquet": lambda frame, path: frame.to_parquet(path / "rows.parquet") or path,
}


@pytest.mark.parametrize("kind", ORDERED)
def test_a_constraint_follows_the_order_of_categories(kind, tmp_path):
    level = 3 - STEPS % 4
    frame = pd.DataFrame({"size": pd.Categorical.from_codes(level, SIZES, True), "y": np.array([0, 5, 3, 9])[level]})
    estimator = statgrove.Regressor(n_estimators=100, learning_rate=0.5, monotone_constraints={"size": 1}, n_jobs=1)
    predicted = estimator.fit(ORDERED[kind](frame, tmp_path), "y").predict(frame[3::-1])
    assert predicted == pytest.approx([0, 4, 4, 9], abs=0.1)


@pytest.mark.parametrize("side", ["weight", "offset", "label", "query"])
def test_a_side_given_as_an_array_is_never_looked_up_by_a_name(side):
    x = pd.DataFrame({"a": STEPS, side: STEPS % 7})

    def fitted_to(frame):
        sides = {"qid": np.arange(200) // 20, "base_margin": STEPS / 9}
        return statgrove.Ranker(n_estimators=3).fit(frame, STEPS % 7, 1.0 + GAPS, **sides)

    def scores(fitted, frame):
        return fitted.predict(frame, base_margin=np.zeros(200)).tolist()

    renamed = x.rename(columns={side: "b"})
    assert scores(fitted_to(x), x) == scores(fitted_to(renamed), renamed)
    assert scores(fitted_to(x.to_numpy()), x) == scores(fitted_to(x), x)
    with pytest.raises(ValueError, match="base_margin"):
        fitted_to(renamed).predict(renamed.assign(offset=5.0))


def test_a_named_base_margin_is_found_in_later_frames():
    frame = pd.DataFrame({"a": STEPS, "loge": STEPS % 3, "y": Y})
    fitted = fit(frame, "y", base_margin="loge")
    expected = fit(frame[["a"]], base_margin=frame.loge).predict(frame, base_margin=frame.loge)
    assert np.array_equal(fitted.predict(frame.assign(offset=19.0)), expected)
