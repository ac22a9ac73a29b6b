"""The jobs of a standing cluster. docs/guides/python.md has an example."""

from __future__ import annotations

import ctypes as c
import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from . import _structs as structs
from ._library import call, create, encode, get, take_json
from ._training import Training, interruptibly
from .errors import DeadlineError, InputError
from .model import Model
from .progress import Callback

if TYPE_CHECKING:
    from ._estimator import Estimator, Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Cluster:
    """The address of a coordinator, or of a group as "A,B". Each call connects anew, so there is nothing to close,
    and threads and processes may share one."""

    coordinator: str = "127.0.0.1:7447"
    _: KW_ONLY
    key_file: str | os.PathLike[str] | None = None
    insecure: bool = False
    timeout: float = 60  # Seconds of the coordinator's silence after which a call fails. 0 is no limit.

    def submit(
        self,
        estimator: Estimator,
        X: Any,
        y: Any = None,
        *,
        name: str | None = None,
        priority: int | None = None,
        **fit_arguments: Any,
    ) -> Job:
        """Starts `estimator.fit(X, y, ...)` on the cluster, and leaves the estimator as it is. Data in memory is sent
        there. Once this returns, the job needs neither the data nor this process."""
        given = self._options() | {"name": name, "priority": priority}
        options = {option: value for option, value in given.items() if value is not None}
        if estimator.callbacks:
            raise InputError("a submitted job cannot call this process: give the callbacks to the job's wait")

        def send(fresh: Estimator, training: Training, sets: list[Rows]) -> str:
            return training.submit(fresh._add_tables(training, sets))

        return Job(self, *estimator._instead_of_fit(send, options, X, y, **fit_arguments).split("/"))

    def jobs(self) -> list[dict[str, Any]]:
        """The status of every job, oldest first, without metrics. `pandas.DataFrame` makes a table of it."""
        return self._ask("sg_jobs_list")

    def job(self, which: str) -> Job:
        """By its id, the start of that, or its name."""
        status = self._ask("sg_jobs_act", "show", which)
        named = [each["id"] for each in status["submissions"] if each["name"] == which]
        return Job(self, status["id"], named[0] if len(named) == 1 else None)

    def _options(self) -> dict[str, Any]:
        return {option: value for option, value in vars(self).items() if value is not None and value is not False}

    def _connected(self, work: Callable[[c.c_void_p], T]) -> T:
        key_file = None if self.key_file is None else encode(os.fspath(self.key_file))
        options = structs.ClientOptions(encode(self.coordinator), key_file, self.insecure, self.timeout or -1)
        jobs = create("sg_jobs_open", options)
        try:
            return interruptibly(lambda: work(jobs), lambda: get("sg_jobs_stop", None, jobs))
        finally:
            get("sg_jobs_close", None, jobs)

    def _ask(self, function: str, *arguments: str) -> Any:
        return take_json(self._connected(lambda jobs: create(function, jobs, *arguments)))


@dataclass(frozen=True)
class Job:
    """A job on a cluster, from `Cluster.submit` or `Cluster.job`."""

    cluster: Cluster
    id: str
    submission: str | None = field(default=None, compare=False)  # Identical submissions share a job.

    def status(self) -> dict[str, Any]:
        """What `statgrove job show --json` prints: see docs/reference/status.md."""
        return self._act("show")

    def pause(self) -> dict[str, Any]:
        """Frees its workers and keeps its rounds. Like `resume` and `cancel`, it returns the new status."""
        return self._act("pause")

    def resume(self) -> dict[str, Any]:
        return self._act("resume")

    def cancel(self) -> dict[str, Any]:
        """Takes this submission back. The job ends with its last one, and keeps its rounds for the next."""
        return self._act("cancel")

    def remove(self) -> None:
        """Deletes a job that is over, with its model and any data that was sent for it alone."""
        self.cluster._connected(lambda jobs: call("sg_jobs_remove", jobs, self.id))

    def model(self, *, unfinished: bool = False) -> Model:
        """That of a job that has succeeded; with `unfinished`, the rounds so far of any job."""
        return self.cluster._connected(lambda jobs: Model(create("sg_jobs_model", jobs, self.id, bool(unfinished))))

    def wait(self, timeout: float | None = None, *, callbacks: Sequence[Callback] = (), verbose: bool = False) -> Model:
        """Follows the job through the coordinator's restarts, and returns its model or raises its failure.

        The callbacks hear of every round from the first; one that returns True cancels the job, and gets the rounds so
        far. After `timeout` seconds this raises DeadlineError. Then, and after Ctrl-C, the job goes on.
        """
        if timeout is not None and not timeout >= 0:
            raise InputError(f"timeout must be None or a number of seconds, not {timeout}")
        deadline = math.inf if timeout is None else time.monotonic() + timeout

        def check_time() -> None:
            if time.monotonic() > deadline:
                raise DeadlineError(f"job {self.id} has not ended within {timeout:g} s; it goes on")

        return Training(self.cluster._options(), callbacks, verbose).follow(self._word(), check_time)

    def _act(self, action: str) -> dict[str, Any]:
        return self.cluster._ask("sg_jobs_act", action, self._word())

    def _word(self) -> str:
        return f"{self.id}/{self.submission}" if self.submission else self.id
