"""Namespaces and cgroups of a test's own, so that nothing it does reaches the rest of the host.

A wrapper is the start of a command line, which executes the words that follow it.
"""

import contextlib
import os
import shlex
from pathlib import Path

import pytest

from .host import libc, require_root
from .lab import unique_name
from .wait import wait_for

CLONE_NEWPID = 0x20000000
OWN_PROC = ["unshare", "--mount-proc"]


def with_mounts(*commands):
    """A wrapper that first runs shell commands in a new mount namespace."""
    require_root()
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*commands, 'exec "$@"']), "sh"]


def with_file(lab, path, text):
    """A wrapper under which a file, such as one in /proc/sys, seems to hold `text`."""
    fake = lab.dir / unique_name("fake")
    fake.write_text(text)
    return with_mounts(f"mount --bind {fake} {path}")


def container(layer):
    """A wrapper with its own PID and mount namespaces, and a root on overlayfs.

    The root holds the files of the directory `layer`, laid over the host's /usr.
    """
    require_root()
    for name in ("usr", "proc", "tmp", "dev"):
        (layer / name).mkdir(parents=True, exist_ok=True)
    for name in ("bin", "lib", "lib64"):
        (layer / name).symlink_to(f"usr/{name}")
    scratch = layer.with_name(f"{layer.name}-scratch")
    scratch.mkdir()
    lower = shlex.quote(str(layer))
    return ["unshare", "--pid", "--fork", "--kill-child", *with_mounts(
        f"mount -t tmpfs scratch {scratch}; cd {scratch}; mkdir root upper work",
        f"mount -t overlay -o lowerdir={lower},upperdir=upper,workdir=work root root",
        f"mount -t overlay -o lowerdir={lower}/usr:/usr usr root/usr",
        "mount -t proc proc root/proc; mount --rbind /dev root/dev",
        "cd root; pivot_root . .; umount --no-mtab --lazy .; cd /")]


def enter_pid_namespace(lab):
    """All that the lab starts from now on is in a new PID namespace.

    A daemon needs the wrapper OWN_PROC there, and then sees no other process.
    """
    require_root()
    original = lab.enter_context(open("/proc/self/ns/pid"))
    assert libc.unshare(CLONE_NEWPID) == 0
    lab.callback(libc.setns, original.fileno(), CLONE_NEWPID)
    init = lab.start("sleep", "infinity")
    assert inner_pid(init) == 1


def inner_pid(process):
    return int(process.status("NSpid")[-1])


class Cgroup:
    """A new v2 cgroup, by default below that of the tests. Make it before its processes."""

    def __init__(self, lab, parent=None):
        require_root()
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
        if not roots:
            pytest.skip("needs cgroup v2")
        own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip().rstrip("/")
        self.name = f"{parent.name if parent else own}/{unique_name('stackd-test')}"
        self._directory = Path(roots[0] + self.name)
        self._directory.mkdir()
        self.wrapper = ["sh", "-ec", f'echo $$ > {self._directory}/cgroup.procs; exec "$@"', "sh"]
        lab.callback(wait_for, self._remove, f"{self.name} to empty")

    def as_host_pressure(self):
        """A wrapper under which /proc/pressure shows that of this cgroup alone."""
        if not (self._directory / "cpu.pressure").exists():
            pytest.skip("needs pressure stall information")
        return with_mounts(*(f"mount --bind {self._directory}/{name}.pressure /proc/pressure/{name}"
                             for name in ("cpu", "io", "memory")))

    def add(self, process):
        (self._directory / "cgroup.procs").write_text(str(process.pid))

    def _remove(self):
        with contextlib.suppress(OSError):
            os.rmdir(self._directory)
        return not self._directory.exists()
