"""/metrics and the example alert rules, as Prometheus's own promtool sees them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from groups import Etcd, Group, Member
from harness import PATIENCE_S, ROOT, Process
from monitoring import ENDLESS, HOSTILE, ROW, Site, rounds_done, tool, write_data, write_two_labels

EXAMPLES = ROOT / "examples" / "prometheus"
LABEL = r'(\w+)="((?:[^"\\\n]|\\[\\"n])*)"'


def promtool(*args, **options):
    command = [tool("promtool"), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def parse(text):
    """For each metric, its samples as (labels, value)."""

    def unescape(value):
        return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], value)

    samples = {}
    for line in re.findall(r"^[^#\n].*", text, re.M):
        name, labels, value = re.fullmatch(r"statgrove_(\w+)(\{.*\})? (\S+)", line).groups("")
        found = {label: unescape(text) for label, text in re.findall(LABEL, labels)}
        samples.setdefault(name, []).append((found, float(value)))
    return samples


@pytest.fixture
def busy_metrics():
    """From a group's leader with something of every kind, under awkward names. Two workers share theirs."""
    write_data()
    options = ("--http", 0, "--lease", 3600, "--etcd", Etcd().url, "--failover", 600)
    cluster = Group([Member(*options), Member(*options)])
    site = Site(cluster.coordinator)
    for _ in range(2):
        Process("worker", *cluster.address, "--threads", 1, "--name", HOSTILE + "\nup 0")
    cluster.wait_for_workers(2)
    cluster.run("stats", "create", HOSTILE, "--container", "{c}", "--stamp", 5)
    for stamp in (4, 5, 5):
        cluster.run("stats", "add", HOSTILE, "--container", "{c}", "--stamp", stamp, "--stale-ok", input=ROW)
    cluster.submit(*ENDLESS, "--model", HOSTILE + "\n.json")
    site.wait_for(lambda status: rounds_done(status) > 2 and "left_s" in status["jobs"][0])
    response = site.get("/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    return response.text


def test_promtool_accepts_the_metrics_and_names_stay_text(busy_metrics):
    promtool("check", "metrics", input=busy_metrics)
    samples = parse(busy_metrics)
    assert [labels["worker"] for labels, _ in samples["worker_shards"]] == [HOSTILE + r"\x0aup 0"] * 2
    assert samples["job_rounds_done"][0][0]["job_name"] == HOSTILE + r"\x0a.json"
    labels = {"container": "{c}", "name": HOSTILE, "kind": "scalar"}
    for name, value in (("stamp", 5), ("adds_applied_total", 2), ("adds_stale_total", 1)):
        assert samples[f"accumulator_{name}"] == [(labels, value)]
    assert ({"state": "running"}, 1) in samples["jobs"]
    assert samples["workers"] == [({}, 2)]
    assert samples["group_role"] == [({"group": "default", "role": "leader"}, 1)]
    assert [labels["state"] for labels, _ in samples["standby_state"]] == ["up_to_date"]
    series = [line.rpartition(" ")[0] for line in busy_metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))


def test_a_line_break_in_a_column_stays_in_its_label():
    site = Site(Process("train", *write_two_labels(), "--model", "m.json", "--http", 0, "--threads", 1))
    site.wait_for(rounds_done)
    text = site.get("/metrics").text
    promtool("check", "metrics", input=text)
    assert f"rmse/{HOSTILE}\nup 0" in [labels["metric"] for labels, _ in parse(text)["job_metric"]]


def test_every_metric_has_samples_and_is_in_the_manual(busy_metrics):
    samples = parse(busy_metrics)
    helps = dict(re.findall(r"^# HELP statgrove_(\w+) (.*)", busy_metrics, re.M))
    assert samples.keys() == helps.keys()
    assert set(re.findall(r"statgrove_(\w+)", (EXAMPLES / "alerts.yml").read_text())) <= helps.keys()

    page = ROOT / "docs/reference/status.md"
    rows = [f"| `{name}` | {', '.join(samples[name][0][0])} | {text} |\n" for name, text in helps.items()]
    head = "| `statgrove_`... | Labels | Meaning |\n|---|---|---|\n"
    before, _, rest = page.read_text().partition(head)
    current = before + head + "".join(rows) + re.sub(r"\A(\|.*\n)*", "", rest)
    if os.environ.get("SG_WRITE_DOCS"):
        page.write_text(current)
    assert page.read_text() == current, "run this test with SG_WRITE_DOCS=1"


