"""s3:// against MinIO."""

import concurrent.futures
import gzip
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statgrove
from harness import EXECUTABLE, Cluster, PacedRun, Process, run, run_json, train, wait_until
from manual import examples
from minio import SECRET, USER, Store
from tables import make_rows, split, write_csv, write_parts

JOB = ("--label", "y", "--weight", "w", "--rounds", 10)


@pytest.fixture
def store(monkeypatch):
    started = Store()
    for name, value in started.environment.items():
        monkeypatch.setenv(name, value)
    return started


def upload(store, paths, folder):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: store.put(f"{folder}/{Path(path).name}", Path(path).read_bytes()), paths))
    return f"s3://lake/{folder}"


def test_over_a_thousand_objects_through_a_restart_of_the_store(store):
    rows = make_rows(11000)
    local = write_csv("all.csv", rows)
    expected = train(local, *JOB)
    url = upload(store, write_parts("parts", split(rows, 1100)), "a b+c/ü")
    store.put("a b+c/ü/_SUCCESS", b"")
    store.put("a b+c/üother.csv", b"not,this\n1,2\n")
    assert train(url, *JOB) == train(f"{url}/*.csv", *JOB, "--workers", 3) == expected
    training = Process("train", url, *JOB, "--workers", 2, "--model", "s3://lake/model.json")
    training.wait_for_log("reading")
    store.server.kill()
    training.wait_for_log("waiting for the store")
    store.start()
    training.finish()
    assert store.get("model.json") == expected
    assert [key for key in store.listing() if key.startswith("model")] == ["model.json"]
    assert run_json("eval", "s3://lake/model.json", url) == run_json("eval", "s3://lake/model.json", local)


