"""A short version of benchmarks/faults.py."""

from support.fault_run import FaultRun


def test_no_alarm_is_lost_or_invented_through_crashes_outages_and_rebalances(own_broker, tmp_path):
    verdict = FaultRun(own_broker, tmp_path, seed=3).run(kills=3, broker_restarts=1, leaves=1, pauses=1)
    assert len(verdict.expected) == 8
    assert (verdict.lost, verdict.spurious) == (set(), set())