# Half an hour, with a sample every 30 s, in promtool's notation: START+STEPxCOUNT.
GIB = 2**30
LEADER, STANDBY = (f'group_role{{group="g",role="{role}"}}' for role in ("leader", "standby"))
READY, ABSENT = (f'standby_state{{group="g",standby="b",state="{state}"}}' for state in ("up_to_date", "absent"))
ETCD = 'group_etcd_reachable{group="g"}'
HEALTHY = {
    "up": "1x60",
    "healthy": "1x60",
    "report_age_seconds": "0x60",
    'jobs{state="running"}': "1x60",
    'jobs{state="queued"}': "3x60",
    "steps_total": "0+7x60",
    "workers_lost_total": "2x60",
    "checkpoint_age_seconds": "1x60",
    'job_rounds_done{job_id="1",job_name="a"}': "5+5x60",
    'job_rounds_durable{job_id="1",job_name="a"}': "0+5x60",
    "commits_failing": "0x60",
    "disk_size_bytes": f"{100 * GIB}x60",
    "disk_free_bytes": f"{20 * GIB}x60",
    "store_file_bytes": f"{GIB}x60",
}
DONE, DURABLE = (name for name in HEALTHY if name.startswith("job_rounds"))
# What differs from health, and the alert that it raises between two times.
STORIES = {
    "health": ({}, None),
    "idleness": (
        {
            'jobs{state="running"}': "0x60",
            "steps_total": "9x60",
            "checkpoint_age_seconds": "900+30x60",
            DONE: "",
            DURABLE: "",
        },
        None,
    ),
    "a job that starts after a long idleness": (
        {'jobs{state="running"}': "0x40 1x19", "steps_total": "9x46 10+1x13"},
        None,
    ),
    "a restart": ({"up": "1x20 0 1x38", "steps_total": "0+7x20 0+7x39", "workers_lost_total": "2x20 0x39"}, None),
    "a long round": ({"checkpoint_age_seconds": "0+30x60", DONE: "5x60", DURABLE: "5x60"}, None),
    "a single run in a long step": ({"report_age_seconds": "0+30x10 0x49"}, None),
    "a large disk that is nearly full": (
        {"disk_size_bytes": f"{9000 * GIB}x60", "disk_free_bytes": f"{400 * GIB}x60"},
        None,
    ),
    "a group": ({LEADER: "1x60", READY: "1x60", ETCD: "1x60"}, None),
    "a takeover": ({STANDBY: "_x20 1 stale", LEADER: "1x19 stale 1x39", READY: "1x19 stale _ _ 1x37"}, None),
    "no leader": ({LEADER: "1x19 stale", READY: "1x19 stale", STANDBY: "_x20 1x40"}, ("StatgroveNoLeader", 11, 30)),
    "no standby": ({LEADER: "1x60", READY: "1x19 stale", ABSENT: "_x20 1x40"}, ("StatgroveNoStandby", 12, 30)),
    "no etcd": ({LEADER: "1x60", READY: "1x60", ETCD: "1x19 0x40"}, ("StatgroveEtcdAway", 11, 30)),
    "a dead coordinator": ({"up": "1x19 0x40"}, ("StatgroveDown", 11, 30)),
    "a stuck one": ({"report_age_seconds": "0x19 60+30x40", "healthy": "1x19 0x40"}, ("StatgroveDown", 11, 30)),
    "a stall": ({"steps_total": "0+7x20 140x39"}, ("StatgroveJobStalled", 20, 30)),
    "a lost worker": ({"workers_lost_total": "2x19 3x40"}, ("StatgroveWorkerLost", 10, 19)),
    "unsaved rounds": ({"checkpoint_age_seconds": "10+30x60", DURABLE: "0x60"}, ("StatgroveCheckpointOld", 6, 30)),
    "failing commits": ({"commits_failing": "0x19 1x20 0x19"}, ("StatgroveCommitsFailing", 11, 20)),
    "a full disk": ({"disk_free_bytes": f"{20 * GIB}x19 {9 * GIB}x40"}, ("StatgroveDiskLow", 15, 30)),
    "a large store": ({"store_file_bytes": f"{11 * GIB}x60"}, ("StatgroveDiskLow", 5, 30)),
}


def story_for_promtool(title, changes, alert):
    def series(name):
        metric, _, labels = name.rstrip("}").partition("{")
        return f'{"" if name == "up" else "statgrove_"}{metric}{{job="statgrove",instance="head:7448",{labels}}}'

    def check(minute):
        firing = (
            [{"labels": f'{{alertname="{alert[0]}"}}', "value": 1}] if alert and alert[1] <= minute <= alert[2] else []
        )
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {"expr": query, "eval_time": f"{minute}m", "exp_samples": firing}

    inputs = [{"series": series(name), "values": values} for name, values in (HEALTHY | changes).items() if values]
    return {"name": title, "interval": "30s", "input_series": inputs, "promql_expr_test": list(map(check, range(31)))}


def test_each_alert_fires_for_its_trouble_alone():
    rules = EXAMPLES / "alerts.yml"
    promtool("check", "rules", rules)
    promtool("check", "config", EXAMPLES / "prometheus.yml")
    names = set(re.findall(r"alert: (\w+)", rules.read_text()))
    assert names == {alert[0] for _, alert in STORIES.values() if alert}
    assert names <= set(re.findall(r"\w+", (ROOT / "docs/reference/status.md").read_text()))
    tests = [story_for_promtool(title, *story) for title, story in STORIES.items()]
    Path("stories.yml").write_text(
        json.dumps({"rule_files": [str(rules)], "evaluation_interval": "30s", "tests": tests})
    )
    promtool("test", "rules", "stories.yml")
