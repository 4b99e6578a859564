"""Under loads that would take any amount, the daemon stays within max_memory."""

import json
from pathlib import Path

import pytest

from harness import assert_gapless
from harness.web import Site

LIMIT = 48 << 20


def status_of(lab, daemon):
    return json.loads(lab.stackctl("status", "--json", daemon=daemon).stdout)


def assert_within_limit(lab, daemon):
    cost = status_of(lab, daemon)["cost"]
    assert cost["memory_limit_bytes"] == LIMIT
    assert cost["memory_bytes"] == cost["rss_bytes"] + cost["bpf_map_bytes"]
    # A sanitizer's own memory is several times the limit.
    if "libasan" not in Path(f"/proc/{daemon.pid}/maps").read_text():
        assert 1024 * int(daemon.status("VmHWM")[0]) + cost["bpf_map_bytes"] < LIMIT


def start(lab, targets):
    return lab.daemon(targets, interval="1d", max_memory=LIMIT, offcpu_resolution=0,
                      profiles="offcpu")


def test_noisy_targets_lose_stacks_and_a_quiet_one_keeps_its_own(lab):
    noisy = {f"noisy{number}": {"pid": lab.workload("varied").pid} for number in range(2)}
    daemon = start(lab, noisy | {"quiet": {"pid": lab.start("sleep", "infinity").pid}})
    for name in noisy:
        daemon.expect(f"{name}: its share of max_memory is full")
    site = Site(lab, daemon.config)
    assert site.request("/targets/noisy0/debug/pprof/offcpu", seconds=0.5).status == 200
    lab.stackctl("flush", daemon=daemon)
    assert_within_limit(lab, daemon)
    daemon.stop()

    for name in noisy:
        windows, profile = daemon.windows(name), daemon.profile(name, "offcpu")
        assert_gapless(windows)
        assert profile.lost > 0 and profile.having("heads", "descend", "tails")
        assert profile.process("[lost]").having("[sleep]")
    quiet = daemon.profile("quiet", "offcpu")
    windows = daemon.windows("quiet")
    assert quiet.process("sleep").total == pytest.approx(
        1e6 * (windows[-1].end - windows[0].start), rel=0.01)


def test_long_names_are_cut_and_bounded(lab):
    jit = lab.workload("varied", "jit")
    lab.callback(Path(f"/tmp/perf-{jit.pid}.map").unlink)
    daemon = start(lab, {"jit": {"pid": jit.pid}})
    daemon.expect("jit: its share of max_memory is full")
    lab.stackctl("flush", daemon=daemon)
    assert_within_limit(lab, daemon)

    names = {frame for frame in daemon.profile("jit", "offcpu").frames if frame.startswith("stub")}
    assert names and all(len(name) <= 1028 and name.endswith("_[j]") for name in names)


@pytest.mark.failpoints
def test_a_quiet_target_keeps_its_stacks_while_a_noisy_one_fills_the_kernels_buffer(lab):
    targets = {"noisy": {"pid": lab.workload("varied").pid},
               "quiet": {"pid": lab.workload("strain", 5, 0, 1000).pid}}
    daemon = lab.daemon(targets, max_memory=LIMIT, offcpu_resolution=0, profiles="offcpu",
                        env={"STACKD_FAILPOINTS": "drain=sleep:700"})
    daemon.collect("noisy", "offcpu", 1_000_000, "[lost]")
    daemon.stop()
    quiet = daemon.profile("quiet", "offcpu")
    assert quiet.having("toil").total > 0 and quiet.lost == 0
