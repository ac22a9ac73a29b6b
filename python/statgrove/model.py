"""A trained model: the same file that the command writes and reads."""

from __future__ import annotations

import ctypes as c
import functools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._library import Error, Owner, call, create, fail, function, get, get_text, take_json
from ._table import Table
from ._tensor import REAL_CODES
from .errors import InputError

FIRST_GUESS_BYTES = 256 << 20  # For the results of files. Pages that are not written cost nothing.
FLOAT64 = REAL_CODES[np.dtype(np.float64)]

_predict_row = function("sg_model_predict_row")
_predict_row.argtypes = (c.c_void_p, c.c_char_p, c.c_int, c.c_size_t, c.c_void_p, c.POINTER(Error))


class Feature(NamedTuple):
    name: str
    kind: str  # number, date, category or ordered.
    categories: list[str]


class Model(Owner):
    """It never changes, so any number of threads may share one. It needs only NumPy."""

    def __init__(self, pointer: c.c_void_p) -> None:
        """Use `load` or `from_json`, or an estimator's `model_`."""
        if not isinstance(pointer, c.c_void_p):
            raise TypeError("to read a model's file, call Model.load(path)")
        self._own(pointer, "sg_model_free")
        self.n_features = self._count("features")
        self.n_outputs = self._count("outputs")
        self.n_rounds = self._count("rounds")
        self.n_trees = self._count("trees")
        self.heads = [get_text("sg_model_head_name", self, i) for i in range(self._count("labels"))]
        self._row_type = c.c_double * self.n_outputs

    def _count(self, what: str) -> int:
        return get(f"sg_model_n_{what}", c.c_size_t, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        return cls(create("sg_model_load", os.fspath(path)))

    @classmethod
    def from_json(cls, text: str | bytes) -> Model:
        encoded = text.encode() if isinstance(text, str) else text
        return cls(create("sg_model_parse", encoded, len(encoded)))

    def save(self, path: str | os.PathLike[str]) -> None:
        call("sg_model_save", self, os.fspath(path))

    def export(self, path: str | os.PathLike[str], format: str = "xgboost") -> None:
        call("sg_model_export", self, format, os.fspath(path))

    def to_json(self) -> str:
        text, size = c.c_void_p(), c.c_size_t()
        call("sg_model_to_json", self, c.byref(text), c.byref(size))
        try:
            return c.string_at(text, size.value).decode()
        finally:
            get("sg_text_free", None, text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<Model: {', '.join(self.heads)}, {self.n_features} features, {self.n_rounds} rounds>"

    @property
    def has_names(self) -> bool:
        """If not, features are called f0, f1, ... and are matched by position."""
        return get("sg_model_has_names", c.c_bool, self)

    @property
    def feature_names(self) -> list[str]:
        return [get_text("sg_model_feature_name", self, i) for i in range(self.n_features)]

    @property
    def features(self) -> list[Feature]:
        def categories(i: int) -> list[str]:
            count = get("sg_model_n_categories", c.c_size_t, self, i)
            return [get_text("sg_model_category", self, i, code) for code in range(count)]

        return [
            Feature(name, get_text("sg_model_feature_kind", self, i), categories(i))
            for i, name in enumerate(self.feature_names)
        ]

    @property
    def used_features(self) -> np.ndarray:
        """The positions of those that the trees split on."""
        out = np.empty(self.n_features, np.uint32)
        return out[: get("sg_model_used_features", c.c_size_t, self, out.ctypes.data)].astype(np.intp)

    @property
    def labels(self) -> list[str]:
        """Each has one of `heads`."""
        return [get_text("sg_model_label", self, i) for i in range(len(self.heads))]

    @property
    def classes(self) -> list[str]:
        return [get_text("sg_model_class", self, i) for i in range(self._count("classes"))]

    @functools.cached_property
    def missing(self) -> list[str]:
        """The markers of missing values that training was given. They hold for whatever the model scores."""
        return [get_text("sg_model_missing", self, i) for i in range(self._count("missing"))]

    @property
    def validation(self) -> dict[str, Any] | None:
        """The settings that tuning chose and the loss to expect, or how the folds did. None for any other model."""
        return take_json(create("sg_model_validation", self))

    def first_rounds(self, n_rounds: int) -> Model:
        return Model(create("sg_model_first_rounds", self, int(n_rounds)))

    def importances(self, kind: str = "gain") -> np.ndarray:
        """One for each feature: "gain", "cover", "total_gain", "total_cover" or "splits"."""
        out = np.empty(self.n_features)
        call("sg_model_importances", self, kind, out.ctypes.data)
        return out

    def predict(
        self, data: Any, *, margins: bool = False, offset: Any = None, threads: int = 0, **options: Any
    ) -> np.ndarray:
        """[rows] if the model has one output, such as the probability of the second class; else [rows, outputs].

        A dict is one row, or has a column under each name. `options` say how to read the data, as on the command line.
        """
        if type(data) is dict and offset is None and not (margins or options) and (row := self._numbers(data)):
            return self._predict_one(np.array(row, np.float64), FLOAT64)
        if type(data) is np.ndarray and data.shape == (1, self.n_features) and not (margins or options):
            code = REAL_CODES.get(data.dtype)
            if code is not None and offset is None:
                return self._predict_one(data, code)
        name = "sg_model_margins" if margins else "sg_model_predict"
        out = self._fill(name, Table(data, options, offset=offset), self.n_outputs, int(threads))
        return out[:, 0] if self.n_outputs == 1 else out

    @functools.cached_property
    def _number_names(self) -> list[str]:
        """The features' names, if a row of numbers in their order is all that the model needs."""
        is_plain = self.has_names and all(feature.kind == "number" for feature in self.features)
        return self.feature_names if is_plain else []

    def _numbers(self, row: Mapping[str, Any]) -> list[float] | None:
        """A table takes a hundred times as long to make as such a row takes to score."""
        values: list[Any] = list(map(row.get, self._number_names))
        is_exact = all(type(value) is float or (type(value) is int and abs(value) < 2**53) for value in values)
        return values if is_exact and len(row) == len(values) else None

    def _predict_one(self, row: np.ndarray, dtype: int) -> np.ndarray:
        out, error = self._row_type(), Error()
        if _predict_row(self._as_parameter_, row.tobytes(), dtype, self.n_features, out, error):
            fail(error)
        values = np.frombuffer(out)
        return values if self.n_outputs == 1 else values[None]

    def apply(self, data: Any, *, offset: Any = None, threads: int = 0, **options: Any) -> np.ndarray:
        """[rows, trees]: the leaf that each row reaches, as its index among that tree's nodes in the model's file."""
        table = Table(data, options, offset=offset)
        return self._fill("sg_model_leaves", table, self.n_trees, int(threads), dtype=np.int32)

    def shap_values(
        self, data: Any, *, offset: Any = None, only_used: bool = False, threads: int = 0, **options: Any
    ) -> np.ndarray:
        """[rows, features + 1], or [rows, outputs, features + 1]. With the last, the base, they sum to the margin.

        With `only_used`, the features are just `used_features`; the others' values would be 0.
        """
        width = get("sg_model_explain_width", c.c_size_t, self, bool(only_used))
        table = Table(data, options, offset=offset)
        out = self._fill("sg_model_explain", table, self.n_outputs * width, bool(only_used), int(threads))
        return out if self.n_outputs == 1 else out.reshape(-1, self.n_outputs, width)

    def _fill(self, name: str, table: Table, width: int, *arguments: int, dtype: Any = np.float64) -> np.ndarray:
        guess = FIRST_GUESS_BYTES // (8 * max(width, 1))
        out = np.empty((guess if table.n_rows is None else table.n_rows, width), dtype)
        n_rows = c.c_size_t()
        try:
            call(name, self, table, *arguments, out.ctypes.data, len(out), c.byref(n_rows))
        except InputError:
            if n_rows.value <= len(out):
                raise
            table.n_rows = n_rows.value
            return self._fill(name, table, width, *arguments, dtype=dtype)
        return out if n_rows.value == len(out) else out[: n_rows.value].copy()
