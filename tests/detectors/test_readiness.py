import networkx as nx
import numpy as np
import pytest

from support.planting import noise, ring
from topowatch import LikelihoodRatio, Monitor, Mute


def sights(monitor):
    return {name: readiness.sight for name, readiness in monitor.status().detectors.items()}


def test_each_detector_gets_ready_in_its_own_time_and_the_stream_with_the_last():
    watching, signal = Monitor(ring()), noise(600)
    watching.update(signal[:10])
    assert set(sights(watching).values()) == {"learning"}
    watching.update(signal[10:20])
    assert sights(watching) == {"shift": "watching", "path": "learning", "subgraph": "learning"}
    assert not watching.status().ready and watching.status().reason.startswith("path, subgraph: warming up")
    watching.update(signal[20:])
    assert set(sights(watching).values()) == {"watching"} and watching.status().ready


def test_silent_spines_leave_the_path_detector_blind():
    signal, watching = noise(1000, 36), Monitor(nx.complete_bipartite_graph(4, 32))
    signal[:, :4] = np.nan
    watching.update(signal)
    status = watching.status()
    assert sights(watching)["path"] == "blind" and sights(watching)["shift"] == "watching"
    assert not status.ready and "path: no two neighbours have values at the same ticks" in status.reason
    assert status.missing_share == pytest.approx(4 / 36)


def test_neighbours_that_never_report_together_are_not_ready():
    signal = noise(1000)
    signal[::2, ::2] = signal[1::2, 1::2] = np.nan
    watching = Monitor(nx.cycle_graph(60), detectors=["path"])
    watching.update(signal)
    assert "at the same ticks" in watching.status().reason


def test_counters_that_all_read_zero_are_watched_but_values_that_get_stuck_are_not():
    watching = Monitor(ring(), 1e6)
    watching.update(np.zeros((700, 60)))
    assert sights(watching) == {"shift": "watching", "path": "idle", "subgraph": "idle"} and watching.status().ready
    watching, signal = Monitor(ring(), 1e6), noise(1400)
    signal[700:] = signal[699]
    assert watching.update(signal) == []
    assert sights(watching)["path"] == "blind" and "stuck" in watching.status().reason


def test_a_stream_without_values_is_blind():
    watching = Monitor(ring())
    watching.update(noise(700))
    watching.skip(40)
    assert set(sights(watching).values()) == {"blind"} and watching.status().missing_share == 1


@pytest.mark.parametrize("ticks", [1, 5, 23, 200])
def test_only_nodes_without_a_value_count_as_missing(ticks):
    signal, watching = noise(ticks), Monitor(ring(), mute=[Mute(nodes=range(20))])
    signal[:, 20:40], signal[:, 40:44] = 7, np.nan
    watching.update(signal)
    assert watching.status().missing_share == 4 / 40


def test_an_alarm_whose_score_is_zero_has_a_reading():
    detector = LikelihoodRatio(routes=[[0, 1]], psi=(0.98,), sign="positive")
    watching, scores = Monitor(nx.path_graph(2), 50, detectors=[detector], baseline="standard-normal"), []
    for row in ([2.2, 2.2], [2.9, 2.9], [0, 1]):
        watching.update(row)
        scores += [case.first.score for case in watching._docket.open]
        assert np.isfinite(watching.status().readings["likelihood-ratio"].evidence)
    assert 0 in scores
