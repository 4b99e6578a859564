"""A window's file of seconds, read and written from its description in stackd-profiles(5)."""

import gzip
import re
from collections import Counter
from itertools import groupby

STATE_NAMES = ("sleep", "uninterruptible", "stopped", "runqueue")


class Seconds:
    """`rows[kind][stack]` is a Counter from epoch seconds to weight. `span` is a range of them.

    Checks that the rows add up to `profiles`, whose stacks are in their files' order."""

    def __init__(self, data, start, end, profiles):
        head, body = data.decode("ascii").split("\n\n")
        first_line, *lines = (line.split(",") for line in head.split("\n"))
        self.span = span_of(start, end)
        assert first_line[:4] == ["stackd-seconds", "1", str(self.span[0]), str(len(self.span))]
        self.step = int(first_line[4])
        kinds = {name: [*map(int, rest)] for label, name, *rest in lines if label == "kind"}
        assert profiles.keys() & {"cpu", "offcpu", "wakers"} <= kinds.keys()
        self.undated = {kind: undated for kind, (_, undated) in kinds.items()}
        self._runs = {}
        rows = iter(body.split("\n"))
        for kind, (count, undated) in kinds.items():
            stacks = profiles[kind].stacks
            assert next(rows) == f"rows,{kind}" and count == len(stacks)
            assert undated <= profiles[kind].total
            self._runs[kind] = {stack: self._parse(next(rows).split(",")) for stack in stacks}
            for stack, runs in self._runs[kind].items():
                assert sum(each * len(run) for run, each in runs) == stacks[stack], stack
        assert list(rows) == [""]
        sums = {(label, name): _add_up([self._parse(rest)])
                for label, name, *rest in lines if label != "kind"}
        assert sums == _head_sums(self._runs)

    @property
    def rows(self):
        return {kind: {stack: _add_up([runs]) for stack, runs in rows.items()}
                for kind, rows in self._runs.items()}

    def of(self, kind, keep=lambda stack: True):
        """By second, the weight of the stacks for which `keep` holds."""
        return _add_up(runs for stack, runs in self._runs.get(kind, {}).items() if keep(stack))

    def _parse(self, words):
        runs, second = [], self.span[0]
        for word in words:
            each, count = re.fullmatch(r"(0|[1-9]\d*)(?:\*([1-9]\d*))?", word).groups("1")
            runs.append((range(second, second + int(count)), int(each)))
            second += int(count)
        assert second <= self.span.stop
        return runs


def by_second(windows, kind, keep=lambda stack: True):
    """As Seconds.of, for several windows, which may share a second."""
    return sum((window.seconds.of(kind, keep) for window in windows if window.seconds), Counter())


def span_of(start, end):
    first = round(start * 1000) // 1000
    return range(first, max(first + 1, (round(end * 1000) + 999) // 1000))


def format_seconds(start, end, kinds, undated=None):
    """The gzipped file. `kinds` maps a kind to its stacks, as text and in the folded file's order,
    and each of those to its weights, as a list from the window's first second or as a dict from an
    offset from that second, or from a range of them."""
    span = span_of(start, end)
    runs = {kind: {tuple(stack.split(";")): runs_of(weights) for stack, weights in stacks.items()}
            for kind, stacks in kinds.items()}
    head = [f"stackd-seconds,1,{span[0]},{len(span)},1"]
    head += [f"kind,{kind},{len(rows)},{(undated or {}).get(kind, 0)}"
             for kind, rows in runs.items()]
    head += [f"{label},{name},{_format_row(runs_of([sums[i] for i in range(len(span))])) or 0}"
             for (label, name), sums in _head_sums(runs).items()]
    members = [[*head, ""]] + [[f"rows,{kind}", *map(_format_row, rows.values())]
                               for kind, rows in runs.items()]
    return b"".join(gzip.compress("\n".join([*lines, ""]).encode(), 1) for lines in members)


def runs_of(weights):
    """Pairs of a range of offsets and the weight of each, in order."""
    if isinstance(weights, dict):
        runs = [(at if isinstance(at, range) else range(at, at + 1), each)
                for at, each in weights.items() if each]
        return sorted(runs, key=lambda run: run[0].start)
    runs, at = [], 0
    for each, same in groupby(weights):
        count = len(list(same))
        runs += [(range(at, at + count), each)] if each else []
        at += count
    return runs


def _format_row(runs):
    words, at = [], 0
    for run, weight in runs:
        assert run.start >= at, "a stack's runs overlap"
        words += [f"{each}*{count}" if count > 1 else str(each)
                  for each, count in [(0, run.start - at), (weight, len(run))] if count]
        at = run.stop
    return ",".join(words)


def _add_up(rows):
    changes = Counter()
    for runs in rows:
        for run, each in runs:
            changes[run.start] += each
            changes[run.stop] -= each
    sums, weight, edges = Counter(), 0, sorted(changes)
    for edge, following in zip(edges, edges[1:]):
        weight += changes[edge]
        sums.update(dict.fromkeys(range(edge, following), weight) if weight else {})
    return sums


def _head_sums(kinds):
    sums = {("total", kind): _add_up(rows.values()) for kind, rows in kinds.items()}
    for state in STATE_NAMES if "offcpu" in kinds else ():
        sums["state", state] = _add_up(runs for stack, runs in kinds["offcpu"].items()
                                       if stack[-1] == f"[{state}]")
    return sums
