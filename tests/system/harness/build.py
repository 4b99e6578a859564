"""Where the programs under test are."""

import os
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[3]
PROGRAM_SOURCES = SOURCE_DIR / "tests" / "programs"
BUILD_DIR = Path(os.environ.get("STACKD_BUILD_DIR", SOURCE_DIR / "build")).resolve()
STACKD = BUILD_DIR / "stackd"
STACKCTL = BUILD_DIR / "stackctl"


def workload(name):
    path = BUILD_DIR / "tests" / "programs" / name
    assert path.exists(), f"{path} is missing: run `make workloads` in {BUILD_DIR}"
    return path


def has_failpoints():
    return "#define ENABLE_FAILPOINTS" in (BUILD_DIR / "config.h").read_text()


def has_zydis():
    return "#define HAVE_ZYDIS" in (BUILD_DIR / "config.h").read_text()


def has_sanitizers():
    return "SANITIZER_FLAGS = -f" in (BUILD_DIR / "Makefile").read_text()
