"""The executable sets OpenMP's policy without a second start."""

from pathlib import Path

import pytest
from harness import EXECUTABLE, run

SHOW_POLICY = ("env", "-u", "OMP_WAIT_POLICY", "-u", "GOMP_SPINCOUNT", "OMP_DISPLAY_ENV=verbose")

pytestmark = pytest.mark.skipif(b"libgomp" not in Path(EXECUTABLE).read_bytes(), reason="needs gcc's OpenMP")


@pytest.mark.parametrize("command", ["train", "worker", "status"])
def test_a_command_starts_once_and_spins_briefly(command):
    shown = run(command, "--help", prefix=SHOW_POLICY).stderr
    assert shown.count("OPENMP DISPLAY ENVIRONMENT BEGIN") == 1 and "GOMP_SPINCOUNT = '3000'" in shown


@pytest.mark.parametrize(("setting", "count"), [("GOMP_SPINCOUNT=7", 7), ("OMP_WAIT_POLICY=passive", 0)])
def test_the_users_policy_wins(setting, count):
    assert f"GOMP_SPINCOUNT = '{count}'" in run("train", "--help", prefix=(*SHOW_POLICY, setting)).stderr
