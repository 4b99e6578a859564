"""Who ends each wait. That wakers add up to blocked time is checked for every window read."""

import os
import re
from types import SimpleNamespace

import pytest

from harness import HOOKS, Lab, merge
from harness.profile import Profile

SECOND = 1_000_000


def pair(lab, name):
    fifo = lab.dir / name
    os.mkfifo(fifo)
    return [lab.workload("wakers", end, fifo).pid for end in ("read", "write")]


@pytest.fixture(scope="module")
def runs():
    with Lab() as lab:
        threads = lab.workload("wakers", "threads").pid
        (reader, writer), (lonely, _), bare = pair(lab, "a"), pair(lab, "b"), pair(lab, "c")
        targets = {"threads": {"pid": threads}, "reader": {"pid": reader},
                   "writer": {"pid": writer}, "lonely": {"pid": lonely},
                   "bare": {"pid": ", ".join(map(str, bare)), "kernel_stacks": "no",
                            "threads": "none", "processes": "pid"}}
        daemons = {hook: lab.daemon(targets, env=env) for hook, env in HOOKS.items()}
        for daemon in daemons.values():
            daemon.collect("threads", "wakers", 1, "hear_deep", ..., "descend", "ring", ...,
                           "start_thread")
        settled = {hook: len(daemon.windows("threads")) + 1 for hook, daemon in daemons.items()}
        for hook, daemon in daemons.items():
            daemon.wait_windows("threads", settled[hook] + 3, since=0)
            daemon.stop()
        return {hook: SimpleNamespace(bare_pids=bare, **{
            name: merge(daemon.windows(name)[settled[hook]:], "wakers") for name in targets})
            for hook, daemon in daemons.items()}


@pytest.fixture(params=HOOKS)
def run(runs, request):
    return runs[request.param]


def wakers_of(profile, *path):
    """The second halves of the sleeps at `path` that have ended. A page fault there is none."""
    wakers = Profile()
    for stack, weight in profile.having(*path, ..., "[sleep]", "--").stacks.items():
        wakers.stacks[stack[stack.index("--") + 1:]] += weight
    ended = wakers.without("[still waiting]")
    known = ended.where(lambda stack: stack != ("[unknown]",))  # some hosts hide a rare event
    assert known.total > 0.8 * ended.total > 0, ended
    return known


def test_the_waker_has_its_whole_stack_from_the_inside_out(run):
    assert wakers_of(run.threads, "hear_left").share(
        "try_to_wake_up_[k]", ..., "futex_wake_[k]", ..., "ring_left", "ring", "play",
        "start_thread", ..., "ringer", "wakers") == 1


def test_a_deep_waker_is_whole(run):
    assert wakers_of(run.threads, "hear_deep").share(
        *["descend"] * 300, "ring", "play", "start_thread", ..., "ringer", "wakers") > 0.95


def test_one_call_that_wakes_a_crowd_is_the_waker_of_all(run):
    assert wakers_of(run.threads, "stand_in_crowd", "epoll_wait").share(
        "call_crowd", "play", "start_thread", ..., "caller", "wakers") > 0.95


def test_a_packet_over_loopback_is_its_senders_doing(run):
    wakers = wakers_of(run.threads, "receive_byte")
    sender = wakers.having("send_byte", "play", ..., "sender", "wakers")
    assert sender.total > 0.5 * wakers.total
    # The kernel may leave the packet to ksoftirqd, and then the sender is not known.
    assert sender.total + wakers.having("[interrupt]").total == wakers.total


def test_a_timer_is_an_interrupt(run):
    wakers = wakers_of(run.threads, "wait_for_timer", "usleep")
    assert wakers.share("hrtimer_wakeup_[k]", ..., "[interrupt]") == 1
    assert all(frame.endswith("_[k]") for frame in wakers.frames - {"[interrupt]"})


def test_no_timer_or_disk_blames_the_thread_that_it_interrupted(run):
    assert run.threads.having("wait_for_disk")
    assert not run.threads.having("--", ..., "be_interrupted", "play").without("stay_on_first_cpu")


def test_a_waker_in_another_target_is_whole(run):
    assert wakers_of(run.reader, "receive_byte").share(
        "send_byte", "main", ..., "_start", "write", "write") == 1


def test_a_waker_in_no_target_has_kernel_frames_and_a_name(run):
    wakers = wakers_of(run.lonely, "receive_byte")
    assert wakers.share(re.compile(r".*pipe_write_\[k\]"), ..., "write") == 1
    assert all(frame.endswith("_[k]") for stack in wakers.stacks for frame in stack[:-1])


def test_a_wait_that_is_open_has_no_waker_yet(run):
    main = run.threads.having("main", "pause")
    assert main.share("[sleep]", "--", "[still waiting]") == 1
    assert main.total > 2 * SECOND


def test_the_waker_follows_the_settings_for_frames(run):
    writer = f"write/{run.bare_pids[1]}"
    assert wakers_of(run.bare, "receive_byte").share("main", ..., "_start", writer) == 1
    assert wakers_of(run.bare, "usleep").stacks.keys() == {("[interrupt]",)}
    assert not any(frame.endswith("_[k]") for frame in run.bare.frames)
