"""Incidents: what they hold, what bounds them, and how they fare through reloads and crashes."""

import gzip
import json
import re
import signal
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import Lab, host
from harness.incident import MOMENTS, Incident, incidents, order, trigger_status, wait_incidents
from harness.isolation import with_mounts
from harness.window import assert_gapless

SECRET = "hunter2-of-the-test"


def by_hand(target, **keys):
    return {"target": target, "capture": "1s"} | keys


def fire(lab, daemon, *arguments):
    return Path(lab.stackctl("trigger", *arguments, daemon=daemon).stdout.rstrip("\n"))


@pytest.fixture(scope="module")
def fired():
    """One incident, fired by hand in the middle of a long window."""
    with Lab() as lab:
        crowd = lab.workload("trouble", "park 3", "spin 1", "oddly 1", f"--password={SECRET}",
                             env={"PASSWORD": SECRET})
        lab.crowd = crowd
        lab.stackd = lab.daemon({"db": {"pid": crowd.pid}}, {"trigger stall": by_hand("db")},
                                interval="1d")
        crowd.let_run(0.1)
        lab.incident = Incident(fire(lab, lab.stackd, "stall", "--wait"))
        yield lab


def test_an_incident_holds_a_fine_window_and_three_snapshots(fired):
    incident = fired.incident
    assert incident.path.parent == fired.stackd.output_dir / "db/incidents"
    assert re.fullmatch(r"\d{8}T\d{6}Z-stall", incident.path.name)
    assert incident.cause["by_hand"] and incident.cause["name"] == "stall"
    window = incident.window
    assert (window.metadata["frequency"], window.partial) == (997, False)
    assert window["cpu"].having("spinner", ..., "live", "spin").total > 0
    assert window["offcpu"].thread("parker").total == pytest.approx(3e6, rel=0.01)

    times = [incident.snapshot(moment)["time"] for moment in MOMENTS]
    assert times == sorted(set(times))
    for moment in MOMENTS:
        assert len(incident.snapshot(moment)["threads"]) == 6
        assert re.search(r"^4 threads, sleep", incident.text(f"threads-{moment}.txt"), re.M)


def test_it_holds_counters_and_no_secrets(fired):
    own = [f"{fired.crowd.pid}/{name}" for name in ("status", "io", "limits", "fd")]
    for moment in ("start", "end"):
        text = fired.incident.text(f"counters-{moment}.txt")
        files = dict(re.findall(r"==> /proc/(\S+) <==\n(.*)", text))
        for name in ["loadavg", "meminfo", "vmstat", "diskstats", *own]:
            assert files[name] and "unavailable" not in files[name]
        assert "pressure/io" in files and "Threads:\t6\n" in text
        assert files[own[-1]] == "open files: 7"
    for file in fired.incident.path.iterdir():
        text = gzip.decompress(file.read_bytes()).decode() if file.suffix == ".gz" \
            else file.read_text()
        assert SECRET not in text and "\033" not in text


def test_the_lead_up_is_flushed(fired):
    lead_up = fired.stackd.windows("db")[-1]
    assert lead_up.partial and lead_up.end == fired.incident.window.start
    assert lead_up["cpu"].having("spin").total > 0


def test_it_is_a_source_and_is_listed(fired):
    def stackctl(*arguments):
        return fired.stackctl(*arguments, daemon=fired.stackd).stdout
    path = fired.incident.path
    table = json.loads(stackctl("top", path, "--json"))
    assert table["total"] == fired.incident.window["cpu"].total
    assert "park" in stackctl("flame", path, "--type", "offcpu")
    assert str(path) in stackctl("list", "db")
    status = stackctl("status")
    assert re.search(r"incidents +1, ", status)
    assert re.search(r"trigger +stall: cooling down for \dmin.*; last fired ", status)


def test_refusals_say_why(fired):
    def refusal(*arguments, status=1):
        return fired.stackctl("trigger", *arguments, daemon=fired.stackd, status=status).stderr
    assert "cooling down" in refusal("stall") and "--force" in refusal("stall")
    assert 'no trigger "stal"' in refusal("stal")
    assert "no trigger" in refusal("\udcff")
    assert "name one trigger" in refusal(status=2)


@pytest.mark.statistical
def test_ordinary_windows_keep_their_totals(lab):
    crowd = lab.workload("trouble", "park 2", "spin 1")
    daemon = lab.daemon({"t": {"pid": crowd.pid, "frequency": 1999}},
                        {"trigger x": by_hand("t", capture="2s", frequency=4999)})
    lab.stackctl("flush", daemon=daemon)
    since, used, stolen = daemon.windows("t")[-1].end, crowd.cpu_seconds(), host.unsampled_seconds()
    crowd.let_run(0.3)
    incident = Incident(fire(lab, daemon, "x", "--wait"))
    crowd.let_run(0.3)
    crowd.signal(signal.SIGSTOP)
    used, stolen = crowd.cpu_seconds() - used, host.unsampled_seconds() - stolen
    daemon.stop()

    windows = daemon.windows("t", since)
    assert_gapless(windows)
    for window in windows:
        assert window.metadata["frequency"] == 1999
        assert window["offcpu"].thread("parker").total == pytest.approx(
            2 * window.microseconds, rel=0.01, abs=3000)
    seconds = sum(window["cpu"].total for window in windows) / 1999
    assert seconds == pytest.approx(used, abs=0.1 * used + stolen)
    assert incident.window.metadata["frequency"] == 4999


