"""Frames of pandas, Polars and Arrow, and arrays of objects, as Arrow streams or as plain arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._columns import as_arrow_array, is_from, is_period, period_starts
from ._tensor import REAL_CODES
from .errors import InputError

CHEAP_ROWS = 4096  # Copying so few takes less time than importing their columns one by one.


@dataclass(frozen=True)
class Column:
    """One that the user named, so that the model may look for it in other tables. A series' own name says less:
    `np.log(frame.exposure)` is still called "exposure"."""

    name: str
    values: Any

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = np.asarray(self.values, dtype)
        return array.copy() if copy else array

    def __len__(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)


def _are_dicts(data: Any) -> bool:
    """SciPy's dok_matrix is a dict too, but has a shape."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, Mapping) and not hasattr(first, "shape")


def _by_column(data: Any) -> Mapping[Any, Any]:
    """Of a dict of columns, a dict that is one row, or a list of those, in which an absent key is missing."""
    if isinstance(data, Mapping) and any(np.ndim(value) for value in data.values()):
        return data
    rows = [data] if isinstance(data, Mapping) else data
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("the first row is a dict, so every row must be one")
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def _from_dicts(data: Any) -> Any:
    def column(values: Any) -> Any:
        if isinstance(values, list | tuple):  # NumPy would spell numbers beside text, and round long integers.
            return np.fromiter(values, object, len(values))
        return values if isinstance(values, np.ndarray) or is_from(values, "pandas", "Series") else np.asarray(values)

    columns = {str(name): column(values) for name, values in _by_column(data).items()}
    if len(shapes := {values.shape for values in columns.values()}) != 1 or len(shapes.pop()) != 1:
        raise InputError("a dict must have a value under each name, or else columns of one length")
    return as_arrow(columns.values(), list(columns))


def column_names(frame: Any) -> list[str] | None:
    """None for an array, and for a frame whose columns are only numbered."""
    if is_from(frame, "pandas", "DataFrame"):
        names = frame.columns.tolist()
        return None if all(isinstance(name, int) for name in names) else [str(name) for name in names]
    if _are_dicts(frame):
        return list(map(str, _by_column(frame)))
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


def as_arrow(columns: Iterable[Any], names: Sequence[str] | None) -> Any:
    import pyarrow as pa

    arrays = [as_arrow_array(column) for column in columns]
    return pa.Table.from_arrays(arrays, names or [f"f{i}" for i in range(len(arrays))])


def gathered(data: Any) -> Any:
    """A lazy frame of Polars as an eager one; dicts, and any other source of Arrow batches, as an Arrow table.

    They would be read whole in any case, and then tell their names and size.
    """
    if _are_dicts(data):
        return _from_dicts(data)
    if is_from(data, "polars", "LazyFrame"):
        return data.collect()
    if is_from(data, "pandas", "DataFrame") or is_from(data, "polars", "DataFrame"):
        return data
    if not hasattr(data, "__arrow_c_stream__") or len(getattr(data, "shape", "..")) != 2:
        return data
    import pyarrow as pa

    table = data if isinstance(data, pa.Table) else pa.table(data)
    for i, field in enumerate(table.schema):
        if is_period(field):
            table = table.set_column(i, field.name, period_starts(field, table.column(i)))
    return table


def positions(frame: Any, names: Sequence[str]) -> list[int]:
    known = column_names(frame) or []
    for name in names:
        if known.count(name) != 1:
            raise InputError(f"the data has {'several columns' if name in known else 'no column'} called {name!r}")
    return [known.index(name) for name in names]


def split_off(frame: Any, names: Sequence[str]) -> tuple[Any, list[Column]]:
    """The frame without the named columns, and those."""
    frame = gathered(frame)
    found = positions(frame, names)
    if is_from(frame, "pandas", "DataFrame"):
        rest, columns = frame.drop(columns=frame.columns[found]), [frame.iloc[:, i] for i in found]
    else:
        rest, columns = frame.drop(list(dict.fromkeys(names))), [frame[name] for name in names]
    return rest, list(map(Column, names, columns))
