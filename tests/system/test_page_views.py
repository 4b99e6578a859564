"""The views of stackctl serve's page, and the address that holds them, over written windows."""

import json
import os
import random
import re
import signal

import pytest

from harness import Lab, wait_for
from harness.page import ENTER, range_text
from harness.web import Site, write_config
from harness.window import write_window

START = 1_800_000_000  # 08:00 UTC, and 13:30 in the browsers
MINUTES = 30
IDLE_MINUTE = 2
WHOLE = range_text(START, START + 60 * MINUTES)
BACKSPACE = "\ue003"

# From the left: io-* 20%, main 10%, worker 70%.
CPU = """\
db;io-1;start;read;do_syscall_64_[k] 100
db;io-2;start;read;do_syscall_64_[k] 100
db;main;start;accept 100
db;worker;start;query;parse 300
db;worker;start;query;sort 400
"""
OFFCPU = "db;worker;start;query;flock;[sleep] 3000000\n"
WAKERS = "db;worker;start;query;flock;[sleep];--;flock;compact;start;janitor;db 3000000\n"

TRIGGER = {
    "name": "hot", "when": "cpu > 80%", "unit": "percent", "by_hand": False, "for_seconds": 2,
    "capture_seconds": 10, "frequency": 499, "fired": "2027-01-15T08:10:00.000Z",
    "readings": [{"time": f"2027-01-15T08:09:5{second}.000Z", "value": value}
                 for second, value in enumerate([10, 12, 91, 95, 97.5], 5)]}
COUNTERS = """2027-01-15T08:10:00.000Z
==> /proc/stat <==
cpu  {0} 0 100 {1} 0 0 0 0 0 0
ctxt {0}
==> /proc/meminfo <==
MemAvailable: {1} kB
"""


def minutes(first, last):
    return range_text(START + 60 * first, START + 60 * last)


def deadlocked_snapshot():
    def thread(tid, name, stack, owner=None):
        lock = owner and {"lock": {"kind": "mutex", "address": f"0x{owner}0", "owner": owner}}
        return {"pid": 1, "tid": tid, "process": "db", "name": name, "state": "sleep",
                "stack": stack} | (lock or {})
    threads = [*(thread(tid, "idle", 0) for tid in range(1, 6)), thread(6, "late", 1, 7),
               thread(7, "left", 1, 8), thread(8, "right", 1, 7)]
    return {"time": TRIGGER["fired"], "threads": threads, "deadlocks": [[7, 8]],
            "locks_incomplete": True,
            "stacks": [[{"name": "poll"}], [{"name": "transfer"}, {"name": "lock"}]]}


def write_incidents(folder):
    """One from before the windows, two within a second or two, and one after the windows."""
    for name, start in (("20270114T080000Z-early", -86400), ("20270115T081000Z-hot", 600),
                        ("20270115T081002Z-close", 602), ("20270115T090000Z-late", 3600)):
        write_window(folder / name, START + start, 10, cpu=f"db;worker;in_{name[17:]} 50\n")
    hot = folder / "20270115T081000Z-hot"
    (hot / "trigger.json").write_text(json.dumps(TRIGGER))
    (hot / "threads-start.json").write_text(json.dumps(deadlocked_snapshot()))
    (hot / "counters-start.txt").write_text(COUNTERS.format(100, 1024))
    (hot / "counters-end.txt").write_text(COUNTERS.format(3172, 2048))


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        output = lab.dir / "output"
        for minute in range(MINUTES):
            start = START + 60 * minute
            write_window(output / "db", start, cpu="" if minute == IDLE_MINUTE else CPU,
                         offcpu=OFFCPU, wakers=WAKERS)
            write_window(output / "web", start, cpu=f"web;web;serve;minute{minute} 100\n")
        write_incidents(output / "db" / "incidents")
        yield Site(lab, write_config(lab))


