#!/usr/bin/python3
"""Lets stackd fit a busy MariaDB's windows into max_disk, then times `top` over them and over the
plain files, by CPU time. Needs root.

For less than a week, the default max_disk is cut in proportion. An hour of windows is repeated as
hard links, so the plain files stay in the page cache, which favours them."""

import argparse
import itertools
import json
import random
import resource
import statistics
import sys
import time
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from io import StringIO
from pathlib import Path

from made_up_stacks import distinct_stacks

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, ctl  # noqa: E402

START = datetime(2026, 1, 1)
WEEK = 7 * 24 * 60
DEFAULT_MAX_DISK = 5 << 30
BYTES = {"cpu": 1_200_000, "offcpu": 600_000}  # a minute of MariaDB under sysbench
UNITS = {"cpu": "samples", "offcpu": "microseconds"}


def stacks_to_draw_from(rng, kind, recorded):
    if recorded:
        lines = (line for path in recorded.glob(f"*.{kind}.folded") for line in path.open())
        return sorted({line.rpartition(" ")[0] for line in lines})
    state = ";[sleep]" if kind == "offcpu" else ""
    # Many paths end in the same few ways, so that they shrink 30 times, as MariaDB's do.
    endings = [stack.split(";", 10)[-1] for stack in distinct_stacks(rng, 6)]
    return [f"{stack};{ending}{state}" for stack in distinct_stacks(rng, BYTES[kind] // 1200)
            for ending in rng.sample(endings, 3)]


def write_profile(rng, path, stacks, kind):
    counts, size = {}, 0
    for stack in rng.sample(stacks, len(stacks)):
        if size < BYTES[kind]:
            counts[stack] = int(rng.paretovariate(1.2) * (1 if kind == "cpu" else 1000))
            size += len(f"{stack} {counts[stack]}\n")
    path.write_text(ctl.folded_text(counts))
    return path, sum(counts.values())


def write_hour(scratch, recorded):
    rng = random.Random(1)
    stacks = {kind: stacks_to_draw_from(rng, kind, recorded) for kind in BYTES}
    return [{kind: write_profile(rng, scratch / f"{minute}.{kind}", stacks[kind], kind)
             for kind in BYTES} for minute in range(60)]


def write_windows(folder, hour, count):
    folder.mkdir(parents=True)
    for minute, files in zip(range(count), itertools.cycle(hour)):
        start, end = (START + timedelta(minutes=minute + i) for i in (0, 1))
        stem = f"{start:%Y%m%dT%H%M%SZ}"
        profiles = {kind: {"file": f"{stem}.{kind}.folded", "unit": UNITS[kind], "total": total}
                    for kind, (_, total) in files.items()}
        for kind, (path, _) in files.items():
            (folder / profiles[kind]["file"]).hardlink_to(path)
        (folder / f"{stem}.json").write_text(json.dumps({
            "format": 1, "target": folder.name, "frequency": 99, "profiles": profiles,
            "start": f"{start:%FT%T}.000Z", "end": f"{end:%FT%T}.000Z"}))


def footprint(paths):
    return sum(path.stat().st_blocks * 512 for path in paths)


def let_stackd_compress(output, max_disk):
    """Returns the seconds that it took, and those of CPU."""
    with redirect_stdout(StringIO()), Lab() as lab:
        start = time.monotonic()
        daemon = lab.daemon({"idle": {"comm": "no-such-process"}}, output_dir=output,
                            max_disk=max_disk, retention="infinity", interval="1h")
        status = ["-c", daemon.config, "status", "--json"]
        while not 0 < json.loads(lab.stackctl(*status).stdout)["disk"]["bytes"] <= max_disk:
            time.sleep(0.5)
        ticks = Path(f"/proc/{daemon.pid}/stat").read_text().split()[13:15]
        return time.monotonic() - start, sum(map(int, ticks)) / 100


def cpu_of_top(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ctl.stackctl("top", *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_top(label, plain, stored, options, rounds):
    assert ctl.top(plain, *options)["total"] == ctl.top(stored, *options)["total"]
    pairs = [[cpu_of_top(folder, *options) for folder in (plain, stored)] for _ in range(rounds)]
    before, after = map(statistics.median, zip(*pairs))
    ratio = statistics.median(pair[1] / pair[0] for pair in pairs)
    print(f"top, {label}: {after:.3f} s of CPU, plain {before:.3f} s, ratio {ratio:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=300, help=f"a week is {WEEK}")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--like", type=Path, metavar="FOLDER",
                        help="draw the stacks from these plain windows, not from made-up ones")
    options = parser.parse_args()
    with Lab() as lab:
        plain, stored = lab.dir / "plain/mysql", lab.dir / "output/mysql"
        hour = write_hour(lab.dir, options.like)
        for folder in (plain, stored):
            write_windows(folder, hour, options.windows)
        max_disk = DEFAULT_MAX_DISK * options.windows // WEEK
        seconds, cpu = let_stackd_compress(stored.parent, max_disk)

        gzipped = list(stored.glob("*.gz"))
        compressed = len(gzipped) // len(BYTES)
        shrinkage = footprint(plain / path.stem for path in gzipped) / footprint(gzipped)
        print(f"{len(list(stored.glob('*.json')))} of {options.windows} windows kept: "
              f"{footprint(plain.iterdir()) >> 20} MiB became {footprint(stored.iterdir()) >> 20},"
              f" with max_disk at {max_disk >> 20}")
        print(f"{compressed} compressed, {shrinkage:.0f} times, in {seconds:.0f} s; "
              f"stackd used {cpu:.1f} s of CPU, start-up included")
        compare_top("all windows", plain, stored, [], options.rounds)
        until = f"{START + timedelta(minutes=compressed):%FT%T}Z"
        compare_top("the compressed ones", plain, stored, ["--until", until], options.rounds)


if __name__ == "__main__":
    main()
