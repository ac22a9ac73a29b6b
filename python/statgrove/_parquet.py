"""The library's Parquet provider. pyarrow is imported only when a Parquet file turns up."""

from __future__ import annotations

import ctypes as c
import os
import sys
from collections.abc import Callable
from typing import Any

from ._library import PACKAGE, Error

EINVAL, ECORRUPT = 1, 5
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class File(c.Structure):
    """sg_parquet_file"""

    _fields_ = (("bytes", c.c_void_p), ("size", c.c_size_t), ("partitions", c.c_char_p))


Sink = c.CFUNCTYPE(None, c.c_void_p, c.c_uint64, c.c_uint64)
List = c.CFUNCTYPE(c.c_int, c.POINTER(File), Sink, c.c_void_p, c.POINTER(Error))
Read = c.CFUNCTYPE(c.c_int, c.POINTER(File), c.c_uint64, c.c_uint64, c.POINTER(c.c_bool), c.c_void_p, c.POINTER(Error))


class Provider(c.Structure):
    """sg_parquet_provider"""

    _fields_ = (("list", List), ("read", Read))


def _open(file: File) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Older writers' timestamps reach further than nanoseconds do.
    return pq.ParquetFile(
        pa.BufferReader(pa.foreign_buffer(file.bytes, file.size)), pre_buffer=False, coerce_int96_timestamp_unit="us"
    )


def _groups(metadata: Any) -> list[tuple[int, int, int]]:
    """The index, first byte and rows of each row group that has any."""
    found = []
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        if group.num_rows:
            first = group.column(0)
            start = min(first.dictionary_page_offset or first.data_page_offset, first.data_page_offset)
            found.append((index, start, group.num_rows))
    return found


def _partitions(file: File) -> dict[str, str | None]:
    from urllib.parse import unquote

    pairs = (folder.split("=", 1) for folder in os.fsdecode(file.partitions).split("/") if folder)
    return {unquote(name): None if value == HIVE_NULL else unquote(value) for name, value in pairs}


def _refuse_concatenation(file: File, metadata: Any) -> None:
    """Of files that were joined end to end, the last one's footer would point at the first one's rows."""
    groups = _groups(metadata)
    end = 0
    if groups:
        index, end, _ = groups[-1]
        last = metadata.row_group(index)
        end += sum(last.column(i).total_compressed_size for i in range(last.num_columns))
    if end < file.size and b"PAR1PAR1" in c.string_at(file.bytes + end, min(file.size - end, 1 << 26)):
        raise ValueError("it is several files joined end to end; give them separately")


def _list(file: File, sink: Callable[[int, int, int], None], context: int) -> None:
    metadata = _open(file).metadata
    _refuse_concatenation(file, metadata)
    for _, start, n_rows in _groups(metadata):
        sink(context, start, n_rows)


def _read(file: File, begin: int, end: int, wanted: Any, out: int) -> None:
    import pyarrow as pa

    from ._columns import is_period, period_starts

    parquet = _open(file)
    stored = parquet.schema_arrow.names
    partitions = {name: value for name, value in _partitions(file).items() if name not in stored}
    names = [*stored, *partitions]
    needed = {name for i, name in enumerate(names) if not wanted or wanted[i]}
    groups = [group for group in (_groups(parquet.metadata) if end else ()) if begin <= group[1] < end]
    n_rows = sum(group[2] for group in groups)
    # The library's own threads each take a run of row groups.
    rows = parquet.read_row_groups(
        [group[0] for group in groups], [name for name in stored if name in needed], use_threads=False
    )
    absent = pa.nulls(n_rows)

    def column(name: str) -> Any:
        if name not in needed or stored.count(name) > 1:
            return absent
        if name in partitions:
            return pa.repeat(pa.scalar(partitions[name], pa.string()), n_rows)
        return period_starts(rows.field(name), rows[name]) if is_period(rows.field(name)) else rows[name]

    # A column with no name is left out, as pandas' index is in a CSV file.
    shown = ["" if name.startswith("__index_level_") else name for name in names]
    metadata = None if end else parquet.schema_arrow.metadata  # The library notes it once, with the columns.
    pa.Table.from_arrays([column(name) for name in names], shown, metadata=metadata).to_reader()._export_to_c(out)


def _guarded(action: Callable[..., None]) -> Callable[..., int]:
    def run(file: Any, *arguments: Any) -> int:
        error = arguments[-1].contents
        try:
            action(file.contents, *arguments[:-1])
        except BaseException as cause:  # It cannot pass through C.
            lacking = isinstance(cause, ImportError)
            text = "it needs pyarrow: pip install pyarrow" if lacking else " ".join(str(cause).split()) or repr(cause)
            error.status = EINVAL if lacking else ECORRUPT
            error.message = "".join(filter(str.isprintable, text)).encode(errors="replace")[:800]
            return error.status
        return 0

    return run


PROVIDER = Provider(List(_guarded(_list)), Read(_guarded(_read)))


def register(library: c.CDLL) -> None:
    library.sg_parquet_set_provider(c.byref(PROVIDER))


def worker_program() -> str:
    """A program for --workers that has this provider too."""
    os.environ["SG_PYTHON"] = sys.executable
    return os.path.join(PACKAGE, "worker.sh")
