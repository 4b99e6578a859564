"""--exact, on windows whose seconds are made up."""

import gzip
import json
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.ctl import counts_of, exported, failure, stackctl, top
from harness.pprof import Pprof
from harness.seconds import span_of
from harness.window import write_seconds_window, write_window

START = 1_800_000_000  # 2027-01-15T08:00:00Z
RELEASE = Path(__file__).resolve().parents[1] / "fixtures/release-0.1/profiles"
LOCK = "db;t;lock;[sleep]"
WOKEN = f"{LOCK};--;unlock;u;db"
DETAILS = {"host": "db1", "processes": [{"pid": 1}]}


def write_db(folder, **details):
    """Two windows that share second 60. A wait lasts from second 58 to second 63."""
    first = {58: 1_000_000, 59: 1_000_000, 60: 250_000}
    second = {0: 750_000, 1: 1_000_000, 2: 1_000_000}
    write_seconds_window(folder, START, 60.25, DETAILS | details,
                         cpu={"db;t;steady": {range(60): 10, 60: 2}, "db;t;burst": {20: 90}},
                         offcpu={LOCK: first}, wakers={WOKEN: first})
    write_seconds_window(folder, START + 60.25, 59.75, DETAILS | details,
                         cpu={"db;t;steady": {0: 8, range(1, 60): 10}},
                         offcpu={LOCK: second}, wakers={WOKEN: second})
    return folder


@pytest.fixture
def db(tmp_path):
    return write_db(tmp_path / "db")


def between(since, until, prefix="--"):
    return f"{prefix}since", f"@{START + since}", f"{prefix}until", f"@{START + until}"


def cut(*arguments):
    """The stacks, which must come with no word but what was taken."""
    result = stackctl("export", "--exact", *arguments)
    assert re.fullmatch(r"(stackctl: .* UTC, \d+ windows?(, cut to the second)?\n)?", result.stderr)
    return counts_of(result.stdout)


def seconds(*arguments):
    [target] = json.loads(stackctl("list", "--exact", "--json", *arguments).stdout)["targets"]
    return target["seconds"]


@pytest.mark.parametrize("times, stacks", [
    (("--at", "2027-01-15 08:00:20"), {"db;t;steady": 10, "db;t;burst": 90}),
    (("--at", "2027-01-15 08:00:20.999"), {"db;t;steady": 10, "db;t;burst": 90}),
    (("--at", "2027-01-15 08:01:00"), {"db;t;steady": 10}),
    (between(15, 20), {"db;t;steady": 50}),
    (between(21.9, 23.9), {"db;t;steady": 20}),
    (("--last", "3s", "--until", f"@{START + 23}"), {"db;t;steady": 30, "db;t;burst": 90}),
    (("--since", f"@{START + 59}"), {"db;t;steady": 610}),
    (("--until", f"@{START + 2}"), {"db;t;steady": 20}),
    ((), {"db;t;steady": 1200, "db;t;burst": 90}),
])
def test_each_way_to_give_a_time_is_cut(db, times, stacks):
    assert cut(db, *times) == stacks


def test_a_wait_counts_for_its_time_in_the_range(db):
    assert cut(db, "--type", "offcpu", *between(50, 61)) == {LOCK: 3e6}
    assert cut(db, "--type", "wakers", *between(60, 70)) == {WOKEN: 3e6}
    assert cut(db, "--type", "wall", *between(59, 61)) == {LOCK: 2e6, "db;t;steady": 2e5}


def test_files_that_are_named_are_cut_too(db):
    for files in (db.glob("*.cpu.folded"), db.glob("*.json"), db.iterdir()):
        assert cut(*files, "--type", "cpu", *between(59, 62)) == {"db;t;steady": 30}


@pytest.mark.parametrize("command", ["flame", "graph", "top"])
def test_what_is_drawn_says_what_was_taken(db, command):
    text = stackctl(command, db, "--exact", *between(59, 62)).stdout
    assert "08:00:59 to 08:01:02 UTC, 2 windows, cut to the second" in text and "burst" not in text


