"""Heads and estimator functions, in what the conformance vectors leave out."""

import gc
import io
import pickle

import numpy as np
import pandas as pd
import pytest
from statgrove import Classifier, Client, Head, ModelFunction, MultiHead, Regressor
from statgrove.functions import InputSpec, Signature
from support import CHECKOUT, command

RNG = np.random.default_rng(0)
LOGITS, CLASSES, WEIGHTS = RNG.normal(size=(200, 3)), RNG.integers(0, 3, 200), RNG.random(200)
PENGUINS = CHECKOUT / "examples" / "penguins.csv"


def test_summed_derivatives_do_not_depend_on_the_batch():
    head = Head("multi_class", 3)
    mean, summed = (head.run("train", LOGITS, CLASSES, WEIGHTS, summed=flag) for flag in (False, True))
    assert summed.loss == pytest.approx(200 * mean.loss)
    np.testing.assert_allclose(summed.hessians, 200 * mean.hessians, rtol=1e-6)
    few = head.run("train", LOGITS[:7], CLASSES[:7], WEIGHTS[:7], summed=True)
    assert np.array_equal(few.gradients, summed.gradients[:7])
    one = Head("regression").run("train", [3.0, 0.0], [1.0, 1.0], summed=True)
    assert (one.loss, one.gradients.tolist(), one.hessians.tolist()) == (5, [4, -2], [2, 2])


@pytest.mark.parametrize(("size", "diagonal"), [(1, False), (3, True), (3, False)])
def test_sums_by_key_are_numpys_and_fit_an_accumulator(size, diagonal):
    head = Head("multi_class", 3) if size == 3 else Head("poisson")
    result = head.run("train", LOGITS[:, :size], CLASSES, summed=True, diagonal_hessians=diagonal)
    nodes, buckets = RNG.integers(0, 2, 200), RNG.integers(0, 4, (200, 5), np.uint8)
    sums = result.sum_by_key(nodes, buckets, [range(5)])
    with Client.local() as client:
        shapes = {"gradient_shape": result.gradients.shape[1:], "hessian_shape": result.hessians.shape[1:]}
        handle = client.create(sums.kind, "sums", **shapes)
        client.add(0, {handle: sums})
        got = client.flush(handle, 0, 1)[0].stats
    for name in "gradients", "hessians":
        rows = getattr(result, name)
        want = np.zeros((2, 5, 4, *rows.shape[1:]))
        np.add.at(want, (nodes[:, None], np.arange(5), buckets), rows[:, None].astype(float))
        np.testing.assert_allclose(getattr(got, name), want.reshape(40, *rows.shape[1:]), atol=1e-12)
    np.testing.assert_allclose(result.sum_by_key().gradients[0], result.gradients.sum(axis=0, dtype=float), atol=1e-12)