def test_an_incident_has_both_kinds_even_if_its_target_has_one(lab):
    crowds = {kind: lab.workload("trouble", "park 2", "spin 1") for kind in ("cpu", "offcpu")}
    daemon = lab.daemon(
        {kind: {"pid": crowd.pid, "profiles": kind} for kind, crowd in crowds.items()},
        {f"trigger {kind}": by_hand(kind, when="threads > 1", cooldown=0, **{"for": 0})
         for kind in crowds})
    for kind in crowds:
        wait_incidents(daemon, kind, count=2)
        for incident in incidents(daemon, kind):
            assert incident.window["cpu"].having("spin").total > 0
            assert incident.window["offcpu"].having("park").total == pytest.approx(2e6, rel=0.01)
        assert {name for window in daemon.windows(kind) for name in window.profiles} == {kind}


@pytest.mark.statistical
def test_a_paused_target_is_watched_within_its_cooldown(lab):
    far = datetime.now() + timedelta(hours=12)
    program = lab.install("trouble")
    when = {"for": 0, "cooldown": "1s"}
    daemon = lab.daemon(
        {"t": {"comm": program.name, "active": f"{far:%H}:00-{far:%H}:30"}},
        {"trigger pile": by_hand("t", when="waiting(park) > 1", **when),
         "trigger few": by_hand("t", when="threads < 1", **when | {"cooldown": "1h"}),
         "trigger psi": by_hand("t", when="psi.io > 5")},
        wrapper=with_mounts("[ ! -d /proc/pressure ] || mount -t tmpfs none /proc/pressure"))
    assert wait_incidents(daemon, "t", "few").readings == [0]
    crowd = lab.workload(program, "park 2")
    second = wait_incidents(daemon, "t", "pile", 2)
    first = incidents(daemon, "t", "pile")[0]

    assert second.window.pids == {crowd.pid} and second.window.start >= first.window.end + 1
    assert 0 < second.window["offcpu"].having("park").total <= 2e6  # the hooks attach first
    assert daemon.windows("t") == []
    assert daemon.log.count("psi=1") == 1
    assert "psi=1" in trigger_status(lab, daemon, "psi")["failure"]


def test_reloads_and_shutdown_keep_what_they_can(lab):
    crowd = lab.workload("trouble", "park 2")
    other = lab.workload("trouble")
    triggers = {"trigger kept": by_hand("t", capture="1h", when="waiting(park) > 2"),
                "trigger changed": by_hand("t", capture="1h"),
                "trigger gone": by_hand("u", capture="1h", when="waiting(x) > 0")}
    targets = {"t": {"pid": crowd.pid}, "u": {"pid": other.pid}}
    daemon = lab.daemon(targets, triggers)
    folders = [fire(lab, daemon, name) for name in ("kept", "changed", "gone")]
    assert "capturing already" in lab.stackctl("trigger", "kept", daemon=daemon, status=1).stderr
    daemon.reload()
    assert trigger_status(lab, daemon, "kept")["state"] == "capturing"
    assert not any(folder.exists() for folder in folders)

    # This frees both targets, and so cuts the captures short.
    del triggers["trigger gone"]
    targets = {"t": {"pid": crowd.pid, "frequency": 49}}
    daemon.configure(targets, triggers)
    daemon.reload()
    daemon.wait_for(lambda: all(folder.exists() for folder in folders), "the incidents")
    assert all(Incident(folder).window.partial for folder in folders)

    triggers["trigger changed"]["frequency"] = 499
    daemon.configure(targets, triggers)
    daemon.reload()
    assert trigger_status(lab, daemon, "changed")["state"] == "by hand only"
    order(crowd, "park 3")
    daemon.wait_for(lambda: trigger_status(lab, daemon, "kept")["reading"] == 5, "a new reading")
    kept = trigger_status(lab, daemon, "kept")
    assert (kept["state"], kept["fired"]) == ("cooling down", 1)

    second = int(time.time())
    daemon.wait_for(lambda: time.time() > second + 1, "a name of its own")
    folder = fire(lab, daemon, "kept", "--force")
    daemon.stop()
    last = Incident(folder)
    assert last.window.partial and len(last.snapshot("end")["threads"]) == 6


@pytest.mark.failpoints
def test_a_kill_leaves_no_half_incident(lab):
    targets = {"t": {"pid": lab.workload("trouble").pid}}
    daemon = lab.daemon(targets, {"trigger x": by_hand("t")},
                        env={"STACKD_FAILPOINTS": "incident-rename=sleep:600000"})
    fire(lab, daemon, "x")
    folder = daemon.output_dir / "t/incidents"
    daemon.wait_for(lambda: list(folder.glob(".*/*Z.json")), "the hidden folder")
    daemon.kill()
    assert [path.name[0] for path in folder.iterdir()] == ["."]
    daemon.start()
    daemon.wait_ready()
    daemon.wait_for(lambda: not list(folder.iterdir()), "it to be tidied")
