"""A stand-in for Pyroscope's /ingest, on loopback. It is stricter than the real one.

Its rules come from pkg/ingester/pyroscope, pkg/distributor, api/model/labelset and pkg/validation
in Pyroscope's source. A request that is malformed, or that the real one would quietly cut short,
fails the test. One past a default limit is refused as the real one does it. Only the limits on a
profile's age and on the number of series are left out.
"""

import collections
import contextlib
import http.server
import re
import threading
import time
import urllib.parse

from .pprof import Pprof

Upload = collections.namedtuple("Upload", "service labels profile headers time")
HANG_UP = "hang up"  # a planned answer: take the profile, and close without a word
PUSH_FAILED = "pushing IngestInput-pprof failed "
RATE_LIMITED = (429, PUSH_FAILED + "resource_exhausted: push rate limit exceeded")
BURST, BYTES_PER_SECOND = 2 << 20, 4 << 20
ADDED_LABELS = ["__name__", "__delta__", "pyroscope_spy", "service_name"]


def breaks_a_limit(upload):
    profile, labels = upload.profile, upload.labels
    values = [upload.service, *labels.values(), *(name for own in profile.owners for name in own)]
    return (profile.sample_count > 16000
            or len(ADDED_LABELS) + len(labels) + max(map(len, profile.owners)) > 30
            or any(len(key) > 1024 for key in labels)
            or any(len(value.encode()) > 2048 for value in values))


def parse_name(name):
    service, pairs = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", name, re.A).groups()
    pairs = [pair.split("=", 1) for pair in pairs.split(",")]
    labels = dict(pairs)
    assert len(labels) == len(pairs) and "service_name" not in labels, "duplicate label"
    assert all(re.fullmatch(r"(?!__)[A-Za-z_]\w*", key, re.A) and labels[key] for key in labels)
    return service, labels


class Handler(http.server.BaseHTTPRequestHandler):
    def parse_upload(self, body):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True, errors="strict"))
        assert url.path == "/ingest" and ";" not in url.query
        assert query["format"] == "pprof" and "form" not in self.headers["Content-Type"]
        profile = Pprof(body)
        assert profile.total > 0 and not any("-" in kind for kind in profile.types)
        assert profile.depth <= 1000 and profile.longest_string <= 65535
        assert int(query["from"]) == int(profile.start) < int(query["until"])
        return Upload(*parse_name(query["name"]), profile, self.headers, time.monotonic())

    def do_POST(self):
        owner = self.server.owner
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        try:
            upload = self.parse_upload(body)
        except Exception as error:
            owner.violations.append((self.path, error))
            return self.send_error(400)
        owner.attempts.append(upload)
        answer = owner.plan.pop(0) if owner.plan else owner.refusal(upload) or (200, "")
        if callable(answer):
            answer = answer()
        if not isinstance(answer, tuple) or answer[0] == 200:
            owner.taken.append(upload)
        if isinstance(answer, threading.Event):
            answer.wait()
        if isinstance(answer, tuple):
            status, text, *headers = answer
            self.send_response(status)
            for header in [("Content-Length", len(text)), *headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Pyroscope:
    """Holds its port from the start, but refuses connections until `listen`.

    `plan` has the next answers: (status, text, *headers), HANG_UP, or an Event, which takes the
    profile and hangs up once it is set. A function is called, and gives one of those. With no
    plan the limits decide, and the rate limit also refuses whatever `is_over_quota(upload)`.
    """

    def __init__(self, lab):
        self.plan, self.attempts, self.taken, self.violations = [], [], [], []
        self.is_over_quota = lambda upload: False
        self._tokens, self._tokens_time = BURST, time.monotonic()
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False)
        self._server.owner = self
        self._server.server_bind()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._endings = lab.enter_context(contextlib.ExitStack())
        self._endings.callback(self._close)

    def refusal(self, upload):
        if upload.profile.size > 4 << 20:
            return 422, "parsing IngestInput-pprof failed invalid_argument: size exceeds maximum"
        size = upload.profile.size + sum(len(key + value) for key, value in upload.labels.items())
        earned = (upload.time - self._tokens_time) * BYTES_PER_SECOND
        self._tokens, self._tokens_time = min(BURST, self._tokens + earned), upload.time
        if size > self._tokens or self.is_over_quota(upload):
            return RATE_LIMITED
        self._tokens -= size
        return (422, PUSH_FAILED + "invalid_argument: limit") if breaks_a_limit(upload) else None

    def stored(self, sample_type):
        """The sum that a query gives. Of one series and millisecond, only one profile is kept."""
        kept = {(upload.service, str(upload.labels), upload.profile.millisecond): upload.profile
                for upload in list(self.taken) if upload.profile.types[0] == sample_type}
        return sum((profile.stacks for profile in kept.values()), collections.Counter())

    def listen(self):
        self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self._endings.callback(self._server.shutdown)
        return self

    def _close(self):
        self._server.server_close()
        assert not self.violations
