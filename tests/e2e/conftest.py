"""Gives each test a folder, a cluster key and a temporary folder of its own, and ends what it started."""

import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness import Process  # noqa: E402
from namespaces import network  # noqa: E402, F401


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SG_KEY_FILE", str(tmp_path / "cluster.key"))
    # Not under tmp_path, which is too long for the address of a Unix socket.
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        yield
        while Process.started:
            Process.started.pop().kill()
