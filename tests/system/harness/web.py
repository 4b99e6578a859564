"""One `stackctl serve`, on a loopback port of the kernel's choosing."""

import collections
import contextlib
import http.client
import json
import signal
import socket
import urllib.parse

from . import build, host
from .wait import TIMEOUT

Reply = collections.namedtuple("Reply", "status headers body text")


def write_config(lab, web="", **settings):
    """A config for serving the folder `output` with no daemon. `web` is the rest of the file."""
    settings = {"output_dir": lab.dir / "output", "control_socket": lab.dir / "control"} | settings
    path = lab.dir / "serve.conf"
    path.write_text("[stackd]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
                    + f"[web]\n{web}\n")
    return path


def nginx(lab, path, upstream):
    """Starts a reverse proxy, and returns the address under which it has `upstream`."""
    with socket.socket() as placeholder:  # so that nobody else takes the port meanwhile
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        placeholder.bind(("127.0.0.1", 0))
        address = "%s:%d" % placeholder.getsockname()
        folders = "".join(f"{kind}_temp_path nginx-{kind};\n"
                          for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (lab.dir / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{
                access_log off; {folders}
                server {{
                    listen {address} reuseport;
                    location {path} {{ proxy_pass {upstream}; }}
                }}
            }}""")
        server = lab.start(host.tool("nginx"), "-e", "stderr", "-p", lab.dir, "-c", "nginx.conf")
        server.wait_for((lab.dir / "nginx.pid").exists, "it to listen")
    return f"http://{address}{path}"


class Site:
    def __init__(self, lab, config, **options):
        self.process = lab.start(build.STACKCTL, "-c", config, "serve", "--listen", "127.0.0.1:0",
                                 **options)
        lab.callback(self.stop)
        self.url = self.process.expect(r"http://\S+/")[0]
        self.address = urllib.parse.urlsplit(self.url).netloc

    def stop(self):
        if self.process.running:
            self.process.signal(signal.SIGTERM)
            assert self.process.wait() == 0, self.process.log

    def request(self, path, method="GET", headers=None, body=None, **parameters):
        if parameters:
            path += "?" + urllib.parse.urlencode(parameters)
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=TIMEOUT)) as link:
            link.request(method, path, body, headers or {})
            reply = link.getresponse()
            data = reply.read()
        return Reply(reply.status, reply.headers, data, data.decode(errors="replace"))

    def json(self, path, **options):
        reply = self.request(path, **options)
        assert reply.status == 200, reply.text
        return json.loads(reply.body)
