"""One fit on a Dask cluster: where the partitions go, and the tasks that hold them."""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Sequence
from typing import Any

import dask
import distributed
import numpy as np

from .. import _holders, _settings
from .._estimator import Estimator, Rows, take_named_columns
from .._training import Training
from ..coordinator import Address
from ..errors import CancelledError
from ..estimators import Ranker
from ..model import Model
from . import _coordinator, _partitions

FAREWELL_S = 2
SAMPLING_OPTIONS = ("subsample", "valid_fraction")


def hold(estimator: Estimator, address: Address, index: int, sets: list[list[Rows]]) -> None:
    """The task of one part."""
    host = distributed.get_worker()
    task = host.state.tasks[host.get_current_task()]
    distributed.secede()  # Frees Dask's thread, which may be needed to recompute another's partitions.

    def check_wanted() -> None:
        if task.state == "cancelled" or host.status.name in ("closing", "closed"):
            raise CancelledError("the fit has ended")

    joined = list(map(_partitions.join, sets))
    _holders.hold(estimator, address, index, joined, host.name, host.state.nthreads, check_wanted)


def _edge_queries(rows: Rows) -> tuple[Any, Any] | None:
    ids = np.asarray(take_named_columns(rows).query)
    return (ids[0], ids[-1]) if len(ids) else None


def _runs(client: distributed.Client, partitions: list[Any], count: int, by_query: bool) -> list[list[Any]]:
    """Cuts the partitions into `count` runs, some perhaps empty, and never inside a query."""
    ends = client.gather(client.map(_edge_queries, partitions)) if by_query else [None] * len(partitions)
    runs: list[list[Any]] = [[] for _ in range(count)]
    run, open_query = 0, None
    for i, (partition, queries) in enumerate(zip(partitions, ends, strict=True)):
        if not by_query or (queries and queries[0] != open_query):
            run = i * count // len(partitions)
        open_query = queries[1] if queries else open_query
        runs[run].append(partition)
    return runs


def _place(client: distributed.Client, sets: list[list[Any]], estimator: Estimator) -> dict[str, list[list[Any]]]:
    """For each Dask worker, its partitions of each set. They stay where they are, unless their order matters."""
    workers = sorted(client.nthreads())
    params = {_settings.option_of(name): value for name, value in estimator._arguments().items()}
    by_query = isinstance(estimator, Ranker)
    if by_query or params.get("state") or any(params.get(name) not in (None, 1) for name in SAMPLING_OPTIONS):
        shares = [_runs(client, partitions, len(workers), by_query) for partitions in sets]
    else:
        homes = client.who_has([partition for partitions in sets for partition in partitions])
        home = {key: min(set(found) & set(workers), default=workers[0]) for key, found in homes.items()}
        shares = [[[p for p in partitions if home[p.key] == worker] for worker in workers] for partitions in sets]
    return {worker: share for worker, *share in zip(workers, *shares, strict=True) if any(share)}


def _raise_failure(futures: Sequence[distributed.Future]) -> None:
    for future in futures:
        if future.status in ("error", "cancelled"):
            future.result()


def _coordinator_options(estimator: Estimator, sets: list[Rows], n_workers: int) -> dict[str, Any]:
    params, options = _holders.portable(estimator).get_params(), _holders.coordinator_options(estimator)
    if state_dir := params["state_dir"]:  # A folder for each job, since another's would wait there for its holders.
        idle = {"state_dir", "n_jobs", "verbose", *_holders.COORDINATOR_OPTIONS, *_holders.WORKER_OPTIONS}
        shaping = {name: value for name, value in params.items() if name not in idle}
        collections = [tuple(map(_partitions.collection_of, rows)) for rows in sets]
        job = dask.base.tokenize(type(estimator).__name__, shaping, collections, n_workers)
        options["state"] = os.path.join(state_dir, job)
    return options


def train(given: Estimator, training: Training, sets: list[Rows]) -> Model:
    estimator = _holders.portable(given)
    client, name = distributed.get_client(), f"statgrove-{uuid.uuid4().hex}"
    client.wait_for_workers(1)
    computed = [client.compute(_partitions.split(rows)) for rows in sets]
    for partitions in computed:
        distributed.wait(partitions)
        _raise_failure(partitions)
    options = _coordinator_options(given, sets, len(client.nthreads()))
    with contextlib.ExitStack() as stack:
        address = client.run_on_scheduler(_coordinator.start, name, client.id, options)
        stack.callback(client.run_on_scheduler, _coordinator.stop, name)
        holders: list[distributed.Future] = []
        stack.callback(client.cancel, holders)
        for i, (worker, share) in enumerate(_place(client, computed, estimator).items()):
            share = [
                own or [client.submit(_partitions.no_rows, every[0])]
                for own, every in zip(share, computed, strict=True)
            ]
            where = {"key": (name, i), "workers": [worker], "allow_other_workers": True}
            holders.append(client.submit(hold, estimator, address, i, share, **where))
        model = _holders.train(training, address, len(holders), len(sets), lambda: _raise_failure(holders))
        with contextlib.suppress(TimeoutError, distributed.TimeoutError):  # Lets them leave before their coordinator.
            distributed.wait(holders, timeout=FAREWELL_S)
        return model
