#!/usr/bin/python3
"""Times a flame graph of 200,000 frames, and one of 2,000, in headless Chromium.

That draws without a GPU. A page's CPU time is that of its main thread, which is what makes it feel
smooth or not."""

import random
import statistics
import sys
from pathlib import Path

from made_up_stacks import distinct_stacks

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab  # noqa: E402
from harness.browser import Chromium  # noqa: E402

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


def main():
    with Lab() as lab:
        browser = Chromium(lab.dir)
        lab.callback(browser.close)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for frames in (2_000, 200_000):
            time_flame_graph(lab, browser, frames)


if __name__ == "__main__":
    main()
