"""The right name for each frame, from wherever it is kept, and never a wrong one."""

import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import Lab, Survey, build, isolation

INLINED = ("main", "host", "folded_outer_[i]", "folded_inner_[i]")
CASES = {}


def case(*path, **keys):
    """Registers a way to start a program, and the path that nearly all its samples must have."""
    def register(start):
        CASES[start.__name__] = (start, path, keys)
        return start
    return register


def unnamed(module):
    return re.compile(rf"{module}\+0x[0-9a-f]+")


def with_debug_file(lab, name, *flags):
    """Returns a stripped program and its debug file, which is still where nothing looks."""
    program = lab.compile("inlined.c", name, "-g", *flags)
    debug = lab.dir / "elsewhere" / f"{name}.debug"
    debug.parent.mkdir(exist_ok=True)
    lab.run("objcopy", "--only-keep-debug", program, debug)
    lab.run("strip", program)
    return program, debug


def link(lab, program, debug):
    lab.run("objcopy", f"--add-gnu-debuglink={debug}", program)


def build_id(lab, program):
    return re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", program).stdout)[1]


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)


@case("main", "shop::Queue<int>::serve", "shop::Till::operator()", "shop::Till::count")
def cplusplus(lab):
    return lab.workload("classes")


@case("p:??_3", "t:???_12", ..., "run", "semi:colon", "broken??-é", "number_7")
def hostile(lab):
    return lab.workload("odd")


@case(*INLINED)
def dwarf4(lab):
    return lab.workload(lab.compile("inlined.c", "dwarf4", "-gdwarf-4"))


@case(*INLINED)
def dwarf5_compressed(lab):
    return lab.workload(lab.compile("inlined.c", "dwarf5", "-gdwarf-5", "-gz"))


@case(*INLINED)
def dwarf_from_clang(lab):
    return lab.workload(lab.compile("inlined.c", "clang", "-g", compiler="clang"))


@case("main", "host", inlines="no")
def inlines_off(lab):
    return lab.workload(lab.dir / "dwarf4")


@case(*INLINED)
def dwz(lab):
    programs = [lab.compile("inlined.c", f"dwz{n}", "-g", f"-Wl,--build-id=0xd{n}") for n in (1, 2)]
    lab.run("dwz", "-m", lab.dir / "common.debug", *programs)
    return lab.workload(programs[0])


@case(*INLINED)
def debug_link(lab):
    program, debug = with_debug_file(lab, "linked", "-Wl,--build-id=none")
    link(lab, program, shutil.copy(debug, lab.dir))
    return lab.workload(program)


@case(unnamed("stale"), unnamed("stale"))
def stale_debug_link(lab):
    program, debug = with_debug_file(lab, "stale", "-Wl,--build-id=none")
    link(lab, program, debug)
    _, other = with_debug_file(lab, "other", "-Wl,--build-id=none", "-DHOST=impostor")
    place(other, lab.dir / debug.name)
    return lab.workload(program)


