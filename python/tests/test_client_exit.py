"""However a process ends, its pushes count or it fails."""

import subprocess
import sys

import pytest
from statgrove import Client, Handle

PROGRAM = """
import multiprocessing, sys, threading, time
from statgrove import Client, Handle, Stats

endpoint, method = sys.argv[1:]
ROWS = Stats([0], [0], [1.0], [1.0])

def connect():
    global client
    client = Client(endpoint)

def push(name, count, stamp=0):
    for _ in range(count):
        client.push(stamp, {Handle("scalar", name): ROWS})

def work(*arguments):
    connect()
    push(*arguments)

def work_late():
    connect()
    threading.Timer(0.1, push, ("sums", 1000)).start()

def drop_client():
    Client(endpoint).push(0, {Handle("scalar", "absent"): ROWS})

if __name__ == "__main__" and method in ("sums", "absent", "stale", "dropped"):
    drop_client() if method == "dropped" else work("sums", 1, 7) if method == "stale" else work(method, 1000)
    print("done")
elif __name__ == "__main__":
    context = multiprocessing.get_context(method)
    targets = [(work, ("sums", 1000)), (work_late, ()), (work, ("absent", 1))]
    children = [context.Process(target=target, args=arguments) for target, arguments in targets]
    for child in children:
        child.start()
    with context.Pool(1, connect) as pool:  # Its end kills its workers.
        try:
            pool.apply(push, ("absent", 1))
        except LookupError:
            print("raised")
        pool.apply(push, ("sums", 20))
    for child in children:
        child.join()
        print(child.exitcode)
"""


@pytest.fixture
def program(coordinator, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    with Client(coordinator) as client:
        client.create("scalar", "sums")

        def run(method):
            words = [sys.executable, tmp_path / "program.py", coordinator, method]
            done = subprocess.run(words, capture_output=True, text=True, timeout=120)
            return done, client.serialize(Handle("scalar", "sums"))[0].n_updates

        yield run


def test_a_process_that_leaves_its_client_open(program):
    done, n_updates = program("sums")
    assert (done.returncode, done.stderr, n_updates) == (0, "", 1000)
    for case, words in [("absent", "no scalar accumulator"), ("dropped", "no scalar accumulator"), ("stale", "stale")]:
        done, _ = program(case)
        assert (done.returncode, done.stdout) == (1, "done\n")
        assert words in done.stderr


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_children_that_leave_their_clients_open(program, method):
    done, n_updates = program(method)
    assert (done.returncode, done.stdout.split(), n_updates) == (0, ["raised", "0", "0", "1"], 2020), done.stderr
    assert done.stderr.count("not all its pushes counted") == 1