def test_it_says_when_the_daemon_or_the_server_is_down(lab, page):
    page.may_fail_to_load = True
    spinner = lab.workload("waits", "asleep")
    daemon = lab.daemon({"app": {"pid": spinner.pid}})
    daemon.wait_windows("app", 1)
    site = Site(lab, daemon.config)
    page.visit(site.url, type="offcpu")
    graph = page.text(".flame-status")
    assert graph.startswith("all:") and page.text(".banner") == ""

    daemon.stop()
    page.wait_for_text(".banner.health", "stackd is not running.")  # by its own poll
    assert "The newest window here ended on" in page.text(".banner.health")

    site.process.signal(signal.SIGTERM)
    site.process.wait()
    page.look_again()
    page.wait_for_text(".banner.health", "This page is out of date.")
    page.click_on(".download summary")
    page.click_on(".download a")
    assert page.text(".banner.download").startswith("The download failed. The server does not")
    assert page.text(".flame-status") == graph


def test_an_address_shows_the_same_range_when_there_are_newer_windows(lab, page):
    def write(minute):
        for target in ("a", "b"):
            write_window(lab.dir / "output" / target, START + 60 * minute,
                         cpu=f"{target};t;minute{minute} 100\n")

    write(0)
    page.visit(Site(lab, write_config(lab)).url, tab="top")
    page.type_in("header select", "b")
    write(20)
    page.reload()
    assert page.texts(".top tbody button") == ["minute0"]
    page.click("Latest")
    wait_for(lambda: page.texts(".top tbody button") == ["minute20"], "the newest window")
    write(40)
    page.reload()
    assert (page.state["target"], page.texts(".top tbody button")) == ("b", ["minute20"])


def test_changing_the_target_keeps_the_range(page, site):
    page.visit(site.url, range=minutes(4, 5), tab="top")
    page.type_in("header select", "web")
    assert page.texts(".top tbody button") == ["minute4", "serve"]


def test_back_undoes_a_filter_reverse_and_a_zoom_one_at_a_time(page, site):
    page.visit(site.url, range=minutes(0, 1))
    page.click_frame(0.9, 2)
    page.click("Reverse")
    page.type_in(".focus", "sort" + ENTER)
    assert page.text(".flame-status") == "all: 4 s"
    page.back()
    assert page.attribute(".focus", "value") == [""]
    assert page.hover_frame(0.99, 1).startswith("sort")
    page.back()
    assert page.text(".flame-status") == "worker: 7 s (70.00%)"
    page.back()
    assert page.text(".flame-status") == "all: 10 s"


def test_every_incident_has_a_mark_that_can_be_reached(page, site):
    page.visit(site.url, tab="top")
    assert page.texts(".mark .incident") == ["‹ !", "2", "! ›"]
    for name in ("early", "hot", "close", "late"):
        if name in ("hot", "close"):
            page.click_on(".mark summary")
        page.click_on(f".mark [title^='Incident {name}']")
        page.click("Top")
        assert page.texts(".top tbody button") == [f"in_{name}"]


def test_an_incident_shows_why_it_fired_and_deadlocks_first_and_can_be_zoomed_to(page, site):
    page.visit(site.url, incident="20270115T081000Z-hot", tab="incident")
    assert page.text(".cause").startswith("cpu > 80% had held for 2 s. The last reading was 97.5%")
    assert page.attribute(".readings li:has(.held)", "title") == [
        "13:39:57: 91%", "13:39:58: 95%", "13:39:59: 97.5%"]
    assert page.texts(".counters tr:has(td)") == [
        "Memory available 1 MiB 2 MiB", "Host's CPU user 75%, idle 25%", "Context switches 3,072"]
    assert page.texts(".deadlock li") == ["left/7 waits for mutex 0x80, held by right/8",
                                          "right/8 waits for mutex 0x70, held by left/7"]
    assert "a deadlock may be missing" in page.text(".banner.incomplete")
    assert [names.split("/")[0] for names in page.texts(".stack h2 + p")] == [
        "left", "right", "late", "idle"]
    page.click("Zoom in")
    assert page.state["span"] == range_text(START + 600, START + 611)


def test_against_an_idle_baseline_everything_is_new(page, site):
    page.visit(site.url, range=minutes(0, 1), baseline=minutes(IDLE_MINUTE, IDLE_MINUTE + 1))
    assert page.text(".chip.baseline").endswith("empty, so everything is new")
    assert page.text(".flame-status") == "all: 10 s, change +10 s (new)"


