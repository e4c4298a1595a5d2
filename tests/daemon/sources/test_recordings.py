import gzip
import json
import tracemalloc
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from support.streams import START, ring
from topowatchd.errors import InputError
from topowatchd.formats.collectors.template import Template
from topowatchd.sources.recording import TableOptions, open_recording, sheet, spill
from topowatchd.sources.recording import recording as reading
from topowatchd.topology import read_topology

NET = ring(3)
TIMES = START + 300.0 * np.arange(30)
VALUES = np.round(np.random.default_rng(0).uniform(-500, 3000, (30, 3)), 2)
VALUES[4, 1:] = np.nan


def spelled(pattern="%Y-%m-%dT%H:%M:%SZ", zone=UTC):
    return lambda time: datetime.fromtimestamp(time, zone).strftime(pattern)


def wide(header="time,r0,r1,r2\n", row="{},{},{},{}\n", time=None, number=str, missing="", order=slice(None)):
    cells = ([missing if np.isnan(value) else number(value) for value in values] for values in VALUES.tolist())
    return header + "".join([row.format((time or spelled())(t), *c) for t, c in zip(TIMES, cells, strict=True)][order])


def long(header="time,node,value\n", row="{},{},{}\n", by_node=False, jitter=0):
    cells = [(t + jitter * (-1) ** (i + j), f"r{j}", v) for i, t in enumerate(TIMES) for j, v in enumerate(VALUES[i])]
    return header + "".join(row.format(*cell) for cell in (sorted(cells, key=lambda c: c[1]) if by_node else cells))


def series(label="{}:9100"):
    return [
        {
            "metric": {"__name__": "rx", "job": "snmp", "instance": label.format(f"r{column}")},
            "values": [
                [time, str(value)] for time, value in zip(TIMES, VALUES[:, column], strict=True) if value == value
            ],
        }
        for column in (2, 0, 1)
    ]


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


SAME = {
    "clean": wide(),
    "Windows": "\ufeff" + wide().replace("\n", "\r\n"),
    "semicolons and decimal commas": wide("time;r0;r1;r2\n", "{};{};{};{}\n", number=european),
    "tabs": wide().replace(",", "\t"),
    "quoted thousands": wide(row='"{}","{}","{}","{}"\n', number="{:,.2f}".format),
    "title, blank rows and total": wide(
        "Traffic, January\nsite,west\n\ntime,r0,r1,r2\n,Mb,Mb,Mb\n", "{},{},{},{}\n,,,\n"
    )
    + "Total,1,2,3\n",
    "stray spaces": wide(" Time , R0 , r1 , r2,\n", " {} , {} , {} , {},\n", missing="n/a"),
    "columns in any order": wide("r2,note,timestamp,r0,r1\n", '{3},"fine,\nreally",{0},{1},{2}\n'),
    "newest first": wide(order=slice(None, None, -1)),
    "a row twice": wide() + wide("", order=slice(3, 4)),
    "unnamed index": wide(",r0,r1,r2\n"),
    "epoch milliseconds": wide(time=lambda time: int(time * 1000)),
    "spreadsheet days": wide(time=lambda time: round(time / 86_400 + 25_569, 8)),
    "offset": wide(time=spelled("%Y-%m-%d %H:%M:%S%z", ZoneInfo("Asia/Kolkata"))),
    "GMT+1": wide(time=spelled("%a %b %d %Y %H:%M:%S GMT%z", ZoneInfo("Europe/Paris"))),
    "day first": wide(time=spelled("%d/%m/%Y %H:%M")),
    "month first": wide(time=spelled("%m/%d/%y %I:%M %p")),
    "digits only": wide(time=spelled("%Y%m%d%H%M%S")),
    "date and time apart": wide("Date,Time,r0,r1,r2\n", time=spelled("%d.%m.%Y,%H:%M:%S")),
    "Grafana": wide(
        'sep=,\n"Time",' + ",".join(f'"rx{{instance=""r{n}:9100"", job=""snmp""}}"' for n in range(3)) + "\n",
        time=spelled("%Y-%m-%d %H:%M:%S"),
        number=lambda value: f"{value / 1000:.5f} kb/s" if value > 1000 else f"{value} b/s",
        missing="undefined",
    ),
    "Grafana's series as rows": long("Series;Time;Value\n", "{1};{0};{2}\n", by_node=True),
    "long": long(),
    "long with a name in two cases": long().replace("r1", "R1", 3),
    "long with other columns": long("value,unit,router,ts\n", "{2},Mb,{1},{0}\n"),
    "long with jitter": long(jitter=7),
    "range query": json.dumps({"status": "success", "data": {"resultType": "matrix", "result": series()}}, indent=1),
    "promtool": json.dumps(series("{}.example.net")),
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="signal.csv", topology=NET, period=None, **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        with open_recording(tmp_path / name, topology, TableOptions(**options), period) as recording:
            times, values = map(np.concatenate, zip(*recording, strict=True))
        return times, values, recording

    return read


@pytest.mark.parametrize("small_blocks", [False, True])
@pytest.mark.parametrize("spelling", SAME)
def test_every_spelling_gives_the_same_rows(read, monkeypatch, spelling, small_blocks):
    if small_blocks:
        monkeypatch.setattr(sheet, "_BLOCK_BYTES", 50)
        monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 1)
    times, values, recording = read(SAME[spelling])
    np.testing.assert_allclose(times, TIMES, rtol=0, atol=1)
    np.testing.assert_array_equal(values, VALUES)
    assert (recording.period, recording.progress) == (300, 1)


