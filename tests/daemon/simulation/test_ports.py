import numpy as np
import pytest

from topowatchd.simulation import FAULT_KINDS, PortSimulator, backbone, cables_for, random_faults


def simulator(kind):
    ports = PortSimulator(cables_for(backbone()), period=60)
    fault = next(random_faults(ports.cabling, ports.loads, [kind], start=5, duration=10, pause=0))
    ports.faults = iter([fault])
    return ports, fault


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_traffic_is_lost_only_where_the_fault_says(kind):
    ports, fault = simulator(kind)
    cabling, rates = ports.cabling, ports.take(7)
    sent, received = rates["out"][-1], rates["in"][-1]
    in_routers = 1 - np.bincount(cabling.router, sent) / np.bincount(cabling.router, received)
    losing = {cabling.routers[it]: round(in_routers[it], 2) for it in np.flatnonzero(np.abs(in_routers) > 0.004)}
    assert losing == ({fault.at[0]: 0.02} if kind == "router loss" else {})
    lossy = np.flatnonzero((np.abs(sent - received[cabling.peer]) > 0.004 * sent)[: cabling.cabled])
    assert {cabling.between(it) for it in cabling.direction[lossy]} == ({fault.at} if kind == "link loss" else set())


def test_how_rows_are_taken_changes_no_value():
    whole, pieces = simulator("flap")[0].take(20), simulator("flap")[0]
    np.testing.assert_allclose(np.vstack([pieces.take(ticks)["in"] for ticks in (1, 6, 13)]), whole["in"])
