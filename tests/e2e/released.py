"""What release 0.1.0 was asked to do for `fixtures/0.1.0`. Run as a script, with SG_EXECUTABLE naming that release, it
wrote the folder, which must never change. A later release gets a folder of its own."""

import gzip
import json
import os
import random
import shutil
import signal
import tempfile
from pathlib import Path

from harness import ROOT, Cluster, PacedRun, Process, run, run_json
from tables import COLUMNS, SAMPLING, make_rows, write_csv

FIXTURE = ROOT / "tests" / "e2e" / "fixtures" / "0.1.0"
# A stored job names its files by absolute path, so a coordinator needs them where they were.
DATA = Path("/tmp/statgrove-0.1.0-data")

SMALL = ("--rounds", 200, "--learning-rate", 0.03)
SHALLOW = (*SMALL, "--max-depth", 2)
JOBS = {
    "regression": ("regression.csv", "--label", "y", *SMALL, "--max-leaves", 4, "--l2", 0.3),
    "multiclass": ("multiclass.csv", "--label", "y", *SMALL, "--max-depth", 1, "--min-category-rows", 5),
    "dates": ("dates.csv", "--label", "y", "--offset", "exposure", "--head", "poisson", "--na", -999, *SHALLOW),
    "huber": ("regression.csv", "--label", "y", "--head", "huber", *SHALLOW),
    "ranking": ("ranking.svm", "--head", "rank", *SHALLOW),
    "continued": ("regression.csv", "--continue", "base.json", "--rounds", 200),
    "stopping": (
        *("binary.csv", "--valid", "valid.csv", "--label", "y", "--weight", "w", *SAMPLING),
        *(*SHALLOW, "--early-stopping", 100),
    ),
}
# Those of the cluster's store, in its order. A worker has the rows of `held`.
LONG = ("--label", "y", "--rounds", 600, "--learning-rate", 0.01, "--max-depth", 1)
CLUSTER_JOBS = {
    "finished": JOBS["huber"],
    "cancelled": (*LONG, "multiclass.csv"),
    "held": (*LONG, "--holders", 1),
    "running": (*LONG, "regression.csv"),
    "queued": JOBS["dates"],
}

SCALAR_ROWS = "partition,feature,gradient,hessian\n0,5,0.1,1\n3,7,-2,1.5\n"
TENSOR_ROWS = (
    "partition,feature,gradient_0,gradient_1,hessian_0_0,hessian_0_1,hessian_1_0,hessian_1_1\n0,1,1,2,3,4,4,5\n"
)
SCORES = "prediction,label\n0.9,1\n0.4,1\n0.5,0\n0.1,0\n"
# For each accumulator, the commands that create it and add to it, and the rows of an add.
STATISTICS = {
    "floats": ("stats", (), "add", SCALAR_ROWS),
    "fixed": ("stats", ("--fixed-point",), "add", SCALAR_ROWS),
    "tensor": ("stats", ("--gradient-shape", 2, "--hessian-shape", "2,2"), "add", TENSOR_ROWS),
    "quantile": ("stats", ("--num-quantiles", 4), "add", "value,weight\n1,1\n2.5,2\n7,1\n-3,1\n"),
    "auc": ("metric", (), "update", SCORES),
}
QUESTIONS = (
    ("stats", "serialize"),
    ("stats", "history", "--stamp", 0),
    ("stats", "get-buckets", "quantile"),
    ("metric", "variables"),
    ("metric", "history", "--stamp", 0),
    ("param", "get", "weights"),
    ("param", "get", "note"),
)
CONTAINER = ("--container", "kept")


def in_folder(folder, words):
    """The command, with the files that it names in that folder."""
    return [folder / word if (FIXTURE / "data" / str(word)).is_file() else word for word in words]


def place_data(folder=DATA):
    """Other runs and other users share the folder. So it and each file appear whole, and anyone may mend it."""
    if not folder.exists():
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        (draft / ".keep").touch()  # A rename would replace an empty folder.
        draft.chmod(0o777)
        try:
            draft.rename(folder)
        except OSError:  # Another run was first.
            shutil.rmtree(draft)
    assert folder.is_dir(), f"cannot make {folder}"
    assert not folder.is_symlink(), f"{folder} is a link; remove it"
    for path in (FIXTURE / "data").iterdir():
        placed = folder / path.name
        if not placed.exists() or placed.read_bytes() != path.read_bytes():
            descriptor, draft = tempfile.mkstemp(dir=folder)
            with open(descriptor, "wb") as file:
                file.write(path.read_bytes())
                os.fchmod(descriptor, 0o644)
            Path(draft).replace(placed)


def scored_file(words):
    return DATA / next((word for word in words if str(word).endswith((".csv", ".svm"))), "binary.csv")


def predictions(model, words):
    """The numbers that the model gives for the job's rows."""
    lines = run("predict", model, scored_file(words)).stdout.splitlines()[1:41]
    return [float(cell) for line in lines for cell in line.split(",") if not cell.isalpha()]


def cluster_on(state, *options, n_workers=0):
    return Cluster("--data-root", DATA, *options, state=state, n_workers=n_workers)


