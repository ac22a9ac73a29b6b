"""Streaming metrics, sets and pickles, in what the conformance vectors leave out."""

import copy
import gc
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import log_loss
from statgrove import Client, Handle, Metric, MetricSet, Sketch, Stats
from statgrove.metrics import Variable, match_axes, safe_div

RNG = np.random.default_rng(0)
SCORES, LABELS, WEIGHTS = RNG.random(1500), RNG.integers(0, 2, 1500), RNG.lognormal(0, 4, 1500)


def add_brier(metric, predictions, labels, weights):
    predictions, labels, weights = match_axes(predictions, labels, 1.0 if weights is None else weights)
    weights = np.broadcast_to(weights, predictions.shape)
    metric.accumulate("total", weights * (predictions - labels) ** 2).accumulate("count", weights)
    metric.accumulate("grid", 1, at=(labels, (predictions > 0.5).astype(int)))


def brier_value(total, count, grid):
    return safe_div(total, count)


def brier():
    variables = {"total": (), "count": (), "grid": Variable((2, 2), initial=0.5, collections="tables")}
    return Metric.define("brier", variables, add_brier, brier_value)


def bits(metric):
    return {name: array.tobytes() for name, array in metric.variables().items()}


def test_log_loss_is_scikit_learns():
    binary = Metric("log_loss").update(SCORES, LABELS, WEIGHTS).value()
    assert binary == pytest.approx(log_loss(LABELS, SCORES, sample_weight=WEIGHTS), rel=1e-12)
    probabilities, classes = RNG.dirichlet([1] * 4, 1500), RNG.integers(0, 4, 1500)
    for labels in classes, classes[:, None]:
        several = Metric("log_loss").update(probabilities, labels, WEIGHTS).value()
        assert several == pytest.approx(log_loss(classes, probabilities, sample_weight=WEIGHTS), rel=1e-12)
    assert Metric("log_loss").update([0.0, 1.0], [1, 1]).value() == pytest.approx(-math.log(1e-15) / 2)


@pytest.mark.parametrize(
    "batch", [([1.5], [1]), ([np.nan], [1]), ([0.5], [2]), ([[0.5, 0.5]], [2]), ([[0.5, 0.5]], [0.5]), ([[3, 0]], [1])]
)
def test_log_loss_refuses_what_is_no_probability_or_class(batch):
    metric = Metric("log_loss")
    with pytest.raises(ValueError, match="from 0 to 1"):
        metric.update(*batch)
    assert metric.variables()["count"] == 0


def test_a_metric_of_ones_own_is_exact_in_any_split_and_through_a_server():
    whole, merged = brier().update(SCORES, LABELS, WEIGHTS), brier()
    assert whole.variables()["total"] == math.fsum(WEIGHTS * (SCORES - LABELS) ** 2)
    assert whole.variables()["grid"][1, 0] == 0.5 + ((LABELS == 1) & (SCORES <= 0.5)).sum()
    assert whole.value() == pytest.approx(np.average((SCORES - LABELS) ** 2, weights=WEIGHTS))
    with Client.local() as client:
        handle = client.create("metric", "brier", metric=merged)
        for rows in np.array_split(RNG.permutation(1500), 7):
            client.add(0, {handle: brier().update(SCORES[rows, None], LABELS[rows], WEIGHTS[rows])})
        assert bits(merged.merge(client.flush(handle, 0, 1)[0].metric)) == bits(whole)


def test_an_exception_in_ones_own_functions_reaches_the_caller_and_changes_nothing():
    metric = brier().update(SCORES, LABELS)
    before = bits(metric)
    with pytest.raises(ValueError, match="`at` must fit"):
        metric.update([0.5], [7])  # Two variables have had their terms by then.
    assert bits(metric) == before
    with pytest.raises(ZeroDivisionError):
        Metric.define("broken", {"x": ()}, value=lambda x: 1 / 0).value()
    with pytest.raises(ValueError, match="returned nothing"):
        Metric.define("silent", {"x": ()}, value=lambda x: None).value()
    with pytest.raises(ValueError, match="no update function"):
        Metric.define("bare", {"x": ()}).update([1])


def test_terms_must_fit_their_variable():
    metric = Metric.define("sums", {"pair": (2,)}).accumulate("pair", [[1, 2], [3, 4]]).accumulate("pair", [5], at=[1])
    assert metric.variables()["pair"].tolist() == [4, 11]
    with pytest.raises(ValueError, match="must end as"):
        metric.accumulate("pair", [1, 2, 3])
    with pytest.raises(LookupError, match="only pair"):
        metric.accumulate("other", 1)
    with pytest.raises(TypeError, match="built in"):
        Metric("mean").accumulate("total", 1)


