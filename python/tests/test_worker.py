"""Workers in this process, which hold rows of their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from statgrove import Model, Regressor, Worker
from support import command


def test_a_job_trains_on_the_rows_that_workers_hold(coordinator, arrays, tmp_path):
    x, y = arrays
    halves = {"a": slice(0, 1200), "b": slice(1200, None)}
    workers = [Worker(coordinator, (x[rows], y[rows]), part=part, threads=1) for part, rows in halves.items()]
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(worker.run) for worker in workers]
        try:
            words = "--holders=2", "--rounds=3", "--head=regression", "--model", tmp_path / "model.json"
            command("train", "--coordinator", coordinator, *words, native=True)
        finally:
            for worker in workers:
                worker.stop()
    assert [run.result() for run in runs] == [None, None]
    assert (Model.load(tmp_path / "model.json").predict(x) == Regressor(n_estimators=3).fit(x, y).predict(x)).all()
    workers[0].stop()
    with pytest.raises(ValueError, match="has run already"):
        workers[0].run()
    with pytest.raises(ValueError, match="label is for a worker that holds data"):
        Worker(coordinator, label="y")
