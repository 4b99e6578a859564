"""What stackd 0.1 wrote and read must stay readable. Never rewrite a fixture to pass these."""

import gzip
import json
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import build, host
from harness.ctl import counts_of, exported, stackctl, top
from harness.web import Site, write_config

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/format1"
# A config with every key, and all that one run with it left.
RELEASE = FIXTURE.with_name("release-0.1")
PROFILES = RELEASE / "profiles"
INCIDENT = PROFILES / "packed/incidents/20261227T110258Z-stall"
STORED = [*((PROFILES / "shop", kind)
            for kind in ("cpu", "offcpu", "memory", "heap", "alloc", "large")),
          *((folder, kind) for folder in (PROFILES / "packed", INCIDENT)
            for kind in ("cpu", "offcpu"))]


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_stacks_are_read_unchanged(lab, kind):
    export = lab.stackctl("export", FIXTURE, "--type", kind, "--format", "folded")
    assert export.stdout == (FIXTURE / f"20261225T100355Z.{kind}.folded").read_text()


def test_times_and_frequency_are_understood(lab):
    export = lab.stackctl("export", FIXTURE, "--type", "wall", "--format", "folded",
                          "--at", "2026-12-25T10:03:55Z")
    total = sum(int(line.rpartition(" ")[2]) for line in export.stdout.splitlines())
    assert total == pytest.approx(2637007 + 41e6 / 99, abs=5)


def stored_counts(folder, kind):
    counts = Counter()
    for path in folder.glob(f"*.{kind}.folded*"):
        data = path.read_bytes()
        counts.update(counts_of((gzip.decompress(data) if path.suffix == ".gz" else data).decode()))
    assert counts
    return counts


@pytest.mark.parametrize("folder, kind", STORED, ids=lambda value: getattr(value, "name", value))
def test_each_kind_opens_whole_and_with_no_warning(folder, kind):
    counts = stored_counts(folder, kind)
    assert exported(folder, "--type", kind) == counts
    assert top(folder, "--type", kind)["total"] == counts.total()
    assert "warning" not in stackctl("export", folder, "--type", kind).stderr


def test_windows_and_the_incident_are_listed_and_served(lab):
    listing = stackctl("list", PROFILES / "packed").stdout
    assert "2 windows" in listing and str(INCIDENT) in listing

    site = Site(lab, write_config(lab, output_dir=PROFILES))
    timeline = site.json("/api/targets/packed/timeline", since="2026-12-27T11:00:00Z",
                         until="2026-12-27T11:05:00Z")
    assert [incident["name"] for incident in timeline["incidents"]] == [INCIDENT.name]
    reply = site.request("/api/targets/packed/download", incident=INCIDENT.name, format="folded")
    assert sum(counts_of(reply.text).values()) == stored_counts(INCIDENT, "cpu").total()


def test_the_config_is_accepted(lab):
    result = lab.run(build.STACKD, "-c", RELEASE / "stackd.conf", "--check-config")
    assert "OK, 3 targets" in result.stdout + result.stderr and "warning" not in result.stderr


def test_the_daemon_takes_over_the_config_and_keeps_what_is_stored(lab):
    host.require_bpf()
    output, config = shutil.copytree(PROFILES, lab.dir / "profiles"), lab.dir / "stackd.conf"
    config.write_text((RELEASE / "stackd.conf").read_text().replace("/srv/example", str(lab.dir)))
    stored = {path: path.read_bytes() for path in output.rglob("*") if path.is_file()}
    daemon = lab.start(build.STACKD, "-c", config)

    def targets():
        result = lab.stackctl("-c", config, "status", "--json", status=None)
        listed = json.loads(result.stdout)["targets"] if result.returncode == 0 else []
        found = {target["name"]: target for target in listed}
        return found if found and found["packed"]["disk"]["incidents"] else None
    found = daemon.wait_for(targets, "the folders to be read")
    assert list(found) == ["shop", "packed", "picky"]
    assert found["packed"]["disk"]["windows"] >= 2 and found["packed"]["disk"]["incidents"] == 1
    assert [trigger["name"] for trigger in found["packed"]["triggers"]] == ["stall"]
    daemon.signal(signal.SIGTERM)
    assert daemon.wait() == 0
    assert {path: path.read_bytes() for path in stored} == stored
