"""What each client of the control socket may do, and that none holds up the daemon."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import Lab, assert_gapless, host, unique_name, wait_for
from harness.isolation import with_file
from harness.wait import TIMEOUT
from harness.web import Site

NOBODY = 65534
GROUPS = {"stackd": 64001, "stackd-view": 64002, "stackd-files": 64003, "readers": 64004}
GROUP_FILE = "".join(f"{name}:x:{number}:\n" for name, number in GROUPS.items())
RIVALS = 64
LONG_RECORDING = {"command": "record", "target": "t", "seconds": 3000}

# Sends each argument on a connection of its own, and then prints the replies.
CLIENT = """
import socket, sys
clients = [socket.socket(socket.AF_UNIX) for _ in sys.argv[2:]]
for client, request in zip(clients, sys.argv[2:]):
    client.connect(sys.argv[1])
    try:
        client.sendall(request.encode() + b"\\n")
    except BrokenPipeError:
        pass
for client in clients:
    print(client.makefile().readline(), end="", flush=True)
"""


def send(lab, daemon, request):
    client = lab.enter_context(socket.socket(socket.AF_UNIX))
    client.settimeout(TIMEOUT)
    client.connect(str(daemon.control_socket))
    client.sendall(json.dumps(request).encode() + b"\n")
    return client


def reply_to(client):
    with client, client.makefile() as lines:
        return json.loads(lines.readline())


def target_status(lab, daemon):
    return json.loads(lab.stackctl("status", "--json", daemon=daemon).stdout)["targets"][0]


def wait_recordings(lab, daemon, count):
    wait_for(lambda: target_status(lab, daemon)["recordings"] == count, f"{count} recordings")


def client_in(groups, daemon, *requests):
    numbers = ",".join(str(GROUPS[name]) for name in groups)
    return [host.tool("setpriv"), "--reuid", NOBODY, "--regid", NOBODY, "--groups", numbers,
            Path(sys.executable).resolve(), "-I", "-c", CLIENT, daemon.control_socket,
            *map(json.dumps, requests)]


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        lab.stackd = lab.daemon(
            {"t": {"pid": lab.start("sleep", "infinity").pid}},
            {"trigger look": {"target": "t", "capture": "1s", "cooldown": "0s"}}, interval="1d",
            output_group=GROUPS["readers"], wrapper=with_file(lab, "/etc/group", GROUP_FILE))
        yield lab


@pytest.mark.parametrize("groups, allowed", [
    (["stackd"], "status threads record flush reload trigger"),
    (["stackd", "stackd-view"], "status threads record"),
    (["stackd", "stackd-view", "readers"], "status threads record"),
    (["stackd", "stackd-files", "readers"], ""),
    (["stackd-view"], ""),
    (["readers"], "status threads"),
])
def test_groups_decide_what_a_client_may_ask(site, groups, allowed):
    commands = ["status", "threads", "record", "flush", "reload", "trigger"]
    requests = [{"command": command, "target": "t", "seconds": 0.01, "name": "look", "wait": True}
                for command in commands]
    replies = site.run(*client_in(groups, site.stackd, *requests)).stdout.splitlines()
    errors = {command: json.loads(reply).get("error")
              for command, reply in zip(commands, replies, strict=True)}
    assert [command for command in commands if not errors[command]] == allowed.split(), errors
    assert all("root" in error for error in errors.values() if error)


def test_an_operator_gets_in_however_many_wait(site):
    with Lab() as crowd:
        crowd.start(*client_in(["stackd", "stackd-view"], site.stackd, *[LONG_RECORDING] * 100))
        waiting = [send(crowd, site.stackd, LONG_RECORDING) for _ in range(RIVALS + 1)]
        assert "busy" in reply_to(waiting[-1])["error"]
        for command in [["status"], ["reload"], ["flush"], ["threads", "t"]]:
            site.stackctl(*command, daemon=site.stackd)
        wait_recordings(site, site.stackd, 2 * RIVALS)
    wait_recordings(site, site.stackd, 0)


def test_a_recording_ends_when_its_client_leaves(lab):
    daemon = lab.daemon({"t": {"comm": unique_name(), "duration": "100ms"}}, interval="1d")
    client = send(lab, daemon, LONG_RECORDING)
    wait_for(lambda: target_status(lab, daemon)["sampling"], "sampling outside the schedule")
    client.close()
    wait_for(lambda: not target_status(lab, daemon)["sampling"], "the pause to go on")


def test_a_remote_profile_ends_when_its_client_leaves(site):
    web = Site(site, site.stackd.config)
    name, port = web.address.split(":")
    with Lab() as crowd:
        for _ in range(16):
            crowd.enter_context(socket.create_connection((name, port))).sendall(
                b"GET /targets/t/debug/pprof/profile?seconds=300 HTTP/1.1\r\n"
                b"Host: localhost\r\n\r\n")
        wait_recordings(site, site.stackd, 16)
    wait_recordings(site, site.stackd, 0)
    assert web.request("/targets/t/debug/pprof/profile", seconds=0.01).status == 200


def stall_a_reload(lab, daemon, path):
    """Lays a FIFO over a file in the daemon's mount namespace. Returns what ends the stall."""
    fifo, inside = lab.dir / "fifo", [host.tool("nsenter"), "--mount", "--target", daemon.pid]
    os.mkfifo(fifo)
    lab.run(*inside, "mount", "--bind", fifo, path)
    daemon.signal(signal.SIGHUP)
    daemon.wait_for(lambda: "RELOADING=1" in daemon.notifications, "the reload to begin")

    def end():
        lab.run(*inside, "umount", "--lazy", path)
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))  # fails unless stackd waits there
    return end


def daemon_with_own_mounts(lab):
    files_only = with_file(lab, "/etc/nsswitch.conf", "passwd: files\ngroup: files\n")
    return lab.daemon({"t": {"comm": unique_name(), "user": "root"}}, wrapper=files_only)


@pytest.mark.parametrize("path", ["/etc/passwd", "/etc/group"])
def test_windows_and_commands_go_on_while_a_reload_waits_for_nss(lab, path):
    daemon = daemon_with_own_mounts(lab)
    end_stall = stall_a_reload(lab, daemon, path)
    assert_gapless(daemon.wait_windows("t", 2))
    reloads = [send(lab, daemon, {"command": "reload"}) for _ in range(RIVALS + 1)]
    assert "too many wait" in reply_to(reloads[0])["error"]
    lab.stackctl("status", daemon=daemon)
    lab.stackctl("flush", daemon=daemon)
    end_stall()
    assert reply_to(reloads[-1]) == {}


def test_a_reload_that_is_stuck_does_not_hold_up_a_stop(lab):
    daemon = daemon_with_own_mounts(lab)
    stall_a_reload(lab, daemon, "/etc/passwd")
    daemon.stop()
    assert daemon.windows("t")
