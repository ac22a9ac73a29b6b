import contextlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from statgrove._library import EXECUTABLE
from support import PACKAGES, SETTINGS, command


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    os.environ["SG_KEY_FILE"] = str(tmp_path_factory.mktemp("key") / "cluster.key")
    os.environ["PYTHONPATH"] = str(PACKAGES)
    os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def arrays():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 6)).astype(np.float32)
    return x, x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=len(x)) / 2


@pytest.fixture(scope="session")
def sales():
    """Every kind of column, most with gaps. The label depends on each."""
    rng, n = np.random.default_rng(1), 6000
    frame = pd.DataFrame(
        {
            "price": rng.lognormal(size=n).round(3),
            "count": pd.array(rng.integers(0, 50, n), "Int64"),
            "city": rng.choice(["Oslo", "Köln", "Lima", "Pune", "a,b"], n),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L", "unused"]),
            "member": pd.array(rng.random(n) < 0.3, "boolean"),
            "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 7200, n), "s"),
            "region": rng.choice(["north", "south/east", "west"], n),
        }
    )
    margin = (
        np.log(frame.price) + frame["count"].astype(float) / 25 + 2 * (frame.city == "Lima") - (frame["size"] == "L")
    )
    margin += frame.member.astype(float) - 2 * (frame.when.dt.hour == 1) + (frame.region == "west")
    for name in ("price", "count", "city", "size", "member", "when"):
        frame[name] = frame[name].mask(rng.random(n) < 0.05)
    frame["bought"] = np.where(margin + rng.logistic(size=n) > 1, "yes", "no")
    return frame


@pytest.fixture(scope="session")
def reference(sales, tmp_path_factory):
    """What the command makes of the table as a CSV file: its model's path, and its probabilities."""
    folder = tmp_path_factory.mktemp("reference")
    sales.assign(member=sales.member.astype("string").str.lower()).to_csv(folder / "sales.csv", index=False)
    options = [f"--rounds={SETTINGS['n_estimators']}", f"--max-depth={SETTINGS['max_depth']}"]
    command("train", folder / "sales.csv", "--label=bought", "--model", folder / "model.json", *options, native=True)
    command("predict", folder / "model.json", folder / "sales.csv", "--output", folder / "p.csv", native=True)
    return folder / "model.json", pd.read_csv(folder / "p.csv", float_precision="round_trip")[
        ["p_no", "p_yes"]
    ].to_numpy()


@pytest.fixture
def start():
    """Starts commands that serve, and ends them after the test."""
    with contextlib.ExitStack() as stack:

        def run(*words, native=True):
            program = [EXECUTABLE] if native else [sys.executable, "-m", "statgrove"]
            process = stack.enter_context(
                subprocess.Popen([*program, *map(str, words)], stdout=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return process

        yield run


@pytest.fixture
def coordinator(start, tmp_path):
    process = start(
        "coordinator", "--state", tmp_path / "state", "--listen", "tcp://127.0.0.1:*", "--data-root", tmp_path
    )
    return process.stdout.readline().strip()
