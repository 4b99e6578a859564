"""Reads incident folders and thread snapshots, and drives the workload that provokes them."""

import json
import stat

from .profile import Profile
from .window import Window

MOMENTS = ("start", "middle", "end")


class Incident:
    def __init__(self, path):
        self.path = path
        assert stat.S_IMODE(path.stat().st_mode) == 0o750
        assert {stat.S_IMODE(file.stat().st_mode) for file in path.iterdir()} == {0o640}
        [metadata] = path.glob("*Z.json")
        self.window = Window(metadata)
        self.cause = json.loads(self.text("trigger.json"))
        self.readings = [reading["value"] for reading in self.cause["readings"]]

    def text(self, name):
        return (self.path / name).read_text()

    def snapshot(self, moment):
        return json.loads(self.text(f"threads-{moment}.json"))


def incidents(daemon, target, trigger="*"):
    folders = (daemon.output_dir / target).glob(f"incidents/[!.]*Z-{trigger}")
    return [Incident(path) for path in sorted(folders)]


def wait_incidents(daemon, target, trigger="*", count=1):
    return daemon.wait_for(lambda: incidents(daemon, target, trigger)[count - 1:count],
                           f"incident {count} of {target}")[0]


def trigger_status(lab, daemon, name):
    status = json.loads(lab.stackctl("status", "--json", daemon=daemon).stdout)
    [trigger] = [trigger for target in status["targets"] for trigger in target["triggers"]
                 if trigger["name"] == name]
    return trigger


def thread_stacks(lab, *arguments, **options):
    """What `stackctl threads` sees, as a Profile that counts threads."""
    profile = Profile()
    text = lab.stackctl("threads", "--format", "folded", *arguments, **options).stdout
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        profile.stacks[tuple(stack.split(";"))] = int(count)
    return profile


def order(crowd, line):
    """Has the `trouble` workload carry out one order."""
    count = crowd.log.count("done\n")
    crowd.send(line)
    crowd.expect("^done$", count + 1)