def test_times_and_lengths_are_those_of_the_cut(db, tmp_path):
    table = top(db, "--exact", *between(110, 130))
    assert (table["start"][11:], table["end"][11:]) == ("08:01:50.000Z", "08:02:00.000Z")
    stackctl("export", db, "--exact", *between(59, 62), "-o", tmp_path / "cut.pb.gz")
    profile = Pprof((tmp_path / "cut.pb.gz").read_bytes())
    assert (profile.start, profile.seconds) == (START + 59, 3)


def test_a_baseline_is_cut_and_scaled_to_the_same_time(db):
    table = top(db, "--exact", *between(20, 22), *between(55, 65, "--base-"))
    assert {name: (row["flat"], row["base_flat"]) for name, row in table["functions"].items()} == {
        "steady": (20, 20), "burst": (90, 0)}
    assert "scaled by 0.2 to the same length of time" in table["base_description"]


def test_part_of_a_command_is_no_whole_run(tmp_path):
    write_seconds_window(tmp_path, START, 10, {"whole_command": True}, cpu={"a;a;f": [5] * 10})
    table = top(tmp_path, "--exact", *between(0, 2), "--base", tmp_path)
    assert (table["total"], table["base_total"]) == (10, 10)


def test_a_second_in_which_nothing_ran_says_so(db):
    assert "no off-CPU time from 2027-01-15 08:00:05 to 08:00:06" in failure(
        "top", db, "--exact", "--type", "offcpu", "--at", f"@{START + 5}")
    table = top(db, "--exact", "--type", "offcpu", *between(58, 59), *between(0, 9, "--base-"))
    assert (table["total"], table["base_total"]) == (1e6, 0)


@pytest.mark.parametrize("command", ["top", "list", "explain"])
def test_a_second_with_no_window_is_named(db, command):
    assert "no window from 2027-01-15 08:05:00 to 08:05:01 UTC" in failure(
        command, db, "--exact", "--at", f"@{START + 300}.5")


@pytest.mark.parametrize("command", ["top", "list"])
@pytest.mark.parametrize("times, asked", [
    (between(20, 23), "3s"), (("--at", f"@{START + 20}"), "1s"), (between(5, 55), None), ((), None),
])
def test_a_narrow_range_gets_a_hint(db, command, times, asked):
    hint = ("took whole windows, 2027-01-15 08:00:00 to 08:01:00 UTC; "
            f"--exact takes only the {asked} asked for\n")
    stderr = stackctl(command, db, *times).stderr
    assert stderr.endswith(hint) if asked else stderr == ""


def test_there_is_no_hint_where_it_would_not_help(tmp_path):
    write_window(tmp_path, START, cpu="db;t;f 1\n")
    assert stackctl("top", tmp_path, *between(1, 2)).stderr == ""


def test_a_window_without_seconds_is_noted_only_if_the_range_ends_in_it(db):
    write_window(db, START + 120, cpu="db;t;old 7\n")
    assert cut(db, *between(119, 180)) == {"db;t;steady": 10, "db;t;old": 7}
    result = stackctl("top", "--json", db, "--exact", *between(119, 121))
    table = json.loads(result.stdout)
    assert (table["total"], table["end"]) == (17, "2027-01-15T08:03:00.000Z")
    assert "1 window was taken whole, not cut to the second: no seconds were" in result.stderr


@pytest.mark.parametrize("kind, reason", [("cpu", "an older stackd"), ("heap", "of live heap")])
def test_what_the_release_stored_is_taken_whole(kind, reason):
    [window] = (RELEASE / "shop").glob("*.json")
    at = json.loads(window.read_text())["start"]
    result = stackctl("export", window, "--type", kind, "--exact", "--at", at)
    assert counts_of(result.stdout) == exported(window, "--type", kind)
    assert "taken whole" in result.stderr and reason in result.stderr


