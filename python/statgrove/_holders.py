"""A fit on rows that the tasks of Dask or Spark hold.

Each task runs a worker on its part of the rows until the job is over. When one dies, the platform runs it again and
recomputes its rows. The coordinator knows the part by its name and contents, so it goes on from the round that it was
in.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from . import _settings, estimators
from ._estimator import Estimator, Rows, take_named_columns
from ._training import Training
from .coordinator import Address
from .errors import CancelledError, InputError
from .model import Model
from .worker import Worker

COORDINATOR_OPTIONS = {"state", "port", "lease", "checkpoint", "holder_wait", "max_shard_kills"}
WORKER_OPTIONS = {"memory_mb", "scratch"}


class OnHolders(Estimator):
    """An estimator that leaves the options of the coordinator and the workers to those."""

    def _given(self) -> dict[str, Any]:
        """The library knows the others."""
        return {name: value for name, value in super()._given().items() if name != "port"}

    def _refuse_own_cluster(self, platform: str) -> None:
        for option, name in _settings.names_in_use(self._arguments()).items():
            if option in ("workers", "coordinator", "holders", "key_file", "insecure") and getattr(self, name):
                raise InputError(f"{name} does not apply here: the {platform} cluster's workers train")
            if option == "threads" and name != "n_jobs":
                raise InputError(f"{name} does not apply here: n_jobs is the threads on each worker")

    def _settings(self, rows: Rows) -> dict[str, Any]:
        settings = super()._settings(rows)
        return {name: value for name, value in settings.items() if name not in COORDINATOR_OPTIONS | WORKER_OPTIONS}


def portable(estimator: Estimator) -> Estimator:
    """An ordinary estimator with the same state, less the callbacks and the port, which are the client's."""
    kind = next(base for base in type(estimator).__mro__ if base.__module__ == estimators.__name__)
    plain = kind()
    vars(plain).update(vars(estimator), callbacks=None)
    return plain.set_params(port=None)


def coordinator_options(estimator: Estimator) -> dict[str, Any]:
    params = estimator.get_params()
    return {name: params[name] for name in COORDINATOR_OPTIONS if params.get(name) is not None}


def hold(
    estimator: Estimator,
    address: Address,
    index: int,
    sets: Sequence[Rows],
    host: str,
    threads: int,
    watch: Callable[[], None] = lambda: None,
) -> None:
    """The task of one part. `threads` is what the platform has granted it. `watch` may raise CancelledError."""
    tables = [estimator._table(take_named_columns(rows)) for rows in sets]
    threads = threads if estimator.n_jobs is None else _settings.thread_count(estimator.n_jobs)
    params, part = estimator.get_params(), f"part-{index:04}"
    limits: dict[str, Any] = {
        "threads": threads,
        "memory_mb": int(params.get("memory_mb") or 0),
        "scratch": params.get("scratch"),
    }
    with address.key_file() as key_file, contextlib.suppress(CancelledError):
        names: dict[str, Any] = {"part": part, "name": f"{part} on {host}", "key_file": key_file}
        Worker(address.endpoint, tables[0], tables[1:], once=True, **names, **limits).run(watch)


def train(training: Training, address: Address, n_parts: int, n_sets: int, watch: Callable[[], None]) -> Model:
    """Submits the job and follows it. `watch` raises the failure of a task."""
    with address.key_file() as key_file:
        training.set("key_file", key_file)
        training.set("coordinator", address.endpoint)
        training.set("holders", n_parts)
        for i in range(n_sets - 1):
            training.add_validation(f"validation_{i}", None)
        return training.run(None, watch)
