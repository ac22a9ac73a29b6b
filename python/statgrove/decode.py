"""TensorFlow's decoding operations, on NumPy arrays. Strings come out as bytes. See docs/reference/decoding.md."""

from __future__ import annotations

import ctypes as c
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _structs as structs
from ._library import Error, array_of, call, encode, fail, function, get, texts
from ._tensor import String, Tensor, compute, dtype_code, optional, shape_of, take, view
from .errors import InputError

OUT_TYPES = ("string", "variant")  # As in sg_serial_form.


class SparseTensor(NamedTuple):
    indices: ArrayLike
    values: ArrayLike
    dense_shape: ArrayLike


class FixedLenFeature(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike
    default_value: ArrayLike | None = None


class VarLenFeature(NamedTuple):
    dtype: DTypeLike


class FixedLenSequenceFeature(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: ArrayLike | None = None


class SparseFeature(NamedTuple):
    index_key: str | Sequence[str]
    value_key: str
    dtype: DTypeLike
    size: int | Sequence[int]
    already_sorted: bool = False


Feature = FixedLenFeature | VarLenFeature | FixedLenSequenceFeature | SparseFeature
FORMS = (FixedLenFeature, VarLenFeature, FixedLenSequenceFeature, SparseFeature)  # As in sg_feature_form.
Parsed = dict[str, np.ndarray | SparseTensor]


def _strings(value: ArrayLike) -> Tensor:
    return view(np.asarray(value, object))


def _sparse_to_c(sparse: SparseTensor) -> structs.SparseTensor:
    shape = np.asarray(sparse.dense_shape, np.int64)
    indices = np.asarray(sparse.indices, np.int64)
    indices = indices if indices.size else indices.reshape(np.size(sparse.values), shape.size)
    return structs.SparseTensor(view(indices), view(sparse.values), view(shape))


def _sparse_from_c(sparse: structs.SparseTensor) -> SparseTensor:
    return SparseTensor(take(sparse.indices), take(sparse.values), take(sparse.dense_shape))


def decode_csv(
    records: ArrayLike,
    record_defaults: Sequence[ArrayLike],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[np.ndarray]:
    """An array for each default, of its type. An empty default, such as np.int32([]), makes the column required."""
    selected = None if select_cols is None else array_of(c.c_int64, select_cols)
    settings = structs.CsvSettings(
        encode(field_delim), not use_quote_delim, encode(na_value), selected, len(selected or ())
    )
    defaults = array_of(Tensor, map(view, record_defaults))
    columns = (Tensor * len(defaults))()
    call("sg_decode_csv", _strings(records), defaults, len(defaults), settings, columns)
    return [take(column) for column in columns]


def decode_raw(
    input_bytes: ArrayLike, out_type: DTypeLike, little_endian: bool = True, fixed_length: int | None = None
) -> np.ndarray:
    length = -1 if fixed_length is None else int(fixed_length)
    return compute("sg_decode_raw", _strings(input_bytes), dtype_code(out_type), bool(little_endian), length)


def _spec(key: str, feature: Feature) -> structs.FeatureSpec:
    code = dtype_code(feature.dtype)
    spec = structs.FeatureSpec(encode(key), FORMS.index(type(feature)), code)
    if isinstance(feature, SparseFeature):
        keys = [feature.index_key] if isinstance(feature.index_key, str) else feature.index_key
        spec.shape = shape_of(tuple(np.ravel(feature.size)))
        if len(keys) != spec.shape.rank:
            raise ValueError(f"feature {key!r} needs a size for each index key")
        spec.index_keys, spec.value_key = texts(keys), encode(feature.value_key)
        spec.already_sorted = feature.already_sorted
    elif not isinstance(feature, VarLenFeature):
        spec.shape = shape_of(feature.shape)
        spec.allow_missing = getattr(feature, "allow_missing", False)
        default: Any = feature.default_value
        if default is not None and np.dtype(feature.dtype).kind in "if":
            default = np.asarray(default).astype(feature.dtype, casting="same_kind")
        spec.default_value = optional(default)
    return spec


def _specs(features: Mapping[str, Feature]) -> tuple[Any, Any]:
    specs = array_of(structs.FeatureSpec, (_spec(*pair) for pair in features.items()))
    return specs, (structs.ParsedFeature * len(specs))()


def _take_parsed(features: Mapping[str, Feature], parsed: Any) -> Parsed:
    try:
        return {
            key: _sparse_from_c(found.sparse)
            if isinstance(feature, VarLenFeature | SparseFeature)
            else take(found.dense)
            for (key, feature), found in zip(features.items(), parsed, strict=True)
        }
    finally:
        for found in parsed:
            get("sg_parsed_feature_release", None, found)


def parse_example(
    serialized: ArrayLike, features: Mapping[str, Feature], example_names: ArrayLike | None = None
) -> Parsed:
    specs, parsed = _specs(features)
    call("sg_parse_example", _strings(serialized), optional(example_names), specs, len(specs), parsed)
    return _take_parsed(features, parsed)


def parse_single_example(serialized: bytes, features: Mapping[str, Feature], example_name: str = "") -> Parsed:
    specs, parsed = _specs(features)
    by_value, error = String(c.cast(c.c_char_p(serialized), c.c_void_p), len(serialized)), Error()
    name = encode(example_name) or None
    if function("sg_parse_single_example")(by_value, name, specs, c.c_size_t(len(specs)), parsed, c.byref(error)):
        fail(error)
    return _take_parsed(features, parsed)


def _serial_form(out_type: Any) -> int:
    if out_type in (bytes, str):
        return 0
    if out_type not in OUT_TYPES:
        raise InputError(f"out_type must be 'string' or 'variant', not {out_type!r}")
    return OUT_TYPES.index(out_type)


def _serialize(name: str, sparse: SparseTensor, out_type: str) -> np.ndarray:
    out = structs.SerializedSparse()
    call(name, _sparse_to_c(SparseTensor(*sparse)), _serial_form(out_type), out)
    try:
        if not out.values:
            return take(out.bytes)
        parts = (part for triple in out.values[: out.n_values] for part in _sparse_from_c(triple))
        return np.fromiter(parts, object).reshape(-1, 3)
    finally:
        get("sg_serialized_sparse_release", None, out)


def _triples(serialized: Any, rank: int) -> structs.SerializedSparse:
    """In either form."""
    first = serialized
    for _ in range(rank):
        first = next(iter(first), None) if np.iterable(first) and not isinstance(first, bytes | str) else None
    if not isinstance(first, np.ndarray) or first.dtype.kind != "i":  # A variant starts with indices.
        return structs.SerializedSparse(_strings(serialized))
    rows = [serialized] if rank == 1 else serialized
    values = array_of(structs.SparseTensor, (_sparse_to_c(SparseTensor(*row)) for row in rows))
    return structs.SerializedSparse(values=values, n_values=len(values))


def _deserialize(name: str, serialized: structs.SerializedSparse, dtype: DTypeLike) -> SparseTensor:
    out = structs.SparseTensor()
    call(name, serialized, dtype_code(dtype), out)
    try:
        return _sparse_from_c(out)
    finally:
        get("sg_sparse_tensor_release", None, out)


def serialize_sparse(sparse: SparseTensor, out_type: str = "string") -> np.ndarray:
    """Three objects: the indices, values and dense shape. Each is a TensorProto's bytes, or with "variant" an array."""
    return _serialize("sg_serialize_sparse", sparse, out_type).reshape(3)


def serialize_many_sparse(sparse: SparseTensor, out_type: str = "string") -> np.ndarray:
    """[N, 3]: the same for each row."""
    return _serialize("sg_serialize_many_sparse", sparse, out_type)


def deserialize_sparse(serialized: ArrayLike, dtype: DTypeLike) -> SparseTensor:
    return _deserialize("sg_deserialize_sparse", _triples(serialized, 1), dtype)


def deserialize_many_sparse(serialized: ArrayLike, dtype: DTypeLike) -> SparseTensor:
    return _deserialize("sg_deserialize_many_sparse", _triples(serialized, 2), dtype)


def read_tfrecord(path: str | os.PathLike[str]) -> np.ndarray:
    """Every record of the file, with its checksums verified."""
    return compute("sg_read_tfrecord", os.fspath(path))
