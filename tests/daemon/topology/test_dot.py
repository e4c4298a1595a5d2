"""The expected values are Graphviz's own reading of the same text."""

import subprocess
import sys
from pathlib import Path

import pytest

from topowatchd.errors import InputError
from topowatchd.topology.dot import read_dot


@pytest.mark.parametrize(
    ("body", "cables"),
    [
        ("a, b -- c; -1 -- 007 [color=red; weight=2][x=y]", "a c, b c, -1 007 2"),
        ("a -- {b; c -- d [weight=7]} -- e", "a b, a c, a d, b e, c d 7, c e, d e"),
        ("subgraph s {x} y -- subgraph s {}", "y x"),
        ("{edge [tailport=e1] f -- g} h -- i [headport=e2]", "f g e1, h i e2"),
        ('"a":"Gi0/1":n -- "x\\"" + "y" // c -- d\n nodes -- "/*b*/"', 'a x"y Gi0/1:n, nodes /*b*/'),
        ("b -- c; a -- d; c -- a; b -- d", "b c, b d, c a, a d"),
    ],
)
def test_cables(body, cables):
    found = read_dot(Path("net.dot"), f"graph {{ {body} }}").cables
    assert ", ".join(" ".join(filter(None, cable)) for cable in found) == cables


def test_labels_and_strictness():
    wiring = read_dot(
        Path("net.dot"), r'strict graph { a; NODE [label=L] b -- a -- b; c [label=<<i>C</i>>] d [label="\N"] }'
    )
    assert (wiring.nodes, len(wiring.cables)) == ({"a": None, "b": "L", "c": "<i>C</i>", "d": None}, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("graph {\n a -- b;\n c -- ;\n}", "line 3, at ';'"), ("graph " + "{" * 5000, "nested too deeply")],
    ids=["syntax", "depth"],
)
def test_an_error_names_its_place(text, cause):
    with pytest.raises(InputError, match=f"net.dot: not valid DOT: {cause}"):
        read_dot(Path("net.dot"), text)


def test_graphviz_is_not_needed(tmp_path):
    (tmp_path / "net.dot").write_text("graph { a -- b }")
    script = (
        "import pathlib, sys; sys.modules['pygraphviz'] = None; from topowatchd.topology import read_topology; "
        "assert read_topology(pathlib.Path('net.dot')).nodes == ('a', 'b')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
