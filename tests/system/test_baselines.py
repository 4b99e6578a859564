"""How a baseline is scaled, and what an empty one shows."""

import json

import pytest

from harness import build, host, read_windows
from harness.ctl import failure, stackctl, top, write_window
from harness.web import Site, write_config

GONE = [{"pid": 7, "comm": "db", "rss_bytes": 4096, "gone": True}]
RUN = {"whole_command": True}
OLD_RUN = {"target": "record", "partial": False, "processes": GONE}


def slow_and_fast(tmp_path, slow, fast):
    write_window(tmp_path / "slow", 0, {"cpu": {"db;db;work": 400}}, 4, **slow)
    write_window(tmp_path / "fast", 0, {"cpu": {"db;db;work": 100}}, 1, **fast)
    return tmp_path / "slow", "--base", tmp_path / "fast"


@pytest.mark.parametrize("slow, fast, base_total", [
    (RUN, RUN, 100), (OLD_RUN, OLD_RUN, 100), (RUN, OLD_RUN, 100), (RUN, {}, 400), ({}, RUN, 400),
    (RUN, {**OLD_RUN, "partial": True}, 400), (RUN, {**OLD_RUN, "target": "db"}, 400),
    (RUN, {**OLD_RUN, "processes": [*GONE, {"pid": 8}]}, 400),
    (RUN, {**OLD_RUN, "whole_command": False}, 400),
])
def test_only_two_whole_runs_are_unscaled_by_default(tmp_path, slow, fast, base_total):
    sides = slow_and_fast(tmp_path, slow, fast)
    assert top(*sides)["base_total"] == base_total
    assert top(*sides, "--no-scale")["base_total"] == 100
    assert top(*sides, "--normalize")["base_total"] == 400


def test_several_runs_are_compared_run_for_run(tmp_path):
    sides = slow_and_fast(tmp_path, RUN, RUN)
    write_window(tmp_path / "fast", 1, {"cpu": {"db;db;work": 100}}, 1, **RUN)
    text = stackctl("top", *sides).stdout
    assert "scaled by 0.5 to the same number of runs" in text and "+300.0%" in text


def test_a_recording_says_whether_its_command_ran_to_the_end(lab):
    host.require_bpf()
    spin = build.workload("spin")
    lab.stackctl("record", "-o", "short", "--", spin, 100)
    lab.stackctl("record", "-o", "long", "-d", "1h", "--", spin, 400)
    lab.stackctl("record", "-o", "cut", "-d", "100ms", "--",
                 "sh", "-c", "until [ -e cut/*.json ]; do sleep 0.1; done")
    assert [read_windows(lab.dir / name)[0].metadata["whole_command"]
            for name in ("short", "long", "cut")] == [True, True, False]
    compared = top("--type", "wall", "./long", "--base", "./short", cwd=lab.dir)
    assert compared["base_total"] == top("--type", "wall", lab.dir / "short")["total"]


@pytest.mark.parametrize("words, message", [
    ("--no-scale", "give one with --base"), ("--base x --no-scale --normalize", "either"),
])
def test_wrong_usage(words, message):
    assert message in failure("top", "-", *words.split(), status=2)


@pytest.fixture(params=["no samples", "no process", "empty file", "weightless file"])
def against_nothing(request, tmp_path):
    write_window(tmp_path / "now", 1, {"cpu": {"db;db;main;db+0x10": 50}})
    base = tmp_path / "base"
    if request.param.endswith("file"):
        base.write_text("" if request.param == "empty file" else "db;db;main 0\n")
    else:
        write_window(base, 0, {"cpu": {}} if request.param == "no samples" else {})
    return tmp_path / "now", "--base", base


def test_against_an_empty_baseline_everything_is_new(against_nothing):
    for scaling in [], ["--normalize"], ["--no-scale"]:
        table = top(*against_nothing, *scaling)
        assert (table["base_total"], table["functions"]["db+0x10"]["flat_change"]) == (0, 50)
    text = stackctl("top", *against_nothing).stdout
    assert "empty, so everything is new" in text and "main  (new)" in text
    assert stackctl("export", *against_nothing).stdout == "db;db;main;db+0x10 0 50\n"
    assert "+500.00 ms, new" in stackctl("graph", *against_nothing).stdout
    assert "+500.00 ms, new" in stackctl("flame", *against_nothing).stdout
    speedscope = json.loads(stackctl("export", *against_nothing, "--format", "speedscope").stdout)
    assert [side["weights"] for side in speedscope["profiles"]] == [[500_000], []]


def test_a_baseline_that_says_nothing_of_the_type_is_still_an_error(tmp_path):
    now = write_window(tmp_path / "now", 1, {"cpu": {"db;db;work": 1}})
    waits = write_window(tmp_path / "waits", 0, {"offcpu": {"db;db;read;[sleep]": 1}})
    assert "baseline: " in failure("top", now, "--base", waits)
    assert "baseline: " in failure("top", now, "--base-at", "2026-03-01")
    (tmp_path / "x.offcpu.folded").write_text("read 1\n")
    for more in [], ["--base", tmp_path / "x.offcpu.folded"]:
        assert "holds offcpu" in failure("top", now, "--base", tmp_path / "x.offcpu.folded", *more)


def test_the_routes_take_an_empty_baseline_and_no_scale(lab):
    for minute, (counts, seconds) in enumerate([({}, 60), ({"db;db;work": 10}, 30),
                                                ({"db;db;work": 40}, 60)]):
        write_window(lab.dir / "output" / "db", minute, {"cpu": counts}, seconds)
    site = Site(lab, write_config(lab))
    times = [f"2026-03-02T00:0{minute}:10Z" for minute in range(3)]

    def base_total(**parameters):
        return site.json("/api/targets/db/profile", at=times[2], **parameters)["top"]["base_total"]

    assert base_total(base_at=times[0]) == 0
    assert (base_total(base_at=times[1]), base_total(base_at=times[1], no_scale=1)) == (20, 10)
    download = site.request("/api/targets/db/download", at=times[2], base_at=times[0],
                            format="folded")
    assert download.text == "db;db;work 0 40\n"
