#!/usr/bin/python3
"""Profiles 2,000 processes, a 10,000-thread process and 500 forks a second, with 1,024 descriptors.

Fails if 0.1% of the weight is lost, whether it is marked so or simply missing. Run as root.
"""

import argparse
import time

from harness import Lab, assert_gapless, merge

PROCESSES, THREADS, FORK_RATE = 2000, 10000, 500


def report(name, windows, threads):
    """Returns the share of a target's time that is lost. `threads` is None if it varies."""
    assert_gapless(windows)
    cpu, offcpu = merge(windows, "cpu"), merge(windows, "offcpu")
    period = 1e6 / windows[0].metadata["frequency"]
    total, lost = cpu.total * period + offcpu.total, cpu.lost * period + offcpu.lost
    expected = threads * sum(window.microseconds for window in windows) if threads else total
    share = (lost + abs(expected - total)) / expected
    print(f"{name:10} {total / 1e6:12.1f} s of {expected / 1e6:12.1f} s, {share:.4%} lost, "
          f"{offcpu.whole().total / offcpu.total:.3%} whole")
    return share


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interval", type=int, default=10, help="seconds")
    parser.add_argument("--windows", type=int, default=3)
    options = parser.parse_args()
    with Lab() as lab:
        forker = lab.workload("lives", "forks", FORK_RATE)
        targets = {"processes": {"pid": lab.workload("lives", "processes", PROCESSES).pid},
                   "threads": {"pid": lab.workload("lives", "threads", THREADS).pid},
                   "forks": {"pid": forker.pid}}
        forker.send(10 ** 9)
        launched = time.time()
        daemon = lab.daemon(targets, interval=options.interval,
                            wrapper=["prlimit", "--nofile=1024:1024"])
        daemon.set_niceness(0)
        ready, cpu = time.time(), daemon.cpu_seconds()
        windows = {name: daemon.wait_windows(name, options.windows, ready) for name in targets}
        print(f"ready after {ready - launched:.1f} s; then "
              f"{(daemon.cpu_seconds() - cpu) / (time.time() - ready):.1%} of a core, "
              f"peak RSS {int(daemon.status('VmHWM')[0]) / 1024:.0f} MiB")
        shares = [report(name, windows[name], threads) for name, threads in
                  [("processes", PROCESSES), ("threads", THREADS), ("forks", None)]]
        assert len(windows["processes"][-1].pids) == PROCESSES
        assert max(shares) < 0.001


if __name__ == "__main__":
    main()
