#!/usr/bin/python3
"""Usage: cost.py [ROW...], or `make bench`

Measures what stackd costs, taking turns with its peers on the same workload. Rows: sample, switch,
defaults, start, idle, growth. Prints medians with their ranges.
Needs root, a quiet machine, the packages of `bootstrap check`, linux-perf and libbpf-tools.
"""
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from shutil import rmtree

from meters import (Cost, bpf_timing, cost_of, cpu_of_children, empty_hooks, megabytes_of, say,
                    spread, wake_ups_of)
from harness import Daemon, Lab, Process, Profile, java, merge, servers
from switch_cost import switch

ROUNDS = 3


def watch(lab: Lab, daemon: Daemon, seconds: float) -> tuple[Cost, Profile]:
    """One window in the steady state, through to its files, and its on-CPU stacks."""
    lab.stackctl("flush", daemon=daemon)
    with bpf_timing():
        before = cost_of(daemon)
        time.sleep(seconds)
        lab.stackctl("flush", daemon=daemon)
        cost = cost_of(daemon) - before
    profile = merge(daemon.windows("t")[-1:], "cpu")
    assert profile.whole().total >= 0.99 * profile.total > 0, "dropping work is no speed-up"
    return cost, profile


def settle(daemon: Daemon) -> None:
    time.sleep(1)
    daemon.wait_ready()
    daemon.wait_for(lambda: daemon.children() == daemon.runtime_workers(),
                    "the binaries to be read")


def warm_daemon(lab: Lab, target: Process, **keys: object) -> Daemon:
    """One that has read all debug information. Its windows end only when they are flushed."""
    daemon: Daemon = lab.daemon({"t": {"pid": target.pid} | keys}, interval="1d",
                                cache_dir=lab.dir / "cache")
    settle(daemon)
    return daemon


def perf_microseconds(lab: Lab, server: Process, seconds: float, *mode: str) -> float:
    """Record and script. What perf's sampling costs inside the kernel is not counted."""
    data, text = lab.dir / "perf.data", lab.dir / "perf.txt"
    data.unlink(missing_ok=True)
    cpu = cpu_of_children(lambda: lab.run("perf", "record", "-N", "-e", "cpu-clock", "-F", 997,
                                          *mode, "-p", server.pid, "-o", data, "sleep", seconds))
    with text.open("w") as output:
        cpu += cpu_of_children(lambda: subprocess.run(
            ["perf", "script", "--no-inline", "-i", data], stdout=output,
            stderr=subprocess.DEVNULL, check=True))
    return 1e6 * cpu / text.read_text(errors="replace").count("cpu-clock")


def sample(lab: Lab) -> None:
    seconds = 8
    server = servers.busy_mariadb(lab)
    costs: list[Cost] = []
    peers: dict[str, list[float]] = {"--call-graph dwarf": [], "-g": []}
    for _ in range(ROUNDS):
        daemon = warm_daemon(lab, server, frequency=997, profiles="cpu")
        cost, profile = watch(lab, daemon, seconds)
        costs.append(Cost(1e6 * cost.kernel / profile.total, 1e6 * cost.user / profile.total))
        daemon.stop()
        for mode, results in peers.items():
            results.append(perf_microseconds(lab, server, seconds, *mode.split()))
    say(f"µs per sample: stackd {spread([cost.total for cost in costs])}, "
        f"of it in BPF {spread([cost.kernel for cost in costs])}")
    for mode, results in peers.items():
        ratios = [cost.total / peer for cost, peer in zip(costs, results)]
        say(f"  perf {mode}: {spread(results)}; ratio {spread(ratios)}")


def percent_of(target: Process, measure: Callable[[], Cost]) -> Cost:
    before = target.cpu_seconds()
    cost = measure()
    used = target.cpu_seconds() - before
    return Cost(100 * cost.kernel / used, 100 * cost.user / used)


def floor_cost(lab: Lab) -> Cost:
    floor = empty_hooks(lab)
    with bpf_timing():
        time.sleep(3)
        cost = Cost(cost_of(floor).kernel, 0)
    floor.kill()
    return cost


def cost_at_defaults(lab: Lab, name: str, target: Process) -> None:
    """Windows here are a quarter of the default minute, which overstates the daemon's part."""
    daemon = warm_daemon(lab, target)
    costs = [percent_of(target, lambda: watch(lab, daemon, 15)[0]) for _ in range(ROUNDS)]
    megabytes = megabytes_of(daemon)
    daemon.stop()
    floors = [percent_of(target, lambda: floor_cost(lab)).total for _ in range(ROUNDS)]
    say(f"% of {name}'s CPU at the defaults: {spread([cost.total for cost in costs])}, "
        f"of it in BPF {spread([cost.kernel for cost in costs])}; "
        f"empty programs {spread(floors)}; {megabytes:.1f} MB")


def defaults(_: Lab) -> None:
    for name, start in [("MariaDB", servers.busy_mariadb), ("Redis", servers.busy_redis),
                        ("javac", lambda lab: java.Jdk(lab).start_compiling(lab, 500))]:
        with Lab() as lab:
            cost_at_defaults(lab, name, start(lab))


def start(lab: Lab) -> None:
    """From exec to the first window's start, from when on its stacks are whole."""
    server = servers.mariadb(lab)
    daemon = warm_daemon(lab, server)
    daemon.stop()
    results: dict[str, list[float]] = {"cold": [], "cached": []}
    for _ in range(4 * ROUNDS - 1):
        rmtree(daemon.cache_dir)
        for times in results.values():
            began = time.time()
            daemon.start()
            settle(daemon)
            daemon.stop()
            first = daemon.windows("t", began)[0]
            assert first["offcpu"].whole().total == first["offcpu"].total > 0
            times.append(1000 * (first.start - began))
    say("ms to the first whole stack: " +
        ", ".join(f"{name} {spread(times)}" for name, times in results.items()))


def idle(lab: Lab) -> None:
    seconds = 60
    daemon = lab.daemon({"t": {"comm": "no-such-server"}}, interval="60s")
    time.sleep(1)
    with bpf_timing():
        before, wake_ups = cost_of(daemon), wake_ups_of(daemon)
        time.sleep(seconds)
        cost = cost_of(daemon) - before
    say(f"idle: {100 * cost.total / seconds:.4f}% of a core, and "
        f"{wake_ups_of(daemon) - wake_ups} wake-ups for a minute's one window")


def growth(_: Lab) -> None:
    base = {"processes": 10, "threads": 10, "stacks": 200, "depth": 20}
    for grown in [None, *base]:
        with Lab() as lab:
            sizes = [size * 10 if name == grown else size for name, size in base.items()]
            daemon = warm_daemon(lab, lab.workload("crowd", *sizes), frequency=997)
            cost = statistics.median(watch(lab, daemon, 2)[0].total for _ in range(ROUNDS))
            say(f"{f'10 times the {grown}' if grown else base}: {1000 * cost:.1f} ms a 2 s window, "
                f"{megabytes_of(daemon):.1f} MB")


ROWS = {row.__name__: row for row in [sample, switch, defaults, start, idle, growth]}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(ROWS):
        sys.exit(__doc__)
    for row in sys.argv[1:] or ROWS:
        with redirect_stdout(StringIO()), Lab() as scratch:  # a Lab prints its daemons' logs
            ROWS[row](scratch)
