"""The memory kinds: resident growth, large mappings and the heap."""

import re
import signal
import sys
import time
from datetime import datetime

import pytest

from harness import bpf, build, host, merge, read_windows
from harness.incident import wait_incidents
from harness.lab import unique_name

MB = 1 << 20
BLOCK = 32 * MB
HEAP = {"profiles": "heap", "heap_sample": "128K"}
RUN = [build.STACKCTL, "run", "--heap", "--"]
FAMILY = ["by_malloc", "by_calloc", "by_realloc", "by_reallocarray", "by_memalign",
          "by_aligned_alloc", "by_posix_memalign", "by_valloc"]
OPERATORS = [f"new{form}" for form in
             ["_plain", "_array", "_nothrow", "_array_nothrow", "_aligned", "_array_aligned",
              "_aligned_nothrow", "_array_aligned_nothrow"]]
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
LINK_JEMALLOC = ["-l:libjemalloc_pic.a", "-lm", "-lstdc++"]


def step(process, *names):
    for name in names:
        process.send(name)
        process.expect(f"^done {name}$")


def start_daemon(lab, targets, sections=None):
    """One whose windows end only when they are flushed."""
    return lab.daemon(targets, sections, interval="1d", inlines="no")


def flushed(lab, daemon, target="t"):
    lab.stackctl("flush", daemon=daemon)
    return daemon.windows(target)[-1]


def leaves(profile, names):
    return {name: profile.where(lambda stack: stack[-1] == name).total for name in names}


def preloaded(lab, program, allocator="glibc"):
    library = ALLOCATORS[allocator]
    if library and build.has_sanitizers():  # such a stackctl cannot itself run on another allocator
        append = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh"]
        process = lab.workload(program, wrapper=RUN + append)
    else:
        process = lab.workload(program, wrapper=RUN, env={"LD_PRELOAD": library})
    with open(f"/proc/{process.pid}/maps") as maps:
        assert ALLOCATORS[allocator] in maps.read(), f"{allocator} is not installed"
    return process


def test_metadata_has_each_size_of_a_process(lab):
    process = lab.workload("memory")
    step(process, "populate", "family")
    daemon = start_daemon(lab, {"t": {"pid": process.pid}})
    sizes, = flushed(lab, daemon).metadata["processes"]
    parts = [sizes[f"rss_{part}_bytes"] for part in ("anonymous", "file", "shared")]
    assert sum(parts) == sizes["rss_bytes"] and parts[0] > 0 and parts[1] > 0
    assert sizes["rss_bytes"] < 60 * MB < sizes["peak_rss_bytes"] < BLOCK * len(FAMILY)
    assert sizes["virtual_bytes"] > BLOCK * len(FAMILY)
    assert sizes["swap_bytes"] < MB


