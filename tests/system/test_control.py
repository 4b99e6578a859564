"""The control socket, and status, flush and reload."""

import grp
import json
import signal
import socket
import stat
import sys
import time
from pathlib import Path

import pytest

from harness import Lab, assert_gapless, build, host, unique_name

NOBODY = 65534


def connect(daemon):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(60)
    client.connect(str(daemon.control_socket))
    return client


def ask(daemon, request):
    with connect(daemon) as client:
        client.sendall(request if isinstance(request, bytes) else json.dumps(request).encode())
        client.shutdown(socket.SHUT_WR)
        return json.loads(client.makefile().readline())


@pytest.fixture(scope="module")
def site():
    """Its windows last a day, so only a flush writes one."""
    with Lab() as lab:
        lab.spinner = lab.workload("spin")
        lab.stackd = lab.daemon(
            {"busy": {"pid": lab.spinner.pid, "frequency": 499},
             "second": {"pid": lab.spinner.pid},
             "absent": {"comm": unique_name(), "retention": "3d"}},
            interval="1d", output_group=grp.getgrgid(NOBODY).gr_name)
        yield lab


def status_of(site):
    status = json.loads(site.stackctl("status", "--json", daemon=site.stackd).stdout)
    return status, {target["name"]: target for target in status["targets"]}


def test_flush_returns_once_the_windows_are_on_disk(site):
    for _ in range(3):
        before = time.time()
        site.stackctl("flush", daemon=site.stackd)
        for target in ["busy", "absent"]:
            newest = site.stackd.windows(target)[-1]
            assert newest.partial and newest.end >= before - 0.001
    assert_gapless(site.stackd.windows("busy"))


def test_status_agrees_with_the_files_and_the_process(site):
    site.spinner.let_run(0.1)
    site.stackctl("flush", daemon=site.stackd)
    status, targets = status_of(site)
    windows = site.stackd.windows("busy")
    busy = targets["busy"]

    assert status["pid"] == site.stackd.pid
    assert [(p["pid"], p["comm"], p["threads"]) for p in busy["processes"]] == [
        (site.spinner.pid, "spin", 1)]
    assert busy["last_window"]["end"] == windows[-1].metadata["end"]
    assert busy["last_window"]["profiles"]["cpu"]["total"] == windows[-1]["cpu"].total > 0
    assert busy["profiles"]["cpu"]["total"] == site.stackd.profile("busy").total
    assert busy["disk"]["windows"] == len(windows)
    assert targets["second"]["taken"] == [{"pid": site.spinner.pid, "by": "busy"}]
    assert targets["absent"]["disk"]["retention_seconds"] == 3 * 86400
    assert min(status["cost"][key] for key in ["cpu_seconds", "rss_bytes", "bpf_map_bytes"]) > 0


def test_status_says_in_words_what_matches_nothing_or_twice(site):
    text = site.stackctl("status", daemon=site.stackd).stdout
    assert "busy: 1 process, 499 Hz" in text
    assert "absent: no process matches" in text
    assert f"process {site.spinner.pid} matches too, but belongs to the earlier target busy" in text


def test_status_does_not_round_an_interval(lab):
    daemon = lab.daemon({name: {"comm": unique_name(), "interval": name}
                         for name in ["1.5s", "3630s"]})
    text = lab.stackctl("status", daemon=daemon).stdout
    assert "a window every 1s 500ms\n" in text and "a window every 1h 30s\n" in text


SIZES = {"RSS": ("rss_bytes", "VmRSS"), "ANON": ("rss_anonymous_bytes", "RssAnon"),
         "FILE": ("rss_file_bytes", "RssFile"), "SHARED": ("rss_shared_bytes", "RssShmem"),
         "PEAK": ("peak_rss_bytes", "VmHWM"), "SWAP": ("swap_bytes", "VmSwap"),
         "VIRTUAL": ("virtual_bytes", "VmSize")}
GROWER = """
import mmap
print("ready", flush=True)
input()
shared, own = mmap.mmap(-1, 1000 << 20), b"x" * (40 << 20)
shared.write(own[:20 << 20])
print("grown", flush=True)
input()
"""


def test_status_shows_the_current_sizes_of_a_process_in_100_columns(lab):
    python = Path(sys.executable).resolve()
    grower = lab.workload(python, "-c", GROWER)
    daemon = lab.daemon({"t": {"pid": grower.pid}}, interval="1d")
    grower.send()
    grower.expect("grown")

    lines = lab.stackctl("status", daemon=daemon).stdout.splitlines()
    row = dict(zip(lines[-2].split(), lines[-1].split(), strict=True))
    status = json.loads(lab.stackctl("status", "--json", daemon=daemon).stdout)
    [process] = status["targets"][0]["processes"]
    for title, (key, field) in SIZES.items():
        size = pytest.approx(1024 * int(grower.status(field)[0]), rel=0.05)
        assert float(row[title][:-1]) * 1024 ** "BKMGT".index(row[title][-1]) == size, title
        assert process[key] == size, key
    assert lines[-3] == f"  executable   {python.name}: {python}"
    assert max(map(len, lines)) <= 100