def test_keys_must_fit_the_rows():
    head = Head("regression")
    result = head.run("train", [1.0, 2.0], [0, 0], summed=True)
    for keys, message in [
        (([0, 1, 2],), "there are 2 rows"),
        ((0, [0.5, 1.5]), "must be integers"),
        ((0, [[1, 2], [3, 4]], [[0, 1, 2]]), "3 keys for a row, not 2"),
        ((2**40,), "32 bits"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.sum_by_key(*keys)
    with pytest.raises(ValueError, match="only the mode train"):
        head.run("infer", [1.0]).sum_by_key()
    assert len(head.run("train", [], [], summed=True).sum_by_key([], np.empty((0, 3), int)).gradients) == 0


def test_the_linear_layer_learns_and_a_pickle_keeps_it_with_the_metrics():
    def step(result, variables):
        for name, gradient in result.variable_gradients.items():
            variables[name] -= 0.3 * gradient

    head, labels = Head("regression"), LOGITS @ [1, -2, 0] + 3
    for _ in range(60):
        result = head.run("train", labels=labels, logits_input=LOGITS, scope="a", train=step)
    assert result.input_gradients.shape == LOGITS.shape and head.variables() == {}
    head.run("eval", labels=labels + 2, logits_input=LOGITS, scope="a")
    twin = pickle.loads(pickle.dumps(head))
    assert twin.run("eval", labels=labels, logits_input=LOGITS, scope="a").metrics["a/mae"] == pytest.approx(1, 1e-3)
    weights, metrics = head.variables("a")["a/logits/weights"], head.metrics("a")
    del head
    gc.collect()
    np.testing.assert_allclose(weights[:, 0], [1, -2, 0], atol=1e-3)
    assert metrics["a/mae"].value() == pytest.approx(2, 1e-3)
    with pytest.raises(LookupError, match="no call has used"):
        twin.metrics("b")


def test_inputs_by_name_and_from_a_frame():
    frame = pd.DataFrame({"w": WEIGHTS, "query": np.arange(200) // 10, "other": "text"})
    ranking = Head("ranking", name="order", query_column="query", rank_at=3)
    median = Head("quantile", name="size", weight_column="w", quantile=0.9)
    logits, labels = {"order": LOGITS[:, 0], "size": LOGITS[:, 1]}, {"order": CLASSES, "size": WEIGHTS}
    both = MultiHead([ranking, median], [1, 2]).run("eval", logits, labels, features=frame)
    errors = WEIGHTS - LOGITS[:, 1]
    pinball = np.mean(WEIGHTS * np.maximum(0.9 * errors, -0.1 * errors))
    assert both.loss == pytest.approx(ranking.run("eval", logits, labels, features=frame).loss + 2 * pinball, 1e-6)
    assert "ndcg@3/order" in both.metrics
    with pytest.raises(ValueError, match="lack 'w'"):
        median.run("train", logits, labels)
    with pytest.raises(ValueError, match="give no others"):
        median.run("train", logits, labels, WEIGHTS, features=frame)
    with pytest.raises(ValueError, match="no head of that name"):
        ranking.run("train", logits, labels, {"oder": WEIGHTS}, features=frame)


def test_large_results_are_not_copied_and_outlive_their_call():
    logits = RNG.normal(size=40000).astype(np.float32)
    gradients = Head("regression").run("train", logits, np.zeros(40000), summed=True).gradients
    gc.collect()
    assert not gradients.flags.owndata and gradients.flags.writeable and np.array_equal(gradients, 2 * logits)


def test_calls_in_train_mode_give_the_trees_of_a_fit(arrays):
    x, y = arrays
    functions = ModelFunction(params={"max_depth": 3, "eta": 0.5}, config={"threads": 1})
    train, evaluate, infer = map(functions.add_mode, ("train", "eval", "infer"))
    assert (infer.mode, infer.expects_labels, train.expects_labels) == ("infer", False, True)
    assert (train.params, train.config) == ({"max_depth": "3", "learning_rate": "0.5"}, {"threads": "1"})
    with pytest.raises(LookupError, match="no model yet"):
        infer(x)
    losses = [train(x, y).metrics["rmse"] for _ in range(3)]
    want = Regressor(n_estimators=3, max_depth=3, learning_rate=0.5).fit(x, y).predict(x)
    assert np.array_equal(infer(x).predictions[:, 0], want) and np.array_equal(functions.model.predict(x), want)
    evaluate(x[:500], y[:500])
    whole = functions.function("eval")(x[500:], y[500:])
    assert whole.n_rows == 2000 and whole.metrics["rmse"] == pytest.approx(losses[-1]) and losses[-1] < losses[0]
    evaluate.reset_metrics()
    assert evaluate(x[:5], y[:5]).n_rows == 5
    with pytest.raises(ValueError, match="already"):
        functions.add_mode("eval")
    functions.reinitialize()
    with pytest.raises(LookupError, match="no model yet"):
        infer(x)


def test_functions_take_columns_frames_and_files(tmp_path):
    frame = pd.read_csv(PENGUINS)
    fitted = Classifier(n_estimators=3).fit(frame, "species")
    functions = ModelFunction(fitted.model_)
    infer, evaluate = functions.add_mode("infer"), functions.add_mode("eval")
    assert evaluate.signature.labels == {"species": InputSpec(object, (None,))}
    columns = {
        name: frame[name].fillna("") if spec.dtype == "O" else frame[name] for name, spec in infer.signature[0].items()
    }
    for features in frame, PENGUINS, columns:
        result = infer(features)
        assert np.array_equal(result.predictions, fitted.predict_proba(frame))
        assert np.array_equal(result.classes, fitted.predict(frame))
    for arguments in (frame, "species"), (PENGUINS,), (columns, frame.species):
        assert evaluate(*arguments).metrics["accuracy"] == pytest.approx(fitted.score(frame, frame.species))
    fitted.save_model(tmp_path / "model.json")
    with open(tmp_path / "p.csv", "w") as file:
        infer.write_csv(file, PENGUINS, carry="island")
    want = command("predict", tmp_path / "model.json", PENGUINS, "--carry=island", native=True).stdout
    assert (tmp_path / "p.csv").read_text() == want
    with pytest.raises(io.UnsupportedOperation):
        infer.write_csv(io.StringIO(), PENGUINS)
    with open("/dev/full", "w") as full, pytest.raises(OSError):
        infer.write_csv(full, frame[:2])


def test_signatures_are_checked_also_when_bound(arrays):
    x, y = arrays
    signature = Signature({"x": InputSpec(np.float32, (None, 6))})
    model = Regressor(n_estimators=2).fit(x, y).model_
    infer = ModelFunction(model).add_mode("infer", signature)
    assert infer.signature.features == signature.features
    for call in infer, infer.bind():
        assert np.array_equal(call(x).predictions[:, 0], model.predict(x))
        with pytest.raises(TypeError, match="float64"):
            call(x.astype(float))
        with pytest.raises(ValueError, match="shape"):
            call(x[:, :5])
    with pytest.raises(ValueError, match="has 1 inputs"):
        infer.bind()(x, y)


def test_serialized_examples_are_read_as_their_file_is():
    def example(**numbers):
        def field(number, data):
            return bytes([number << 3 | 2, len(data)]) + data

        lists = {name: field(2, field(1, np.float32(value).tobytes())) for name, value in numbers.items()}
        return field(1, b"".join(field(1, field(1, name.encode()) + field(2, data)) for name, data in lists.items()))

    functions = ModelFunction(params={"label": "y", "head": "regression", "rounds": 30, "learning_rate": 0.5})
    functions.add_mode("train")(examples=[example(x=i, y=10 * (i > 9)) for i in range(20)])
    predicted = functions.add_mode("infer")(examples=[example(x=0), example(x=19)]).predictions
    np.testing.assert_allclose(predicted[:, 0], [0, 10], atol=0.01)
