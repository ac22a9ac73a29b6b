"""A monotone constraint on categories needs their order, which the library takes as the option `ordered`."""

from __future__ import annotations

import glob
from collections.abc import Sequence
from typing import Any

from . import _frames
from ._columns import as_arrow_array, is_from


def _first_row_of_parquet(path: str) -> Any:
    """It comes with all of its columns' categories. None for other files: their types hold no order."""
    import pyarrow as pa
    import pyarrow.dataset

    try:
        return pyarrow.dataset.dataset(min(glob.glob(path), default=path), format="parquet").head(1)
    except (pa.ArrowException, OSError):
        return None


def _levels(frame: Any, position: int) -> list[str]:
    """From least to greatest; none unless the column's type has an order."""
    import pyarrow as pa

    if is_from(frame, "pandas", "DataFrame"):
        column = as_arrow_array(frame.iloc[:1, position])
    elif is_from(frame, "polars", "DataFrame"):
        kind = frame.dtypes[position]
        return kind.categories.to_list() if is_from(kind, "polars", "Enum") else []
    else:
        column = frame.column(position)
    if not pa.types.is_dictionary(column.type) or not column.type.ordered:
        return []
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return column.dictionary.cast(pa.string()).to_pylist()


def orders(data: Any, paths: list[str] | None, constraints: Sequence[str]) -> list[str]:
    """COLUMN=LEAST,...,GREATEST for each of the constraints, FEATURE=SIGN, that is on ordered categories."""
    frame = _first_row_of_parquet(paths[0]) if paths else data
    names = _frames.column_names(frame)
    if names is None and not is_from(frame, "pandas", "DataFrame"):
        return []
    constrained, found = {item.rpartition("=")[0].casefold() for item in constraints}, []
    for position, name in enumerate(names or (f"f{i}" for i in range(frame.shape[1]))):
        if name.casefold() in constrained and (levels := _levels(frame, position)):
            quoted = ",".join('"' + level.replace('"', '""') + '"' for level in levels)
            found.append(f"{name if names and '=' not in name else position}={quoted}")
    return found
