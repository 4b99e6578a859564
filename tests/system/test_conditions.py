"""Each condition of a trigger, provoked for real: first by a short spike, then for good."""

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Lab
from harness.incident import incidents, order, trigger_status, wait_incidents
from harness.isolation import Cgroup

pytestmark = pytest.mark.statistical

HOLD = 4
# The condition, the order that makes it true, and the limit as a number.
CASES = {
    "cpu": ("cpu > 2%", "spin 1", 2),
    "cpu-of-children": ("cpu > 2%", "delegate 1", 2),
    "rss": ("rss > 24M", "grow 48", 24 << 20),
    "new-high": ("rss new-high 1000%", "grow 48", 24 << 20),
    "threads": ("threads > 5", "park 5", 5),
    "running": ("running > 1", "spin 2", 1),
    "uninterruptible": ("uninterruptible > 2", "block 3", 2),
    "waiting": ("waiting(^(park|spin)$) > 6", "park 7", 6),
    "psi.cpu": ("psi.cpu > 1", "jostle 2", 1),
    "psi.io": ("psi.io > 0.2", "write 1", 0.2),
    "psi.memory": ("psi.memory > 0.2", "thrash 1", 0.2),
}
EXACT = {"threads": 6, "running": 2, "uninterruptible": 3, "waiting": 7}


def provoke(lab, daemon, name, crowd):
    def reach(state):
        def reached():
            trigger = trigger_status(lab, daemon, name)
            return trigger["state"] == state and trigger["reading"] is not None
        daemon.wait_for(reached, f"{name} to be {state}")

    reach("watching")
    order(crowd, CASES[name][1])
    reach("holding")
    order(crowd, "calm")
    reach("watching")
    order(crowd, CASES[name][1])
    incident = wait_incidents(daemon, name)
    order(crowd, "calm")
    return incident


def is_on_disk(lab):
    kind = subprocess.check_output(["stat", "-fc%T", lab.dir], text=True).strip()
    return kind not in ("tmpfs", "ramfs")


@pytest.fixture(scope="module")
def outcomes():
    """All cases run at once. Pressure is one figure for a host, so each kind gets a host of its
    own: a daemon that is shown the pressure of one cgroup."""
    with ThreadPoolExecutor(len(CASES)) as threads, Lab() as lab:
        def start(names, daemon_wrapper=(), crowd_wrapper=()):
            # The odd name is there to mislead whatever parses /proc/PID/stat.
            crowds = {name: lab.workload("trouble", *["oddly 1"] * (name == "uninterruptible"),
                                         wrapper=crowd_wrapper) for name in names}
            daemon = lab.daemon(
                {name: {"pid": crowd.pid} for name, crowd in crowds.items()},
                {f"trigger {name}": {"target": name, "when": CASES[name][0], "for": HOLD,
                                     "capture": "1s", "frequency": 199} for name in names},
                wrapper=daemon_wrapper, interval="1h")
            return {name: (daemon, threads.submit(provoke, lab, daemon, name, crowd))
                    for name, crowd in crowds.items()}

        started = start([name for name in CASES if not name.startswith("psi.")])
        for name in ["psi.cpu", "psi.io", "psi.memory"][:3 if is_on_disk(lab) else 1]:
            cgroup = Cgroup(lab)
            started |= start([name], cgroup.as_host_pressure(), cgroup.wrapper)
        yield started


@pytest.mark.parametrize("name", CASES)
def test_a_spike_passes_and_lasting_trouble_fires(outcomes, name):
    if name not in outcomes:
        pytest.skip("needs a temporary directory on a disk")
    daemon, future = outcomes[name]
    incident = future.result()
    runs = [(above, len(list(run))) for above, run in
            itertools.groupby(value > CASES[name][2] for value in incident.readings)]

    assert len(runs) >= 4 and not runs[0][0], incident.readings
    assert runs[-1][0] and 1 < runs[-1][1] <= HOLD + 1, incident.readings
    assert not incident.cause["by_hand"] and incident.cause["when"] == CASES[name][0]
    assert len(incidents(daemon, name)) == 1
    if name in EXACT:
        assert incident.readings[-1] == EXACT[name]
    if name.startswith("cpu"):
        assert max(incident.readings) < 125  # one thread; a child is not counted again as it ends
