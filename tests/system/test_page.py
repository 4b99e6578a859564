"""The page of stackctl serve, in real browsers, against a real daemon."""

import collections
import re
import urllib.error
import urllib.request

import pytest

from harness import Lab, merge
from harness.page import ENTER, range_text
from harness.web import Site, nginx, write_config
from harness.window import write_window

START = 1_800_000_000

Scene = collections.namedtuple("Scene", "site daemon before after")


@pytest.fixture(scope="module")
def scene():
    """Three threads are in all the windows, and a process in `outer` only in those `after`."""
    with Lab() as lab:
        waits, spin = lab.install("waits"), lab.install("spin")
        first = lab.workload(waits, "spinner", "nap-50ms", "nap-2500ms")
        daemon = lab.daemon(
            {"app": {"exe": [waits, spin], "frequency": 499, "profiles": "cpu, offcpu, memory",
                     "detail": "off"}},  # so a drag takes whole windows, however long one gets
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
    return range_text(first.start, last.end)


def open_scene(page, scene, **state):
    whole = between(scene.before[0], scene.after[-1])
    page.visit(scene.site.url, **({"span": whole, "range": whole} | state))


def drag(page, scene, windows):
    """From the middle of the first window to the middle of the last."""
    start, length = scene.before[0].start, scene.after[-1].end - scene.before[0].start
    page.drag(*(page.chart_place(((window.start + window.end) / 2 - start) / length)
                for window in (windows[0], windows[-1])))


def test_the_page_opens_on_the_latest_stacks(page, scene):
    page.visit(scene.site.url)
    assert page.attribute("header select", "value") == ["app"]
    assert page.matched("^outer$").startswith("Matched")


def test_an_incident_shows_its_cause_counters_threads_and_profile(page, scene):
    page.visit(scene.site.url)
    assert page.texts("header .segments")[0].startswith("On-CPU Off-CPU Mixed Memory")
    page.click_on(".incident[title^='Incident stall']")
    assert page.text(".cause").startswith("It was fired by hand.")
    assert re.search(r"Target's threads (\d+) \1 .*Host's CPU (user|nice) [\d.]+%",
                     page.text(".counters"))
    assert page.texts(".snapshot .segments button") == ["Start", "Middle", "End"]
    page.click("End")
    assert "nap-2500ms/" in page.text(".stacks")
    page.click("Flame graph")
    assert page.text(".chip.selection").endswith("incident")
    assert page.matched("^outer$").startswith("Matched")


def test_the_timeline_tells_its_readings(page, scene):
    open_scene(page, scene, span=between(*scene.before))
    page.mouse(page.chart_place(0.4))
    page.wait_for_text(".timeline .tooltip", "Memory")
    assert re.search(r"CPU [\d.]+ cores .*sleep [\d.]+ threads.* Memory [\d.]+ [KM]iB",
                     page.text(".timeline .tooltip"))


def test_dragging_selects_exactly_those_windows_and_back_undoes_it(page, scene):
    open_scene(page, scene)
    drag(page, scene, scene.before)
    assert page.text(".chip.selection").endswith("2 windows")
    assert f"Samples {merge(scene.before, 'cpu').total:,}" in page.hover_frame(0.5, 0)
    assert page.matched("^outer$") == "No match"
    page.back()
    page.back()
    assert not page.text(".chip.selection").endswith(" 2 windows")
    assert page.matched("^outer$").startswith("Matched")


def test_kinds_switch_and_threads_drill_down_and_the_address_holds_it_all(page, scene):
    open_scene(page, scene)
    page.click("Mixed")
    assert {"user", "waiting"} <= set(page.texts(".flame .legend > span"))
    page.click("Off-CPU")
    for name, listed in (("nap-*ms", {"nap-50ms", "nap-2500ms"}), ("nap-50ms", set())):
        page.click_on(f".thread-list button[title^='{name}:']")
        assert set(page.texts(".thread-list span")) == listed
    page.click_frame(0.5, 2)
    status = page.text(".flame-status")
    assert status.startswith("nap-50ms:") and status.endswith("(100.00%)")

    page.reload()
    assert page.texts("aside nav button") == ["All threads", "nap-*ms", "nap-50ms"]
    assert page.text(".flame-status") == status
    page.click("All threads")
    assert "nap-*ms" in page.texts(".thread-list span")


def test_two_ranges_are_compared(page, scene):
    open_scene(page, scene)
    drag(page, scene, scene.after)
    page.click("Compare")
    assert "choose a baseline" in page.text(".chip.baseline")
    drag(page, scene, scene.before)
    assert page.matched("^outer$").endswith("was 0.00%")
    assert "(new)" in page.text(".flame-tooltip")
    page.click("Top")
    assert any(row.endswith("(new) inner") for row in page.texts(".top tr"))


def test_the_top_table_sorts_filters_and_leads_to_the_graph(page, scene):
    open_scene(page, scene, tab="top")
    page.type_in(".focus", "^outer$" + ENTER)
    assert page.texts(".top tbody button")[0] == "inner"
    page.click("Total")
    assert "100.00%" in page.texts(".top tbody tr")[0]
    page.click("outer")
    assert page.text(".flame-matched").startswith("Matched 100.00%")


def test_the_download_is_what_is_shown(page, scene):
    open_scene(page, scene, range=between(*scene.before), pool="spinner")
    lines = page.download("folded", "app-*.cpu.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == \
        merge(scene.before, "cpu").having("spinner").total


def test_a_live_snapshot_groups_threads_by_stack(page, scene):
    open_scene(page, scene)
    page.click("Threads now")
    assert page.text(".panel").startswith("3 threads on")
    assert re.match(r"2 threads sleep asleep/\d+.*, asleep/\d+.*nanosleep.* nap live ",
                    page.texts(".stack")[0])
    page.click("Download")
    assert "nanosleep" in page.downloaded("app-*.threads.txt").read_text()


def test_each_target_offers_its_own_kinds_and_names_stay_text(lab, page):
    hostile = "</script><img src=x onerror=alert()>"
    output = lab.dir / "output"
    write_window(output / "api", START, cpu="api;api;serve 10\n")
    write_window(output / "db", START, cpu=f"db;{hostile};{hostile} 10\n",
                 heap="db;db;cache 3145728\n")
    page.visit(Site(lab, write_config(lab)).url)
    assert page.texts("header .segments:first-of-type")[0] == "On-CPU"

    page.type_in("header select", "db")
    page.click("Top")
    assert page.texts(".top tbody button") == page.texts(".thread-list span") == [hostile]
    page.click("Heap")
    assert page.text(".top tbody tr") == "3 MiB 100.00% 3 MiB 100.00% cache"


def test_empty_and_error_states_say_what_to_do(lab, page):
    page.may_fail_to_load = True
    page.visit(Site(lab, write_config(lab)).url)
    assert "Add a [target NAME] section" in page.text(".notice")

    site = Site(lab, write_config(lab, "[target db]\ncomm = none"))
    page.visit(site.url)
    assert "stackctl flush" in page.text(".notice")
    write_window(lab.dir / "output" / "db", START, cpu="db;db;main 10\n")
    page.click("Try again")
    assert page.text(".flame-status") == "all: 100 ms"

    page.visit(site.url, range="2020-01-01T00:00Z/2020-01-02T00:00Z")
    assert "The windows of db cover Fri, Jan 15, 13:30 – 13:31." in page.text(".notice")
    page.click("Latest")
    assert page.text(".flame-status") == "all: 100 ms"

    page.click("Threads now")
    assert "systemctl start stackd" in page.text(".notice")


def test_it_works_behind_nginx_under_a_path_with_the_token_as_a_password(lab, page):
    (lab.dir / "token").write_text("0123456789abcdef\n")
    write_window(lab.dir / "output" / "db", START, cpu="db;db;main 10\n")
    site = Site(lab, write_config(lab, f"token_file = {lab.dir}/token"))
    url = nginx(lab, "/tools/stackd/", site.url)
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url)

    page.may_fail_to_load = True
    page.visit(url.replace("//", "//me:0123456789abcdef@"))
    assert page.attribute("header img", "naturalWidth") != [0]
    page.click("Top")
    page.reload()
    assert page.texts(".top tbody button") == ["main"]
    assert page.download("folded", "db-*.folded").read_text() == "db;db;main 10\n"
    page.click("Threads now")
    assert "systemctl start stackd" in page.text(".notice")

    site.stop()
    page.look_again()
    page.wait_for_text(".banner.health", "A proxy answers 502 Bad Gateway")
