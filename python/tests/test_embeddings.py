"""Embeddings and dense parameters: each rule beside NumPy, and what users may get wrong."""

import itertools
import math
import pickle

import numpy as np
import pytest
from statgrove import Client, Handle, Rows, Stats, errors

RULES = {
    "add": {},
    "sgd": {"learning_rate": 0.3},
    "adagrad": {"learning_rate": 0.3, "initial_accumulator": 0.2, "epsilon": 0.01},
    "adam": {"learning_rate": 0.3, "beta1": 0.8, "beta2": 0.95, "epsilon": 0.01},
    "ftrl": {"learning_rate": 0.3, "initial_accumulator": 0.2, "beta": 0.5, "l1": 0.8, "l2": 0.4},
    "newton": {"learning_rate": 1.0, "l1": 0.8, "l2": 0.4},
}


@pytest.fixture
def client():
    with Client.local() as opened:
        yield opened


def shrink(x, amount):
    return np.sign(x) * np.maximum(np.abs(x) - amount, 0)


def step(rule, w, n, z, g, h, t, learning_rate=1, epsilon=0, beta1=0, beta2=0, beta=0, l1=0, l2=0, **_):
    """The rules as their papers give them, in float64. Returns the next w and the two arrays of state."""
    if rule == "adagrad":
        return w - learning_rate * g / (np.sqrt(n + g**2) + epsilon), n + g**2, z
    if rule == "adam":
        m, v = beta1 * n + (1 - beta1) * g, beta2 * z + (1 - beta2) * g**2
        return w - learning_rate * m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + epsilon), m, v
    if rule == "ftrl":
        z = z + g - (np.sqrt(n + g**2) - np.sqrt(n)) / learning_rate * w
        return -shrink(z, l1) / ((beta + np.sqrt(n + g**2)) / learning_rate + l2), n + g**2, z
    if rule == "newton":
        return w + learning_rate * (shrink(h * w - g, l1) / (h + l2) - w), n, z
    return (w + g if rule == "add" else w - learning_rate * g), n, z


@pytest.mark.parametrize("kind", ["embedding", "dense"])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_matches_numpy(client, rule, kind):
    rng, settings, shape = np.random.default_rng(0), RULES[rule], (61, 19)
    all_keys = rng.integers(2**64, size=shape[0], dtype=np.uint64) if kind == "embedding" else None
    size = {"width": shape[1]} if kind == "embedding" else {"shape": shape}
    table = client.create(kind, "t", rule=rule, initial_range=0.5, **size, **settings)
    w = client.get(table, keys=all_keys)[1].astype(np.float64)
    n, z = np.full(shape, settings.get("initial_accumulator", 0.0)), np.zeros(shape)
    for stamp in range(12):
        g, h, is_touched = np.zeros(shape), np.zeros(shape), np.zeros(shape[0], bool)
        for shard in range(3):
            at = rng.integers(shape[0], size=20) if kind == "embedding" else np.arange(shape[0])
            gradients, hessians = rng.normal(size=(len(at), shape[1])), rng.random((len(at), shape[1]))
            rows = Rows(None if all_keys is None else all_keys[at], gradients, hessians if rule == "newton" else None)
            client.add(stamp, {table: rows}, shards=[shard])
            np.add.at(g, at, gradients)
            np.add.at(h, at, hessians)
            is_touched[at] = True
        client.flush(table, stamp, stamp + 1)
        updated = step(rule, w, n, z, g, h, stamp + 1, **settings)
        w, n, z = (np.where(is_touched[:, None], *pair) for pair in zip(updated, (w, n, z), strict=True))
        found_stamp, found = client.get(table, keys=all_keys)
        assert (found_stamp, found.dtype) == (stamp + 1, np.float32)
        np.testing.assert_allclose(found, w, rtol=2e-5, atol=2e-5)  # Twelve steps in float32.
    if "l1" in settings:
        assert 0.05 < np.mean(found == 0) < 0.95
    state = client.serialize(table)[0].table.state
    order = slice(None) if all_keys is None else np.argsort(all_keys)
    np.testing.assert_allclose(state, np.array([n[order], z[order]])[: len(state)], rtol=2e-5, atol=2e-5)


