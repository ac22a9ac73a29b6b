"""cluster.sh on this machine. test_cluster_ssh.py has it over ssh."""

import fcntl
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import Process, free_endpoint, is_alive, run, run_json, train, wait_until
from operating import Operator
from tables import make_rows, write_csv

HEAD, FIRST, SECOND = "localhost/coordinator", "localhost/worker-1", "localhost/worker-2"
ONE_THREAD = ("--worker-option", "threads=1")


@pytest.fixture
def port():
    return free_endpoint().rpartition(":")[2]


@pytest.fixture
def operator():
    operator = Operator(Path("""it's a "$folder" `x`""").resolve())
    yield operator
    operator("down", code=None)


@pytest.fixture
def cluster(operator, port):
    operator("up", "--port", port, "--workers", 2, *ONE_THREAD)
    return operator


def test_up_twice_then_scale_and_down_twice(operator, port):
    report = operator.report("up", "--port", port, *ONE_THREAD)
    assert (report["ok"], report["coordinator"]) == (True, f"127.0.0.1:{port}")
    first = operator.pids()
    assert operator.states("up") == {HEAD: "running", FIRST: "running"}
    assert operator.states("scale", 2) == {HEAD: "running", FIRST: "running", SECOND: "started"}
    pids = operator.pids()
    assert first.items() < pids.items()

    job = (write_csv("rows.csv", make_rows(500)), "--label", "y", "--rounds", 5)
    assert train(*job, "--coordinator", report["coordinator"]) == train(*job)

    assert operator.states("scale", 1)[SECOND] == "stopped"
    assert operator.states("down") == {HEAD: "stopped", FIRST: "stopped"}
    wait_until(lambda: not any(map(is_alive, pids.values())), "their end")
    assert operator.states("down") == {}
    assert operator.states("status", code=1) == {HEAD: "stopped", FIRST: "stopped"}
    assert not list(operator.folder.glob("run/*/*.key"))

    operator("up", cwd="/")  # The data root and the rest are remembered.
    assert [job["state"] for job in run_json("job", "list", "--coordinator", report["coordinator"])] == ["succeeded"]


def test_it_listens_on_loopback_only(cluster, port):
    listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines() if line.split()[3] == "0A"]
    assert [address for address in listening if address.endswith(f":{int(port):04X}")] == [f"0100007F:{int(port):04X}"]


def test_workers_link_to_each_other_unasked(operator, port):
    operator("up", "--port", port, "--workers", 4, *ONE_THREAD)
    wait_until(lambda: run_json("status", "--coordinator", f"127.0.0.1:{port}")["reducers"]["ready"] == 4, "links")


def test_a_dead_worker_is_named_and_started_again(cluster):
    os.kill(cluster.pids()[FIRST], signal.SIGKILL)
    wait_until(lambda: cluster.states("status", code=None)[FIRST] == "dead", "its death")
    assert "1 process is not at work" in cluster("status", code=1).stderr
    assert cluster.states("up") == {HEAD: "running", FIRST: "started", SECOND: "running"}


def test_down_stops_a_frozen_worker_and_leaves_a_stranger_alone(cluster, port):
    stranger = Process("worker", "--coordinator", f"127.0.0.1:{port}", "--name", FIRST)
    stranger.wait_for_log("joined")
    os.kill(cluster.pids()[FIRST], signal.SIGSTOP)
    assert cluster.states("down") == {HEAD: "stopped", FIRST: "stopped", SECOND: "stopped"}
    stranger.wait_for_log("lost the coordinator")
    assert stranger.running


def test_new_settings_restart_only_what_they_concern(cluster):
    assert cluster.states("up", "--coordinator-option", "lease=77") == {
        HEAD: "restarted",
        FIRST: "running",
        SECOND: "running",
    }
    assert b"\0--lease=77\0" in Path(f"/proc/{cluster.pids()[HEAD]}/cmdline").read_bytes()
    assert cluster.states("up", "--coordinator-option", "")[HEAD] == "restarted"
    assert b"--lease" not in Path(f"/proc/{cluster.pids()[HEAD]}/cmdline").read_bytes()


