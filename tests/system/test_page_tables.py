"""Stacks are read through page tables. tests/vm/checks/pages.sh has the pages that need a guest."""

import pytest

from harness import merge
from harness.incident import thread_stacks

OWN_PATH = ("live", "by_own_path", "rest", "syscall")


def test_a_stack_that_its_process_may_not_touch_is_read(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("pages", "forbidden").pid}}, inlines="no")
    [window] = daemon.wait_windows("t")
    assert window["offcpu"].thread("forbidden").whole().share(*OWN_PATH) == 1


def test_a_stack_that_is_being_unmapped_is_read_right_or_cut_short(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("pages", "decoy", "churned").pid}},
                        inlines="no", kernel_stacks="no")

    def look():
        seen = thread_stacks(lab, "t", "-n", 150, "-i", "1ms", daemon=daemon)
        assert seen.thread("decoy").whole().having("live", "by_decoy_path", "rest").total == 150
        churned = seen.thread("churned")
        assert churned.total == 150 and not churned.having("by_decoy_path")
        assert churned.whole().total == churned.whole().having(*OWN_PATH).total
        return 0 < churned.whole().total < 150

    # While the thread that remaps it waits for a CPU, the stack stays as it is.
    daemon.wait_for(look, "both whole stacks and truncated ones")


@pytest.mark.parametrize("depth", [40, 1000])
def test_a_deep_wait_is_whole(lab, depth):
    """The deeper takes too long for a switch, and is finished in an interrupt."""
    napper = lab.workload("strain", depth, 0, 5000)
    daemon = lab.daemon({"t": {"pid": napper.pid, "max_depth": 1024}}, inlines="no",
                        offcpu_resolution="1ms")
    waits = merge(daemon.wait_windows("t", 2), "offcpu").thread("strain").having("toil")
    assert waits.total > 1_000_000
    assert waits.share("_start", ..., "main", *["descend"] * depth, "toil") == 1


@pytest.mark.failpoints
def test_without_that_interrupt_it_is_cut_short_rather_than_walked_under_the_lock(lab):
    napper = lab.workload("strain", 1000, 0, 5000)
    daemon = lab.daemon({"t": {"pid": napper.pid, "max_depth": 1024}}, inlines="no",
                        env={"STACKD_FAILPOINTS": "finish_wait=EINVAL"})
    waits = merge(daemon.wait_windows("t", 2), "offcpu").thread("strain")
    assert waits.having("schedule_[k]").share("[truncated]") == 1
