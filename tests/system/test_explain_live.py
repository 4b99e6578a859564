"""`explain` on what a real daemon recorded. explain_stories.py has the real servers."""

import json
import time

from harness import stories
from harness.incident import wait_incidents


def test_an_incident_and_its_target_tell_who_held_the_pool_up(lab):
    story = stories.slow_fsync(lab)
    daemon = lab.daemon({"pool": {"pid": story.server.pid}},
                        {"trigger hand": {"target": "pool", "capture": "1s"}})
    daemon.wait_for(lambda: any(window["offcpu"].having("work", "take_order").total
                                for window in daemon.windows("pool")), "whole stacks")
    daemon.wait_windows("pool", 5)
    start = story.disturb()
    story.server.expect("^synced")
    end = time.time()
    daemon.wait_windows("pool", 2)
    lab.stackctl("trigger", "hand", daemon=daemon)
    incident = wait_incidents(daemon, "pool")
    daemon.stop()

    for source in ("pool", incident.path):
        answer = json.loads(lab.stackctl("explain", "--json", source, daemon=daemon).stdout)
        # On a loaded machine, threads may also be starved.
        [stall] = [found for found in answer["findings"]
                   if found["kind"] == "stall" and "book_order" in found["frames"]][:1]
        assert start - 1 <= stories.start_of(stall) <= end
        assert [link["thread"] for link in stall["chain"]][:2] == ["worker", "flusher"]
        assert "sync_ledger" in stall["chain"][1]["stack"]
    assert "sync_ledger" in incident.text("explain.txt")
