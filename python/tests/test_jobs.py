"""Jobs on a standing cluster, whose processes can read none of the client's data."""

import contextlib
import json
import pickle
import time

import numpy as np
import pytest
import scipy.sparse
import statgrove
from statgrove import Classifier, Cluster, Ranker, Regressor, errors, progress
from support import command

FEW = {"n_estimators": 5, "max_depth": 3}
ENDLESS = {"n_estimators": 1_000_000, "max_depth": 1}


class Standing:
    """A coordinator that may be killed, and started again at the same endpoint."""

    def __init__(self, start, folder, *options):
        self.start, self.folder, self.options = start, folder, options
        self.cluster = Cluster(f"ipc://{folder}/socket")
        self.restart()

    def restart(self, state="state"):
        with contextlib.suppress(AttributeError):
            self.process.kill()
            self.process.wait()
        where = ("--state", self.folder / state, "--listen", self.cluster.coordinator, "--data-root", self.folder)
        self.process = self.start("coordinator", *where, *self.options)
        assert self.process.stdout.readline()

    def add_worker(self):
        return self.start("worker", "--coordinator", self.cluster.coordinator, "--threads", 1)

    def run(self, *words):
        return command(*words, "--coordinator", self.cluster.coordinator, native=True).stdout

    def uploads(self):
        looking = self.start("status", "--json", "--coordinator", self.cluster.coordinator)
        return json.load(looking.stdout)["uploads"]


@pytest.fixture
def standing(start, tmp_path_factory):
    return Standing(start, tmp_path_factory.mktemp("jobs"), "--upload-mb", 12)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_every_kind_of_data_gives_the_model_of_a_local_fit(standing, sales, arrays):
    standing.add_worker(), standing.add_worker()
    (x, y), frame, weights = arrays, sales[:1500], np.linspace(1, 2, 2000)
    codes = np.array(["1", "10", "2"], object)[np.digitize(y, [-1, 1])]
    cases = [
        (Classifier(**FEW, class_weight={"yes": 2}), frame, "bought", {"eval_set": [(sales[-300:], "bought")]}),
        (Classifier(**FEW), np.asfortranarray(x, np.float64), codes, {"sample_weight": weights}),
        (Regressor(**FEW), scipy.sparse.csr_matrix(x * (x > 0)), np.c_[y, -y], {}),
        (Regressor(**FEW), x, y, {"init_model": Regressor(**FEW).fit(x, y), "base_margin": None}),
        (Ranker(**FEW), x, y > 0, {"group": [20] * 100}),
    ]
    jobs = [standing.cluster.submit(estimator, data, labels, **more) for estimator, data, labels, more in cases]
    for job, (estimator, data, labels, more) in zip(jobs, cases, strict=True):
        assert not hasattr(estimator, "model_")
        wanted = estimator.fit(data, labels, **more).model_.to_json()
        assert job.wait().to_json() == job.model().to_json() == standing.run("job", "model", job.id) == wanted
    assert Classifier().load_model(jobs[1].model()).classes_.tolist() == ["1", "10", "2"]

    local, remote = cases[0][0], Classifier(**FEW, class_weight={"yes": 2}, coordinator=standing.cluster.coordinator)
    remote.fit(frame, "bought", **cases[0][3])
    assert (remote.model_.to_json(), remote.evals_result_) == (local.model_.to_json(), local.evals_result_)
    assert len(standing.cluster.jobs()) == len(cases)

    # Other names for the same classes make another job, on the data that is there already.
    before = standing.uploads()
    renamed = standing.cluster.submit(Classifier(**FEW), cases[1][1], "c" + codes, sample_weight=weights)
    assert renamed.wait().classes == ["c1", "c10", "c2"]
    assert standing.uploads() == before


