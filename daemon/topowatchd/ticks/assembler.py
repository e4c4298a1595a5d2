"""What the two ways of making ticks, from snapshots and from collectors' samples, have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from topowatchd.config.stream import StreamConfig
from topowatchd.formats.records import Partition, Record, Rejection
from topowatchd.state import State
from topowatchd.ticks.progress import Progress
from topowatchd.ticks.routing import Batch
from topowatchd.ticks.timeline import Timeline


class Assembler(ABC):
    """Takes records; leaves closed ticks in `timeline`, and what it refused in `rejections`."""

    def __init__(self, config: StreamConfig) -> None:
        self.period = float(config.period)
        self.lateness = config.lateness_seconds / self.period
        self.tolerance = self.lateness + 2
        """Ticks by which a source may be ahead of the others and still be believed."""
        self.timeline = Timeline(self.tolerance)
        self.progress = Progress()
        self.rejections: list[Rejection] = []

    def written(self, record: Record) -> float:
        return record.timestamp / 1000 / self.period

    @abstractmethod
    def feed(self, batch: Batch) -> None: ...

    @abstractmethod
    def mark_idle(self, partitions: Collection[Partition]) -> None: ...

    @abstractmethod
    def ahead(self) -> set[Partition]: ...

    @property
    @abstractmethod
    def waiting(self) -> bool: ...

    @property
    def early_snapshots(self) -> int:
        """Accepted, and held until it is clear where the stream begins."""
        return 0

    def wrong_clocks(self) -> dict[str, float]:
        return {}

    def coarse_devices(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def export_state(self) -> State: ...

    @abstractmethod
    def restore_state(self, state: State) -> None: ...
