"""statgrove.Coordinator."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
import statgrove


def test_it_serves_on_tcp_under_a_key_of_its_own():
    with statgrove.Coordinator(port=0, all_workers=True) as coordinator, coordinator.address.key_file() as key_file:
        assert coordinator.address.endpoint.startswith("tcp://127.0.0.1:")
        assert "key" not in repr(coordinator.address)
        assert statgrove.Cluster(coordinator.address.endpoint, key_file=key_file).jobs() == []
    with pytest.raises(statgrove.StatgroveError, match=r"cannot start a coordinator.*leese"):
        statgrove.Coordinator(leese=1)


def test_it_ends_when_its_parent_is_killed():
    code = "import os, statgrove; c = statgrove.Coordinator(); print(c.address[0], flush=True); os.kill(os.getpid(), 9)"
    endpoint = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip()
    assert endpoint.startswith("ipc:///")
    deadline = time.monotonic() + 60
    while Path(endpoint.removeprefix("ipc://")).parent.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
