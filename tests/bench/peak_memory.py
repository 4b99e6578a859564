"""The most that stackd takes with max_memory = 64M, under loads that would take any amount."""

import contextlib
import json
import time
from pathlib import Path

from meters import megabytes_of, say
from harness import Daemon, Lab, Process, bpf, servers

SECONDS = 20
MIB = 1 << 20


def long_names(lab: Lab) -> Process:
    jit: Process = lab.workload("varied", "jit")
    lab.callback(Path(f"/tmp/perf-{jit.pid}.map").unlink)
    return jit


LOADS = {
    "ten targets with varied stacks": lambda lab: [lab.workload("varied") for _ in range(10)],
    "a perf map of long names": lambda lab: [long_names(lab)],
    "ten such maps": lambda lab: [long_names(lab) for _ in range(10)],
    "MariaDB": lambda lab: [servers.busy_mariadb(lab)],
}


def peak_with_workers(daemon: Daemon, seconds: float) -> float:
    """Workers come and go, so this has to look again and again."""
    peak, end = 0.0, time.monotonic() + seconds
    while time.monotonic() < end:
        with contextlib.suppress(OSError):
            peak = max(peak, megabytes_of(daemon) * 1e6)
        time.sleep(0.05)
    return peak


def own_peak(daemon: Daemon) -> int:
    maps = {fields["map_id"]: int(fields["memlock"]) for fields in bpf.descriptions(daemon)
            if "map_id" in fields}
    return int(daemon.status("VmHWM")[0]) * 1024 + sum(maps.values())


def gapless(folder: Path) -> list[dict]:
    windows = [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]
    assert [each["end"] for each in windows[:-1]] == [each["start"] for each in windows[1:]]
    return windows


def measure(lab: Lab, name: str, processes: list[Process]) -> None:
    targets = {f"t{number}": {"pid": each.pid} for number, each in enumerate(processes)}
    daemon = lab.daemon(targets, max_memory="64M", offcpu_resolution=0, interval="10s",
                        cache_dir=lab.dir / "cold-cache", wait=False)
    peak = peak_with_workers(daemon, SECONDS)
    own = own_peak(daemon)
    daemon.stop()
    windows = [window for target in targets for window in gapless(daemon.output_dir / target)]
    lost, total = (sum(window["profiles"]["offcpu"][key] for window in windows)
                   for key in ("lost", "total"))
    say(f"  {name}: {own / MIB:.1f}, with workers {max(peak, own) / MIB:.1f}; "
        f"{len(windows)} windows with no gap, {lost / total:.0%} of the waits lost")


def memory(_: Lab) -> None:
    say("MiB at most, with max_memory = 64M, every wait taken, and a cold index:")
    for name, start in LOADS.items():
        with Lab() as lab:
            measure(lab, name, start(lab))
