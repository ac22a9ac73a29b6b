"""Runs the real executable: single commands, background processes and whole clusters."""

import contextlib
import fcntl
import itertools
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = os.environ.get("SG_EXECUTABLE", str(ROOT / "build" / "statgrove"))
PATIENCE_S = float(os.environ.get("SG_TEST_PATIENCE_S", "120"))  # Only a failing test waits this long.


def shared_file(name):
    """A file of the optional shared data. Skips the test where it is absent."""
    path = Path(os.environ.get("SG_SHARED_DIR", ROOT.parent / "shared")) / name
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path


def in_namespaces(*kinds, script=":"):
    """A prefix that runs a command in new namespaces, after a shell script. Skips the test where it may not."""
    prefix = ("unshare", "--map-root-user", *kinds, "sh", "-ec", f'{script}; exec "$@"', "sh")
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs the right to make namespaces")
    return prefix


def wait_until(condition, what, timeout_s=PATIENCE_S):
    """Returns the first true result of `condition`. `what` may be a function, to describe the latest state."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what}"
        time.sleep(0.01)
    return result


def run(*args, code=0, env=None, prefix=(), **options):
    """Runs one command to its end and checks the exit code, unless that is None."""
    done = subprocess.run(
        [*prefix, EXECUTABLE, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert code is None or done.returncode == code, f"{args} exited with {done.returncode}:\n{done.stderr}"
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

    def __init__(self, *args, env=None, prefix=(), program=EXECUTABLE, **options):
        name = args[0] if program == EXECUTABLE else Path(program).name
        stem = Path(f"{name}-{next(_numbers)}").resolve()
        self.output_path, self.log_path = stem.with_suffix(".out"), stem.with_suffix(".log")
        with self.output_path.open("wb") as output, self.log_path.open("wb") as log:
            self.popen = subprocess.Popen(
                [*prefix, program, *map(str, args)],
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


_port_holders = []


def free_endpoint():
    """The port stays bound, so the kernel gives it to no other test. A server with SO_REUSEADDR can listen there."""
    _port_holders.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"tcp://127.0.0.1:{holder.getsockname()[1]}"


class Cluster:
    """A coordinator that may be restarted at the same endpoint, and its workers."""

    def __init__(self, *options, n_workers=0, endpoint=None, prefix=(), state=None):
        self.endpoint = endpoint or free_endpoint()
        self.address = ("--coordinator", self.endpoint)
        self.state = Path(state or f"state-{next(_numbers)}").resolve()
        self.options, self.prefix = options, prefix
        self.start_coordinator()
        self.workers = []
        for _ in range(n_workers):
            self.add_worker()
        if n_workers:
            self.wait_for_workers(n_workers)

    def start_coordinator(self):
        # Or the machine's load would decide which workers have shards.
        options = ("--state", self.state, "--listen", self.endpoint, "--all-workers", *self.options)
        self.coordinator = process = Process("coordinator", *options, prefix=self.prefix)
        wait_until(lambda: process.output or not process.running, "the coordinator's start")
        assert process.running, process.log

    def add_worker(self, *args, **options):
        """Its name, in the coordinator's log and status, is in its attribute `name`."""
        name = f"worker-{next(_numbers):04}"
        worker = Process("worker", *self.address, "--threads", 1, "--name", name, *args, **options)
        worker.name = name
        self.workers.append(worker)
        return worker

    def run(self, *args, **options):
        return run(*args, *self.address, prefix=self.prefix, **options)

    def ask(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def status(self):
        """Healthy or not: a job that has waited a moment for a worker makes `status` exit with 1."""
        done = self.run("status", "--json", code=None)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.status()["workers"]) == count, f"{count} workers")

    def submit(self, *args):
        """Starts a job and returns its id."""
        return self.ask("train", *args, "--detach")["id"]

    def job(self, job_id):
        return self.ask("job", "show", job_id)

    def wait_for_job(self, job_id, condition, between=lambda: None):
        """Returns the first status of the job that meets the condition, which must come before its end."""

        def met():
            between()
            status = self.job(job_id)
            assert condition(status) or status["state"] in ("queued", "running"), status
            return condition(status) and status

        return wait_until(met, lambda: f"a change in {self.job(job_id)}:\n{self.coordinator.log}")

    @contextlib.contextmanager
    def paused(self, job_id, condition):
        """Lets the workers run in short slices until the job meets the condition, and keeps them frozen while the
        block runs. So a fault always comes in mid-job. Those that the block takes out of `workers` stay frozen."""

        def tell_workers(number):
            for worker in self.workers:
                worker.signal(number)

        def run_a_slice():
            tell_workers(signal.SIGCONT)
            time.sleep(0.01)
            tell_workers(signal.SIGSTOP)

        yield self.wait_for_job(job_id, condition, run_a_slice)
        tell_workers(signal.SIGCONT)

    def model(self, job_id):
        """Waits for the job to succeed and returns the model's bytes."""
        self.run("job", "wait", job_id)
        return self.run("job", "model", job_id).stdout.encode()


def saved_rounds(log):
    return max(map(int, re.findall(r"(\d+) saved", log)), default=0)


class PacedRun(Process):
    """A local training run that gets no further than the test has read: it reports each round into a pipe that
    holds a single write. So a fault always comes in mid-run, however loaded the machine is."""

    def __init__(self, *args, command="train", **options):
        # A pipe of one page, in packet mode. A plain one would let a page of lines, some hundred rounds, go at once.
        self.pipe, theirs = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, select.PIPE_BUF)
        super().__init__(command, *args, "--progress-every", 0, "--checkpoint", 0.01, stderr=theirs, **options)
        os.close(theirs)
        self.pause_s = 0.001

    def read_more(self):
        """Takes one write into the log, and returns it. It is empty at the end."""
        assert select.select([self.pipe], [], [], PATIENCE_S)[0], f"silent after:\n{self.log}"
        text = os.read(self.pipe, select.PIPE_BUF)
        with self.log_path.open("ab") as log:
            log.write(text)
        return text

    def read_slowly(self):
        """Lets the run go a little further. The more often that is asked, the slower, so that it never ends first."""
        self.pause_s = min(self.pause_s * 1.1, 0.5)
        time.sleep(self.pause_s)
        assert self.read_more(), f"ended too soon:\n{self.log}"

    def wait_for_round(self, number):
        text = self.log
        while max(map(int, re.findall(r"^round (\d+)/", text, re.M)), default=0) < number:
            text = self.read_more().decode(errors="replace")
            assert text, f"ended before round {number}:\n{self.log}"

    def wait_for_saved(self, n_rounds):
        """Returns how many rounds are durable, once that is at least n_rounds."""
        self.wait_for_round(n_rounds)
        while (n_saved := saved_rounds(self.log)) < n_rounds:
            self.read_slowly()
        return n_saved

    def finish(self, code=0, timeout_s=PATIENCE_S):
        while self.read_more():
            pass
        return super().finish(code, timeout_s)
