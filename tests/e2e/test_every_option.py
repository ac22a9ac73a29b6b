"""Every head and every training option gives the same bytes on one worker, on three, and through a restart."""

import re
import signal
from pathlib import Path

import pytest
from harness import ROOT, PacedRun, run_json, train
from learning import labelled_rows, write_task

# By head: the labels, any other columns after a "|", and the options.
CASES = {
    "regression": ("y | w", "--weight w --max-leaves 7 --max-depth 0 --l1 0.5 --l2 3 --min-gain 0.01 --max-bins 40"),
    "binary": (
        "flag",
        "--class-weight 4 --valid-fraction 0.2 --early-stopping 100 --metric pr-auc,brier,f1,auc --rounds 900",
    ),
    "multiclass": (
        "level",
        "--class-weight balanced --class-weight low=2 --subsample 0.7 --seed 3 --max-depth 1 --metric f1,brier",
    ),
    "multiclass full": ("level", "--leaves full --class-weight balanced --valid-fraction 0.2 --continue base.json"),
    "svm": ("flag", "--colsample-tree 0.7 --colsample-node 0.7 --min-child-weight 5 --learning-rate 0.05"),
    "proportion": ("share", "--monotone main=+1 --monotone patchy=-1 --max-step 0.5"),
    "absolute": ("y | log_exposure", "--offset log_exposure --interaction main,other --interaction colour,town"),
    "quantile": ("y | w", "--weight w --quantile 0.8 --subsample 0.8 --valid-fraction 0.1"),
    "quantile several": ("y", "--quantiles 0.1,0.9 --max-depth 1"),
    "huber": ("y", "--huber-delta 0.4 --min-category-rows 2 --max-category-set 3 --subsample 0.5 --sampling gradient"),
    "pseudo-huber": ("y", "--category-smoothing 1 --category-l2 1 --random-thresholds 3"),
    "poisson": ("events | log_exposure", "--offset log_exposure --valid-fraction 0.3 --label-means 5"),
    "gamma": ("amount", "--continue base.json --subsample 0.6 --colsample-tree 0.8 --metric mape,rmsle"),
    "tweedie": ("events", "--tweedie-power 1.2 --min-leaf-rows 150 --leave-out main,town"),
    "ranking": ("grade | query", "--query query --rank-at 5 --rank-depth 8 --valid-fraction 0.2"),
    "multilabel": ("flag other_flag", "--leaves diagonal"),
    "regression,multiclass:3": ("y grade", "--loss-weight 0.5,2 --max-depth 1"),
}


@pytest.mark.parametrize("case", CASES)
def test_one_answer(case):
    columns, options = CASES[case]
    names = columns.replace("|", "").split()
    labels = [word for label in columns.split("|")[0].split() for word in ("--label", label)]
    task = (write_task(labelled_rows(900), *names), *labels, "--head", case.split()[0])
    if "base.json" in options:
        Path("base.json").write_bytes(train(*task, "--rounds", 3, "--max-bins", 7))
    valid = write_task(labelled_rows(150, seed=1), *names, path="valid.csv")
    job = (*task, "--valid", valid, "--rounds", 120, "--max-depth", 2, *options.split())

    alone = run_json("train", *job, "--model", "alone.json", "--workers", 1, "--threads", 1)
    together = run_json("train", *job, "--model", "together.json", "--workers", 3)
    stopped = PacedRun(*job, "--model", "resumed.json", "--threads", 1)
    stopped.wait_for_round(10)
    stopped.signal(signal.SIGTERM)
    stopped.finish(code=1)
    resumed = run_json("train", *job, "--model", "resumed.json", "--workers", 3)

    assert 10 <= resumed["resumed_round"] < resumed["round"]
    for name, result in (("together.json", together), ("resumed.json", resumed)):
        assert Path(name).read_bytes() == Path("alone.json").read_bytes(), name
        assert (result["round"], result["metrics"]) == (alone["round"], alone["metrics"]), name


def test_the_cases_leave_nothing_out():
    """All but the head custom, which is code in one process and has no checkpoints."""
    table = (ROOT / "model/params.c").read_text()
    used = {"head", "tune", "folds", "fold-by"}  # tests/trainer/test_trials.c restarts the last three.
    used |= {*re.findall(r"--([a-z0-9-]+)", str(CASES))}
    assert used > set(re.findall(r'^    {"([a-z0-9-]+)"', table, re.M))
    sources = "".join(path.read_text() for path in (ROOT / "model/heads").glob("*.c"))
    heads = set(re.findall(r'const sg_head sg_head_\w+ = {\s*.name = "([^"]+)"', sources))
    assert heads - set(CASES) == {"custom"}
