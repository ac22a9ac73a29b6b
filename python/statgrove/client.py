"""The statistics server's client. docs/reference/stats-api.md says what each call guarantees."""

from __future__ import annotations

import ctypes as c
import functools
import math
import multiprocessing
import operator
import os
import threading
import time
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _exit
from . import _structs as structs
from ._library import array_of, call, create, encode, get
from ._tensor import Tensor, copy, optional, shape_of, take, view
from .errors import DeadlineError, InputError, ResourceError, StatgroveError, StatgroveWarning
from .stats import Metric, Sketch, Stats, stats_from_c, stats_to_c

OUTCOMES = ("applied", "stale", "repeated")
WAIT_SLICE_S = 0.25  # Python sees Ctrl-C between two calls.


class Handle(NamedTuple):
    """Names an accumulator or a parameter. Where a call takes several, no name stands for the whole container."""

    kind: str  # scalar, tensor, quantile, metric, param; or any, in a pattern.
    name: str | None = None
    container: str = ""


class AddResult(NamedTuple):
    outcome: str  # applied, stale or repeated.
    stamp: int  # The accumulator's.


class PushReport(NamedTuple):
    n_applied: int
    n_stale: int
    n_repeated: int
    n_failed: int
    stamp: int  # The one that the last stale push met.


Contents = Stats | Sketch | Metric


class Summary:
    """An accumulator or a parameter at some moment. What its kind does not have is None."""

    def __init__(self, batch: structs.Summaries, index: int) -> None:
        self._batch = batch  # It owns the memory.
        self._item = item = batch.items[index]
        names = (item.handle.name.decode(), (item.handle.container or b"").decode())
        self.handle = Handle(structs.KINDS[item.handle.kind], *names)
        self.stamp: int = item.stamp
        self.next_stamp: int | None = item.next_stamp if item.is_flushed else None
        self.n_updates: int = item.n_updates
        self.n_slots: int = item.n_slots
        self.memory_bytes: int = item.memory_bytes
        self.repeated: bool = batch.repeated
        self.shards, self.kept_stamps = copy(item.shards), copy(item.kept_stamps)
        self.boundaries = copy(item.boundaries) if item.has_boundaries else None
        self.sketch: Sketch | None = self._lend(Sketch, item.sketch)
        self.metric: Metric | None = self._lend(Metric, item.metric)

    def _lend(self, kind: type[Sketch | Metric], address: int | None) -> Any:
        if not address:
            return None
        lent = kind.__new__(kind)
        vars(lent).update(_as_parameter_=c.c_void_p(address), _batch=self._batch)
        return lent

    @functools.cached_property
    def stats(self) -> Stats | None:
        return stats_from_c(self._item.stats) if self._item.stats.gradients.shape.rank else None

    @functools.cached_property
    def value(self) -> np.ndarray | None:
        """A parameter's array, or a metric's value."""
        if self.metric:
            return self.metric.value()
        return copy(self._item.value) if self.handle.kind == "param" else None

    def __repr__(self) -> str:
        return f"<Summary of {self.handle} at stamp {self.stamp}, {self.n_updates} updates>"


def _text(value: str | os.PathLike[str] | None) -> bytes | None:
    return None if value is None else encode(os.fspath(value))


def _integer(value: int, bits: int = 63, signed: bool = True) -> int:
    """ctypes would wrap it silently."""
    if not (-(2**bits) if signed else 0) <= operator.index(value) < 2**bits:
        raise InputError(f"{value} is out of range")
    return int(value)


def _handle(handle: Handle) -> structs.Handle:
    if handle.kind not in structs.KINDS:
        raise InputError(f"the kind must be one of {', '.join(structs.KINDS)}, not {handle.kind!r}")
    return structs.Handle(structs.KINDS.index(handle.kind), _text(handle.container), _text(handle.name))


def _handles(handles: Handle | Iterable[Handle]) -> tuple[Any, int]:
    array = array_of(structs.Handle, map(_handle, [handles] if isinstance(handles, Handle) else handles))
    return array, len(array)


def _param(name: str | Handle) -> structs.Handle:
    return _handle(Handle("param", name) if isinstance(name, str) else name)


def _published(name: str | Handle, accumulators: Sequence[Handle]) -> structs.Handle:
    """A parameter that has only a name goes in the accumulators' container."""
    if not isinstance(name, str):
        return _handle(name)
    containers = {handle.container or "" for handle in accumulators} or {""}
    if len(containers) > 1:
        raise InputError(f"the accumulators are in several containers, so name {name!r} with a Handle")
    return _handle(Handle("param", name, *containers))


def _contents(handle: Handle, contents: Contents) -> structs.Contents:
    if isinstance(contents, Sketch):
        return structs.Contents(_handle(handle), sketch=contents._as_parameter_)
    if isinstance(contents, Metric):
        return structs.Contents(_handle(handle), metric=contents._as_parameter_)
    return structs.Contents(_handle(handle), c.pointer(stats_to_c(Stats(*contents))))


