"""Profiles many programs in one run of the daemon, since each run takes seconds."""

import signal
import time

import pytest

from .window import sampled


class Survey:
    """`survey[name]` is that program's CPU profile. A program that was skipped skips its reader."""

    def __init__(self, lab):
        self.lab = lab
        self._windows = {}
        self._processes = {}
        self._targets = {}
        self._skipped = {}

    def add(self, name, start, **keys):
        """`start(lab)` returns a busy Process. `keys` are its target's settings."""
        try:
            process = start(self.lab)
        except pytest.skip.Exception as reason:
            self._skipped[name] = reason
            return
        # Dozens of spinners would starve whatever has yet to start.
        process.signal_group(signal.SIGSTOP)
        self._processes[name] = process
        self._targets[name] = {"pid": process.pid, **keys}

    def run(self, samples, warm_up=0, **settings):
        """Lets each program run until it has that many samples.

        The windows with its first `warm_up` samples are left out: the daemon learns of some code
        only from samples in it, and it competes with every program here for a CPU.
        """
        daemon = self.lab.daemon(self._targets, profiles="cpu", **settings)
        for process in self._processes.values():
            process.signal_group(signal.SIGCONT)
        for name in self._processes if warm_up else []:
            daemon.settled_windows(name, warm_up)
        since = time.time() if warm_up else 0
        for name, process in self._processes.items():
            self._windows[name] = daemon.settled_windows(name, samples, since)
            process.signal_group(signal.SIGSTOP)
        daemon.stop()
        return self

    def windows(self, name):
        if name in self._skipped:
            raise self._skipped[name]
        return self._windows[name]

    def __getitem__(self, name):
        return sampled(self.windows(name))
