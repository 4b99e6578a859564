"""Shares and totals, against what the workloads are known to have done."""

import time
from types import SimpleNamespace

import pytest

from harness import HOOKS, Lab, assert_gapless, host, merge, sampled

pytestmark = pytest.mark.statistical

STEADY = ["spinner", "nap-50ms", "asleep", "sharer-a", "sharer-b"]
# The scheduler bills each wake-up some microseconds from before the thread runs. At thousands a
# second that can exceed chance, and is then [lost], so these have a target of their own.
RESTLESS = ["nap-200us", "hopper"]
ALTERNATORS = ["alternate-1ms", "alternate-4ms"]
QUANTUM = 1e6 / 99  # the default offcpu_resolution, which lies between 4 ms and 12 ms
SPLIT_SECONDS = {4999: 1.3, 3001: 1.8, 499: 1.0}  # by frequency


@pytest.fixture(scope="module")
def splits():
    """Three targets with different frequencies, in one daemon."""
    with Lab() as lab:
        programs = {hz: lab.workload("split") for hz in SPLIT_SECONDS}
        daemon = lab.daemon({f"at-{hz}": {"pid": program.pid, "frequency": hz}
                             for hz, program in programs.items()}, profiles="cpu")
        stolen = host.unsampled_seconds()
        for hz, program in programs.items():
            program.send(SPLIT_SECONDS[hz])
        seconds = {hz: float(program.expect(r"took (.+)\n")[1]) for hz, program in programs.items()}
        stolen = host.unsampled_seconds() - stolen
        daemon.stop()
        return {hz: SimpleNamespace(cpu=sampled(daemon.windows(f"at-{hz}")), seconds=seconds[hz],
                                    stolen=stolen) for hz in programs}


@pytest.mark.parametrize("hz", [4999, 3001])
def test_time_split_60_30_10_is_reported_so(splits, hz):
    cpu = splits[hz].cpu
    shares = [cpu.share("_start", ..., "main", "divide", caller, "work")
              for caller in ("sixty", "thirty", "ten")]
    assert shares == pytest.approx([0.6, 0.3, 0.1], abs=0.03)
    assert cpu.having("work").total == cpu.having("_start", ..., "divide", ..., "work").total


@pytest.mark.parametrize("hz", SPLIT_SECONDS)
def test_samples_are_frequency_times_cpu_time(splits, hz):
    run = splits[hz]
    assert run.cpu.total / hz == pytest.approx(run.seconds, abs=0.05 * run.seconds + run.stolen)


def test_a_thread_that_the_timer_wakes_is_sampled_too(lab):
    """A timer with even gaps sees almost none of it."""
    follower = lab.workload("waits", "follower")
    daemon = lab.daemon({"t": {"pid": follower.pid}}, frequency=4999, profiles="cpu")
    ran = follower.cpu_seconds()
    follower.let_run(0.3)
    ran = follower.cpu_seconds() - ran
    daemon.stop()
    assert daemon.profile("t").total / 4999 > 0.5 * ran


@pytest.fixture(scope="module")
def runs():
    """Ten windows of the same threads, from one daemon for each way to catch a wait."""
    with Lab() as lab:
        targets = {"threads": {"pid": lab.workload("waits", *STEADY).pid, "frequency": 4999},
                   "restless": {"pid": lab.workload("waits", *RESTLESS).pid, "frequency": 4999}}
        daemons = {hook: lab.daemon(targets, env=env) for hook, env in HOOKS.items()}
        readings = [host.unsampled_seconds()]
        start = daemons["switch"].wait_windows("threads")[0].start
        for count in range(1, 11):
            daemons["switch"].wait_windows("threads", count, since=start)
            readings.append(host.unsampled_seconds())
        # In the worst window. Each is read a moment after it ends, so it spans two readings.
        stolen = max(after - before for before, after in zip(readings, readings[2:]))

        def gather(daemon):
            return SimpleNamespace(windows=daemon.wait_windows("threads", 10, since=start),
                                   restless=daemon.wait_windows("restless", 10, since=start),
                                   stolen=stolen * 1e6,
                                   all_stolen=(readings[-1] - readings[0]) * 1e6)
        return {hook: gather(daemon) for hook, daemon in daemons.items()}


@pytest.fixture(params=HOOKS)
def run(runs, request):
    return runs[request.param]


def accounted(window, thread):
    on_cpu = window["cpu"].thread(thread).total * 1e6 / window.metadata["frequency"]
    return round(on_cpu) + window["offcpu"].thread(thread).total


def windows_of(run, thread):
    return run.restless if thread in RESTLESS else run.windows


@pytest.mark.parametrize("thread", STEADY + RESTLESS)
def test_on_and_off_cpu_time_fill_each_window(run, thread):
    totals = [accounted(window, thread) for window in windows_of(run, thread)]
    assert totals == pytest.approx([window.microseconds for window in run.windows],
                                   abs=0.03e6 + run.stolen)


def test_two_spinners_on_one_cpu_queue_half_the_time(run):
    offcpu = merge(run.windows, "offcpu")
    queued = sum(offcpu.thread(name).having("share_cpu", ..., "[runqueue]").total
                 for name in ("sharer-a", "sharer-b"))
    span = sum(window.microseconds for window in run.windows)
    assert queued >= 0.97 * span - run.all_stolen


def test_ten_windows_lose_nothing_and_count_nothing_twice(run):
    assert_gapless(run.windows)
    assert_gapless(run.restless)
    assert sampled(run.windows).lost == 0
    assert merge(run.windows + run.restless, "offcpu").lost == 0
    span = sum(window.microseconds for window in run.windows)
    asleep = sum(accounted(window, "asleep") for window in run.windows)
    assert asleep == pytest.approx(span, abs=1000)
    for thread in STEADY + RESTLESS:
        total = sum(accounted(window, thread) for window in windows_of(run, thread))
        assert total == pytest.approx(span, abs=0.02 * span + run.all_stolen), thread


@pytest.fixture(scope="module")
def alternations():
    """Apart from the fast timers above, which would lengthen these naps."""
    with Lab() as lab:
        targets = {"t": {"pid": lab.workload("waits", *ALTERNATORS * 8).pid}}
        started, held = time.monotonic(), host.unsampled_seconds()
        daemons = {hook: lab.daemon(targets, env=env) for hook, env in HOOKS.items()}
        asleep = {(hook, name): daemon.collect("t", "offcpu", 5000 * QUANTUM, name, ..., "[sleep]")
                  .thread(name).having("[sleep]")
                  for hook, daemon in daemons.items() for name in ALTERNATORS}
        return asleep, (host.unsampled_seconds() - held) / (time.monotonic() - started)


@pytest.mark.parametrize("hook", HOOKS)
@pytest.mark.parametrize("thread", ALTERNATORS)
def test_alternating_waits_show_25_75(alternations, hook, thread):
    asleep, held_share = alternations
    shares = [asleep[hook, thread].share("alternate", site) for site in ("short_wait", "long_wait")]
    # Late timers lengthen both waits alike, which draws the shares towards a half.
    assert shares == pytest.approx([0.25, 0.75], abs=0.05 + 0.25 * held_share)
