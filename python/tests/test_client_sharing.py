"""Names, keyed reads, conditional writes, leases and memory limits."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from statgrove import Client, Handle, Metric, Sketch, Stats, errors

ROWS = Stats([1, 0, 1, 2], [7, 3, 7, 3], [0.5, 1.0, 2.0, 4.0])


@pytest.fixture
def client():
    with Client.local() as opened:
        yield opened


def test_a_name_works_wherever_a_handle_does(client):
    client.create("scalar", "sums")
    client.create("tensor", "wide", gradient_shape=(2,))
    client.create("quantile", "column", epsilon=0.1, num_quantiles=1)
    client.create("metric", "mean", metric=Metric("mean"))
    contents = {"wide": Stats([0], [1], [[1, 2]]), "column": Sketch(0).add([1, 5]), "mean": Metric("mean").update([4])}
    client.add(0, contents)
    client.push(0, {"sums": ROWS}, shards=[0])
    assert client.drain().n_applied == client.sync().n_applied == 1
    assert client.is_initialized("sums")
    assert not client.is_initialized("sum")
    assert client.wait("sums", 0, shards=1).handle == Handle("scalar", "sums")
    assert client.get("wide")[1].gradients.tolist() == [[1, 2]]
    assert client.get("mean")[1].value() == client.serialize("mean")[0].value == 4
    assert len(client.flush(["sums", *contents], 0, 1)) == 4
    assert client.history("sums", 0)[0].stats.hessians is None
    assert client.get_buckets("column", 1).tolist() == [1, 5]
    client.reset("sums")
    (listed,) = client.entries("wide")
    assert client.delete("wide") == 1
    client.create("tensor", "wide", exist_ok=False, **listed.settings)
    assert client.entries("wide")[0].settings == listed.settings
    with pytest.raises(ValueError, match="exists already"):
        client.create("tensor", "wide", exist_ok=False, **listed.settings)
    with pytest.raises(errors.NotFoundError):
        client.get("absent")
    with pytest.raises(TypeError, match="a name or a Handle"):
        client.flush([3], 1, 2)


def test_a_name_of_several_kinds_is_its_parameter_or_an_error(client):
    client.create("scalar", "x", stamp=5)
    client.put("x", 1, [2])
    assert client.get("x")[0] == client.wait("x", 0).stamp == 1
    assert client.get("x", keys=[1])[0] == client.wait("x", 5, updates=0).stamp == 5
    client.create("metric", "x", metric=Metric("mean"))
    for call in (lambda: client.get("x", keys=[1]), lambda: client.lease("x", 5, 1)):
        with pytest.raises(ValueError, match=r"scalar.* and .*metric"):
            call()


def test_rows_are_read_by_key_or_partition(client):
    sums = client.create("scalar", "sums")
    client.add(0, {sums: ROWS})
    assert client.get(sums, keys=[3, 99, 3])[1].gradients.tolist() == [1, 4]
    assert client.get(sums, partitions=range(1, 3))[1].gradients.tolist() == [2.5, 4]
    assert client.get(sums, keys=np.uint8(3), partitions=2)[1].gradients.tolist() == [4]
    assert client.get(sums, keys=[])[1].gradients.size == 0
    client.flush(sums, 0, 1)
    assert client.history(sums, 0, keys={7})[0].stats.gradients.tolist() == [2.5]
    hashes = np.array([2**64 - 1, 5, 2**63], np.uint64)
    client.add(1, {sums: Stats([0, 0, 0], hashes, [1, 2, 3])})
    rows = client.get(sums, keys=[5, 2**64 - 1])[1]
    assert (rows.feature_ids.dtype, rows.feature_ids.tolist()) == (np.uint64, [5, 2**64 - 1])
    for keys in ([1.5], np.array([5.0]), [2**64], ["5"]):
        with pytest.raises(errors.InputError):
            client.get(sums, keys=keys)


def test_a_chief_publishes_what_depends_on_its_flush(client):
    client.create("scalar", "sums")
    assert client.put_if_absent("model", 0, [0.0])
    assert not client.put_if_absent("model", 0, [9.0])
    client.add(0, {"sums": ROWS})
    outcomes = []
    for _ in range(2):  # The second is a chief that restarted, or a rival.
        (summary,) = client.flush("sums", 0, 1, may_repeat=True)
        outcomes.append(client.compare_and_set("model", 0, 1, [summary.stats.gradients.sum()]))
    assert (outcomes, client.get("model")[1].tolist()) == ([True, False], [7.5])
    client.add(1, {"sums": ROWS})
    with pytest.raises(errors.StampError, match="1 updates now"):
        client.flush("sums", 1, 2, params={"model": [1.0]}, if_updates=0)
    client.flush("sums", 1, 2, params={"model": [1.0]}, if_updates=[1])
    assert client.get("model")[0] == 2


def test_boundaries_are_the_same_for_any_order(client):
    rng = np.random.default_rng(0)
    sketches = [Sketch(0.005).add(rng.normal(i, size=5000), rng.random(5000)) for i in range(4)]
    client.create("quantile", "q", epsilon=0.01, num_quantiles=32)
    answers = set()
    for stamp, order in enumerate(itertools.permutations(sketches)):
        for sketch in order:
            client.add(stamp, {"q": sketch})
        answers.add(client.flush("q", stamp, stamp + 1)[0].boundaries.tobytes())
    assert len(answers) == 1


def test_a_container_has_a_memory_limit(client):
    client.limit_memory("team", 10_000)
    client.put(Handle("param", "small", "team"), 0, np.zeros(1000))
    with pytest.raises(errors.StatgroveError, match="'team' is at its memory limit"):
        client.put(Handle("param", "large", "team"), 0, np.zeros(1000))
    n_entries, memory_bytes, limit_bytes = client.usage("team")
    assert (n_entries, 8000 < memory_bytes < 10_000, limit_bytes) == (1, True, 10_000)
    client.limit_memory("team", None)
    assert client.usage("team").limit_bytes is None


def test_a_killed_workers_shards_go_to_the_living(coordinator):
    hold = "import statgrove, sys; c = statgrove.Client(sys.argv[1]); "
    hold += "print(c.lease('leased', 0, 5, count=2, seconds=1e5), flush=True); input()"
    with Client(coordinator) as client:
        client.create("scalar", "leased")
        command = [sys.executable, "-c", hold, coordinator]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
            assert worker.stdout.readline() == "[0, 1]\n"
            assert client.lease("leased", 0, 5, count=9, seconds=1e5) == [2, 3, 4]
            assert client.renew("leased", 0, [1, 2]) == [2]
            client.end_lease("leased", 0, [2, 3, 4])
            done = []
            while shards := client.lease("leased", 0, 5):
                client.add(0, {"leased": ROWS}, shards=shards)
                done += shards
                if len(done) == 3:
                    worker.kill()
        assert done == [2, 3, 4, 0, 1]
        client.delete("leased")
