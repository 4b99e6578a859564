"""The page of stackctl serve, in a real browser, against a real daemon."""

import collections
import re
import urllib.parse
from datetime import datetime, timezone

import pytest

from harness import Lab, merge, wait_for
from harness.web import Site, write_config
from harness.window import write_window

ENTER = "\ue007"
GUTTER = 124  # pixels left of the timeline's charts
START = 1_800_000_000

Scene = collections.namedtuple("Scene", "site daemon before after")


@pytest.fixture(scope="module")
def scene():
    """Three threads are in all the windows, and a process in `outer` only in those `after`."""
    with Lab() as lab:
        waits, spin = lab.install("waits"), lab.install("spin")
        first = lab.workload(waits, "spinner", "nap-50ms", "nap-2500ms")
        daemon = lab.daemon(
            {"app": {"exe": [waits, spin], "frequency": 499, "profiles": "cpu, offcpu, memory"}},
            {"trigger stall": {"target": "app", "capture": "1s"}})
        daemon.collect("app", "cpu", 20, "live", "spin")
        before = daemon.wait_windows("app", 2)
        second = lab.workload(spin)
        daemon.collect("app", "cpu", 20, "outer")
        after = daemon.wait_windows("app", 2)
        lab.stackctl("trigger", "stall", "--wait", daemon=daemon)
        second.kill()
        first.kill()
        third = lab.workload(waits, "asleep", "asleep")
        daemon.wait_window("app", lambda window: third.pid in window.pids, "the sleepers")
        yield Scene(Site(lab, daemon.config), daemon, before, after)


def between(first, last):
    return "/".join(datetime.fromtimestamp(time, timezone.utc).isoformat(timespec="milliseconds")
                    for time in (first.start, last.end))


def settle(browser):
    wait_for(lambda: browser.find(".page").get_attribute("aria-busy") == "false", "the page")


def visit(browser, url, **state):
    browser.open(f"{url}#{urllib.parse.urlencode(state)}")
    settle(browser)


def click(browser, label):
    browser.click(label)
    settle(browser)


def open_scene(browser, scene, **state):
    whole = between(scene.before[0], scene.after[-1])
    visit(browser, scene.site.url, **({"span": whole, "range": whole} | state))


def drag(browser, scene, windows):
    """From the middle of the first window to the middle of the last."""
    box = browser.bounds(".timeline canvas")
    start, length = scene.before[0].start, scene.after[-1].end - scene.before[0].start
    for action, window in (("Pressed", windows[0]), ("Released", windows[-1])):
        part = ((window.start + window.end) / 2 - start) / length
        place = box["left"] + GUTTER + part * (box["width"] - GUTTER), box["top"] + 30
        browser.mouse("Moved", *place, held=action == "Released")
        browser.mouse(action, *place)
    settle(browser)


def matched(browser, pattern):
    browser.press("/", pattern, ENTER)
    return browser.text(".flame-matched")


def test_the_page_opens_on_the_latest_stacks(browser, scene):
    visit(browser, scene.site.url)
    assert browser.find("select").get_attribute("value") == "app"
    assert matched(browser, "^outer$").startswith("Matched")


def test_an_incident_opens_from_its_mark(browser, scene):
    visit(browser, scene.site.url)
    assert browser.texts("header .segments")[0] == "On-CPU Off-CPU Mixed Memory"
    assert browser.find(".incident").get_attribute("title").startswith("Incident stall")
    browser.find(".incident").click()
    settle(browser)
    assert browser.text(".chip.selection").endswith("incident")
    assert matched(browser, "^outer$").startswith("Matched")


def test_the_timeline_tells_its_readings(browser, scene):
    open_scene(browser, scene, span=between(*scene.before))
    box = browser.bounds(".timeline canvas")
    browser.mouse("Moved", box["left"] + GUTTER + 0.4 * (box["width"] - GUTTER), box["top"] + 30)
    browser.wait_for_text(".timeline .tooltip", "Memory")
    assert re.search(r"CPU [\d.]+ cores .*sleep [\d.]+ threads.* Memory [\d.]+ [KM]iB",
                     browser.text(".timeline .tooltip"))


def test_dragging_selects_exactly_those_windows_and_back_undoes_it(browser, scene):
    open_scene(browser, scene)
    drag(browser, scene, scene.before)
    assert browser.text(".chip.selection").endswith("2 windows")
    assert f"Samples {merge(scene.before, 'cpu').total:,}" in browser.hover_frame(0.5, 0)
    assert matched(browser, "^outer$") == "No match"
    browser.driver.back()
    wait_for(lambda: not browser.text(".chip.selection").endswith(" 2 windows"), "the old range")
    assert matched(browser, "^outer$").startswith("Matched")


