"""Names for addresses: in text, and in windows whose debug files came later."""

import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from harness.ctl import exported, failure, stackctl, write_window

SOURCE = """\
#include <stdlib.h>
static inline __attribute__((always_inline)) int peek(int *p) { return *p; }
__attribute__((noinline)) int use(int *p) { return peek(p) + 1; }
int main(void) { int *volatile p = malloc(4); free(p); return use(p) + 1; }
"""


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compile_program(directory, *flags):
    directory.mkdir(exist_ok=True)
    (directory / "app.c").write_text(SOURCE)
    path = directory / "app"
    output_of("gcc", "-g", "-O1", "-Wl,--build-id", *flags, directory / "app.c", "-o", path)
    return SimpleNamespace(
        path=path, use=int(re.search(r"(\w+) T use", output_of("nm", path))[1], 16),
        build_id=re.search(r"Build ID: (\w+)", output_of("readelf", "-n", path))[1])


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("app"), "-no-pie")


@pytest.fixture
def window(tmp_path, app):
    module = {"name": "app", "path": "/gone/app", "build_id": app.build_id}
    counts = {f"app;app;main;app+{app.use:#x}": 3, "app;app;main;use": 4, "app;app;other+0x10": 1}
    return write_window(tmp_path / "windows", 0, {"cpu": counts}, modules=[module])


def test_a_sanitizer_report(tmp_path):
    app = compile_program(tmp_path, "-fsanitize=address")
    report = subprocess.run([app.path], capture_output=True, text=True,
                            env={**os.environ, "ASAN_OPTIONS": "symbolize=0"}).stderr
    named = stackctl("symbolize", stdin=report).stdout
    frames = re.findall(r"#(\d) 0x\w+ in (\w+) \S*app\.c:(\d)", named)
    assert frames[:3] == [("0", "peek", "2"), ("0", "use", "3"), ("1", "main", "4")]
    assert named.split("Shadow bytes")[1] == report.split("Shadow bytes")[1]


def test_addresses_with_a_binary(app):
    alloc = f"tcmalloc: large alloc 9 bytes == 0x5000 @  0x7f0000000010 {app.use + 1:#x}"
    text = f"{app.use:x}\nat {app.use:#x}, not 0x1\r\n{alloc}\n./app(+{app.use + 1:#x})[0x5]\nend"
    place = f"in peek {app.path}.c:2, inlined in use {app.path}.c:3"
    named = stackctl("symbolize", "-e", app.path, stdin=text).stdout
    assert re.sub(r"in use \S*:3|" + re.escape(place), "PLACE", named).splitlines() == [
        f"{app.use:x} PLACE", f"at {app.use:#x} PLACE, not 0x1", alloc, "    #0 0x7f0000000010",
        f"    #1 {app.use + 1:#x} PLACE", f"./app(+{app.use + 1:#x})[0x5] PLACE", "end"]


def test_other_line_endings_are_read_and_utf16_is_refused(tmp_path, app):
    log = tmp_path / "log"
    text = f"    #0 0x5 ({app.path}+{app.use:#x})\nat {app.use:#x}\n{app.use:x}\n"
    for ending in "\r", "\r\n":
        log.write_text(text, newline=ending)
        assert stackctl("symbolize", "-e", app.path, log).stdout.count(" in use ") == 3
    log.write_text(text, encoding="utf-16")
    assert "iconv" in failure("symbolize", "-e", app.path, log)


def test_absolute_addresses_need_maps(tmp_path):
    app = compile_program(tmp_path, "-pie", "-fPIE")
    address = f"{0x550000000000 + app.use:#x}\n"
    assert "need --maps" in stackctl("symbolize", "-e", app.path, stdin=address).stderr
    (tmp_path / "maps").write_text(f"550000001000-550000002000 r-xp 00001000 08:01 5  {app.path}\n")
    assert " in use " in stackctl("symbolize", "--maps", tmp_path / "maps", stdin=address).stdout


def test_a_window_is_named_from_debug_files_by_build_id(tmp_path, app, window):
    debug = tmp_path / "debug/.build-id" / app.build_id[:2] / f"{app.build_id[2:]}.debug"
    debug.parent.mkdir(parents=True)
    option = ["--debug-dir", tmp_path / "debug"]
    assert f"build ID {app.build_id}" in stackctl("top", window, *option).stderr

    output_of("objcopy", "--only-keep-debug", app.path, debug)
    named = stackctl("symbolize", window.with_suffix(".cpu.folded"), *option)
    assert (named.stdout, named.stderr) == ("app;app;main;use 7\napp;app;other+0x10 1\n", "")
    assert exported(window.parent, *option, "--focus", "^use$") == {"app;app;main;use": 7}


def test_a_binary_of_another_build_is_not_believed(tmp_path, app, window):
    assert exported(window, "-e", app.path)["app;app;main;use"] == 7
    other = compile_program(tmp_path / "other", "-no-pie", "-O0")
    result = stackctl("export", window, "-e", other.path)
    assert f"app+{app.use:#x} 3" in result.stdout and "its build ID is not" in result.stderr


def test_folded_text_stays_folded(app):
    text = f"main;app+{app.use:#x} 3\n"
    assert stackctl("symbolize", "-e", app.path, stdin=text).stdout == "main;use 3\n"
    assert exported("-", "-e", app.path, stdin=text) == {"main;use": 3}


def test_mistakes_are_named(app):
    assert "not an ELF file" in failure("symbolize", "-e", f"{app.path}.c")
    assert "give that with -e" in failure("symbolize", app.path)
    assert "cannot read /no/such" in failure("symbolize", "--debug-dir", "/no/such")
