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
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _embeddings, _exit, _pickling
from . import _structs as structs
from ._library import array_of, call, create, encode, get
from ._tensor import Tensor, copy, dims_of, integers, optional, shape_of, take, view
from .embeddings import Rows, Table
from .errors import DeadlineError, InputError, InputTypeError, ResourceError, StatgroveError, StatgroveWarning
from .stats import Metric, Sketch, Stats, stats_from_c, stats_to_c

OUTCOMES = ("applied", "stale", "repeated")
MAX_SHARDS = 2**20
WAIT_SLICE_S = 0.25  # Python sees Ctrl-C between two calls.


class Handle(NamedTuple):
    """Names an accumulator or a parameter. Where a call takes several, no name stands for the whole container.

    A plain name does in place of a handle, for an entry in the container that has no name.
    """

    kind: str  # scalar, tensor, quantile, metric, param, embedding, dense; or any, in a pattern.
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


class Usage(NamedTuple):
    n_entries: int
    memory_bytes: int
    limit_bytes: int | None


Contents: TypeAlias = Stats | Sketch | Metric | Rows | np.ndarray
Name = str | Handle
Ids: TypeAlias = ArrayLike | Set[int] | None
Result = TypeVar("Result")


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
        self.merged_early: bool = item.merged_early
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
    def settings(self) -> dict[str, Any]:
        """The keywords of `create` that make one like it, without the stamp. A parameter has none."""
        given = self._item.settings
        if self.table:
            size = {"shape": self.table.shape} if self.handle.kind == "dense" else {"width": self.table.shape[0]}
            return {"history": given.history, **size, **self.table.settings}
        keyed = {"gradient_shape": dims_of(given.gradient_shape), "hessian_shape": dims_of(given.hessian_shape)}
        by_kind = {
            "scalar": {"fraction_bits": given.fraction_bits},
            "tensor": {**keyed, "fraction_bits": given.fraction_bits},
            "quantile": {name: getattr(given, name) for name in ("epsilon", "num_quantiles", "generate_quantiles")},
            "metric": {"metric": self.metric},
        }
        return {"history": given.history, **by_kind[self.handle.kind]} if self.handle.kind in by_kind else {}

    @functools.cached_property
    def stats(self) -> Stats | None:
        return stats_from_c(self._item.stats) if self._item.stats.gradients.shape.rank else None

    @functools.cached_property
    def table(self) -> Table | None:
        """An embedding's or a dense parameter's settings, rows and state."""
        return _embeddings.unpack(self._item) if self.handle.kind in _embeddings.KINDS else None

    @functools.cached_property
    def value(self) -> np.ndarray | None:
        """A parameter's array, or a metric's value."""
        if self.handle.kind == "dense" and self.table:
            return self.table.values
        if self.metric:
            return self.metric.value()
        return copy(self._item.value) if self.handle.kind == "param" else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_summary, (_pickling.members_of(self._item, [self.sketch, self.metric]), self.repeated)

    def __repr__(self) -> str:
        return f"<Summary of {self.handle} at stamp {self.stamp}, {self.n_updates} updates>"


def _unpickle_summary(members: dict[str, Any], repeated: bool) -> Summary:
    batch = structs.Summaries(count=1, repeated=repeated)
    batch.owners = []
    batch.items = c.pointer(_pickling.structure_of(structs.Summary, members, batch.owners))
    return Summary(batch, 0)


def _text(value: str | os.PathLike[str] | None) -> bytes | None:
    return None if value is None else encode(os.fspath(value))


def _integer(value: int, bits: int = 63, signed: bool = True) -> int:
    """ctypes would wrap it silently."""
    if not (-(2**bits) if signed else 0) <= operator.index(value) < 2**bits:
        raise InputError(f"{value} is out of range")
    return int(value)


def _named(name: Name, kind: str = "any") -> Handle:
    if not isinstance(name, (str, Handle)):
        raise InputTypeError(f"expected a name or a Handle, not {type(name).__name__}")
    return Handle(kind, name) if isinstance(name, str) else name


def _listed(names: Name | Iterable[Name]) -> list[Handle]:
    return [_named(name) for name in ([names] if isinstance(names, (str, Handle)) else names)]


