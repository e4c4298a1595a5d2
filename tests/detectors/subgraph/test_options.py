import subprocess
import sys

import msgspec
import networkx as nx
import pytest
import yaml

from support.graph_filters import small_world
from topowatch.options import SubgraphScan, describe, validate

RING = nx.relabel_nodes(nx.cycle_graph(12), str)


def parse(text):
    return msgspec.convert(yaml.safe_load(text), SubgraphScan)


def test_a_config_names_nodes_as_text_or_numbers():
    scan = parse("""
        taps: [1, -0.1]
        watch: [[1, "7"]]
        suspects: [{name: door, added: [[0, 6]], reweighted: [["1", 2, 0.5]], test: locally-most-powerful}]
    """)
    validate(RING, [scan], "standard-normal")
    validate(nx.cycle_graph(12), [scan], "learned")
    assert "'door' (locally-most-powerful)" in describe(RING, [scan])[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("taps: [0, 1]", "singular.*eigenvalue"),
        ("taps: [1, -0.25]", "singular.*eigenvalue 4,"),
        ("taps: [0, 0]", "not all 0"),
        ("taps: [1, .nan]", "finite"),
        ("shift: laplace", "laplace"),
        ("sensors: [1, 2]", "need the usual `taps`"),
        ("{taps: [1, 1], sensors: [1, '1']}", "'1' is listed twice"),
        ("{blind: false, links: false}", "switched off"),
        ("{links: false, watch: [[1, 5]]}", "needs the scan of links"),
        ("watch: [[1, 1]]", "needs two nodes"),
        ("watch: [[1, 77]]", "no node 77"),
        ("watch: [[1, no]]", "in quotes"),
        ("watch: [[1, [2]]]", "not the name of a node"),
        ("watch: [[1, 2, 3]]", r"must be \[a, b\]"),
        ("suspects: [{name: s}]", "needs a name, and links"),
        ("suspects: [{name: s, add: [[0, 5]]}]", "unknown field `add`"),
        ("suspects: [{name: s, added: [[0, 1]]}]", "suspect 's': 0 and 1 are linked already"),
        ("suspects: [{name: s, added: [[0, 5], [5, 0]]}]", "listed twice"),
        ("suspects: [{name: s, added: [[0, 5, -1]]}]", "positive number"),
        ("suspects: [{name: s, removed: [[0, 5]]}]", "no link between"),
        ("suspects: [{name: s, reweighted: [[0, 1, 1]]}]", "changes nothing"),
        ("suspects: [{name: s, added: [[0, 5]]}, {name: s, added: [[0, 6]]}]", "two suspects"),
        ("{taps: [1], suspects: [{name: s, added: [[0, 5]]}]}", "ignore the graph"),
        ("{taps: [1, 1], suspects: [{name: s, added: [[0, 5]], taps: [0, 1]}]}", "suspect 's'.*singular"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises((ValueError, msgspec.ValidationError), match=message):
        validate(RING, [parse(text)], "learned")


def test_suspects_on_raw_values_need_taps():
    with pytest.raises(ValueError, match="suspects need `taps`"):
        validate(RING, [parse("suspects: [{name: s, added: [[0, 5]]}]")], "standard-normal")


@pytest.mark.parametrize("taps", [(0, 1), (1, -0.37), (1, -1, 0.25)])
def test_a_singular_filter_is_refused_on_a_large_graph(taps):
    with pytest.raises(ValueError, match="singular"):
        validate(small_world(700), [SubgraphScan(taps=taps)], "learned")


def test_the_description_says_which_pairs_are_scanned():
    scan = SubgraphScan(watch=((0, 250),))
    assert "all 44,850 pairs" in describe(nx.cycle_graph(300), [scan])[0]
    assert "500 existing links and 500 pairs two hops apart, and 1 on" in describe(nx.cycle_graph(500), [scan])[0]


def test_checking_a_filter_loads_no_kernels():
    script = """
import sys, networkx as nx
from topowatch.options import SubgraphScan, Suspect, validate
validate(nx.cycle_graph(700), [SubgraphScan(taps=(1, 1), suspects=(Suspect("s", added=((0, 5),)),))], "learned")
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
