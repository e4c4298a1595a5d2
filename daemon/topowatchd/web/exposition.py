"""Renders a scrape in Prometheus's text format."""

from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from topowatchd.web.metrics import METRICS, Metric, Sample, Scrape

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True, slots=True)
class _Family:
    metric: Metric
    samples: list[Sample]

    def collect(self) -> list[CounterMetricFamily | GaugeMetricFamily]:
        kind = CounterMetricFamily if self.metric.name.endswith("_total") else GaugeMetricFamily
        family = kind(self.metric.name, self.metric.meaning, labels=self.metric.labels)
        for labels, value in self.samples:
            family.add_metric(labels, value)
        return [family]


class Exposition:
    """Most series are zeros that seldom change, so a metric's text is kept until one of its samples does."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[list[Sample], bytes]] = {}

    def render(self, scrape: Scrape) -> bytes:
        texts = [self._text(metric, list(metric.read(scrape))) for metric in METRICS]
        return b"".join([*texts, generate_latest(PROCESS_COLLECTOR)])

    def _text(self, metric: Metric, samples: list[Sample]) -> bytes:
        last = self._last.get(metric.name)
        if last is None or last[0] != samples:
            last = self._last[metric.name] = samples, generate_latest(_Family(metric, samples))
        return last[1]
