"""examples/boosted_trees.py: that it learns what the trainer does, and ends alike through any death."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from statgrove import Classifier, Client, Handle
from support import CHECKOUT

PROGRAM = CHECKOUT / "examples" / "boosted_trees.py"
EXAMPLE = runpy.run_path(str(PROGRAM))
PENGUINS = [str(CHECKOUT / "examples" / "penguins.csv"), "species"]


def undisturbed(tmp_path, *words):
    EXAMPLE["main"]([*words, f"--output={tmp_path / 'undisturbed.npy'}"])
    return np.load(tmp_path / "undisturbed.npy")


def test_it_grows_the_trainers_trees(tmp_path):
    """Few distinct values give both the same buckets, and even classes the same start."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, (2000, 3)).astype(float)
    margin = x[:, 0] - x[:, 1] * (x[:, 2] > 4) + 3 * rng.logistic(size=2000)
    y = margin > np.median(margin)
    np.savetxt(tmp_path / "rows.csv", np.c_[x, y], "%d", ",", header="a,b,c,y", comments="")
    trees = undisturbed(tmp_path, str(tmp_path / "rows.csv"), "y", "--rounds=4", "--depth=2", "--shards=3")
    logits = sum(tree[EXAMPLE["descend"](tree, x, 2), 2] for tree in trees)
    trainer = Classifier(n_estimators=4, max_depth=2, learning_rate=0.3, reg_lambda=1).fit(x, y)
    np.testing.assert_allclose(logits, trainer.decision_function(x), atol=1e-3)


def test_it_ends_alike_when_each_role_is_killed(start, tmp_path):
    words, endpoint = [*PENGUINS, "--rounds=8"], f"ipc://{tmp_path}/socket"
    want = undisturbed(tmp_path, *words)
    processes = {}

    def restart(role):
        if role in processes:
            processes[role].kill()
            processes[role].communicate()
        if role == "coordinator":
            processes[role] = start("coordinator", "--state", tmp_path / "state", "--listen", endpoint)
        else:
            processes[role] = subprocess.Popen([sys.executable, PROGRAM, *words, f"--coordinator={endpoint}", role])

    chief = f"--output={tmp_path / 'killed.npy'}"
    roles = [chief, "--shard=0", "coordinator", "--shard=1"]
    try:
        for role in roles:
            restart(role)
        with Client(endpoint) as client:
            for step, role in zip((2, 7, 12), roles, strict=False):
                client.wait(Handle("param", "model", "boosted_trees"), step, timeout=120)
                restart(role)
        assert [processes[role].wait(120) for role in roles if role != "coordinator"] == [0, 0, 0]
    finally:
        for process in processes.values():
            process.kill()
            process.wait()
    assert np.load(tmp_path / "killed.npy").tobytes() == want.tobytes()


def test_a_chief_that_dies_between_a_flush_and_its_put_goes_on(tmp_path, monkeypatch, capsys):
    want = undisturbed(tmp_path, *PENGUINS)
    assert float(capsys.readouterr().out.split()[-1]) < 0.1
    lead, put, deaths = EXAMPLE["Learner"].lead, Client.put, {1, 2, 4, 31}

    def mortal_put(client, name, stamp, value):
        if stamp in deaths:
            deaths.remove(stamp)
            raise SystemExit
        put(client, name, stamp, value)

    def lead_again(learner):
        while deaths:
            with pytest.raises(SystemExit):
                lead(learner)
        return lead(learner)

    monkeypatch.setattr(Client, "put", mortal_put)
    monkeypatch.setattr(EXAMPLE["Learner"], "lead", lead_again)
    assert undisturbed(tmp_path, *PENGUINS).tobytes() == want.tobytes()