def test_memory_is_taken_whole_beside_seconds(db):
    path = db / "20270115T080000Z.json"
    metadata = json.loads(path.read_text())
    path.with_suffix(".memory.folded").write_text("db;t;grow 4096\n")
    metadata["profiles"]["memory"] = {"file": f"{path.stem}.memory.folded", "unit": "bytes",
                                      "total": 4096}
    path.write_text(json.dumps(metadata))
    assert stackctl("top", db, "--type", "memory", *between(1, 2)).stderr == ""
    result = stackctl("export", db, "--type", "memory", "--exact", *between(1, 2))
    assert result.stdout == "db;t;grow 4096\n" and "no seconds are kept of gross" in result.stderr


def edit_seconds(old, new):
    def edit(path):
        text = gzip.decompress(path.read_bytes())
        assert old in text
        path.write_bytes(gzip.compress(text.replace(old, new)))
    return edit


def reverse_folded(path):
    folded = path.with_name("20270115T080000Z.cpu.folded")
    folded.write_text("".join(reversed(folded.read_text().splitlines(keepends=True))))


@pytest.mark.parametrize("damage, cause", [
    (Path.unlink, "No such file"),
    (lambda path: path.write_bytes(b""), "cut short"),
    (lambda path: path.write_bytes(path.read_bytes()[:-60]), "cut short"),
    (lambda path: shutil.copy(path.with_name("20270115T080100Z.seconds.gz"), path), "another time"),
    (edit_seconds(b"\n0*20,90\n", b"\n0*21,90\n"), "rows of cpu do not add up"),
    (edit_seconds(b"rows,offcpu\n0*58", b"rows,offcpu\n0*57"), "rows of offcpu do not add up"),
    (edit_seconds(b"seconds,1,", b"seconds,2,"), "upgrade"),
    (edit_seconds(b",cpu,", b",gpu,"), "it has nothing of cpu"),
    (reverse_folded, "was one edited?"),
])
def test_damaged_seconds_leave_the_window_whole_and_counted_once(db, damage, cause):
    whole = exported(db, "--type", "wall", *between(10, 30))
    damage(db / "20270115T080000Z.seconds.gz")
    result = stackctl("export", db, "--type", "wall", "--exact", *between(10, 30))
    assert counts_of(result.stdout) == whole
    assert all(text in result.stderr for text in ("taken whole", "080000Z.seconds.gz", cause))


def test_estimates_are_called_that(tmp_path):
    path = write_seconds_window(tmp_path, START, undated={"cpu": 30}, cpu={"a;a;f": [2] * 60})
    edit_seconds(b",60,1\n", b",60,10\n")(path.with_suffix(".seconds.gz"))
    stderr = stackctl("top", tmp_path, "--exact", *between(10, 15)).stderr
    assert "detail was 10s" in stderr and "25% of the on-CPU time" in stderr
    assert "detail" not in stackctl("top", tmp_path, "--exact", *between(10, 20)).stderr


def test_the_list_has_a_row_for_each_second(db):
    write_window(db, START + 120, 2.5, DETAILS | {"processes": []})
    write_window(db, START + 122.5, 30, DETAILS, cpu="db;t;old 1500\n")
    assert stackctl("list", db, "--exact", *between(59, 61)).stdout.splitlines()[:5] == [
        f"{db}: 2 windows, 2027-01-15 08:00:59 to 08:01:01 UTC",
        "",
        "START                LENGTH     CPU              SLEEP  UNINT   STOP   RUNQ",
        "2027-01-15 08:00:59      1s   10.0%  #            1.00   0.00   0.00   0.00",
        "2027-01-15 08:01:00      1s   10.0%  #            1.00   0.00   0.00   0.00"]
    result = stackctl("list", db, "--exact", *between(121, 125))
    assert [line.split()[1:] for line in result.stdout.splitlines()[3:6]] == [
        "08:02:01 1s - - - - - no process".split(),
        "08:02:02 500ms - - - - - no process".split(),
        "08:02:02 30s 50.0% ##### - - - - whole window".split()]
    assert "1 window was taken whole" in result.stderr


