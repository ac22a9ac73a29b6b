"""Text leaves the worker that holds it, and enters a store or a model, only if the model can use it."""

import json
from pathlib import Path

import pytest
from harness import Cluster, Process, train
from relay import relay


def write_people(n_rows):
    """An address stands once and a surname eight times, too rarely for a split among so many."""
    rows = (
        f"secret{i}@example.org,Secretson{i // 8},secret note {i % 2},{('Oslo', 'Lima')[i % 2]},{i % 2}.5"
        for i in range(n_rows)
    )
    Path("people.csv").write_text("email,surname,note,city,y\n" + "\n".join(rows) + "\n")


@pytest.mark.parametrize("n_rows", [900, 3000, 12_000])
def test_only_categories_that_a_split_can_pick_leave_their_worker(n_rows):
    write_people(n_rows)
    cluster = Cluster(endpoint="ipc://coordinator.sock")
    with relay("relay.sock", "coordinator.sock") as sent:
        Process("worker", "--coordinator", "ipc://relay.sock", "--data", "people.csv", "--part", "all")
        job = cluster.submit("--holders", 1, "--label", "y", "--ignore", "note", "--rounds", 3)
        model = cluster.model(job)
    stored = b"".join(path.read_bytes() for path in cluster.state.rglob("*") if path.is_file())
    report = json.dumps(cluster.job(job)).encode()
    for place in (sent, stored, report, model):
        assert b"Lima" in place
        assert b"ecret" not in place
    assert b"ecret" not in cluster.coordinator.log.encode()


def test_the_few_repeated_values_of_a_column_of_ids_are_learned():
    rows = [f"id{i},0.5\n" if i % 20 else f"often{i % 40},{i % 40}.5\n" for i in range(12_000)]
    Path("all.csv").write_text("id,y\n" + "".join(rows))
    for part in range(6):
        Path(f"part{part}.csv").write_text("id,y\n" + "".join(rows[part::6]))
    model = train("all.csv", "--label", "y", "--head", "regression", "--rounds", 3)
    assert json.loads(model)["schema"]["features"][0]["categories"] == ["often0", "often20"]
    assert train("part*.csv", "--label", "y", "--head", "regression", "--rounds", 3, "--workers", 2) == model
