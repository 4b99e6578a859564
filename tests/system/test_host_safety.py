"""stackd leaves its targets and the host alone, and makes do with what the host allows."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness import assert_gapless, bpf, build, host, isolation


def test_a_target_is_never_signalled_woken_or_traced(lab):
    def disturbances():
        return [target.status(field) for field in (
            "SigPnd", "ShdPnd", "TracerPid", "voluntary_ctxt_switches")]
    target = lab.workload("lives", "block-signals")
    target.wait_for(lambda: target.status("State")[0] == "S", "it to sleep")
    before = disturbances()
    daemon = lab.daemon({"t": {"pid": target.pid}})
    daemon.collect("t", "offcpu", 1, "block_signals")
    assert disturbances() == before


def test_the_daemon_needs_no_network(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits").pid}}, wrapper=["unshare", "--net"])
    for protocol in ("tcp", "tcp6", "udp", "udp6"):
        table = Path(f"/proc/{daemon.pid}/net/{protocol}")
        assert not table.exists() or table.read_text().splitlines()[1:] == []


def test_the_ioctl_that_hangs_linux_6_16_is_never_used():
    sources = list((build.SOURCE_DIR / "src").rglob("*.[ch]"))
    assert any("perf_event_open" in path.read_text() for path in sources)
    assert not any(re.search(r"ioctl\([^;]*IOC_REFRESH", path.read_text()) for path in sources)


def test_a_target_stuck_on_its_mmap_lock_holds_nothing_up(lab):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    host.require_root()
    (lab.dir / "file").touch()
    stuck = lab.workload("stuck", "file")
    healthy = lab.workload("waits", "asleep")
    targets = {"stuck": {"pid": stuck.pid, "children": "no"}, "healthy": {"pid": healthy.pid}}
    early = lab.daemon(targets)
    stuck.send()
    stuck.expect("holding")
    # The leak checker would wait for ever to stop the thread that is stuck.
    late = lab.daemon(targets, env={"ASAN_OPTIONS": "detect_leaks=0"})
    since = time.time()

    for daemon in (early, late):
        [window] = daemon.wait_windows("stuck", since=since)
        holder = window["offcpu"].thread("holder")
        assert holder.total == pytest.approx(window.microseconds, rel=0.03)
        assert holder.share("fuse_file_mmap_[k]", ..., "[uninterruptible]") == 1
        [window] = daemon.wait_windows("healthy", since=since)
        asleep = window["offcpu"].having("asleep", ..., "nap")
        assert asleep.total == pytest.approx(window.microseconds, rel=0.03)
    assert "free again" not in stuck.log
    late.stop()

    stuck.send()
    stuck.expect("free again")
    early.collect("stuck", "offcpu", 1, "_start", ..., "main", "pause")
    assert_gapless(early.windows("stuck"))


@pytest.mark.parametrize("when", ["read", "flush", "probed"])
def test_a_mount_that_stops_answering_holds_nothing_up(lab, when):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    host.require_root()
    library = shutil.copy(build.BUILD_DIR / "libstackd-heap.so", lab.dir)
    dead = lab.workload("dead_mount", library, when)
    program = lab.install("spin")
    profiles = "cpu, heap" if when == "probed" else "cpu"
    daemon = lab.daemon({"dead": {"pid": dead.pid, "children": "no", "profiles": profiles},
                         "healthy": {"comm": program.name}}, wait=False)
    lab.callback(dead.kill)  # first, or the kernel would not let the daemon exit
    if when == "probed":  # two probes on this copy, and two on the daemon's own
        daemon.wait_for(lambda: bpf.attachments(daemon).count("perf") == 4, "the probes")
        (lab.dir / when).touch()
    dead.expect("^silent")

    lab.workload(program)  # its names take a new worker
    daemon.collect("healthy", "cpu", 20, "main", "outer", "inner")
    daemon.wait_windows("healthy")
    lab.stackctl("status", daemon=daemon)


def refusal(lab, wrapper=(), env=None):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits").pid}}, wrapper=wrapper, env=env,
                        wait=False)
    assert daemon.wait() in (1, 78)
    assert "READY=1" not in daemon.notifications
    return daemon.log


def test_a_kernel_that_can_freeze_is_refused_unless_allowed(lab):
    env = {"LD_PRELOAD": build.workload("old_kernel.so"),
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
    log = refusal(lab, env=env)
    assert "6.1.27" in log and "allow_unsafe_kernel" in log
    lab.daemon({"t": {"pid": lab.workload("waits").pid}}, env=env, allow_unsafe_kernel="yes")


def test_missing_privileges_are_named(lab):
    assert "CAP_BPF" in refusal(lab, ["setpriv", "--bounding-set=-all", "--inh-caps=-all"])


def test_missing_btf_is_named(lab):
    assert "BTF" in refusal(lab, isolation.with_mounts("mount -t tmpfs none /sys/kernel/btf"))


def test_hidden_kernel_addresses_cost_only_kernel_names(lab):
    hidden = isolation.with_file(lab, "/proc/kallsyms", "0000000000000000 T _text\n"
                                 "0000000000000000 T schedule\n")
    daemon = lab.daemon({"t": {"pid": lab.workload("waits", "asleep").pid}}, wrapper=hidden)
    offcpu = daemon.collect("t", "offcpu", 1, "live", "nap", "usleep")
    assert not offcpu.frames & {"_text_[k]", "schedule_[k]"}
    assert "kptr_restrict" in daemon.log


def test_a_low_maximum_sample_rate_is_obeyed_and_recorded(lab):
    low = isolation.with_file(lab, "/proc/sys/kernel/perf_event_max_sample_rate", "500\n")
    split = lab.workload("split")
    daemon = lab.daemon({"t": {"pid": split.pid, "frequency": 4999}}, wrapper=low)
    split.send(0.3)
    split.expect("took")
    daemon.stop()
    [frequency] = {window.metadata["frequency"] for window in daemon.windows("t")}
    assert 250 <= frequency <= 500
    assert daemon.profile("t").total / frequency == pytest.approx(0.3, rel=0.5)
    assert "perf_event_max_sample_rate" in daemon.log
