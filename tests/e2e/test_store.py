"""statgrove store, on the stored formats' fixtures and beside a real coordinator."""

import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import EXECUTABLE, ROOT, Cluster, Process, run, run_json, wait_until

FIXTURES = ROOT / "tests" / "store" / "fixtures"
FIXTURE_RECORDS = {b"%02d" % i: bytes([ord("a") + i]) * (5000 if i == 7 else 30 * i) for i in range(20) if i != 3}


def records_in(folder):
    """Reads a backup as docs/internals/store.md describes it."""
    backup = subprocess.run([EXECUTABLE, "store", "backup", folder, "-"], capture_output=True, check=True).stdout
    first_line, _, rest = backup.partition(b"\n")
    assert first_line == b"statgrove backup"
    records = {}
    while rest:
        key_size, value_size = struct.unpack_from("<II", rest)
        key, value, rest = (*struct.unpack_from(f"8x{key_size}s{value_size}s", rest), rest[8 + key_size + value_size :])
        if key.startswith(b"r"):
            records[key[1:]] = value[5:]
    return records


@pytest.fixture
def state():
    return shutil.copytree(FIXTURES / "format-1", Path("state"))


def test_format_1_is_read_and_compacted(state):
    before = run_json("store", "verify", state)
    assert (before["ok"], before["records"], before["epoch"]) == (True, 19, 1)
    assert run_json("store", "compact", "--state", state)["id"] == before["id"]
    assert records_in(state) == FIXTURE_RECORDS


def test_a_format_1_backup_is_restored_from_a_file_or_a_pipe():
    assert run_json("store", "restore", "a", FIXTURES / "format-1.backup")["epoch"] == 1001
    with (FIXTURES / "format-1.backup").open("rb") as backup:
        run("store", "restore", "b", "-", stdin=backup)
    assert records_in("a") == records_in("b") == FIXTURE_RECORDS


def test_restore_replaces_only_when_told_and_keeps_the_old_data(state):
    old = (state / "data.mdb").read_bytes()
    assert "--replace" in run("store", "restore", state, FIXTURES / "format-1.backup", code=1).stderr
    run("store", "restore", state, FIXTURES / "format-1.backup", "--replace")
    assert [kept.read_bytes() for kept in state.glob("replaced-*.mdb")] == [old]


def test_damage_fails_every_action_and_changes_nothing(state):
    run("store", "backup", state, "good")
    good, damaged = Path("good").read_bytes(), (state / "data.mdb").read_bytes().replace(b"hhhh", b"hhHh", 1)
    (state / "data.mdb").write_bytes(damaged)
    for action in (("verify", state), ("compact", state), ("backup", state, "good")):
        result = run_json("store", *action, code=1)
        assert (result["ok"], result["error"]) == (False, "corrupt")
        assert "checksum" in result["message"]
    assert Path("good").read_bytes() == good
    assert (state / "data.mdb").read_bytes() == damaged


def test_mistakes_are_named(state):
    for action in ("verify", "compact"):
        assert "no store" in run("store", action, "absent", code=1).stderr
    assert not Path("absent").exists()
    assert "own folder" in run("store", "backup", state, state / "data.mdb", code=1).stderr
    assert "not a statgrove backup" in run("store", "restore", "new", state / "data.mdb", code=1).stderr
    for words in ((), ("mend", state), ("backup", state), ("verify", state, "more")):
        run("store", *words, code=2)


def put_values(cluster, draw):
    values = {f"p{size}": draw.randbytes(size).hex() for size in (30, 900, 9000)}
    for name, value in values.items():
        cluster.run("param", "put", name, input=value)
    return values


def has_values(endpoint, values):
    return all(run("param", "get", name, "--coordinator", endpoint).stdout == values[name] for name in values)


def start_on(folder):
    """The coordinator, and its endpoint if it started."""
    process = Process("coordinator", "--state", folder, "--listen", "127.0.0.1:*")
    wait_until(lambda: process.output or not process.running, "a start or a refusal")
    return process, process.output.strip()


def test_a_running_coordinator_is_backed_up_and_keeps_writers_out():
    cluster, draw = Cluster(), random.Random(1)
    values = put_values(cluster, draw)
    run("store", "verify", cluster.state)
    run("store", "backup", cluster.state, "backup")
    put_values(cluster, draw)
    assert "in use" in run("store", "compact", cluster.state, code=1).stderr
    assert "in use" in run("store", "restore", cluster.state, "backup", "--replace", code=1).stderr
    assert "in use" in start_on(cluster.state)[0].finish(code=1).log
    run("store", "restore", "restored", "backup")
    assert has_values(start_on("restored")[1], values)


def damage(data, draw):
    at = draw.randrange(len(data) - 64)
    kind = draw.choice(("cut", "noise", "noise", "page start"))
    if kind == "cut":
        return data[: draw.choice((at, at - at % 4096))]
    if kind == "page start":
        at -= at % 4096 - draw.randrange(150)
    noise = draw.randbytes(64 if kind == "noise" else 1)
    return data[:at] + noise + data[at + len(noise) :]


def test_200_damaged_stores_give_neither_wrong_data_nor_a_crash():
    cluster, draw = Cluster(), random.Random(2)
    put_values(cluster, draw)
    values = put_values(cluster, draw)  # The first ones linger in free pages.
    cluster.coordinator.kill()
    data, marker = cluster.state / "data.mdb", cluster.state / "marker"
    sound_data, sound_marker, n_refused = data.read_bytes(), marker.read_bytes(), 0
    for _ in range(200):
        data.write_bytes(damage(sound_data, draw))
        marker.write_bytes(sound_marker)
        coordinator, endpoint = start_on(cluster.state)
        if endpoint:
            assert has_values(endpoint, values)
            assert coordinator.running
            coordinator.kill()
        else:
            assert "is damaged" in coordinator.finish(code=1).log
            n_refused += 1
    print(f"{n_refused} reported, {200 - n_refused} harmless")
    assert 0 < n_refused < 200
