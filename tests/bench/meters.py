"""How cost.py measures, and how it sums up repeated measurements."""

import contextlib
import math
import os
import resource
import statistics
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Lab, Process, bpf, build  # noqa: E402
from harness.host import SYS_BPF, libc  # noqa: E402

BPF_ENABLE_STATS = 32
# Student's t for 95%, by degrees of freedom; 2 is close enough beyond these.
T_95 = [math.inf, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16]


def say(line: str) -> None:
    print(line, file=sys.__stdout__, flush=True)


def builds() -> Iterator[str]:
    """Names each build in turn, with the harness set to run it: this one, then STACKD_BESIDE."""
    yield "stackd"
    if beside := os.environ.get("STACKD_BESIDE"):
        own = build.STACKD, build.STACKCTL
        build.STACKD, build.STACKCTL = Path(beside, "stackd"), Path(beside, "stackctl")
        try:
            yield Path(beside).name
        finally:
            build.STACKD, build.STACKCTL = own


def empty_hooks(lab: Lab) -> Process:
    """The floor: programs that do nothing, on the scheduler hooks that stackd uses."""
    floor: Process = lab.workload(build.BUILD_DIR / "tests/bench/empty_hooks", "sched_switch",
                                  "sched_waking")
    return floor


@contextlib.contextmanager
def bpf_timing() -> Iterator[None]:
    """Has the kernel time each run of a BPF program. Its own two clock reads count as well."""
    fd = libc.syscall(SYS_BPF, BPF_ENABLE_STATS, struct.pack("I", 0), 4)
    assert fd >= 0, "cannot enable BPF statistics"
    try:
        yield
    finally:
        os.close(fd)


@dataclass
class Cost:
    """Seconds of CPU."""

    kernel: float
    user: float

    @property
    def total(self) -> float:
        return self.kernel + self.user

    def __sub__(self, earlier: "Cost") -> "Cost":
        return Cost(self.kernel - earlier.kernel, self.user - earlier.user)


def files_of_workers(daemon: Process, name: str) -> Iterator[str]:
    for pid in daemon.children():
        with contextlib.suppress(OSError):
            yield Path(f"/proc/{pid}/{name}").read_text()


def cost_of(daemon: Process) -> Cost:
    """So far: its BPF programs, and the daemon with its workers."""
    nanoseconds = sum(int(fields.get("run_time_ns", 0)) for fields in bpf.descriptions(daemon))
    stat = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()
    workers = (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
    workers += sum(int(text.split()[0]) for text in files_of_workers(daemon, "schedstat")) / 1e9
    return Cost(nanoseconds / 1e9, daemon.cpu_seconds() + workers)


def megabytes_of(daemon: Process) -> float:
    """Resident, plus BPF maps, plus what its workers do not share with it."""
    workers = sum(int(line.split()[1]) for text in files_of_workers(daemon, "smaps_rollup")
                  for line in text.splitlines() if line.startswith("Private_"))
    maps = {fields["map_id"]: int(fields["memlock"]) for fields in bpf.descriptions(daemon)
            if "map_id" in fields}
    return ((int(daemon.status("VmRSS")[0]) + workers) * 1024 + sum(maps.values())) / 1e6


def wake_ups_of(daemon: Process) -> int:
    return sum(int(line.split()[1]) for path in Path(f"/proc/{daemon.pid}/task").glob("*/status")
               for line in path.read_text().splitlines() if line.startswith("voluntary_ctxt"))


def cpu_of_children(run: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def margin_of(values: Sequence[float]) -> float:
    """Half the width of their mean's 95% confidence interval."""
    if len(values) < 2:
        return math.inf
    t = T_95[len(values) - 1] if len(values) <= len(T_95) else 2
    return t * statistics.stdev(values) / math.sqrt(len(values))


def interval(values: Sequence[float], digits: int = 0) -> str:
    return f"{statistics.mean(values):.{digits}f} ± {margin_of(values):.{digits}f}"


def ratio_interval(above: Sequence[float], below: Sequence[float]) -> str:
    """Of their means, which are taken to be independent."""
    ratio = statistics.mean(above) / statistics.mean(below)
    error = math.hypot(*(margin_of(values) / statistics.mean(values) for values in (above, below)))
    return f"{ratio:.3f} ± {ratio * error:.3f}"