@pytest.mark.parametrize(
    ("options", "words", "victim"),
    [
        (("--coordinator-option", "leese=3"), "did you mean --lease", HEAD),
        (("--data-root", "absent"), "as the data root", HEAD),
        (("--worker-option", "threads=many"), "needs a whole number", FIRST),
    ],
)
def test_a_bad_setting_takes_nothing_down(cluster, options, words, victim):
    report = cluster.report("up", *options, code=1)
    assert words in report["errors"][0]["error"]
    assert f"{report['processes'][-1]['host']}/{report['processes'][-1]['process']}" == victim
    assert report["processes"][-1]["state"] == "reverted"
    wait_until(lambda: cluster("status", code=None).returncode == 0, "a whole cluster")
    assert set(cluster.states("up").values()) == {"running"}


def test_a_new_option_leaves_those_of_other_names(cluster):
    def passed():
        words = Path(f"/proc/{cluster.pids()[HEAD]}/cmdline").read_text().split("\0")
        return [word for word in words if word.startswith(("--lease", "--checkpoint"))]

    cluster("up", "--coordinator-option", "lease=77")
    cluster("up", "--coordinator-option", "checkpoint=2")
    assert passed() == ["--lease=77", "--checkpoint=2"]
    assert cluster.states("up", "--coordinator-option", "lease=77")[HEAD] == "running"
    cluster("up", "--coordinator-option", "lease=")
    assert passed() == ["--checkpoint=2"]


@pytest.mark.parametrize("option", ["--coordinator-option", "--worker-option"])
def test_a_mistyped_option_of_the_first_start_is_forgotten(operator, port, option):
    assert f"{option} is not remembered" in operator("up", "--port", port, option, "leese=3", code=1).stderr
    assert operator.states("up")[FIRST] == "started"


def test_a_port_in_use_is_told(operator):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another process listens" in operator("up", "--port", taken.getsockname()[1], code=1).stderr


def test_a_lost_store_is_not_replaced_by_an_empty_one(cluster):
    cluster("down")
    (cluster.folder / "store").rename("elsewhere")
    assert "restore a backup there, or add --fresh" in cluster("up", code=1).stderr
    assert not (cluster.folder / "store").exists()
    cluster("up", "--state", "elsewhere")
    assert "use --state" in cluster("up", "--coordinator-option", "state=empty", code=2).stderr
    assert cluster.states("up", "--state", "", "--fresh")[HEAD] == "restarted"


def test_the_key_rotates_under_running_processes(cluster, port):
    before, old = cluster.pids(), Path("old.key")
    old.touch(0o600)
    old.write_bytes(Path("cluster.key").read_bytes())
    cluster("rotate-key")
    assert cluster.pids() == before
    assert run_json("keygen")["next"] is None
    assert len(run_json("status", "--coordinator", f"127.0.0.1:{port}")["workers"]) == 2
    assert "cluster key" in run("status", "--coordinator", f"127.0.0.1:{port}", "--key-file", old, code=1).stderr


def test_a_wholly_new_key_restarts_everything(cluster):
    before = cluster.pids()
    Path("cluster.key").unlink()
    cluster("up")
    assert set(cluster.pids().values()).isdisjoint(before.values())


