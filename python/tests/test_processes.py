"""Signals, forks, threads and imports, each in a Python of its own where that matters."""

import threading

import pytest
import statgrove
from support import script

PRELUDE = """
import sys
sys.modules["sklearn"] = None  # These run without it, and start the sooner.
import numpy as np, statgrove
x = np.random.default_rng(0).random((20_000, 10))
"""


def test_ctrl_c_stops_a_fit_and_leaves_the_package_usable():
    text = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
rounds = []
def interrupt(progress):
    rounds.append(progress.round)
    if progress.round == 3:
        os.kill(os.getpid(), signal.SIGINT)
for n_workers in (None, 2):
    try:
        statgrove.Regressor(n_estimators=10**6, n_workers=n_workers, callbacks=[interrupt]).fit(x, x[:, 0])
    except KeyboardInterrupt:
        try:
            os.wait()
        except ChildProcessError:
            print("stopped")
print(statgrove.Regressor(n_estimators=2).fit(x, x[:, 0]).model_.n_rounds)
"""
    assert script(PRELUDE + text).split() == ["stopped", "stopped", "2"]


def test_forked_children_train_and_predict():
    text = """
import multiprocessing
def work(_):
    return statgrove.Regressor(n_estimators=3, n_jobs=2).fit(x, x[:, 0]).predict(x).sum()
own = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(2)) == [own, own])
"""
    assert script(PRELUDE + text).split() == ["True"]


def test_a_forked_child_may_be_the_first_to_import_the_package():
    text = """
import multiprocessing, sys
import lightgbm, numpy as np
x = np.random.default_rng(0).random((20_000, 10))
lightgbm.train({"num_threads": 2, "verbose": -1}, lightgbm.Dataset(x, x[:, 0]), 2)
def work(_):
    import statgrove
    model = statgrove.Regressor(n_estimators=3, n_jobs=2).fit(x, x[:, 0]).model_
    return model.predict(x, threads=2).sum(), model.shap_values(x[:2000], threads=2).sum()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map_async(work, [0]).get(60) == [work(0)])
"""
    assert script(text).split() == ["True"]


@pytest.mark.parametrize("before", ["", "ctypes.CDLL('libgomp.so.1')"], ids=["first", "after OpenMP"])
def test_threads_and_workers_have_all_processors_though_openmp_is_told_to_bind(before):
    text = f"""
import ctypes, glob, os
allowed = os.sched_getaffinity(0)
os.environ["OMP_PROC_BIND"] = "master"
{before}
{PRELUDE}
def look(progress):
    if progress.round == 2:
        threads = [int(name) for name in os.listdir("/proc/self/task")]
        workers = [int(pid) for path in glob.glob("/proc/self/task/*/children") for pid in open(path).read().split()]
        print(set().union(*map(os.sched_getaffinity, workers or threads)) == allowed)
for n_workers in (None, 1):
    statgrove.Regressor(n_estimators=3, n_jobs=len(allowed), n_workers=n_workers, callbacks=[look]).fit(x, x[:, 0])
print(os.environ["OMP_PROC_BIND"], os.sched_getaffinity(0) == allowed or {bool(before)})
"""
    assert script(text).split() == ["True", "True", "master", "True"]


def test_only_numpy_is_needed_for_arrays():
    text = """
fitted = statgrove.Classifier(n_estimators=2).set_params(max_depth=2).fit(x, x[:, 0] > 0.5)
fitted.predict(x)
print(sorted({"pandas", "polars", "pyarrow", "scipy", "matplotlib", "dask"} & sys.modules.keys()))
"""
    assert script(PRELUDE + text).strip() == "[]"


def test_a_waiting_call_releases_the_gil():
    with statgrove.Client.local() as client, client.share() as other:
        putter = threading.Timer(0.05, other.put, ("go", 1, [1]))
        putter.start()
        assert client.wait("go", 1, timeout=60).stamp == 1
        putter.join()
