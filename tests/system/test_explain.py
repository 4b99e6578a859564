"""`stackctl explain`, on made-up windows whose story is known."""

import json
import shlex
from datetime import datetime

import pytest

from harness.ctl import failure, stackctl
from harness.web import Site, write_config
from harness.window import write_seconds_window

START = 1_780_000_020  # on a minute
MIB = 1 << 20


def explain(*arguments):
    return json.loads(stackctl("explain", "--json", *arguments).stdout)


def findings(*arguments):
    return explain(*arguments)["findings"]


def offset(text):
    return round(datetime.fromisoformat(text).timestamp() - START, 1)


def shown_by(finding):
    return stackctl(*shlex.split(finding["command"])[1:]).stdout


def process(pid, mib=10, comm="db", **more):
    return {"pid": pid, "comm": comm, "rss_bytes": mib * MIB, **more}


def write_processes(folder, *minutes, asleep=None):
    for minute, processes in enumerate(minutes):
        weights = (asleep or {}).get(minute, {range(60): 10**6})
        write_seconds_window(folder, START + 60 * minute, details={"processes": processes},
                             offcpu={"db;db;main;accept;[sleep]": weights})
    return folder


def write_restart(folder):
    return write_processes(folder, [process(7)], [process(7, gone=True), process(9)], [process(9)],
                           asleep={1: {range(20): 10**6, range(23, 60): 10**6}})


def test_a_restart_has_its_seconds(tmp_path):
    [found] = findings(write_restart(tmp_path / "it's a db"))
    assert (found["kind"], offset(found["start"]), offset(found["end"])) == ("restart", 80, 83)
    assert found["processes"] == ["db"] and "PID 9" in found["summary"]
    assert "1 window" in shown_by(found)


def test_an_exit_is_no_restart(tmp_path):
    write_processes(tmp_path, [process(7)], [process(7, gone=True)], [], [])
    assert [(found["kind"], found["ongoing"]) for found in findings(tmp_path)] == [("exit", True)]


def test_helpers_and_workers_may_come_and_go(tmp_path):
    write_processes(tmp_path, *([process(7, 100), process(20 + i), process(50 + i, 1, "gzip")]
                                for i in range(5)))
    assert stackctl("explain", tmp_path).stdout.startswith("Nothing stands out in 5 windows, ")


@pytest.mark.parametrize("sizes, expected", [
    ([100, 100, 100, 200, 300, 400], [(180, 360, True)]),
    ([100, 200, 300, 400, 500, 600], [(60, 360, True)]),
    ([100, 100, 900, 900, 900, 900], [(120, 180, False)]),
    ([100, 300, 380, 400, 405, 406], []),  # a cache warms up
    ([100, 250, 400, 100, 250, 400], []),  # a collector's saw-tooth
    ([100, 100, 900, 100, 100, 900], []),
    ([10, 10, 20, 30, 40, 50], []),
])
def test_memory_growth(tmp_path, sizes, expected):
    write_processes(tmp_path, *([process(7, size)] for size in sizes))
    assert [(found["kind"], offset(found["start"]), offset(found["end"]), found["ongoing"])
            for found in findings(tmp_path)] == [("memory_growth", *each) for each in expected]


def test_what_is_no_window_is_refused(tmp_path):
    (tmp_path / "a.folded").write_text("a;b 1\n")
    assert "does not say when" in failure("explain", tmp_path / "a.folded")
    assert "has no windows" in failure("explain", tmp_path)
    assert "its windows run from" in failure("explain", write_restart(tmp_path / "db"), "--at",
                                             f"@{START - 100}")
    assert "takes one" in failure("explain", "a", "b", status=2)


def test_the_routes_answer_as_the_command_does(lab):
    folder = write_restart(lab.dir / "output" / "db")
    site = Site(lab, write_config(lab))
    [expected] = findings(folder)
    for path in ("/api/explain", "/api/explain?target=db", "/api/targets/db/explain"):
        [found] = site.json(path)["findings"]
        assert found | {"command": ""} == expected | {"command": ""}
    assert site.json("/api/explain", since=f"@{START + 130}")["findings"] == []
    assert site.request("/api/explain", target="../output").status == 404
    assert site.request("/api/explain", since="soon").status == 400