def test_logs(cluster):
    log = cluster.folder / "run" / "localhost" / "worker-1.log"
    with log.open("ab") as file:
        file.write(b"".join(b"line %d\n" % i for i in range(20000)) + b"\x1b[2J\xff\n")
    assert cluster("logs", "localhost", "worker-1", "--lines", 2).stdout.splitlines() == [
        f"{FIRST}: line 19999",
        f"{FIRST}: \\x1b[2J\\xff",
    ]
    lines = [json.loads(line) for line in cluster("logs", "--lines", 15000, "--json").stdout.splitlines()]
    assert {line["process"] for line in lines} == {"coordinator", "worker-1", "worker-2"}
    assert next(line["line"] for line in lines if line["process"] == "worker-1") == "line 5001"
    assert "no log of 'worker-9'" in cluster("logs", "localhost", "worker-9", code=1).stderr
    assert "no host 'node'" in cluster("logs", "node", code=2).stderr

    follower = Process("cluster", "logs", "--follow", "--lines", 1, "--dir", cluster.folder)
    wait_until(lambda: SECOND in follower.output, "the old lines")
    (agent,) = follower.children()
    cluster("scale", 3)
    wait_until(lambda: "localhost/worker-3: " in follower.output, "a new process's log")
    follower.kill()
    wait_until(lambda: not is_alive(agent), "the end of what read the logs")


def test_one_change_at_a_time(cluster):
    with (cluster.folder / "cluster.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another command" in cluster("down", code=1).stderr
        cluster("status")


def test_a_folder_that_others_can_write_in_is_refused(operator, port):
    (operator.folder / "run" / "localhost").mkdir(parents=True)
    (operator.folder / "run" / "localhost").chmod(0o777)
    assert "this user's alone" in operator("up", "--port", port, code=1).stderr
    assert not list(operator.folder.glob("run/*/*"))


def test_format_1_of_the_remembered_settings(operator, port):
    operator.folder.mkdir()
    kept = {
        "format": 1,
        "hosts": [{"name": "localhost", "arguments": [], "workers": 2}],
        "settings": {"workers": "2", "data-root": "/", "port": int(port), "worker-option": ["threads=1"]},
    }
    (operator.folder / "cluster.json").write_text(json.dumps(kept))
    assert operator.states("up") == {HEAD: "started", FIRST: "started", SECOND: "started"}
    operator("down")
    (operator.folder / "cluster.json").write_text(json.dumps({**kept, "format": 2}))
    assert "not in the format" in operator("up", code=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        b"localhost workers=2 threads=3",
        b"\xef\xbb\xbf# The lab's hosts\r\n\r\n  LocalHost\tworkers=2  threads=3 # \xe9t\xe9\r\n\r\n",
        b"# old\r'localhost' workers=\"2\" slots=3\r",
    ],
)
def test_hosts_files_as_people_save_them(operator, port, text):
    Path("my hosts").write_bytes(text)
    operator("up", "my hosts", "--port", port)
    assert [worker["threads"] for worker in operator.report("status")["status"]["workers"]] == [3, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"# none\n", "names no host"),
        (b"localhost\r\n\r\nlocalhost\r\n", "line 3: localhost is listed twice"),
        (b"localhost localhost\n", "line 1: 'localhost' is not a setting"),
        (b"localhost,localhost\n", "is not a host"),
        (b"localhost\n-v\n", "line 2: '-v' is not a host"),
        (b"localhost:2222\n", "ports and IPv6 addresses go in ssh's configuration"),
        (b"localhost worker=2\n", "did you mean --workers"),
        (b"localhost workers=1000\n", "from 0 to 256"),
        (b"localhost data='a b\n", "a ' is not closed"),
        (b"localhost data=\xff\n", "not UTF-8"),
        ("localhost\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_hosts_file_starts_nothing(operator, text, words):
    Path("hosts").write_bytes(text)
    assert words in operator("up", "hosts", code=1).stderr
    assert not (operator.folder / "run").exists()


def test_wrong_usage(operator):
    assert "begin with 'up'" in operator("status", code=1).stderr
    assert "say what to do" in operator("start", code=2).stderr
    assert "whole number or auto" in operator("up", "--workers", "-1", code=2).stderr
    Path("hosts").write_text("localhost workers=2\n")
    assert "from 2 to 2" in operator("up", "hosts", "--workers", 1, code=1).stderr
    assert "cannot read this request" in run("cluster", "agent", stdin=subprocess.DEVNULL, code=1).stdout
