"""Exports of inventories and labs, and files that must be refused."""

import json

import pytest

from topowatchd.errors import InputError
from topowatchd.topology import read_topology

CABLES = [(f"r{n}", "Gi0/1", f"r{(n + 1) % 4}", "Gi0/2") for n in range(4)]


def table(header, row, more=""):
    return f"{header}\n" + "".join(row.format(*cable) + "\n" for cable in CABLES) + more


def termination(device, port, kind="dcim.interface"):
    return [{"object_type": kind, "object_id": 1, "object": {"device": {"id": 1, "name": device}, "name": port}}]


def cable(a, b, status="connected"):
    return {"id": 1, "a_terminations": a, "b_terminations": b, "status": {"value": status, "label": status.title()}}


CIRCUIT = [{"object_type": "circuits.circuittermination", "object": {"circuit": {"id": 7}, "term_side": "A"}}]
API = [
    *(cable(termination(a, p), termination(b, q)) for a, p, b, q in CABLES[1:]),
    cable(termination("r0", "Gi0/1"), CIRCUIT),
    cable(CIRCUIT, termination("r1", "Gi0/2")),
    cable(termination("r0", "Gi0/9"), termination("r9", "Gi0/9"), "planned"),
    cable(termination("r0", "PSU0", "dcim.powerport"), termination("pdu", "1", "dcim.poweroutlet")),
    cable(termination("r0", "Gi0/8"), []),
]
INTERFACES = [
    {"device": {"name": a}, "name": p, "connected_endpoints": [{"device": {"name": b}, "name": q}]}
    for a, p, b, q in CABLES
]
LAB = "name: lab\ntopology:\n  nodes: {r0: {kind: linux}, r1: , r2: , r3: }\n  links:\n"
SAME = {
    "table.csv": table(
        "ID,Site A,Device A,Termination A,Site B,Device B,Termination B,Status,Type",
        "1,west,{},{},east,{},{},Connected,CAT6",
        "2,west,r0,Gi0/9,east,r9,Gi0/9,Planned,CAT6\n3,west,r0,PSU0,west,pdu,1,Connected,Power\n",
    ),
    "sides.csv": table("Label,Side A,Termination A,Side B,Termination B", ",{},{},{},{}"),
    "import.csv": table(
        "side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name",
        "{},dcim.interface,{},{},dcim.interface,{}",
        "r0,dcim.consoleport,con,ts,dcim.consoleserverport,1\n",
    ),
    "cdp.csv": table("device,interface,peer,peer_interface,source", "{0},{1},{2}(SN{2}),GigabitEthernet0/2,cdp")
    + table("", "{2},{3},{0}.example.net,GigabitEthernet0/1,lldp"),
    "typed.csv": table("device,interface,peer,peer_interface", "{},{},{},{}", "R0.,\x1b[1mGi0/1\x1b[0m,r1,Gi0/2\x00\n"),
    "cables.json": json.dumps({"count": len(API), "next": None, "results": API}),
    "joined": json.dumps(API),
    "interfaces.json": json.dumps({"results": [*INTERFACES, INTERFACES[0] | {"connected_endpoints": None}]}),
    "brief.clab.yml": table(LAB, '    - endpoints: ["{}:{}", "{}:{}"]', '    - endpoints: ["r0:e9", "host:x"]\n'),
    "extended": table(LAB, "    - endpoints: [{{node: {}, interface: {}}}, {{node: {}, interface: {}}}]"),
}


@pytest.fixture
def load(tmp_path):
    def load(text, name="net.csv", **options):
        (tmp_path / name).write_text(text)
        return read_topology(tmp_path / name, **options)

    return load


@pytest.mark.parametrize("name", SAME)
def test_each_gives_the_cables_that_carry_traffic(load, name):
    ends = {frozenset([cable[:2], cable[2:]]) for cable in load(SAME[name], name, signal_on="links").cables}
    assert ends == {frozenset([cable[:2], cable[2:]]) for cable in CABLES}
    assert sorted(load(SAME[name], name).nodes) == ["r0", "r1", "r2", "r3"]


def test_what_is_left_out_is_said(load):
    assert load(SAME["table.csv"]).notes == ("planned cables left out: 1", "power and console cables left out: 1")


STAR = "client,server\n" + "".join(f"{name},db\n" for name in ("web", "api", "mail", "auth"))
RIVALS = table("Router A,Host A,Router B", "{0},{0}-mgmt,{2}")


@pytest.mark.parametrize(
    ("text", "columns", "nodes"), [(STAR, ["client", "server"], 5), (RIVALS, ["Router A", "router b"], 4)]
)
def test_ambiguous_columns_are_refused_until_they_are_chosen(load, text, columns, nodes):
    with pytest.raises(InputError, match=r"line 1: .*`columns`, or with --columns"):
        load(text)
    assert len(load(text, columns=columns).nodes) == nodes
    with pytest.raises(InputError, match="no header has the columns 'x'"):
        load(text, columns=["x", "y"])


def test_graphs_within_graphml_nodes_are_part_of_the_whole(load):
    inner = '<graph id="s"><node id="a"/><node id="b"/><edge source="a" target="b"/></graph>'
    graph = f'<graph><node id="site">{inner}</node><node id="c"/><edge source="b" target="c"/></graph>'
    topology = load(f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{graph}</graphml>', "net.graphml")
    assert (topology.nodes, list(topology.graph.edges)) == (("a", "b", "c"), [("a", "b"), ("b", "c")])


@pytest.mark.parametrize("signal_on", ["nodes", "links"])
@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("map.conf", "WIDTH 800\nNODE a\n\tLABEL a\nLINK l\n\tNODES a b\n", "a weathermap config, a format that"),
        ("net.txt", "?SNDlib native format\nNODES (\n a ( 1 2 )\n)\n", "an SNDlib file"),
        ("net.net", "*Vertices 3\n*Edges\n1 2\n2 3\n", "a Pajek file"),
        ("net.xml", "<network><link from='a' to='b'/></network>", "XML, but not GraphML"),
        ("net.yml", "nodes: [a, b]\nlinks: [a-b]\n", "YAML, but not containerlab's"),
        ("netlab", "nodes:\n- a\n- b\nlinks:\n- a-b\n", "in a format that topowatch does not read"),
        ("net.json", '{"elements": {"nodes": []}}', "JSON, but neither"),
        ("net.xlsx", "", "save it as CSV"),
        ("page.json", json.dumps({"count": 99, "next": "?offset=8", "results": API}), "one page, with 8 of 99"),
        (
            "panel.json",
            json.dumps([cable(termination("a", "1"), termination("p", "1", "dcim.frontport"))]),
            "patch panel",
        ),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_what_cannot_be_read_is_refused_as_what_it_is(load, name, text, message, signal_on):
    with pytest.raises(InputError, match=message):
        load(text, name, signal_on=signal_on)