def test_sums_are_exact_in_any_order_and_any_batches(client):
    rng = np.random.default_rng(1)
    keys = rng.integers(5, size=40)
    terms = (rng.normal(size=(40, 3)) * 10.0 ** rng.integers(-30, 30, (40, 3))).astype(np.float32)
    keys, terms = np.r_[keys, keys], np.r_[terms, np.where(abs(terms) > 1, -terms, terms)]  # The large ones cancel.
    expected = np.float32([[math.fsum(column) for column in terms[keys == key].T.tolist()] for key in range(5)])
    for number, order in enumerate(itertools.permutations(range(4))):
        table = client.create("embedding", f"t{number}", width=3, rule="add", flush_shards=4)
        batches = np.array_split(rng.permutation(80), 4)
        for shard in order:
            client.add(0, {table: Rows(keys[batches[shard]], terms[batches[shard]])}, shards=[shard])
        assert client.get(table, keys=range(5))[1].tobytes() == expected.tobytes()


def test_it_flushes_by_itself_once_each_shard_has_counted(coordinator):
    with Client(coordinator) as client, client.share() as other:
        table = client.create("embedding", "table", width=2, rule="sgd", learning_rate=0.5, flush_shards=2)
        rows = Rows([7, 7], [[1, 2], [3, 4]])
        assert client.add(0, {table: rows}, shards=[1]) == [("applied", 0)]
        assert other.add(0, {table: rows}, shards=[1]) == [("repeated", 0)]
        for shards in [], [2]:
            with pytest.raises(errors.InputError, match="shards 0 to 1"):
                client.add(0, {table: rows}, shards=shards)
        with pytest.raises(errors.DeadlineError):
            client.get(table, keys=[7], stamp=1, timeout=0.01)
        other.push(0, {"table": rows}, shards=[0])
        stamp, values = client.get(table, keys=[[7], [8]], stamp=1)
        assert (stamp, values.tolist()) == (1, [[[-4, -6]], [[0, 0]]])
        assert client.add(0, {table: rows}, shards=[0]) == [("stale", 1)]
        assert client.flush(table, 0, 1, may_repeat=True)[0].repeated
        assert client.entries(table)[0].n_slots == 1  # A read makes no row.


def test_rows_start_from_a_hash_of_the_seed_and_key(client):
    def start(name, keys, seed):
        table = client.create("embedding", name, width=4, initial=1, initial_range=0.25, seed=seed)
        return client.get(table, keys=keys)[1]

    values = start("a", np.arange(5000), 7)
    assert 0.75 <= values.min() < 0.751
    assert 1.249 < values.max() <= 1.25
    assert (
        abs(np.corrcoef(np.c_[values, np.roll(values, 1, 0), start("b", np.arange(5000), 8)].T) - np.eye(12)).max()
        < 0.06
    )
    assert np.array_equal(start("c", [4999, 3], 7), values[[4999, 3]])
    assert values[0, 0] == np.float32(1.1107541)  # A stored log is replayed from these, so they must never change.
    client.add(0, {"a": Rows([3], np.zeros((1, 4)))})
    client.flush("a", 0, 1)
    assert np.array_equal(client.get("a")[1].values, values[[3]])


def test_keys_have_64_bits_whatever_their_type(client):
    table = client.create("embedding", "t", width=1, rule="add")
    for keys in [-1, 5], [2**64 - 1, 5], np.int8([-1, 5]), np.array([2**64 - 1, 5], ">u8"), [2**63, -1], []:
        client.add(0, {table: Rows(keys, np.ones(len(keys)))})
    client.add(0, {table: Stats(None, [5], [[0.5]], None)})
    client.flush(table, 0, 1)
    keys, values, _ = client.get(table)[1]
    assert (keys.tolist(), values.tolist()) == ([5, 2**63, 2**64 - 1], [[4.5], [1], [5]])
    assert client.get(table, keys=5)[1].tolist() == [4.5]
    assert client.get(table, keys=[])[1].shape == (0, 1)
    for bad in [1.5], np.float64([1]), ["a"], [True], [2**64]:
        with pytest.raises(errors.StatgroveError, match="key"):
            client.get(table, keys=bad)


