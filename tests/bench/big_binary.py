#!/usr/bin/python3
"""Usage: big_binary.py BUILD_DIR [COPIES]

Indexes a C++ binary with 650,000 functions and over 1 GB of debug information, beside addr2line
naming one address of it. Needs 3 GB under TMPDIR.
"""
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FUNCTIONS_PER_COPY = 500

HEAD = """
#include <algorithm>
#include <array>
namespace part0000 {
template <int N> struct Table {
    std::array<int, 8> cells;
    int best(int bias) const { return std::max(cells[N % 8] + bias, std::min(cells[1], N)); }
};
"""
FUNCTION = """
int step{n}(const Table<{n}> &t, int x) {{
    return std::clamp(t.best(x), t.best(x >> 2), t.best(x * {n})) + t.best(x ^ 5);
}}
"""


def build(folder, copies):
    """Compiling so much would take an hour, so one object is copied under other names."""
    source = HEAD + "".join(FUNCTION.format(n=n) for n in range(FUNCTIONS_PER_COPY)) + "}"
    subprocess.run(["g++", "-O2", "-g", "-fPIC", "-c", "-xc++", "-", "-o", folder / "one.o"],
                   input=source.encode(), check=True)
    one = (folder / "one.o").read_bytes()
    parts = [folder / f"{n}.o" for n in range(copies)]
    for n, part in enumerate(parts):
        part.write_bytes(one.replace(b"part0000", b"part%04d" % n))
    subprocess.run(["ld.lld", "-shared", "--build-id", "--eh-frame-hdr", "-o", folder / "big.so",
                    *parts], check=True)
    for part in parts:
        part.unlink()
    return folder / "big.so"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main():
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    tool = Path(sys.argv[1]) / "tests/bench/index_files"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        binary = build(folder, int(sys.argv[2]) if len(sys.argv) == 3 else 1300)
        symbols = output_of("nm", "-D", "-p", "--defined-only", binary).splitlines()
        sections = re.findall(r"^\.debug\S+ +(\d+)", output_of("size", "-A", binary), re.M)
        print(f"{len(symbols)} symbols, {sum(map(int, sections)) / 1e6:.0f} MB of DWARF")

        for start in ("cold", "cached"):
            print(f"{start}:", ", ".join(output_of(tool, folder / "cache", binary).splitlines()))
        size = sum(entry.stat().st_size for entry in (folder / "cache").iterdir())
        print(f"index: {size / 1e6:.1f} MB")

        address = max(symbol.split()[0] for symbol in symbols)
        with subprocess.Popen(["addr2line", "-if", "-e", binary, address],
                              stdout=subprocess.DEVNULL) as peer:
            usage = os.wait4(peer.pid, 0)[2]
        print(f"addr2line, one address: cpu_ms {(usage.ru_utime + usage.ru_stime) * 1e3:.0f}, "
              f"peak_kib {usage.ru_maxrss}")


if __name__ == "__main__":
    main()
