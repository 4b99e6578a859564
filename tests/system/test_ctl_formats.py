"""Merging and converting keep totals, by stackctl's own reading and by other tools'."""

import gzip
import json
import random
import re
import subprocess
from collections import Counter

import pytest

from harness.ctl import counts_of, exported, failure, folded_text, stackctl, top, write_window

NAMES = ["main", "run", "run_[i]", "read_[k]", "ns::Map<K, V>::get", "</script>\"'\\", "größe",
         "lib.so+0x10", "operator()"]


def random_counts(rng, last=()):
    counts = Counter({";".join(["[lost]", *last]): rng.randint(1, 9)})
    for _ in range(40):
        stack = ["db", f"worker-{rng.randrange(3)}", *rng.choices(NAMES, k=rng.randint(1, 6))]
        counts[";".join([*stack, *last])] += rng.randint(1, 1000)
    return counts


def random_windows(rng, directory):
    """Returns the microseconds of wall time of each stack."""
    wall = Counter()
    for minute in range(rng.randint(2, 6)):
        cpu, offcpu = random_counts(rng), random_counts(rng, ["[sleep]"])
        frequency = rng.choice([19, 99, 997])
        write_window(directory, minute, {"cpu": cpu, "offcpu": offcpu},
                     compress=rng.random() < 0.5, frequency=frequency)
        wall.update(offcpu)
        wall.update({stack: count * 1e6 / frequency for stack, count in cpu.items()})
    return wall


def read_speedscope(path):
    document = json.loads(path.read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for profile in document["profiles"]:
        assert profile["endValue"] == pytest.approx(sum(profile["weights"]))
        yield {";".join(names[i] for i in stack): weight
               for stack, weight in zip(profile["samples"], profile["weights"], strict=True)}


@pytest.mark.parametrize("seed", range(8))
def test_merging_and_converting_keep_totals(tmp_path, seed):
    wall = random_windows(random.Random(seed), tmp_path / "db")
    total = sum(wall.values())
    source = [tmp_path / "db", "--type", "wall"]

    folded = exported(*source)
    assert folded == pytest.approx(wall, abs=1)
    assert sum(folded.values()) == round(total)
    for option in ("--group-threads", "--no-threads"):
        assert sum(exported(*source, option).values()) == round(total)
    halves = [top(*source, option, "read")["total"] for option in ("--focus", "--ignore")]
    assert sum(halves) == pytest.approx(total, rel=1e-8)

    stackctl("export", *source, "-o", tmp_path / "out.json")
    assert list(read_speedscope(tmp_path / "out.json")) == [pytest.approx(wall)]
    stackctl("export", *source, "-o", tmp_path / "out.pb.gz")
    nanoseconds = exported(tmp_path / "out.pb.gz")
    assert nanoseconds == pytest.approx({stack: 1000 * us for stack, us in wall.items()}, abs=1)
    assert sum(nanoseconds.values()) == pytest.approx(1000 * total, abs=0.6)


@pytest.mark.parametrize("kind, unit", [("cpu", "ns"), ("wall", "ns"), ("heap", "B")])
def test_pprof_shows_the_same_table(tmp_path, kind, unit):
    rng = random.Random(1)
    random_windows(rng, tmp_path / "db")
    write_window(tmp_path / "db", 9, {"heap": random_counts(rng)})
    path = tmp_path / "out.pb.gz"
    stackctl("export", tmp_path / "db", "--type", kind, "-o", path)
    text = subprocess.run(["go", "tool", "pprof", "-top", "-nodefraction=0", f"-unit={unit}", path],
                          capture_output=True, text=True, check=True).stdout
    rows = re.findall(rf"(?m)^ *(\d+)(?:{unit})? +\S+% +\S+% +(\d+){unit} +\S+% +(.+)$", text)

    ours = top(tmp_path / "db", "--type", kind)
    scale = 1000 * ours["microseconds_per_unit"] if unit == "ns" else 1
    total = int(re.search(rf"of (\d+){unit} total", text)[1])
    assert total == pytest.approx(ours["total"] * scale, rel=1e-8)
    assert {name for _, _, name in rows} == ours["functions"].keys()
    for flat, cum, name in rows:
        row = ours["functions"][name]
        assert (int(flat), int(cum)) == pytest.approx((row["flat"] * scale, row["cum"] * scale))


def test_top_counts_recursion_once():
    text = stackctl("top", "-", "-n", "2", stdin="main;f;f;f 3000\nmain;f;g 1000\n").stdout
    assert text.splitlines()[1:] == [
        "Total: 4,000 samples",
        "",
        " flat   flat%     sum%    cum     cum%  function",
        "3,000  75.00%   75.00%  4,000  100.00%  f",
        "1,000  25.00%  100.00%  1,000   25.00%  g",
        "",
        "2 of 3 functions; -n 0 shows all.",
    ]


def test_a_baseline_is_a_second_speedscope_profile(tmp_path):
    (tmp_path / "base").write_text("main;old 2\n")
    output = tmp_path / "out.json"
    stackctl("export", "-", "--base", tmp_path / "base", "-o", output, stdin="main;new 3\n")
    assert list(read_speedscope(output)) == [{"main;new": 3}, {"main;old": 2}]


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.encode("utf-16"),
    lambda text: f"# made by hand 1\n\n{text}".rstrip().encode(),
    lambda text: gzip.compress(text[:50].encode()) + gzip.compress(text[50:].encode()),
    lambda text: gzip.compress(text.encode()) + gzip.compress(b"") + bytes(512),
    lambda text: b"".join(gzip.compress(part.encode()) for part in (
        text[:50], text[50:] + f"#{'too long to inflate at once ' * 999}\n" * 400)),
])
def test_folded_text_as_people_save_it(tmp_path, save):
    counts = random_counts(random.Random(1))
    (tmp_path / "saved").write_bytes(save(folded_text(counts)))
    result = stackctl("export", tmp_path / "saved")
    assert (result.stdout, result.stderr) == (folded_text(counts), "")


