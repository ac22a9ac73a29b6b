"""Dask collections as runs of rows."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any

import dask
import numpy as np

from .. import _frames
from .._estimator import Estimator, Rows
from ..errors import InputError


def is_lazy(value: Any) -> bool:
    return hasattr(value, "to_delayed") and dask.is_dask_collection(value)


def whole_rows(collection: Any, like: Any = None) -> Any:
    """An array with one chunk across, and with the row chunks of `like` where both know theirs."""
    if not hasattr(collection, "chunks"):
        return collection
    chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
    if hasattr(like, "chunks") and collection.shape[0] == like.shape[0]:
        chunks[0] = like.chunks[0]
    return collection.rechunk(chunks)


def split(rows: Rows) -> list[Rows]:
    """For each partition, the delayed pieces of the data and of its sides."""
    given = {side: value for side, value in rows._asdict().items() if value is not None}
    if not all(map(is_lazy, given.values())):
        raise InputError("labels, weights, offsets and queries must be Dask collections, or the names of columns")
    pieces = {side: _delayed(whole_rows(value, rows.data)) for side, value in given.items()}
    if len(set(map(len, pieces.values()))) > 1:
        counts = ", ".join(f"{len(found)} for the {side}" for side, found in pieces.items())
        raise InputError(f"the partitions must line up, but there are {counts}")
    return [Rows(**dict(zip(pieces, found, strict=True))) for found in zip(*pieces.values(), strict=True)]


def _delayed(collection: Any) -> list[Any]:
    pieces = collection.to_delayed()
    return pieces.ravel().tolist() if isinstance(pieces, np.ndarray) else pieces


def each(action: Callable[[Any], Any], collection: Any) -> list[Any]:
    return list(dask.compute(*map(dask.delayed(action), _delayed(whole_rows(collection)))))


def lined_up(*pieces: Any) -> Rows:
    rows = Rows(*pieces)
    if len({piece.shape[0] for piece in rows if piece is not None}) > 1:
        raise InputError("the partitions must line up, but one has another number of rows than its labels or weights")
    return rows


def _join(pieces: Sequence[Any]) -> Any:
    pieces = [piece for piece in pieces if piece is not None and piece.shape[0]] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    if _frames.is_from(pieces[0], "pandas", "DataFrame"):
        from dask.dataframe.dispatch import concat  # It joins categories by value.

        return concat(pieces)
    if hasattr(pieces[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(pieces, "csr")
    return np.concatenate(pieces)


def join(partitions: Sequence[Rows]) -> Rows:
    return Rows(*map(_join, zip(*partitions, strict=True)))


def _call(estimator: Estimator, method: str, arguments: dict[str, Any], rows: Rows) -> np.ndarray:
    if estimator.n_jobs is None:  # Dask runs a partition on each of its own threads.
        estimator = copy.copy(estimator).set_params(n_jobs=1)
    return getattr(estimator, method)(rows.data, **arguments | {"base_margin": rows.offset})


def map_rows(estimator: Estimator, method: str, data: Any, arguments: dict[str, Any]) -> Any:
    """A Dask array of the method's results, with a chunk for each partition."""
    import dask.array as da

    offset = arguments.pop("base_margin", None)
    empty = data._meta if hasattr(data, "columns") else np.empty((0, data.shape[1]))
    meta = _call(estimator, method, arguments, Rows(empty, offset=None if offset is None else np.empty(0)))
    shared = dask.delayed(estimator, traverse=False)
    partitions = split(Rows(data, offset=offset))
    sizes = data.chunks[0] if hasattr(data, "chunks") else [np.nan] * len(partitions)
    results = (dask.delayed(_call)(shared, method, arguments, dask.delayed(lined_up)(*rows)) for rows in partitions)
    blocks = [
        da.from_delayed(result, (size, *meta.shape[1:]), meta=meta) for result, size in zip(results, sizes, strict=True)
    ]
    return da.concatenate(blocks)