def test_a_copy_goes_on_like_the_original(client):
    table = client.create("embedding", "t", value=Rows([2, 1], [[1, 2], [3, 4]]), rule="adam")
    gradients = Rows([1, 9], [[1, -1], [2, 5]])
    client.add(0, {table: gradients})
    client.flush(table, 0, 1)
    client.add(1, {table: gradients}, shards=[3])
    (saved,) = pickle.loads(pickle.dumps(client.serialize(table)))
    with Client.local() as other:
        other.create("embedding", "t", **saved.settings)
        other.deserialize([saved])
        for each in client, other:
            assert each.add(1, {table: gradients}, shards=[3]) == [("repeated", 1)]
            each.flush(table, 1, 2)
        np.testing.assert_equal(tuple(other.serialize(table)[0].table), tuple(client.serialize(table)[0].table))
        other.delete(table)
        other.create("embedding", "t", width=2, rule="ftrl")
        with pytest.raises(errors.InputError, match="its rule is ftrl"):
            other.deserialize([saved])
    with pytest.raises(errors.InputError, match="has no rows"):
        client.deserialize(client.entries(table))


def test_a_dense_parameter_is_put_got_and_reset_by_name(client):
    client.create("dense", "w", value=np.ones((2, 3)), learning_rate=1)
    client.add(0, {"w": np.ones((2, 3))})
    client.reset(Handle("any"))
    client.add(0, {"w": np.eye(2, 3)})
    client.flush("w", 0, 1)
    client.create("dense", "w", value=np.ones((2, 3)), learning_rate=1)  # As after a restart.
    assert client.get("w")[1].tolist() == [[0, 1, 1], [1, 0, 1]]
    with pytest.raises(errors.StampError):
        client.put("w", 0, np.zeros((2, 3)))
    client.put("w", 5, np.full((2, 3), 2))
    (entry,) = client.serialize("w")
    assert (entry.handle.kind, entry.stamp, entry.value.sum()) == ("dense", 5, 12)
    bias = client.create("dense", "bias", shape=(), rule="add")
    client.add(0, {bias: 2.5})
    client.flush(bias, 0, 1)
    assert client.get(bias) == (1, 2.5)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "size from width"),
        ({"width": 0}, "out of range"),
        ({"width": 10**6}, "1 to 65536"),
        ({"width": 3, "rule": "rmsprop"}, "the rules are add, sgd"),
        ({"width": 3, "l1": 1}, "sgd takes no l1"),
        ({"width": 3, "learning_rat": 1}, "learning_rate"),
        ({"width": 3, "learning_rate": math.nan}, "learning_rate needs a number"),
        ({"width": 3, "rule": "adam", "beta1": 1}, "beta1 must be from"),
        ({"width": 3, "seed": 1}, "without initial_range"),
        ({"width": 3, "rule": "sgd l1=1"}, "one number or name"),
        ({"value": Rows([1, 2, 1], np.eye(3))}, "rows 0 and 2 have the same key"),
        ({"width": 3, "learning_rate": 0.5}, "learning_rate=0.01; not .*learning_rate=0.5"),
    ],
)
def test_bad_settings_are_refused(client, settings, words):
    client.create("embedding", "t", width=3)
    with pytest.raises(errors.InputError, match=words):
        client.create("embedding", "t", **settings)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (Rows([1], [[1, 2, 3]]), "width of 2, and the gradients of 3"),
        (Rows([1, 2], [[1, 2]]), "need a row each"),
        (Rows([1, 2], np.float32([[1, 2], [3, math.nan]])), "row 1, column 1 of the gradients is nan"),
        (Rows([1], [[1e39, 0]]), "row 0, column 0 of the gradients is 1e\\+39"),
        (Rows([1], [[1, 2]], [[1, 1]]), "sgd takes no hessians"),
        (Rows([1], [["a", "b"]]), "real numbers"),
        (np.ones(2), "no keys"),
        (Stats([0], [1], [[1, 2]], None), "no partition"),
    ],
)
def test_a_bad_add_changes_nothing(client, rows, words):
    good, table = (client.create("embedding", name, width=2, flush_shards=1) for name in "ab")
    with pytest.raises(errors.StatgroveError, match=words):
        client.add(0, {good: Rows([1], [[1, 1]]), table: rows}, shards=[0])
    assert [(entry.stamp, entry.n_updates) for entry in client.entries()] == [(0, 0), (0, 0)]


