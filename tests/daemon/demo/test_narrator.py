from support.views import alarm_view
from topowatchd.demo.narrator import AFTERMATH_TICKS, Narrator
from topowatchd.simulation import Incident

PATH = Incident("path", tuple("abcde"), 100, 200)


def story(*alarms):
    said = []
    narrator = Narrator(iter([PATH]), 0.0, 10.0, lambda verdict, _: said.append(verdict))
    narrator.advance(sent=150, tested=90)
    for nodes, tick, detector in alarms:
        narrator.hear(alarm_view(nodes, fired_at=10.0 * tick, detector=detector).firing)
    narrator.advance(sent=1000, tested=PATH.stop + AFTERMATH_TICKS + 1)
    return said, narrator.verdicts[PATH]


def test_the_right_detector_in_the_right_place_finds_an_incident():
    assert story(("bcde", 130, "path"), ("bc", 140, "subgraph")) == (["planted", "found", "also"], True)


def test_an_alarm_too_early_or_elsewhere_does_not_count():
    assert story(("abcde", 95, "path"), ("xyz", 130, "path")) == (
        ["planted", "unplanned", "unplanned", "missed"],
        False,
    )
