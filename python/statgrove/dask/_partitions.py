"""Dask collections as runs of rows."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from .. import _frames
from .._estimator import Estimator, Rows
from ..errors import InputError

REMEDY = "keep them in one frame and name their columns, or take all from one frame after its persist()"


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


@dataclass(frozen=True)
class Named:
    """A side that is a column of the frame. It is split off only after Dask has computed each partition whole."""

    name: str
    frame: Any


def with_named_sides(rows: Rows) -> Rows:
    """As `take_named_columns`, for a Dask frame."""
    names = _named_sides(rows)
    if not names:
        return rows
    found = _frames.positions(rows.data, list(names.values()))
    features = rows.data.drop(columns=list(rows.data.columns[found]))
    return rows._replace(data=features, **{side: Named(name, rows.data) for side, name in names.items()})


def collection_of(side: Any) -> Any:
    return side.frame[side.name] if isinstance(side, Named) else side


def _with_side_names(rows: Rows) -> Rows:
    """Undoes `with_named_sides`."""
    for side, value in rows._asdict().items():
        if isinstance(value, Named):
            rows = rows._replace(data=value.frame, **{side: value.name})
    return rows


def _named_sides(rows: Rows) -> dict[str, str]:
    return {side: value for side, value in rows._asdict().items() if isinstance(value, str)}


def _arrays(rows: Rows) -> dict[str, Any]:
    """The data, and the sides that are not the names of its columns."""
    return {side: value for side, value in rows._asdict().items() if not isinstance(value, str | None)}


def split(rows: Rows) -> list[Any]:
    """A delayed `Rows` for each partition, in which names stay names. Compute them together.

    Dask optimizes a frame for itself alone: it would read, join and shuffle the features apart from the labels, into
    other partitions or another order. So only a lone frame is simplified, and several keep the tasks that they share.
    """
    rows = _with_side_names(rows)
    given = _arrays(rows)
    if not all(map(is_lazy, given.values())):
        raise InputError("labels, weights, offsets and queries must be Dask collections, or the names of columns")
    if len(given) == 1 and hasattr(rows.data, "simplify"):
        given["data"] = rows.data.simplify()
    pieces = {side: _delayed(whole_rows(value, rows.data), len(given) == 1) for side, value in given.items()}
    if len(set(map(len, pieces.values()))) > 1:
        counts = ", ".join(f"{len(found)} for the {side}" for side, found in pieces.items())
        raise InputError(f"the partitions must line up, but there are {counts}; {REMEDY}")
    if len(pieces) > 1 and len({_disk_shuffles(found) for found in pieces.values()}) > 1:
        raise InputError(
            f"the {' and the '.join(pieces)} do not come from one shuffle, and a shuffle by disk leaves rows in "
            f"another order each time; {REMEDY}"
        )
    names = _named_sides(rows)
    return [
        dask.delayed(_lined_up)(names, **dict(zip(pieces, found, strict=True)))
        for found in zip(*pieces.values(), strict=True)
    ]


def _delayed(collection: Any, alone: bool) -> list[Any]:
    if hasattr(collection, "chunks"):
        return collection.to_delayed(optimize_graph=alone).ravel().tolist()
    return collection.to_delayed(optimize_graph=False)  # Optimizing would also merge small partitions.


def _disk_shuffles(pieces: list[Any]) -> frozenset[str]:
    names = (key[0] for key in pieces[0].__dask_graph__() if isinstance(key, tuple))
    return frozenset(name for name in names if str(name).startswith("diskshuffle-"))


def each(action: Callable[..., Any], rows: Rows, *arguments: Any) -> list[Any]:
    """The result of `action(partition, *arguments)` for each partition."""
    shared = [dask.delayed(argument, traverse=False) for argument in arguments]
    return list(dask.compute(*(dask.delayed(action)(partition, *shared) for partition in split(rows))))


def _lined_up(names: dict[str, str], **pieces: Any) -> Rows:
    data = pieces["data"]
    for side, piece in pieces.items():
        if piece.shape[0] != data.shape[0]:
            found = f"{data.shape[0]} rows of data and {piece.shape[0]} of the {side}"
            raise InputError(f"the partitions must line up, but one has {found}; {REMEDY}")
        if _is_indexed(data) and _is_indexed(piece) and not data.index.equals(piece.index):
            raise InputError(f"the partitions must line up, but the {side} has another index than the data; {REMEDY}")
    return Rows(**pieces | names)


def _is_indexed(piece: Any) -> bool:
    """The index 0, 1, ... of `reset_index` or of a file says nothing of which row is which."""
    return hasattr(piece, "iloc") and not np.array_equal(piece.index, np.arange(len(piece)))


def no_rows(rows: Rows) -> Rows:
    return rows._replace(**{side: getattr(piece, "iloc", piece)[:0] for side, piece in _arrays(rows).items()})


def _join(pieces: Sequence[Any]) -> Any:
    pieces = [piece for piece in pieces if piece.shape[0]] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    if _frames.is_from(pieces[0], "pandas", "DataFrame"):
        from dask.dataframe.dispatch import concat  # It joins categories by value.

        return concat(pieces)
    if hasattr(pieces[0], "tocsr"):
        return sys.modules["scipy.sparse"].vstack(pieces, "csr")
    return np.concatenate(pieces)


def join(partitions: Sequence[Rows]) -> Rows:
    first = partitions[0]
    return first._replace(**{side: _join([getattr(rows, side) for rows in partitions]) for side in _arrays(first)})


def apply(estimator: Estimator, method: str, arguments: dict[str, Any], rows: Rows) -> np.ndarray:
    if estimator.n_jobs is None:  # Dask runs a partition on each of its own threads.
        estimator = copy.copy(estimator).set_params(n_jobs=1)
    return getattr(estimator, method)(rows.data, **arguments | {"base_margin": rows.offset})


def map_rows(estimator: Estimator, method: str, data: Any, arguments: dict[str, Any]) -> Any:
    """A Dask array of the method's results, with a chunk for each partition."""
    import dask.array as da

    offset = arguments.pop("base_margin", None)
    empty = data._meta if hasattr(data, "columns") else np.empty((0, data.shape[1]), data.dtype)
    meta = apply(
        estimator, method, arguments, Rows(empty, offset=offset if isinstance(offset, str | None) else np.empty(0))
    )
    shared = dask.delayed(estimator, traverse=False)
    partitions = split(Rows(data, offset=offset))
    sizes = data.chunks[0] if hasattr(data, "chunks") else [np.nan] * len(partitions)
    results = (dask.delayed(apply)(shared, method, arguments, rows) for rows in partitions)
    blocks = [
        da.from_delayed(result, (size, *meta.shape[1:]), meta=meta) for result, size in zip(results, sizes, strict=True)
    ]
    return da.concatenate(blocks)
