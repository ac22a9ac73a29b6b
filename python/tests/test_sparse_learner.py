"""examples/sparse_learner.py ends with the same bits on one worker, and on eight through kills.

SG_LEARNER_KILLS sets how often a worker is killed, and how often the coordinator is.
"""

import argparse
import os
import random
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from statgrove import Client, Handle
from support import CHECKOUT

EXAMPLE, DATA = CHECKOUT / "examples" / "sparse_learner.py", CHECKOUT / "examples" / "penguins.csv"
N_KILLS = int(os.environ.get("SG_LEARNER_KILLS", "1"))
STEPS_A_KILL = 6
N_STEPS = (2 * N_KILLS + 1) * STEPS_A_KILL


def test_kills_and_workers_change_no_bit(start, tmp_path):
    def serve(endpoint):
        process = start("coordinator", "--state", tmp_path / "state", "--listen", endpoint)
        return process, process.stdout.readline().strip()

    def work(container, number, n_workers):
        words = [DATA, "--label=sex=male", "--coordinator", endpoint, "--container", container, "--steps", N_STEPS]
        words += ["--worker", number, "--workers", n_workers]
        return subprocess.Popen([sys.executable, EXAMPLE, *map(str, words)], stdout=subprocess.PIPE, text=True)

    coordinator, endpoint = serve("tcp://127.0.0.1:*")
    example, choices = runpy.run_path(str(EXAMPLE)), random.Random(0)
    rows, table = example["read_rows"](DATA, "sex", "male"), Handle("embedding", "weights", "eight")
    workers = [work("eight", number, 8) for number in range(7)] + [work("one", 0, 1)]
    try:
        with Client(endpoint) as client, client.share() as eighth, ThreadPoolExecutor(1) as thread:
            # The eighth worker is in this process and goes a few steps at a time, so each kill comes in mid-run.
            for number, end in enumerate(range(STEPS_A_KILL, N_STEPS + 1, STEPS_A_KILL)):
                settings = argparse.Namespace(worker=7, workers=8, steps=end, batch=32)
                steps = thread.submit(example["train"], eighth, table, *rows, settings)
                client.wait(table, end - choices.randrange(2, STEPS_A_KILL), timeout=100)
                if number % 2:
                    coordinator.kill()
                    coordinator.wait()
                    coordinator, _ = serve(endpoint)
                elif number:
                    victim = number // 2 % 7
                    workers[victim].kill()
                    workers[victim].communicate()
                    workers[victim] = work("eight", victim, 8)
                steps.result(timeout=100)
            (line,) = {worker.communicate(timeout=100)[0] for worker in workers}
            one, eight = (client.serialize(table._replace(container=name))[0] for name in ("one", "eight"))
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    assert one.stamp == eight.stamp == N_STEPS
    assert [array.tobytes() for array in one.table[3:]] == [array.tobytes() for array in eight.table[3:]]
    assert float(line.split()[4]) < 0.55  # Guessing gives 0.69.