def _add(stamp: int, contents: Mapping[Handle, Contents], shards: Sequence[int]) -> structs.Add:
    items = array_of(structs.Contents, (_contents(*pair) for pair in contents.items()))
    numbers = array_of(c.c_uint32, (_integer(shard, 32, signed=False) for shard in shards))
    return structs.Add(_integer(stamp), items, len(items), numbers, len(numbers))


class Client:
    """A connection to a coordinator's accumulators and parameters. Threads that share one take turns.

    For a group, `coordinator` lists all its endpoints, as "A,B", and the client follows the leader.
    Each write counts once, through any resend or restart. Close the client, or use `with`, to wait for its pushes.
    One that is left open is closed when it is collected or its process ends; if that fails, the process exits with 1.
    """

    def __init__(
        self,
        coordinator: str | None = None,
        *,
        key_file: str | os.PathLike[str] | None = None,
        insecure: bool = False,
        timeout: float = 0,
        window: int = 0,
        window_bytes: int = 0,
    ) -> None:
        options = structs.ClientOptions(_text(coordinator), _text(key_file), insecure, timeout, window, window_bytes)
        self._adopt(create("sg_client_open", options), must_pipeline=bool(window or window_bytes))

    @classmethod
    def local(cls) -> Client:
        """Accumulators in this process's memory, with no server."""
        return cls.__new__(cls)._adopt(create("sg_client_open_local"))

    def _adopt(self, pointer: c.c_void_p, must_pipeline: bool = False) -> Client:
        self._pointer, self._lock, self._pid = pointer, threading.Lock(), os.getpid()
        self._must_pipeline, self._is_in_with = must_pipeline, False
        closer: Any = weakref.finalize(self, _close_in, self._pid, pointer)
        closer.atexit = False
        self._closer, self._is_open = closer, True
        _exit.open_clients.add(self)
        return self

    def _call(self, name: str, *arguments: Any) -> None:
        if os.getpid() != self._pid:
            raise InputError("a client does not survive a fork: open another in this process")
        with self._lock:
            if not self._is_open:
                raise InputError("the client is closed")
            if name == "close":
                self._is_open = False
                self._closer.detach()
            call(f"sg_client_{name}", self._pointer, *arguments)

    def _read(self, name: str, *arguments: Any) -> list[Summary]:
        batch = structs.Summaries()
        try:
            self._call(name, *arguments, batch)
        finally:  # A wait gives its entry even when it fails.
            weakref.finalize(batch, get, "sg_summaries_release", None, structs.Summaries.from_buffer_copy(batch))
        return [Summary(batch, i) for i in range(batch.count)]

    def close(self) -> None:
        """Waits until every push is durable, and raises if one failed or was stale, unless `sync` has reported it."""
        if self._is_open:
            self._call("close")

    def __enter__(self) -> Client:
        self._is_in_with = True
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def share(self) -> Client:
        """Another client of the same accumulators, so that another thread need not take turns."""
        pointer = c.c_void_p()
        self._call("share", c.byref(pointer))
        return Client.__new__(Client)._adopt(pointer, self._must_pipeline)

    def create(
        self,
        kind: str,
        name: str,
        *,
        container: str = "",
        stamp: int = 0,
        history: int = 0,
        gradient_shape: tuple[int, ...] = (),
        hessian_shape: tuple[int, ...] = (),
        fraction_bits: int = 0,
        epsilon: float = 0,
        num_quantiles: int = 0,
        generate_quantiles: bool = False,
        metric: Metric | None = None,
    ) -> Handle:
        """Makes an accumulator, unless it exists. It is an error if that one has other settings."""
        handle = Handle(kind, name, container)
        settings = structs.AccumulatorSettings(
            _integer(stamp),
            history,
            shape_of(gradient_shape),
            shape_of(hessian_shape),
            fraction_bits,
            epsilon,
            num_quantiles,
            generate_quantiles,
            metric._as_parameter_ if metric else None,
        )
        self._call("create", _handle(handle), settings, None)
        return handle

    def is_initialized(self, handle: Handle) -> bool:
        found = c.c_bool()
        self._call("is_initialized", _handle(handle), c.byref(found))
        return found.value

    def add(self, stamp: int, contents: Mapping[Handle, Contents], shards: Sequence[int] = ()) -> list[AddResult]:
        """Returns when the add is durable, with a result for each accumulator."""
        results = (structs.AddResult * len(contents))()
        self._call("add", _add(stamp, contents, shards), results)
        return [AddResult(OUTCOMES[result.outcome], result.stamp) for result in results]

    def push(self, stamp: int, contents: Mapping[Handle, Contents], shards: Sequence[int] = ()) -> None:
        """An add that does not wait. `sync` reports on it."""
        self._call("push", _add(stamp, contents, shards))
        if not (self._is_in_with or self._must_pipeline) and multiprocessing.current_process().daemon:
            self._await_push()

    def _await_push(self) -> None:
        """A daemonic process, such as a Pool's worker, is killed at its end, with no chance to close anything."""
        report = structs.PushReport()
        try:
            self._call("drain", report)
        except DeadlineError as error:  # From a push, that would mean that it was not sent.
            raise ResourceError(f"the push is on its way, and may or may not count: {error}") from None
        if report.n_failed:
            self.sync()
        if report.n_stale:
            warnings.warn("a push was dropped as stale; sync() counts such pushes", StatgroveWarning, stacklevel=3)

    def sync(self) -> PushReport:
        report = structs.PushReport()
        self._call("sync", report)
        return PushReport(*(getattr(report, name) for name in PushReport._fields))

    def flush(
        self,
        handles: Handle | Iterable[Handle],
        stamp: int,
        next_stamp: int,
        *,
        params: Mapping[Any, ArrayLike] | None = None,
        may_repeat: bool = False,
        keeps_boundaries: bool = False,
        rewind: bool = False,
    ) -> list[Summary]:
        """Returns the contents, empties the accumulators, moves their stamps and puts `params`, all in one step.

        It fails if the sums may lack one of this client's pushes, until `sync` has reported that.
        """
        listed = [handles] if isinstance(handles, Handle) else list(handles)
        puts = [
            structs.Contents(_published(name, listed), value=optional(value)) for name, value in (params or {}).items()
        ]
        members = (*_handles(listed), array_of(structs.Contents, puts), len(puts), may_repeat, keeps_boundaries)
        flush = structs.Flush(_integer(stamp), _integer(next_stamp), *members)
        return self._read("flush_and_rewind" if rewind else "flush", flush)

    def serialize(self, handles: Handle | Iterable[Handle]) -> list[Summary]:
        """Reads the present contents, all at one moment."""
        return self._read("serialize", *_handles(handles))

    def deserialize(self, summaries: Sequence[Summary]) -> None:
        """Puts back what `serialize` read, from this server or another."""
        self._call("deserialize", array_of(structs.Summary, (summary._item for summary in summaries)), len(summaries))

    def history(self, handles: Handle | Iterable[Handle], stamp: int) -> list[Summary]:
        """What the flush of that stamp returned."""
        return self._read("history", *_handles(handles), _integer(stamp))

    def reset(self, handles: Handle | Iterable[Handle]) -> None:
        self._call("reset", *_handles(handles))

    def get_buckets(self, handle: Handle, stamp: int) -> np.ndarray | None:
        """The boundaries of the last flush, if there are any and the stamp is current."""
        ready, boundaries = c.c_bool(), Tensor()
        self._call("get_buckets", _handle(handle), _integer(stamp), c.byref(ready), boundaries)
        found = take(boundaries)
        return found if ready else None

    def entries(self, pattern: Handle | None = None) -> list[Summary]:
        """Lists accumulators and parameters, without their contents."""
        return self._read("list", _handle(pattern) if pattern else None)

    def delete(self, handle: Handle) -> int:
        count = c.c_size_t()
        self._call("delete", _handle(handle), c.byref(count))
        return count.value

    def put(self, name: str | Handle, stamp: int, value: ArrayLike, *, rewind: bool = False) -> None:
        """Creates or replaces a parameter. Only with `rewind` may its stamp go back."""
        self._call("rewind" if rewind else "put", _param(name), _integer(stamp), view(value))

    def get(self, name: str | Handle) -> tuple[int, np.ndarray]:
        """A parameter's stamp and value."""
        stamp, value = c.c_int64(), Tensor()
        self._call("get", _param(name), c.byref(stamp), value)
        return stamp.value, take(value)

    def wait(
        self,
        name: str | Handle,
        stamp: int,
        *,
        other: bool = False,
        updates: int | None = None,
        shards: int | None = None,
        timeout: float = math.inf,
    ) -> Summary:
        """Waits for this stamp or a higher one; for any `other`; or for so many `updates` or `shards` under it.

        With no `timeout`, it still ends when the coordinator gives no answer for the client's.
        """
        chosen = [i for i, given in enumerate((other, updates is not None, shards is not None), 1) if given]
        if len(chosen) > 1:
            raise InputError("wait for only one of other, updates and shards")
        wait = structs.Wait(_param(name), sum(chosen), _integer(stamp), _integer(updates or shards or 0, signed=False))
        deadline = time.monotonic() + timeout
        left = timeout
        while True:
            wait.timeout_s = min(max(left, 0), WAIT_SLICE_S)
            try:
                return self._read("wait", wait)[0]
            except DeadlineError:
                left = deadline - time.monotonic()
                if not left > 0 or (left == math.inf and self._has_timed_out()):
                    raise

    def _has_timed_out(self) -> bool:
        with self._lock:
            return self._is_open and bool(get("sg_client_has_timed_out", c.c_bool, self._pointer))


def _close_in(pid: int, pointer: c.c_void_p) -> None:
    """A forked child has a copy of the client, but not of its sockets."""
    if os.getpid() == pid:
        try:
            call("sg_client_close", pointer)
        except StatgroveError as error:
            _exit.report(error)
