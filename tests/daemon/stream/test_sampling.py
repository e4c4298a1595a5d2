from support.collectors import sample, settings
from support.streams import Record, ring, snapshot, stream_config
from topowatchd.stream.sampling import describe_sample
from topowatchd.topology import read_topology


def describe(values, topology=None, key=None, **keys):
    records = [Record("t", 0, offset, key, value) for offset, value in enumerate(values)]
    return "\n".join(describe_sample("net", stream_config(**keys), topology or ring(3), records))


def test_it_shows_the_mapping_and_what_got_nothing():
    values = [sample(device, 3 * tick, 5) for tick in range(3) for device in ("r0", "r_1", "\x1b[2J")]
    text = describe([*values, sample("r0", 0, 1, port="e1"), b"junk"], **settings())
    assert "'source': 'r0'} -> 'r0', counter at 5" in text
    assert "'r_1' (did you mean 'r1'?)" in text
    assert "several series are added up for 'r0'" in text
    assert "values come every 30s, but `period` is 10s" in text
    assert "rejected as malformed: 1" in text
    assert "1 of 3 nodes got a value\ngot nothing: 'r1', 'r2'" in text
    assert "\x1b" not in text


def test_it_lists_the_metrics_when_the_configured_one_is_absent():
    text = describe([sample("r0", 0, 5)], **settings() | {"metric": "outs"})
    assert "'outs' (did you mean 'out'?)" in text
    assert "metrics in the sample: 'in', 'out'" in text


def test_it_shows_interfaces_that_are_spelled_otherwise(tmp_path):
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\na,Eth1,b,e1\nb,e2,c,e1\n")
    values = [sample("a", 0, 5, port="Eht1"), sample("b", 0, 5, port="Ethernet2")]
    text = describe(values, read_topology(tmp_path / "lldp.csv", "links"), **settings(on_links=True))
    assert "'a:Eht1' (did you mean 'a:Eth1'?)" in text
    assert (
        "1 of 4 cabled ports got a value\nrouters that got nothing: 'c'\ncabled ports that got nothing: 'a:Eth1'"
        in text
    )
    assert "silent loss (needs `in`)" in text


def test_a_metric_with_both_directions_is_named_once_and_no_filter_is_blamed(tmp_path):
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\na,e1,b,e1\nb,e2,c,e1\n")
    io, errors = "system.network.io", "system.network.errors"
    values = [
        f"net,host=a,ifName=e1,direction={direction} {io}=5u,{errors}=0u 1800000000000000000".encode()
        for direction in ("transmit", "receive")
    ]
    keys = {"format": "telegraf-line", "signal_on": "links", "metric": {"out": io, "in": io, "errors": errors}}
    text = describe(values, read_topology(tmp_path / "lldp.csv", "links"), **keys)
    assert f"4 samples of '{io}', '{errors}'\n" in text
    assert "series that fill no role, such as outbound errors, ignored: 1" in text
    assert "`where`" not in text


def test_snapshots_and_their_keys():
    assert "got nothing: 'r2'" in describe([snapshot(0, [1, 2])])
    assert "0 of 1 records are keyed 'net'" in describe([snapshot(0)], key=b"other")
