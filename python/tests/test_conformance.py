"""The vectors of heads and metrics, through Python. tests/conformance/vectors/README.md has their schema."""

import contextlib
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from statgrove import Client, Head, Metric, MultiHead, StatgroveError, metrics
from support import CHECKOUT

FOLDER = Path(os.environ.get("SG_CONFORMANCE_DIR") or CHECKOUT / "tests" / "conformance" / "vectors")


def cases(file):
    found = json.loads((FOLDER / file).read_text())["cases"]
    assert found
    return pytest.mark.parametrize("case", found, ids=lambda case: case["name"])


def tensor(given):
    if given is None:
        return None
    dtype, data = given["dtype"], given["data"]
    if dtype == "string":
        array = np.array([bytes.fromhex(item) for item in data], object)
    elif dtype.startswith("complex"):
        array = np.array(list(map(float, data))).view(complex).astype(dtype)
    else:
        array = np.array(list(map(float if dtype.startswith("float") else int, data)), dtype)
    return array.reshape(given["shape"])


@contextlib.contextmanager
def outcome(expect):
    """A step that must be refused ends at the refusal."""
    if expect["status"] == "ok":
        yield
        return
    with pytest.raises(StatgroveError) as refusal:
        yield
    assert refusal.value.status == expect["error"]


def assert_close(case, got, wanted, same_type=False):
    want = tensor(wanted) if isinstance(wanted, dict) else np.float64(wanted)
    assert np.shape(got) == want.shape
    assert not same_type or got.dtype == want.dtype
    np.testing.assert_allclose(got, want.astype(np.float64), case["rtol"], case["atol"])


def assert_all_close(case, got, wanted, same_type=False):
    assert got.keys() == wanted.keys()
    for name, value in got.items():
        assert_close(case, value, wanted[name], same_type)


def head_of(case):
    heads = [Head(**settings) for settings in case["heads"]]
    return MultiHead(heads, case["loss_weights"]) if case["multi"] else heads[0]


def run_head(case, head, step):
    names, expect = [settings["name"] for settings in case["heads"]], step["expect"]
    labels, weights = (list(map(tensor, step[key])) for key in ("labels", "weights"))
    by_name = (dict(zip(names, given, strict=False)) if case["multi"] else given[0] for given in (labels, weights))
    result = head.run(step["mode"], tensor(step["logits"]), *by_name)
    assert_all_close(case, result.predictions, expect.get("predictions") or {}, same_type=True)
    if step["mode"] != "infer":
        assert_close(case, result.loss, expect["loss"])
    if step["mode"] == "train":
        assert_close(case, result.gradients, expect["gradients"], same_type=True)
        assert_close(case, result.hessians, expect["hessians"], same_type=True)
    if step["mode"] == "eval":
        for key, value in expect["metrics"].items():  # TensorFlow's loss is a mean over batches.
            own = "loss_batch_mean" + key.removeprefix("loss") if key.startswith("loss") else key
            assert_close(case, result.metrics[own], value)


@cases("heads.json")
def test_heads(case):
    for step in case["steps"]:
        with outcome(step["expect"]):
            if step["op"] == "logits_dimension":
                head = head_of(case)
                assert head.logits_dimension == step["expect"]["logits_dimension"]
            else:
                head = pickle.loads(pickle.dumps(head))
                run_head(case, head, step)


def call_helper(case, step):
    name, expect = case["metric"], step["expect"]
    if name in ("safe_div", "safe_scalar_div"):
        divide = metrics.safe_div if name == "safe_div" else np.vectorize(metrics.safe_scalar_div, [float])
        assert_close(case, divide(tensor(step["numerator"]), tensor(step["denominator"])), expect["value"])
        return
    keys = ("predictions_shape", "labels_shape", "weights_shape")
    given = [None if step.get(key) is None else np.zeros(step[key]) for key in keys]
    if name == "match_axes":
        matched = metrics.match_axes(*given)
    else:
        matched = given[0], metrics.expand_targets(*given[:2]), given[2]
    assert [None if array is None else list(array.shape) for array in matched] == [expect.get(key) for key in keys]


def run_metric(case, step, whole, client, handle):
    """Each step runs on a metric in this process, and as a pickled partial that a server merges."""
    if step["op"] == "reset":
        whole.reset()
        client.reset(handle)
    elif step["op"] == "update":
        batch = [tensor(step.get(key)) for key in ("predictions", "labels", "weights")]
        whole.update(*batch)
        partial = Metric(case["metric"], **case["params"]).update(*batch)
        client.add(0, {handle: pickle.loads(pickle.dumps(partial))})
    else:
        assert step["op"] == "value"
    for metric in whole, client.serialize(handle)[0].metric:
        assert_close(case, metric.value(), step["expect"]["value"])
        assert_all_close(case, metric.variables(), step["expect"]["variables"])


@cases("metrics.json")
def test_metrics(case):
    if case["metric"] in ("safe_div", "safe_scalar_div", "match_axes", "expand_targets"):
        for step in case["steps"]:
            with outcome(step["expect"]):
                call_helper(case, step)
        return
    whole = Metric(case["metric"], **case["params"])
    with Client.local() as client:
        handle = client.create("metric", "metric", metric=whole)
        for step in case["steps"]:
            with outcome(step["expect"]):
                run_metric(case, step, whole, client, handle)
