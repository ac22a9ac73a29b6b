"""The live page, in a real browser."""

import shlex
from pathlib import Path

import pytest
from browser import Browser
from groups import Etcd, Group, Member
from harness import Cluster, PacedRun, Process, run, wait_until
from monitoring import ENDLESS, HOSTILE, ROW, Site, rounds_done, write_data, write_two_labels

PHONE = (390, 700)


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


def assert_nothing_is_cut_off(browser):
    """All text lies within the window and within whatever would clip it, and none waits for a mouse to hover."""
    browser.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    clipped = browser.evaluate("""[...document.querySelectorAll("main *:not(input, .meter, svg)")]
        .filter((each) => getComputedStyle(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.textContent)""")
    assert clipped + browser.each("main [title]") == []


def choose(browser, job):
    browser.tab_to(f"[data-key='{job}']")
    browser.press("Enter")


def see_the_curve(browser, cluster, job, least_round):
    """Holds the job at that round or a later one until the page has drawn it. Returns the round and the line."""

    def drawn():
        curves = cluster.ask("status")["jobs"][0]["curves"]
        ending = f"round {curves['rounds'][-1]:,}"
        is_current = any(text.endswith(ending) for text in browser.each("#details .legend"))
        return is_current and curves

    with cluster.paused(job, lambda status: status["round"] >= least_round):
        curves = wait_until(drawn, lambda: f"the page to show {cluster.job(job)}")
        (outline,) = browser.each("#details .line", "getAttribute('d')")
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

    browser.wait_for_text("#workers .badge", "reducer")
    browser.wait_for_text("#workers .links", "Busiest link: into ")
    assert [text[:4] for text in browser.each("#time .part")] == ["comp", "wire", "merg", "wait"]
    browser.evaluate("document.querySelectorAll('#details .tabs button')[1].click()")
    assert browser.each("#details .chart", "getAttribute('aria-label')") == ["auc by round"]

    assert browser.each("#workers .lost") == []
    victim.kill()
    browser.wait_for_text("#workers .lost .badge", "lost")
    assert browser.each("#workers .lost .name") == [victim.name]
    assert victim.name not in browser.each("#workers tr:not(.lost) .name")
    assert browser.each("#workers tbody tr", "className") == ["", "", "lost"]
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
    browser.wait_for_text("#details .tabs", f"rmse/{HOSTILE}\nup 0")
    browser.wait_for_text("#faults", long_name + r"\x0a0")
    assert browser.each("#workers .first .name") == [long_name + r"\x0a1", long_name + r"\x0a0"]
    assert browser.each("#jobs .name") == [long_name + r"\x0a.json"]
    cells = browser.each("#statistics tbody tr:last-child td")
    assert cells == [f"</td>/{long_name}", "scalar", str(stamp), "0", "1", "0"]
    assert browser.each("main img, main [onerror]") == []

    for width in (360, 800, 1280):
        browser.look(width=width)
        assert_nothing_is_cut_off(browser)


def test_it_says_when_the_coordinator_is_held_up_or_silent(browser):
    write_data()
    cluster = Cluster("--http", 0)
    cluster.submit(*ENDLESS)
    browser.open(Site(cluster.coordinator).url)
    browser.wait_for_text("#notices", "waiting for a worker")
    cluster.coordinator.freeze()
    browser.wait_for_text("#notices", "not answering")
    browser.look(*PHONE)
    browser.tab_to("#statistics .scroll")
    assert browser.evaluate("scrollY") > PHONE[1] / 2
    assert browser.is_on_screen("#notices")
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
    browser.wait_for_text("#details", "No validation set")
    browser.wait_for_text("#summary", "keeps no state")
    run.kill()
    browser.wait_for_text("#notices .warn", "The run has stopped answering")
    red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert browser.evaluate(red) > 200
    browser.look(scheme="dark")
    assert browser.evaluate(red) < 50


def test_a_single_run_shows_that_it_has_succeeded(browser):
    write_data()
    paced = PacedRun(*ENDLESS[:5], "--max-depth", 1, "--rounds", 200, "--model", "m.json", "--http", 0)
    paced.wait_for_round(1)
    browser.open(Site(paced).url)
    paced.finish()
    wait_until(lambda: browser.evaluate("fetch('status.json').then(() => false, () => true)"), "its server to go")
    browser.wait_for_text("#notices .good", "The run succeeded")
    browser.wait_for_text("#details .legend", "round 200")
    assert browser.each("#health, #jobs .badge") == ["Run succeeded", "succeeded"]