def test_gzip(read):
    np.testing.assert_array_equal(read(gzip.compress(wide().encode()), "signal.csv.gz")[1], VALUES)


def test_unknown_names_are_reported_with_near_matches(read):
    _, values, recording = read(wide("time,r0,r_1,r2\n"))
    assert np.isnan(values[:, 1]).all()
    assert recording.notes == [
        "not in the topology, so left out: 'r_1' (did you mean 'r1'?)",
        "nodes without data: 'r1'",
    ]


AMBIGUOUS_DATES = "time,r0\n01/02/2027 08:00,1\n01/02/2027 08:01,2\n"
AMBIGUOUS_NUMBERS = "time;r0\n0;987\n10;1.234\n"
REPEATED_HOUR = "time,r0\n" + "".join(f"2026-10-25 0{at},{n}\n" for n, at in enumerate(["2:00", "2:30"] * 2 + ["3:00"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("x,r0\n5,1\n3,1\n9,1\n", "line 1: cannot tell which column holds the time"),
        ("time,r0\n", "no rows of data"),
        ("time,r0\n0,1\n", "one row does not show the period"),
        (wide().encode("utf-16"), "not UTF-8"),
        (wide("time,r-0,x,y\n"), "line 1: no column is named after a node.*did you mean 'r0'"),
        (wide("time,r0,r1,r1\n"), "several series belong to 'r1'"),
        (long(row="{},x{},{}\n"), "none of its names is in the topology: 'xr0' .did you mean 'r0'"),
        (wide() + "\n2027-02-01,1,oops,3\n", "line 33: column 'r1': 'oops' is not a number"),
        (wide() + "2027-02-01,1,2\n", "line 32: 3 cells under 4 headings"),
        (wide() + "2027-02-31,1,2,3\n", "line 32: '2027-02-31' is not a date"),
        (wide() + "2027-02-01 08:00 CST,1,2,3\n", "line 32: .* is not a date"),
        (wide(number=european), "line 2: . cells under 4 headings"),
        (wide(number="{} min".format), "line 2: .*Formatted data off"),
        ("time,r0\n08:00,1\n08:01,2\n", "line 2: '08:00' is not a date"),
        (AMBIGUOUS_DATES, "line 2: .* two ways; pass --dates"),
        (AMBIGUOUS_NUMBERS, "line 3: '1.234' can be read in two ways; pass --decimal"),
        (REPEATED_HOUR, "lines . and .: 'r0' has two values.*--timezone"),
        (long() + f"{START},r1,5\n", "lines 3 and 92: 'r1' has two values"),
        ('{"status": "error", "error": "bad query"}', "no series.*bad query"),
        ('{"data": {"result": [{"metric": {}, "value": [1, "2"]}]}}', "not the result of a range query"),
        (SAME["range query"][:-40], "not valid JSON"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_errors_name_the_file_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"signal.csv.*{message}"):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    assert read(AMBIGUOUS_DATES, dates="day-first")[0][0] == datetime(2027, 2, 1, 8, tzinfo=UTC).timestamp()
    assert read(AMBIGUOUS_NUMBERS, decimal="comma")[1][1, 0] == 1234
    assert np.diff(read(REPEATED_HOUR, timezone=ZoneInfo("Europe/Paris"))[0]).tolist() == [1800] * 4


def test_two_labels_that_both_name_nodes_need_a_choice(read):
    result = series("{}")
    for one, peer in zip(result, NET.nodes, strict=True):
        one["metric"]["peer"] = peer
    with pytest.raises(InputError, match="choose with --node"):
        read(json.dumps(result))
    np.testing.assert_array_equal(read(json.dumps(result), node=Template("{instance}"))[1], VALUES)


def test_a_longer_period_averages_and_unaligned_series_share_ticks(read):
    _, values, recording = read("time,r0,r1\n0,1,\n3,,10\n60,2,\n63,,20\n120,3,\n123,,30\n")
    assert (recording.period, values[:, :2].tolist()) == (60, [[1, 10], [2, 20], [3, 30]])
    assert read("time,r0\n" + "".join(f"{t},{t % 3}\n" for t in range(2, 14)), period=3)[1][:, 0].tolist() == [1] * 4


def test_counters_are_recognised_and_become_rates(read, monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 300)
    rates = np.random.default_rng(0).integers(10**6, 2 * 10**6, (400, 3))
    rows = np.cumsum(rates * 60, axis=0) % 2**32
    text = "time,r0,r1,r2\n" + "".join(f"{60 * t},{a},{b},{c}\n" for t, (a, b, c) in enumerate(rows))
    _, values, recording = read(text)
    np.testing.assert_array_equal(values, rates[1:])
    assert "read as counters" in recording.notes[0]
    np.testing.assert_array_equal(read(text, kind="gauge")[1], rows)


def test_interfaces_are_summed_into_their_links(read, tmp_path):
    (tmp_path / "lldp.csv").write_text("device,interface,peer,peer_interface\na,e1,b,e1\na,e2,b,e2\nb,e3,c,e1\n")
    topology = read_topology(tmp_path / "lldp.csv", "links")
    text = "time,device,interface,value\n0,a,e1,1\n0,a,e2,2\n0,b,e3,7\n10,a,e1,1\n10,b,e3,8\n"
    _, values, recording = read(text, topology=topology)
    np.testing.assert_array_equal(recording.slots.to_nodes(values)[:, [0, 2]], [[3, 7], [np.nan, 8]])


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(sheet, "_BLOCK_BYTES", 20_000)
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 5000)
    monkeypatch.setattr(spill, "_FOLLOWED_CELLS", 5000)
    topology, peaks = ring(200), []
    for ticks in (150, 600):
        with open(tmp_path / "signal.csv", "w") as file:
            if shape == "wide":
                file.write(",".join(["time", *topology.nodes]) + "\n")
                file.writelines(f"{tick}{',1.5' * 200}\n" for tick in range(ticks))
            else:
                file.write("time,node,value\n")
                file.writelines(f"{tick},{node},1.5\n" for node in topology.nodes for tick in range(ticks))
        tracemalloc.start()
        with open_recording(tmp_path / "signal.csv", topology) as recording:
            assert sum(values.sum() for _, values in recording) == ticks * 300
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