def test_the_list_as_json(db):
    assert seconds(db, "--at", f"@{START + 60}") == [{
        "start": "2027-01-15T08:01:00.000Z", "end": "2027-01-15T08:01:01.000Z", "host": "db1",
        "target": "db", "whole_window": False, "cpu_percent": 10, "cpu_microseconds": 100_000,
        "wait_microseconds": {"sleep": 1e6, "uninterruptible": 0, "stopped": 0, "runqueue": 0}}]


def test_the_list_of_all_targets_as_json(tmp_path):
    write_db(tmp_path / "output/db")
    config = tmp_path / "stackd.conf"
    config.write_text(f"[stackd]\noutput_dir = {tmp_path}/output\n[target new]\ncomm = none\n")
    targets = json.loads(stackctl("-c", config, "list", "--exact", "--json").stdout)["targets"]
    assert [(each["name"], len(each["seconds"])) for each in targets] == [("new", 0), ("db", 120)]


def test_a_collected_tree_is_cut_on_each_host(tmp_path):
    for host in ("db2", "db1"):
        write_db(tmp_path / host / "db", host=host)
    assert cut(tmp_path, *between(59, 61)) == {"db;t;steady": 40}
    assert [(row["host"], row["cpu_percent"]) for row in seconds(tmp_path, *between(59, 61))] == [
        ("db1", 10), ("db2", 10)] * 2
    assert "  db2/db\n" in stackctl("list", tmp_path, "--exact", *between(59, 61)).stdout


def write_random_windows(rng, folder):
    """Windows of any length, with gaps. Returns each kind's weights by stack and second."""
    truth = {"cpu": Counter(), "offcpu": Counter()}
    start = START * 1000 + rng.randrange(1000)
    for _ in range(8):
        length = rng.choice([1000 - start % 1000, 1000, rng.randrange(1000, 20_000)])
        span = span_of(start / 1000, (start + length) / 1000)
        kinds = {kind: {f"p;t;f{stack}{state}": [rng.choice([0, 0, 7, rng.randrange(10**7)])
                                                 for _ in span]
                        for stack in rng.sample(range(9), 5)}
                 for kind, state in [("cpu", ""), ("offcpu", ";[sleep]")]}
        write_seconds_window(folder, start / 1000, length / 1000, DETAILS, **kinds)
        for kind, stacks in kinds.items():
            truth[kind].update({(stack, second): weight for stack, weights in stacks.items()
                                for second, weight in zip(span, weights)})
        start += length + rng.choice([0, 0, 0, rng.randrange(3000)])
    return truth, start / 1000


@pytest.mark.parametrize("seed", range(4))
def test_any_partition_of_a_range_adds_up(tmp_path, seed):
    rng = random.Random(seed)
    truth, end = write_random_windows(rng, tmp_path)
    edges = [START, *sorted(rng.sample(range(START + 1, int(end) + 1), 6)), int(end) + 1]
    words = [f"@{edge}.{rng.choice([0, rng.randrange(1000)]):03}" for edge in edges]
    for kind, weights in truth.items():
        total = Counter()
        for index, (since, until) in enumerate(zip(edges, edges[1:])):
            expected = Counter()
            for (stack, second), weight in weights.items():
                expected[stack] += weight * (since <= second < until)
            times = "--type", kind, "--since", words[index], "--until", words[index + 1]
            if expected.total() == 0:
                failure("export", tmp_path, "--exact", *times)
                continue
            part = cut(tmp_path, *times)
            assert part == +expected
            total.update(part)
        assert total == exported(tmp_path, "--type", kind)

    rows = seconds(tmp_path)
    assert len({row["start"][:19] for row in rows}) == len(rows)
    assert sum(row["cpu_microseconds"] for row in rows) == truth["cpu"].total() * 10_000
    assert sum(row["wait_microseconds"]["sleep"] for row in rows) == truth["offcpu"].total()
