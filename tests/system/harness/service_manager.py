"""Stands in for systemd at the other end of NOTIFY_SOCKET."""

import contextlib
import socket
import threading
import time

_lock = threading.RLock()
_listening = set()


class ServiceManager:
    def __init__(self, path):
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._socket.setblocking(False)
        path.chmod(0o666)
        self._lines = []
        with _lock:
            _listening.add(self)

    def lines(self):
        with _lock, contextlib.suppress(BlockingIOError):
            while self in _listening:
                self._lines += self._socket.recv(65536).decode().splitlines()
        return self._lines

    def close(self):
        with _lock:
            self.lines()
            _listening.discard(self)
            self._socket.close()


def _keep_reading():
    """A socket queues only ten messages, and then blocks its sender."""
    while True:
        with _lock:
            for manager in _listening:
                manager.lines()
        time.sleep(0.02)


# One thread from the start, since none can be made while new processes go to a PID namespace.
threading.Thread(target=_keep_reading, daemon=True).start()
