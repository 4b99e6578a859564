#!/usr/bin/python3
"""Merges an hour and a day of one-minute windows, beside cat reading the same files.

The day repeats the hour's files as hard links, so all are in the page cache, and both have the
same distinct stacks: memory should hardly differ."""

import argparse
import gzip
import itertools
import json
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from made_up_stacks import STACKCTL, distinct_stacks, measure, show

START = datetime(2026, 1, 1)


def write_hour(scratch, stacks_per_window, compress):
    rng = random.Random(1)
    stacks = distinct_stacks(rng, 30 * stacks_per_window)
    popularity = list(itertools.accumulate(1 / rank for rank in range(1, len(stacks) + 1)))
    for minute in range(60):
        counts = {}
        while len(counts) < stacks_per_window:
            for stack in rng.choices(stacks, cum_weights=popularity, k=100):
                counts[stack] = counts.get(stack, 0) + 1
        text = "".join(f"{stack} {count}\n" for stack, count in sorted(counts.items())).encode()
        path = scratch / f"{minute}.folded"
        path.write_bytes(gzip.compress(text, 6) if compress else text)
        yield path, sum(counts.values())


def write_day(directory, hour, extension):
    directory.mkdir()
    modules = [{"name": f"lib{i}.so", "path": f"/usr/lib/lib{i}.so", "build_id": f"{i:040x}"}
               for i in range(20)]
    for minute, (path, total) in zip(range(1440), itertools.cycle(hour)):
        start, end = (START + timedelta(minutes=minute + i) for i in (0, 1))
        stem = f"{start:%Y%m%dT%H%M%SZ}"
        (directory / f"{stem}.{extension}").hardlink_to(path)
        (directory / f"{stem}.json").write_text(json.dumps({
            "format": 1, "target": "mysql", "host": "db1", "frequency": 99, "modules": modules,
            "start": f"{start:%FT%T}.000Z", "end": f"{end:%FT%T}.000Z",
            "profiles": {"cpu": {"file": f"{stem}.{extension}", "unit": "samples", "total": total}},
        }))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stacks", type=int, default=3000, help="distinct stacks in a window")
    parser.add_argument("--gzip", action="store_true", help="as with compress = yes")
    options = parser.parse_args()
    extension = "cpu.folded.gz" if options.gzip else "cpu.folded"
    with tempfile.TemporaryDirectory() as scratch:
        day = Path(scratch, "mysql")
        write_day(day, list(write_hour(Path(scratch), options.stacks, options.gzip)), extension)
        files = sorted(day.glob(f"*.{extension}"))
        print(f"{len(files)} windows, {sum(file.stat().st_size for file in files) / 1e6:.0f} MB")
        until = f"{START + timedelta(hours=1):%FT%T}Z"
        show("stackctl top, an hour", measure([STACKCTL, "top", day, "--until", until]))
        ours = measure([STACKCTL, "top", day])
        show("stackctl top, the day", ours)
        peer = "zcat" if options.gzip else "cat"
        theirs = measure([peer, *files])
        show(f"{peer}, the day", theirs)
        print(f"  merging takes {ours.cpu / theirs.cpu:.1f} times the CPU of {peer}")


if __name__ == "__main__":
    main()
