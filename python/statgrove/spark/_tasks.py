"""Keeps the tasks of a fit running, one for each partition."""

from __future__ import annotations

import concurrent.futures
import time
import uuid
from collections.abc import Callable

from pyspark import inheritable_thread_target
from pyspark.sql import SparkSession

from ..errors import ResourceError

REVIEW_S = 1
MOST_RESTARTS = 100


class Tasks:
    """A Spark action, on a thread of its own for as long as the `with` lasts."""

    def __init__(self, action: Callable[[], object], session: SparkSession) -> None:
        self._action, self._session, self._context = action, session, session.sparkContext
        self._pool = concurrent.futures.ThreadPoolExecutor(1)
        self._n_restarts, self._review_at = 0, 0.0

    def __enter__(self) -> Tasks:
        self._tag = f"statgrove-{uuid.uuid4().hex}"

        def run() -> None:
            self._context.addJobTag(self._tag)
            self._action()

        self._running = self._pool.submit(inheritable_thread_target(self._session)(run))
        return self

    def __exit__(self, *exception: object) -> None:
        self._cancel()
        self._pool.shutdown()

    def wait(self, seconds: float) -> None:
        concurrent.futures.wait([self._running], seconds)

    def _cancel(self) -> None:
        while not self._running.done():  # Spark may not have begun the job yet.
            self._context.cancelJobsWithTag(self._tag)
            self.wait(0.2)

    def _is_retried(self) -> bool:
        tracker = self._context.statusTracker()
        jobs = map(tracker.getJobInfo, self._context._jsc.sc().statusTracker().getJobIdsForTag(self._tag))
        last_stages = (tracker.getStageInfo(max(job.stageIds)) for job in jobs if job and job.stageIds)
        return any(stage and stage.currentAttemptId for stage in last_stages)

    def watch(self) -> None:
        """Raises the failure of a task.

        When a shuffle's files are lost, Spark runs the whole stage again and lets its old tasks run on. Those never
        end, and hold the slots that the lost partitions need. So all tasks are started afresh.
        """
        if self._running.done():
            self._running.result()
        elif time.monotonic() >= self._review_at:
            self._review_at = time.monotonic() + REVIEW_S
            if self._is_retried():
                self._n_restarts += 1
                if self._n_restarts > MOST_RESTARTS:
                    raise ResourceError(f"Spark has lost the frame's shuffled rows {MOST_RESTARTS} times; see its log")
                self._cancel()
                self.__enter__()
