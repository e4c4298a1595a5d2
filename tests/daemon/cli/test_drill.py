import re

import numpy as np
from click.testing import CliRunner

from topowatchd.cli import main


def topowatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def drill(directory, *options):
    return topowatch("replay", directory / "signal.csv", "--topology", directory / "topology.csv", "--drill", *options)


def test_on_links_it_says_what_is_diagnosed_and_names_the_blind_spots(tmp_path):
    (tmp_path / "net.csv").write_text("source,target\na,b\nb,c\nc,d\nd,e\ne,a\nb,e\n")
    topowatch(
        "simulate",
        tmp_path,
        "--model",
        "counters",
        "--topology",
        tmp_path / "net.csv",
        "--history",
        400,
        "--incidents",
        0,
    )
    said = drill(tmp_path, "--signal-on", "links").stdout
    assert "Alarms raised: 0." in said
    for title, tick in (("Cut link", 1), ("2% lost in a router", 2), ("5% lost on a link", 2)):
        assert f"{title}: 20 of 20 diagnosed within 12 ticks, usually in tick {tick} " in said

    # Without c and d nobody sees the link between them, and without `in` nobody sees loss.
    rows = [line.split(",") for line in (tmp_path / "signal.csv").read_text().splitlines()]
    (tmp_path / "signal.csv").write_text("".join(",".join([*it[:3], it[4]]) + "\n" for it in rows if it[1] not in "cd"))
    said = drill(tmp_path, "--signal-on", "links").stdout
    assert re.search(r"Cut link: 1[67] of 20 .*\n  Missed for lack of data or traffic at (c–d|d–c)\.", said), said
    assert "5% lost on a link: not tried; it needs both in and out." in said


def test_on_nodes_a_step_is_missed_only_where_there_is_no_data(tmp_path):
    (tmp_path / "topology.csv").write_text("source,target\n" + "".join(f"n{n},n{(n + 1) % 10}\n" for n in range(10)))
    values = np.random.default_rng(0).normal(100, 2, (1400, 9))
    header = ",".join(["time", *(f"n{n}" for n in range(9))])
    np.savetxt(
        tmp_path / "signal.csv",
        np.column_stack([60 * np.arange(1400), values]),
        "%.3f",
        ",",
        header=header,
        comments="",
    )
    said = drill(tmp_path).stdout
    assert re.search(r"doubles a node: 18 of 20 .* tick 2 .*\n  Missed for lack of data or traffic at n9\.", said), said
    assert int(re.search(r"flow on five nodes: (\d+) of 40", said)[1]) >= 28


def test_a_short_history_is_refused(tmp_path):
    topowatch("simulate", tmp_path, "--history", 30, "--incidents", 0)
    assert "a drill needs 64 ticks of history, and this has 30" in drill(tmp_path).stderr
