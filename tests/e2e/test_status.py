"""The status report, `statgrove status`, and logs as JSON."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import termios

import pytest
from harness import PATIENCE_S, Cluster, Process, run, run_json, wait_until
from monitoring import ENDLESS, ROW, write_data

JOB = (*ENDLESS[:5], "--max-depth", 2)


@pytest.fixture(autouse=True)
def data():
    write_data()


def status_of(cluster):
    """Whether it is healthy or not."""
    process = Process("status", *cluster.address, "--json")
    process.popen.wait(PATIENCE_S)
    status = json.loads(process.output)
    assert process.popen.returncode == (0 if status["healthy"] else 1)
    return status


def test_a_long_curve_is_thinned_to_true_points():
    cluster = Cluster(n_workers=1)
    final = cluster.ask("train", *JOB, "--rounds", 1001, "--model", "long.json")["metrics"]["valid"]
    cluster.run("train", *JOB, "--rounds", 3, "--model", "short.json")
    short, long = cluster.ask("status")["past_jobs"]
    assert short["curves"]["rounds"] == [1, 2, 3]
    rounds = long["curves"]["rounds"]
    assert rounds == [1, 2, 4, *range(8, 1001, 8), 1001]
    halfway = run_json("train", *JOB, "--rounds", 504, "--model", "m.json")["metrics"]["valid"]
    assert [series["metric"] for series in long["curves"]["series"]] == list(final)
    for series in long["curves"]["series"]:
        assert series["latest"] == series["values"][-1] == pytest.approx(final[series["metric"]], rel=1e-13)
        assert series["values"][rounds.index(504)] == pytest.approx(halfway[series["metric"]], rel=1e-13)


def test_the_worker_that_holds_the_others_up_is_the_slowest():
    cluster = Cluster("--lease", 3600, n_workers=2)
    job = cluster.submit(*ENDLESS)
    cluster.wait_for_job(job, lambda status: status["round"] > 2 and status["workers"] == 2)
    for laggard in cluster.workers:

        def is_named(laggard=laggard):
            laggard.freeze()
            wait_until(lambda: any(w["silent_s"] > 0.3 for w in status_of(cluster)["workers"]), "its silence")
            laggard.thaw()
            return [w["name"] for w in status_of(cluster)["workers"] if w["slowest"]] == [laggard.name]

        wait_until(is_named, f"{laggard.name} to be the slowest")


def test_a_worker_is_lost_until_its_name_comes_back_but_not_if_it_takes_leave():
    cluster = Cluster(n_workers=2)
    killed, drained = cluster.workers
    drained.signal(signal.SIGTERM)
    drained.finish()
    killed.kill()
    cluster.wait_for_workers(0)
    assert [worker["name"] for worker in cluster.ask("status")["lost_workers"]] == [killed.name]
    assert re.search(rf"{killed.name} .* lost .* ago: its connection closed", cluster.run("status").stdout)
    Process("worker", *cluster.address, "--name", killed.name)
    cluster.wait_for_workers(1)
    assert cluster.ask("status")["lost_workers"] == []


def test_of_many_accumulators_those_that_drop_adds_come_first():
    cluster = Cluster()
    for i in range(104):
        cluster.run("stats", "create", f"a{i}", "--stamp", 1)
    for name in ("a103", "a5", "a102", "a103"):
        cluster.run("stats", "add", name, "--stale-ok", input=ROW)
    cluster.run("stats", "delete", "a5")
    entries = cluster.ask("status")["stats"]["entries"]
    assert [(entry["name"], entry["adds_stale"]) for entry in entries[:3]] == [("a103", 2), ("a102", 1), ("a0", 0)]
    assert len({entry["name"] for entry in entries}) == len(entries) == 100
    assert "and 91 more" in cluster.run("status").stdout


def test_the_text_has_every_section_and_no_control_characters():
    cluster = Cluster()
    cluster.submit(*ENDLESS, "--model", "\033[2J.json")
    wait_until(lambda: not status_of(cluster)["healthy"], "the job to be held up")
    held_up = cluster.run("status", code=1)
    assert held_up.stdout.startswith("NOT HEALTHY\n  the running job is waiting for a worker\n")
    assert "waiting for a worker" in held_up.stderr
    Process("worker", *cluster.address, "--threads", 1, "--name", "名前\r\033")
    wait_until(lambda: status_of(cluster)["jobs"][0]["round"] > 10, "some rounds")
    text = cluster.run("status").stdout
    assert text.replace("\n", "").isprintable()
    for pattern in (
        r"\\x1b\[2J\.json +boosting +\.{20} +\d+/1000000 .* left",
        r"valid +logloss +0\.\d+ +[▁-█]{10}",
        r"compute .*\n +wire .*\n +merge .*\n +waiting .*%",
        r"\n  NAME {10}THREADS .*\n  名前\\x0d\\x1b {8}1 ",
        r"\(training\) +built in",
        r"Last checkpoint: .* ago.* free",
        r"Recent faults: none",
    ):
        assert re.search(pattern, text), text


def test_a_watch_outlasts_the_coordinator_and_ends_with_its_last_verdict():
    cluster = Cluster()
    watches = [Process("status", *cluster.address, "--watch", "--json", "--interval", 0.05) for _ in range(2)]

    def wait_for(watch, member, value):
        def latest():
            return json.loads(["{}", *watch.output.split("\n")][-2])

        wait_until(lambda: latest().get(member) == value, lambda: f"{member} in {latest()}")

    wait_for(watches[0], "healthy", True)
    cluster.coordinator.kill()
    for watch in watches:
        wait_for(watch, "problems", ["the coordinator does not answer"])
    watches[0].signal(signal.SIGINT)
    watches[0].finish(1)
    assert cluster.ask("status", "--timeout", 0.1, code=1)["healthy"] is False
    cluster.start_coordinator()
    wait_for(watches[1], "epoch", 2)
    watches[1].signal(signal.SIGTERM)
    watches[1].finish(0)


def test_a_watch_on_a_terminal_redraws_what_fits():
    cluster = Cluster()
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 6, 80, 0, 0))
    Process("status", *cluster.address, "--watch", "--interval", 0.01, stdout=theirs)
    seen = b""
    while len(pictures := seen.split(b"\033[H")) < 4:
        assert select.select([ours], [], [], PATIENCE_S)[0]
        seen += os.read(ours, 4096)
    assert b"Healthy" in pictures[2]
    assert pictures[2].count(b"\n") == 5
    assert pictures[2].endswith(b"(more below)\r")


def entries(log):
    parsed = [json.loads(line) for line in log.splitlines()]
    assert all(list(entry) == ["time", "level", "message"] for entry in parsed)
    return [f"{entry['level']}: {entry['message']}" for entry in parsed]


def test_every_long_command_can_log_json_alone():
    cluster = Cluster("--log-json", "--http", 0)
    worker = cluster.add_worker("--log-json")
    job = cluster.submit(*JOB, "--rounds", 5)
    assert entries(cluster.run("job", "wait", job, "--log-json").stderr)[-1].startswith("info: round 5/5")
    for process in (worker, cluster.coordinator):
        process.signal(signal.SIGTERM)
        assert entries(process.finish().log)

    local = ("train", *JOB, "--rounds", 5, "--workers", 2, "--model", "m.json", "--log-json")
    assert any(entry.startswith("info: round 5/5") for entry in entries(run(*local).stderr))
    assert "joined" in entries(run(*local, "--quiet", "--log-level", "info").stderr)[0]
    assert run(*local, "--quiet").stderr == ""
    assert entries(run(*local, "--weight", "absent", code=1).stderr)[-1].startswith("error: ")
