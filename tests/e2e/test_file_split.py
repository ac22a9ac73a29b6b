"""Many small files, or one large compressed one, give the model of the plain file, and all workers a share."""

import gzip
import random
from pathlib import Path

import pytest
from harness import Cluster, in_namespaces, run, train

OPTIONS = ("--label", "y", "--ignore", "note", "--rounds", 3, "--subsample", 0.5)


@pytest.fixture
def tables():
    draw = random.Random(5)
    header = "x,town,note,y\n"
    lines = [
        f"{draw.gauss(0, 1):.4f},t{i % 7},{draw.randbytes(400).hex()},{draw.random() < i % 7 / 7}\n"
        for i in range(3000)
    ]
    Path("plain.csv").write_text(header + "".join(lines))
    Path("data/parts").mkdir(parents=True)
    Path("data/large.csv.gz").write_bytes(gzip.compress(Path("plain.csv").read_bytes(), 1))
    for i in range(150):
        text = (header + "".join(lines[20 * i : 20 * i + 20])).encode()
        Path(f"data/parts/{i:03}.csv{'.gz' * (i % 2)}").write_bytes(gzip.compress(text, 1) if i % 2 else text)
    return ["data/large.csv.gz", "data/parts"]


def test_threads_and_workers_that_read_or_are_sent_the_data_agree(tables):
    wanted = train("plain.csv", *OPTIONS)
    for table in tables:
        cluster = Cluster("--data-root", "data", n_workers=1)
        blind = cluster.add_worker(prefix=in_namespaces("--mount", script="mount -t tmpfs none data"))
        cluster.wait_for_workers(2)
        assert train(table, *OPTIONS) == wanted
        assert train(table, *OPTIONS, *cluster.address) == wanted
        assert f"worker {blind.name} cannot read the data itself" in cluster.coordinator.log


def test_every_file_of_a_bundle_must_be_under_the_data_root(tables):
    Path("data/parts/002.csv").rename("outside.csv")
    Path("data/parts/002.csv").symlink_to(Path("outside.csv").resolve())
    cluster = Cluster("--data-root", "data", n_workers=1)
    refused = run("train", tables[1], *OPTIONS, "--model", "m.json", *cluster.address, code=1)
    assert "outside.csv is not a file under" in refused.stderr
