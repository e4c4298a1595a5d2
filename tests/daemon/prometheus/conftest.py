import time
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
import yaml

from support.stores import if_mib, prometheus_with, victoria_metrics_with
from topowatchd.simulation import Fault, PortSimulator, cables_for
from topowatchd.simulation.files import write_cables

PERIOD, TICKS = 60, 400


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Some hours of a small network's counters with a cut and a loss, and a latency for each router with a step."""
    directory, cables = (
        tmp_path_factory.mktemp("history"),
        cables_for(nx.relabel_nodes(nx.wheel_graph(5), "r{}".format)),
    )
    write_cables(directory / "cables.csv", cables)
    start = (time.time() // PERIOD - TICKS - 5) * PERIOD
    faults = [Fault("cut", ("r1", "r2"), 200, 240), Fault("router loss", ("r3",), 300, 340)]
    polls = PortSimulator(cables, faults, period=PERIOD).polls(TICKS)
    # Scrapes are spread over the interval. One comes just between two ticks.
    series = if_mib(polls, start, PERIOD, phase=lambda router: 7.5 * int(router[1]))
    for number, noise in enumerate(np.random.default_rng(0).normal(20, 0.5, (5, TICKS))):
        noise[250:280] += 100 * (number == 4)
        series[f'latency_ms{{site="r{number}"}}'] = list(zip(start + PERIOD * np.arange(TICKS), noise, strict=True))

    def config(place, url, prometheus=(), stream=(), **more):
        keys = {"topology": str(directory / "cables.csv"), "period": PERIOD, "signal_on": "links"} | dict(stream)
        document = {"prometheus": {"url": url, **dict(prometheus)}, "streams": {"net": keys}} | more
        (place / "topowatch.yaml").write_text(yaml.safe_dump(document))
        return place / "topowatch.yaml"

    return SimpleNamespace(directory=directory, series=series, start=start, faults=faults, config=config)


@pytest.fixture(scope="session")
def prometheus(history):
    """Its limit on samples is a twentieth of the history, so that pages must shrink."""
    with prometheus_with(history.directory / "prometheus", history.series, "--query.max-samples=2500") as store:
        yield store


@pytest.fixture(scope="session")
def victoria_metrics(history):
    with victoria_metrics_with(history.directory / "victoria", history.series) as store:
        yield store
