"""A runtime that is added through the two tables alone: see tests/toy."""

import pytest

from harness import Lab

pytestmark = pytest.mark.failpoints

CALLS = ("main", "first_[j]", "second_[j]", "extension", "third_[j]", "fourth_[j]")
TARGETS = {"spin": CALLS, "sleep": (*CALLS, "nap", "pause")}


@pytest.fixture(scope="module")
def toys():
    with Lab() as lab:
        pids = {mode: lab.workload("toy", mode).pid for mode in TARGETS}
        yield lab, lab.daemon({mode: {"pid": pid} for mode, pid in pids.items()}, frequency=499)


@pytest.mark.parametrize("target, kind", [("spin", "cpu"), ("sleep", "offcpu")])
def test_its_frames_replace_its_loop_between_native_ones(toys, target, kind):
    _, daemon = toys
    daemon.collect(target, kind, 1, *TARGETS[target])
    [window] = daemon.wait_windows(target)
    assert window[kind].whole().having("_start", ..., *TARGETS[target]).total == window[kind].total
    assert window[kind].total > 0 and "interpret" not in window[kind].frames


@pytest.mark.parametrize("target", TARGETS)
def test_a_thread_dump_has_them(toys, target):
    lab, daemon = toys

    def has_them():  # a thread that is running may be missed
        dump = lab.stackctl("threads", target, "--format", "folded", daemon=daemon).stdout
        return ";".join(TARGETS[target]) in dump

    daemon.wait_for(has_them, "its frames in a dump")
