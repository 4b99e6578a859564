#!/usr/bin/python3
"""A 100 MB folded file as a flame graph, by stackctl and by flamegraph.pl."""

import argparse
import random
import tempfile
from pathlib import Path

from made_up_stacks import STACKCTL, distinct_stacks, measure, show

SIZE = 100_000_000


def write_folded(path):
    rng = random.Random(1)
    with path.open("w") as folded:
        size = 0
        for stack in distinct_stacks(rng, 200_000):
            size += folded.write(f"{stack} {int(rng.paretovariate(1.2))}\n")
            if size >= SIZE:
                return
    raise SystemExit("too few stacks to fill the file")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    peer = parser.parse_args().peer
    with tempfile.TemporaryDirectory() as scratch:
        folded = Path(scratch, "big.folded")
        write_folded(folded)
        theirs = measure(["perl", peer, folded])
        show("flamegraph.pl", theirs)
        for extension in ("svg", "html"):
            ours = measure([STACKCTL, "flame", folded, "-o", Path(scratch, f"out.{extension}")])
            show(f"stackctl flame -o out.{extension}", ours)
            print(f"  {theirs.cpu / ours.cpu:.1f} times less CPU, "
                  f"{theirs.megabytes / ours.megabytes:.1f} times less memory")


if __name__ == "__main__":
    main()
