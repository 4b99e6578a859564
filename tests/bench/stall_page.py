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

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, read_windows, stories  # noqa: E402
from harness.browser import Chromium  # noqa: E402
from harness.page import Page  # noqa: E402
from harness.web import Site, write_config  # noqa: E402

DAY = 24 * 60
STALL_AGE = 600  # minutes before the newest window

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


def seconds_until(page, selector):
    return page.driver.execute_async_script(AWAIT, selector) / 1000


def time_timeline(page, url):
    page.open(url)
    return seconds_until(page, ".band.selection")


def measure(page, recording, minutes):
    with Lab() as lab:
        shutil.copytree(recording, lab.dir / "recording")
        multiply(lab.dir / "recording", lab.dir / "output" / "mysql", minutes)
        site = Site(lab, write_config(lab))
        first = time_timeline(page, site.url)
        later = statistics.median(time_timeline(page, site.url) for _ in range(5))
        findings = seconds_until(page, ".finding-list button")
        page.click_on(".finding-list button")
        page.click("Cause")
        assert "Item_func_sleep" in page.text(".culprit"), page.text(".page")
        page.open(f"{site.url}#heat=cpu")
        heat = seconds_until(page, ".timeline[aria-busy=false] .band")
        print(f"{minutes:,} windows: the timeline shows in {first:.2f} s as the server starts, and "
              f"later in {later:.2f} s; the findings in {findings:.2f} s; a day's heat map in "
              f"{heat:.2f} s", flush=True)


def main():
    with Lab() as lab:
        recording = Path(sys.argv[1]) if sys.argv[1:] else lab.dir / "recording"
        if not recording.exists():
            record(recording)
        browser = Chromium(lab.dir)
        lab.callback(browser.close)
        for minutes in (DAY, 7 * DAY):
            measure(Page(browser), recording, minutes)


if __name__ == "__main__":
    main()