def test_every_format_and_large_outputs(store):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400000, 8)).round(4), columns=list("abcdefgy"))
    frame.to_csv("t.csv", index=False)
    frame[:50000].to_csv("t.tsv", sep="\t", index=False)
    Path("t.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes(), 1))
    np.save("t.npy", frame.to_numpy().copy("C"))
    np.save("columns.npy", np.asfortranarray(frame.to_numpy()))
    Path("t.svm").write_text("".join(f"{i % 2} 1:{i % 7} 3:{i % 2 + i % 3}\n" for i in range(999)))
    Path("t.svm.weight").write_text("1\n2\n5\n" * 333)
    frame.to_parquet("t.parquet", row_group_size=50000)
    url = upload(store, [*Path().glob("t.*"), "columns.npy"], "d +=ü")
    for name, label in {
        "t.csv": "y",
        "t.csv.gz": "y",
        "t.tsv": "y",
        "t.npy": 7,
        "columns.npy": 7,
        "t.svm": 0,
    }.items():
        job = ("--rounds", 3, *(("--label", label) if label else ()))
        assert train(name, *job) == train(f"{url}/{name}", *job) == train(f"{url}/{name}", *job, "--workers", 2), name
    # Python has another libcurl than the command.
    fitted = [statgrove.Regressor(n_estimators=3).fit(data, "y") for data in ("t.parquet", f"{url}/*.parquet")]
    assert fitted[0].model_.to_json() == fitted[1].model_.to_json()
    fitted[0].save_model("s3://lake/m.json")
    run("explain", "s3://lake/m.json", f"{url}/t.csv", "--output", "s3://lake/shap.csv")
    shown = store.get("shap.csv")
    assert len(shown) > 32 << 20  # Three parts.
    assert shown.decode() == run("explain", "s3://lake/m.json", "t.csv").stdout
    store.put("d +=ü/bad.csv", Path("t.csv").read_bytes() + b"x,x,x,x,x,x,x,x\n")
    run("explain", "s3://lake/m.json", f"{url}/bad.csv", "--output", "s3://lake/shap.csv", code=1)
    assert store.get("shap.csv") == shown


def test_a_killed_run_resumes_from_the_store(store):
    job = (write_csv("all.csv", make_rows(2000)), "--label", "y", "--rounds", 2000, "--lease", 1)
    killed = PacedRun(*job, "--model", "s3://lake/m.json")
    killed.wait_for_saved(20)
    killed.kill()
    assert "resum" in run("train", *job, "--model", "s3://lake/m.json").stderr
    assert store.get("m.json") == train(*job)
    assert store.listing() == ["m.json"]


def test_a_cluster_reads_under_its_prefixes_and_keeps_no_credential(store):
    rows = make_rows(3000)
    paths = write_parts("parts", split(rows, 3))
    url, beside = upload(store, paths, "open"), upload(store, paths, "opened")
    cluster = Cluster("--data-root", url, "--data-root", "parts", "--log-level", "debug", n_workers=1)
    cluster.add_worker(env={"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""})  # It gets its rows shipped.
    cluster.wait_for_workers(2)
    assert train(url, *JOB, *cluster.address) == train("parts", *JOB)
    for data in beside, f"{url}/../opened":
        assert "--data-root" in (said := cluster.run("train", data, *JOB, "--detach", code=1).stderr) or ".." in said
    written = [path.read_bytes() for path in (*cluster.state.iterdir(), *Path().glob("*.log")) if path.is_file()]
    assert not any(word.encode() in text for word in (USER, SECRET) for text in written)


def test_an_object_that_changes_fails_the_job(store):
    text = Path(write_csv("all.csv", make_rows(3000))).read_bytes()
    url = store.put("all.csv", text)
    cluster = Cluster("--data-root", "s3://lake")
    job = cluster.submit(url, *JOB)
    store.put("all.csv", text.replace(b"1", b"2"))
    cluster.add_worker()
    assert "all.csv" in cluster.run("job", "wait", job, code=1).stderr


def test_backups_rotate_and_restore(store):
    cluster = Cluster(n_workers=1)
    job = cluster.submit(write_csv("all.csv", make_rows(1000)), *JOB)
    expected = cluster.model(job)
    for _ in range(3):
        run("store", "backup", cluster.state, "s3://lake/backups", "--keep", 2)
    _, newest = store.listing()
    run("store", "drill", f"s3://lake/{newest}")
    run("store", "restore", "restored", f"s3://lake/{newest}")
    assert Cluster(state="restored").model(job) == expected


def test_a_coordinator_keeps_snapshots_there(store):
    command = ("coordinator", "--state", "s3://lake/state", "--snapshot", 0.1, "--lease", 1, "--listen", "ipc://socket")
    where = ("--coordinator", "ipc://socket")
    first = Process(*command)
    wait_until(lambda: first.output, lambda: first.log)
    job = run_json("train", write_csv("all.csv", make_rows(100)), *JOB, "--detach", *where)["id"]
    assert "in use" in run(*command[:-1], "ipc://other", code=1).stderr
    time.sleep(0.5)
    first.kill()
    Process(*command)
    assert run_json("job", "show", job, *where)["id"] == job


def test_refusals_name_their_cause(store):
    url = store.put("a.csv", b"x,y\n1,2\n")
    job = ("--label", "y", "--model", "m.json")
    for data, env, words in [
        (url, {"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "403"),
        (url, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no credentials"),
        ("s3://lake/b.csv", {}, "no data files"),
        ("s3://pond/a.csv", {}, "bucket"),
    ]:
        said = run("train", data, *job, env=env, code=1).stderr
        assert words in said
        assert "wrong-secret" not in said
    store.put("table/_delta_log/00000000000000000000.json", json.dumps({}).encode())
    store.put("table/part.parquet", b"PAR1")
    assert "Delta" in run("train", "s3://lake/table", *job, code=1).stderr


def test_credentials_from_a_profile(store, monkeypatch):
    url = store.put("all.csv", Path(write_csv("all.csv", make_rows(100))).read_bytes())
    Path(os.environ["AWS_SHARED_CREDENTIALS_FILE"]).write_text(
        f"[default]\r\naws_access_key_id = x\r\n"
        f"[team]\r\naws_access_key_id = {USER}\r\naws_secret_access_key={SECRET}\r\n"
    )
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(f"[profile team]\nendpoint_url = http://{store.address}\n")
    for name in store.environment:
        monkeypatch.delenv(name)
    assert train(url, *JOB, env={"AWS_PROFILE": "team"}) == train("all.csv", *JOB)


def test_the_manual(store):
    script = examples("object-stores.md", "sh", "an object store")
    store.put("penguins/part-0.csv", Path("examples/penguins.csv").read_bytes())
    path = f"{Path(EXECUTABLE).parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-ec", script], check=True, env=os.environ | {"PATH": path})
    assert store.get("scores.csv").count(b"\n") == 345
