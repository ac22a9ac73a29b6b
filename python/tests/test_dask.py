import json
import os
import re
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statgrove
import statgrove.dask
from distributed import Client, LocalCluster
from random_tables import SEEDS, estimator_for, random_table
from support import CHECKOUT, SETTINGS, command


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 3,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_port": 0,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


def coordinators(client):
    return client.run_on_scheduler(
        lambda dask_scheduler: [name for name in dask_scheduler.plugins if "statgrove" in name]
    )


def test_a_frame_gives_the_commands_model_and_predictions(client, sales, reference):
    frame = dd.from_pandas(sales, npartitions=7)
    fitted = statgrove.dask.Classifier(**SETTINGS).fit(frame, "bought")
    assert fitted.model_.to_json() == reference[0].read_text()
    assert np.array_equal(fitted.predict_proba(frame).compute(), reference[1])
    assert np.array_equal(fitted.predict(frame).compute(), fitted.predict(sales))
    assert not coordinators(client)


def test_arrays_with_sampling_weights_validation_and_a_callback(client, arrays):
    x, y = arrays
    weights = np.linspace(0.5, 2, len(y))
    settings = {"n_estimators": 5000, "subsample": 0.5, "callbacks": [lambda progress: progress.round == 12]}
    local = statgrove.Regressor(**settings).fit(x, y, weights, eval_set=[(x[:100], y[:100])])
    lazy_x, lazy_y = da.from_array(x, (300, 4)), da.from_array(y, 450)
    fitted = statgrove.dask.Regressor(**settings).fit(
        lazy_x, lazy_y, da.from_array(weights), eval_set=[(lazy_x[:100], lazy_y[:100])]
    )
    assert fitted.model_.to_json() == local.model_.to_json()
    assert fitted.evals_result() == local.evals_result()
    assert np.array_equal(fitted.shap_values(lazy_x)[:40].compute(), local.shap_values(x[:40]))


def test_queries_that_straddle_partitions(client, arrays):
    frame = pd.DataFrame(arrays[0], columns=[*"abcdef"]).assign(
        y=np.digitize(arrays[1], [0, 1]), q=np.arange(2000) // 30
    )
    fitted = statgrove.dask.Ranker(n_estimators=5).fit(dd.from_pandas(frame, chunksize=200), "y", qid="q")
    assert fitted.model_.to_json() == statgrove.Ranker(n_estimators=5).fit(frame, "y", qid="q").model_.to_json()


def test_errors_reach_the_caller_and_leave_nothing_running(client, arrays):
    x, y = da.from_array(arrays[0], (500, 6)), da.from_array(arrays[1], 500)
    with pytest.raises(ValueError, match="label"):
        statgrove.dask.Regressor().fit(x, da.where(y > 2, np.nan, y))
    with pytest.raises(ValueError, match="Complex"):
        statgrove.dask.Regressor().fit(x * 1j, y)
    with pytest.raises(ValueError, match="line up"):
        statgrove.dask.Regressor().fit(x, y[1:])
    with pytest.raises(OSError, match="scratch file in nowhere"):
        statgrove.dask.Regressor(memory_mb=500, scratch="nowhere").fit(x, y)
    assert not coordinators(client)


@pytest.fixture(scope="module")
def lake(arrays, tmp_path_factory):
    """Small files, which Dask joins into fewer partitions when it reads few of their columns."""
    folder, (x, y) = tmp_path_factory.mktemp("lake"), arrays
    frame = pd.DataFrame(x, columns=[*"abcdef"]).assign(
        y=y, w=1 + abs(x[:, 3]), m=x[:, 4] / 4, key=np.arange(2000) % 97
    )
    for i in range(4):
        frame[i * 500 : i * 500 + 500].to_parquet(folder / f"{i}.parquet", index=False)
    return frame, folder