def test_fractions_survive_and_bad_lines_are_counted():
    result = stackctl("export", "-", stdin="a;b 0.25\noops\033[2J\na;c 0.125\na;d 1,5\n")
    assert counts_of(result.stdout) == {"a;b": 0.25, "a;c": 0.125}
    assert "skipped 2 lines" in result.stderr and 'line 2: "oops?[2J"' in result.stderr


def test_the_user_can_vouch_for_doubtful_text(tmp_path):
    assert "give --type" in failure("export", "-", stdin="idle time 3\n")
    assert exported("-", "--type", "cpu", stdin="idle time 3\n") == {"idle time": 3}
    for name in ("db.txt", "db-pmp.txt"):
        (tmp_path / name).write_text("3 poll\n1 read\n")
    assert "unknown format" in failure("export", tmp_path / "db.txt")
    assert exported(tmp_path / "db-pmp.txt") == {"poll": 3, "read": 1}


def test_names_cannot_reach_the_terminal():
    assert "main?]0:title?" in stackctl("top", "-", stdin="main\033]0:title\a 1\n").stdout


def test_different_units_are_not_added(tmp_path):
    (tmp_path / "pmp").write_text("      3 poll,main\n")
    (tmp_path / "perf").write_text("db 42 5.5: 1000 cpu-clock:\n\t10 poll (/db)\n")
    assert "counts nanoseconds, not threads" in failure("top", tmp_path / "pmp", tmp_path / "perf",
                                                        status=2)
    table = top(tmp_path / "pmp", "--base", tmp_path / "perf", "--normalize")
    assert table["functions"]["poll"]["flat_change"] == 0


def test_a_pprof_export_of_windows_with_a_gap_is_a_fair_baseline(tmp_path):
    for minute in (0, 60):
        write_window(tmp_path / "db", minute, {"cpu": {"db;t;main": 100}})
    stackctl("export", tmp_path / "db", "-o", tmp_path / "old.pb.gz")
    table = top(tmp_path / "db", "--base", tmp_path / "old.pb.gz")
    assert table["base_total"] == pytest.approx(table["total"])


def test_an_address_of_digits_in_perf_script_output_is_no_period():
    counts = exported("-", stdin="prog 12 1.500000: 401136 main\nprog 12 1.600000: 40113a other\n")
    assert sorted(counts.values()) == [1, 1]


def test_event_picks_from_perf_script_output_only(tmp_path):
    text = "".join(f"db 42 5.500000: {period} {event}:\n\t10 poll (/db)\n\n"
                   for period, event in [(7, "cycles"), (9, "page-faults:u")])
    assert exported("-", "--event", "page-faults", stdin=text) == {"db;poll": 9}
    write_window(tmp_path / "db", 0, {"cpu": {"db;t;main": 1}})
    for source in ("-", tmp_path / "db"):
        assert "has no events" in failure("export", source, "--event", "cycles", stdin="a;b 1\n")
