"""`statgrove embedding`, and an embedding's way through a restart, a backup and a takeover."""

from pathlib import Path

from groups import Etcd, Group, Member
from harness import Cluster, run

GRADIENTS = "key,gradient_0,gradient_1\n18446744073709551615,1,2\n5,4,0\n5,2,-1\n"


def act(cluster, line, stdin="", **options):
    return cluster.run("embedding", *line.split(), input=stdin, **options)


def test_the_actions():
    cluster = Cluster()
    assert act(cluster, "create t --width 2 --learning-rate 0.5 --initial 1").stdout == "created\n"
    assert "t,applied,0" in act(cluster, "add t --shard 0", GRADIENTS).stdout
    assert act(cluster, "flush t").stdout == "1\n"
    values = "key,value_0,value_1\n5,-2,1.5\n18446744073709551615,0.5,0\n"
    assert act(cluster, "get t --all").stdout == values
    assert cluster.ask("embedding", "get", "t", "--input", "-", input="other,key\nx,-1\ny,6\n") == {
        "stamp": 1,
        "keys": [-1, 6],
        "values": [[0.5, 0], [1, 1]],
    }
    assert act(cluster, "put t", "key,value_0,value_1\n9,1,2\n").stdout == "2\n"
    assert act(cluster, "get t --all").stdout == "key,value_0,value_1\n9,1,2\n"

    Path("start.csv").write_text("value_0,value_1\n1,2\n3,4\n")
    act(cluster, "create w --shape 2,2 --rule newton --l2 0 --flush-shards 1 --input start.csv")
    act(cluster, "add w --shard 0", "gradient,hessian\n1,2\n0,1\n0,1\n-8,2\n")
    assert act(cluster, "get w").stdout == "value_0,value_1\n0.5,2\n3,8\n"
    settings = cluster.ask("embedding", "list", "w")["entries"][0]["settings"]
    assert settings["settings"] == "rule=newton learning_rate=1 l1=0 l2=0 flush_shards=1"

    for line, stdin, code, words in [
        ("create u", "", 2, "--width"),
        ("create u --width 2 --beta1 0", "", 2, "sgd takes no --beta1"),
        ("get t", "", 2, "--all"),
        ("add t --stamp 2", GRADIENTS + "1,inf,0\n", 1, "5, column 'gradient_0': 'inf' is not a finite"),
        ("add t --stamp 2", GRADIENTS + "1.5,0,0\n", 1, "5, column 'key'"),
        ("add t --stamp 2", "key,gradient\n1,1\n", 1, "width of 2"),
        ("add t --stamp 1", GRADIENTS, 1, "its stamp is 2"),
    ]:
        assert words in act(cluster, line, stdin, code=code).stderr
    assert act(cluster, "delete --all").stdout == "deleted 2\n"


def begin(cluster):
    """Leaves rows with state, and an add that is not flushed. The large add starts a checkpoint."""
    act(cluster, "create t --width 2 --rule adam --initial-range 1 --flush-shards 2")
    large = GRADIENTS + "".join(f"{key % 50},{key},0.1\n" for key in range(6000))
    for stamp, shard, rows in (0, 0, large), (0, 1, GRADIENTS), (1, 1, GRADIENTS):
        act(cluster, f"add t --stamp {stamp} --shard {shard}", rows)


def finish(cluster):
    act(cluster, "add t --stamp 1 --shard 0", "key,gradient_0,gradient_1\n5,1,1\n77,1,1\n")
    return cluster.ask("embedding", "get", "t", "--all")


def test_it_goes_on_after_a_restart_a_restore_and_a_takeover():
    calm = Cluster()
    begin(calm)
    run("store", "backup", calm.state, "copy.backup")
    expected = finish(calm)
    assert (expected["stamp"], len(expected["keys"])) == (2, 52)
    calm.coordinator.kill()
    calm.start_coordinator()
    assert calm.ask("embedding", "get", "t", "--all") == expected

    run("store", "restore", "restored", "copy.backup")
    assert finish(Cluster(state="restored")) == expected

    url = Etcd().url
    group = Group([Member("--etcd", url, "--failover", 4) for _ in range(2)])
    begin(group)
    group.leader.destroy()
    assert finish(group) == expected
