"""Threads and code that did not come about in the usual way, and what is said when a walk ends."""

import json
import re
import struct
from pathlib import Path

import pytest

from harness import Lab, Survey

MAIN = ("_start", ..., "main")
PROBED = (*MAIN, "run", "jumped_to", "recurse", "recurse", "recurse", "leaf")
STUBS = ("main", "first", "plain_[j]", "second", "saving_[j]", "third", "counting_[j]")
# Whose text, what takes its place, how much of it, and how the library is linked.
MOVES = {
    "program": ("program", "anonymous", "all"),
    "program-middle": ("program", "anonymous", "middle"),
    "program-memfd": ("program", "memfd", "all"),
    "library": ("library", "anonymous", "all"),
    "library-middle": ("library", "memfd", "middle"),
    "library-with-header": ("library", "memfd", "all", "-Wl,-z,noseparate-code"),
    "library-with-gaps": ("library", "anonymous", "all", "-Wl,-z,max-page-size=0x200000"),
    "library-lld": ("library", "anonymous", "all", "-fuse-ld=lld"),
}
NOT_MOVES = {name: ("library", name, "all") for name in ("impostor", "neighbour")}


def moved(name, whose, how, part, *flags):
    def start(lab):
        if whose == "program":
            return lab.workload("moved", whose, how, part)
        library = lab.compile("moved.c", f"{name}.so", "-DLIBRARY", "-shared", "-fPIC", *flags)
        return lab.workload("moved", library, how, part)
    return start


def stubs(*arguments):
    def start(lab):
        process = lab.workload("stubs", *arguments)
        lab.callback(Path(f"/tmp/perf-{process.pid}.map").unlink, missing_ok=True)
        return process
    return start


def without_sections(style):
    def start(lab):
        program = lab.compile("moved.c", style, "-rdynamic", "-s", f"-Wl,--hash-style={style}")
        image = bytearray(program.read_bytes())
        struct.pack_into("<Q", image, 40, 0)  # e_shoff
        struct.pack_into("<HH", image, 60, 0, 0)  # e_shnum, e_shstrndx
        program.write_bytes(image)
        return lab.workload(program, "program", "anonymous", "middle")
    return start


@pytest.fixture(scope="module")
def survey():
    with Lab() as lab:
        survey = Survey(lab)
        for name, move in (MOVES | NOT_MOVES).items():
            survey.add(name, moved(name, *move))
        for style in ("gnu", "sysv"):
            survey.add(style, without_sections(style))
        survey.add("stubs", stubs())
        survey.add("lawless", stubs("lawless"))
        survey.add("nested", lambda lab: lab.workload("probed", "nested"))
        survey.add("busy", lambda lab: lab.workload("probed", "busy"))
        survey.add("too-deep", lambda lab: lab.workload("stacks", "deep"), max_depth=100)
        survey.add("32-bit", lambda lab: lab.workload(
            lab.compile("spin32.S", "32-bit", "-m32", "-static", "-nostdlib")))
        return survey.run(samples=1000, warm_up=500, frequency=4999, inlines="no")


@pytest.mark.parametrize("name", MOVES)
def test_moved_text_keeps_its_names_and_callers(survey, name):
    assert survey[name].share(*MAIN, "run", "outer", "inner") > 0.9


@pytest.mark.parametrize("name", NOT_MOVES)
def test_generated_code_is_not_taken_for_a_library(survey, name):
    cpu = survey[name]
    assert cpu.share(*MAIN, "run", "[unknown]_[j]") > 0.9
    assert not [frame for frame in cpu.frames if frame in ("outer", "inner") or name in frame]


def test_text_that_is_moved_while_it_is_profiled(lab):
    process = lab.workload("moved", "program", "anonymous", "all", "later")
    daemon = lab.daemon({"moved": {"pid": process.pid}}, profiles="cpu", frequency=999)
    daemon.wait_windows("moved")
    process.send()
    assert daemon.collect("moved", "cpu", 200, *MAIN, "run", "outer", "inner")


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_binary_with_no_sections_has_its_dynamic_names(survey, style):
    unnamed = re.compile(rf"{style}\+0x\w+")
    assert survey[style].share(*MAIN, unnamed, "outer", unnamed) > 0.9