def test_a_set_goes_by_collections_and_refuses_as_one():
    metrics = MetricSet({"brier": brier()})
    auc = metrics.add("auc", Metric("auc"), ["ranks", "slow"])
    metrics.update(SCORES, LABELS).update(SCORES, 1 - LABELS, collection="ranks")
    assert metrics.values("slow") == {"auc": pytest.approx(0.5)}
    assert list(metrics.variables("tables")) == ["brier/grid"]
    before = bits(metrics)
    with pytest.raises(ValueError, match="auc: "):
        metrics.update([2.0], [1])
    with pytest.raises(ValueError, match="already"):
        metrics.add("auc", spare := Metric("mean"))
    with pytest.raises(ValueError, match="belongs to a set"):
        MetricSet({"again": auc})
    assert bits(metrics) == before and spare.update([3]).value() == 3

    twin = pickle.loads(pickle.dumps(metrics)).merge(metrics)
    twin.reset("ranks")
    assert twin["brier"].variables()["count"] == 3000 and not twin["auc"].variables()["tp"].any()
    with pytest.raises(ValueError, match="same names"):
        twin.merge(MetricSet())
    del metrics, twin
    gc.collect()
    assert auc.value() == pytest.approx(0.5)


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("make", [brier, lambda: Metric("auc", curve="PR"), lambda: Metric("mean_squared_error")])
def test_a_pickled_metric_goes_on_with_the_same_bits(make, protocol):
    first = make().update(SCORES[:700], LABELS[:700], WEIGHTS[:700])
    whole = make().update(SCORES, LABELS, WEIGHTS)
    for twin in pickle.loads(pickle.dumps(first, protocol)), copy.copy(first):
        twin.update(SCORES[700:], LABELS[700:], WEIGHTS[700:])
        assert bits(twin) == bits(whole) != bits(first) and twin.value() == whole.value()


def test_a_pickled_sketch_goes_on_alike_and_damage_is_noticed():
    sketch = Sketch(0.01).add(SCORES, WEIGHTS)
    saved = pickle.dumps(sketch)
    assert np.array_equal(pickle.loads(saved).add(LABELS).entries(), sketch.add(LABELS).entries())
    assert pickle.loads(pickle.dumps(Sketch(0.5))).total_weight == 0
    middle = len(saved) // 2
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(saved[:middle] + bytes([saved[middle] ^ 1]) + saved[middle + 1 :])


def test_pickled_summaries_restore_another_server():
    def create(client):
        return {
            client.create("tensor", "sums", gradient_shape=(2,), hessian_shape=(2,)): Stats(
                [0], [7], [[1, 2]], [[3, 4]]
            ),
            client.create("quantile", "cuts", epsilon=0.1, num_quantiles=4): Sketch(0.01).add(SCORES),
            client.create("metric", "brier", metric=brier()): brier().update(SCORES, LABELS),
        }

    with Client.local() as source, Client.local() as target:
        contents = create(source)
        source.add(0, contents)
        flushed = source.flush(list(contents), 0, 5, params={"words": np.array([b"a\0", b""], object)})
        source.add(5, contents, shards=[3])
        saved = pickle.dumps([flushed, source.serialize([*contents, Handle("param", "words")]), source.entries()])
        old, summaries, listed = pickle.loads(saved)
        gc.collect()
        assert old[0].next_stamp == 5 and np.array_equal(old[1].boundaries, flushed[1].boundaries)
        assert summaries.pop().value.tolist() == [b"a\0", b""] and len(listed) == 4
        create(target)
        target.deserialize(summaries)
        sums, cuts, metric = target.serialize(list(contents))
        assert (sums.stamp, sums.shards.tolist(), sums.stats.hessians.tolist()) == (5, [3], [[3, 4]])
        assert cuts.sketch.total_weight == 1500 and np.array_equal(cuts.boundaries, flushed[1].boundaries)
        assert bits(metric.metric) == bits(brier().update(SCORES, LABELS))


def test_threads_that_share_a_metric_or_a_sketch_lose_nothing():
    metric, sketch = Metric("mean"), Sketch(0.01)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: (metric.update(WEIGHTS), sketch.add(SCORES)), range(100)))
    assert metric.variables()["count"] == sketch.total_weight == 150000
