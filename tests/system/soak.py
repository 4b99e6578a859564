#!/usr/bin/python3
"""Runs stackd with 1 s windows, process churn and reloads, and fails if what it holds grows.

Run as root.
"""

import argparse
import itertools
import json
import time

from harness import Lab, assert_gapless, bpf, host, merge, unique_name

# By how much each reading may end above its level after the first minutes.
SLACK = {"descriptors": 0, "threads": 0, "anonymous KiB": 1024, "BPF KiB": 1024, "map entries": 32}
HASH_MAPS = {"1", "5", "9", "10", "12", "13"}  # the types whose entries come and go


def readings(lab, daemon):
    descriptions = bpf.descriptions(daemon)
    maps = [fields for fields in descriptions if "map_type" in fields]
    dumps = (lab.run(host.tool("bpftool"), "-j", "map", "dump", "id", fields["map_id"], status=None)
             for fields in maps if fields["map_type"] in HASH_MAPS)
    return {"descriptors": len(descriptions), "threads": int(daemon.status("Threads")[0]),
            "anonymous KiB": int(daemon.status("RssAnon")[0]),
            "BPF KiB": sum(int(fields["memlock"]) for fields in maps) // 1024,
            "map entries": sum(len(json.loads(dump.stdout)) for dump in dumps)}


def churn(lab, name, new_binaries):
    """Brief processes, about eight a second."""
    program = lab.install("spin", name)
    replace = f"cp {name} new; mv new {name}" if new_binaries else ":"
    lab.start("sh", "-c", f"while :; do {program} 5 > /dev/null; sleep 0.1; {replace}; done")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--new-binaries", action="store_true",
                        help="start each process from a new file; the daemon's cache of binaries "
                        "then grows for about ten minutes, so run for an hour")
    options = parser.parse_args()
    minutes = options.minutes
    with Lab() as lab:
        name, forker = unique_name(), lab.workload("lives", "forks", 20)
        forker.send(10 ** 9)
        churn(lab, name, options.new_binaries)
        steady = {"steady": {"pid": lab.workload("waits", "asleep", "nap-50ms", "hopper").pid},
                  "forks": {"pid": forker.pid, "processes": "pid"}}
        configs = itertools.cycle(steady | {"churn": {"comm": name, "frequency": frequency}}
                                  for frequency in (499, 997))
        daemon = lab.daemon(next(configs))
        daemon.set_niceness(0)

        # A minute's least reading leaves out what the daemon holds only for a moment.
        history = []
        for minute in range(1, minutes + 1):
            taken = []
            for _ in range(6):
                daemon.configure(next(configs))
                daemon.reload()
                daemon.wait_windows("steady", 9)
                taken.append(readings(lab, daemon))
            history.append({key: min(each[key] for each in taken) for key in SLACK})
            print(f"{time.strftime('%T')} minute {minute:2}: {history[-1]}", flush=True)

        daemon.stop()
        windows = daemon.windows("steady")
        assert_gapless(windows)
        print(f"{len(windows)} gapless windows, {merge(windows, 'offcpu').lost} µs lost")
        early = history[:max(1, minutes // 4)]
        grown = [key for key, slack in SLACK.items()
                 if history[-1][key] > max(each[key] for each in early) + slack]
        assert not grown, f"still growing: {grown}"


if __name__ == "__main__":
    main()