def write_data(folder):
    for seed, task in enumerate(("regression", "multiclass", "binary")):
        write_csv(folder / f"{task}.csv", make_rows(150, task, seed))
    write_csv(folder / "valid.csv", make_rows(100, seed=9))
    draw, rows = random.Random(4), make_rows(150, seed=4)
    for row in rows:
        day, second = draw.randrange(1, 29), draw.randrange(60)
        row |= {"day": f"2024-02-{day:02}", "epoch": 1_700_000_000 + second, "serial": 2**53 + 1024 * draw.randrange(9)}
        row |= {"member": draw.choice(("true", "false")), "exposure": f"{draw.uniform(-1, 1):.2f}"}
        row["y"] = (day > 14) + 2 * (second > 30) + (row["member"] == "true") + (row["serial"] > 2**53 + 4096)
        row["other"] = -999 if draw.random() < 0.1 else row["other"]
    write_csv(folder / "dates.csv", rows, ("day", "epoch", "serial", "member", "exposure", *COLUMNS))
    with (folder / "ranking.svm").open("w") as file:
        for row in range(150):
            values = {index: round(draw.random(), 2) for index in range(1, 7) if draw.random() < 0.7}
            grade = int(2 * values.get(1, 0) + values.get(2, 0) + draw.random())
            print(grade, f"qid:{row // 10}", *(f"{index}:{value}" for index, value in values.items()), file=file)
    run(
        "train", folder / "regression.csv", "--label", "y", *SHALLOW[2:], "--rounds", 5, "--model", folder / "base.json"
    )


def keep_store(state, name):
    (FIXTURE / name).mkdir()
    shutil.copy(state / "marker", FIXTURE / name)
    (FIXTURE / name / "data.mdb.gz").write_bytes(gzip.compress((state / "data.mdb").read_bytes()))


def describe_job(cluster, job, words):
    """The stored job, with the model of its rounds so far, and what the whole job's model predicts."""
    known = {key: job[key] for key in ("id", "state", "round")}
    if job["round"]:
        cluster.run("job", "model", job["id"], "--unfinished", "--output", "so-far.json")
        known |= {"model": Path("so-far.json").read_text(), "predictions": predictions("so-far.json", words)}
    local = [scored_file(words), *words[:-2]] if "--holders" in words else in_folder(DATA, words)
    run("train", *local, "--model", "whole.json")
    return known | {"final_predictions": predictions("whole.json", words)}


def write_local_job(name):
    process = PacedRun(*in_folder(DATA, JOBS[name]), "--model", "m.json", "--state", name)
    process.wait_for_saved(1)
    process.signal(signal.SIGTERM)
    process.finish(code=1)
    keep_store(Path(name), name)
    cluster = cluster_on(name)
    return describe_job(cluster, cluster.ask("job", "list")[0], JOBS[name])


def write_statistics(cluster):
    for name, (command, settings, add, rows) in STATISTICS.items():
        cluster.run(command, "create", name, *settings, *CONTAINER)
        cluster.run(command, add, name, *CONTAINER, input=rows)
        cluster.run(command, "flush", name, *CONTAINER)
        cluster.run(command, add, name, "--stamp", 1, "--shard", 2, *CONTAINER, input=rows)
    cluster.run("param", "put", "weights", "--dtype", "float32", "--stamp", 7, *CONTAINER, input="value\n1.5\n-2\n")
    cluster.run("param", "put", "note", *CONTAINER, input="any bytes")


def write_cluster():
    cluster = cluster_on("cluster", "--checkpoint", 0.01)
    write_statistics(cluster)
    for name, words in CLUSTER_JOBS.items():
        job = cluster.submit(*in_folder(DATA, words))
        if name == "queued":
            break
        worker = cluster.add_worker(*(("--data", DATA / "binary.csv") if name == "held" else ()))
        if name == "finished":
            cluster.model(job)
        with cluster.paused(job, lambda status: status["round"] >= 5):
            cluster.workers.pop()
            worker.kill()
        if name == "cancelled":
            cluster.run("job", "cancel", job)
    cluster.coordinator.signal(signal.SIGTERM)
    cluster.coordinator.finish()
    keep_store(cluster.state, "cluster")
    run("store", "backup", cluster.state, "cluster.backup")
    (FIXTURE / "cluster.backup.gz").write_bytes(gzip.compress(Path("cluster.backup").read_bytes()))
    known = {"n_records": run_json("store", "verify", cluster.state)["records"]}
    cluster.start_coordinator()
    jobs = zip(CLUSTER_JOBS.items(), cluster.ask("job", "list"), strict=True)
    known |= {name: describe_job(cluster, job, words) for (name, words), job in jobs}
    return known | {"answers": [cluster.ask(*question, *CONTAINER) for question in QUESTIONS]}


if __name__ == "__main__":
    os.chdir(tempfile.mkdtemp())
    os.environ["SG_KEY_FILE"] = str(Path("cluster.key").resolve())
    (FIXTURE / "data").mkdir(parents=True)
    try:
        write_data(FIXTURE / "data")
        place_data()
        known = {name: write_local_job(name) for name in JOBS} | write_cluster()
        (FIXTURE / "known.json.gz").write_bytes(gzip.compress(json.dumps(known).encode()))
    finally:
        for process in Process.started:
            process.kill()
