"""A worker in this process. It may hold rows of its own, which never leave it."""

from __future__ import annotations

import ctypes as c
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from . import _structs as structs
from ._library import Owner, array_of, call, create, encode, get
from ._table import Table, as_paths
from ._training import interruptibly
from .errors import InputError


def _table(rows: Any, options: dict[str, Any]) -> Table:
    if isinstance(rows, Table):
        return rows
    if isinstance(rows, tuple) and len(rows) == 2 and not as_paths(rows[0]):
        return Table(rows[0], options, label=rows[1])
    return Table(rows, options)


class Worker(Owner):
    """Joins a coordinator and computes for its jobs. A job with `holders=N` trains on the data of N such workers.

    `data` and each of `validation` is a frame, paths or a pair (X, y). `options` say how to read them, such as
    label="price". `part` names the data: a job's rows are in the order of these names. The other arguments are the
    options of `statgrove worker`.
    """

    def __init__(
        self,
        coordinator: str | None = None,
        data: Any = None,
        validation: Sequence[Any] = (),
        *,
        part: str | None = None,
        name: str | None = None,
        threads: int = 0,
        memory_mb: int = 0,
        once: bool = False,
        key_file: str | os.PathLike[str] | None = None,
        insecure: bool = False,
        scratch: str | os.PathLike[str] | None = None,
        listen: str | None = None,
        advertise: str | None = None,
        **options: Any,
    ) -> None:
        if data is None and (validation or options):
            raise InputError(f"{next(iter(options), 'validation')} is for a worker that holds data, and none is given")
        if not (0 <= threads <= 4096 and 0 <= memory_mb <= 1 << 30):
            raise InputError("threads must be from 0 to 4096, and memory_mb from 0 to 2^30")

        def text(value: Any) -> bytes | None:
            return None if value is None else encode(str(value))

        tables = [] if data is None else [_table(rows, options) for rows in (data, *validation)]
        pointers = array_of(c.c_void_p, (table._as_parameter_ for table in tables))
        dialing = text(coordinator), text(key_file), insecure, text(name)
        own = structs.WorkerOptions(*dialing, threads, memory_mb << 20, once, pointers, len(pointers), text(part))
        host = structs.WorkerHost(text(scratch), text(listen), text(advertise))
        self._lent, self._has_run, self._closing = (tables, own, host), False, threading.RLock()
        self._own(create("sg_worker_open_on", own, host), "sg_worker_close")

    def run(self, watch: Callable[[], None] = lambda: None) -> None:
        """Computes until `stop`, Ctrl-C, or with `once` the end of a job. It waits out the coordinator's restarts.

        `watch` is called ten times a second; an exception from it stops the worker. A worker runs only once.
        """
        if self._has_run:
            raise InputError("the worker has run already: make another")
        self._has_run = True
        try:
            interruptibly(lambda: call("sg_worker_run", self), self.stop, watch)
        finally:
            with self._closing:
                self._finalizer()

    def stop(self) -> None:
        """From any thread: makes the worker give its shards up, and `run` return."""
        with self._closing:
            if self._finalizer.alive:
                get("sg_worker_stop", None, self)
