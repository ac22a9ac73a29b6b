"""Whatever holds rows, as the library's table. Arrays are borrowed, not copied."""

from __future__ import annotations

import ctypes as c
import os
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import numpy as np

from . import _columns, _frames, _ordered, _parquet
from ._library import Owner, call, create, library, texts
from ._tensor import REAL_CODES
from .errors import InputError, InputTypeError
from .options import spell

_parquet.register(library())
_capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))

# The option that names such a column, and the call that sets an array of it.
SIDES = {"label": "labels", "weight": "weights", "query": "queries", "offset": "offsets"}


def as_paths(data: Any) -> list[str] | None:
    items = data if isinstance(data, list | tuple) and data else [data]
    return [os.fsdecode(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else None


def as_real(values: Any) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_real(values.data).astype(np.float64))
    array = np.asarray(values)
    if array.dtype.kind in "mM":
        return _columns.seconds(array)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    # An unaligned array, as Dask may deliver one, keeps its type: a coordinator knows a part by its bytes.
    return np.require(array, array.dtype if array.dtype in REAL_CODES else np.float64, "A")


class Table(Owner):
    """`n_rows` is None for files, which are not counted until they are read."""

    def __init__(self, data: Any, options: Mapping[str, Any], monotone: Any = None, **sides: Any) -> None:
        """`monotone` is that option of a fit."""
        self._borrowed: list[np.ndarray] = []
        self.paths: list[str] | None = None
        self.names: list[str] | None = None
        self.n_rows: int | None = None
        self.n_columns: int | None = None
        if type(data) is np.ndarray:  # A few rows take less time to score than the questions below take to ask.
            self._open_dense(data)
        else:
            data = _frames.gathered(data)
            self.paths, self.names = as_paths(data), _frames.column_names(data)
            self._open(data)
        for side, values in sides.items():
            if values is not None:
                self._set_side(side, values)
        if monotone and "ordered" not in options:
            options = {**options, "ordered": _ordered.orders(data, self.paths, spell("monotone", monotone))}
        for name, value in options.items():
            for text in spell(name, value):
                call("sg_table_set_option", self, name, text)

    def _create(self, name: str, *arguments: Any) -> None:
        self._own(create(name, *arguments), "sg_table_free")

    def _lend(self, array: np.ndarray) -> tuple[int, int]:
        self._borrowed.append(array)
        return array.ctypes.data, REAL_CODES[array.dtype]

    def _open(self, data: Any) -> None:
        if self.paths:
            self._create("sg_table_from_files", texts(self.paths), len(self.paths))
        elif hasattr(data, "tocsr"):
            self._open_sparse(data)
        elif _frames.is_from(data, "pandas", "DataFrame"):
            matrix = _frames.as_matrix(data)
            if matrix is None:
                self._open_arrow(_frames.as_arrow((column for _, column in data.items()), self.names))
            else:
                self._open_dense(matrix)
        elif hasattr(data, "__arrow_c_stream__") and len(data.shape) == 2:
            self._open_arrow(data)
        else:
            self._open_dense(data if isinstance(data, np.ndarray) else _as_array(data))

    def _open_dense(self, array: np.ndarray) -> None:
        _check_axes(array)
        if _needs_arrow(array):
            self._open_arrow(_frames.as_arrow(array.T, None))
            return
        array = as_real(array)
        self.n_rows, self.n_columns = array.shape
        self._create("sg_table_from_dense", *self._lend(array), *array.shape, *array.strides)
        if self.names:
            call("sg_table_set_names", self, texts(self.names))

    def _open_sparse(self, matrix: Any) -> None:
        _check_axes(matrix)
        rows = matrix.tocsr()
        if not rows.has_canonical_format:  # An entry that is repeated stands for the sum.
            rows = rows.copy()
            rows.sum_duplicates()
        self.n_rows, self.n_columns = map(int, rows.shape)
        parts = (self._lend(np.ascontiguousarray(as_real(part))) for part in (rows.indptr, rows.indices, rows.data))
        self._create("sg_table_from_csr", *(item for part in parts for item in part), self.n_rows, self.n_columns)

    def _open_arrow(self, frame: Any) -> None:
        self.n_rows, self.n_columns = frame.shape
        capsule = frame.__arrow_c_stream__()
        self._create("sg_table_from_arrow", _capsule_pointer(capsule, b"arrow_array_stream"))
        if not self.names:
            call("sg_table_set_names", self, None)

    def _set_side(self, side: str, values: Any) -> None:
        if names := as_paths(values) if self.paths or isinstance(values, str) else None:
            for name in names:
                call("sg_table_set_option", self, side, name)
            return
        if self.paths:
            raise InputTypeError(f"with files, give the {side} as the name of a column")
        if isinstance(values, _frames.Column) and side != "label":
            call("sg_table_set_option", self, side, values.name)
        array = np.ascontiguousarray(_query_ids(values) if side == "query" else as_real(values))
        if array.shape[:1] != (self.n_rows,) or array.ndim > (2 if side == "label" else 1):
            raise InputError(f"there are {self.n_rows} rows, but the {SIDES[side]} have the shape {array.shape}")
        if array.ndim == 2:
            call("sg_table_set_label_matrix", self, *self._lend(array), array.shape[1])
        else:
            call(f"sg_table_set_{SIDES[side]}", self, *self._lend(array))


def _needs_arrow(array: np.ndarray) -> bool:
    """A matrix of floats has no place for text or dates, and rounds long integers."""
    kind = array.dtype.kind
    if kind == "O" and set(map(type, array.flat)) <= {float, int, bool}:
        return _has_long_numbers(array)
    if kind in "iu" and np.ma.is_masked(array):
        return _has_long_numbers(array.astype(np.float64))
    return kind in "OSUTmM" and array.shape[1] > 0


def _has_long_numbers(array: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool((abs(array) >= 2**53).any())


def _as_array(rows: Any) -> np.ndarray:
    """NumPy gives all cells one type: it spells numbers beside text, takes them for ticks beside durations, and rounds
    long integers beside floats. Such cells stay objects."""
    array = np.asarray(rows)
    if not isinstance(rows, list | tuple) or array.ndim != 2:
        return array
    if array.dtype.kind in "OSUm" or (array.dtype.kind == "f" and _has_long_numbers(array.astype(np.float64))):
        return np.array([list(row) for row in rows], object)
    return array


def _query_ids(queries: Any) -> np.ndarray:
    """Dates and names become integers that are the same in every process, as numbering them would not be."""
    array = np.asarray(queries)
    if array.dtype.kind not in "OSUTmM" or array.ndim != 1:
        return as_real(queries)
    missing = _columns.as_arrow_array(array).is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if missing.any():
        raise InputError(f"the query of row {missing.argmax()} is missing")
    if array.dtype.kind in "mM":
        return array.astype(np.int64)
    names = array.tolist()
    ids = {
        name: int.from_bytes(blake2b(str(name).encode(), digest_size=8).digest(), "little") >> 1 for name in set(names)
    }
    return np.fromiter(map(ids.__getitem__, names), np.int64, len(names))


def _check_axes(array: Any) -> None:
    if array.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {array.ndim}D. Reshape your data: with array.reshape(1, -1) if it is one row, "
            "or array.reshape(-1, 1) if it is one feature."
        )