def test_growth_is_counted_in_bytes_however_pages_arrive(lab):
    process = lab.workload("memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid, "profiles": "cpu"}})
    daemon.configure({"t": {"pid": process.pid, "profiles": "memory", "heap_sample": "32K"}})
    daemon.reload()
    step(process, "leak", "populate", "huge_pages", "rhythm")
    flushed(lab, daemon)

    growth = daemon.profile("t", "memory")
    assert growth.whole().total == growth.total
    assert growth.having("main", "leak", "leak_block").total == pytest.approx(200 * MB, rel=0.1)
    for name in ("populate", "huge_pages", "rhythm"):
        assert growth.having("main", name).total == pytest.approx(64 * MB, rel=0.1), name
    assert growth.having("rhythm").share("touch_seldom") == pytest.approx(0.25, abs=0.06)


def test_large_mappings_are_recorded_and_logged(lab):
    process, bystander = lab.workload("memory"), lab.workload("memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid, "profiles": "cpu", "large_alloc": "64M"}})
    step(bystander, "large")
    step(process, "large")
    expected = {"map_100": 100, "remap_by_110": 110, "break_by_120": 120, "commit_130": 130}
    for name, size in expected.items():
        daemon.expect(rf"t: large allocation of .*\({size * MB} bytes\) by memory\[{process.pid}\]"
                      rf".* {name} < large < main < ")

    step(process, "flood")
    daemon.stop()
    large = daemon.profile("t", "large")
    assert {name: large.having("large", name).total / MB for name in expected} == expected
    assert large.without("large").total == large.having("flood").total == 500 * 100 * MB
    assert daemon.log.count("large allocation of") == 20


def test_the_log_spells_unnamed_frames_as_the_files_do(lab):
    process = lab.workload(lab.compile("memory.c", "stripped", "-s", "-pthread"))
    daemon = start_daemon(lab, {"t": {"pid": process.pid, "profiles": "cpu", "large_alloc": "64M"}})
    step(process, "large")
    logged = daemon.expect(r"large allocation of .* < (stripped\S*\+0x\w+) < ")[1]
    assert logged in flushed(lab, daemon)["large"].frames


@pytest.mark.statistical
def test_a_leak_stands_out_from_churn_on_each_allocator(lab):
    processes = {name: preloaded(lab, "memory", name) for name in ALLOCATORS}
    daemon = start_daemon(lab, {name: {"pid": process.pid} | HEAP
                                for name, process in processes.items()})
    for process in processes.values():
        step(process, "leak_and_churn")
    daemon.stop()

    for name in ALLOCATORS:
        heap, alloc = daemon.windows(name)[-1]["heap"], daemon.profile(name, "alloc")
        assert heap.having("main", "leak_and_churn", "leak_block").total == heap.total
        assert heap.total == pytest.approx(200 * MB, rel=0.15), name
        assert leaves(alloc, ["leak_block"]) == {"leak_block": heap.total}
        assert alloc.having("churn_blocks").total == pytest.approx(2000 * MB, rel=0.05), name


@pytest.mark.statistical
def test_thinned_churn_keeps_its_total_and_hides_no_leak(lab):
    process = preloaded(lab, "memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid, "profiles": "heap"}})
    step(process, "buffers", "leak_and_churn")
    window = flushed(lab, daemon)
    assert window["alloc"].having("buffers").total == pytest.approx(400000 * MB, rel=0.04)
    assert window["heap"].having("leak_block").total == window["heap"].total
    assert window["heap"].total == pytest.approx(200 * MB, rel=0.25)  # 400 samples


def test_each_function_and_operator_counts_once_on_each_allocator(lab):
    programs = {"memory": (FAMILY, "family", "release"), "operators": (OPERATORS, "new", "delete")}
    processes = {f"{program}-{allocator}": preloaded(lab, program, allocator)
                 for program in programs for allocator in ALLOCATORS}
    daemon = start_daemon(lab, {name: {"pid": process.pid} | HEAP
                                for name, process in processes.items()})
    for turn, size in [(1, BLOCK), (2, 0)]:
        for target, process in processes.items():
            step(process, programs[target.split("-")[0]][turn])
        lab.stackctl("flush", daemon=daemon)
        for target in processes:
            names = programs[target.split("-")[0]][0]
            heap = daemon.windows(target)[-1]["heap"]
            assert leaves(heap, names) == dict.fromkeys(names, size), target
            assert not heap.having("by_replaced")
            assert leaves(daemon.profile(target, "alloc"), names) == dict.fromkeys(names, BLOCK)
    assert "heap library" not in daemon.log


def test_what_a_process_held_at_exit_is_in_that_window_only(lab):
    process = preloaded(lab, "memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid} | HEAP | {"heap_sample": "100K"}})
    step(process, "threads_and_forks")
    flushed(lab, daemon)
    after = flushed(lab, daemon)

    assert leaves(daemon.profile("t", "heap"), ["by_malloc"]) == {"by_malloc": 4 * BLOCK}
    assert not after["heap"].having("by_malloc") and not after["heap"].having("swap_blocks")
    swapped = daemon.profile("t", "alloc").having("swap_blocks").total
    assert swapped == pytest.approx(3 * 20000 * 16384, rel=0.1)


def test_the_heap_is_a_level_that_starts_again_with_the_daemon(lab):
    process = preloaded(lab, "memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid} | HEAP})
    step(process, "family")
    first, second = flushed(lab, daemon), flushed(lab, daemon)
    assert first["heap"].total == second["heap"].total == len(FAMILY) * BLOCK
    assert first.metadata["heap_since"] == second.metadata["heap_since"]
    daemon.stop()

    restarted = time.time()
    daemon.start()
    daemon.wait_ready()
    step(process, "release", "leak")
    process.send("exit")
    assert process.wait() == 0
    daemon.stop()
    windows = daemon.windows("t", since=restarted)
    since = datetime.fromisoformat(windows[-1].metadata["heap_since"]).timestamp()
    assert restarted <= since == pytest.approx(windows[0].start, abs=5)
    assert merge(windows, "heap").share("leak_block") == 1


def test_an_incident_has_the_memory_kinds_and_takes_nothing_from_the_window(lab):
    process = preloaded(lab, "memory")
    daemon = start_daemon(lab, {"t": {"pid": process.pid, "profiles": "heap, memory"}},
                          {"trigger x": {"target": "t", "capture": "1s"}})
    step(process, "family")
    lab.stackctl("trigger", "x", "--wait", daemon=daemon)
    incident = wait_incidents(daemon, "t").window
    assert incident.profiles.keys() == {"cpu", "offcpu", "wakers", "memory", "heap", "alloc"}
    assert incident["heap"].total == len(FAMILY) * BLOCK and not incident["alloc"]
    daemon.stop()
    assert {window["heap"].total for window in daemon.windows("t")} == {len(FAMILY) * BLOCK}


def test_a_target_without_the_library_is_told_once_and_a_copy_is_found(lab):
    program, copy = lab.install("memory"), lab.dir / "libstackd-heap.so"
    copy.write_bytes((build.BUILD_DIR / copy.name).read_bytes())
    lab.workload(program), lab.workload(program)
    process = lab.workload("memory", env={"LD_PRELOAD": copy})
    daemon = start_daemon(lab, {"bare": {"comm": program.name} | HEAP,
                                "t": {"pid": process.pid} | HEAP})
    step(process, "family")
    daemon.stop()
    assert re.findall(r"warning: (\w+): .*LD_PRELOAD=(\S+) .*stackctl run --heap", daemon.log) == [
        ("bare", str(build.BUILD_DIR / copy.name))]
    assert daemon.profile("t", "alloc").total == len(FAMILY) * BLOCK + 24 * MB


def test_a_program_whose_own_malloc_hides_the_library_is_told_once(lab):
    program = lab.compile("memory.c", unique_name(), *LINK_JEMALLOC)
    preloaded(lab, program), preloaded(lab, program)
    daemon = start_daemon(lab, {"own": {"comm": program.name} | HEAP,
                                "t": {"pid": preloaded(lab, "memory").pid} | HEAP})
    daemon.expect("has a malloc of its own")
    daemon.stop()
    assert re.findall(r"warning: (\w+): .*stackctl record -p", daemon.log) == ["own"]


def test_probes_leave_a_library_that_is_overwritten(lab):
    copy = lab.dir / "libstackd-heap.so"
    copy.write_bytes((build.BUILD_DIR / copy.name).read_bytes())
    sources = build.SOURCE_DIR / "src"
    one, *rest = sources.glob("preload/*.c")
    other = lab.compile(one, "other.so", "-O1", "-shared", "-fPIC", "-fno-builtin",
                        f"-I{sources}", *rest, "-lm")
    program = lab.install("memory")
    first = lab.workload(program, env={"LD_PRELOAD": copy})
    daemon = start_daemon(lab, {"t": {"comm": program.name} | HEAP})

    def wait_for_probed_files(count):  # each has one probe for samples and one for frees
        daemon.wait_for(lambda: bpf.attachments(daemon).count("perf") == 2 * count,
                        f"probes on {count} files")

    wait_for_probed_files(2)
    first.kill()
    copy.write_bytes(other.read_bytes())
    wait_for_probed_files(1)
    daemon.expect(f"{copy}: the file has been written to")

    second = lab.workload(program, env={"LD_PRELOAD": copy})
    wait_for_probed_files(2)
    step(second, "family")
    assert leaves(flushed(lab, daemon)["heap"], FAMILY) == dict.fromkeys(FAMILY, BLOCK)


def test_record_reports_what_a_command_leaked(lab):
    host.require_bpf()
    result = lab.stackctl("record", "--profiles", "heap", "-o", "out", "--",
                          build.workload("memory"), input="family\nrelease\nfamily\n")
    window, = read_windows(lab.dir / "out")
    assert leaves(window["heap"], FAMILY) == dict.fromkeys(FAMILY, BLOCK)
    assert leaves(window["alloc"], FAMILY) == dict.fromkeys(FAMILY, 2 * BLOCK)
    assert "uprobes" not in result.stderr and "warning" not in result.stderr


def test_record_finds_a_copy_of_the_library_in_a_running_process(lab):
    host.require_bpf()
    copy = lab.dir / "libstackd-heap.so"
    copy.write_bytes((build.BUILD_DIR / copy.name).read_bytes())
    process = lab.workload("memory", env={"LD_PRELOAD": copy})
    record = lab.start(build.STACKCTL, "record", "-p", process.pid, "--profiles", "heap",
                       "-d", "1s", "-o", "out")
    while record.running:
        process.send("family\nrelease")
        time.sleep(0.1)
    assert record.wait() == 0 and "uprobes" not in record.log
    window, = read_windows(lab.dir / "out")
    assert window["alloc"].having("by_malloc")


@pytest.mark.parametrize("flags", [[], ["-static"], LINK_JEMALLOC],
                         ids=["shared", "static", "jemalloc"])
def test_record_probes_the_allocator_of_a_running_process(lab, flags):
    host.require_bpf()
    process = lab.workload(lab.compile("memory.c", "plain", *flags))
    record = lab.start(build.STACKCTL, "record", "-p", process.pid, "--profiles", "heap",
                       "-d", "1h", "-o", "out")
    record.expect("uprobes for 1h. Each malloc and free will cost")
    record.expect("the uprobes are set")
    step(process, "family")
    record.signal(signal.SIGINT)
    assert record.wait() == 0
    step(process, "release")

    window, = read_windows(lab.dir / "out")
    assert {name: window["heap"].having("main", "family", name).total for name in FAMILY} == (
        dict.fromkeys(FAMILY, BLOCK))
    assert window["alloc"].having("by_replaced") and not window["heap"].having("by_replaced")


def test_record_refuses_to_probe_go(lab):
    host.require_bpf()
    process = lab.start(host.tool("gofmt"))
    result = lab.stackctl("record", "-p", process.pid, "--profiles", "heap", "-o", "out", status=1)
    assert "it is a Go program" in result.stderr and process.running


@pytest.mark.parametrize("release, confined, refused", [
    ("6.10.14", True, False), ("6.11.11", True, True), ("6.11.11", False, False),
    ("6.12.13", True, True), ("6.12.14", True, False),
    ("6.13.2", True, True), ("6.13.3", True, False)])
def test_record_refuses_return_probes_that_a_seccomp_filter_would_see(lab, release, confined,
                                                                      refused):
    host.require_bpf()
    process = lab.workload("memory")
    if confined:
        step(process, "confine")
    env = {"LD_PRELOAD": build.workload("old_kernel.so"), "OLD_KERNEL_RELEASE": release,
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
    result = lab.stackctl("record", "-p", process.pid, "--profiles", "heap", "-d", "100ms",
                          "-o", "out", env=env, status=int(refused))
    assert ("seccomp filter" in result.stderr) == refused
    assert ("the uprobes are set" in result.stderr) != refused


def test_the_library_is_harmless_with_no_daemon(lab):
    lab.run(*RUN, build.workload("memory"), input="family\nrelease\nthreads_and_forks\n")
    # C++ that a C program loads later has its own library outside the chain, and must still throw.
    plugin = lab.compile("operators.cc", "operators.so", "-shared", "-fPIC", compiler="g++")
    loaded = lab.run(*RUN, sys.executable, "-c", f"import ctypes; ctypes.CDLL('{plugin}').main()",
                     input="\n\n\n")
    assert "done delete" in loaded.stdout


def test_run_becomes_its_command(lab):
    shell = lab.run(*RUN, "sh", "-c", "echo $LD_PRELOAD; exit 7", status=7)
    assert shell.stdout == f"{build.BUILD_DIR}/libstackd-heap.so\n"
    assert "cannot run nowhere" in lab.run(*RUN, "nowhere", status=1).stderr
    assert "give a command" in lab.run(*RUN, status=2).stderr
