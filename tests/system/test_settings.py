"""Each key of the config has its effect, and windows are cut and kept as promised."""

import grp
import os
import re
import signal
import socket
import stat
import time
from types import SimpleNamespace

import pytest

from harness import Lab, assert_gapless, build, merge, plant_window

DAY = 86400
NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
TARGETS = {
    "plain": {},
    "cpu-only": {"profiles": "cpu", "frequency": 499},
    "offcpu-only": {"profiles": "offcpu"},
    "ids": {"processes": "pid", "threads": "tid"},
    "no-threads": {"threads": "none"},
    "no-kernel": {"kernel_stacks": "no"},
    "packed": {"compress": "yes", "labels": "tier=db, zone=eu west"},
    "slow": {"interval": "2s"},
}


@pytest.fixture(scope="module")
def run():
    with Lab() as lab:
        pids = {name: lab.workload("waits", "nap-200us", "asleep").pid for name in TARGETS}
        launched = time.time()
        daemon = lab.daemon({name: {"pid": pids[name], **keys} for name, keys in TARGETS.items()},
                            frequency=999, output_group="nogroup",
                            wrapper=["sh", "-c", 'umask 077; exec "$@"', "sh"])
        daemon.wait_windows("slow", since=0)
        for name in TARGETS.keys() - {"offcpu-only"}:
            daemon.collect(name, "cpu", 5)
        daemon.collect("plain", "cpu", 1, re.compile(r".*_\[k\]"))
        signalled = time.time()
        daemon.stop(signal.SIGINT)
        yield SimpleNamespace(
            daemon=daemon, pids=pids, launched=launched, signalled=signalled,
            windows={name: daemon.windows(name) for name in TARGETS})


def test_metadata_describes_the_target_and_its_process(run):
    metadata = run.windows["plain"][1].metadata
    assert (metadata["target"], metadata["host"]) == ("plain", socket.gethostname())
    [process] = metadata["processes"]
    assert process["pid"] == run.pids["plain"]
    assert (process["comm"], process["exe"]) == ("waits", str(build.workload("waits")))
    assert process["threads"] == 3
    assert 100_000 < process["rss_bytes"] < 100_000_000


def test_a_target_takes_its_defaults_from_the_stackd_section(run):
    assert run.windows["plain"][1].metadata["frequency"] == 999
    assert run.windows["cpu-only"][1].metadata["frequency"] == 499


@pytest.mark.parametrize("target, kinds", [
    ("plain", {"cpu", "offcpu", "wakers"}), ("cpu-only", {"cpu"}), ("offcpu-only", {"offcpu"})])
def test_profiles(run, target, kinds):
    assert {kind for window in run.windows[target] for kind in window.profiles} == kinds


def test_process_and_thread_frames(run):
    def prefixes(target):
        return {stack[:2] for stack in run.windows[target][1]["offcpu"].stacks}
    assert prefixes("plain") == {("waits", name) for name in ("waits", "nap-200us", "asleep")}
    pid = run.pids["ids"]
    assert prefixes("ids") == {
        (f"waits/{pid}", f"{open(f'/proc/{tid}/comm').read().strip()}/{tid}")
        for tid in os.listdir(f"/proc/{pid}/task")}
    assert ("waits", "_start") in prefixes("no-threads")
    assert "asleep" not in run.windows["no-threads"][1]["offcpu"].frames


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_kernel_stacks(run, kind):
    plain, without = (merge(run.windows[name], kind) for name in ("plain", "no-kernel"))
    assert plain.user().stacks != plain.stacks
    assert without.user().stacks == without.stacks


def test_compress_and_labels(run):
    metadata = run.windows["packed"][1].metadata
    assert metadata["profiles"]["offcpu"]["file"].endswith(".offcpu.folded.gz")
    assert metadata["labels"] == {"tier": "db", "zone": "eu west"}


@pytest.mark.parametrize("target, interval", [("plain", 1), ("slow", 2)])
def test_windows_follow_the_wall_clock_from_start_to_stop(run, target, interval):
    first, *middle, last = run.windows[target]
    assert_gapless(run.windows[target])
    assert first.partial and first.start >= run.launched - 0.001
    assert last.partial and last.end >= run.signalled - 0.001
    assert {(window.partial, window.start % interval, window.end - window.start)
            for window in middle} == {(False, 0, interval)}


def test_output_group_can_read_whatever_the_umask(run):
    paths = [run.daemon.output_dir, *run.daemon.output_dir.rglob("[!.]*")]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode), path.stat().st_gid)
            for path in paths} == {(is_dir, mode, grp.getgrnam("nogroup").gr_gid)
                                   for is_dir, mode in [(True, 0o750), (False, 0o640)]}


def test_retention_and_max_disk_delete_only_old_windows_of_stackd(lab):
    output = lab.dir / "output"
    expired = plant_window(output / "brief", age=2 * DAY)
    evicted = plant_window(output / "long", age=5 * DAY, size=1_500_000)
    kept = [*plant_window(output / "brief", age=DAY // 2),
            *plant_window(output / "long", age=4 * DAY, size=1_500_000)]
    for path in (output / "notes.txt", output / "brief/notes.json", output / "brief/my.cpu.folded"):
        path.write_text("not stackd's")
        os.utime(path, (0, 0))
        kept.append(path)

    pid = lab.workload("waits").pid
    daemon = lab.daemon({"brief": {"pid": pid, "retention": "1d"}, "long": {"pid": pid}},
                        output_dir=output, max_disk="2M")
    daemon.wait_for(lambda: not any(path.exists() for path in expired + evicted), "eviction")
    daemon.stop()
    assert [path for path in kept if not path.exists()] == []


def test_a_taken_stem_is_not_overwritten(lab):
    taken = {path: path.read_bytes() for age in range(-300, 2)
             for path in plant_window(lab.dir / "output/t", age)}
    daemon = lab.daemon({"t": {"pid": lab.workload("waits").pid}}, output_dir=lab.dir / "output")
    daemon.stop()
    assert {path: path.read_bytes() for path in taken} == taken
    assert daemon.profile("t", "offcpu").processes == {"waits"}


def check_config(lab, text, *arguments, status):
    """As an ordinary user, from a copy of the program that such a user can reach."""
    (lab.dir / "stackd.conf").write_bytes(text)
    (lab.dir / "stackd").write_bytes(build.STACKD.read_bytes())
    (lab.dir / "stackd").chmod(0o755)
    return lab.run(*(NOBODY if os.geteuid() == 0 else []), "./stackd", "-c", "stackd.conf",
                   *arguments, status=status)


def test_check_config_needs_no_privilege_and_takes_a_file_as_people_save_it(lab):
    check_config(lab, b'\xef\xbb\xbf[stackd]\r\n\tINTERVAL = 5min ; often\r\n'
                 b'  [target db]\r\n  comm = "mariadbd" # quoted', "--check-config", status=0)


@pytest.mark.parametrize("arguments", [["--check-config"], []])
def test_a_bad_config_exits_78_with_its_line_and_a_suggestion(lab, arguments):
    result = check_config(lab, b"[target db]\ncomm = db\nfrequncy = 9\n", *arguments, status=78)
    assert "stackd.conf:3: " in result.stderr and "frequency" in result.stderr


def test_exit_codes(lab):
    assert lab.run(build.STACKD, "--version").stdout.startswith("stackd ")
    assert "--nonsense" in lab.run(build.STACKD, "--nonsense", status=2).stderr
    assert "absent.conf" in lab.run(build.STACKD, "-c", "absent.conf", status=78).stderr
