#!/usr/bin/python3
"""Usage: thread_dumps.py BUILD_DIR [ROUNDS]

Dumps a process of 1,000 threads with stackctl and with pt-pmp. Prints how long each takes, and the
longest pause meanwhile of a thread in it that wakes each millisecond; then what triggers cost.
Needs root and the packages of `bootstrap check`.
"""
import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from statistics import median

if len(sys.argv) < 2:
    sys.exit(__doc__)
os.environ["STACKD_BUILD_DIR"] = sys.argv[1]
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, Process  # noqa: E402

ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 9
PARKED = 998
CONDITIONS = ["cpu > 900", "uninterruptible > 9", "waiting(absent) > 9", "deadlocks > 0"]


def longest_gap(crowd: Process) -> float:
    """In milliseconds, since the last call."""
    count = crowd.log.count("gap ")
    crowd.send("gap")
    return int(crowd.expect(r"^gap (\d+)\n", count + 1)[1]) / 1000


def measure(crowd: Process, action: Callable[[], object]) -> tuple[float, float]:
    longest_gap(crowd)
    start = time.monotonic()
    action()
    elapsed = time.monotonic() - start
    time.sleep(0.01)  # a pause is known only once the thread has woken from it
    return elapsed * 1000, longest_gap(crowd)


def compare_dumps(lab: Lab, crowd: Process) -> list[str]:
    def check(output: str) -> None:
        assert f" {PARKED} " in output and ",park," in output, output

    daemon = lab.daemon({"t": {"pid": crowd.pid}}, interval="1h")
    ways: dict[str, Callable[[], None]] = {
        "pt-pmp": lambda: check(
            lab.run("pt-pmp", "--pid", crowd.pid, env={"DEBUGINFOD_URLS": ""}).stdout),
        "`stackctl threads TARGET`": lambda: check(
            lab.stackctl("threads", "t", "--format=pmp", daemon=daemon).stdout),
        "`stackctl threads -p PID`": lambda: check(
            lab.stackctl("threads", "-p", crowd.pid, "--format=pmp").stdout),
    }
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, dump in ways.items():
            elapsed, gap = measure(crowd, dump)
            _, usual_gap = measure(crowd, partial(time.sleep, elapsed / 1000))
            runs[name].append((elapsed, gap, usual_gap))
    daemon.stop()

    lines = ["| tool | time | times faster | longest pause | untouched for as long |",
             "|---|--:|--:|--:|--:|"]
    peer = median(run[0] for run in runs["pt-pmp"])
    for name, results in runs.items():
        elapsed, gap, usual_gap = map(median, zip(*results))
        lines.append(f"| {name} | {elapsed:,.0f} ms | {peer / elapsed:.1f} | {gap:,.1f} ms "
                     f"| {usual_gap:.1f} ms |")
    return lines


def trigger_costs(lab: Lab, crowd: Process) -> list[str]:
    lines = ["| condition | the daemon's share of one core |", "|---|--:|"]
    for when in CONDITIONS:
        daemon = lab.daemon({"t": {"pid": crowd.pid}}, {"trigger x": {"target": "t", "when": when}},
                            interval="1h")
        time.sleep(1.5)
        used = daemon.cpu_seconds()
        time.sleep(ROUNDS + 1)
        lines.append(f"| `{when}` | {(daemon.cpu_seconds() - used) / (ROUNDS + 1):.2%} |")
        daemon.stop()
    return lines


def main() -> None:
    with redirect_stdout(StringIO()), Lab() as lab:
        crowd = lab.workload("trouble", "heart 1", f"park {PARKED}")
        lines = [*compare_dumps(lab, crowd), "", *trigger_costs(lab, crowd)]
    print(*lines, sep="\n")


main()
