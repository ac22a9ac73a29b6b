"""`statgrove stats`, `metric` and `param`, and the examples, against a real coordinator."""

import csv
import gzip
import io
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

STATGROVE = Path(os.environ["SG_EXECUTABLE"])
ROOT = Path(__file__).resolve().parents[2]
ROWS = "partition,feature,gradient,hessian\n1,5,0.5,1\n0,9007199254740993,-2,1\n1,5,0.25,1\n"
SUMS = "partition,feature,dimension,gradient,hessian\n0,9007199254740993,0,-2,1\n1,5,0,0.75,2\n"


def run(*args, stdin="", code=0):
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    done = subprocess.run([STATGROVE, *map(str, args)], input=data, capture_output=True, timeout=200, check=False)
    assert done.returncode == code, done.stderr
    return done


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


class Coordinator:
    def __init__(self, folder):
        self.command = [STATGROVE, "coordinator", "--state", folder / "state", "--log-level", "error"]
        self.start("127.0.0.1:*")

    def start(self, endpoint):
        self.process = subprocess.Popen([*self.command, "--listen", endpoint], stdout=subprocess.PIPE, text=True)
        self.endpoint = self.process.stdout.readline().strip()
        assert self.endpoint

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def crash(self):
        self.kill()
        self.start("127.0.0.1:*")

    def run(self, line, *args, **options):
        return run(*line.split(), *args, "--coordinator", self.endpoint, **options)

    def out(self, line, *args, **options):
        return self.run(line, *args, **options).stdout.decode()

    def json(self, line, *args, **options):
        return json.loads(self.out(line, *args, "--json", **options))

    def error(self, line, *args, code=1, **options):
        return self.run(line, *args, code=code, **options).stderr.decode()

    def timeout(self, line):
        """What a short wait was missing. On a busy machine it may have heard nothing, and is then run again."""
        for seconds in 0.05, 1, 30:
            if "no answer" not in (message := self.error(line, "--timeout", seconds)):
                break
        return message


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SG_KEY_FILE", str(tmp_path / "cluster.key"))
    coordinator = Coordinator(tmp_path)
    yield coordinator
    coordinator.kill()


def test_an_accumulator_lives_through_a_crash(server):
    assert server.out("stats is-initialized h") == "false\n"
    assert server.out("stats create h --stamp 3 --fixed-point") == "created\n"
    assert server.json("stats create h --fixed-point") == {"created": False}
    assert "other settings" in server.json("stats create h", code=1)["message"]
    assert server.out("stats add h --stamp 3 --shard 1", stdin=ROWS) == "name,outcome,stamp\nh,applied,3\n"
    server.crash()
    assert "h,repeated,3" in server.out("stats add h --stamp 3 --shard 1", stdin=ROWS)
    assert "its stamp is 3" in server.error("stats add h --stamp 2", stdin=ROWS)
    assert server.json("stats add h --stale-ok", stdin=ROWS)["results"][0]["outcome"] == "stale"
    assert "missing: 0, 2" in server.timeout("stats wait h --stamp 3 --shards 3")
    assert server.out("stats serialize h") == server.out("stats flush h --stamp 3") == SUMS
    server.crash()
    assert server.json("stats flush h --stamp 3", code=1)["error"] == "stale_stamp"
    assert server.out("stats flush h --stamp 3 --repeat") == server.out("stats history h --stamp 3") == SUMS
    (entry,) = server.json("stats list")["entries"]
    assert (entry["stamp"], entry["kept_stamps"], entry["settings"]["fraction_bits"]) == (4, [3], 48)
    assert server.json("status")["stats"]["accumulators"] == 1
    assert server.out("stats delete h") == "deleted 1\n"
    assert "no accumulator 'h'" in server.error("stats flush h")


def test_several_accumulators_take_one_add_and_one_flush(server):
    header = "name,partition,feature,dimension,gradient_0,gradient_1,hessian_0_0,hessian_0_1,hessian_1_0,hessian_1_1"
    rows = f'{header}\na,0,1,2,1,2,3,4,5,6\n"b,c",0,1,0,1,1,1,1,1,1\n'
    for name in "a", "b,c":
        server.run("stats create --container job --gradient-shape 2 --hessian-shape 2,2", name)
    assert "no tensor accumulator" in server.error("stats add --container job", stdin=rows + "d" + ",0" * 9)
    server.run("stats add --container job", stdin=rows)
    server.run("stats create other --container job")
    assert "use --json" in server.error("stats flush --all --container job", code=2)
    assert "names or --all" in server.error("stats flush --container job", code=2)
    Path("model").write_bytes(b"\0\xff")
    assert server.out("stats flush a b,c --container job --next-stamp 9 --publish model=model") == rows
    assert server.run("param wait model --container job --stamp 9").stdout == b"\0\xff"
    assert server.out("stats delete --all --kind tensor --container job") == "deleted 2\n"
    assert server.json("stats drop job") == {"deleted": 2}


