"""A window that stackd 0.1 wrote must stay readable. Never rewrite the fixture to pass these."""

from pathlib import Path

import pytest

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/format1"


@pytest.mark.parametrize("kind", ["cpu", "offcpu"])
def test_stacks_are_read_unchanged(lab, kind):
    export = lab.stackctl("export", FIXTURE, "--type", kind, "--format", "folded")
    assert export.stdout == (FIXTURE / f"20261225T100355Z.{kind}.folded").read_text()


def test_times_and_frequency_are_understood(lab):
    export = lab.stackctl("export", FIXTURE, "--type", "wall", "--format", "folded",
                          "--at", "2026-12-25T10:03:55Z")
    total = sum(int(line.rpartition(" ")[2]) for line in export.stdout.splitlines())
    assert total == pytest.approx(2637007 + 41e6 / 99, abs=5)