@case(*INLINED)
def build_id_in_container(lab):
    program, debug = with_debug_file(lab, "contained", "-Wl,--build-id=uuid")
    root, digits = lab.dir / "debug-root", build_id(lab, program)
    place(program, root / "app")
    place(debug, root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    return lab.workload(Path("/app"), wrapper=isolation.container(root))


@case("main", "host")
def mini_debug_info(lab):
    program, debug = with_debug_file(lab, "mini", "-Wl,--build-id=uuid")
    lab.run("strip", "--strip-debug", debug)
    lab.run("xz", debug)
    lab.run("objcopy", f"--add-section=.gnu_debugdata={debug}.xz", program)
    return lab.workload(program)


@case("main", "outer", "inner")
def several_code_segments(lab):
    script = lab.dir / "far.ld"
    script.write_text("SECTIONS { .far 0x700000 : { *(.text.inner) } } INSERT AFTER .bss;")
    program = lab.compile("spin.c", "segments", "-ffunction-sections", "-T", script)
    assert lab.run("readelf", "-lW", program).stdout.count(" R E ") >= 2
    return lab.workload(program)


@case("main", "outer", unnamed("gap"))
def one_symbol_stripped(lab):
    program = lab.install("spin", "gap")
    lab.run("strip", "--strip-symbol=inner", program)
    return lab.workload(program)


@case("__libc_start_main", ..., *[unnamed("wrecked")] * 3)
def wrecked_sections(lab):
    program = lab.install("spin", "wrecked")
    with program.open("r+b") as file:
        [section_headers] = struct.unpack_from("Q", file.read(64), 0x28)
        file.seek(section_headers)
        file.write(b"\xfe" * 4096)
    return lab.workload(program)


@case("main", re.compile(r"_Z1fIPPP.*|nested\+0x.*"), "inner")
def symbol_too_deep_to_demangle(lab):
    program = lab.install("spin", "nested")
    lab.run("objcopy", f"--redefine-sym=outer=_Z1fI{'P' * 120000}iEvv", program)
    return lab.workload(program)


@case("main", "outer", "inner")
def replaced(lab):
    program = lab.install("spin", "replaced")
    process = lab.workload(program)
    lab.install("classes").rename(program)
    return process


@case("main", "outer", "inner")
def deleted(lab):
    program = lab.install("spin", "deleted")
    process = lab.workload(program)
    program.unlink()
    return process


@case("main", "outer", "inner")
def memfd(lab):
    return lab.workload("lives", "memfd", build.workload("spin"))


@case("keep_busy", "leaf")
def main_thread_gone(lab):
    return lab.workload(lab.install("lives"), "no-main-thread")


def twin_in_container(lab, name):
    """The twins share a path, a size and even a build ID."""
    root = lab.dir / f"{name}-root"
    place(lab.compile("inlined.c", name, f"-DHOST={name}", "-Wl,--build-id=0x1234"), root / "app")
    return lab.workload(Path("/app"), wrapper=isolation.container(root))


@case("main", "castor")
def first_container(lab):
    return twin_in_container(lab, "castor")


@case("main", "pollux")
def second_container(lab):
    return twin_in_container(lab, "pollux")


@case("__libc_start_main")
def two_builds_with_one_name(lab):
    for number, program in enumerate(["spin", "classes"]):
        (lab.dir / f"build{number}").mkdir()
        lab.run("strip", build.workload(program), "-o", f"build{number}/twin")
    process = lab.start("sh", "-c", "build0/twin & build1/twin")
    process.expect("ready", count=2)
    return process


@pytest.fixture(scope="module")
def survey():
    with Lab() as lab:
        survey = Survey(lab)
        for name, (start, _, keys) in CASES.items():
            survey.add(name, start, **keys)
        return survey.run(samples=500, frequency=2999)


@pytest.mark.parametrize("name", CASES)
def test_frames_have_the_right_names(survey, name):
    cpu = survey[name]
    assert cpu.whole().total >= 0.99 * cpu.total
    assert cpu.share(*CASES[name][1]) > 0.9


def test_inlines_can_be_turned_off(survey):
    assert not survey["inlines_off"].having(re.compile(r".*_\[i\]"))


def test_a_stale_debug_file_names_nothing(survey):
    assert not survey["stale_debug_link"].having("impostor")


def test_a_stripped_function_is_one_frame_named_by_its_start(survey, lab):
    start = re.search(r"0*(\w+) t inner$", lab.run("nm", build.workload("spin")).stdout, re.M)[1]
    frames = survey["one_symbol_stripped"].having("outer").frames
    assert {frame for frame in frames if frame.startswith("gap+")} == {f"gap+0x{start}"}


def test_two_builds_with_one_name_get_distinct_module_names(survey):
    window = max(survey.windows("two_builds_with_one_name"), key=lambda each: each["cpu"].total)
    twins = [module for module in window.metadata["modules"] if module["path"].endswith("/twin")]
    assert len({module["name"] for module in twins}) == 2
    for module in twins:
        assert window["cpu"].having(unnamed(re.escape(module["name"])))


def test_metadata_gives_each_module_its_build_id(survey, lab):
    program = build.workload("classes")
    assert ("classes", str(program), build_id(lab, program)) in {
        (module["name"], module["path"], module["build_id"])
        for window in survey.windows("cplusplus") for module in window.metadata["modules"]}
