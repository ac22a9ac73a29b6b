"""Gives each test a folder, a cluster key and a temporary folder of its own, and ends what it started."""

import os
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness import Process  # noqa: E402
from namespaces import network  # noqa: E402, F401


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SG_KEY_FILE", str(tmp_path / "cluster.key"))
    for name in [name for name in os.environ if name.startswith("AWS_")]:  # No test may reach a real store.
        monkeypatch.delenv(name)
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE":
        monkeypatch.setenv(name, str(tmp_path / name))
    # Not under tmp_path, which is too long for the address of a Unix socket.
    with tempfile.TemporaryDirectory() as temporary:
        monkeypatch.setenv("TMPDIR", temporary)
        yield
        while Process.started:
            Process.started.pop().kill()