def test_kinds_switch_and_threads_drill_down_and_the_address_holds_it_all(browser, scene):
    open_scene(browser, scene)
    click(browser, "Mixed")
    assert {"user", "waiting"} <= set(browser.texts(".flame .legend > span"))
    click(browser, "Off-CPU")
    for name, listed in (("nap-*ms", {"nap-50ms", "nap-2500ms"}), ("nap-50ms", set())):
        browser.find(f".thread-list button[title^='{name}:']").click()
        settle(browser)
        assert set(browser.texts(".thread-list span")) == listed
    browser.click_frame(0.5, 2)
    status = browser.text(".flame-status")
    assert status.startswith("nap-50ms:") and status.endswith("(100.00%)")

    browser.open(browser.driver.current_url)
    settle(browser)
    assert browser.texts("aside nav button") == ["All threads", "nap-*ms", "nap-50ms"]
    assert browser.text(".flame-status") == status
    click(browser, "All threads")
    assert "nap-*ms" in browser.texts(".thread-list span")


def test_two_ranges_are_compared(browser, scene):
    open_scene(browser, scene)
    drag(browser, scene, scene.after)
    click(browser, "Compare")
    assert "choose a baseline" in browser.text(".chip.baseline")
    drag(browser, scene, scene.before)
    assert matched(browser, "^outer$").endswith("was 0.00%")
    assert "(new)" in browser.text(".flame-tooltip")
    click(browser, "Top")
    assert any(row.endswith("(new) inner") for row in browser.texts(".top tr"))


def test_the_top_table_sorts_filters_and_leads_to_the_graph(browser, scene):
    open_scene(browser, scene, tab="top")
    browser.find(".focus").send_keys("^outer$", ENTER)
    settle(browser)
    assert browser.texts(".top tbody button")[0] == "inner"
    click(browser, "Total")
    assert "100.00%" in browser.texts(".top tbody tr")[0]
    click(browser, "outer")
    assert browser.text(".flame-matched").startswith("Matched 100.00%")


def test_the_download_is_what_is_shown(browser, scene):
    open_scene(browser, scene, range=between(*scene.before), pool="spinner")
    browser.find(".menu summary").click()
    browser.find(".menu a[href*='format=folded']").click()
    path, = wait_for(lambda: list(browser.downloads.glob("app-*.cpu.folded")), "the download")
    total = merge(scene.before, "cpu").having("spinner").total
    wait_for(lambda: sum(int(line.split()[-1]) for line in path.read_text().splitlines()) == total,
             f"{total} samples in {path}")


def test_a_live_snapshot_groups_threads_by_stack(browser, scene):
    open_scene(browser, scene)
    click(browser, "Threads now")
    assert browser.text(".panel").startswith("3 threads on")
    assert re.match(r"2 threads sleep asleep/\d+.*, asleep/\d+.*nanosleep.* nap live ",
                    browser.texts(".stack")[0])
    click(browser, "Download")
    wait_for(lambda: any("nanosleep" in path.read_text()
                         for path in browser.downloads.glob("app-*.threads.txt")), "the download")


def test_each_target_offers_its_own_kinds_and_names_stay_text(lab, browser):
    hostile = "</script><img src=x onerror=alert()>"
    output = lab.dir / "output"
    write_window(output / "api", START, cpu="api;api;serve 10\n")
    write_window(output / "db", START, cpu=f"db;{hostile};{hostile} 10\n",
                 heap="db;db;cache 3145728\n")
    visit(browser, Site(lab, write_config(lab)).url)
    assert browser.texts("header .segments:first-of-type")[0] == "On-CPU"

    browser.find("select").send_keys("db")
    settle(browser)
    click(browser, "Top")
    assert browser.texts(".top tbody button") == browser.texts(".thread-list span") == [hostile]
    click(browser, "Heap")
    assert browser.text(".top tbody tr") == "3 MiB 100.00% 3 MiB 100.00% cache"


def test_empty_and_error_states_say_what_to_do(lab, browser):
    visit(browser, Site(lab, write_config(lab)).url)
    assert "Add a [target NAME] section" in browser.text(".notice")

    site = Site(lab, write_config(lab, "[target db]\ncomm = none"))
    visit(browser, site.url)
    assert "stackctl flush" in browser.text(".notice")
    write_window(lab.dir / "output" / "db", START, cpu="db;db;main 10\n")
    click(browser, "Try again")
    assert browser.text(".flame-status") == "all: 100 ms"

    visit(browser, site.url, range="2020-01-01T00:00Z/2020-01-02T00:00Z")
    assert "its windows run from 2027" in browser.text(".notice")
    click(browser, "Latest")
    assert browser.text(".flame-status") == "all: 100 ms"

    click(browser, "Threads now")
    assert "systemctl start stackd" in browser.text(".notice")

    site.stop()
    click(browser, "Latest")
    assert "Check that stackctl serve is running" in browser.text(".notice")
    assert all("Failed to load resource" in error for error in browser.errors())


def test_the_token_works_as_a_password(lab, browser):
    (lab.dir / "token").write_text("0123456789abcdef\n")
    write_window(lab.dir / "output" / "db", START, cpu="db;db;main 10\n")
    site = Site(lab, write_config(lab, f"token_file = {lab.dir}/token"))
    visit(browser, site.url.replace("//", "//me:0123456789abcdef@"))
    click(browser, "Top")
    assert browser.texts(".top tbody button") == ["main"]
