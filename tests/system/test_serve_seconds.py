"""The routes' `exact`, and the timeline's steps."""

import pytest

from harness import Lab
from harness.web import Site, write_config
from harness.window import write_seconds_window, write_window

START = 1_800_000_000  # 2027-01-15T08:00:00Z
DB = "/api/targets/db/"


def write_db(folder):
    """Two windows that share second 10, a gap, and from second 30 a window without seconds."""
    write_seconds_window(folder, START, 10.25, cpu={"db;t;spin": {3: 100, 10: 25}},
                         offcpu={"db;t;lock;[sleep]": {range(4, 7): 2_000_000}},
                         wakers={"db;t;lock;[sleep];--;[interrupt]": {range(4, 7): 2_000_000}})
    write_seconds_window(folder, START + 10.25, 9.75, cpu={"db;t;spin": {0: 75}, "db;t;f": {5: 7}},
                         offcpu={"db;t;f;[runqueue]": {5: 500_000}})
    write_window(folder, START + 30, 10, cpu="db;t;old 500\n")


@pytest.fixture(scope="module")
def site():
    with Lab() as lab:
        write_db(lab.dir / "output" / "db")
        yield Site(lab, write_config(lab, "[target new]\ncomm = none"))


def between(since, until):
    return {"since": f"@{START + since}", "until": f"@{START + until}"}


def in_milliseconds(since, until):
    return {"since": (START + since) * 1000, "until": (START + until) * 1000}


def test_a_profile_and_its_baseline_are_cut(site):
    assert site.json(DB + "profile", **between(10, 11))["top"]["total"] == 207
    profile = site.json(DB + "profile", exact=1, base_at=f"@{START + 15}", **between(10, 11))
    assert (profile["found"], profile["warnings"]) == (in_milliseconds(10, 11), [])
    assert {row["name"]: (row["flat"], row["base_flat"])
            for row in profile["top"]["functions"]} == {"spin": (100, 0), "f": (0, 7)}


def test_a_download_is_cut(site):
    reply = site.request(DB + "download", format="folded", type="offcpu", exact=1, **between(0, 6))
    assert reply.text == "db;t;lock;[sleep] 4000000\n"


@pytest.mark.parametrize("flag, is_set", [
    ("exact", True), ("exact=true", True), ("exact=", False), ("exact=0", False),
    ("exact=false", False)])
def test_a_flag_may_stand_alone_or_say_no(site, flag, is_set):
    profile = site.json(f"{DB}profile?at=@{START + 3}&{flag}")
    assert profile["top"]["total"] == (100 if is_set else 125)


def test_a_window_that_cannot_be_cut_is_a_warning(site):
    profile = site.json(DB + "profile", exact=1, **between(31, 32))
    assert (profile["found"], profile["top"]["total"]) == (in_milliseconds(30, 40), 500)
    assert "1 window was taken whole" in profile["warnings"][0]


def test_steps_of_a_second(site):
    timeline = site.json(DB + "timeline", step="1s")
    assert "points" not in timeline and timeline["extent"] == in_milliseconds(0, 40)
    steps = timeline["steps"]
    assert (steps["since"], steps["step"]) == (START * 1000, 1000)
    assert steps["covered"] == [1000] * 20 + [0] * 10 + [1000] * 10
    assert steps["spread"] == [in_milliseconds(30, 40)]
    blocked = dict.fromkeys(range(4, 7), 2000)
    assert {name: {second: load for second, load in enumerate(loads) if load}
            for name, loads in steps["mean"].items()} == {
        "cpu": {3: 1000, 10: 1000, 15: 70} | dict.fromkeys(range(30, 40), 500),
        "offcpu": blocked | {15: 500}, "wakers": blocked, "sleep": blocked, "runqueue": {15: 500},
        "uninterruptible": {}, "stopped": {}}


def test_longer_steps_keep_to_the_clock_and_have_peaks(site):
    steps = site.json(DB + "timeline", step="10s", series="cpu,sleep", peak=1,
                      **between(5, 35))["steps"]
    assert steps == {"since": START * 1000, "step": 10000, "covered": [5000, 10000, 0, 5000],
                     "spread": [in_milliseconds(30, 35)],
                     "mean": {"cpu": [0, 107, 0, 500], "sleep": [800, 0, 0, 0]},
                     "peak": {"cpu": [0, 1000, 0, 500], "sleep": [2000, 0, 0, 0]}}


@pytest.mark.parametrize("points, step", [(40, 1000), (39, 2000), (3, 15000)])
def test_auto_is_the_shortest_round_step_that_fits(site, points, step):
    assert site.json(DB + "timeline", step="auto", points=points)["steps"]["step"] == step


def test_a_time_without_windows_has_no_steps(site):
    assert site.json(DB + "timeline", step="1s", **between(50, 60))["steps"]["covered"] == []
    assert site.json("/api/targets/new/timeline", step="auto")["steps"]["mean"]["cpu"] == []


@pytest.mark.parametrize("parameters, cause", [
    ({"step": "500ms"}, "whole seconds"), ({"step": "0"}, "whole seconds"),
    ({"step": "soon"}, "'soon'"), ({"step": "1s", "series": "cpu,rss"}, "no series 'rss'"),
    ({"step": "auto", "points": 0}, "points must be"),
])
def test_bad_steps_are_refused(site, parameters, cause):
    reply = site.request(DB + "timeline", **parameters)
    assert (reply.status, cause in reply.text) == (400, True), reply.text


def test_steps_follow_files_that_come_and_go(lab):
    folder = lab.dir / "output" / "db"
    write_db(folder)
    late = folder / "20270115T080000Z.seconds.gz"
    away = late.rename(lab.dir / late.name)
    late.symlink_to(away)
    site = Site(lab, write_config(lab))

    def steps():
        return site.json(DB + "timeline", step="1s", until=f"@{START + 20}")["steps"]

    assert steps()["spread"] == [{"since": START * 1000, "until": START * 1000 + 10250}]
    away.rename(late)
    assert (steps()["spread"], steps()["mean"]["cpu"][3]) == ([], 1000)
    (folder / "20270115T080000Z.json").unlink()
    assert steps()["covered"] == [750] + [1000] * 9

    write_window(folder, START + 200_000, cpu="db;t;f 1\n")
    assert "the most is 100000" in site.request(DB + "timeline", step="1s").text
