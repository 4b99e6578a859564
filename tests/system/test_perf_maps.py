"""Names for generated code, from a file that the target controls."""

import os
import re
from pathlib import Path

import pytest

from harness import Lab, isolation

NOBODY = 65534


class Jit:
    def __init__(self, lab):
        self.process = lab.workload("jit")
        self.address = self.process.expect(r"code at (\w+)")[1]
        self.map = Path(f"/tmp/perf-{self.process.pid}.map")
        lab.callback(self.map.unlink, missing_ok=True)

    def append(self, text):
        with self.map.open("a") as file:
            file.write(text)


def contained_jit(lab, secret):
    """Its map is a symbolic link to a path that exists only outside its root."""
    root = lab.dir / "root"
    wrapper = isolation.container(root)
    lab.install("jit", root / "jit")
    (root / "tmp/perf-1.map").symlink_to(secret)
    process = lab.workload(Path("/jit"), wrapper=wrapper)
    secret.write_text(process.expect(r"code at (\w+)")[1] + " 100 secret\n")
    return process


@pytest.fixture(scope="module")
def profiles():
    with Lab() as lab:
        growing, foreign, fifo = Jit(lab), Jit(lab), Jit(lab)
        growing.append(f"{growing.address} 100 older\nnonsense\n{growing.address} 10 old code\n"
                       f"{growing.address} 10 new")
        foreign.append(f"{foreign.address} 100 planted\n")
        os.mkfifo(fifo.map)
        processes = {"growing": growing.process, "foreign": foreign.process, "fifo": fifo.process,
                     "symlink": contained_jit(lab, lab.dir / "secret")}
        os.chown(foreign.map, NOBODY, NOBODY)
        daemon = lab.daemon({name: {"pid": process.pid} for name, process in processes.items()},
                            profiles="cpu", frequency=499)
        result = {name: daemon.collect(name, "cpu", 200) for name in processes}
        growing.append(";code\n")
        result["grown"] = daemon.collect("growing", "cpu", 20, "new:code_[j]")
        growing.map.write_text(f"1 1 {'padding' * 50}\n{growing.address} 10 rewritten\n"
                               f"2 1 {'padding' * 50}\n")
        result["rewritten"] = daemon.collect("growing", "cpu", 20, "rewritten_[j]")
        growing.map.unlink()
        growing.append(f"{growing.address} 10 replaced\n")
        result["replaced"] = daemon.collect("growing", "cpu", 20, "replaced_[j]")
        return result


def test_the_newest_whole_line_wins(profiles):
    assert profiles["growing"].share("old code_[j]") > 0.9, profiles["growing"]


def test_half_a_line_counts_only_once_it_is_finished(profiles):
    names = {frame for frame in profiles["grown"].frames if frame.endswith("_[j]")}
    assert names == {"old code_[j]", "new:code_[j]"}


@pytest.mark.parametrize("name", ["rewritten", "replaced"])
def test_a_map_that_is_written_anew_is_read_anew(profiles, name):
    assert profiles[name].having(f"{name}_[j]")
    assert not profiles[name].having(re.compile("padding.*"))


@pytest.mark.parametrize("name", ["foreign", "fifo", "symlink"])
def test_a_map_that_is_not_the_targets_own_file_is_not_read(profiles, name):
    assert not profiles[name].having(re.compile("(planted|secret).*"))
