"""What a real program did lands in the seconds in which it happened."""

import json
import math
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Lab, host, read_windows, wait_for
from harness.ctl import counts_of, exported, stackctl, top
from harness.incident import order, wait_incidents
from harness.seconds import by_second

ONE_SECOND = pytest.approx(1e6, abs=1000)


def wait_until(moment):
    wait_for(lambda: time.time() >= moment, "the clock")


def seconds_touched(since, until):
    """With a little to spare, for a clock that is being slewed."""
    return range(int(since - 0.01), int(until + 0.01) + 1)


def seconds_inside(since, until):
    return range(math.ceil(since + 0.01), int(until - 0.01))


def of_thread(name, frame):
    return lambda stack: stack[1:2] == (name,) and frame in stack


def exactly(seconds):
    return "--exact", "--since", f"@{seconds.start}", "--until", f"@{seconds.stop}"


def is_parked(process):
    return any("(parker) S" in path.read_text()
               for path in Path(f"/proc/{process.pid}/task").glob("*/stat"))


@pytest.fixture(scope="module")
def run():
    """Calm, then a wait of some seconds, a burst, and calm again. The times bracket each of them.

    `long` has all that in one window, and `short` in windows of a second."""
    with Lab() as lab:
        crowds = {name: lab.workload("trouble") for name in ("long", "short", "coarse", "off")}
        targets = {name: {"pid": crowd.pid} for name, crowd in crowds.items()}
        targets["short"]["interval"] = "1s"
        targets["coarse"]["detail"] = "5s"
        targets["off"]["detail"] = "off"
        daemon = lab.daemon(targets, {"trigger stall": {"target": "short", "capture": "1s"}},
                            interval="1d")
        wait_until(time.time() + 1.1)
        daemon.collect("short", "offcpu", 1, "_start", ..., "main")  # the binaries have been read

        ordered = time.time()
        for crowd in crowds.values():
            order(crowd, "park 1")
            crowd.wait_for(lambda: is_parked(crowd), "the wait")
        parked = time.time()
        lab.stackctl("trigger", "stall", daemon=daemon)
        wait_until(parked + 3.1)
        released = time.time()
        for crowd in crowds.values():
            order(crowd, "calm")

        began = time.time()
        order(crowds["long"], "spin 1")
        crowds["long"].let_run(0.3)
        order(crowds["long"], "calm")
        ended = time.time()
        wait_until(ended + 1.1)
        incident = wait_incidents(daemon, "short")
        daemon.stop()
        yield SimpleNamespace(daemon=daemon, output=daemon.output_dir, incident=incident,
                              burst=seconds_touched(began, ended),
                              wait=seconds_touched(ordered, began),
                              whole_wait=seconds_inside(parked, released))


def test_a_burst_is_in_its_own_seconds(run):
    windows = run.daemon.windows("long")
    samples = by_second(windows, "cpu", of_thread("spinner", "spin"))
    assert samples.total() > 0 and set(samples) <= set(run.burst)
    cut = top(run.output / "long", "--focus", "^spin$", *exactly(run.burst))
    assert cut["total"] == samples.total()


@pytest.mark.parametrize("kind", ["offcpu", "wakers"])
@pytest.mark.parametrize("target", ["long", "short"])
def test_a_wait_fills_the_seconds_that_it_covered(run, target, kind):
    def is_asleep(stack):
        return of_thread("parker", "park")(stack) and "[sleep]" in stack

    waited = by_second(run.daemon.windows(target), kind, is_asleep)
    assert len(run.whole_wait) >= 2 and set(waited) <= set(run.wait)
    for second in run.whole_wait:
        assert waited[second] == ONE_SECOND
        cut = exported(run.output / target, "--type", kind, "--thread", "parker", "--exact",
                       "--at", f"@{second}")
        assert sum(cut.values()) == ONE_SECOND


def test_the_list_shows_the_seconds_as_they_are_stored(run):
    listing = json.loads(stackctl("list", run.output / "long", "--exact", "--json").stdout)
    asleep = {int(datetime.fromisoformat(row["start"]).timestamp()):
              row["wait_microseconds"]["sleep"] for row in listing["targets"][0]["seconds"]}
    stored = by_second(run.daemon.windows("long"), "offcpu", lambda stack: stack[-1] == "[sleep]")
    assert asleep == {second: stored[second] for second in asleep}
    assert set(run.whole_wait) <= set(stored) <= set(asleep)


def test_a_longer_detail_is_even_within_its_steps(run):
    for window in run.daemon.windows("coarse"):
        assert window.seconds.step == 5
        waited = window.seconds.of("offcpu", of_thread("parker", "park"))
        whole = seconds_inside(window.start, window.end)
        for second in whole[1:]:
            assert second % 5 == 0 or waited[second] == pytest.approx(waited[second - 1], abs=10)


def test_detail_off_writes_none_and_is_taken_whole(run):
    assert not list((run.output / "off").glob("*.seconds*"))
    result = stackctl("export", run.output / "off", "--type", "offcpu", "--thread", "parker",
                      *exactly(run.whole_wait))
    assert "detail = off" in result.stderr
    assert sum(counts_of(result.stdout).values()) > 1e6 * len(run.whole_wait)


def test_an_incident_has_seconds(run):
    window = run.incident.window
    assert window.seconds.of("offcpu").total() == window["offcpu"].total > 0
    result = stackctl("top", run.incident.path, "--type", "wall", "--exact",
                      "--at", f"@{window.seconds.span[0]}")
    assert "taken whole" not in result.stderr


def test_a_recording_has_seconds(lab):
    host.require_bpf()
    crowd = lab.workload("trouble", "park 1")
    crowd.wait_for(lambda: is_parked(crowd), "the wait")
    lab.stackctl("record", "-p", crowd.pid, "-d", "2100ms", "-o", "out")
    [window] = read_windows(lab.dir / "out")
    second = seconds_inside(window.start, window.end)[0]
    cut = top(lab.dir / "out", "--type", "offcpu", "--thread", "parker", "--exact",
              "--at", f"@{second}")
    assert cut["total"] == ONE_SECOND
