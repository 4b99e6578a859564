"""How the reading commands treat the two halves of a line of `wakers`, from made-up windows."""

import json
import re

import pytest

from harness import host
from harness.ctl import exported, failure, stackctl, top, write_window
from harness.pyroscope import Pyroscope

WAITER = "shop;worker-1;main;handle;flock;schedule_[k];[sleep];--;"
COMPACTED = WAITER + "try_to_wake_up_[k];flock;janitor+0x10;compact;main;sweep-2;janitor"
WAKERS = {
    COMPACTED: 600,
    WAITER + "try_to_wake_up_[k];flock;handle;[truncated];worker-2;shop": 200,
    WAITER + "try_to_wake_up_[k];pipe_write_[k];curl": 100,
    WAITER + "try_to_wake_up_[k];hrtimer_wakeup_[k];[interrupt]": 50,
    WAITER + "[still waiting]": 30,
    "shop;--;main;[stopped];--;[unknown]": 15,
    "[lost];[sleep];--;[lost]": 5,
}


@pytest.fixture
def shop(tmp_path):
    write_window(tmp_path / "shop", 0, {"wakers": WAKERS})
    return [tmp_path / "shop", "--type", "wakers"]


def flat(*arguments):
    return {name: row["flat"] for name, row in top(*arguments)["functions"].items() if row["flat"]}


def test_top_says_who_ends_which_waits_and_where(shop):
    assert flat(*shop, "--by", "site") == {
        "handle [sleep] <- sweep-2 in janitor+0x10": 600,
        "handle [sleep] <- worker-2 in handle": 200,
        "handle [sleep] <- curl": 100,
        "handle [sleep] <- [interrupt]": 50,
        "handle [sleep] <- [still waiting]": 30,
        "main [stopped] <- [unknown]": 15,
        "[lost] [sleep] <- [lost]": 5}
    assert "<- sweep-2 in janitor+0x10  (under compact)" in stackctl("top", *shop).stdout


def test_threads_and_processes_come_in_pairs(shop):
    threads = flat(*shop, "--by", "thread", "--group-threads")
    assert (threads["worker-* <- sweep-*"], threads["worker-* <- worker-*"],
            threads["worker-* <- curl"]) == (600, 200, 100)
    processes = flat(*shop, "--by", "process")
    assert (processes["shop <- janitor"], processes["shop <- [interrupt]"]) == (600, 50)


def test_functions_count_in_both_halves_but_owners_and_the_separator_are_none(shop):
    rows = top(*shop)["functions"]
    assert not {"--", "sweep-2", "janitor", "worker-2", "shop"} & rows.keys()
    assert (rows["handle"]["flat"], rows["handle"]["cum"]) == (200, 980)
    assert (rows["compact"]["cum"], rows["janitor+0x10"]["flat"]) == (600, 600)
    assert sum(row["flat"] for row in rows.values()) == 1000
    modules = flat(*shop, "--by", "module")
    assert (modules["[kernel]"], modules["[interrupt]"]) == (900, 50)


def test_owners_choose_waiters_and_focus_sees_both_halves(shop):
    assert top(*shop, "--thread", "worker-1")["total"] == 980
    assert "no process matches" in failure("top", *shop, "--process", "janitor")
    assert exported(*shop, "--focus", "^janitor$") == {COMPACTED: 600}
    assert top(*shop, "--ignore", "interrupt")["total"] == 950


def test_no_threads_drops_the_wakers_thread_and_nothing_else(shop):
    assert exported(*shop, "--no-threads") == {
        re.sub(r";(worker|sweep)-\d|(?<=^shop);--", "", line): weight
        for line, weight in WAKERS.items()}


@pytest.mark.parametrize("reverse", [[], ["--reverse"]])
def test_a_flame_graph_colours_each_half_by_its_part(shop, reverse):
    page = stackctl("flame", *shop, *reverse).stdout
    data = json.loads(re.search(r'id="flame-data"[^>]*>(.*?)</script>', page, re.S)[1])
    labels = {(name, data["palette"]["waiting"][style]["label"])
              for name, style in zip(data["names"], data["styles"])}
    assert {("flock", "waiting"), ("flock", "waker"), ("try_to_wake_up_[k]", "waker, kernel"),
            ("schedule_[k]", "waiting, kernel"), ("[interrupt]", "")} <= labels
    assert ("compact", "waiting") not in labels
    assert data["nodes"]["waiting"] == data["nodes"]["value"]


def test_a_call_graph_has_the_wakers_calls_the_right_way_round(lab, shop):
    text = stackctl("graph", *shop).stdout
    graph = json.loads(lab.run(host.tool("dot"), "-Tdot_json", input=text).stdout)
    names = [node["label"].split("\\n")[0] for node in graph["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]) for edge in graph["edges"]}
    assert {("janitor", "sweep-2"), ("main", "compact"), ("try_to_wake_up_[k]", "[sleep]"),
            ("handle", "flock"), ("schedule_[k]", "[sleep]")} <= edges
    assert "--" not in names and names.count("flock") == 2
    assert ("compact", "main") not in edges


@pytest.mark.parametrize("name", ["out.pb.gz", "out.wakers.folded"])
def test_an_export_reads_back_the_same(shop, tmp_path, name):
    stackctl("export", *shop, "-o", tmp_path / name)
    assert top(tmp_path / name)["type"] == "wakers"
    assert exported(tmp_path / name).keys() == WAKERS.keys()


def test_push_sends_wakers_as_a_type_of_their_own(lab, shop):
    server = Pyroscope(lab)
    server.listen()
    config = lab.dir / "push.conf"
    config.write_text(f"[stackd]\noutput_dir = {shop[0].parent}\n"
                      f"[push]\nurl = {server.url}\nstate_dir = {lab.dir}/state\n")
    lab.stackctl("-c", config, "push", "--once", env={"no_proxy": "*"})
    assert [(upload.profile.types, upload.profile.total) for upload in server.attempts] == [
        (["wakers:nanoseconds"], 1000 * 1000)]


def test_windows_without_wakers_say_so(shop):
    write_window(shop[0], 1, {"offcpu": {"shop;worker-1;main;[sleep]": 9}})
    assert "wakers were not recorded in 1 of the windows" in stackctl("top", *shop).stderr
    assert "has no wakers profile" in failure("top", *shop, "--since", "2026-03-02 00:01")
