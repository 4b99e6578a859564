#!/usr/bin/python3
"""Times the pages in headless Chromium, which draws without a GPU.

First a flame graph of 200,000 frames, with one of 2,000 beside it. Then `stackctl serve` with a
week of one-minute windows, with an hour of them beside it. A page's CPU time is that of its main
thread, which is what makes it feel smooth or not."""

import os
import random
import statistics
import sys
import time
from pathlib import Path

from made_up_stacks import distinct_stacks

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab  # noqa: E402
from harness.browser import Chromium  # noqa: E402
from harness.web import Site, write_config  # noqa: E402
from harness.window import write_window  # noqa: E402

START = 1_800_000_000
FRAMES_PER_STACK = 2.5  # of those that it shares with no earlier stack

# Reading a pixel back makes the browser finish drawing.
TIME_ACTION = """
const canvas = document.querySelector(".flame-plot canvas");
const search = document.querySelector(".flame-search");
const box = canvas.getBoundingClientRect();
const round = arguments[0];
const mouse = (type, depth) => canvas.dispatchEvent(new MouseEvent(type, {
    clientX: box.left + box.width * (round + 0.5) / 10, clientY: box.bottom - 18 * depth - 9}));
const key = name => document.body.dispatchEvent(
    new KeyboardEvent("keydown", {key: name, bubbles: true}));
ACTION;
canvas.getContext("2d").getImageData(0, 0, 1, 1);
"""
AWAIT_GRAPH = """
const poll = () => document.querySelector(".flame-status").textContent
    ? arguments[0]() : setTimeout(poll, 10);
poll();
"""
ACTIONS = {
    "hover": "mouse('mousemove', 18)",
    "zoom": "mouse('click', 16 + round % 3)",
    "reset": "key('Escape')",
    "search": "search.value = `lock.*${round}`; search.dispatchEvent(new Event('input'))",
    "reverse": "key('Escape'); key('r')",
}


def folded(stacks):
    rng = random.Random(1)
    return "".join(f"{stack} {rng.randint(1, 20)}\n" for stack in stacks)


def page_cpu(browser):
    """Milliseconds so far."""
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def time_action(browser, action, number):
    before = page_cpu(browser)
    browser.run(TIME_ACTION.replace("ACTION", action), number)
    return page_cpu(browser) - before


def server_cpu(site):
    """Milliseconds so far, with those of threads that have ended."""
    fields = Path(f"/proc/{site.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) * 1000 / os.sysconf("SC_CLK_TCK")


def time_flame_graph(lab, browser, frames):
    stacks = distinct_stacks(random.Random(1), int(frames / FRAMES_PER_STACK))
    lab.stackctl("flame", "-", "-o", "page.html", input=folded(stacks))
    browser.open((lab.dir / "page.html").as_uri())
    load = page_cpu(browser)
    count = browser.run("return JSON.parse(document.getElementById('flame-data').textContent)"
                        ".nodes.depth.length")
    print(f"{count:,} frames: loads in {load:.0f} ms of CPU; then")
    for name, action in ACTIONS.items():
        times = [time_action(browser, action, number) for number in range(10)]
        print(f"  {name:8} median {statistics.median(times):6.1f} ms, worst {max(times):6.1f} ms")


def write_windows(folder, count):
    """Each has MariaDB's amount of metadata. Only the newest, which the page draws, have stacks."""
    rng = random.Random(1)
    stacks = folded(distinct_stacks(rng, 3000))
    modules = [{"name": f"lib{i}.so", "path": f"/usr/lib/x86_64-linux-gnu/lib{i}.so",
                "build_id": f"{i:040x}"} for i in range(20)]
    for minute in range(count):
        write_window(folder, START + 60 * minute,
                     details={"modules": modules, "processes": [{"pid": 1, "rss_bytes": 1 << 30}]},
                     cpu=stacks if minute >= count - 15 else f"db;db;main {rng.randint(1, 9999)}\n",
                     offcpu="db;db;main;[sleep] 600000000\n")


def time_opening(browser, site, cpu_before):
    browser.open("about:blank")
    start = time.monotonic()
    browser.driver.get(site.url)
    browser.driver.execute_async_script(AWAIT_GRAPH)
    return time.monotonic() - start, server_cpu(site) - cpu_before, page_cpu(browser)


def time_site(browser, windows):
    with Lab() as lab:
        write_windows(lab.dir / "output" / "db", windows)
        site = Site(lab, write_config(lab))
        first = time_opening(browser, site, 0)
        later = sorted(time_opening(browser, site, server_cpu(site)) for _ in range(5))[2]
        print(f"{windows:,} windows: the timeline and the flame graph show")
        for when, (wall, server, page) in (("as the server starts", first), ("later", later)):
            print(f"  {when:20} in {wall:5.2f} s; "
                  f"CPU: server {server:4.0f} ms, page {page:4.0f} ms")


def main():
    with Lab() as lab:
        browser = Chromium(lab.dir)
        lab.callback(browser.close)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for frames in (2_000, 200_000):
            time_flame_graph(lab, browser, frames)
        for windows in (60, 7 * 24 * 60):
            time_site(browser, windows)


if __name__ == "__main__":
    main()