def test_a_job_is_listed_followed_paused_resumed_cancelled_and_removed(standing, arrays):
    cluster, (x, y) = standing.cluster, arrays
    job = cluster.submit(Regressor(**ENDLESS), x, y, name="long", priority=2, eval_set=[(x, y)])
    assert cluster.job("long") == cluster.job(job.id[:6]) == pickle.loads(pickle.dumps(job)) == job
    assert [(each["id"], each["name"], each["priority"]) for each in cluster.jobs()] == [(job.id, "long", 2)]
    with pytest.raises(TimeoutError, match="it goes on"):
        job.wait(0)
    with pytest.raises(errors.ResourceError, match="no finished model"):
        job.model()

    standing.add_worker()
    wait_until(lambda: job.status()["round"] >= 3)
    job.pause()
    wait_until(lambda: job.status()["state"] == "paused")
    assert job.status() == json.loads(standing.run("job", "show", "long", "--json"))
    n_rounds = job.model(unfinished=True).n_rounds
    assert job.resume()["state"] != "paused"

    seen = []
    model = job.wait(callbacks=[lambda told: seen.append(told) or told.round > n_rounds])
    assert [told.round for told in seen] == list(range(1, n_rounds + 2))
    assert seen[0].metrics["validation_0"]["rmse"] > seen[-1].metrics["validation_0"]["rmse"]
    assert model.n_rounds > n_rounds
    assert job.cancel()["state"] == "cancelled"
    with pytest.raises(errors.CancelledError):
        job.wait()

    assert standing.uploads()["bytes"] > 2 * x.nbytes
    job.remove()
    wait_until(lambda: standing.uploads()["count"] == 0)
    with pytest.raises(LookupError, match="there is no job"):
        job.status()


def test_cancelling_one_of_two_identical_submissions_leaves_the_other(standing, arrays):
    first, second = (standing.cluster.submit(Regressor(**FEW), *arrays) for _ in range(2))
    assert first.id == second.id
    first.cancel()
    with pytest.raises(errors.CancelledError):
        first.wait()
    standing.add_worker()
    assert second.wait().n_rounds == FEW["n_estimators"]


def test_data_outlives_its_client_the_coordinator_and_a_worker(standing, monkeypatch):
    x = np.random.default_rng(0).integers(0, 8, (20_000, 64)).astype(np.float64)
    y, estimator, told = x[:, 0] + x[:, 1], Regressor(n_estimators=4, max_depth=2), []

    def while_sending(_log, now):
        if "MB" in (now.waiting_for or ""):
            told.append(now.waiting_for)
            (give_up if len(told) == 1 else standing.restart)()

    def give_up():
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.WaitLog, "__call__", while_sending)
    with pytest.raises(KeyboardInterrupt):
        standing.cluster.submit(estimator, x, y)
    assert standing.cluster.jobs() == []
    assert 0 < standing.uploads()["bytes"] < x.nbytes
    job = standing.cluster.submit(estimator, x, y)
    assert told[0] == told[1], "it goes on where the first client stopped"
    wanted = estimator.fit(x, y).model_.to_json()
    x[:] = 0

    standing.process.kill()
    standing.process.wait()
    command("store", "backup", standing.folder / "state", standing.folder / "backup", native=True)
    command("store", "restore", standing.folder / "restored", standing.folder / "backup", native=True)
    standing.restart("restored")
    first = standing.add_worker()
    wait_until(lambda: job.status()["workers"] or job.status()["state"] == "succeeded")
    first.kill()
    standing.add_worker()
    assert job.wait().to_json() == wanted


def test_what_cannot_be_submitted(standing, arrays):
    cluster, (x, y) = standing.cluster, arrays
    with pytest.raises(ValueError, match=r"takes 15\.\d MB, and the coordinator accepts 12 MB .* `--upload-mb`"):
        cluster.submit(Regressor(), np.zeros((2000, 1000)), y)
    with pytest.raises(ValueError, match="give the callbacks to the job's wait"):
        cluster.submit(Regressor(callbacks=[print]), x, y)
    with pytest.raises(ValueError, match="code in this process"):
        cluster.submit(Regressor(objective=lambda labels, scores: (scores - labels, labels * 0 + 1)), x, y)
    with pytest.raises(ValueError, match="n_workers starts a cluster"):
        cluster.submit(Regressor(n_workers=2), x, y)
    with pytest.raises(TimeoutError, match="cannot reach a coordinator"):
        Cluster(f"{cluster.coordinator}-none", timeout=0.1).jobs()
    assert (cluster.jobs(), standing.uploads()["count"]) == ([], 0)

    standing.add_worker()
    job = cluster.submit(Regressor(**FEW), x, np.where(np.arange(len(y)) == 7, np.nan, y))
    with pytest.raises(statgrove.StatgroveError, match="row 7"):
        job.wait()
    assert "row 7" in job.status()["error"]["message"]