def test_a_worker_does_not_wait_for_a_push_that_failed(coordinator):
    with Client(coordinator) as client:
        table = client.create("embedding", "narrow", width=2, flush_shards=1)
        for wait in lambda: client.get(table, keys=[1], stamp=1), lambda: client.lease(table, 0, 1):
            client.push(0, {table: Rows([1], np.ones((1, 3)))}, shards=[0])
            with pytest.raises(errors.InputError, match=r"a push has failed.*width of 2"):
                wait()
            with pytest.raises(errors.InputError, match="width of 2"):
                client.sync()


@pytest.mark.parametrize("stamp", [None, 0])
def test_keys_are_read_by_name_from_any_kind(client, stamp):
    client.create("embedding", "table", width=1, initial=3)
    client.create("scalar", "sums")
    client.add(0, {"sums": Stats([0, 0], [5, 6], [1.0, 2.0])})
    assert client.get("table", keys=[6], stamp=stamp)[1].tolist() == [[3]]
    assert client.get("sums", keys=[6], stamp=stamp)[1].gradients.tolist() == [2]
    with pytest.raises(errors.NotFoundError, match="that name has a scalar accumulator"):
        client.get(Handle("embedding", "sums"), keys=[6], stamp=stamp)


def test_a_growing_index_does_not_pass_the_containers_limit(client):
    client.limit_memory("", 2_400_000)
    client.create("embedding", "table", width=1)

    def fill():
        for stamp in range(1000):
            client.add(stamp, {"table": Rows(np.arange(500) + 500 * stamp, np.ones(500))})
            client.flush("table", stamp, stamp + 1)
            assert client.usage().memory_bytes <= 2_400_000

    with pytest.raises(errors.StatgroveError, match="limit"):
        fill()


def test_a_restored_table_flushes_if_it_has_all_its_shards(client):
    client.create("embedding", "table", width=1, rule="add", flush_shards=2)
    client.add(0, {"table": Rows([7], [1.0])}, shards=[0])
    saved = client.serialize("table")
    client.delete("table")
    client.create("embedding", "table", width=1, rule="add", flush_shards=1)
    client.deserialize(saved)
    stamp, rows = client.get("table", keys={7})
    assert (stamp, rows.tolist()) == (1, [[1]])


def test_a_dense_parameter_takes_a_list_by_its_name(client):
    client.create("dense", "weights", shape=2, rule="add")
    client.add(0, {"weights": [1.0, 2.0]})
    client.flush("weights", 0, 1)
    assert client.get("weights")[1].tolist() == [1, 2]


def test_a_repeated_add_frees_its_other_shards(coordinator):
    with Client(coordinator) as slow, Client(coordinator) as quick:
        quick.create("scalar", "sums")
        assert quick.lease("sums", 0, 2, count=2, seconds=3600) == [0, 1]
        rows = {"sums": Stats(None, [np.uint64(2**63), 1], [1.0, 1.0])}
        slow.add(0, rows, shards=[0])
        assert quick.add(0, rows, shards=[0, 1])[0].outcome == "repeated"
        assert quick.lease("sums", 0, 2, count=2, timeout=10) == [1]