def test_threads_leaves_no_temporary_file_when_it_is_terminated(site):
    dumper = site.start(build.STACKCTL, "-c", site.stackd.config, "threads", "busy", "-n", 1000,
                        "-o", "threads.txt")
    dumper.wait_for(lambda: list(site.dir.glob(".stackctl-*")), "the temporary file")
    dumper.signal(signal.SIGTERM)
    assert dumper.wait() == -signal.SIGTERM and not list(site.dir.glob(".stackctl-*"))


def test_a_bad_config_is_reported_to_whoever_asked(site):
    good = site.stackd.config.read_text()
    site.stackd.config.write_text(good + "frequncy = 5\n")
    errors = site.stackctl("reload", daemon=site.stackd, status=1).stderr
    assert f"stackd.conf:{good.count(chr(10)) + 1}: unknown key 'frequncy'" in errors
    assert list(status_of(site)[1]) == ["busy", "second", "absent"]

    site.stackd.config.write_text(good + f"[target new]\ncomm = {unique_name()}\n")
    site.stackctl("reload", daemon=site.stackd)
    assert "new" in status_of(site)[1]
    site.stackd.config.write_text(good)
    site.stackctl("reload", daemon=site.stackd)


@pytest.mark.parametrize("request_bytes, cause", [
    (b"status\n", "a JSON object"),
    (b"\xff\x00\n", "a JSON object"),
    (b'{"command": 5}', "a JSON object"),
    (b"[" * 4000, "a JSON object"),
    (b'{"command": "dance\\u001b"}', 'no command "dance?"'),
    (b'{"command": "record", "target": "nope", "seconds": 1}', 'no target "nope"'),
    (b'{"command": "record", "target": "busy", "seconds": 1e99}', "seconds must be"),
    (b" " * 4096, "at most 4096 bytes"),
])
def test_a_malformed_request_is_told_why(site, request_bytes, cause):
    assert cause in ask(site.stackd, request_bytes)["error"]


def test_silent_and_vanishing_clients_keep_nobody_out(site):
    silent = [connect(site.stackd) for _ in range(200)]
    for _ in range(20):
        with connect(site.stackd) as client:
            client.sendall(b'{"command": "status"}\n')
    site.stackctl("flush", daemon=site.stackd)
    assert silent[0].recv(1) == b""
    for client in silent:
        client.close()


def test_a_recording_on_request_is_not_written_and_takes_nothing_from_the_files(site):
    site.stackctl("flush", daemon=site.stackd)
    count = len(site.stackd.windows("busy"))
    reply = ask(site.stackd, {"command": "record", "target": "busy", "seconds": 0.5})
    site.stackctl("flush", daemon=site.stackd)

    lines = reply["profiles"]["cpu"]["folded"].splitlines()
    recorded = sum(int(line.rpartition(" ")[2]) for line in lines)
    regular = site.stackd.windows("busy")[count:]
    assert not reply["partial"] and any(";main;outer;inner" in line for line in lines)
    assert len(regular) == 1 and regular[0]["cpu"].total >= recorded > 0


def run_as(site, group, command, status):
    program = site.dir / "stackctl"
    if not program.exists():
        program.write_bytes(build.STACKCTL.read_bytes())
        program.chmod(0o755)
    return site.run(host.tool("setpriv"), "--reuid", NOBODY, "--regid", group, "--clear-groups",
                    program, "-c", site.stackd.config, command, status=status)


def test_output_group_may_only_read_and_others_not_even_that(site):
    assert "busy: 1 process" in run_as(site, NOBODY, "status", 0).stdout
    assert "flush needs root" in run_as(site, NOBODY, "flush", 1).stderr
    assert "reload needs root" in run_as(site, NOBODY, "reload", 1).stderr
    assert "only to root" in run_as(site, NOBODY - 1, "status", 1).stderr


def test_the_socket_is_private_and_outlives_neither_a_stop_nor_a_kill(lab):
    daemon = lab.daemon({"t": {"comm": unique_name()}})
    assert not daemon.control_socket.stat().st_mode & stat.S_IRWXO
    daemon.kill()
    assert "not running" in lab.stackctl("status", daemon=daemon, status=1).stderr

    daemon.start()
    daemon.wait_ready()
    lab.stackctl("status", daemon=daemon)
    daemon.stop()
    assert not daemon.control_socket.exists()


def test_a_process_that_leaves_in_mid_sleep_keeps_its_time_as_lost(lab):
    sleeper = lab.workload("waits", "asleep")
    first = {"pid": sleeper.pid}
    daemon = lab.daemon({"first": first}, interval="1d")
    began = time.time()
    time.sleep(0.3)
    asleep = time.time() - began
    daemon.configure({"usurper": first, "first": first}, interval="1d")
    daemon.reload()
    daemon.stop()
    offcpu = daemon.profile("first", "offcpu")
    assert offcpu.lost >= 1e6 * asleep * int(sleeper.status("Threads")[0])
