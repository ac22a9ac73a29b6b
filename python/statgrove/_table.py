"""Whatever holds rows, as the library's table. Arrays are borrowed, not copied."""

from __future__ import annotations

import ctypes as c
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _frames, _parquet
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
        values = values.astype(np.float64).filled(np.nan)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported")
    # An unaligned array, as Dask may deliver one, keeps its type: a coordinator knows a part by its bytes.
    return np.require(array, array.dtype if array.dtype in REAL_CODES else np.float64, "A")


class Table(Owner):
    """`n_rows` is None for files, which are not counted until they are read."""

    def __init__(self, data: Any, options: Mapping[str, Any], **sides: Any) -> None:
        self._borrowed: list[np.ndarray] = []
        if _frames.is_from(data, "polars", "LazyFrame"):
            data = data.collect()
        self.paths = as_paths(data)
        self.names = _frames.column_names(data)
        self.n_rows: int | None = None
        self.n_columns: int | None = None
        self._open(data)
        for side, values in sides.items():
            if values is not None:
                self._set_side(side, values)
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
        elif hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", "..")) == 2:
            self._open_arrow(data if self.names and hasattr(data, "shape") else self._gather(data))
        else:
            self._open_dense(data if isinstance(data, np.ndarray) else _as_array(data))

    def _open_dense(self, array: np.ndarray) -> None:
        _check_axes(array)
        try:
            array = as_real(array)
        except (ValueError, TypeError):
            if array.dtype.kind not in "OSUT":
                raise
            self._open_arrow(_frames.as_arrow(array.T, None))
            return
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

    def _gather(self, stream: Any) -> Any:
        """It would be read whole in any case, and then tells its names and size."""
        import pyarrow as pa

        frame = pa.table(stream)
        self.names = frame.column_names
        return frame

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
        array = np.ascontiguousarray(as_real(values))
        if array.shape[:1] != (self.n_rows,) or array.ndim > (2 if side == "label" else 1):
            raise InputError(f"there are {self.n_rows} rows, but the {SIDES[side]} have the shape {array.shape}")
        if array.ndim == 2:
            call("sg_table_set_label_matrix", self, *self._lend(array), array.shape[1])
        else:
            call(f"sg_table_set_{SIDES[side]}", self, *self._lend(array))


def _as_array(rows: Any) -> np.ndarray:
    array = np.asarray(rows)
    return np.asarray(rows, object) if array.dtype.kind == "U" else array  # NumPy spells numbers that lie beside text.


def _check_axes(array: Any) -> None:
    if array.ndim != 2:
        raise InputError(
            f"Expected 2D array, got {array.ndim}D. Reshape your data: with array.reshape(1, -1) if it is one row, "
            "or array.reshape(-1, 1) if it is one feature."
        )
