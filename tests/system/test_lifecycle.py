"""Reloads, schedules, and what the service manager is told."""

import signal
import time
from types import SimpleNamespace

import pytest

from harness import Lab, assert_gapless, bpf, host, merge, unique_name, wait_for


@pytest.fixture(scope="module")
def reloads():
    with Lab() as lab:
        pids = {name: lab.workload("waits", "asleep", "nap-50ms").pid
                for name in ("kept", "changed", "removed", "added", "dropped-in")}
        split = lab.workload("split")
        before = {name: {"pid": pids[name]} for name in ("kept", "changed", "removed")}
        before["busy"] = {"pid": split.pid, "frequency": 4999}
        after = before | {"added": {"pid": pids["added"]},
                          "changed": {"pid": pids["changed"], "frequency": 199}}
        del after["removed"]

        daemon = lab.daemon(before, env={"WATCHDOG_USEC": 1_000_000})
        stolen = host.unsampled_seconds()
        split.send(1.1)
        daemon.configure(after)
        daemon.config.with_suffix(".conf.d").mkdir()
        (daemon.config.with_suffix(".conf.d") / "more.conf").write_text(
            f"[target dropped-in]\npid = {pids['dropped-in']}\n")
        daemon.reload()
        reloaded = time.time()
        daemon.wait_for(lambda: daemon.reload() or "took" in split.log, "the work to end")
        stolen = host.unsampled_seconds() - stolen

        daemon.config.write_text("[target kept]\nfrequncy = 1\n")
        daemon.signal(signal.SIGHUP)
        daemon.wait_windows("added")
        daemon.stop()
        return SimpleNamespace(
            windows={name: daemon.windows(name) for name in [*pids, "busy"]}, reloaded=reloaded,
            seconds=float(split.expect(r"took (.+)\n")[1]), stolen=stolen, log=daemon.log,
            notifications=daemon.notifications)


def test_an_unchanged_target_loses_no_sample(reloads):
    seconds = merge(reloads.windows["busy"], "cpu").total / 4999
    assert seconds == pytest.approx(reloads.seconds, abs=0.05 * reloads.seconds + reloads.stolen)


def test_an_unchanged_target_keeps_its_windows_whole(reloads):
    assert_gapless(reloads.windows["kept"])
    for window in reloads.windows["kept"][1:-1]:
        assert not window.partial
        assert window["offcpu"].thread("asleep").total == pytest.approx(1e6, abs=1000)


def test_a_changed_target_takes_its_new_settings(reloads):
    frequencies = [window.metadata["frequency"] for window in reloads.windows["changed"]]
    assert (frequencies[0], frequencies[-1]) == (99, 199)


def test_a_removed_target_writes_its_open_window_and_ends(reloads):
    assert merge(reloads.windows["removed"], "offcpu").thread("asleep")
    assert reloads.windows["removed"][-1].start <= reloads.reloaded


@pytest.mark.parametrize("target", ["added", "dropped-in"])
def test_a_new_target_starts_and_outlasts_a_bad_config(reloads, target):
    assert reloads.windows[target][-2]["offcpu"].thread("asleep").total > 0.99e6


def test_a_bad_config_is_reported_with_its_line(reloads):
    assert "stackd.conf:2: " in reloads.log


def test_the_service_manager_hears_of_each_step(reloads):
    lines = reloads.notifications
    assert {"READY=1", "RELOADING=1", "WATCHDOG=1", "STOPPING=1"} <= set(lines)
    assert any(line.startswith("STATUS=") for line in lines)
    assert lines.count("READY=1") == lines.count("RELOADING=1") + 1


def test_a_stop_just_after_an_edge_keeps_the_time_since_that_edge(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits", "asleep").pid}})
    daemon.signal(signal.SIGSTOP)
    signalled = int(time.time()) + 1.2
    wait_for(lambda: time.time() > signalled, "the edge to pass")
    daemon.signal(signal.SIGTERM)
    daemon.signal(signal.SIGCONT)
    assert daemon.wait() == 0
    windows = daemon.windows("t")
    assert_gapless(windows)
    assert windows[-1].end >= signalled - 0.001
    assert merge(windows, "offcpu").thread("asleep").total == pytest.approx(
        sum(window.microseconds for window in windows), abs=30000)


def test_duration_samples_only_the_start_of_each_interval(lab):
    daemon = lab.daemon({"t": {"pid": lab.workload("waits", "asleep").pid}},
                        interval="2s", duration="1s")
    daemon.wait_for(lambda: bpf.attachments(daemon), "sampling")
    daemon.wait_for(lambda: not bpf.attachments(daemon), "nothing to be attached")
    # It starts once its hooks are attached, and is charged for exactly the time from then on.
    window = daemon.wait_window("t", lambda window: window.start % 2 < 0.5, "a prompt start")
    assert {window.end % 2 for window in daemon.windows("t")} == {1}
    assert window["offcpu"].thread("asleep").whole().total == pytest.approx(window.microseconds,
                                                                            abs=1500)


def test_outside_its_active_hours_a_target_is_left_alone(lab):
    in_two_days = time.strftime("%a", time.localtime(time.time() + 2 * 86400))
    daemon = lab.daemon({"t": {"pid": lab.workload("waits").pid,
                               "active": f"{in_two_days} 09:00-10:00"}})
    assert bpf.attachments(daemon) == []
    daemon.stop()
    assert not daemon.profile("t", "offcpu")


def test_sampling_is_attached_only_while_a_process_matches(lab):
    program = lab.install("waits", unique_name())
    daemon = lab.daemon({"t": {"comm": program.name}})
    watching = len(bpf.attachments(daemon))
    process = lab.workload(program)
    daemon.wait_for(lambda: len(bpf.attachments(daemon)) > watching, "sampling to start")
    process.kill()
    daemon.wait_for(lambda: len(bpf.attachments(daemon)) == watching, "sampling to stop")
