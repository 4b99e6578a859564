"""The way from hours of windows to a stall of three seconds, on stackctl serve's page."""

import random

import pytest

from harness import Lab
from harness.page import range_text
from harness.web import Site, write_config
from harness.window import write_seconds_window, write_window

START = 1_800_000_000  # 13:30 in the browsers
MINUTES = 360  # so many that two share a column of the heat map
STALL_MINUTE, STALL_SECONDS = 201, range(20, 23)
STALL = range_text(START + 60 * STALL_MINUTE + 20, START + 60 * STALL_MINUTE + 23)
ACROSS = (STALL_MINUTE + 0.5) / MINUTES

WORK = "db;worker;main;serve;query"
IDLE = "db;worker;main;serve;poll;[sleep]"
BLOCKED = "db;worker;main;serve;query;lock_row;pthread_cond_wait;[sleep]"
CULPRIT = "db;janitor;main;tidy;compact_table"


def write_minute(folder, minute, rng):
    """Eight workers share a core, until the janitor keeps them all waiting."""
    stall = STALL_SECONDS if minute == STALL_MINUTE else range(0)
    work = [0 if second in stall else rng.randint(95, 105) for second in range(60)]
    idle = [samples and 8_000_000 - 10_000 * samples for samples in work]
    write_seconds_window(
        folder, START + 60 * minute, cpu={WORK: work, CULPRIT: {stall: 20}},
        offcpu={IDLE: idle, BLOCKED: {stall: 8_000_000},
                f"{CULPRIT};fsync;[uninterruptible]": {stall: 800_000}},
        wakers={f"{IDLE};--;[interrupt]": idle,
                f"{BLOCKED};--;unlock_row;compact_table;tidy;main;janitor;db": {stall: 8_000_000},
                f"{CULPRIT};fsync;[uninterruptible];--;[interrupt]": {stall: 800_000}})


def write_light_minute(folder, minute, rng):
    """Six samples a second, and by chance now and then none. Minute 30 has the stall."""
    work = [sum(rng.random() < 0.06 for _ in range(100)) for _ in range(60)]
    work[rng.randrange(40, 60)] = 0
    if minute == 30:
        work[STALL_SECONDS.start:STALL_SECONDS.stop] = [0] * len(STALL_SECONDS)
    write_seconds_window(folder, START + 60 * minute, cpu={WORK: work})


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        rng = random.Random(1)
        for minute in range(MINUTES):
            write_minute(lab.dir / "output" / "db", minute, rng)
        for minute in range(60):
            write_light_minute(lab.dir / "output" / "light", minute, rng)
        for day in range(3):
            write_window(lab.dir / "output" / "old", START + 86400 * day, cpu=f"{WORK} 600\n")
        yield Site(lab, write_config(lab))


def strong_cells(page):
    """Where the heat map is nearer to a full colour than to none: across, and the second."""
    return page.run("""
        const canvas = document.querySelector(".timeline canvas"), width = canvas.width - 124;
        const {data} = canvas.getContext("2d").getImageData(124, 20, width, 120);
        const found = [];
        for (let at = 0; at < data.length; at += 4)
            if (Math.abs(data[at] - data[at + 2]) > 110)
                found.push([at / 4 % width / width, Math.floor(at / 4 / width / 2)]);
        return found""")


def test_the_culprits_stack_is_two_clicks_from_opening_the_page(page, site):
    page.visit(site.url)
    assert page.text(".finding-list button").startswith("Stall Fri, Jan 15, 16:51:20")
    page.click_on(".finding-list button")
    assert (page.state["range"], page.state["type"]) == (STALL, "wakers")
    assert page.text(".flame-status") == "all: 24 s"
    assert page.text(".flame-matched").startswith("Matched 100.00%")  # a frame of the waker's
    assert "janitor" in page.text(".banner.finding")
    page.click("Cause")
    page.reload()
    assert page.text(".culprit h2") == "janitor of db cause"
    assert "compact_table tidy main" in page.text(".culprit ol")
    assert "compact_table" in page.texts(".culprit mark")

    assert {"focus", "search"} < set(page.state)
    page.drag(page.chart_place(0.1), page.chart_place(0.11))
    assert set(page.state) == {"target", "type", "range"}


def test_only_the_stall_stands_out_of_the_heat_map_and_a_drag_selects_it(page, site):
    page.visit(site.url, tab="top")
    page.click("Heat map")
    cells = strong_cells(page)
    assert {second for _, second in cells} == set(STALL_SECONDS)
    assert all(abs(across - ACROSS) < 2 / MINUTES for across, _ in cells)

    page.mouse(page.chart_place(ACROSS, 21.5 / 60))
    page.wait_for_text(".timeline .tooltip", "16:51:21 – 16:51:22 CPU 0.2 cores")
    page.drag(page.chart_place(ACROSS, 19.5 / 60), page.chart_place(ACROSS, 22.5 / 60))
    assert page.text(".chip.selection") == "Fri, Jan 15, 16:51:19 – 16:51:23 · 4 seconds"
    assert "600 ms" in next(row for row in page.texts(".top tr") if row.endswith("compact_table"))


def test_under_a_light_load_the_heat_map_tells_a_stall_from_empty_seconds(page, site):
    page.visit(site.url, target="light", heat="cpu")
    cells = strong_cells(page)
    assert {second for _, second in cells} == set(STALL_SECONDS)
    assert all(abs(across - 30.5 / 60) < 1 / 60 for across, _ in cells)


def test_the_timeline_zooms_down_to_a_second(page, site):
    page.visit(site.url, tab="top")
    page.drag(page.chart_place(ACROSS), page.chart_place(ACROSS))
    assert page.text(".chip.selection").endswith("16:51 – 16:52 · 1 window")
    page.click("Zoom in")
    page.drag(page.chart_place(21.5 / 60), page.chart_place(21.5 / 60))
    assert page.text(".chip.selection").endswith("16:51:21 – 16:51:22 · 1 second")
    assert page.text(".top tbody tr").startswith("200 ms 100.00% 200 ms 100.00% compact_table")
    page.click("Zoom in")
    assert page.state["span"] == page.state["range"]


def test_a_heat_map_keeps_to_a_day_and_says_which_windows_have_no_seconds(page, site):
    page.visit(site.url, target="old", heat="cpu")
    assert page.state["span"] == "24h" and "All" not in page.texts(".range-controls button")
    page.mouse(page.chart_place(0.999, 0.5))
    page.wait_for_text(".timeline .tooltip", "0.1 cores The mean of a window that has no seconds")
