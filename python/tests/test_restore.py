"""Live clients and workers, while their coordinator's store is restored, copied or replaced."""

import json
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from statgrove import Client, Handle, Stats
from statgrove._library import EXECUTABLE
from statgrove.errors import DataLossError, SupersededError
from support import command

SUM = Handle("scalar", "sum")


class Address:
    """One endpoint, at which a coordinator is started on one store after another."""

    def __init__(self, start):
        self.start, self.process, self.endpoint = start, None, "tcp://127.0.0.1:*"

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def serve(self, store):
        self.stop()
        self.process = self.start("coordinator", "--state", store, "--listen", self.endpoint)
        self.endpoint = self.process.stdout.readline().strip()

    def status(self):
        words = [EXECUTABLE, "status", "--coordinator", self.endpoint, "--json"]
        done = subprocess.run(words, capture_output=True, check=False)
        status = json.loads(done.stdout)
        assert done.returncode == (not status["healthy"])
        return status

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition(status := self.status()):
            assert time.monotonic() < deadline, status
        return status


@pytest.fixture
def address(start, tmp_path, monkeypatch):
    """Serves the store `old`, whose sum is 1, as is that of the file `backup`."""
    monkeypatch.chdir(tmp_path)
    address = Address(start)
    address.serve("old")
    with Client(address.endpoint) as client:
        client.create("scalar", "sum")
        add(client, 1)
    store("backup", "old", "backup")
    return address


def store(*words):
    return command("store", *words, native=True).stderr


def rows(value):
    return {SUM: Stats([0], [0], [float(value)], [1.0])}


def add(client, value):
    client.add(0, rows(value))


def total(client):
    return client.serialize(SUM)[0].stats.gradients.sum()


def test_the_old_store_is_fenced_until_it_is_promoted(address):
    store("restore", "new", "backup")
    address.serve("new")
    with Client(address.endpoint) as client:
        add(client, 101)
        address.serve("old")
        with pytest.raises(SupersededError, match=r"restored elsewhere.*store promote"):
            add(client, 10)
        address.stop()
        store("compact", "old")
        for words in (("verify", "old"), ("backup", "old", "again"), ("backup", "old", "shelf", "--keep", 1)):
            assert store(*words).count("old is superseded") == 1
        assert not store("verify", "new")
        address.serve("old")
        assert "superseded" in address.status()["problems"][0]
        with Client(address.endpoint) as stranger, pytest.raises(SupersededError):
            total(stranger)
        address.serve("new")
        add(client, 1000)
        assert total(client) == 1102

        address.stop()
        store("promote", "old")
        address.serve("old")
        with pytest.raises(DataLossError):
            total(client)
        assert total(client) == 1
        address.serve("new")
        with pytest.raises(SupersededError):
            total(client)


@pytest.mark.parametrize("call", [total, Client.sync, lambda client: add(client, 100)], ids=["read", "sync", "add"])
def test_the_next_call_after_a_restore_says_what_was_lost(address, call):
    with Client(address.endpoint) as client:
        add(client, 2)
        store("backup", "old", "backup")
        for _ in range(3):
            add(client, 10)
        address.stop()
        store("restore", "old", "backup", "--replace")
        address.serve("old")
        with pytest.raises(DataLossError, match=r"after 2.* UTC is lost, including 3 of this client's writes"):
            call(client)
        add(client, 4)
        assert total(client) == 7


def test_a_push_that_meets_a_restore_does_not_count_and_is_reported(address):
    with Client(address.endpoint) as client:
        add(client, 10)
        address.stop()
        client.push(0, rows(100))
        store("restore", "new", "backup")
        address.serve("new")
        with pytest.raises(DataLossError):
            total(client)
        with pytest.raises(DataLossError, match="not flushed"):
            client.flush(SUM, 0, 1)
        with pytest.raises(DataLossError):
            client.sync()
        assert total(client) == 1


def test_a_wait_ends_at_a_restore(address):
    with Client(address.endpoint) as client, ThreadPoolExecutor() as pool:
        total(client)
        waiting = pool.submit(client.wait, SUM, 5)
        address.wait_for(lambda status: status["stats"]["waits"])
        store("restore", "new", "backup")
        address.serve("new")
        with pytest.raises(DataLossError, match="restored"):
            waiting.result()


def test_a_copied_folder_is_another_history_and_its_waits_end_when_it_learns_that(address):
    address.stop()
    shutil.copytree("old", "copy")
    address.serve("old")
    with Client(address.endpoint) as client, ThreadPoolExecutor() as pool:
        add(client, 10)
        address.serve("copy")
        with Client(address.endpoint) as stranger:
            for _ in range(5):  # The copy now has the same epoch, and more commits.
                add(stranger, 100)
            waiting = pool.submit(stranger.wait, SUM, 5)
            address.wait_for(lambda status: status["stats"]["waits"])
            with pytest.raises(SupersededError, match="outdated copy, which lacks changes"):
                add(client, 10)
            with pytest.raises(SupersededError):
                waiting.result()
        address.serve("old")
        assert total(client) == 11


def test_of_two_restores_of_one_backup_the_later_serves(address):
    with Client(address.endpoint) as client:
        total(client)
        for name in ("first", "second"):
            store("restore", name, "backup")
            address.serve(name)
            with pytest.raises(DataLossError):
                total(client)
            address.serve(name)
            add(client, 10)
            assert total(client) == 11


def test_a_worker_fences_the_old_store_but_not_a_new_cluster(address, start):
    store("restore", "new", "backup")
    address.serve("new")
    start("worker", "--coordinator", address.endpoint, "--threads", 1)
    address.wait_for(lambda status: status["workers"])
    with Client(address.endpoint) as client:
        add(client, 1)
        address.serve("empty")
        with pytest.raises(DataLossError, match=r"another store.*including 1 of"):
            client.entries()
        assert client.entries() == []
    assert address.wait_for(lambda status: status["workers"])["healthy"]
    address.serve("old")
    assert address.wait_for(lambda status: status["history"]["superseded"])["workers"] == []


def test_a_command_that_follows_a_job_is_told_of_a_restore(address, tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{i},{i % 7}.5\n" for i in range(50)))
    words = [EXECUTABLE, "train", "rows.csv", "--label=y", "--model=m.json", "--coordinator", address.endpoint]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as training:
        try:
            assert any("waiting for a worker" in line for line in training.stderr)
            store("restore", "new", "backup")
            address.serve("new")
            assert "store was restored" in training.stderr.read()
            assert training.wait() == 1
        finally:
            training.kill()
