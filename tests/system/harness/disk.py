"""A file system to fill."""

import contextlib
from pathlib import Path

from . import isolation
from .wait import wait_for


class Disk:
    """A small file system that only its daemon has mounted."""

    def __init__(self, lab, name):
        self.lab = lab
        self.mount_point = lab.dir / name
        self.mount_point.mkdir()
        holder = lab.workload("waits", wrapper=isolation.with_mounts(
            f"mount -t tmpfs -o size=8M disk {self.mount_point}"))
        self.wrapper = ["nsenter", "--mount", f"--target={holder.pid}"]
        self.path = Path(f"/proc/{holder.pid}/root{self.mount_point}")
        self.targets = {"t": {"pid": holder.pid}}

    def daemon(self, **settings):
        daemon = self.lab.daemon(self.targets, wrapper=self.wrapper, wait=False,
                                 output_dir=self.mount_point / "output", **settings)
        daemon.output_dir = self.path / "output"
        return daemon

    def fill(self):
        with contextlib.suppress(OSError):
            (self.path / "ballast").write_bytes(bytes(9 << 20))

    def remount(self, mode):
        command = [*self.wrapper, "mount", "-o", f"remount,{mode}", self.mount_point]
        wait_for(lambda: self.lab.run(*command, status=None).returncode == 0, "the remount")
