#!/usr/bin/python3
"""Times what reads the seconds of a week of one-minute windows: the timeline's steps, and `list`.

Every second has another weight in each kind and state. The files are in the page cache."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, build  # noqa: E402
from harness.web import Site, write_config  # noqa: E402
from harness.window import write_seconds_window  # noqa: E402

START = 1_800_000_000
WEEK = 7 * 24 * 60
TIMELINES = {
    "a day by the second, one series": {"last": "1d", "step": "1s", "series": "cpu"},
    "a day by the second, all series": {"last": "1d", "step": "1s"},
    "a week in 2,000 steps, with peaks": {"step": "auto", "peak": 1},
}


def write_week(folder):
    rng = random.Random(1)

    def weights(most):
        return [rng.randrange(most) for _ in range(60)]

    for minute in range(WEEK):
        waits = {f"db;t;f;[{state}]": weights(10**7)
                 for state in ("sleep", "uninterruptible", "runqueue")}
        write_seconds_window(folder, START + 60 * minute, cpu={"db;t;f": weights(400)},
                             offcpu=waits, wakers={"db;t;f;[sleep];--;[interrupt]": weights(10**7)})


def time_request(site, parameters):
    """Milliseconds of the server's CPU and of the clock, and the reply's kilobytes."""
    cpu, start = site.process.cpu_seconds(), time.monotonic()
    reply = site.request("/api/targets/db/timeline", **parameters)
    wall = time.monotonic() - start
    assert json.loads(reply.body)["steps"]["spread"] == []
    return 1000 * (site.process.cpu_seconds() - cpu), 1000 * wall, len(reply.body) / 1000


def time_timelines(lab):
    site = Site(lab, write_config(lab))
    site.json("/api/targets/db/timeline", step="auto")
    print(f"reading the week: {site.process.cpu_seconds():.2f} s of CPU")
    for name, parameters in TIMELINES.items():
        rounds = [time_request(site, parameters) for _ in range(5)]
        cpu, wall, size = map(statistics.median, zip(*rounds))
        print(f"{name}: {cpu:.0f} ms of CPU, {wall:.0f} by the clock, {size:,.0f} kB")
    print(f"the server peaks at {int(site.process.status('VmHWM')[0]) >> 10} MiB")


def time_list(folder, *options):
    command = subprocess.Popen([build.STACKCTL, "list", "--exact", folder, *options],
                               stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {usage.ru_maxrss >> 10} MiB"


def main():
    with Lab() as lab:
        folder = lab.dir / "output/db"
        write_week(folder)
        time_timelines(lab)
        print(f"list, a day: {time_list(folder, '--until', f'@{START + 86400}')}")
        print(f"list, a week: {time_list(folder)}")


if __name__ == "__main__":
    main()
