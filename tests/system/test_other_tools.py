"""What the real perf, gdb, pt-pmp, bpftrace and gperftools write, as a SOURCE."""

import re
import struct
from collections import Counter

import pytest

from harness import Lab, host
from harness.ctl import counts_of, failure, stackctl, top

THREAD = "io pool_2"
CHAIN = "main;Key::operator,;Key::operator<;weigh<int, long>"


@pytest.fixture(scope="module")
def tools():
    """A lab with the program `awkward`."""
    with Lab() as lab:
        lab.compile("awkward.cc", "awkward", "-g", "-fno-omit-frame-pointer", "-no-pie",
                    compiler="g++")
        yield lab


def read(text):
    result = stackctl("export", "-", stdin=text)
    assert result.stderr == ""
    return counts_of(result.stdout)


def weight_of(counts, frames):
    return sum(count for stack, count in counts.items() if frames in stack)


def perf_script(lab, data, *options):
    return lab.run(host.tool("perf"), "script", "-i", data, *options).stdout


@pytest.fixture(scope="module", params=["chains", "flat"])
def recording(request, tools):
    """perf's data file, and its stacks by the default fields."""
    host.require_bpf()
    data = tools.dir / request.param
    tools.run(host.tool("perf"), "record", "-o", data, "--no-buildid-cache", "--no-bpf-event",
              "-e", "cpu-clock:u", "-c", 2000000, "--period", "--data", "--sample-cpu",
              "--switch-events", "--namespaces", "--user-regs=ip", "-k", "monotonic",
              *(["-g"] if request.param == "chains" else []), "./awkward", 200)
    text = perf_script(tools, data, "--no-inline")
    counts = read(text)
    assert sum(counts.values()) == 2000000 * text.count("cpu-clock:u:")
    assert weight_of(counts, THREAD + ";") > 0 and weight_of(counts, "weigh<int, long>") > 0
    return data, counts


@pytest.mark.parametrize("options", [
    "-F+misc", "-F-time", "-F-tid", "-F-event", "-F+pid,+cpu,+misc,+tod --ns", "-F-symoff",
    "-F+addr,+flags", "-F+uregs", "-F+srcline", "-F+srccode", "-F comm,period,ip,sym,dso",
    "--header", "--reltime", "--show-mmap-events --show-task-events --show-switch-events",
    "--show-namespace-events",
])
def test_perf_scripts_options_change_nothing(tools, recording, options):
    data, counts = recording
    assert read(perf_script(tools, data, "--no-inline", *options.split())) == counts


def test_perf_script_with_no_header(tools, recording):
    data, counts = recording
    expected = Counter()
    for stack, nanoseconds in counts.items():
        expected[stack.partition(";")[2]] += nanoseconds / 2000000
    assert read(perf_script(tools, data, "--no-inline", "-F", "ip,sym,dso")) == expected
    by_module = stackctl("export", "-", stdin=perf_script(tools, data, "-F-sym,-symoff"))
    assert "add sym" in by_module.stderr
    assert re.search(r";\[[^;]+\] \d+$", by_module.stdout, re.MULTILINE)
    nameless = perf_script(tools, data, "-F-sym,-symoff,-dso")
    assert "add sym" in failure("export", "-", stdin=nameless)


def backtrace(lab, command):
    steps = ["break probed", "run", "up", command]
    return lab.run(host.tool("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off",
                   *(word for step in steps for word in ("-ex", step)), "./awkward").stdout


@pytest.mark.parametrize("command, thread", [
    ("bt", ""), ("bt full", ""), ("thread apply all bt full", THREAD + ";"),
])
def test_gdb(tools, command, thread):
    assert read(backtrace(tools, command)) == {f"{thread}{CHAIN};probed": 1}


def test_pt_pmp(tools):
    (tools.dir / "traces").write_text(
        "Thread 1" + backtrace(tools, "thread apply all bt").rpartition("\nThread 1")[2])
    summary = tools.run(host.tool("pt-pmp"), "traces").stdout
    assert read(summary) == {CHAIN.replace(", ", ",") + ";probed": 1}


@pytest.mark.parametrize("key", ["kstack, ustack, comm", "comm, ustack(perf)"])
def test_bpftrace(tools, lab, key):
    host.require_bpf()
    process = lab.workload(tools.dir / "awkward")
    script = f"uprobe:{tools.dir}/awkward:probed {{ @[{key}] = count(); exit(); }}"
    text = lab.run(host.tool("bpftrace"), "-p", process.pid, "-e", script).stdout
    [(stack, count)] = read(text).items()
    assert count == int(re.search(r"\]: (\d+)", text)[1])
    assert stack.startswith(THREAD + ";") and "main;Key::operator,;Key::operator<;" in stack
    assert stack.endswith(";probed")


def test_a_gperftools_cpu_profile(tools):
    run = tools.run("./awkward", 300, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu"})
    samples = int(re.search(r"interrupts/evictions/bytes = (\d+)", run.stderr)[1])
    counts = counts_of(tools.stackctl("export", "cpu").stdout)
    assert sum(counts.values()) == samples
    assert weight_of(counts, CHAIN) > samples / 2
    assert top(tools.dir / "cpu")["microseconds_per_unit"] == 10000

    raw = tools.run(host.tool("google-pprof"), "--raw", "--no-auto-signal-frm", "awkward", "cpu",
                    text=False).stdout
    (tools.dir / "raw").write_bytes(raw)
    named = counts_of(tools.stackctl("export", "raw").stdout)
    assert sum(named.values()) == samples
    assert weight_of(named, "Key::operator<;") == weight_of(counts, "Key::operator<;")


@pytest.mark.parametrize("word", ["<Q", ">Q", "<I", ">I"])
def test_a_gperftools_cpu_profile_of_any_machine(tmp_path, word):
    words = [0, 3, 0, 10000, 0, 5, 2, 0x1010, 0x1021, 0, 1, 0]
    data = b"".join(struct.pack(word, value) for value in words)
    (tmp_path / "whole").write_bytes(data + b"00001000-00002000 r-xp 00000000 08:01 1 /gone/db\n")
    assert counts_of(stackctl("export", tmp_path / "whole").stdout) == {"db@0x20;db@0x10": 5}
    (tmp_path / "cut").write_bytes(data[:-5])
    assert "stacks may be missing" in stackctl("export", tmp_path / "cut").stderr
