"""stackctl serve over plain HTTP: its API and its guards."""

import base64
import concurrent.futures
import gzip
import os
import random
import socket
import time

import pytest

from harness import Lab, build, host
from harness.wait import TIMEOUT
from harness.web import Site, write_config
from harness.window import write_window

START = 1_800_000_000  # 2027-01-15T08:00:00Z
TOKEN = "0123456789abcdef-token"
DB = "/api/targets/db/"


def write_db(lab):
    folder = lab.dir / "output" / "db"
    processes = [{"rss_bytes": 4096}, {"rss_bytes": 1 << 20, "gone": True}]
    for minute in range(3):
        write_window(folder, START + 60 * minute, details={"processes": processes},
                     cpu=f"db;io-1;read 600\ndb;io-2;write 1200\ndb;main;m{minute} 1200\n",
                     offcpu="db;main;wait;[sleep] 30000000\n")
    return folder


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        write_window(write_db(lab) / "incidents" / "20270115T080100Z-stall", START + 60, 5,
                     cpu="db;main;stalled 7\n")
        yield Site(lab, write_config(lab, "hosts = stackd.test\n[target new]\ncomm = none"))


def functions(profile):
    return {row["name"]: row["flat"] for row in profile["top"]["functions"]}


def test_the_timeline_has_rates_kinds_and_incidents(site):
    assert site.json("/api/targets")["targets"] == ["new", "db"]
    timeline = site.json(DB + "timeline", last="2m")
    assert timeline["extent"] == {"since": START * 1000, "until": (START + 180) * 1000}
    assert [kind["name"] for kind in timeline["types"]] == ["cpu", "offcpu", "wall"]
    points = timeline["points"]
    assert (points["cpu"], points["sleep"], points["rss"]) == ([0.5] * 2, [0.5] * 2, [4096] * 2)
    assert timeline["incidents"] == [
        {"name": "20270115T080100Z-stall", "trigger": "stall", "time": (START + 60) * 1000}]


def test_the_timeline_follows_windows_that_come_and_go(lab):
    folder = write_db(lab)
    site = Site(lab, write_config(lab))
    assert site.json(DB + "timeline")["points"]["cpu"] == [0.5] * 3
    (folder / "20270115T080000Z.json").unlink()
    (folder / "20270115T080400Z.json").write_text("{")
    write_window(folder, START + 180, cpu="db;main;f 6000\n")
    assert site.json(DB + "timeline")["points"]["cpu"] == [0.5, 0.5, 1]


def test_a_profile_is_narrowed_by_time_pool_thread_and_incident(site):
    minute = site.json(DB + "profile", since=f"@{START + 60}", until="2027-01-15T08:02:00Z")
    assert functions(minute) == {"read": 600, "write": 1200, "m1": 1200}
    assert minute["threads"] == [{"name": "io-*", "weight": 1800}, {"name": "main", "weight": 1200}]
    pool = site.json(DB + "profile", pool="io-*")
    assert [thread["name"] for thread in pool["threads"]] == ["io-2", "io-1"]
    assert functions(site.json(DB + "profile", pool="io-*", thread="io-1")) == {"read": 1800}
    assert functions(site.json(DB + "profile", focus="^m[12]$")) == {"m1": 1200, "m2": 1200}
    assert functions(site.json(DB + "profile", incident="20270115T080100Z-stall")) == {"stalled": 7}


def test_a_pool_weighs_what_its_row_said(lab):
    write_window(lab.dir / "output" / "db", START, cpu="".join(
        f"python3;{thread};f {1 << bit}\n" for bit, thread in enumerate(
            ["python3", "python2", "w-1", "w-2/7", "w-io-1", "w-[a]", "w-?"])))
    site = Site(lab, write_config(lab))
    pools = {pool["name"]: pool["weight"] for pool in site.json(DB + "profile")["threads"]}
    assert pools == {"python3": 1, "python*": 2, "w-*": 12, "w-io-*": 16, "w-[a]": 32, "w-?": 64}
    assert pools == {name: site.json(DB + "profile", pool=name)["top"]["total"] for name in pools}


def test_the_table_takes_the_groupings_of_top(site):
    profile = site.json(DB + "profile", by="thread")
    assert functions(profile) == {"io-*": 5400, "main": 3600}
    assert {"function", "site", "module"} < {each["name"] for each in profile["groupings"]}
    assert functions(site.json(DB + "profile", by="process")) == {"db": 9000}


def test_a_zoom_cuts_a_download_as_far_as_it_exists(site):
    def stacks(**view):
        return site.request(DB + "download", format="folded", **view).text

    assert stacks(zoom="db;main;m1") == stacks(zoom="m1;main", reverse=1) == "db;main;m1 1200\n"
    assert stacks(zoom="db;io-*;gone;read") == "db;io-*;read 1800\ndb;io-*;write 3600\n"
    assert stacks(zoom="gone") == stacks()
    page = site.request(DB + "download", format="html", search=b"</script>\xff\n").text
    assert '"search":"\\u003c/script\\u003e??"' in page


