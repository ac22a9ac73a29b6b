"""One run of sg_train, with its callbacks."""

from __future__ import annotations

import contextvars
import ctypes as c
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _structs as structs
from ._library import Owner, call, create, encode, get, thread_warnings
from ._table import Table
from .errors import InputError
from .model import Model
from .options import spell
from .progress import Callback, Progress, ProgressBar, WaitLog

T = TypeVar("T")
History = dict[str, dict[str, list[float]]]
ProgressCallback = c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(structs.Progress))


def interruptibly(work: Callable[[], T], stop: Callable[[], None], watch: Callable[[], None] = lambda: None) -> T:
    """Works on another thread, since Python sees Ctrl-C only between calls. An exception from `watch` stops it too."""
    outcome: list[Any] = []
    done, pending = threading.Event(), thread_warnings.pending

    def run() -> None:
        thread_warnings.pending, thread_warnings.is_relayed = pending, True
        try:
            outcome.append(work())
        except BaseException as error:
            outcome.append(error)
        done.set()

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="statgrove", daemon=True).start()
    try:
        while not done.wait(0.1):
            thread_warnings.issue()
            watch()
    except BaseException:
        stop()
        done.wait()  # So that checkpoints are written and workers are gone.
        raise
    finally:
        thread_warnings.issue()
    if isinstance(outcome[0], BaseException):
        raise outcome.pop()
    return outcome[0]


def _by_row(pointer: Any, n_columns: int, n_rows: int) -> np.ndarray:
    """A view of the library's columns."""
    columns = np.ctypeslib.as_array(pointer, (n_columns, n_rows))
    return columns[0] if n_columns == 1 else columns.T


def _labels_and_margins(rows: structs.CustomRows) -> tuple[np.ndarray, np.ndarray]:
    """Copies, since the function may keep them."""
    return _by_row(rows.labels, rows.n_labels, rows.n_rows).copy(), _by_row(
        rows.margins, rows.n_outputs, rows.n_rows
    ).copy()


def _store(into: np.ndarray, values: Any, what: str) -> None:
    if np.shape(values) != into.shape:
        raise InputError(f"{what} must have the shape {into.shape}, with a value for each row, not {np.shape(values)}")
    into[...] = values


class Training(Owner):
    """Settings, validation sets and callbacks. `history` fills as it runs."""

    def __init__(self, settings: Mapping[str, Any], callbacks: Sequence[Callback] = (), verbosity: int = 0) -> None:
        self._own(create("sg_training_new"), "sg_training_free")
        self.history: History = {}
        self.wanted_metrics: list[str] = []  # A head reports all that it has, so these are only checked.
        if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
            raise InputError("callbacks must be a list of functions, each of which takes a statgrove.Progress")
        self._callbacks = callbacks
        self._bar = ProgressBar() if verbosity > 0 else None
        self._waits = None if verbosity else WaitLog()
        self._metrics: dict[str, dict[str, float]] = {}
        self._lent: list[Any] = []
        self._failure: BaseException | None = None
        for name, value in settings.items():
            self.set(name, value)

    def set(self, name: str, value: Any) -> None:
        for text in spell(name, value):
            call("sg_training_set", self, name, text)

    def head(self) -> str | None:
        """None if the labels are to decide."""
        name = c.c_char_p()
        call("sg_training_head", self, c.byref(name))
        return name.value.decode() if name.value else None

    def add_validation(self, name: str, table: Table | None) -> None:
        call("sg_training_add_validation", self, name, table)
        self._lent.append(table)

    def continue_from(self, model: Model) -> None:
        call("sg_training_set_base", self, model)

    def _hook(self, kind: Any, action: Callable[..., None]) -> Any:
        """An exception cannot pass through C, so it ends the run and is raised afterwards."""

        def guarded(_context: int, subject: Any, *arguments: Any) -> int:
            try:
                action(subject.contents, *arguments)
            except BaseException as error:
                self._failure = self._failure or error
                return 1
            return 0

        self._lent.append(kind(guarded))
        return self._lent[-1]

    def set_objective(self, objective: Callable[..., Any], n_outputs: int) -> None:
        def derive(rows: structs.CustomRows, *outputs: Any) -> None:
            for out, values in zip(outputs, objective(*_labels_and_margins(rows)), strict=True):
                _store(_by_row(out, rows.n_outputs, rows.n_rows), values, "gradients and hessians")

        call("sg_training_set_head", self, structs.CustomHead(n_outputs, self._hook(structs.Gradients, derive)))

    def set_metric(self, metric: Callable[..., Any]) -> None:
        def measure(rows: structs.CustomRows, terms: Any) -> None:
            _store(_by_row(terms, 1, rows.n_rows), metric(*_labels_and_margins(rows)), "a custom metric's result")

        name = getattr(metric, "__name__", "custom").strip("<>")
        rises = getattr(metric, "higher_is_better", False)
        call(
            "sg_training_set_metric",
            self,
            structs.CustomMetric(encode(name), rises, 1, self._hook(structs.Terms, measure)),
        )

    def _check_metrics(self) -> None:
        reported = list(next(iter(self._metrics.values())))
        while self.wanted_metrics:
            name = str(self.wanted_metrics.pop())
            if not any(get("sg_names_metric", c.c_bool, name, metric) for metric in reported):
                raise InputError(f"eval_metric: the head has no metric {name!r}; choose among {', '.join(reported)}")

    def _report(self, told: structs.Progress) -> None:
        if told.round_is_new:
            self._metrics = {}
            for item in told.metrics[: told.n_metrics]:
                set_name, name = item.set.decode(), item.name.decode()
                self._metrics.setdefault(set_name, {})[name] = item.value
                self.history.setdefault(set_name, {}).setdefault(name, []).append(item.value)
        if self.wanted_metrics and self._metrics:
            self._check_metrics()
        waiting_for = told.waiting_for.decode(errors="replace") if told.waiting_for else None
        progress = Progress(told.phase.decode(), told.round, told.n_rounds, self._metrics, waiting_for)
        if self._bar:
            self._bar(progress)
        if self._waits:
            self._waits(progress)
        if told.round_is_new and sum(bool(callback(progress)) for callback in self._callbacks):
            get("sg_training_finish", None, self)

    def run(self, table: Table | None, watch: Callable[[], None] = lambda: None) -> Model:
        get("sg_training_set_callback", None, self, self._hook(ProgressCallback, self._report), None)

        def train() -> Model:
            try:
                return Model(create("sg_train", self, table))
            except Exception as error:
                raise (self._failure or error) from None
            finally:
                self._lent.clear()  # The hooks refer to this object, and would keep the tables alive.

        try:
            return interruptibly(train, lambda: get("sg_training_stop", None, self), watch)
        finally:
            if self._bar:
                self._bar.close()
