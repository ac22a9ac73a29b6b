"""Frames of pandas, Polars and Arrow, and arrays of objects, as Arrow streams or as plain arrays."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ._tensor import REAL_CODES
from .errors import InputError, InputTypeError

CHEAP_ROWS = 4096  # Copying so few takes less time than importing their columns one by one.


def is_from(value: Any, package: str, kind: str) -> bool:
    """Asks without importing the package."""
    return isinstance(value, getattr(sys.modules.get(package), kind, ()))


def column_names(frame: Any) -> list[str] | None:
    """None for an array, and for a frame whose columns are only numbered."""
    if is_from(frame, "pandas", "DataFrame"):
        names = frame.columns.tolist()
        return None if all(isinstance(name, int) for name in names) else [str(name) for name in names]
    if is_from(frame, "polars", "DataFrame"):
        return frame.columns
    if is_from(frame, "polars", "LazyFrame"):
        return frame.collect_schema().names()
    if is_from(frame, "dask.dataframe", "DataFrame"):
        return column_names(frame._meta)
    return getattr(getattr(frame, "schema", None), "names", None)


def series_name(values: Any) -> str | None:
    """A text is taken for a name itself. A Dask array has one too, but only for its tasks."""
    name = values if isinstance(values, str) or hasattr(values, "chunks") else getattr(values, "name", None)
    return name if isinstance(name, str) else None


def as_matrix(frame: Any) -> np.ndarray | None:
    """A pandas frame's own array, if its columns are one block of numbers."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) > 1 or not dtypes <= REAL_CODES.keys() or np.dtype(bool) in dtypes:
        return None
    if len(frame) <= CHEAP_ROWS or not dtypes:
        return frame.to_numpy()
    is_one_block = np.may_share_memory(frame.iloc[:2].to_numpy(), frame.iloc[:, 0].to_numpy())
    return frame.to_numpy() if is_one_block else None


def _spelled(value: Any) -> str | None:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if not isinstance(value, str | numbers.Real | np.bool_):
        raise InputTypeError(f"each argument must be a string or a real number, not {type(value).__name__!r}")
    return str(value) if value == value else None


def _arrow_column(values: Any) -> Any:
    import pyarrow as pa

    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return pa.array(np.asarray(values))  # NaN is missing as it is, with no bitmap to build.
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # Mixed types: text, which is read as a file's is.
        return pa.array([_spelled(value) for value in values], pa.string())
    if pa.types.is_dictionary(column.type) and isinstance(column.type.value_type, pa.BaseExtensionType):
        return _arrow_column(values.cat.rename_categories(str))  # Intervals and periods.
    return column


def as_arrow(columns: Iterable[Any], names: Sequence[str] | None) -> Any:
    """Numbers and Arrow-backed text are not copied."""
    import pyarrow as pa

    arrays = [_arrow_column(column) for column in columns]
    return pa.Table.from_arrays(arrays, names or [f"f{i}" for i in range(len(arrays))])


def split_off(frame: Any, names: Sequence[str]) -> tuple[Any, list[Any]]:
    """The frame without the named columns, and those."""
    if absent := [name for name in names if name not in (column_names(frame) or ())]:
        raise InputError(f"the data has no column called {absent[0]!r}")
    columns = [frame[name] for name in names]
    return frame.drop(columns=names) if hasattr(frame, "iloc") else frame.drop(names), columns
