"""An aarch64 build under qemu-user gives the bytes of this machine's build."""

import os
import re
import subprocess
from pathlib import Path

import harness
import pytest
from harness import ROOT, Cluster, Process, run, train
from models import CASES, train_case, write_wild_rows
from tables import SAMPLING, TASKS, make_rows, split, write_parts

ARM = os.environ["SG_ARM_EXECUTABLE"]


@pytest.fixture
def arm():
    path = Path("arm").resolve()
    path.write_text(f'#!/bin/sh\nexec qemu-aarch64 "{ARM}" "$@"\n')
    path.chmod(0o755)
    return str(path)


def on_both(arm, action):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "EXECUTABLE", arm)
        theirs = action()
    assert theirs == action()


@pytest.mark.parametrize("name", CASES)
def test_every_head_trains_predicts_and_explains_alike(name, arm):
    write_wild_rows()

    def results():
        model = train_case(name)
        return model.read_bytes(), *(run(verb, model, "rows.csv").stdout for verb in ("predict", "explain"))

    on_both(arm, results)


def test_tuning_on_text_as_people_write_it(arm):
    on_both(arm, lambda: train(ROOT / "examples" / "penguins.csv", "--label", "species", "--no-checkpoint"))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("growth", [("--max-depth", 6), ("--max-leaves", 20, "--sampling", "gradient")])
def test_a_mixed_cluster(task, growth, arm):
    job = (*write_parts("data", split(make_rows(6000, task), 7)), "--label", "y", "--weight", "w", "--rounds", 8)
    job += (*SAMPLING, *growth)
    cluster = Cluster("--reducers", 2)
    if "gradient" in growth:  # Its store goes from one kind of machine to the other.
        cluster.coordinator.kill()
        cluster.coordinator = Process(
            "coordinator", "--state", cluster.state, "--listen", cluster.endpoint, "--all-workers", program=arm
        )
    for program in arm, harness.EXECUTABLE, arm:
        cluster.add_worker(program=program)
    cluster.wait_for_workers(3)
    assert train(*job, *cluster.address) == train(*job)


@pytest.mark.parametrize("kernel", ["add_dense", "bound_runs", "weigh", "logistic_gradients_rows", "softmax_gradient"])
def test_the_hot_kernels_use_vectors(kernel):
    listing = subprocess.check_output(["aarch64-linux-gnu-objdump", f"--disassemble={kernel}_portable", ARM], text=True)
    assert re.search(r"\t(f?add|fmul|fdiv)\tv\d+\.(4s|2d|2s)", listing)
