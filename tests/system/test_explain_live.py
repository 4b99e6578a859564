"""`explain` on what a real daemon recorded. explain_stories.py has the real servers."""

import json
import time

from harness import stories
from harness.incident import wait_incidents

CALM_SECONDS = 7  # `explain` learns from them what is usual


def test_an_incident_and_its_target_tell_who_held_the_pool_up(lab):
    story = stories.slow_fsync(lab)
    # A wake-up just before a window's edge has no waker, so windows end only when asked to.
    daemon = lab.daemon({"pool": {"pid": story.server.pid}},
                        {"trigger hand": {"target": "pool", "capture": "1s"}}, interval="1h")

    def flushed_whole_stacks():
        lab.stackctl("flush", daemon=daemon)
        return daemon.profile("pool", "offcpu").having("work", "take_order").total
    daemon.wait_for(flushed_whole_stacks, "whole stacks")
    time.sleep(CALM_SECONDS)
    start = story.disturb()
    story.server.expect("^synced")
    story.server.let_run(0.1)
    end = time.time()
    lab.stackctl("trigger", "hand", daemon=daemon)
    incident = wait_incidents(daemon, "pool")
    daemon.stop()

    for source in ("pool", incident.path):
        answer = json.loads(lab.stackctl("explain", "--json", source, daemon=daemon).stdout)
        # On a loaded machine, threads may also be starved, and the mutex be slow beforehand.
        [stall] = [found for found in answer["findings"]
                   if found["kind"] == "stall" and "book_order" in found["frames"]][:1]
        assert start - 2 <= stories.start_of(stall) <= end
        assert [link["thread"] for link in stall["chain"]][:2] == ["worker", "flusher"]
        assert "sync_ledger" in stall["chain"][1]["stack"]
    assert "sync_ledger" in incident.text("explain.txt")
