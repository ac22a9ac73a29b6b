"""One fit on a Spark cluster. The coordinator runs beside the driver, and each task holds a partition."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_schema

from .. import _holders, estimators
from .._estimator import Estimator, Rows
from .._training import Training
from ..coordinator import Address, Coordinator
from ..errors import InputError
from ..model import Model
from ._columns import Features, column, map_batches
from ._tasks import Tasks

FAREWELL_S = 2
MOST_CLASSES = 10000  # A model has no more outputs. The limit keeps a column of ids from the driver.
# A fit's tasks must all run at once. Two fits that each had some of the slots would wait for each other.
_one_fit = threading.Lock()


class Layout(NamedTuple):
    """What each column of the frame is for."""

    features: Features
    sides: dict[str, str]  # By field of Rows.
    indicator: str | None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.features.names, *self.sides.values(), *filter(None, [self.indicator])]))

    def sets(self, table: pa.Table) -> list[Rows]:
        tables = [table]
        if self.indicator:
            if table[self.indicator].null_count:
                raise InputError(f"{self.indicator!r} has nulls: each row is for validation or not")
            tables = [table.filter(pc.invert(table[self.indicator])), table.filter(table[self.indicator])]
        return [Rows(self.features.of(own), **{side: own[name] for side, name in self.sides.items()}) for own in tables]


def _count_slots(frame: DataFrame) -> int:
    """How many tasks the executors can run at once. PySpark has no call for that."""
    context = frame.sparkSession.sparkContext
    scala = context._jsc.sc()
    profile = scala.resourceProfileManager().resourceProfileFromId(0)
    if not scala.maxNumConcurrentTasks(profile):
        context.parallelize([0], 1).count()  # Waits for the first executor.
    return max(scala.maxNumConcurrentTasks(profile), 1)


def _partition(frame: DataFrame, layout: Layout, n_workers: int | None) -> tuple[DataFrame, int]:
    """Into as many parts as can run at once, each with the same rows in the same order whenever it is computed."""
    n_slots, query = _count_slots(frame), layout.sides.get("query")
    if n_workers and n_workers > n_slots:
        raise InputError(f"n_workers is {n_workers}, but the executors can run only {n_slots} tasks at once")
    frame = frame.select(*map(column, layout.names))
    n_partitions = max(frame.rdd.getNumPartitions(), 1)
    n_parts = n_workers or min(n_slots, n_partitions)
    if query or n_parts > n_partitions:
        frame = frame.repartition(n_parts, *([column(query)] if query else []))
    elif n_parts < n_partitions:
        frame = frame.coalesce(n_parts)
    # A shuffle gives a partition its rows in the order in which they happen to arrive.
    if "Exchange" in frame._jdf.queryExecution().executedPlan().toString().replace("BroadcastExchange", ""):
        by_contents = functions.xxhash64(*(c for name in layout.names for c in (column(name), column(name).isNull())))
        frame = frame.sortWithinPartitions(*([column(query)] if query else []), by_contents)
    return frame, n_parts


def _task(estimator: Estimator, address: Address, layout: Layout, schema: pa.Schema) -> Any:
    def hold(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task, found = TaskContext.get(), list(batches)
        sets = layout.sets(pa.Table.from_batches(found) if found else schema.empty_table())
        found.clear()
        _holders.hold(estimator, address, task.partitionId(), sets, socket.gethostname(), task.cpus())
        yield from ()

    return hold


class _OnSpark(_holders.OnHolders):
    """It is fitted on rows that only stand for the frame's: no features, and each class once."""

    _source: tuple[DataFrame, Layout, int | None]

    def fit_frame(self, frame: DataFrame, layout: Layout, n_workers: int | None) -> Model:
        self._refuse_own_cluster("Spark")
        if self.get_params()["state_dir"]:
            raise InputError("state_dir does not apply here: checkpoints last as long as the fit")
        self._source = frame, layout, n_workers
        sets = layout.sets(to_arrow_schema(frame.select(*map(column, layout.names)).schema).empty_table())
        label = layout.sides["label"]
        classes = frame.select(column(label))
        if layout.indicator:
            classes = frame.where(~column(layout.indicator)).select(column(label))
        classes = (
            classes.distinct().limit(MOST_CLASSES + 1) if isinstance(self, estimators.Classifier) else classes.limit(0)
        )
        labels = classes.toArrow()[0].to_pandas().rename(label)
        return self._fit([rows._replace(label=labels) for rows in sets], None, None).model_

    def _train(self, training: Training, sets: list[Rows]) -> Model:
        estimator = _holders.portable(self)
        frame, layout, n_workers = estimator.__dict__.pop("_source")
        host = frame.sparkSession.sparkContext.getConf().get("spark.driver.host")
        with _one_fit:
            frame, n_parts = _partition(frame, layout, n_workers)
            with Coordinator(host, **_holders.coordinator_options(self)) as coordinator:
                task = _task(estimator, coordinator.address, layout, to_arrow_schema(frame.schema))
                with Tasks(lambda: map_batches(frame, task, "unused int").collect(), frame.sparkSession) as tasks:
                    model = _holders.train(training, coordinator.address, n_parts, len(sets), tasks.watch)
                    tasks.wait(FAREWELL_S)
                    return model


class Regressor(_OnSpark, estimators.Regressor):
    pass


class Classifier(_OnSpark, estimators.Classifier):
    pass


class Ranker(_OnSpark, estimators.Ranker):
    pass
