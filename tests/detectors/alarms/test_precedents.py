"""Jobs that recur become usual; what only looks like one does not."""

import numpy as np
import pytest

from support.planting import add_flow, fired, noise, ring
from topowatch import Monitor

HERE, DAY = [10, 11, 12, 13], 86_400


def days_with_alarms(jobs, days, period, **options):
    """Each job is (day, hour, hours, size)."""
    signal, per_hour = 100 + noise(days * DAY // period, 20), 3600 / period
    for day, hour, hours, size in jobs:
        start = round((24 * day + hour) * per_hour)
        signal[start : start + round(hours * per_hour), HERE] += size
    alarms = Monitor(ring(20), 1e7, period=period, start=1.8e9, **options).update(signal)
    return [alarm.tick * period // DAY for alarm in fired(alarms)]


@pytest.mark.parametrize(("period", "hours", "days"), [(20, 0.5, 4), (60, 2, 6), (600, 3, 8), (60, 10, 5)])
def test_a_daily_job_is_usual_from_its_third_run(period, hours, days):
    jobs = [(day, 13 + day % 2 / 10, hours, 30) for day in range(days)]
    assert days_with_alarms(jobs, days, period) == [0, 1]


def test_a_weekly_job_and_a_job_on_weekdays():
    assert days_with_alarms([(day, 3, 2, 30) for day in range(3, 32, 7)], 32, 600) == [3, 10]
    assert days_with_alarms([(day, 3, 2, 30) for day in range(2, 18) if day % 7 < 5], 18, 600) == [2, 3]


def test_a_job_that_only_fluctuates_becomes_usual_too():
    signal = noise(6 * 1440, 20)
    for day in range(6):
        add_flow(signal, range(10, 15), day * 1440 + 900, day * 1440 + 1020, seed=day + 1)
    alarms = fired(Monitor(ring(20), 1e7, period=60, detectors=["path"]).update(signal))
    assert [alarm.tick // 1440 for alarm in alarms] == [0, 1]


@pytest.mark.parametrize(
    "odd", [(4, 19, 1, 30), (4, 13, 1, 300), (4, 13, 5, 30), (4, 13, 1, -30)], ids=["time", "size", "length", "sign"]
)
def test_a_run_that_differs_is_an_alarm(odd):
    assert days_with_alarms([*((day, 13, 1, 30) for day in range(4)), odd], 5, 120) == [0, 1, 4]


def test_what_was_learned_of_a_job_survives_a_restart():
    signal = 100 + noise(4 * 288, 20)
    signal[np.ix_(np.arange(len(signal)) % 288 // 12 == 20, HERE)] += 40
    before, after = (Monitor(ring(20), 1e7, period=300) for _ in range(2))
    assert len(fired(before.update(signal[:600]))) == 2
    after.restore_state(before.export_state())
    assert after.update(signal[600:]) == []
