import gzip
import json

import networkx as nx
import pytest

from topowatchd.errors import InputError
from topowatchd.topology import build, read_topology

LINKS = [("ams", "fra"), ("fra", "par"), ("par", "ams"), ("par", "zürich")]
NAMES = ["ams", "fra", "par", "zürich"]


def rows(pattern):
    return "".join(pattern.format(*link) for link in LINKS)


GML = """Creator "by hand"
graph [
  node [ id 0 label "ams" ] node [ id 1 label "fra" ] node [ id 2 label "par" ] node [ id 3 label "z&#252;rich" ]
  edge [ source 0 target 1 ] edge [ source 1 target 0 ] edge [ source 1 target 2 ] edge [ source 2 target 2 ]
  edge [ source 2 target 0 ] edge [ source 2 target 3 ]
]"""
DOT = """// the backbone
digraph net {
  node [shape=box]
  ams [label="Amsterdam\\nNL"]
  "ams":"swp1" -> "fra":"swp1"; ams:swp2 -> fra:swp2
  subgraph cluster_west { fra -> par -> ams }
  par -> { "zürich" par }
}"""
SAME = {
    "plain.csv": "source,target\n" + rows("{},{}\n"),
    "no-header.csv": rows("{},{}\n"),
    "saved.csv": "\ufeffBackbone links;\r\n\r\n Source ; Target \r\n" + rows(" {} ; {} \r\n;\r\n"),
    "declared.csv": "sep=;\nfrom;to\n" + rows("{};{}\n"),
    "reordered.csv": "note,Router B,Router A\n" + rows('"fibre, leased",{1},{0}\n'),
    "decomposed.csv": "source,target\n" + rows("{},{}\n").replace("ü", "u\u0308"),
    "snap.txt": "# Nodes: 4\r\n# FromNodeId\tToNodeId\r\n" + rows("{0}\t{1}\r\n{1}\t{0}\r\n{0}\t{0}\r\n"),
    "aligned.txt": rows("{:8} {}  # a comment, too\n"),
    "networkx.edgelist": rows("{} {} {{}}\n"),
    "lldp.csv": "device,interface,peer,peer_interface\n" + rows("{0},to-{1},{1},to-{0}\n"),
    "net.gml": GML,
    "gml-without-suffix": GML,
    "net.dot": DOT,
    "net.GRAPHML": "\n".join(nx.generate_graphml(nx.MultiDiGraph([*LINKS, *LINKS, ("fra", "ams")]))),
    "links.json": json.dumps(nx.node_link_data(nx.Graph(LINKS), edges="links")),
    "edges.json": json.dumps(nx.node_link_data(nx.Graph(LINKS), edges="edges")),
    "d3.json": json.dumps(
        {
            "nodes": [{"name": name} for name in NAMES],
            "links": [{"source": NAMES.index(a), "target": NAMES.index(b)} for a, b in LINKS],
        }
    ),
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="net.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_topology(tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", SAME)
def test_every_format_gives_the_same_graph(load, name):
    topology = load(SAME[name], name)
    assert sorted(topology.nodes) == NAMES
    assert nx.utils.edges_equal(topology.graph.edges, LINKS)


def test_gzip_and_order_of_first_appearance(load):
    assert load(gzip.compress(b"source,target\nb,c\na,b\n"), "net.csv.gz").nodes == ("b", "c", "a")


def test_names_that_look_like_headings_are_links_if_they_are_used_again(load):
    assert load("router1,router2\nrouter2,router3\n").graph.number_of_edges() == 2


def test_weights_isolated_nodes_and_components(load):
    topology = load("source;target;weight\na;b;0,5\nb;a;2\nc;d;\nlonely;;\na;a;1\n")
    assert list(topology.graph.edges(data="weight")) == [("a", "b", 2.0), ("c", "d", None)]
    assert topology.notes == (
        "parallel or reverse links merged: 1",
        "self-loops dropped: 1",
        "nodes without links: 'lonely'",
        "separate components: 2",
    )


def test_nodes_that_share_a_label_stay_apart(load):
    text = GML.replace('"fra"', '"None"').replace('"par"', '"None"')
    assert load(text, "net.gml").nodes == ("ams", "None#1", "None#2", "zürich")
    assert load(text, "net.gml", name_from="id").nodes == ("0", "1", "2", "3")