def test_stubs_with_no_frame_pointer_are_unwound_at_every_instruction(survey):
    cpu = survey["stubs"].user()
    assert cpu.share(*MAIN, "first") >= 0.99
    tails = {stack[stack.index("main"):] for stack in cpu.having("main", "first").stacks}
    assert tails <= {STUBS[:depth] for depth in range(2, len(STUBS) + 1)}
    assert STUBS in tails
    assert not cpu.whole().without("main", "first").having(re.compile(r".*_\[j\]"))


def test_nested_recursive_and_chained_return_probes_hide_no_caller(survey):
    assert survey["nested"].share(*PROBED) > 0.95


def test_samples_in_the_kernels_page_for_probes_have_their_callers(survey):
    cpu = survey["busy"]
    assert cpu.share(*MAIN, "run", "call_tiny") > 0.9
    assert not cpu.whole().having("[unknown]_[j]")


def test_a_probed_function_that_is_blocked_has_its_callers(lab):
    process = lab.workload("probed", "blocked")
    daemon = lab.daemon({"probed": {"pid": process.pid}}, profiles="offcpu")
    waits = daemon.collect("probed", "offcpu", 500_000, *PROBED)
    assert waits.having("leaf").share(*PROBED) > 0.95


def test_threads_that_the_kernel_starts_are_profiled(lab):
    process = lab.workload("uring")
    if "no io_uring" in process.log:
        pytest.skip("needs io_uring")
    daemon = lab.daemon({"uring": {"pid": process.pid}}, frequency=999)
    daemon.wait_windows("uring")
    process.send()
    for thread in (re.compile(r"iou-wrk-\d+"), re.compile(r"iou-sqp-\d+")):
        cpu = daemon.collect("uring", "cpu", 20, "uring", thread).having("uring", thread)
        assert cpu.whole().total == cpu.total
        assert {len(stack) for stack in cpu.user().stacks} == {2}
    assert daemon.collect("uring", "offcpu", 1, "uring", re.compile(r"iou-wrk-\d+"))


@pytest.mark.parametrize("name, cause, module, frame", [
    ("too-deep", "max_depth", "stacks", "descend"),
    ("lawless", "generated_code", None, "lawless_[j]"),
    ("32-bit", "32_bit", None, None),
])
def test_the_metadata_says_where_walks_end_and_why(survey, name, cause, module, frame):
    window = max(survey.windows(name), key=lambda window: window["cpu"].having("[truncated]").total)
    worst = window.metadata["truncations"][0]
    assert (worst["cause"], worst["module"], worst["frame"]) == (cause, module, frame)
    assert worst["profile"] == "cpu" and worst["process"] in window["cpu"].processes
    assert worst["percent"] > 50 and worst["fix"]


def test_whole_stacks_need_no_explanation(survey):
    whole = [window for window in survey.windows("nested")
             if window["cpu"].whole().total >= 0.995 * window["cpu"].total]
    assert whole and not any(window.metadata["truncations"] for window in whole)


def test_record_top_and_status_explain_truncated_stacks(lab):
    process = stubs("lawless")(lab)
    place = r"\d+% of stubs's cpu profile is truncated at lawless_\[j\]"
    why = "generated code keeps no frame pointer"
    daemon = lab.daemon({"stubs": {"pid": process.pid}}, profiles="cpu", frequency=999)
    daemon.collect("stubs", "cpu", 100, "lawless_[j]")

    def status(*options):
        return lab.stackctl("status", *options, daemon=daemon).stdout

    daemon.wait_for(lambda: re.search(rf"{place}\n +why +{why}\n +fix ", status()), "the note")
    assert "truncations" in json.loads(status("--json"))["targets"][0]["last_window"]
    daemon.stop()

    for arguments in (("record", "-p", process.pid, "-d", "2s", "-F", 999, "-o", "out"),
                      ("top", "./out")):
        assert re.search(f"{place}: {why}; turn on", lab.stackctl(*arguments).stderr)
