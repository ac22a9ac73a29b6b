"""Only a command that computes pays for the second start that sets OpenMP's policy."""

from pathlib import Path

import pytest
from harness import EXECUTABLE, run

SHOW_POLICY = ("env", "-u", "OMP_WAIT_POLICY", "-u", "GOMP_SPINCOUNT", "OMP_DISPLAY_ENV=verbose")

pytestmark = pytest.mark.skipif(b"libgomp" not in Path(EXECUTABLE).read_bytes(), reason="needs gcc's OpenMP")


def count_starts(*command):
    return run(*command, prefix=SHOW_POLICY).stderr.count("OPENMP DISPLAY ENVIRONMENT BEGIN")


@pytest.mark.parametrize("command", ["train", "predict", "eval", "explain", "coordinator", "worker"])
def test_a_command_that_computes_spins_briefly(command):
    assert "GOMP_SPINCOUNT = '3000'" in run(command, "--help", prefix=SHOW_POLICY).stderr


@pytest.mark.parametrize("command", ["--version", "status", "job", "stats", "cluster", "store", "keygen"])
def test_the_others_start_once(command):
    assert count_starts(command, "--help") == 1
