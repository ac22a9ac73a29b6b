"""Columns of NumPy and pandas as Arrow arrays of the types that the library reads."""

from __future__ import annotations

import datetime
import decimal
import json
import numbers
import sys
from typing import Any

import numpy as np

from .errors import InputError, InputTypeError

ARROW_UNITS = ("s", "ms", "us", "ns")
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}


def is_from(value: Any, package: str, kind: str) -> bool:
    """Asks without importing the package."""
    return isinstance(value, getattr(sys.modules.get(package), kind, ()))


def _in_seconds_or_finer(times: np.ndarray) -> tuple[np.ndarray, str]:
    """Also makes a unit such as 10 ms a plain one, and the byte order the machine's."""
    unit = np.datetime_data(times.dtype)[0]
    unit = unit if unit in TICKS_PER_SECOND else "s"
    return times.astype(f"{times.dtype.kind}8[{unit}]", copy=False), unit


def seconds(times: np.ndarray) -> np.ndarray:
    """Of datetime64, since 1970, or of timedelta64. NaT becomes NaN."""
    times, unit = _in_seconds_or_finer(times)
    ticks, per_second = times.view(np.int64), TICKS_PER_SECOND[unit]
    rest = np.fmod(ticks, per_second)  # Rounds as the library does with Arrow's times.
    return np.where(np.isnat(times), np.nan, (ticks - rest) // per_second + rest / per_second)


def _from_times(times: np.ndarray) -> Any:
    import pyarrow as pa

    times, unit = _in_seconds_or_finer(times)
    if unit in ARROW_UNITS:
        return pa.array(times, from_pandas=True)
    if times.dtype.kind == "m":
        return pa.array(seconds(times))
    rounded = times.astype("M8[ns]")
    if not np.array_equal(rounded.astype(times.dtype), times, equal_nan=True):
        raise InputError("dates are read to the nanosecond; give finer ones as durations, by subtracting a date")
    return pa.array(rounded, from_pandas=True)


def _plain(value: Any) -> Any:
    """An object as None, a text, a boolean, a number, or a datetime64 in microseconds. A duration is its seconds."""
    if isinstance(value, str):
        return value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if is_from(value, "pandas", "Period"):
        value = value.start_time
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    if isinstance(value, datetime.date | np.datetime64):
        value = np.datetime64(value, "us")
    elif isinstance(value, datetime.timedelta | np.timedelta64):
        value = float(seconds(np.array(getattr(value, "asm8", value), "m8")))
    elif isinstance(value, decimal.Decimal):
        value = float(value)
    elif not isinstance(value, numbers.Real | np.bool_):
        raise InputTypeError(f"each argument must be a string or a real number, not {type(value).__name__!r}")
    return value if value == value else None


def _from_cells(values: Any) -> Any:
    """Objects whose types Arrow refuses, or would confuse. Where their kinds differ too, they become text."""
    import pyarrow as pa

    cells = [_plain(value) for value in values]
    present = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, np.datetime64) for cell in present):
        return _from_times(np.array(cells, "M8[us]"))
    if all(isinstance(cell, numbers.Real | np.bool_) for cell in present):
        return pa.array(np.array(cells, np.float64))
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _is_misread(column: Any, values: Any) -> bool:
    """Arrow takes the first object's type for all: it cuts the time off a datetime that follows a date."""
    import pyarrow as pa

    if not pa.types.is_temporal(column.type) or values.dtype != object:
        return False
    names = {kind.__name__ for kind in set(map(type, values))} - {"NoneType", "NaTType", "float"}
    return len(names) > 1 or not names <= {"date", "datetime", "time", "timedelta", "Timestamp"}


def as_arrow_array(values: Any) -> Any:
    """Of an array or a pandas series. Numbers and Arrow-backed text are not copied."""
    import pyarrow as pa

    dtype = values.dtype  # A series takes microseconds to tell it.
    kind = dtype.kind if isinstance(dtype, np.dtype) else None
    if kind is None and is_from(dtype, "pandas", "SparseDtype"):
        return as_arrow_array(np.asarray(values))
    if kind is None and is_from(dtype, "pandas", "PeriodDtype"):
        return as_arrow_array(values.dt.start_time)
    if isinstance(values, np.ma.MaskedArray):
        shown = ~np.ma.getmaskarray(values)
        return as_arrow_array(values.data[shown]).take(pa.array(np.cumsum(shown) - 1, mask=~shown))
    if kind in ("i", "u", "f"):  # NaN is missing as it is, with no bitmap to build.
        array = values if isinstance(values, np.ndarray) else values.to_numpy()
        return pa.array(np.asarray(array, dtype.newbyteorder("=") if dtype.itemsize <= 8 else float))
    if kind in ("m", "M"):
        return _from_times(np.asarray(values))
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        column = None
    if is_from(dtype, "pandas", "CategoricalDtype") and (
        column is None or isinstance(column.type.value_type, pa.BaseExtensionType)
    ):
        return as_arrow_array(values.cat.rename_categories(str))  # Of mixed types, intervals or periods.
    return _from_cells(values) if column is None or _is_misread(column, values) else column


def is_period(field: Any) -> bool:
    """Arrow knows the type only once pandas has registered it. Until then its name is in the field's metadata."""
    name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", name) == "pandas.period"


def period_starts(field: Any, column: Any) -> Any:
    """In Arrow and Parquet, pandas stores a period as its ordinal, which depends on its length."""
    import pandas as pd
    import pyarrow as pa

    length = getattr(field.type, "freq", None) or json.loads(field.metadata[b"ARROW:extension:metadata"])["freq"]
    ordinals = np.asarray(column.cast(pa.int64()).fill_null(pd.NaT.value))
    return as_arrow_array(pd.Series(pd.PeriodIndex.from_ordinals(ordinals, freq=length)))
