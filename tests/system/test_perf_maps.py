"""Names for generated code, from a file that the target controls."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import Lab, assert_gapless, host, isolation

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
        growing.append(f"{growing.address} 10 {'long' * 5000}\n")
        result["long"] = daemon.collect("growing", "cpu", 1, re.compile("long.*"))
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


def test_a_long_name_is_cut(profiles):
    assert {name for name in profiles["long"].frames if "long" in name} == {"long" * 256 + "_[j]"}


def named_jit(lab, **options):
    """A daemon that has named a JIT's code, and the worker that did it."""
    jit = Jit(lab)
    jit.append(f"{jit.address} 10 named\n")
    daemon = lab.daemon({"t": {"pid": jit.process.pid}, "mapless": {"pid": Jit(lab).process.pid}},
                        profiles="cpu", frequency=499, **options)
    daemon.collect("t", "cpu", 1, "named_[j]")
    daemon.collect("mapless", "cpu", 1, "[unknown]_[j]")
    [worker] = daemon.runtime_workers()
    return jit, daemon, worker


def test_a_map_is_held_only_by_a_confined_worker_that_ends_with_its_process(lab):
    def files(pid):
        return {path for number, path in host.open_files(pid).items() if number > 3}

    jit, daemon, worker = named_jit(lab)
    status = Path(f"/proc/{worker}/status").read_text()
    assert re.search(r"CapPrm:\t0+\nCapEff:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2", status, re.S)
    daemon.wait_for(lambda: files(worker) == {str(jit.map)}, "the worker to hold only the map")
    daemon.wait_for(lambda: str(jit.map) not in files(daemon.pid), "the daemon to let go of it")
    daemon.wait_windows("t")
    assert daemon.runtime_workers() == [worker]
    jit.process.kill()
    daemon.wait_for(lambda: worker not in daemon.children(), "the worker to end")


@pytest.mark.parametrize("fault, cause", [
    (signal.SIGABRT, r"the worker crashed \(Aborted\)"),
    pytest.param(signal.SIGSTOP, "the worker did not answer", marks=pytest.mark.failpoints)])
def test_names_come_back_after_a_worker_fails(lab, fault, cause):
    jit, daemon, worker = named_jit(lab, env={"STACKD_FAILPOINTS": "runtime-impatient=ETIME"})
    os.kill(worker, fault)
    daemon.expect(f"process {jit.process.pid} will have no names for .* s: {cause}")
    daemon.collect("t", "cpu", 1, "named_[j]", since=time.time())
    assert daemon.profile("t").having("main", ..., "[unknown]_[j]")
    assert worker not in daemon.children()
    assert_gapless(daemon.windows("t"))


def test_windows_do_not_wait_for_a_stuck_worker(lab):
    jit, daemon, worker = named_jit(lab)
    os.kill(worker, signal.SIGSTOP)
    assert daemon.wait_windows("t", 2)[1]["cpu"].share("[unknown]_[j]") > 0.9
    assert daemon.runtime_workers() == [worker]
    os.kill(worker, signal.SIGCONT)
    daemon.collect("t", "cpu", 1, "named_[j]", since=time.time())
