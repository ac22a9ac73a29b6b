import gc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from statgrove import Client, Handle, Metric, Sketch, Stats, errors
from statgrove.stats import bucketize, make_summary

ROWS = Stats([1, 0, 1], [7, 3, 7], [0.5, 1.0, 2.0], [1, 1, 1])


@pytest.fixture(params=["local", "served"])
def client(request):
    with Client.local() if request.param == "local" else Client(request.getfixturevalue("coordinator")) as opened:
        yield opened


def test_adds_count_once_under_their_stamp(client):
    sums = client.create("scalar", "sums", stamp=3)
    assert client.is_initialized(sums)
    assert client.add(3, {sums: ROWS}, shards=[0]) == [("applied", 3)]
    assert client.add(3, {sums: ROWS}, shards=[0]) == [("repeated", 3)]
    assert client.add(2, {sums: ROWS}) == [("stale", 3)]
    client.push(3, {sums: ROWS}, shards=[1])
    assert client.sync().n_applied == 1
    assert client.wait(sums, 3, shards=2).n_updates == 2
    (summary,) = client.flush(sums, 3, 4, params={"step": np.eye(2)})
    assert [list(column) for column in summary.stats] == [[0, 1], [3, 7], [2, 5], [2, 4], [0, 0]]
    assert list(client.history(sums, 3)[0].stats.gradients) == [2, 5]
    stamp, value = client.get("step")
    assert (stamp, value.tolist()) == (4, [[1, 0], [0, 1]])
    with pytest.raises(errors.StampError):
        client.flush(sums, 3, 4)


def test_tensors_are_saved_and_restored(client):
    sums = client.create("tensor", "t", container="box", gradient_shape=(2,), hessian_shape=(2, 2))
    client.add(0, {sums: Stats([0, 0], [1, 1], np.ones((2, 2), np.float32), np.ones((2, 2, 2), np.float32))})
    saved = client.serialize(Handle("any", container="box"))
    client.reset(sums)
    assert client.serialize(sums)[0].n_updates == 0
    client.deserialize(saved)
    assert client.serialize(sums)[0].stats.hessians.tolist() == [[[2, 2], [2, 2]]]
    assert [entry.handle for entry in client.entries()] == [sums]
    assert client.delete(sums) == 1
    with pytest.raises(LookupError):
        client.serialize(sums)


def test_sketches_and_metrics_merge(client):
    rng = np.random.default_rng(0)
    scores = rng.random(4000)
    labels = rng.random(4000) < scores
    quantiles = client.create("quantile", "q", epsilon=0.01, num_quantiles=4, generate_quantiles=True)
    auc = client.create("metric", "auc", metric=Metric("auc", num_thresholds=1000))
    for half in (slice(2000), slice(2000, None)):
        partial = Metric("auc", num_thresholds=1000).update(scores[half], labels[half])
        client.add(0, {quantiles: Sketch(0.005).add(scores[half]), auc: partial})
    sketch, metric = (summary.sketch or summary.metric for summary in client.flush([quantiles, auc], 0, 1))
    gc.collect()  # They outlive their summaries.
    assert sketch.total_weight == 4000
    assert sketch.entries()["value"][-1] == scores.max()
    assert metric.value() == pytest.approx(roc_auc_score(labels, scores), abs=1e-3)
    assert client.get_buckets(quantiles, 1) == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.04)
    assert client.get_buckets(quantiles, 0) is None


def test_parameters_keep_their_type_and_waits_end(client):
    client.put("words", 1, [b"a\0", "é"])
    assert client.wait("words", 0, other=True).value.tolist() == [b"a\0", "é".encode()]
    client.put("half", 1, np.arange(6, dtype=">f2").reshape(2, 3).T)
    assert client.get("half")[1].tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(TimeoutError):
        client.wait("words", 2, timeout=0.01)
    with pytest.raises(ValueError, match="out of range"):
        client.put("words", 2**64, 0)
    client.close()
    with pytest.raises(ValueError, match="closed"):
        client.get("words")


def test_the_operations_that_need_no_server():
    assert list(make_summary(ROWS).gradients) == [1, 2.5]
    assert list(bucketize([1.0, 2.0], [0.5, 1.5, 9])) == [0, 1, 1]
    mean = Metric("mean").update([1, 2]).merge(Metric("mean").update([6]))
    assert {name: float(value) for name, value in mean.variables().items()} == {"total": 9, "count": 3}


def test_a_flush_refuses_short_sums_and_a_close_stale_pushes(client):
    sums = client.create("scalar", "sums", fraction_bits=48)
    client.push(0, {sums: ROWS})
    client.push(0, {sums: Stats([0], [0], [np.nan], [1.0])})
    with pytest.raises(ValueError, match=r"not flushed.*finite"):
        client.flush(sums, 0, 1)
    with pytest.raises(ValueError, match="finite"):
        client.sync()
    assert client.flush(sums, 0, 1)[0].n_updates == 1
    with pytest.raises(errors.StampError, match="1 of the pushes"), client:
        client.push(0, {sums: ROWS})


def test_a_flush_publishes_beside_its_accumulators_and_rewinds_only_if_asked(client):
    sums, other = (client.create("scalar", "sums", container=name) for name in ("job", "other"))
    model = Handle("param", "model", "job")
    client.flush(iter([sums]), 0, 5, params={"model": [1]})
    assert [entry.handle for entry in client.entries(Handle("param", container="job"))] == [model]
    with pytest.raises(ValueError, match="several containers"):
        client.flush([sums, other], 5, 6, params={"model": [2]})
    with pytest.raises(errors.StampError, match="rewind"):
        client.put(model, 0, [0])
    with pytest.raises(errors.StampError, match="rewind"):
        client.flush(other, 0, 1, params={model: [0]})
    client.flush(other, 0, 1, params={model: [3]}, rewind=True)
    client.put(model, 0, [4], rewind=True)
    assert client.get(model) == (0, [4])


def test_a_create_with_other_settings_is_refused(client):
    client.create("metric", "auc", metric=Metric("auc"))
    client.create("metric", "auc", metric=Metric("auc"))
    with pytest.raises(ValueError, match=r"other settings \(auc.*; not mean\)"):
        client.create("metric", "auc", metric=Metric("mean"))
    client.create("quantile", "q", epsilon=0.01, num_quantiles=4)
    with pytest.raises(ValueError, match=r"4 quantiles, epsilon 0\.01; not 8 quantiles"):
        client.create("quantile", "q", epsilon=0.01, num_quantiles=8)


def test_a_wait_ends_when_there_is_no_coordinator():
    with Client("ipc://absent", timeout=1.1) as client, pytest.raises(TimeoutError, match="running there"):
        client.wait("model", 1)
    with Client("ipc://absent", timeout=-1) as client, pytest.raises(TimeoutError, match="running there"):
        client.wait("model", 1, timeout=0.01)


@pytest.mark.parametrize("listen", ["tcp://127.0.0.1:*", "ipc://socket"])
def test_acknowledgements_outlive_the_coordinator(start, tmp_path, monkeypatch, listen):
    monkeypatch.chdir(tmp_path)
    coordinator = start("coordinator", "--state", "state", "--listen", listen)
    with Client(coordinator.stdout.readline().strip(), timeout=10) as client, client.share() as observer:
        sums = client.create("scalar", "sums")
        for _ in range(100):
            client.push(0, {sums: ROWS})
        observer.wait(sums, 0, updates=100)
        coordinator.terminate()
        assert coordinator.wait() == 0
        assert client.sync().n_applied == 100