def test_what_is_serialized_can_be_deserialized(server):
    server.run("stats create h")
    server.run("stats create t --gradient-shape 2")
    server.run("stats create q --num-quantiles 2")
    server.run("stats add q", stdin="value\n1\n2\n")
    server.run("stats flush q")
    server.run("stats add q --stamp 1", stdin="value,weight\n0.1,3\n-inf,1\n")
    server.run("stats add h --shard 7", stdin=ROWS + "2,2,nan,inf\n")
    saved, sketch = server.out("stats serialize --json"), server.out("stats serialize q")
    server.run("stats flush h t --json")
    server.run("stats flush q --stamp 1")
    server.run("stats deserialize --json", stdin=saved)
    restored, original = server.json("stats serialize")["summaries"], json.loads(saved)["summaries"]
    assert [{**each, "bytes": 0} for each in restored] == [{**each, "bytes": 0} for each in original]
    assert "--stamp and --updates" in server.error("stats deserialize h", stdin=SUMS, code=2)
    for name, rows in ("h", SUMS), ("q", sketch):
        server.run("stats reset", name)
        server.run("stats deserialize --stamp 5 --updates 2", name, stdin=rows)
        assert server.out("stats flush --stamp 5 --sketch", name) == rows


def test_quantiles_become_buckets(server):
    server.run("stats create q --num-quantiles 4 --epsilon 0.001")
    assert server.json("stats get-buckets q") == {"ready": False, "boundaries": []}
    server.run("stats add q", stdin="value\n" + "\n".join(map(str, range(100_001))))
    edges = [float(row["boundary"]) for row in table(server.out("stats flush q"))]
    assert edges == pytest.approx([0, 25_000, 50_000, 75_000, 100_000], abs=100)
    assert server.json("stats get-buckets q --stamp 1")["boundaries"] == edges
    assert run("stats", "bucketize", "--boundaries=-1,2", stdin="value\n-5\n2\n7\n").stdout == b"bucket\n0\n1\n1\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + ROWS.replace("\n", "\r\n"), []),
        (ROWS.replace(",", "\t").replace("partition", '"Partition"') + "\n\t\t\t\n", []),
        (ROWS.replace(",", ";").replace(".", ","), ["--decimal", "comma"]),
        (ROWS.replace(",", ";").replace(".", ","), []),
        ("sep=,\n" + ROWS, []),
        ("Sums of March\n\n" + ROWS.replace("\n", ",\n"), []),
        (ROWS.replace(",", " "), ["--delimiter", "space"]),
        ("hessian,gradient,feature,partition\n2,.75,5.0,1\n1,-2,9007199254740993,0", []),
    ],
)
def test_rows_come_in_many_dialects(text, options):
    assert run("stats", "make-summary", *options, stdin=text).stdout.decode() == SUMS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("1,2,3,4\n", "lacks a column for 'feature'"),
        (ROWS + "1,2,x,4\n", "line 5, column 'gradient': 'x' is not a number"),
        (ROWS + "4294967296,2,3,4\n", "line 5, column 'partition'"),
        (ROWS + "1,2.5,3,4\n", "not a whole number"),
        (ROWS + "1,2,3\n", "line 5: 3 fields"),
        ("partition,feature,dimensoin,gradient,hessian\n", "'dimensoin' has no meaning"),
        ("partition;feature;gradient;hessian\n1;1;1,234;1\n", "--decimal comma"),
        ("partition,feature,gradient_0,gradient_1,hessian\n", "[k]"),
    ],
)
def test_bad_rows_are_named(text, message):
    assert message in run("stats", "make-summary", stdin=text, code=1).stderr.decode()


def test_rows_may_be_compressed_encoded_and_in_several_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, *lines = ROWS.splitlines(keepends=True)
    Path("parts").mkdir()
    Path("parts/0.csv").touch()
    Path("parts/1.csv.gz").write_bytes(gzip.compress((header + lines[0]).encode()))
    Path("parts/2.csv").write_text("\n".join(",".join(line.strip().split(",")[::-1]) for line in [header, *lines[1:]]))
    Path("wide.csv").write_text(ROWS, "utf-16")
    assert run("stats", "make-summary", "--input", "parts").stdout.decode() == SUMS
    assert run("stats", "make-summary", "--input", "wide.csv", "--encoding", "utf-16").stdout.decode() == SUMS
    Path("parts/3.csv").write_text(header.replace("\n", ",dimension\n") + "0,1,2,3,4\n")
    assert b"3.csv has the column 'dimension'" in run("stats", "make-summary", "--input", "parts", code=1).stderr