def test_a_search_counts_callers_of_the_zoom_and_finds_names_as_they_are_drawn(page, site):
    page.visit(site.url, range=minutes(0, 1), zoom="db;worker;start;query;sort")
    assert page.matched("^query$") == "Matched 70.00%, 100.00% of the zoom"
    page.click("Top")
    page.click("accept")
    assert (page.text(".flame-status"), page.text(".flame-matched")) == (
        "all: 10 s", "Matched 10.00%, 1 s")
    assert page.matched("^do_syscall_64$") == "Matched 20.00%, 2 s"
    page.type_in(".focus", "^do_syscall_64$" + ENTER)
    assert page.text(".flame-status") == "all: 2 s"


def test_a_pool_keeps_its_total_and_says_how_to_tell_its_threads_apart(page, site):
    page.visit(site.url, range=minutes(0, 1))
    assert page.text("aside .hint") == ""
    page.click_on(".thread-list [title='io-*: 2 s']")
    assert page.text(".flame-status") == "all: 2 s"
    assert sorted(page.texts(".thread-list button")) == ["io-1 50.00%", "io-2 50.00%"]
    assert "threads = tid under [target db]" in page.text("aside .hint")


def test_a_threads_name_is_no_pattern(lab, page):
    write_window(lab.dir / "output" / "db", START, cpu="db;a*;f 100\ndb;ab;f 200\n")
    page.visit(Site(lab, write_config(lab)).url, pool="a*")
    page.click_on(".thread-list [title='a*: 1 s']")
    assert (page.state["thread"], page.text(".flame-status")) == ("a*", "all: 1 s")


def test_downloads_keep_the_zoom_and_the_search(page, site):
    page.visit(site.url, range=minutes(0, 1), zoom="db;worker", search="sort")
    shown = page.texts(".flame-status, .flame-matched")
    assert page.download("folded", "db-*.folded").read_text() == CPU[CPU.index("db;worker"):]
    page.open(page.download("html", "db-*.html").as_uri())
    assert page.texts(".flame-status, .flame-matched") == shown == [
        "Matched 40.00%, 57.14% of the zoom", "worker: 7 s (70.00%)"]


def test_the_first_click_after_typing_in_a_filter_counts(page, site):
    page.visit(site.url, range=minutes(0, 1))
    page.type_in(".ignore", "sort")
    row = page.bounds(".thread-list [title^='worker']")
    page.mouse((row["left"] + 20, row["top"] + 10), "down")
    wait_for(lambda: page.state.get("ignore") == "sort", "the press to commit the filter")
    page.mouse("up")
    page.settle()
    assert (page.state["pool"], page.text(".flame-status")) == ("worker", "all: 3 s")


def test_notices_use_the_readers_clock_and_name_no_options(page, site):
    page.may_fail_to_load = True
    for state, expected in (
            ({"range": minutes(-9, -8)}, "The windows of db cover Fri, Jan 15, 13:30 – 14:00."),
            ({"baseline": minutes(-9, -8)}, "during the baseline, Fri, Jan 15, 13:21 – 13:22."),
            ({"focus": "nothing"}, "13:45 – 14:00 has no On-CPU stacks with a frame that matches"),
            ({"ignore": "("}, "This cannot be shown")):
        page.visit(site.url, **state)
        assert expected in page.text(".notice")
        assert not re.search(r"--\w|UTC|08:", page.text(".page"))


def test_wakers_are_a_type_with_two_halves(page, site):
    page.visit(site.url, range=minutes(0, 1))
    page.click("Wakers")
    assert {"waiting", "waker"} <= set(page.texts(".flame .legend > span"))
    waiter, waker = page.frame_color(0.9, 5), page.frame_color(0.9, 8)  # both are flock
    assert waiter[2] > waiter[0] and waker[2] < waker[0]
    assert page.hover_frame(0.9, 8).startswith("flock waker")
    page.click("Top")
    assert "<- janitor in " in page.texts(".top tbody button")[0]


def test_the_table_offers_the_groupings_of_top(page, site):
    page.visit(site.url, range=minutes(0, 1), tab="top")
    assert {"Functions", "Sites", "Modules", "Processes"} < set(page.texts(".groupings button"))
    page.click("Threads")
    assert page.texts(".top tbody button") == ["worker", "io-*", "main"]


