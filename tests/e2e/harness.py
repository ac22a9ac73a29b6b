"""Runs the real executable: single commands, background processes and whole clusters."""

import itertools
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = os.environ.get("SG_EXECUTABLE", str(ROOT / "build" / "statgrove"))
PATIENCE_S = 120  # Only a failing test waits this long.


def shared_file(name):
    """A file of the optional shared data. Skips the test where it is absent."""
    path = Path(os.environ.get("SG_SHARED_DIR", ROOT.parent / "shared")) / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def wait_until(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true result of `condition`. `what` may be a function, to describe the latest state."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.01)
    return result


def run(*args, code=0, env=None, **options):
    """Runs one command to its end and checks the exit code."""
    done = subprocess.run(
        [EXECUTABLE, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert done.returncode == code, f"{args} exited with {done.returncode}:\n{done.stderr}"
    return done


def run_json(*args, **options):
    return json.loads(run(*args, "--json", **options).stdout)


_numbers = itertools.count()


def train(*args, **options):
    """Trains into a new file and returns the model's bytes."""
    model = Path(f"model-{next(_numbers)}.json")
    run("train", *args, "--model", model, **options)
    return model.read_bytes()


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Process:
    """A command in the background, with its output in files. Each test's end kills those that it started."""

    started = []  # noqa: RUF012

    def __init__(self, *args, env=None, prefix=(), **options):
        stem = Path(f"{args[0]}-{next(_numbers)}").resolve()
        self.output_path, self.log_path = stem.with_suffix(".out"), stem.with_suffix(".log")
        with self.output_path.open("wb") as output, self.log_path.open("wb") as log:
            self.popen = subprocess.Popen(
                [*prefix, EXECUTABLE, *map(str, args)],
                env={**os.environ, **(env or {})},
                **{"stdin": subprocess.DEVNULL, "stdout": output, "stderr": log, **options},
            )
        self.pid = self.popen.pid
        Process.started.append(self)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def output(self):
        return self.output_path.read_text()

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for_log(self, words):
        def found():
            running = self.running
            assert running or words in self.log, f"exited without saying {words!r}:\n{self.log}"
            return words in self.log

        wait_until(found, lambda: f"{words!r} in:\n{self.log}")

    def children(self):
        lists = Path(f"/proc/{self.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split() if is_alive(pid)]

    def signal(self, number):
        self.popen.send_signal(number)

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def finish(self, code=0, timeout_s=PATIENCE_S):
        wait_until(lambda: not self.running, lambda: f"the end of:\n{self.log}", timeout_s)
        assert self.popen.returncode == code, f"exited with {self.popen.returncode}:\n{self.log}"
        return self


def free_endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


class Cluster:
    """A coordinator that may be restarted at the same endpoint, and its workers."""

    def __init__(self, *options, n_workers=0, endpoint=None):
        self.endpoint = endpoint or free_endpoint()
        self.address = ("--coordinator", self.endpoint)
        self.state = Path(f"state-{next(_numbers)}").resolve()
        self.options = options
        self.start_coordinator()
        self.workers = []
        for _ in range(n_workers):
            self.add_worker()
        if n_workers:
            self.wait_for_workers(n_workers)

    def start_coordinator(self):
        self.coordinator = Process("coordinator", "--state", self.state, "--listen", self.endpoint, *self.options)
        self.coordinator.wait_for_log(self.endpoint)

    def add_worker(self, *args, **options):
        self.workers.append(Process("worker", *self.address, "--threads", 1, *args, **options))
        return self.workers[-1]

    def status(self):
        return run_json("status", *self.address)

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.status()["workers"]) == count, f"{count} workers")

    def submit(self, *args):
        """Starts a job and returns its id."""
        return run_json("train", *args, *self.address, "--detach")["id"]

    def job(self, job_id):
        return run_json("job", "show", job_id, *self.address)

    def wait_for_job(self, job_id, condition):
        """Returns the first status of the running job that meets the condition."""

        def met():
            status = self.job(job_id)
            assert condition(status) or status["state"] in ("queued", "running"), status
            return condition(status) and status

        return wait_until(met, lambda: f"a change in {self.job(job_id)}:\n{self.coordinator.log}")

    def model(self, job_id):
        """Waits for the job to succeed and returns the model's bytes."""
        run("job", "wait", job_id, *self.address)
        return run("job", "model", job_id, *self.address).stdout.encode()