def test_likely_slips_in_scored_rows_are_not_silent():
    assert b"--weight weights" in run("metric", "compute", "mean", stdin="prediction,weights\n1,2\n").stderr
    assert b"a total" in run("metric", "compute", "mean", stdin="id,prediction\na,1\nTotal,1\n", code=1).stderr


def test_usage_mistakes_exit_with_2():
    assert b"try flush" in run("stats", "flsh", code=2).stderr
    assert b"--shard does not go with make-summary" in run("stats", "make-summary", "--shard", 1, code=2).stderr
    assert b"no setting k" in run("metric", "compute", "auc", "--k", 1, code=2).stderr


def test_metrics_merge_by_container(server):
    server.run("metric create accuracy --container test")
    server.run("metric create matrix confusion_matrix --num-classes 2 --container test")
    scored = "id,guess,truth,weight\na,no,no,1\nb,yes,no,3\n"
    update = "metric update --container test --prediction guess --label truth"
    assert "among the --classes" in server.error(update, stdin=scored)
    assert "line 3: matrix" in server.error(update, stdin="guess,truth\n0,1\n2,1\n")
    server.run(update, "--classes", "no,yes", stdin=scored)
    server.crash()
    values = "metric,element,value\naccuracy,,0.25\nmatrix,0_0,1\nmatrix,0_1,3\nmatrix,1_0,0\nmatrix,1_1,0\n"
    assert server.out("metric value --container test") == values
    assert "accuracy,count,,4\n" in server.out("metric variables accuracy --container test")
    assert server.json("metric flush --all --container test")["metrics"][1]["value"] == [[1, 3], [0, 0]]
    assert server.out("metric history --stamp 0 --container test") == values
    top = run("metric", "compute", "recall_at_k", "--k", 1, stdin="prediction_0,prediction_1,label\n1,2,1\n1,2,0\n")
    assert top.stdout.endswith(b"recall_at_k,,0.5\n")


def test_a_metric_of_ones_own_sums_terms(server):
    server.run("metric create tally --variable seen=10 --variable grid:2,2")
    terms = "variable,element,value\nseen,,1\ngrid,1_0,1e30\ngrid,1_0,0.1\n"
    server.run("metric update tally", stdin=terms)
    server.run("metric update tally", stdin=terms.replace("1e30", "-1e30"))
    assert "not an element" in server.error("metric update tally", stdin=terms + "grid,2_0,1\n")
    assert server.json("metric value tally")["metrics"][0]["variables"] == {"seen": 12, "grid": [[0, 0], [0.2, 0]]}
    server.run("metric reset tally")
    assert "tally/seen,,10\n" in server.out("metric value tally")


def test_parameters_wake_their_waiters(server):
    command = [STATGROVE, "param", "wait", "model", "--stamp", "1", "--timeout", "200"]
    with subprocess.Popen([*command, "--coordinator", server.endpoint], stdout=subprocess.PIPE) as waiter:
        big = random.Random(1).randbytes(3 << 20)
        assert server.out("param put model", stdin=b"") == "0\n"
        assert server.out("param put model", stdin=big) == "1\n"
        assert waiter.communicate()[0] == big
    server.run("param put w --dtype float32 --shape 2,2 --stamp -4", stdin="value\n0.1\n2\n3\n4\n")
    server.crash()
    assert server.out("param get model --output copy") == "1\n"
    assert Path("copy").read_bytes() == big
    assert server.out("param get w") == "value_0,value_1\n0.1,2\n3,4\n"
    assert server.json("param get w")["stamp"] == -4
    assert "still -4" in server.timeout("param wait w --after -4")
    assert server.json("param put model --stamp 0", code=1)["error"] == "stale_stamp"
    assert server.out("param put model --stamp 0 --rewind") == "0\n"


def test_names_stay_text_in_a_spreadsheet(server):
    server.run("param put", "=1+1")
    assert table(server.out("param list"))[0]["name"] == "'=1+1"


def test_a_missing_coordinator_times_out(tmp_path):
    done = run("stats", "create", "h", "--coordinator", f"ipc://{tmp_path}/none", "--timeout", 0.2, code=1)
    assert b"running there" in done.stderr