def test_the_commands_of_the_empty_page_work_as_shown(browser):
    write_data()
    Path("valid.csv").rename("data.csv")
    cluster = Cluster("--http", 0, "--key-file", "it's a.key")
    browser.look(*PHONE)
    browser.open(Site(cluster.coordinator).url)
    assert_nothing_is_cut_off(browser)
    submit, work = map(shlex.split, browser.each(".command"))
    assert (submit[:2], work[:2]) == (["statgrove", "train"], ["statgrove", "worker"])
    Process(*work[1:], cwd="data")
    run(*submit[1:])
    browser.wait_for_text("#jobs .badge", "succeeded")


def test_any_entry_can_be_found_and_told_from_the_others(browser):
    cluster = Cluster("--http", 0)
    container, names = "credit-risk-experiment-2026-10", ["gradients", "hessians", "leaf_counts"]
    creating = [Process("stats", "create", f"sum-{i}", *cluster.address) for i in range(100)]
    for process in creating:
        process.finish()
    for name in names:
        cluster.run("stats", "create", name, "--container", container)
    cluster.run("param", "put", "Weights & more", input="[1, 2]")
    browser.look(*PHONE)
    browser.open(Site(cluster.coordinator).url)
    browser.wait_for_text("#statistics .aside", "100 of 104 shown")

    def search_for(text, rows):
        browser.type_into("#statistics .search", text)
        wait_until(lambda: browser.each("#statistics td.first") == rows, lambda: browser.each("#statistics"))

    browser.tab_to("#statistics .scroll")
    browser.press("End")
    wait_until(lambda: browser.each("#statistics .scroll", "scrollTop") > [1000], "the list to scroll")
    search_for("weights &", ["Weights & more"])
    search_for("risk scalar", [f"{container}/{name}" for name in names])
    assert_nothing_is_cut_off(browser)
    search_for(f"{container}/hess", [f"{container}/hessians"])
    search_for("<nothing>", [])
    browser.wait_for_text("#statistics", "None matches")


def test_each_finished_job_is_whole_after_a_restart(browser):
    write_data()
    cluster = Cluster("--http", 0, n_workers=1)
    stopped = cluster.submit(*ENDLESS[:5], "--learning-rate", 0.9, "--early-stopping", 5, "--model", "stopped")
    warned = cluster.submit(*ENDLESS[:5], "--rounds", 3, "--min-child-weight", 1e9, "--model", "warned")
    failed = cluster.submit(*ENDLESS[:5], "--head", "multiclass", "--monotone", "a-" * 40 + "=+1", "--model", "failed")
    for job in (stopped, warned, failed):
        cluster.run("job", "wait", job, code=None)
    cluster.workers[0].kill()
    shown = {job: cluster.job(job) for job in (stopped, warned, failed)}
    cluster.coordinator.kill()
    cluster.start_coordinator()
    browser.look(*PHONE)
    browser.open(Site(cluster.coordinator).url)
    assert "None yet" not in browser.each("#summary")[0]

    choose(browser, failed)
    assert browser.each("#details .notice") == [f"Failed: {shown[failed]['error']['message']}"]
    assert_nothing_is_cut_off(browser)
    choose(browser, warned)
    browser.wait_for_text("#details .legend", "round 3")

    choose(browser, stopped)
    best, last = shown[stopped]["best"], shown[stopped]["round"]
    kept = f"valid{best['metrics']['valid']['logloss']:#.5g}round {best['round']}; the model keeps {best['round']}"
    browser.wait_for_text("#details .legend", kept)
    browser.tab_to(".chart")
    for keys, number in [(["End"], last), (["Home", "ArrowRight"], 2), (["Escape"], best["round"])]:
        browser.press(*keys)
        assert browser.each("#details .legend .muted")[0].startswith(f"round {number};")
    browser.touch(".chart", across=0.99)
    browser.wait_for_text("#details .legend", f"round {last};")

    browser.call("Page.reload")
    browser.wait_for_text("#details .legend", kept)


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
