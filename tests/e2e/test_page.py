"""The live page, in a real browser."""

import pytest
from browser import Browser
from groups import Etcd, Group, Member
from harness import Cluster, Process, wait_until
from monitoring import ENDLESS, HOSTILE, ROW, Site, rounds_done, write_data, write_two_labels


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page must raise no exception, breach no policy and ask no other server."""
    chromium.look()
    chromium.events.clear()
    yield chromium
    origin = chromium.evaluate("location.origin")
    requested = {params["request"]["url"] for params in chromium.reported("Network.requestWillBeSent")}
    complaints = chromium.complaints()
    chromium.leave()
    assert complaints == []
    assert f"{origin}/status.json" in requested
    assert all(url.startswith(origin + "/") for url in requested), requested


def see_the_curve(browser, cluster, job, least_round):
    """Holds the job at that round or a later one until the page has drawn it. Returns the round and the line."""

    def drawn():
        curves = cluster.ask("status")["jobs"][0]["curves"]
        ending = f"round {curves['rounds'][-1]:,}"
        is_current = any(text.endswith(ending) for text in browser.each("#curves .legend"))
        return is_current and curves

    with cluster.paused(job, lambda status: status["round"] >= least_round):
        curves = wait_until(drawn, lambda: f"the page to show {cluster.job(job)}")
        (outline,) = browser.each("#curves .line", "getAttribute('d')")
    assert outline.count("L") + 1 >= min(curves["rounds"][-1], 100)
    return curves["rounds"][-1], outline


def test_the_curve_grows_and_a_killed_worker_is_marked_lost(browser):
    write_data()
    cluster = Cluster("--http", 0, "--lease", 3600, "--reducers", 2)
    browser.open(Site(cluster.coordinator).url)
    browser.wait_for_text("#workers", "No workers")
    browser.wait_for_text("#jobs", "No jobs yet")

    victim, *_ = (cluster.add_worker() for _ in range(3))
    cluster.wait_for_workers(3)
    job = cluster.submit(*ENDLESS)
    first_round, first_outline = see_the_curve(browser, cluster, job, 3)
    assert see_the_curve(browser, cluster, job, first_round + 10)[1] != first_outline

    browser.wait_for_text("#workers .badge", "slowest")
    browser.wait_for_text("#workers .badge", "reducer")
    browser.wait_for_text("#workers .links", "Busiest link: into ")
    assert [text[:4] for text in browser.each("#time .part")] == ["comp", "wire", "merg", "wait"]
    browser.evaluate("document.querySelectorAll('#curves .tabs button')[1].click()")
    assert browser.each("#curves .chart", "getAttribute('aria-label')") == ["auc by round"]

    assert browser.each("#workers .lost") == []
    victim.kill()
    browser.wait_for_text("#workers .lost .badge", "lost")
    assert browser.each("#workers .lost .name") == [victim.name]
    assert victim.name not in browser.each("#workers tr:not(.lost) .name")
    browser.wait_for_text("#faults", f"lost worker {victim.name}")


def test_names_stay_text_and_within_the_window(browser):
    write_data()
    cluster = Cluster("--http", 0, "--lease", 3600)
    long_name, stamp = HOSTILE + "W" * 60, 2**63 - 1
    workers = [Process("worker", *cluster.address, "--threads", 1, "--name", f"{long_name}\n{i}") for i in range(2)]
    cluster.wait_for_workers(2)
    cluster.run("stats", "create", long_name, "--container", "</td>", "--stamp", stamp)
    cluster.run("stats", "add", long_name, "--container", "</td>", "--stale-ok", input=ROW)
    cluster.submit(*write_two_labels(), "--model", long_name + "\n.json")
    workers[0].kill()
    browser.open(Site(cluster.coordinator).url)
    browser.wait_for_text("#curves .tabs", f"rmse/{HOSTILE}\nup 0")
    browser.wait_for_text("#faults", long_name + r"\x0a0")
    assert browser.each("#workers .name") == [long_name + r"\x0a0", long_name + r"\x0a1"]
    assert browser.each("#jobs .name") == browser.each("#jobs .name", "title") == [long_name + r"\x0a.json"]
    cells = browser.each("#accumulators tbody tr:last-child td")
    assert cells == [f"</td>/{long_name}", "scalar", str(stamp), "0", "1", "0"]
    assert browser.each("main img, main [onerror]") == []

    for width in (360, 800, 1280):
        browser.look(width=width)
        assert browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"), width


def test_it_says_when_the_coordinator_is_held_up_or_silent(browser):
    write_data()
    cluster = Cluster("--http", 0)
    cluster.submit(*ENDLESS)
    browser.open(Site(cluster.coordinator).url)
    browser.wait_for_text("#notices", "waiting for a worker")
    cluster.coordinator.freeze()
    browser.wait_for_text("#notices", "not answering")
    browser.wait_for_text("#jobs", "0 of 1,000,000 rounds")
    cluster.coordinator.thaw()
    cluster.add_worker()
    wait_until(lambda: browser.each("#health, #notices") == ["Healthy", ""], "the notice to go")


def test_a_single_run_in_both_colour_schemes(browser):
    write_data()
    run = Process(
        "train",
        "data",
        *ENDLESS[1:3],
        *ENDLESS[5:],
        "--model",
        "m.json",
        "--http",
        0,
        "--no-checkpoint",
        "--workers",
        2,
    )
    site = Site(run)
    site.wait_for(rounds_done)
    browser.open(site.url)
    browser.wait_for_text("#curves", "No validation set")
    browser.wait_for_text("#summary", "keeps no state")
    run.kill()
    browser.wait_for_text("#notices", "The run has probably ended")
    red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert browser.evaluate(red) > 200
    browser.look(scheme="dark")
    assert browser.evaluate(red) < 50


def test_a_standbys_page_follows_its_takeover(browser):
    options = ("--http", 0, "--etcd", Etcd().url, "--failover", 6)
    group = Group([Member(*options), Member(*options)])
    browser.open(Site(group.standby.process).url)
    browser.wait_for_text("#group", f"{group.standby.endpoint} (this one)standby, up to date")
    browser.wait_for_text("#group", f"{group.leader.endpoint}leader")
    group.run("hand-over")
    browser.wait_for_text("#group", f"{group.standby.endpoint} (this one)leader")
    browser.wait_for_text("#group", f"{group.leader.endpoint}standby, up to date")
    browser.wait_for_text("#workers", "No workers")
