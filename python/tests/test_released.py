"""Fits that release 0.1.0 left unfinished in a state_dir go on. Run as a script with that release, this wrote them."""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statgrove

FIXTURE = Path(__file__).resolve().parents[2] / "tests" / "e2e" / "fixtures" / "0.1.0"


def fits():
    """For each, the kind of estimator, its settings and the arguments of its fit."""
    frame = pd.read_csv(FIXTURE / "data" / "dates.csv", float_precision="round_trip")
    frame = frame.astype({"day": "datetime64[s]", "colour": "category", "y": float})
    x, y, w = frame[["main", "other", "patchy", "epoch"]].to_numpy(), frame.y.to_numpy(), frame.w.to_numpy()
    return {
        "arrays": (statgrove.Regressor, {"objective": "huber"}, (x, y), {"sample_weight": w, "eval_set": [(x, y)]}),
        "sparse": (statgrove.Classifier, {"num_leaves": 3}, (scipy.sparse.csr_matrix(x), y > 2), {}),
        "frame": (statgrove.Regressor, {}, (frame.drop(columns=["y", "w"]), frame.y), {"sample_weight": frame.w}),
        "named": (statgrove.Regressor, {}, (frame, "y"), {"sample_weight": "w"}),
    }


def fit(name, **settings):
    kind, own, operands, keywords = fits()[name]
    depth = {} if "num_leaves" in own else {"max_depth": 2}
    return kind(n_estimators=40, **depth, **own, **settings).fit(*operands, **keywords)


@pytest.mark.parametrize("name", ["arrays", "sparse", "frame", "named"])
def test_an_unfinished_fit_goes_on(name, tmp_path):
    folder = FIXTURE / f"python-{name}"
    shutil.copy(folder / "marker", tmp_path)
    (tmp_path / "data.mdb").write_bytes(gzip.decompress((folder / "data.mdb.gz").read_bytes()))
    known = json.loads(gzip.decompress((folder / "known.json.gz").read_bytes()))
    with pytest.warns(UserWarning, match="an earlier release of statgrove began this job"):
        fitted = fit(name, state_dir=tmp_path)
    trees = json.loads(fitted.model_.to_json())["trees"]
    assert (len(trees), trees[:10]) == (40, known["trees"])
    errors = fitted.model_.predict(fits()[name][2][0]) - known["predictions"]
    assert np.abs(errors).mean() < 0.05 * np.std(known["predictions"])


if __name__ == "__main__":
    for name in fits():
        state, folder = Path(tempfile.mkdtemp()), FIXTURE / f"python-{name}"
        with pytest.raises(ZeroDivisionError):
            fit(name, state_dir=state, callbacks=[lambda progress: 1 / (progress.round - 10) > 1])
        whole = fit(name).model_
        known = {"trees": json.loads(whole.to_json())["trees"][:10]}
        known["predictions"] = whole.predict(fits()[name][2][0]).tolist()
        folder.mkdir()
        shutil.copy(state / "marker", folder)
        (folder / "data.mdb.gz").write_bytes(gzip.compress((state / "data.mdb").read_bytes()))
        (folder / "known.json.gz").write_bytes(gzip.compress(json.dumps(known).encode()))
