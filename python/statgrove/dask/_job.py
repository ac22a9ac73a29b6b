"""One fit on a Dask cluster.

Each part of the rows is held by a task that runs a statgrove worker until the job is over. When a Dask worker dies,
Dask runs its task again elsewhere and recomputes the partitions for it. The coordinator knows the part by its name and
contents, so it goes on from the round that it was in.
"""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Sequence
from typing import Any

import dask
import distributed
import numpy as np

from .. import _settings
from .._estimator import Estimator, Rows, take_named_columns
from .._training import Training
from ..errors import CancelledError
from ..estimators import Ranker
from ..model import Model
from ..worker import Worker
from . import _coordinator, _partitions

COORDINATOR_OPTIONS = {"state", "port", "lease", "checkpoint", "holder_wait", "max_shard_kills"}
WORKER_OPTIONS = {"memory_mb", "scratch"}
FAREWELL_S = 2
SAMPLING_OPTIONS = ("subsample", "valid_fraction")


def hold(estimator: Estimator, address: _coordinator.Address, part: str, sets: list[list[Rows]]) -> None:
    """The task of one part."""
    host = distributed.get_worker()
    task = host.state.tasks[host.get_current_task()]
    distributed.secede()  # Frees Dask's thread, which may be needed to recompute another's partitions.
    tables = [estimator._table(take_named_columns(_partitions.join(partitions))) for partitions in sets]
    threads = host.state.nthreads if estimator.n_jobs is None else _settings.thread_count(estimator.n_jobs)
    params = estimator.get_params()
    limits = {"threads": threads, "memory_mb": int(params.get("memory_mb") or 0), "scratch": params.get("scratch")}

    def check_wanted() -> None:
        if task.state == "cancelled" or host.status.name in ("closing", "closed"):
            raise CancelledError("the fit has ended")

    with address.key_file() as key_file, contextlib.suppress(CancelledError):
        names = {"part": part, "name": f"{part} on {host.name}", "key_file": key_file}
        Worker(address.endpoint, tables[0], tables[1:], once=True, **names, **limits).run(check_wanted)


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
    params = estimator.get_params()
    state_dir = params.pop("state_dir")
    options = {name: params.pop(name) for name in COORDINATOR_OPTIONS if params.get(name) is not None}
    if state_dir:  # A folder for each job, since another's that is unfinished would run first.
        shaping = {name: value for name, value in params.items() if name not in ("n_jobs", "verbose", *WORKER_OPTIONS)}
        collections = [tuple(map(_partitions.collection_of, rows)) for rows in sets]
        job = dask.base.tokenize(type(estimator).__name__, shaping, collections, n_workers)
        options["state"] = os.path.join(state_dir, job)
    return options


def train(estimator: Estimator, training: Training, sets: list[Rows]) -> Model:
    client, name = distributed.get_client(), f"statgrove-{uuid.uuid4().hex}"
    client.wait_for_workers(1)
    computed = [client.compute(_partitions.split(rows)) for rows in sets]
    for partitions in computed:
        distributed.wait(partitions)
        _raise_failure(partitions)
    options = _coordinator_options(estimator, sets, len(client.nthreads()))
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
            holders.append(client.submit(hold, estimator, address, f"part-{i:04}", share, **where))
        training.set("key_file", stack.enter_context(address.key_file()))
        training.set("coordinator", address.endpoint)
        training.set("holders", len(holders))
        for i in range(len(sets) - 1):
            training.add_validation(f"validation_{i}", None)
        model = training.run(None, lambda: _raise_failure(holders))
        with contextlib.suppress(TimeoutError, distributed.TimeoutError):  # Lets them leave before their coordinator.
            distributed.wait(holders, timeout=FAREWELL_S)
        return model
