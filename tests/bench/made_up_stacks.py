"""Stacks shaped like a database server's, and a way to measure a command that reads them."""

import os
import subprocess
import sys
import time
from collections import namedtuple
from pathlib import Path

BUILD_DIR = Path(os.environ.get("STACKD_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
STACKCTL = BUILD_DIR / "stackctl"
WORDS = "row btr buf trx lock page log dict Item JOIN handler table cursor index read".split()

Cost = namedtuple("Cost", "wall cpu megabytes")


def distinct_stacks(rng, count):
    """Each branches off an earlier one. They average about 25 frames of 25 bytes."""
    functions = [f"{'_'.join(rng.sample(WORDS, 2))}::{'_'.join(rng.sample(WORDS, 2))}_{i}"
                 for i in range(8000)]
    stacks = [("mariadbd", "mariadbd", *functions[:14])]
    known = set(stacks)
    while len(stacks) < count:
        parent = rng.choice(stacks)
        kept = max(8, len(parent) - rng.randrange(4))
        stack = parent[:kept] + tuple(rng.choices(functions, k=rng.randint(1, 4)))
        if stack not in known:
            known.add(stack)
            stacks.append(stack)
    return [";".join(stack) for stack in stacks]


def measure(command):
    """Through time(1), since a child of this process would start out with our peak memory."""
    start = time.monotonic()
    result = subprocess.run(["time", "-f", "%U %S %M", *command], stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    user, system, kilobytes = map(float, result.stderr.split()[-3:])
    return Cost(time.monotonic() - start, user + system, kilobytes / 1024)


def show(label, cost):
    print(f"{label:32} {cost.wall:6.2f} s {cost.cpu:6.2f} s of CPU {cost.megabytes:6.0f} MiB")