def test_an_incident_gives_what_can_be_read_and_follows_no_link(lab):
    folder = write_db(lab) / "incidents" / "20270115T080100Z-stall"
    folder.mkdir(parents=True)
    (lab.dir / "secret").write_text("secret\n")
    (folder / "counters-start.txt").write_bytes(b"Name:\tdb\xff\n")
    (folder / "counters-end.txt").symlink_to(lab.dir / "secret")
    (folder / "trigger.json").write_text("[]")
    (folder / "threads-start.json").write_text('{"threads": [{"stack": 7}], "stacks": []}')
    os.mkfifo(folder / "threads-end.json")
    incident = Site(lab, write_config(lab)).json(DB + "incident", incident=folder.name)
    assert (incident["trigger"], incident["snapshots"]) == (None, {})
    assert incident["counters"] == {"start": ["Name: db?"]}
    assert sorted(warning.split()[2] for warning in incident["warnings"]) == [
        "counters-end.txt:", "threads-end.json:", "threads-start.json:", "trigger.json:"]


def test_downloads_are_named_files(site):
    assert site.request(DB + "download", format="folded", thread="io-1").text == \
        "db;io-1;read 1800\n"
    reply = site.request(DB + "download", format="pprof", type="offcpu")
    assert b"[sleep]" in gzip.decompress(reply.body)
    assert reply.headers["Content-Disposition"] == \
        'attachment; filename="db-20270115T080000Z.offcpu.pb.gz"'


@pytest.mark.parametrize("path, parameters, status, cause", [
    ("/nothing", {}, 404, "nothing is at this path"),
    ("/api/targets/other/profile", {}, 404, "no target 'other'"),
    ("/api/targets/new/profile", {}, 404, "no windows yet"),
    ("/api/targets/%2e%2e/profile", {}, 404, "no target '..'"),
    ("/api/targets/db%2fincidents/profile", {}, 404, "nothing is at this path"),
    ("/api/targets//profile", {}, 404, "no target ''"),
    (DB + "profile", {"incident": ".."}, 404, "no incident"),
    (DB + "profile", {"incident": "20270115T080100Z-stall/../.."}, 404, "no incident"),
    (DB + "incident", {}, 404, "no incident"),
    (DB + "incident", {"incident": "20270115T080100Z-stall/.."}, 404, "no incident"),
    (DB + "profile", {"by": "colour"}, 400, "cannot be grouped"),
    (DB + "profile", {"until": "2020-01-01"}, 404, "its windows run from 2027"),
    (DB + "profile", {"since": "<b>\x1b"}, 400, "<b>?"),
    (DB + "profile", {"type": "fuel"}, 400, "the types are cpu"),
    (DB + "profile", {"focus": "("}, 400, "not a regular expression"),
    (DB + "profile", {"focus": "((a{99}){99}){99}"}, 400, "repeated group"),
    (DB + "profile", {"ignore": "(a*)\\1"}, 400, "back-references"),
    (DB + "profile", {"focus": "(^|$)" * 30}, 400, "too many anchors"),
    (DB + "profile", {"focus": "[[.].][]a" + "+" * 40 + "]"}, 400, "no '++'"),
    (DB + "profile", {"thread": "*" * 201}, 400, "longer than 200"),
    (DB + "download", {"format": "png"}, 400, "format must be"),
])
def test_bad_requests_get_the_cause_as_plain_text(site, path, parameters, status, cause):
    reply = site.request(path, **parameters)
    assert (reply.status, reply.headers.get_content_type()) == (status, "text/plain")
    assert cause in reply.text and reply.text.count("\n") == 1
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_costly_regular_expression_is_cut_short(lab):
    generator = random.Random(1)
    names = (f"{generator.getrandbits(400):b}" for _ in range(10000))
    write_window(lab.dir / "output" / "db", START, cpu="".join(f"db;t;f{n} 1\n" for n in names))
    reply = Site(lab, write_config(lab)).request(DB + "profile", focus=".*1" + "." * 60 + "x")
    assert (reply.status, "takes too long" in reply.text) == (400, True)


def test_sizes_and_methods_are_bounded(site):
    assert site.request("/", headers={"Content-Length": 1 << 30}).status == 413
    assert site.request("/", headers={"Transfer-Encoding": "chunked"}).status == 411
    assert site.request("/", headers={"X-Filler": "x" * 66000}).status == 431
    assert site.request("/", "DELETE").status == 405


