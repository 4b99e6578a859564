"""The file of seconds is kept, counted and deleted with its window."""

import json
import os
import shutil
import time

from harness import build
from harness.ctl import exported, stackctl
from harness.pyroscope import Pyroscope
from harness.window import write_seconds_window

START = 1_700_000_000
LARGE = {f"db;db;{'dispatch_command;' * 9}row_{n}": {n % 60: 1} for n in range(600)}
SMALL = {"db;db;work": {5: 1}}


def plant(folder, starts, cpu):
    return [write_seconds_window(folder, start, cpu=cpu) for start in starts]


def stems(folder, ending):
    return sorted(path.name.removesuffix(ending) for path in folder.glob(f"*{ending}"))


def idle_daemon(lab, **settings):
    return lab.daemon({"db": {"comm": "no-such-process"}}, output_dir=lab.dir / "output",
                      **{"interval": "1d", "retention": "infinity"} | settings)


def test_compressed_windows_are_still_cut(lab):
    folder = lab.dir / "output/db"
    plant(folder, range(START, START + 180, 60), LARGE)
    stored = {path: path.read_bytes() for path in folder.glob("*.seconds.gz")}
    times = "--exact", "--since", f"@{START + 59}", "--until", f"@{START + 62}"
    before = exported(folder, *times)
    assert sum(before.values()) == 30

    daemon = idle_daemon(lab, max_disk="100K")
    daemon.wait_for(lambda: not stems(folder, ".folded"), "compression")
    daemon.stop()
    assert {path: path.read_bytes() for path in stored} == stored
    assert exported(folder, *times) == before


def test_seconds_count_towards_max_disk_and_are_evicted(lab):
    folder = lab.dir / "output/db"
    windows = plant(folder, range(START, START + 600, 60), SMALL)
    for window in windows:
        window.with_suffix(".seconds.gz").write_bytes(os.urandom(100 << 10))
    daemon = idle_daemon(lab, max_disk="500K")
    daemon.expect("db: deleted .* to stay within max_disk")
    daemon.stop()
    assert stems(folder, ".seconds.gz") == stems(folder, ".cpu.folded")
    assert stems(folder, ".seconds.gz") == [window.stem for window in windows[-4:]]


def test_retention_and_start_up_leave_no_seconds_behind(lab):
    folder = lab.dir / "output/db"
    now = int(time.time())
    old, orphan, recent = plant(folder, [START, now - 7200, now - 3600], SMALL)
    orphan.unlink()
    incident = folder / "incidents" / f"{old.stem}-stall"
    plant(incident, [START], SMALL)
    (incident / "trigger.json").write_text(json.dumps({"target": "db"}))

    daemon = idle_daemon(lab, retention="2d")
    daemon.wait_for(lambda: not old.exists() and not list(incident.parent.iterdir()), "retention")
    daemon.stop()
    assert stems(folder, ".seconds.gz") == [recent.stem] and not incident.exists()


def test_a_copy_is_read_before_its_seconds_arrive_and_cut_after(lab):
    [window] = plant(lab.dir / "db", [START], {"db;db;work": {5: 1, 6: 2}})
    copy = lab.dir / "fleet/db1/db"
    shutil.copytree(window.parent, copy, ignore=shutil.ignore_patterns("*.seconds.gz"))
    assert stackctl("top", lab.dir / "fleet").stderr == ""
    second = lab.dir / "fleet", "--exact", "--at", f"@{START + 6}"
    assert "taken whole" in stackctl("top", *second).stderr
    shutil.copy(window.with_suffix(".seconds.gz"), copy)
    assert exported(*second) == {"db;db;work": 2}


def test_push_sends_each_window_once_and_whole(lab):
    first, _ = plant(lab.dir / "output/db", [START, START + 60], {"db;db;work": {5: 1, 6: 2}})
    first.with_suffix(".seconds.gz").write_text("damaged")
    server = Pyroscope(lab)
    server.listen()
    config = lab.dir / "push.conf"
    config.write_text(f"[stackd]\noutput_dir = {lab.dir}/output\n"
                      f"[push]\nurl = {server.url}\nstate_dir = {lab.dir}/state\n")
    for _ in range(2):
        result = lab.run(build.STACKCTL, "-c", config, "push", "--once", env={"no_proxy": "*"})
        assert "seconds" not in result.stderr
    assert [(upload.profile.start, upload.profile.seconds) for upload in server.taken] == [
        (START, 60), (START + 60, 60)]
