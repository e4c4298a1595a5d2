"""Checkpoints that the first release wrote. If these fail, deployed state has become unreadable: mend the migration,
and never rewrite the files."""

from pathlib import Path

import numpy as np
import pytest

from support.fixtures import FIXTURES
from support.telemetry import feed
from topowatchd.checkpoint.directory import DirectoryStore
from topowatchd.checkpoint.store import load_newest

MONITOR = "watch/monitor/"


@pytest.fixture(params=FIXTURES, ids=["snapshots", "links"])
def released(request, tmp_path):
    """A new stream, the state that was stored for it, and the records that come next."""
    store = DirectoryStore(tmp_path)
    store.path("core", 1).write_bytes(Path(__file__).with_name(f"version-1{request.param}.checkpoint").read_bytes())
    stream, before, after = FIXTURES[request.param](tmp_path)
    checkpoint = load_newest(store, "core").checkpoint
    assert checkpoint.header.position[0].offset == len(before)
    return stream, checkpoint.state, after


def test_all_that_was_learned_is_there(released):
    stream, state, _ = released
    stream.restore_state(state)
    now = stream.export_state()
    learned = [
        name for name in state if name.startswith((f"{MONITOR}baseline.", f"{MONITOR}path.", f"{MONITOR}subgraph."))
    ]
    # The budget is split over more detectors now, and the count of shocks has moved.
    learned = [name for name in learned if not (".thresholds." in name and name.endswith((".levels", ".floors")))]
    learned.remove(f"{MONITOR}baseline.shock_ticks")
    assert len(learned) > 70
    for name in learned:
        np.testing.assert_array_equal(now[name], state[name], err_msg=name)


def test_the_open_alarm_resolves_under_its_id_while_new_detectors_warm_up(released):
    stream, state, after = released
    stream.restore_state(state)
    [alarm] = (alarm.firing for alarm in stream.view().open_alarms)
    assert (alarm.kind, alarm.severity) == ("correlation", "warning") and alarm.at
    sights = {name: it.sight for name, it in stream.view().status.detectors.items()}
    assert (sights["path"], sights["subgraph"], sights["shift"]) == ("watching", "watching", "learning")
    first, *later = feed(stream, after)
    assert (first.id, first.state, first.ending, first.kind) == (alarm.id, "resolved", "recovered", "correlation")
    assert stream.view().status.ready
    if not stream.topology.circuits:
        assert len({"r5", "r6", "r7", "r8", "r9"} & set(later[0].nodes)) >= 2


@pytest.mark.parametrize("name", ["baseline.estimates", "baseline.profiles", "baseline.levels", "rows", "cases"])
def test_a_part_that_is_lacking_is_named(released, name):
    stream, state, _ = released
    del state[MONITOR + name]
    with pytest.raises(ValueError, match=f"lacks {name}"):
        stream.restore_state(state)
