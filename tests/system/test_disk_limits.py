"""At max_disk and keep_free, old windows are compressed before any is deleted."""

import contextlib
import json
import re
import signal
import threading
from collections import Counter

import pytest

from harness import build
from harness.ctl import exported, stackctl, write_window
from harness.disk import Disk
from harness.pyroscope import Pyroscope
from harness.web import Site, write_config

STACKS = [f"db;db;{'dispatch_command;' * 9}row_{n}" for n in range(800)]
PROFILES = {"cpu": dict.fromkeys(STACKS, 1),
            "offcpu": {f"{stack};[sleep]": 2 for stack in STACKS}}  # 280 kB; 20 kB compressed
HALF_HOUR = {"since": "2026-03-02T00:00:00Z", "until": "2026-03-02T00:30:00Z"}
KEEP = {"retention": "infinity"}


def plant(folder, minutes, profiles=PROFILES):
    for minute in minutes:
        write_window(folder, minute, profiles)
    return folder


def names(folder, pattern):
    return sorted(path.name for path in folder.glob(pattern))


def footprint(folder):
    with contextlib.suppress(FileNotFoundError):
        return sum(path.stat().st_blocks * 512 for path in folder.iterdir())
    return float("inf")


def assert_reads_whole(folder, windows):
    """Without a warning, and by the very names that the metadata gives."""
    for path in folder.glob("[!.]*.json"):
        listed = re.findall(r'"file": "(.*?)"', path.read_text())
        assert len(listed) == 2 and all((folder / name).exists() for name in listed)
    for kind, counts in PROFILES.items():
        assert stackctl("top", folder, "--type", kind).stderr == ""
        assert exported(folder, "--type", kind) == {s: n * windows for s, n in counts.items()}


def idle_daemon(lab, targets=("t",), **settings):
    """The windows in `db` are then a former target's, and no new ones get mixed in."""
    return lab.daemon({name: {"pid": lab.workload("waits").pid} for name in targets},
                      **{"output_dir": lab.dir / "output", **KEEP, **settings})


def deleted(daemon, target):
    return sum(map(int, re.findall(rf"{target}: deleted (\d+) windows? ", daemon.log)))


def test_start_up_far_over_the_limit_loses_no_window(lab):
    folder = plant(lab.dir / "output/db", range(40))
    stems = names(folder, "*.json")
    daemon = idle_daemon(lab, max_disk="4M")
    daemon.wait_for(lambda: footprint(folder) <= 4 << 20, "the windows to fit")
    daemon.stop()
    assert names(folder, "*.json") == stems
    assert "compressing the oldest windows" in daemon.log and "deleted" not in daemon.log
    assert max(names(folder, "*.gz")) < min(names(folder, "*.folded"))
    assert_reads_whole(folder, 40)
    assert exported(folder / stems[0].replace("json", "cpu.folded")) == PROFILES["cpu"]


def test_top_and_serve_see_every_window_while_they_are_compressed(lab):
    folder = plant(lab.dir / "output/db", range(30))
    site = Site(lab, write_config(lab))

    def read_all():
        is_done = footprint(folder) <= 2 << 20
        result = stackctl("top", "--json", folder)
        assert (json.loads(result.stdout)["total"], result.stderr) == (30 * len(STACKS), "")
        profile = site.json("/api/targets/db/profile", **HALF_HOUR)
        assert profile["top"]["total"] == 30 * len(STACKS)
        assert len(site.json("/api/targets/db/timeline", **HALF_HOUR)["points"]["cpu"]) == 30
        return is_done

    assert not read_all()
    daemon = idle_daemon(lab, max_disk="2M", interval="1h", wait=False)
    daemon.wait_for(read_all, "compression")
    daemon.wait_ready()


def test_status_counts_on_compression(lab):
    plant(lab.dir / "output/db", range(20))
    daemon = idle_daemon(lab, ["db"], max_disk="20M", interval="1h", retention="infinity")
    status = daemon.wait_for(lambda: re.search(r"keeps +(\d+)d", lab.stackctl(
        "-c", daemon.config, "status").stdout), "an estimate")
    assert int(status[1]) > 20  # plain, they would last three days


def test_a_noisy_target_pays_for_its_own_windows_and_each_is_logged(lab):
    quiet = plant(lab.dir / "output/quiet", range(5), {"cpu": {"db;db;work": 1}})
    noisy = plant(lab.dir / "output/noisy", range(10, 40))
    kept = names(quiet, "*.json")
    planted = [noisy / name for name in names(noisy, "*.json")]
    daemon = idle_daemon(lab, ["quiet", "noisy"], max_disk="300K", interval="1h")
    daemon.expect("noisy: deleted .* before the end of retention, to stay within max_disk")
    daemon.stop()
    assert set(kept) <= set(names(quiet, "*.json")) and deleted(daemon, "quiet") == 0
    assert deleted(daemon, "noisy") == sum(not path.exists() for path in planted) < 25


def test_a_full_disk_gives_up_one_window_to_compress_the_rest(lab):
    disk = Disk(lab, "disk")
    folder = plant(disk.path / "output/db", range(10))
    disk.fill()
    daemon = disk.daemon(keep_free="1G", interval="1h", **KEEP)
    daemon.expect("compressing the oldest windows")
    daemon.stop()
    assert deleted(daemon, "db") == 1 and "to leave keep_free" in daemon.log
    assert_reads_whole(folder, 9)


@pytest.mark.failpoints
@pytest.mark.parametrize("step", ["write", "sync", "renamed", "switch", "switched", "removed"])
def test_a_kill_at_any_step_leaves_each_window_once(lab, step):
    folder = plant(lab.dir / "output/db", range(3))
    crashing = idle_daemon(lab, max_disk="700K", wait=False,
                           env={"STACKD_FAILPOINTS": f"compress-{step}=abort"})
    assert crashing.wait() == -signal.SIGABRT
    assert_reads_whole(folder, 3)

    idle_daemon(lab).stop()
    assert len(list(folder.iterdir())) == 3 * 3
    assert len(names(folder, "*.gz")) == (2 if step in ("switched", "removed") else 0)
    assert_reads_whole(folder, 3)


def test_push_sends_each_profile_once_though_it_is_compressed_meanwhile(lab):
    folder = plant(lab.dir / "output/db", range(3))
    server = Pyroscope(lab)
    held = threading.Event()
    lab.callback(held.set)
    server.plan += [(200, ""), (200, ""), lambda: held.wait() and (200, "")]
    server.listen()
    config = lab.dir / "push.conf"
    config.write_text(f"[stackd]\noutput_dir = {lab.dir}/output\n"
                      f"[push]\nurl = {server.url}\nstate_dir = {lab.dir}/state\n")
    push = [build.STACKCTL, "-c", config, "push", "--once"]
    pusher = lab.start(*push, env={"no_proxy": "*"})
    pusher.wait_for(lambda: len(server.attempts) == 3, "half of the second window")

    daemon = idle_daemon(lab, max_disk="200K", interval="1h")
    daemon.wait_for(lambda: len(names(folder, "*.gz")) == 6 and not names(folder, "*.folded"),
                    "compression")
    daemon.stop()
    held.set()
    assert pusher.wait() == 0, pusher.log
    lab.run(*push, env={"no_proxy": "*"})
    sent = Counter((upload.profile.start, upload.profile.types[0])
                   for upload in server.taken if upload.service == "db")
    assert list(sent.values()) == [1] * 6
