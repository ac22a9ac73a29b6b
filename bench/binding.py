"""Just enough of libstatgrove, through ctypes, to train on arrays and predict."""

from __future__ import annotations

import ctypes as c
import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

BUILD = Path(os.environ.get("SG_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))
LIBRARY = BUILD / "libstatgrove.so"
DTYPES = {"float64": 0, "float32": 1, "int64": 3, "int32": 4}


class Error(c.Structure):
    _fields_ = (("status", c.c_int), ("message", c.c_char * 1024))


class WorkerOptions(c.Structure):
    _fields_ = (
        ("coordinator", c.c_char_p),
        ("key_file", c.c_char_p),
        ("insecure", c.c_bool),
        ("name", c.c_char_p),
        ("n_threads", c.c_int),
        ("memory_bytes", c.c_uint64),
        ("once", c.c_bool),
        ("tables", c.POINTER(c.c_void_p)),
        ("n_tables", c.c_size_t),
        ("part", c.c_char_p),
    )


@functools.cache
def library() -> c.CDLL:
    return c.CDLL(str(LIBRARY))


def call(name: str, *arguments: Any) -> None:
    def convert(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return c.c_void_p(value.ctypes.data)
        if isinstance(value, np.dtype):
            return DTYPES[value.name]
        return value.encode() if isinstance(value, str) else c.c_ssize_t(value) if isinstance(value, int) else value

    error = Error()
    if getattr(library(), name)(*map(convert, arguments), c.byref(error)):
        raise RuntimeError(error.message.decode())


def create(name: str, *arguments: Any) -> c.c_void_p:
    handle = c.c_void_p()
    call(name, *arguments, c.byref(handle))
    return handle


def table(
    x: Any, y: np.ndarray | None = None, categorical: tuple[int, ...] = (), queries: np.ndarray | None = None
) -> c.c_void_p:
    """The arrays are borrowed."""
    if sp.issparse(x):
        parts = (x.indptr, x.indptr.dtype, x.indices, x.indices.dtype, x.data, x.dtype)
        handle = create("sg_table_from_csr", *parts, *x.shape)
    else:
        handle = create("sg_table_from_dense", x, x.dtype, *x.shape, *x.strides)
    if y is not None:
        call("sg_table_set_label_matrix", handle, y, y.dtype, y.size // len(y))
    if queries is not None:
        call("sg_table_set_queries", handle, queries, queries.dtype)
    for column in categorical:
        call("sg_table_set_categorical", handle, column)
    return handle


def train(rows: c.c_void_p | None, settings: dict[str, Any], validation: c.c_void_p | None = None) -> c.c_void_p:
    training = create("sg_training_new")
    for name, value in settings.items():
        call("sg_training_set", training, name, str(value))
    if validation:
        call("sg_training_add_validation", training, "valid", validation)
    model = create("sg_train", training, rows)
    library().sg_training_free(training)
    return model


def predict(model: c.c_void_p, x: Any, threads: int) -> np.ndarray:
    out = np.empty((x.shape[0], library().sg_model_n_outputs(model)))
    rows = table(x)
    call("sg_model_predict", model, rows, threads, out, len(out), None)
    library().sg_table_free(rows)
    return out[:, 0] if out.shape[1] == 1 else out


def work(rows: c.c_void_p, endpoint: str, insecure: bool, part: str, threads: int) -> None:
    """Holds the rows for one job."""
    options = WorkerOptions(
        endpoint.encode(),
        insecure=insecure,
        n_threads=threads,
        once=True,
        tables=c.pointer(rows),
        n_tables=1,
        part=part.encode(),
    )
    worker = create("sg_worker_open", c.byref(options))
    call("sg_worker_run", worker)
    library().sg_worker_close(worker)