def test_the_page_may_load_only_its_own_files(site):
    policy = site.request("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "script-src 'self';" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("headers, status", [
    ({"Host": "localhost:9000"}, 200),
    ({"Host": "[::1]"}, 200),
    ({"Host": "Stackd.test:443"}, 200),
    ({"Host": "other.test"}, 403),
    ({"Host": "127.0.0.1.other.test"}, 403),
    ({"Host": "localhost:1@other.test"}, 403),
    ({"Host": "localhost", "Origin": "http://localhost"}, 200),
    ({"Origin": "http://other.test"}, 403),
    ({"Sec-Fetch-Site": "cross-site"}, 403),
])
def test_other_names_and_sites_are_refused(site, headers, status):
    assert site.request("/api/targets", headers=headers).status == status


def test_links_do_not_lead_out_of_the_output_directory(lab):
    folder = write_db(lab)
    outside = write_window(lab.dir / "outside", START + 600, cpu="db;main;secret 1\n")
    (lab.dir / "output" / "linked").symlink_to(outside.parent)
    (folder / "below").symlink_to(outside.parent)
    (folder / "incidents").mkdir()
    (folder / "incidents" / "20270115T080100Z-x").symlink_to(outside.parent)
    (folder / "20270115T080000Z.cpu.folded").unlink()
    (folder / "20270115T080000Z.cpu.folded").symlink_to(outside.with_suffix(".cpu.folded"))
    (folder / outside.name).symlink_to(outside)

    site = Site(lab, write_config(lab))
    assert site.json("/api/targets")["targets"] == ["db"]
    assert site.request("/api/targets/linked/profile").status == 404
    assert site.request(DB + "profile", incident="20270115T080100Z-x").status == 404
    assert len(site.json(DB + "timeline")["points"]["cpu"]) == 3
    profile = site.json(DB + "profile")
    assert set(functions(profile)) == {"read", "write", "m1", "m2"}
    assert all("symbolic link" in warning for warning in profile["warnings"])
    assert len(profile["warnings"]) == 2


def test_the_token_is_needed_everywhere_as_bearer_or_password(lab):
    (lab.dir / "token").write_text(f"\ufeff{TOKEN}\r\n")
    site = Site(lab, write_config(lab, f"token_file = {lab.dir}/token"))

    def status(authorization):
        return site.request("/", headers={"Authorization": authorization}).status

    def basic(pair):
        return "Basic " + base64.b64encode(pair.encode()).decode()

    for path in ("/", "/api/targets", "/nothing"):
        assert site.request(path).headers["WWW-Authenticate"].startswith("Basic")
    assert status(f"Bearer {TOKEN}") == status(basic(f"anyone:{TOKEN}")) == 200
    for wrong in ("", TOKEN[:-1], TOKEN + "x", TOKEN * 100):
        assert status(f"Bearer {wrong}") == status(basic(f"{TOKEN}:{wrong}")) == 401


@pytest.mark.parametrize("web, options, cause", [
    ("listen = 0.0.0.0:7420", [], "serve.conf:5: listen: other hosts could reach"),
    ("", ["--listen", "[::]:0"], "set token_file"),
    ("listen = db1:7420", [], "not an IP address and a port"),
    ("token_file = {dir}/missing", [], "cannot read token_file"),
    ("token_file = {dir}/short", [], "16 to 512 characters"),
])
def test_an_unsafe_configuration_does_not_start(lab, web, options, cause):
    (lab.dir / "short").write_text("secret\n")
    config = write_config(lab, web.format(dir=lab.dir))
    # With no network, a server that did start could not be reached.
    result = lab.run(host.tool("unshare"), "-rn", build.STACKCTL, "-c", config, "serve", *options,
                     status=78)
    assert cause in result.stderr


def test_stopping_does_not_wait_for_a_snapshot(lab):
    site = Site(lab, write_config(lab, "[target db]\ncomm = none"))
    with socket.socket(socket.AF_UNIX) as silent, concurrent.futures.ThreadPoolExecutor() as pool:
        silent.bind(str(lab.dir / "control"))
        silent.listen()
        silent.settimeout(TIMEOUT)
        pool.submit(site.request, DB + "snapshot", "POST")
        with silent.accept()[0]:
            asked = time.monotonic()
            site.stop()
            assert time.monotonic() - asked < 30  # the daemon is given 60 s to answer


def test_a_taken_port_is_named(lab, site):
    result = lab.stackctl("-c", write_config(lab), "serve", "--listen", site.address, status=1)
    assert f"cannot listen on {site.url}: Address already in use" in result.stderr


@pytest.mark.failpoints
def test_requests_beyond_the_bound_are_refused_and_the_page_still_loads(lab):
    write_db(lab)
    site = Site(lab, write_config(lab), env={"STACKD_FAILPOINTS": "web-question=sleep:200000"})
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        try:
            asked = [pool.submit(site.request, DB + "profile") for _ in range(5)]
            first = next(concurrent.futures.as_completed(asked)).result()
            assert (first.status, first.headers["Retry-After"]) == (429, "5")
            assert site.request(DB + "timeline").status == 200
            assert sum(future.done() for future in asked) == 1
        finally:
            site.process.kill()