def test_nothing_sticks_out_of_a_phones_screen(page, site):
    with page.resized(390, 800):
        for state in ({"baseline": minutes(0, 1), "search": "sort"},
                      {"baseline": minutes(0, 3), "tab": "top"},
                      {"incident": "20270115T081000Z-hot", "tab": "incident"}):
            page.visit(site.url, **state)
            assert page.run("""return [...document.querySelectorAll(".page *:not(.segments *)")]
                .filter(part => part.checkVisibility() && part.getBoundingClientRect().right > 390)
                .map(part => part.outerHTML.slice(0, 80))""") == []
            assert page.bounds(".panel")["width"] > 340
            assert page.attribute(".top td", "scrollWidth") == \
                page.attribute(".top td", "clientWidth"), "a figure is cut short"


# All that a reader can see, with each canvas as a checksum.
VIEW = """
const sum = canvas => new Uint32Array(canvas.getContext("2d")
    .getImageData(0, 0, canvas.width, canvas.height).data.buffer)
    .reduce((hash, pixel) => (Math.imul(hash, 31) + pixel) | 0, 0);
const all = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
return {
    address: location.hash,
    text: document.querySelector(".page").innerText.split("\\n"),
    inputs: all("input, select").map(input => input.value),
    pressed: all("[aria-pressed=true], [aria-current=true]").map(chosen => chosen.textContent),
    bands: all(".band").map(band => band.className + band.style.cssText),
    canvases: all("canvas").map(sum),
};
"""
# Those that change no view, or that need the daemon, are left out.
BUTTONS = """
return [...document.querySelectorAll(arguments[0])].filter(button => button.checkVisibility() &&
    !button.disabled && !["Theme", "?", "Threads now", "Download"].includes(button.textContent));
"""
BUTTON_GROUPS = ["header", ".range-controls", ".range-controls", ".results", "aside", ".panel",
                 ".panel", ".overview"]


def take_random_step(page, rng):
    def click():
        buttons = page.run(BUTTONS, f"{rng.choice(BUTTON_GROUPS)} button")
        if buttons:
            rng.choice(buttons[:12]).click()

    def drag():
        page.drag(*(page.chart_place(rng.uniform(0.01, 0.99), rng.uniform(0.01, 0.99))
                    for _ in range(2)))

    def zoom():
        if page.text(".flame-status"):
            page.click_frame(rng.uniform(0.05, 0.95), rng.randint(1, 4))

    def type_in():
        box = rng.choice([".focus", ".ignore", ".flame-search"])
        text = rng.choice(["sort", "^re", "start", BACKSPACE])
        if page.texts(box) and page.attribute(box, "value") != [text]:
            page.run("document.querySelector(arguments[0]).select()", box)
            page.press(text, "" if box == ".flame-search" else ENTER)

    def pick_target():
        page.type_in("header select", "db" if page.state["target"] == "web" else "web")

    rng.choices([click, drag, zoom, type_in, pick_target], [12, 3, 3, 3, 1])[0]()


def view_of(page):
    page.run("document.activeElement.blur()")
    page.mouse((0, 0))
    page.settle()
    return page.run(VIEW)


def test_after_random_steps_reloading_and_back_give_the_same_views(page, site):
    seed = int(os.environ.get("STACKD_WALK_SEED", 1))
    steps = int(os.environ.get("STACKD_WALK_STEPS", 12))
    rng = random.Random(f"{seed} {type(page.browser).__name__}")
    page.may_fail_to_load = True  # a selection can be empty
    page.visit(site.url)
    views = [view_of(page)]
    for step in range(1, steps + 1):
        while (view := view_of(page))["address"] == views[-1]["address"]:
            assert view == views[-1], "the screen changed, and the address did not"
            take_random_step(page, rng)
        views.append(view)
        # Between reloads, whatever is kept outside the address has time to go stale.
        if step % 3 == 0:
            page.reload()
            assert view_of(page) == view, "reloading changed the view"
        # A browser keeps only 50 steps.
        if len(views) > 30 or step == steps:
            while len(views) > 1:
                views.pop()
                page.back()
                assert view_of(page) == views[-1], "Back did not undo one step"
