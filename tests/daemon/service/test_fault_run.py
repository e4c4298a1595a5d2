"""A short version of benchmarks/faults.py."""

from support.fault_run import FaultRun


def test_no_alarm_is_lost_or_invented_and_each_pages_and_ends_once(own_broker, tmp_path):
    faults = {"kill": 2, "restart_broker": 1, "leave_and_join": 1, "pause": 1, "cut": 1}
    verdict = FaultRun(own_broker, tmp_path, seed=3).run(**faults)
    assert len(verdict.expected) == 9 and verdict.kinds["down"]
    assert {kind: items for kind, items in verdict.wrong.items() if items} == {}
