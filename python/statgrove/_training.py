"""One run of sg_train, or either half of it, with its callbacks."""

from __future__ import annotations

import contextvars
import ctypes as c
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from . import _structs as structs
from ._custom import Metric, Objective
from ._library import Owner, call, create, encode, get, take_json, texts, thread_warnings
from ._table import Table
from .errors import InputError
from .model import Model
from .options import spell
from .progress import Callback, Progress, ProgressBar, WaitLog

JOB_ID_SIZE = 34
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


class Training(Owner):
    """Settings, validation sets and callbacks. `history` fills as it runs."""

    def __init__(self, settings: Mapping[str, Any], callbacks: Sequence[Callback] = (), verbosity: int = 0) -> None:
        self._own(create("sg_training_new"), "sg_training_free")
        self.history: History = {}
        self.n_base_rounds = 0
        if not isinstance(callbacks, Sequence) or not all(map(callable, callbacks)):
            raise InputError("callbacks must be a list of functions, each of which takes a statgrove.Progress")
        self._callbacks = callbacks
        self._bar = ProgressBar() if verbosity > 0 else None
        self._waits = None if verbosity else WaitLog()
        self._was_waiting = False
        self._metrics: dict[str, dict[str, float]] = {}
        self._lent: list[Any] = []
        self._failure: BaseException | None = None
        self._watched = ",".join(spell("metric", settings.get("metric"))).rpartition(",")[2]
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
        self.n_base_rounds = model.n_rounds

    def name_label(self, name: str | None, classes: list[str], class_type: str | None) -> None:
        call(
            "sg_training_name_label", self, name or None, texts(classes) if classes else None, len(classes), class_type
        )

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

    def set_objective(self, function: Callable[..., Any], n_outputs: int) -> None:
        head = structs.CustomHead(n_outputs, self._hook(structs.Gradients, Objective(function)))
        call("sg_training_set_head_on_all_rows", self, head)

    def set_metric(self, function: Callable[..., Any]) -> None:
        metric = Metric(function)
        hooked = structs.CustomMetric(
            encode(metric.name), metric.higher_is_better, 1, self._hook(structs.Terms, metric)
        )
        call("sg_training_set_metric_on_all_rows", self, hooked)

    def scores_at(self, n_rounds: int) -> tuple[dict[str, dict[str, float]], str | None]:
        """Each set's metrics after so many rounds, and the name of the one that early stopping watches."""
        scores = {
            set_name: {name: values[:n_rounds][-1] for name, values in metrics.items()}
            for set_name, metrics in self.history.items()
        }
        names = [name for metrics in scores.values() for name in metrics]
        named = (name for name in names if not self._watched or get("sg_names_metric", c.c_bool, self._watched, name))
        return scores, next(named, None)

    def _report(self, told: structs.Progress) -> None:
        if not (self._callbacks or self._bar or told.n_metrics or told.waiting_for or self._was_waiting):
            return  # The rest would take as long as a round of a small table.
        self._was_waiting = bool(told.waiting_for)
        if told.round_is_new:
            self._metrics = {}
            for item in told.metrics[: told.n_metrics]:
                set_name, name = item.set.decode(), item.name.decode()
                self._metrics.setdefault(set_name, {})[name] = item.value
                self.history.setdefault(set_name, {}).setdefault(name, []).append(item.value)
        waiting_for = told.waiting_for.decode(errors="replace") if told.waiting_for else None
        progress = Progress(told.phase.decode(), told.round, told.n_rounds, self._metrics, waiting_for)
        if self._bar:
            self._bar(progress._replace(round=told.n_job_rounds_done, n_rounds=told.n_job_rounds))
        if self._waits:
            self._waits(progress)
        if told.round_is_new and sum(bool(callback(progress)) for callback in self._callbacks):
            get("sg_training_finish", None, self)

    def run(self, table: Table | None, watch: Callable[[], None] = lambda: None) -> Model:
        return self._reporting(lambda: Model(create("sg_train", self, table)), watch)

    def submit(self, table: Table) -> str:
        job = c.create_string_buffer(JOB_ID_SIZE)
        self._reporting(lambda: call("sg_training_submit", self, table, job), lambda: None)
        return job.value.decode()

    def sweep(self, table: Table, tries: list[str], n_samples: int, seed: int, drop: bool) -> tuple[Model, Any]:
        options = structs.SweepOptions(texts(tries), len(tries), n_samples, seed, not drop)
        best, results = c.c_void_p(), c.c_void_p()
        self._reporting(lambda: call("sg_sweep", self, table, options, c.byref(best), c.byref(results)), lambda: None)
        return Model(best), take_json(results)

    def follow(self, job: str, watch: Callable[[], None]) -> Model:
        return self._reporting(lambda: Model(create("sg_training_follow", self, job)), watch)

    def _reporting(self, action: Callable[[], T], watch: Callable[[], None]) -> T:
        get("sg_training_set_callback", None, self, self._hook(ProgressCallback, self._report), None)

        def work() -> T:
            try:
                return action()
            except Exception as error:
                raise (self._failure or error) from None
            finally:
                self._lent.clear()  # The hooks refer to this object, and would keep the tables alive.

        try:
            return interruptibly(work, lambda: get("sg_training_stop", None, self), watch)
        finally:
            if self._bar:
                self._bar.close()