def _handle(name: Name, kind: str = "any") -> structs.Handle:
    handle = _named(name, kind)
    if handle.kind not in structs.KINDS:
        raise InputError(f"the kind must be one of {', '.join(structs.KINDS)}, not {handle.kind!r}")
    return structs.Handle(structs.KINDS.index(handle.kind), _text(handle.container), _text(handle.name))


def _handles(names: Name | Iterable[Name]) -> tuple[Any, int]:
    array = array_of(structs.Handle, map(_handle, _listed(names)))
    return array, len(array)


def _ids(ids: Ids) -> Any:
    return None if ids is None else optional(integers(ids, "keys and partitions"))


def _selection(keys: Ids, partitions: Ids) -> structs.KeySelection | None:
    return None if keys is None and partitions is None else structs.KeySelection(_ids(partitions), _ids(keys))


def _shards(shards: Iterable[int]) -> Any:
    return array_of(c.c_uint32, (_integer(shard, 32, signed=False) for shard in shards))


def _lease(name: Name, stamp: int, n_shards: int, seconds: float) -> structs.Lease:
    if not seconds > 0:
        raise InputError("a lease must last more than 0 seconds")
    return structs.Lease(_handle(name), _integer(stamp), _integer(n_shards, 32, signed=False), seconds)


def _published(name: Name, accumulators: Sequence[Handle]) -> structs.Handle:
    """A parameter that has only a name goes in the accumulators' container."""
    if not isinstance(name, str):
        return _handle(name)
    containers = {handle.container or "" for handle in accumulators} or {""}
    if len(containers) > 1:
        raise InputError(f"the accumulators are in several containers, so name {name!r} with a Handle")
    return _handle(Handle("param", name, *containers))


def _rows_handle(name: Name, contents: Any) -> structs.Handle:
    handle = _named(name, _embeddings.kind_of(contents))
    if handle.kind not in _embeddings.KINDS:
        raise InputTypeError(f"that is for an embedding or a dense parameter, not for the kind {handle.kind!r}")
    return _handle(handle)


def _contents(name: Name, contents: Contents) -> structs.Contents:
    if isinstance(contents, Sketch):
        return structs.Contents(_handle(name, "quantile"), sketch=contents._as_parameter_)
    if isinstance(contents, Metric):
        return structs.Contents(_handle(name, "metric"), metric=contents._as_parameter_)
    kind = _named(name).kind
    # A plain tuple of several columns is taken for Stats.
    is_stats = isinstance(contents, tuple) or kind in ("scalar", "tensor")
    if not is_stats or isinstance(contents, (Rows, np.ndarray)) or kind in _embeddings.KINDS:
        gradients = stats_to_c(contents) if isinstance(contents, Stats) else _embeddings.gradients_to_c(contents)
        return structs.Contents(_rows_handle(name, contents), c.pointer(gradients))
    rows = stats_to_c(Stats(*contents))
    return structs.Contents(_handle(name, "tensor" if rows.gradients.shape.rank > 1 else "scalar"), c.pointer(rows))


