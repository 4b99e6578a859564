"""Heap dumps of jemalloc and gperftools as a SOURCE."""

import functools
import http.server
import json
import math
import re
import shutil
import threading

import pytest

from harness import build, host

SEEDS = build.SOURCE_DIR / "tests" / "fuzz" / "seeds"
DUMPERS = {
    "jeprof": {"LD_PRELOAD": "libjemalloc.so.2",
               "MALLOC_CONF": "prof:true,prof_final:true,prof_accum:true,prof_prefix:dump"},
    "google-pprof": {"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "dump"},
}


def last_dump(lab, program, peer, steps):
    lab.run(program, input="\n".join(steps) + "\n", env=DUMPERS[peer])
    return sorted(lab.dir.glob("dump.*.heap"))[-1]


def top(lab, *arguments):
    """Maps each function to its flat and its cumulative bytes."""
    table = json.loads(lab.stackctl("top", "--json", "-n", 1000, *arguments).stdout)
    return {row["name"]: (row["flat"], row["cum"]) for row in table["functions"]}


@pytest.mark.statistical
@pytest.mark.parametrize("peer", DUMPERS)
def test_top_agrees_with_the_allocators_own_tool(lab, peer):
    program = lab.install("memory")
    dump = last_dump(lab, program, peer, ["leak", "family"])
    for kind, option in [("heap", "--inuse_space"), ("alloc", "--alloc_space")]:
        text = lab.run(host.tool(peer), "--text", "--show_bytes", option, program, dump).stdout
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% (main|family|leak\w*|by_\w+)$",
                          text, re.M)
        assert len(rows) >= 10, text
        ours = top(lab, dump, "--type", kind)
        for flat, cumulative, name in rows:
            assert ours[name][1] == pytest.approx(int(cumulative), rel=0.01), name
            if int(flat) > 0:
                assert ours[name][0] == pytest.approx(int(flat), rel=0.01), name
        total = int(re.search(r"^Total: (\d+)", text, re.M)[1])
        assert sum(flat for flat, _ in ours.values()) == pytest.approx(total, rel=0.01)


def test_jeprofs_raw_output_needs_no_binary(lab):
    program = lab.install("memory")
    dump = last_dump(lab, program, "jeprof", ["leak", "family"])
    expected = {name: flat for name, (flat, _) in top(lab, dump).items() if flat}

    # jeprof writes this form only for a profile that it has fetched.
    (lab.dir / "pprof").mkdir()
    dump.rename(lab.dir / "pprof" / "heap")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=lab.dir)
    server = lab.enter_context(http.server.HTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=server.serve_forever).start()
    lab.callback(server.shutdown)
    raw = lab.run(host.tool("jeprof"), "--raw", program,
                  f"http://127.0.0.1:{server.server_port}/pprof/heap",
                  env={"JEPROF_TMPDIR": str(lab.dir), "no_proxy": "127.0.0.1"}).stdout
    (lab.dir / "raw").write_text(raw)
    program.unlink()

    assert lab.stackctl("top", "raw").stderr == ""
    ours = top(lab, "raw")
    assert ours["leak_block"][0] == expected["leak_block"]
    assert sum(flat for flat, _ in ours.values()) == sum(expected.values())


def test_a_program_that_has_moved_and_a_baseline(lab):
    program = lab.install("memory")
    before = last_dump(lab, program, "jeprof", ["family"]).rename(lab.dir / "before")
    after = last_dump(lab, program, "jeprof", ["family", "leak"])
    moved = shutil.move(program, lab.dir / "renamed")
    assert f"cannot read {program}; if it has moved" in lab.stackctl("top", after).stderr

    table = json.loads(lab.stackctl("top", "--json", after, "--base", before, "-e", moved).stdout)
    growth = {row["name"]: row["flat_change"] for row in table["functions"]}
    assert growth["leak_block"] == pytest.approx(200 << 20, rel=0.3)
    assert growth.get("by_calloc", 0) == 0


def test_an_allocator_that_is_linked_in_leaves_no_frames(lab):
    program = lab.compile("memory.c", "static", "-l:libjemalloc_pic.a", "-lm", "-lstdc++")
    lab.run(program, input="family\n", env={"MALLOC_CONF": DUMPERS["jeprof"]["MALLOC_CONF"]})
    table = top(lab, *lab.dir.glob("dump.*.heap"))
    assert table["by_malloc"][0] == table["by_posix_memalign"][0] == 32 << 20


def folded(lab, text, *arguments, status=0):
    return lab.stackctl("export", "-", "--format", "folded", *arguments, input=text, status=status)


def test_sampled_counts_are_scaled_and_damage_is_reported(lab):
    def scaled(blocks, size):
        return round(size / (1 - math.exp(-size / blocks / 524288)))

    jemalloc, gperftools = ((SEEDS / name / "dump").read_text()
                            for name in ("jemalloc", "gperftools"))
    expected = (f"server@0x2800;libcart.so@0x1500 {scaled(2, 4096)}\n"
                f"server@0x2800;server@0x2100 {scaled(3, 3145728)}\n")
    assert folded(lab, "\n" + jemalloc.replace("\n", "\r\n")).stdout == expected
    assert folded(lab, gperftools.replace("heapprofile", "heap_v2/524288")).stdout == expected
    assert "server@0x2100 3500000\n" in folded(lab, gperftools, "--type", "alloc").stdout

    damaged = folded(lab, jemalloc.replace("0x7f3000000501", "0x7f30?0"))
    assert damaged.stdout == expected.splitlines(True)[1] and "line 7" in damaged.stderr
    assert "ends before" in folded(lab, jemalloc.split("MAPPED")[0]).stderr
    assert "prof_accum" in folded(lab, jemalloc, "--type", "alloc", status=1).stderr
    from_go = gperftools.replace("heapprofile", "heap/1048576")
    assert "debug=1" in folded(lab, from_go, status=1).stderr
