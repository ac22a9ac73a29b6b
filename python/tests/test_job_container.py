"""A client follows a training job through the job's container."""

import json

import pytest
from statgrove import Client, Handle, errors
from support import command


def test_a_client_waits_for_a_round_and_reads_its_model(coordinator, start, sales, tmp_path):
    sales.to_csv(tmp_path / "sales.csv", index=False)
    job = ("train", tmp_path / "sales.csv", "--label=bought", "--rounds=4", "--valid-fraction=0.2")
    box = "statgrove/job/" + start(*job, "--coordinator", coordinator, "--detach").stdout.readline().strip()
    loss, model = (Handle("param", name, box) for name in ("valid/logloss", "model"))
    with Client(coordinator) as client:
        with pytest.raises(TimeoutError):
            client.wait(loss, 4, timeout=0.01)
        start("worker", "--coordinator", coordinator, "--threads=1")
        last = client.wait(loss, 4)
        assert last.value == json.loads(client.get(Handle("param", "metrics", box))[1].tobytes())["valid"]["logloss"]
        command(*job, "--model", tmp_path / "model.json", native=True)
        assert client.get(model)[1].tobytes() == (tmp_path / "model.json").read_bytes()
        with pytest.raises(errors.StampError, match="the job is over"):
            client.wait(loss, 5)
        with pytest.raises(ValueError, match="read-only"):
            client.put(model, 9, [0])