def test_the_example_of_the_dask_page_runs_on_several_files(client, sales, reference, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dd.from_pandas(sales, npartitions=5).to_parquet("lake")
    example = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/guides/dask.md").read_text(), re.S)[1]
    names = {}
    exec(example.replace("tcp://scheduler:8786", client.scheduler.address).replace("=300", "=30, max_depth=4"), names)
    assert (tmp_path / "model.json").read_text() == reference[0].read_text()
    assert names["probabilities"].numblocks == (5, 1)
    assert names["accuracy"] == ((reference[1][:, 1] > 0.5) == (sales.bought == "yes")).mean()


@pytest.mark.parametrize("by_name", [True, False])
def test_rows_stay_paired_through_a_shuffle_by_disk(client, lake, by_name):
    """Without an index, nothing but the graph can keep them so."""

    def fit(kind, frame):
        x, *sides = (frame, "y", "w", "m") if by_name else (frame[[*"abc"]], frame.y, frame.w, frame.m)
        y, w, m = sides
        sets = {"eval_set": [(x, y)], "sample_weight_eval_set": [w], "base_margin_eval_set": [m]}
        fitted = kind(n_estimators=5).fit(x, y, w, base_margin=m, **sets)
        return fitted.model_.to_json(), fitted.evals_result()

    shuffled = dd.read_parquet(lake[1]).shuffle("key", ignore_index=True, shuffle_method="disk")
    assert fit(statgrove.dask.Regressor, shuffled) == fit(statgrove.Regressor, lake[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_any_table_gives_the_model_of_pandas(client, seed):
    head, frame = random_table(seed)
    fitted = estimator_for(head, statgrove.dask).fit(dd.from_pandas(frame, npartitions=4), "y", "w")
    assert fitted.model_.to_json() == estimator_for(head).fit(frame, "y", "w").model_.to_json()


def test_scores_are_scikit_learns(client, lake):
    frame, lazy = lake[0], dd.read_parquet(lake[1]).shuffle("key", ignore_index=True, shuffle_method="disk")
    x, both = frame[[*"abc"]], frame[["y", "m"]]
    one, two = (statgrove.Regressor(**SETTINGS).fit(x, y) for y in (frame.y, both))
    signs = statgrove.Classifier(**SETTINGS).fit(x, frame.y > 0)
    for plain, y, lazy_y in ((one, frame.y, "y"), (two, both, lazy[["y", "m"]]), (signs, frame.y > 0, lazy.y > 0)):
        fitted = getattr(statgrove.dask, type(plain).__name__)()
        vars(fitted).update(vars(plain))
        assert fitted.score(lazy, lazy_y, "w") == pytest.approx(plain.score(x, y, frame.w), 1e-6)
        assert fitted.score(x, y) == plain.score(x, y)
    with pytest.raises(ValueError, match="the classes are numbers"):
        fitted.score(lazy, lazy.y.astype(str))


def test_a_base_margin_may_be_named_in_a_prediction(client, lake):
    frame, lazy = lake[0], dd.read_parquet(lake[1])
    fitted = statgrove.dask.Regressor(n_estimators=3).fit(lazy[[*"abc"]], lazy.y, base_margin=lazy.m)
    expected = fitted.predict(frame, base_margin=frame.m)
    for margin in ("m", lazy.m):
        assert np.array_equal(fitted.predict(lazy, base_margin=margin).compute(), expected)


def test_collections_that_cannot_be_aligned_are_refused(client, lake):
    frame, lazy = lake[0], dd.read_parquet(lake[1])
    shuffled = lazy.shuffle("key", ignore_index=True, shuffle_method="disk")
    x = dd.from_pandas(frame[[*"abc"]], npartitions=4)
    for pair, message in (
        ((shuffled[[*"abc"]].values, shuffled.y.values), "do not come from one shuffle"),
        ((shuffled[[*"abc"]], lazy.y), "do not come from one shuffle"),
        ((x, dd.from_pandas(frame.y[::-1], npartitions=4, sort=False)), "another index"),
        ((x, dd.from_pandas(frame.y, npartitions=3)), "4 for the data, 3 for the label"),
        ((x, "y"), "no column called 'y'"),
    ):
        with pytest.raises(ValueError, match=message):
            statgrove.dask.Regressor().fit(*pair)


def test_a_fit_resumes_from_its_state(client, arrays, tmp_path):
    def fail_late(progress):
        assert progress.round < 20

    x, y = da.from_array(arrays[0], (500, 6)), da.from_array(arrays[1], 500)
    estimator = statgrove.dask.Regressor(
        n_estimators=300, max_depth=2, state_dir=tmp_path / "state", callbacks=[fail_late]
    )
    with pytest.raises(AssertionError):
        estimator.fit(x, y)
    estimator.set_params(callbacks=None).fit(x, y)
    assert len(list((tmp_path / "state").iterdir())) == 1
    assert (
        estimator.model_.to_json() == statgrove.Regressor(n_estimators=300, max_depth=2).fit(*arrays).model_.to_json()
    )


def test_a_worker_is_killed_in_mid_run(client, sales):
    """The job runs ahead of its callback, so the test checks that the kill did come before the end. It uses TCP."""
    pids, at_kill = client.run(os.getpid), []

    def kill(progress):
        if progress.round == 1:
            holding = [worker for worker, keys in client.processing().items() if keys]
            os.kill(pids[holding[0]], signal.SIGKILL)
            at_kill.append(progress.phase)

    frame, settings = dd.from_pandas(sales, npartitions=6), {"n_estimators": 1500, "max_depth": 2}
    fitted = statgrove.dask.Classifier(**settings, port=0, lease=2, callbacks=[kill]).fit(frame, "bought")
    assert at_kill == ["boosting"]
    assert set(client.run(os.getpid).values()) != set(pids.values())
    expected = statgrove.Classifier(**settings).fit(sales, "bought")
    assert fitted.model_.to_json() == expected.model_.to_json()
    assert np.array_equal(fitted.predict_proba(frame).compute(), expected.predict_proba(sales))


def test_many_workers_reduce_for_each_other_unasked_and_quietly(arrays, tmp_path, recwarn):
    (key_file := tmp_path / "key").touch(0o600)

    class Reduced(Exception):
        pass

    def stop_once_reduced(_progress):
        (name,) = coordinators(many)
        address = cluster.scheduler.plugins[name].coordinator.address
        key_file.write_bytes(address.key)
        report = command(
            "status", "--json", "--coordinator", address.endpoint, "--key-file", key_file, native=True
        ).stdout
        if json.loads(report)["reducers"]["steps"]:
            raise Reduced

    options = {"n_workers": 8, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as many:
        x, y = (da.from_array(array, (len(array) // 8, *array.shape[1:])) for array in arrays[:2])
        # Sampling gives each worker a run of partitions, wherever Dask computed them.
        settings = {"n_estimators": 100000, "max_depth": 2, "subsample": 0.9, "port": 0, "lease": 600}
        with pytest.raises(Reduced):
            statgrove.dask.Regressor(**settings, callbacks=[stop_once_reduced]).fit(x, y)
    told = [str(warning.message) for warning in recwarn if warning.category is statgrove.StatgroveWarning]
    assert [text for text in told if "the coordinator" not in text] == []  # The fit's abrupt end takes that away.


def test_a_part_is_the_same_wherever_its_arrays_lie(tmp_path, arrays):
    """A partition that came over the network may be unaligned. Other contents would make the resume fail."""

    def fail_late(progress):
        assert progress.round < 3

    x, y = arrays
    unaligned = np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    estimator = statgrove.Regressor(n_estimators=2000, max_depth=1, state_dir=tmp_path / "state")
    with pytest.raises(AssertionError):
        estimator.set_params(callbacks=[fail_late]).fit(x, y)
    estimator.set_params(callbacks=None).fit(unaligned, y)
    assert estimator.model_.to_json() == statgrove.Regressor(n_estimators=2000, max_depth=1).fit(x, y).model_.to_json()
