"""One stream's detectors under one false-alarm budget."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from topowatch.alarm import Alarm, Status
from topowatch.alarms.docket import Docket
from topowatch.alarms.ledger import Ledger
from topowatch.alarms.mutes import Mutes
from topowatch.alarms.reporter import Reporter
from topowatch.baseline.frame import Frame
from topowatch.baseline.learned import Learned
from topowatch.baseline.ports import Ports, Readings
from topowatch.baseline.standard import StandardNormal
from topowatch.baseline.timing import BLOCK, DAY, WARM_UP
from topowatch.budget.shares import Watch, split_budget
from topowatch.detectors import scans_of
from topowatch.graph.cabling import Cabling
from topowatch.graph.network import NO_NODES, Network
from topowatch.numerics.arrays import Array, Floats
from topowatch.options import DEFAULT_DETECTORS, LINK_DETECTORS, DetectorOptions, Mute, checked_detectors
from topowatch.readiness import status_of
from topowatch.state.parts import Parts

if TYPE_CHECKING:
    import networkx as nx

_NEW_NORMAL_TICKS = (128, 1024)
"""A change becomes the new normal after a working day, but within this range."""


class Monitor:
    """Watches one number per node per tick, and raises alarms that name the place.

    >>> import networkx as nx, numpy as np
    >>> signal = 100 + np.random.default_rng(0).standard_normal((1000, 50))
    >>> signal[900:, 10:13] += 400
    >>> [(alarm.tick, alarm.summary) for alarm in Monitor(nx.cycle_graph(50), unit="ms").update(signal)]
    [(901, '10, 11 and 12 rose together, 10 from 100 ms to 499 ms.')]

    `false_alarm_every` and `new_normal_after` count ticks. `period` is the seconds per tick, and `start` the epoch
    seconds of row 0; they let the baseline learn daily and weekly cycles. `name` goes into alarm ids, and `unit`
    into their summaries.

    Given a `Cabling` in place of a graph, it watches each port, and names cables and routers.
    """

    def __init__(
        self,
        graph: "nx.Graph[Any] | Cabling | Network",
        false_alarm_every: float = 10_000,
        *,
        detectors: Sequence[str | DetectorOptions] | None = None,
        baseline: str = "learned",
        period: float | None = None,
        start: float | None = None,
        name: str = "",
        unit: str = "",
        mute: Sequence[Mute] = (),
        new_normal_after: float | None = None,
    ) -> None:
        spans = {"false_alarm_every": false_alarm_every, "period": period, "new_normal_after": new_normal_after}
        for option, value in spans.items():
            if value is not None and not 0 < value < np.inf:
                raise ValueError(f"{option} must be a positive number, not {value!r}")
        cabling = graph if isinstance(graph, Cabling) else None
        self._network = network = graph.network if isinstance(graph, Cabling) else Network.of(graph)
        if detectors is None:
            detectors = LINK_DETECTORS if cabling else DEFAULT_DETECTORS
        chosen, learned = checked_detectors(network, detectors, baseline, bool(cabling)), baseline == "learned"
        self._name, self._period, self._start = name, float(period or 0), float(start or 0)
        if new_normal_after is None:
            new_normal_after = float(np.clip(DAY / 3 / period if period else np.inf, *_NEW_NORMAL_TICKS))

        model = Learned(network.size, period, self._start) if learned else StandardNormal(network.size)
        self._frame = frame = Frame(network.size, model, Ports(cabling) if cabling else None)
        scans = [
            (options, scans_of(network, options, learned, false_alarm_every, unit, frame.ports)) for options in chosen
        ]
        self._watches = watches = split_budget(scans, 1 / false_alarm_every, learned, model.wild)
        self._mutes, self._reporter = Mutes(network, mute), Reporter(network, cabling, unit, self._moment)
        self._docket = Docket(network, watches, self._mutes)
        self._ledger = Ledger(frame, self._docket, self._reporter, new_normal_after, self._period, learned)
        self._parts = Parts(network, (baseline, self._period, self._start), frame, watches, self._ledger)

        self._on_values = [watch for watch in watches if not watch.scan.reads_errors]
        self._on_errors = [watch for watch in watches if watch.scan.reads_errors]
        self._forecast_every = min((watch.scan.cadence for watch in self._on_errors), default=BLOCK)
        self._step = min(watch.scan.cadence for watch in watches)
        self._restored, self._warm_up = False, WARM_UP if learned else 0

    @property
    def tick(self) -> int:
        """The number of the next row."""
        return self._frame.tick

    def update(self, values: ArrayLike | Readings) -> list[Alarm]:
        """Take one snapshot, shape (n,), or several, shape (ticks, n). NaN and infinite values are missing.

        With a cabling the columns are its `directions`; or give a mapping from roles to such arrays of its `ports`.
        """
        frame, step, alarms = self._frame, self._step, []
        rows, by_role = self._checked(values)
        if self._restored and rows.size:
            alarms, self._restored = self._ledger.orphans(), False
        for number, row in enumerate((rows,) if rows.ndim == 1 else rows):
            if frame.ports:
                frame.ports.add(frame.tick, by_role, number)
            frame.add(row, self._mutes.nodes(frame.tick) if self._mutes else NO_NODES)
            if frame.tick % step == 0:
                alarms += self._process()
        return alarms

    def _checked(self, values: ArrayLike | Readings) -> tuple[Floats, dict[str, Floats]]:
        """Values by node, and ports' values by role."""
        if self._frame.ports:
            return self._frame.ports.arrange(values if isinstance(values, Mapping) else {"directions": values})
        rows, size = np.asarray(values), self._network.size
        if rows.ndim not in (1, 2) or rows.shape[-1] != size:
            raise ValueError(
                f"values have shape {rows.shape}; a graph of {size} nodes needs ({size},) or (ticks, {size})"
            )
        return rows if rows.dtype.kind in "fiub" else rows.astype(float), {}

    def skip(self, ticks: int) -> list[Alarm]:
        """The same as `ticks` rows of NaN, in bounded time."""
        if ticks < 0:
            raise ValueError(f"cannot skip {ticks} ticks")
        # By then every window has drained and every alarm has ended, so further rows change nothing.
        fed = min(ticks, 2 * self._docket.reach_back)
        nothing = np.full(self._network.size, np.nan)
        alarms = [alarm for _ in range(fed) for alarm in self.update(nothing)]
        self._frame.skip(ticks - fed)
        return alarms

    def _process(self) -> list[Alarm]:
        # Raw values come first, so that the baseline does not learn what they have just shown to be an incident.
        alarms = self._look(self._on_values)
        if self._frame.tick % self._forecast_every == 0:
            self._frame.forecast(self._docket.held(since=self._frame.tick - self._forecast_every))
            alarms += self._look(self._on_errors)
        return alarms

    def _look(self, watches: Sequence[Watch]) -> list[Alarm]:
        alarms, frame = [], self._frame
        for watch in watches:
            if frame.tick % watch.scan.cadence == 0:
                if (evidence := watch.scan.measure(frame, self._docket.cover(watch, frame.tick))) is not None:
                    alarms += self._ledger.review(watch, evidence)
                watch.thresholds.advance(frame.tick)
        return alarms

    def _moment(self, tick: int) -> str:
        return f"{self._name}@{self._start + tick * self._period:.6f}" if self._period else f"{self._name}#{tick}"

    @property
    def open_alarms(self) -> tuple[Alarm, ...]:
        return tuple(self._reporter.alarm(case, case.fired) for case in self._docket.announced)

    def status(self) -> Status:
        return status_of(self._network, self._frame, self._watches, self._docket.open, self._mutes, self._warm_up)

    def export_state(self) -> dict[str, Array]:
        """Copies of all that has been learned, as named numeric arrays."""
        return self._parts.export()

    def restore_state(self, state: Mapping[str, Array], *, moved: bool = False) -> None:
        """Continue from `export_state`, bit for bit. Call it on a new monitor.

        With another topology or other detectors, what was learned is kept for all that remains, matching nodes by
        `str(node)`. Alarms on what is gone resolve at the next update. A state that lacks an array, or has an
        unknown one, is refused with a ValueError that names it. So is one with another `start`, unless the clock has
        been `moved`.
        """
        self._parts.restore(state, moved)
        self._restored = True
