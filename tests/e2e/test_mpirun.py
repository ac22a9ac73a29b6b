"""`train --launcher mpi` under Open MPI's own mpirun."""

import json
import re
import shutil
import signal

import pytest
from harness import Process, run, train
from monitoring import Site
from ranks import JOB, OPEN_MPI, SHORT_COMMAND, SHORT_JOB, STATE, model, write_data
from tables import make_rows, split, write_parts

pytestmark = pytest.mark.skipif(not shutil.which(OPEN_MPI[0]), reason="Open MPI is not installed")


@pytest.fixture(autouse=True)
def data():
    write_data()


def mpirun(n_ranks, *options):
    return (*OPEN_MPI, "--mca", "oob_tcp_if_include", "lo", "-n", str(n_ranks), *options)


def test_the_model_is_that_of_one_process():
    done = run("train", *SHORT_COMMAND, "--launcher", "mpi", "--json", prefix=mpirun(3))
    assert json.loads(done.stdout)["state"] == "succeeded"
    assert model() == train(*SHORT_JOB)
    assert not STATE.exists()


def test_many_ranks_reduce_for_each_other_unasked_and_quietly():
    write_parts("data", split(make_rows(1600), 8))
    command = ("train", *JOB, "--rounds", 1000000, "--model", "m.json", "--launcher", "mpi", "--lease", 600)
    process = Process(*command, "--http", 0, prefix=mpirun(8))
    try:
        Site(process).wait_for(lambda status: status["reducers"]["steps"] > 0)
        assert "warning" not in process.log
    finally:
        process.signal(signal.SIGTERM)
        process.popen.wait()


def test_a_failure_is_told_once():
    done = run("train", *SHORT_COMMAND, "--launcher", "mpi", "--valid", "absent.csv", prefix=mpirun(3), code=1)
    assert len(re.findall("^statgrove train: .*absent.csv", done.stderr, re.M)) == 1


def test_several_ranks_need_the_option():
    assert "add --launcher mpi" in run("train", *SHORT_COMMAND, prefix=mpirun(2), code=2).stderr


def test_a_run_that_mpirun_ends_resumes():
    command = ("train", *JOB, "--rounds", 1000000, "--model", "m.json", "--launcher", "mpi", "--snapshot", 0.01)
    for words in (" saved", "resuming after round"):
        process = Process(*command, "--checkpoint", 0.01, "--progress-every", 0.05, "--lease", 2, prefix=mpirun(2))
        try:
            process.wait_for_log(words)
        finally:
            process.signal(signal.SIGTERM)
            process.popen.wait()