def _add(stamp: int, contents: Mapping[Any, Contents], shards: Sequence[int]) -> structs.Add:
    items, numbers = array_of(structs.Contents, (_contents(*pair) for pair in contents.items())), _shards(shards)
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
        epsilon: float | None = None,
        num_quantiles: int = 0,
        generate_quantiles: bool = False,
        metric: Metric | None = None,
        exist_ok: bool = True,
        **update: Any,
    ) -> Handle:
        """Makes an accumulator, unless it exists. It is an error if that one has other settings.

        An embedding takes `width`, and a dense parameter `shape`; either may come from `value`, the Rows or the
        array that it starts with. Both take `rule`, `learning_rate` and the others in docs/reference/embeddings.md.

        With `exist_ok=False` it is an error in any case, so that of several who try, one succeeds.
        """
        handle = Handle(kind, name, container)
        is_new = c.c_bool()
        if kind in _embeddings.KINDS:
            if gradient_shape or hessian_shape or fraction_bits or num_quantiles or generate_quantiles or metric:
                raise InputError(f"some of the keywords are for accumulators, not for the kind {kind!r}")
            made = _embeddings.settings_to_c(kind, **update, epsilon=epsilon)
            made.stamp, made.history = _integer(stamp), history
            with _embeddings.wording():
                self._call("create_embedding", _handle(handle), made, c.byref(is_new))
        elif update:
            raise InputTypeError(f"the kind {kind!r} takes no keyword {next(iter(update))!r}")
        else:
            settings = structs.AccumulatorSettings(
                _integer(stamp),
                history,
                shape_of(gradient_shape),
                shape_of(hessian_shape),
                fraction_bits,
                epsilon or 0,
                num_quantiles,
                generate_quantiles,
                metric._as_parameter_ if metric else None,
            )
            self._call("create", _handle(handle), settings, c.byref(is_new))
        if not (is_new or exist_ok):
            raise InputError(f"the {kind} entry {name!r} exists already")
        return handle

    def is_initialized(self, handle: Name) -> bool:
        found = c.c_bool()
        self._call("is_initialized", _handle(handle), c.byref(found))
        return found.value

    def add(self, stamp: int, contents: Mapping[Any, Contents], shards: Sequence[int] = ()) -> list[AddResult]:
        """Returns when the add is durable, with a result for each accumulator."""
        results = (structs.AddResult * len(contents))()
        self._call("add", _add(stamp, contents, shards), results)
        return [AddResult(OUTCOMES[result.outcome], result.stamp) for result in results]

    def push(self, stamp: int, contents: Mapping[Any, Contents], shards: Sequence[int] = ()) -> None:
        """An add that does not wait. `sync` reports on it."""
        self._call("push", _add(stamp, contents, shards))
        if not (self._is_in_with or self._must_pipeline) and multiprocessing.current_process().daemon:
            self._await_push()

    def _await_push(self) -> None:
        """A daemonic process, such as a Pool's worker, is killed at its end, with no chance to close anything."""
        try:
            report = self.drain()
        except DeadlineError as error:  # From a push, that would mean that it was not sent.
            raise ResourceError(f"the push is on its way, and may or may not count: {error}") from None
        if report.n_failed:
            self.sync()
        if report.n_stale:
            warnings.warn("a push was dropped as stale; sync() counts such pushes", StatgroveWarning, stacklevel=3)

    def _report(self, name: str) -> PushReport:
        report = structs.PushReport()
        self._call(name, report)
        return PushReport(*(getattr(report, field) for field in PushReport._fields))

    def sync(self) -> PushReport:
        """Waits until the pushes are durable. Reports on those since the last sync, and raises their first error."""
        return self._report("sync")

    def drain(self) -> PushReport:
        """Waits likewise, but leaves the report and its errors for the next sync."""
        return self._report("drain")

    def flush(
        self,
        handles: Name | Iterable[Name],
        stamp: int,
        next_stamp: int,
        *,
        params: Mapping[Any, ArrayLike] | None = None,
        may_repeat: bool = False,
        keeps_boundaries: bool = False,
        rewind: bool = False,
        if_updates: int | Sequence[int] | None = None,
    ) -> list[Summary]:
        """Returns the contents, empties the accumulators, moves their stamps and puts `params`, all in one step.

        It fails if the sums may lack one of this client's pushes, until `sync` has reported that. With
        `if_updates`, one count or one for each handle, it fails as stale unless they have so many updates.
        """
        listed = _listed(handles)
        puts = [
            structs.Contents(_published(name, listed), value=optional(value)) for name, value in (params or {}).items()
        ]
        members = (*_handles(listed), array_of(structs.Contents, puts), len(puts), may_repeat, keeps_boundaries)
        flush = structs.Flush(_integer(stamp), _integer(next_stamp), *members)
        if if_updates is None:
            return self._read("flush_and_rewind" if rewind else "flush", flush)
        counts = list(if_updates) if isinstance(if_updates, Iterable) else [if_updates] * len(listed)
        if rewind or len(counts) != len(listed):
            raise InputError("if_updates takes one count, or one for each handle, and does not go with rewind")
        return self._read("flush_if", flush, array_of(c.c_uint64, (_integer(n, signed=False) for n in counts)))

    def serialize(self, handles: Name | Iterable[Name], *, keys: Ids = None, partitions: Ids = None) -> list[Summary]:
        """Reads the present contents, all at one moment; or only the rows of those feature ids and partitions."""
        return self._read("serialize_keys", *_handles(handles), _selection(keys, partitions))

    def deserialize(self, summaries: Sequence[Summary]) -> None:
        """Puts back what `serialize` read, from this server or another."""
        self._call("deserialize", array_of(structs.Summary, (summary._item for summary in summaries)), len(summaries))

    def history(
        self,
        handles: Name | Iterable[Name],
        stamp: int,
        *,
        keys: Ids = None,
        partitions: Ids = None,
    ) -> list[Summary]:
        """What the flush of that stamp returned, or some of its rows."""
        return self._read("history_keys", *_handles(handles), _integer(stamp), _selection(keys, partitions))

    def reset(self, handles: Name | Iterable[Name]) -> None:
        self._call("reset", *_handles(handles))

    def get_buckets(self, handle: Name, stamp: int) -> np.ndarray | None:
        """The boundaries of the last flush, if there are any and the stamp is current."""
        ready, boundaries = c.c_bool(), Tensor()
        self._call("get_buckets", _handle(handle, "quantile"), _integer(stamp), c.byref(ready), boundaries)
        found = take(boundaries)
        return found if ready else None

    def entries(self, pattern: Name | None = None) -> list[Summary]:
        """Lists accumulators and parameters, without their contents."""
        return self._read("list", None if pattern is None else _handle(pattern))

    def delete(self, handle: Name) -> int:
        count = c.c_size_t()
        self._call("delete", _handle(handle), c.byref(count))
        return count.value

    def limit_memory(self, container: str, limit_bytes: int | None) -> None:
        """Refuses writes that would take the container's entries past so much memory. None removes the limit."""
        if limit_bytes is not None and limit_bytes < 1:
            raise InputError("a limit is at least 1 byte; None removes it")
        self._call("limit_memory", _text(container), _integer(limit_bytes or 0))

    def usage(self, container: str = "") -> Usage:
        """What the container holds, and its limit."""
        found = structs.ContainerUsage()
        self._call("usage", _text(container), found)
        return Usage(found.n_entries, found.memory_bytes, found.limit_bytes or None)

    def put(self, name: Name, stamp: int, value: ArrayLike | Rows, *, rewind: bool = False) -> None:
        """Creates or replaces a parameter. Only with `rewind` may its stamp go back.

        Of an embedding or a dense parameter it replaces all values, and the rule starts afresh.
        """
        if not isinstance(value, Rows) and _named(name).kind not in _embeddings.KINDS:
            try:
                self._call("rewind" if rewind else "put", _handle(name, "param"), _integer(stamp), view(value))
                return
            except InputTypeError:
                if not (isinstance(name, str) and self.is_initialized(Handle("dense", name))):
                    raise
        self._call(
            "put_rows", _rows_handle(name, value), _integer(stamp), *_embeddings.values_to_c(value), bool(rewind)
        )

    def put_if_absent(self, name: Name, stamp: int, value: ArrayLike) -> bool:
        """Puts a parameter unless it exists, and says whether it did."""
        was_put = c.c_bool()
        self._call("put_if_absent", _handle(name, "param"), _integer(stamp), view(value), c.byref(was_put))
        return was_put.value

    def compare_and_set(self, name: Name, expected_stamp: int, stamp: int, value: ArrayLike) -> bool:
        """Puts a parameter under a later stamp if it has the expected one, and says whether it did."""
        was_put, stamps = c.c_bool(), (_integer(expected_stamp), _integer(stamp))
        self._call("compare_and_set", _handle(name, "param"), *stamps, view(value), c.byref(was_put))
        return was_put.value

    def _resolve(self, name: Name, has_keys: bool) -> Handle:
        """The entry that `get` means: the name's parameter, unless there are keys; or else its one entry."""
        handle = _named(name)
        if handle.kind != "any" or handle.name is None:
            return handle
        kinds = [entry.handle.kind for entry in self.entries(handle)]
        others = [kind for kind in kinds if kind != "param"]
        if not others or ("param" in kinds and not has_keys):
            return handle._replace(kind="param")
        if len(others) > 1:
            raise InputError(f"{handle.name!r} has the kinds {' and '.join(others)}; name one with a Handle")
        return handle._replace(kind=others[0])

    def get(
        self,
        name: Name,
        *,
        keys: Ids = None,
        partitions: Ids = None,
        stamp: int | None = None,
        timeout: float = math.inf,
    ) -> tuple[int, Any]:
        """The stamp, and a parameter's value or an accumulator's contents: Stats, a Sketch or a Metric.

        An embedding gives an array with a row for each of `keys`; without them, all its Rows. For an accumulator,
        `keys` and `partitions` are as for `serialize`. With `stamp`, it first waits for that or a higher one.
        """
        has_keys = keys is not None or partitions is not None
        kind = _named(name).kind
        # The likeliest kind is tried first, so that a name costs no more than a handle.
        if partitions is None and (kind == "dense" or (kind in ("any", "embedding") and has_keys)):
            try:
                likeliest = _named(name)._replace(kind="embedding") if kind == "any" else name
                return self._get_rows(_handle(likeliest), keys, stamp, timeout)
            except StatgroveError as error:
                if kind != "any" or error.status != "not_found":
                    raise
        if stamp is not None:
            name = self.wait(name, stamp, timeout=timeout).handle
        if not has_keys and _named(name, "param").kind == "param":
            found_stamp, value = c.c_int64(), Tensor()
            try:
                self._call("get", _handle(name, "param"), c.byref(found_stamp), value)
                return found_stamp.value, take(value)
            except StatgroveError as error:
                if error.status != "not_found" or self._resolve(name, False).kind == "param":
                    raise
        handle = self._resolve(name, has_keys)
        if handle.name is None:
            raise InputError("get reads one entry, so its handle needs a name")
        if partitions is None and (handle.kind == "dense" or (handle.kind == "embedding" and has_keys)):
            return self._get_rows(_handle(handle), keys, None, timeout)
        (found,) = self.serialize(handle, keys=keys, partitions=partitions)
        if found.table and found.table.values is not None:
            return found.stamp, Rows(found.table.keys, found.table.values)
        return found.stamp, found.value if handle.kind == "param" else found.stats or found.sketch or found.metric

    def _get_rows(self, handle: structs.Handle, keys: Any, stamp: int | None, timeout: float) -> tuple[int, np.ndarray]:
        found_stamp, values = c.c_int64(), Tensor()
        arguments = (None if keys is None else _embeddings.keys_to_c(keys), c.byref(found_stamp), values)
        if stamp is None:
            self._call("get_rows", handle, *arguments)
        else:
            wait = structs.Wait(handle, 0, _integer(stamp))
            self._in_slices(wait, timeout, lambda: self._call("wait_for_rows", wait, *arguments))
        return found_stamp.value, take(values)

    def wait(
        self,
        name: Name,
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
        wait = structs.Wait(_handle(name), sum(chosen), _integer(stamp), _integer(updates or shards or 0, signed=False))
        return self._in_slices(wait, timeout, lambda: self._read("wait", wait)[0])

    def lease(
        self, name: Name, stamp: int, n_shards: int, *, count: int = 1, seconds: float = 30, timeout: float = math.inf
    ) -> list[int]:
        """Up to `count` of the shards 0 to n_shards - 1 that have not counted, and that no other client has.

        It waits while the stamp has not come, or all that are left are leased. The list is empty once all have
        counted or the stamp is past. A lease ends after `seconds`, or with its client's connection.
        """
        lease = _lease(name, stamp, n_shards, seconds)
        shards, n_leased = (c.c_uint32 * min(_integer(count, signed=False), n_shards, MAX_SHARDS))(), c.c_size_t()
        self._in_slices(lease, timeout, lambda: self._call("lease", lease, shards, len(shards), c.byref(n_leased)))
        return shards[: n_leased.value]

    def renew(self, name: Name, stamp: int, shards: Iterable[int], *, seconds: float = 30) -> list[int]:
        """Starts the time of these leases again, and returns the shards that this client still has."""
        kept = _shards(shards)
        count = c.c_size_t(len(kept))
        self._call("renew", _lease(name, stamp, 0, seconds), kept, c.byref(count))
        return list(kept[: count.value])

    def end_lease(self, name: Name, stamp: int, shards: Iterable[int]) -> None:
        """Gives these shards up, so that others need not wait for them."""
        ended = _shards(shards)
        self._call("end_lease", structs.Lease(_handle(name), _integer(stamp)), ended, len(ended))

    def _in_slices(
        self, request: structs.Wait | structs.Lease, timeout: float, attempt: Callable[[], Result]
    ) -> Result:
        deadline = time.monotonic() + timeout
        left = timeout
        while True:
            request.timeout_s = min(max(left, 0), WAIT_SLICE_S)
            try:
                return attempt()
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
