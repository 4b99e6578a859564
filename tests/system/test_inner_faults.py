"""Damaged binaries and caches, workers that die, and kernel maps that fill."""

import contextlib
import os
import re
import signal

import pytest

from harness import Lab, assert_gapless, host, merge, sampled
from harness.incident import thread_stacks

SPIN = ("_start", ..., "main", "outer", "inner")
NAMELESS = (re.compile(r"spin\+0x[0-9a-f]+"),) * 3


def profile_spinner(lab, spinner, **settings):
    daemon = lab.daemon({"t": {"pid": spinner.pid}}, frequency=1999, inlines="no", **settings)
    spinner.let_run(0.1)
    daemon.stop()
    return daemon


def test_a_corrupt_cache_is_rebuilt(lab):
    spinner = lab.workload("spin")
    cache = profile_spinner(lab, spinner, cache_dir=lab.dir / "cache").cache_dir
    entries = sorted(cache.iterdir())
    assert len(entries) >= 2
    for number, path in enumerate(entries):
        data = path.read_bytes()
        half = len(data) // 2
        path.write_bytes(data[:half] + (b"\xff" * (len(data) - half) if number % 2 else b""))
    daemon = profile_spinner(lab, spinner, cache_dir=cache)
    assert sampled(daemon.windows("t")).share(*SPIN) > 0.9
    assert daemon.log.count("corrupt") == 1


def test_a_library_cut_short_under_the_daemon_does_no_harm(lab):
    plugins = [lab.compile("plugin.c", name, "-shared", "-fPIC") for name in ("a.so", "b.so")]
    loader = lab.workload("loader", *plugins)
    daemon = lab.daemon({"t": {"pid": loader.pid}}, frequency=1999)
    loader.send()
    daemon.collect("t", "cpu", 1, "visit_first", ..., "work")
    before = daemon.profile("t").having("work").total
    loader.let_run(0.1)
    loader.kill()
    for plugin in plugins:
        plugin.write_bytes(b"")
    daemon.stop()
    assert daemon.profile("t").having("work").total > before


# The fail points, what the log must then say, and what is left of the stacks.
WORKER_FAULTS = {
    "crash-at-start": ("worker-start=abort", "spin: .*no names", ("[truncated]", "[spin]")),
    "crash-in-names": ("worker-names=abort", "spin: ", NAMELESS),
    "hang": ("worker-names=sleep:600000,worker-impatient=ETIME", "spin: ", NAMELESS),
    "no-fork": ("worker-spawn=EAGAIN", "cannot start a worker", ("[truncated]",)),
    "full-cache": ("cache-write=ENOSPC", "cannot write the cache", SPIN),
}


@pytest.fixture(scope="module")
def worker_faults():
    with Lab() as lab:
        targets = {"t": {"pid": lab.workload("spin").pid, "profiles": "cpu", "inlines": "no"}}
        yield {name: lab.daemon(targets, env={"STACKD_FAILPOINTS": points}, wait=False,
                                cache_dir=lab.dir / name)
               for name, (points, _, _) in WORKER_FAULTS.items()}


@pytest.mark.failpoints
@pytest.mark.parametrize("fault", WORKER_FAULTS)
def test_a_failing_worker_is_reported_and_sampling_goes_on(worker_faults, fault):
    _, message, path = WORKER_FAULTS[fault]
    daemon = worker_faults[fault]
    daemon.expect(message)
    daemon.collect("t", "cpu", 5, *path)
    assert_gapless(daemon.windows("t"))


@pytest.mark.failpoints
def test_a_binary_whose_worker_died_is_read_again(lab):
    points = "worker-start=sleep:300,retry-impatient=ETIME"
    daemon = lab.daemon({"t": {"pid": lab.workload("spin").pid, "inlines": "no"}}, wait=False,
                        env={"STACKD_FAILPOINTS": points}, cache_dir=lab.dir / "cache")

    def kill_workers():
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            for pid in daemon.children():
                os.kill(pid, signal.SIGKILL)
        return re.search("spin: .*no names", daemon.log)
    daemon.wait_for(kill_workers, "the loss of a worker")
    assert daemon.collect("t", "cpu", 5, *SPIN).having("[truncated]").total > 0


@pytest.mark.failpoints
@pytest.mark.parametrize("program", ["walk_threads", "on_tick"])
def test_a_snapshot_catches_running_threads_however_long_the_verifier_takes(lab, program):
    daemon = lab.daemon({"t": {"pid": lab.workload("spin").pid, "profiles": "offcpu"}},
                        env={"STACKD_FAILPOINTS": f"{program}=sleep:2000"}, interval="1d")
    assert thread_stacks(lab, "t", daemon=daemon).having("main", "outer").total == 1


@pytest.mark.failpoints
def test_sleepers_keep_their_time_if_the_verifier_rejects_their_walker(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits", "asleep").pid}},
                        env={"STACKD_FAILPOINTS": "walk_threads=EINVAL"})
    for window in daemon.wait_windows("t", 2):
        assert window["offcpu"].having("[truncated]").total == window["offcpu"].total >= 990_000
    assert daemon.log.count("will have no user frames") == 1


@pytest.mark.failpoints
def test_a_window_that_ends_early_waits_for_the_walker_of_sleepers(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits", "asleep").pid}},
                        env={"STACKD_FAILPOINTS": "walk_threads=sleep:3000"})
    daemon.stop()
    waits = daemon.profile("t", "offcpu")
    assert waits.whole().total == waits.total > 0


@pytest.mark.failpoints
def test_with_full_kernel_maps_written_plus_lost_is_all_the_time(lab):
    many, split = lab.workload("stacks", "many-stacks"), lab.workload("split")
    daemon = lab.daemon({"many": {"pid": many.pid, "offcpu_resolution": 0},
                         "split": {"pid": split.pid}}, frequency=4999,
                        env={"STACKD_FAILPOINTS": "buffer-small=ENOSPC,drain=sleep:100"})
    stolen = host.unsampled_seconds()
    ran = many.cpu_seconds()
    many.send("\n" * 1000)
    many.let_run(0.3)
    many.signal(signal.SIGSTOP)  # or it would skew the samples of whatever shares its CPU
    split.send(1.1)
    seconds = float(split.expect(r"took (.+)\n")[1])
    stolen = host.unsampled_seconds() - stolen
    daemon.stop()

    # The kernel's own CPU clock is the reference: the timer's interrupt ends naps this short.
    ran = many.cpu_seconds() - ran
    waits = daemon.profile("many", "offcpu")
    length = sum(window.microseconds for window in daemon.windows("many")) / 1e6
    assert waits.lost > 0 and merge(daemon.windows("split"), "cpu").lost > 0
    assert waits.total / 1e6 + ran == pytest.approx(length, abs=0.05 * length + stolen)
    assert daemon.profile("split").total / 4999 == pytest.approx(seconds,
                                                                 abs=0.05 * seconds + stolen)
