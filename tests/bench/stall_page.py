#!/usr/bin/python3
"""Usage: stall_page.py [FOLDER]

Times the page of `stackctl serve` on a day and on a week of MariaDB with one stall of 3 s, and
checks that two clicks lead to the culprit's stack.

The windows are real: two quiet minutes are repeated around one with the stall. Recording them needs
root and four minutes. They are kept in FOLDER, if one is given, and taken from there the next time.
"""

import gzip
import json
import shutil
import statistics
import sys
import time
import zlib
from datetime import datetime, timezone
from pathlib import Path

from page_speed import page_cpu

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, read_windows, stories  # noqa: E402
from harness.browser import Chromium  # noqa: E402
from harness.page import Page  # noqa: E402
from harness.web import Site, write_config  # noqa: E402

DAY = 24 * 60
STALL_AGE = 600  # minutes before the newest window
CULPRIT = "Item_func_sleep"
ROUNDS = 3
TIMELINE, FINDINGS, HEAT_MAP = ".band", ".finding-list button", ".timeline[aria-busy=false] .band"

# Gives the page's own clock, which starts as it is opened.
AWAIT = """
const [selector, done] = arguments;
const check = () => document.querySelector(selector) ? done(performance.now()) : setTimeout(check);
check();
"""


def record(folder):
    with Lab() as lab:
        story = stories.long_transaction(lab)
        daemon = lab.daemon({"mysql": {"pid": story.server.pid}}, interval="1m")
        first, = daemon.wait_windows("mysql", 1)
        daemon.wait_windows("mysql", 1, since=first.end)
        time.sleep(20)
        story.disturb()
        folder.mkdir(parents=True)
        for window in daemon.wait_windows("mysql", 3, since=first.start):
            for path in window.path.parent.glob(f"{window.path.stem}.*"):
                shutil.copy(path, folder)


def copy_window(window, folder, shift):
    """`shift` is in seconds."""
    def moved(moment, form):
        return datetime.fromtimestamp(moment + shift, timezone.utc).strftime(form)

    old, stem = window.path.stem, moved(window.start, "%Y%m%dT%H%M%SZ")
    metadata = json.loads(window.path.read_text().replace(old, stem))
    for key, moment in (("start", window.start), ("end", window.end)):
        metadata[key] = moved(moment, "%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"
    (folder / f"{stem}.json").write_text(json.dumps(metadata))
    for path in window.path.parent.glob(f"{old}.*.folded*"):
        (folder / path.name.replace(old, stem)).hardlink_to(path)
    members = zlib.decompressobj(31)
    head = members.decompress(window.path.with_suffix(".seconds.gz").read_bytes()).split(b",", 3)
    head[2] = b"%d" % (int(head[2]) + shift)
    (folder / f"{stem}.seconds.gz").write_bytes(
        gzip.compress(b",".join(head), 1) + members.unused_data)


def multiply(recording, folder, minutes):
    *quiet, stall = read_windows(recording)
    folder.mkdir(parents=True)
    for age in range(minutes):
        window = stall if age == STALL_AGE else quiet[age % len(quiet)]
        copy_window(window, folder, 60 * (round((stall.start - window.start) / 60) - age))


def server_cpu(site):
    return 1000 * site.process.cpu_seconds()


def time_opening(page, site, selectors, fragment="", server_before=None):
    """For each selector, the milliseconds until it matches: in all, of the server's CPU, and of the
    CPU of the page's main thread."""
    before = server_cpu(site) if server_before is None else server_before
    page.open(site.url + fragment)
    times = [(page.driver.execute_async_script(AWAIT, selector), server_cpu(site) - before,
              page_cpu(page)) for selector in selectors]
    page.settle()
    return times


def report(what, rounds):
    wall, server, page = map(statistics.median, zip(*rounds))
    print(f"  {what:36} {wall:6.0f} ms; CPU: server {server:5.0f} ms, page {page:4.0f} ms",
          flush=True)


def click_to_culprit(page):
    summaries = page.attribute(".finding-list button", "title")
    rank = next(rank for rank, text in enumerate(summaries, 1) if CULPRIT in text)
    page.click_on(f".finding-list button:nth-child({rank})")
    page.click("Cause")
    assert CULPRIT in page.text(".culprit ol"), page.text(".page")
    print(f"  two clicks show {CULPRIT}, from finding {rank} of {len(summaries)}")


def measure(page, recording, minutes):
    with Lab() as lab:
        shutil.copytree(recording, lab.dir / "recording")
        multiply(lab.dir / "recording", lab.dir / "output" / "mysql", minutes)
        print(f"{minutes:,} windows")
        site = Site(lab, write_config(lab))
        stories.favoured(site.process)
        report("timeline, as the server starts", time_opening(page, site, [TIMELINE], "", 0))
        rounds = [time_opening(page, site, [TIMELINE, FINDINGS]) for _ in range(ROUNDS)]
        for what, times in zip(("timeline, later", "findings"), zip(*rounds)):
            report(what, times)
        click_to_culprit(page)
        report("a day's heat map",
               [time_opening(page, site, [HEAT_MAP], "#heat=cpu")[0] for _ in range(ROUNDS)])


def main():
    with Lab() as lab:
        recording = Path(sys.argv[1]) if sys.argv[1:] else lab.dir / "recording"
        if not recording.exists():
            record(recording)
        browser = Chromium(lab.dir)
        lab.callback(browser.close)
        stories.favoured(browser.process)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for minutes in (DAY, 7 * DAY):
            measure(Page(browser), recording, minutes)


if __name__ == "__main__":
    main()
