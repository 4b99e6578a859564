"""A child process that cannot outlive its test."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from .host import libc
from .wait import TIMEOUT, wait_for

PR_SET_PDEATHSIG = 1
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")


def check_sanitizers(output):
    assert not SANITIZER_REPORT.search(output), output


def environment(extra):
    return os.environ | {key: str(value) for key, value in (extra or {}).items()}


class Process:
    """Leads a session of its own. Its stdout and stderr go to one log, and stdin is a pipe."""

    def __init__(self, argv, log_path, env=None, **popen_options):
        self.name = Path(argv[0]).name
        self._log_path = log_path
        with open(log_path, "ab") as log:
            self._popen = subprocess.Popen(
                [str(word) for word in argv], stdin=subprocess.PIPE, stdout=log, stderr=log,
                bufsize=0, env=environment(env), start_new_session=True,
                preexec_fn=lambda: libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL), **popen_options)
        self.pid = self._popen.pid

    @property
    def log(self):
        return self._log_path.read_text(errors="replace")

    @property
    def running(self):
        # WNOWAIT leaves the zombie, so the process group's id stays ours until kill().
        return self._popen.returncode is None and not os.waitid(
            os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def wait_for(self, condition, what):
        """Like the plain wait_for, but fails at once if this process ends first."""
        def poll():
            running = self.running
            result = condition()
            assert result or running, f"{self.name} ended before {what}:\n{self.log}"
            return result
        return wait_for(poll, what)

    def expect(self, pattern, count=1):
        """Waits until the log has `count` matches of an expression, and returns the last."""
        return self.wait_for(lambda: list(re.finditer(pattern, self.log, re.M))[count - 1:count],
                             f"{pattern!r} in the log")[0]

    def send(self, line=""):
        self._popen.stdin.write(f"{line}\n".encode())

    def signal(self, number):
        assert self.running, self.log
        os.kill(self.pid, number)

    def set_niceness(self, niceness):
        """Where the scheduler groups processes by session, the group's value is what counts."""
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PGRP, self.pid, niceness)
            Path(f"/proc/{self.pid}/autogroup").write_text(str(niceness))

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def status(self, field):
        """The words of one line of /proc/PID/status."""
        text = Path(f"/proc/{self.pid}/status").read_text(errors="replace")
        return re.search(rf"^{field}:(.*)", text, re.M)[1].split()

    def children(self):
        return [int(pid) for path in Path(f"/proc/{self.pid}/task").glob("*/children")
                for pid in path.read_text().split()]

    def cpu_seconds(self):
        clock = ctypes.c_int()
        assert libc.clock_getcpuclockid(self.pid, ctypes.byref(clock)) == 0
        return time.clock_gettime(clock.value)

    def let_run(self, seconds):
        """Waits until it has used that much more CPU time."""
        goal = self.cpu_seconds() + seconds
        self.wait_for(lambda: self.cpu_seconds() >= goal, f"{seconds} s of CPU time")

    def wait(self):
        """Waits for it to end by itself, and returns its exit status."""
        wait_for(lambda: not self.running, f"{self.name} to end")
        return self.kill()

    def kill(self):
        """Ends its whole process group, and returns its exit status."""
        if self._popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.signal_group(signal.SIGKILL)
            self._popen.stdin.close()
        return self._popen.wait(TIMEOUT)

    def close(self):
        self.kill()
        check_sanitizers(self.log)
