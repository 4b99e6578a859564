"""stackctl graph, read back through Graphviz."""

import json
from xml.etree import ElementTree

from harness import host

STACKS = """\
main;serve;walk;visit;walk;visit;hash 600
main;serve;walk 100
main;serve;glue;write_[k] 299
main;rare 1
"""


def graph(lab, *options, stacks=STACKS):
    """Returns nodes by name, and edges by the names at their ends."""
    text = lab.stackctl("graph", "-", *options, input=stacks).stdout
    parsed = json.loads(lab.run(host.tool("dot"), "-Tdot_json", input=text).stdout)
    names = [node["label"].split("\\n")[0] for node in parsed["objects"]]
    return (dict(zip(names, parsed["objects"])),
            {(names[edge["tail"]], names[edge["head"]]): edge for edge in parsed.get("edges", [])})


def test_boxes_and_edges_are_weighted_and_recursion_counts_once(lab):
    nodes, edges = graph(lab)
    assert set(nodes) == {"main", "serve", "walk", "visit", "hash", "glue", "write_[k]"}
    assert nodes["walk"]["label"] == "walk\\nself 100, 10.00%\\ntotal 700, 70.00%"
    assert int(nodes["hash"]["fontsize"]) > int(nodes["walk"]["fontsize"]) \
        > int(nodes["main"]["fontsize"])
    assert edges["walk", "visit"]["label"].strip() == "600"
    assert float(edges["serve", "walk"]["penwidth"]) > float(edges["serve", "glue"]["penwidth"])


def test_pruning_keeps_the_work_and_bridges_what_it_drops(lab):
    nodes, edges = graph(lab, "-n", "5")
    assert set(nodes) == {"main", "serve", "walk", "hash", "write_[k]"}
    assert edges["serve", "write_[k]"]["style"] == "dashed"
    assert "style" not in edges["main", "serve"]


def test_a_baseline_shows_what_grew_and_what_is_gone(lab):
    (lab.dir / "base").write_text("main;serve;walk 50\nmain;old 950\n")
    nodes, edges = graph(lab, "--base", "base")
    assert "total -950, gone" in nodes["old"]["label"]
    assert "self +50, +100.00%" in nodes["walk"]["label"]
    assert edges["serve", "walk"]["label"].strip() == "+650"
    assert edges["serve", "walk"]["color"] != edges["main", "old"]["color"]


def test_names_stay_text_in_the_drawing(lab):
    host.tool("dot")
    names = ['a" URL="x', "\\N \\l \\", "<b>&lt</b>", "}\u65e5\u672c"]
    lab.stackctl("graph", "-", "-o", "out.svg", "--title", "&lt; \\G\n",
                 input=";".join([*names, "x" * 20000]) + " 1\n")
    drawing = ElementTree.parse(lab.dir / "out.svg")
    assert {*names, "&lt; \\G?"} <= {text.text for text in drawing.findall(".//{*}text")}
    assert not drawing.findall(".//{*}a")


def test_pdf(lab):
    host.tool("dot")
    lab.stackctl("graph", "-", "-o", "out.pdf", input=STACKS)
    assert (lab.dir / "out.pdf").read_bytes().startswith(b"%PDF")


def test_without_graphviz_the_error_says_so_and_the_old_file_stays(lab):
    (lab.dir / "out.svg").write_text("old")
    result = lab.stackctl("graph", "-", "-o", "out.svg", input=STACKS, env={"PATH": "/nowhere"},
                          status=1)
    assert "Install Graphviz" in result.stderr
    assert (lab.dir / "out.svg").read_text() == "old"