def test_signals_on_links(load):
    cables = "a,e1,b,e1\nb,e1,a,e1\na,e2,b,e2\nb,e3,c,e9\n"
    topology = load("device,interface,peer,peer_interface\n" + cables, signal_on="links")
    assert {node: circuit.interfaces for node, circuit in topology.circuits.items()} == {
        "a->b": ("a:e1", "a:e2"),
        "b->a": ("b:e1", "b:e2"),
        "b->c": ("b:e3",),
        "c->b": ("c:e9",),
    }
    assert nx.utils.edges_equal(topology.graph.edges, [("a->b", "b->c"), ("c->b", "b->a")])
    received = load(
        "Local Port,Device,Remote Port,Neighbor\ne3,b,e9,c\ne1,a,e1,b\n", signal_on="links", counted_by="receiver"
    )
    assert received.circuits["b->c"].interfaces == ("c:e9",)
    assert load(DOT, "net.dot", signal_on="links").circuits["fra->ams"].interfaces == ("fra:swp1", "fra:swp2")


def test_the_line_graph_is_networkx_s_without_turning_back(load):
    routers = nx.relabel_nodes(nx.gnm_random_graph(12, 25, seed=1), str)
    topology = load("\n".join(nx.generate_edgelist(routers)), "net.txt", signal_on="links")
    turns = [(a, b) for a, b in nx.line_graph(routers.to_directed()).edges if a[0] != b[1]]
    assert nx.utils.edges_equal(topology.graph.edges, [("->".join(a), "->".join(b)) for a, b in turns])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "source,target\n", "no link joins two nodes"),
        ("a.csv", "source,target\nb,ü\n".encode("latin-1"), "not UTF-8"),
        ("a.csv", "source,target,weight\na,b,1\nb,c,heavy\n", "line 3: weight 'heavy' is not a positive number"),
        ("a.csv", "source;target;weight\na;b;1,250\n", "line 2: weight '1,250' can be read in two ways"),
        ("a.csv", "source,target\na,b\nParis, France,b\n", "line 3: 3 cells under 2 headings"),
        ("a.csv", "van,naar\n" + rows("{},{}\n"), "line 1: cannot tell whether 'van naar' is a title or a link"),
        ("a.csv", rows("{},e0,{},e1\n"), "line 1: cannot tell what the columns"),
        ("a.graphml", "<graphml><graph>", "not valid GraphML: .*line 1"),
        ("a.gml", "graph [ edge [ source 1 target 2 ] ]", "not valid GML: .*undefined source"),
        ("a.json", '{"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}]}', "ends at 'b'"),
        ("a.json", '{"links": [{"source": "a"}]}', "missing required field `target`"),
        ("a.dot", "graph { a -- }", "not valid DOT"),
        ("a.csv.gz", "source,target\n", "Not a gzipped file"),
    ],
)
def test_errors_name_the_file_and_the_cause(load, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(text, name)


def test_an_interface_with_two_peers_is_refused_only_where_it_matters(load):
    text = "device,interface,peer,peer_interface\na,e0,b,e0\na,e0,c,e0\n"
    assert len(load(text).nodes) == 3
    with pytest.raises(InputError, match="line 3: a:e0 leads to both 'b' and 'c'"):
        load(text, signal_on="links")


def test_a_hub_whose_line_graph_is_too_large_is_refused_before_it_is_built(load):
    with pytest.raises(InputError, match=f"{build.MAX_LINKS:,}"):
        load("".join(f"hub,n{leaf}\n" for leaf in range(5000)), signal_on="links")


def test_the_two_ends_of_an_lldp_table_may_spell_names_and_ports_differently(load):
    cables = "a,Gi1,B.example.net,GigabitEthernet7\nb,Gi7,a.example.net,GigabitEthernet1\nb,Gi8,c.example.net,eth0\n"
    topology = load("device,interface,peer,peer_interface\n" + cables, signal_on="links")
    assert {node: circuit.interfaces for node, circuit in topology.circuits.items()} == {
        "a->b": ("a:Gi1",),
        "b->a": ("b:Gi7",),
        "b->c.example.net": ("b:Gi8",),
        "c.example.net->b": ("c.example.net:eth0",),
    }
    assert "peers taken to be the devices of that name" in topology.notes[0]


def test_cables_listed_once_and_names_that_only_begin_alike_stay_apart(load):
    cables = "a,e1,b,e1\nb,e2,a,e2\nb,e3,r.x,e1\nr.x,e2,s,e1\ns,e2,s.1,e1\ns,e3,r.y,e1\n"
    topology = load("device,interface,peer,peer_interface\n" + cables, signal_on="links")
    assert topology.circuits["a->b"].interfaces == ("a:e1", "a:e2")
    assert {"s->s.1", "s->r.y"} <= set(topology.nodes)


def test_names_that_differ_only_in_case_are_pointed_out(load):
    assert "spelled alike: 'ams', 'AMS'" in load("source,target\nams,fra\nfra,AMS\n").notes[0]