def test_the_tree_example_finds_the_planted_tree(server):
    for arguments in [], [server.endpoint]:
        output = subprocess.check_output([STATGROVE.parent / "grow_tree", *arguments], text=True)
        assert output == "node 0: x1 <= 9\nnode 1: x0 <= 3\nnode 2: x2 <= 12\n"


def test_the_evaluation_example_equals_one_process(server, monkeypatch):
    monkeypatch.setenv("PATH", f"{STATGROVE.parent}:{os.environ['PATH']}")
    draw, header = random.Random(2).random, "prediction,label,weight\n"
    parts = ["".join(f"{(p := draw())},{int(draw() < p)},{draw()}\n" for _ in range(n)) for n in (500, 0, 30_000)]
    for i, part in enumerate(parts):
        Path(f"{i}.csv").write_text(header + part)
    script = [ROOT / "examples/merge_evaluation.sh", server.endpoint, "0.csv", "1.csv", "2.csv"]
    merged = {row["metric"]: row["value"] for row in table(subprocess.check_output(script, text=True))}
    for name, options in ("auc", ["auc", "--num-thresholds", 1000]), ("brier", ["mean_squared_error"]):
        (whole,) = table(run("metric", "compute", *options, stdin=header + "".join(parts)).stdout.decode())
        assert merged[name] == whole["value"]
    assert float(merged["auc"]) == pytest.approx(5 / 6, abs=0.01)
    assert server.json("metric list") == {"entries": []}


def test_the_docs_name_every_metric():
    page = (ROOT / "docs/reference/streaming-metrics.md").read_text()
    for row in json.loads(run("metric", "types", "--json").stdout)["types"]:
        assert f"`{row['type']}`" in page


def test_unsigned_keys_without_hessians_are_read_by_key(server):
    rows = "feature,gradient\n18446744073709551615,1\n5,2\n9223372036854775808,4\n"
    header = "partition,feature,dimension,gradient\n"
    server.run("stats create g")
    server.run("stats add g", stdin=rows)
    assert server.out("stats serialize g --keys 18446744073709551615,6 --keys 5") == (
        header + "0,5,0,2\n0,18446744073709551615,0,1\n"
    )
    saved = server.out("stats serialize g --json")
    whole = server.out("stats flush g")
    assert server.out("stats history g --stamp 0 --partitions 0") == whole
    assert server.out("stats history g --stamp 0 --partitions 1,2") == header
    server.run("stats deserialize --json", stdin=saved)
    assert server.out("stats serialize g") == whole
    assert "line 5, column 'feature'" in server.error("stats add g", stdin=rows + "-1,1\n")
    assert "64 bits" in server.error("stats serialize g --keys 18446744073709551616", code=2)
    server.run("stats create t --gradient-shape 2 --hessian-shape none")
    server.run("stats add t", stdin="feature,gradient_0,gradient_1\n1,2,3\n")
    assert server.out("stats flush t") == "partition,feature,dimension,gradient_0,gradient_1\n0,1,0,2,3\n"


def test_conditional_writes_leases_and_limits(server):
    assert server.out("param put model --if-absent", stdin="a") == "0\n"
    assert "exists already" in server.error("param put model --if-absent", stdin="b")
    assert server.out("param put model --if-stamp 0", stdin="c") == "1\n"
    assert server.out("param put model --if-stamp 0 --stale-ok", stdin="d") == ""
    assert server.out("param get model") == "c"

    server.run("stats create h")
    assert server.out("stats lease h --shards 3 --count 2 --seconds 1e5") == "0\n1\n"
    assert server.json("stats lease h --shards 3 --count 2") == {"shards": [2]}
    server.run("stats add h --shard 0 --shard 2", stdin=ROWS)
    assert server.out("stats renew h --shard 0 --shard 1 --seconds 1e5") == "1\n"
    assert "missing: 1" in server.timeout("stats lease h --shards 3")
    server.run("stats end-lease h --shard 1")
    assert server.out("stats lease h --shards 3") == "1\n"
    assert "1 updates now" in server.error("stats flush h --if-updates 2")
    assert server.out("stats flush h --if-updates 1") == SUMS
    assert server.out("stats lease h --shards 3") == ""

    assert server.out("stats limit team --memory-mb 1") == "container,entries,bytes,limit_bytes\nteam,0,0,1048576\n"
    server.crash()
    assert "'team' is at its memory limit" in server.error("param put big --container team", stdin=bytes(1 << 20))
    assert server.json("status")["stats"]["limits"][0]["container"] == "team"
    assert server.json("stats limit team --memory-mb none")["limit_bytes"] is None
