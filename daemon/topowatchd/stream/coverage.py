"""Which cabled ports get no data: the sign of a name that is spelled in a way that cannot be matched."""

import numpy as np

from topowatch.numerics.arrays import Doubles
from topowatchd.topology.slots import Slots

_SILENT_TICKS = 32


class Coverage:
    def __init__(self, slots: Slots) -> None:
        self._slots, self._silence = slots, np.zeros(0, int)

    def add(self, values: Doubles) -> None:
        if self._slots.cabled:
            heard = ~np.isnan(values[:, self._slots.nodes :])
            silence = np.pad(self._silence, (0, heard.shape[1] - len(self._silence))) + len(values)
            self._silence = np.where(heard.any(axis=0), heard[::-1].argmax(axis=0), silence)

    def silent_ports(self) -> tuple[str, ...]:
        """Those on routers that do report. One that reports nothing shows in the share of missing values."""
        silent, ports = self._silence >= _SILENT_TICKS, self._slots.ports
        if not silent[: self._slots.cabled].any():
            return ()
        heard = {ports[slot][1:] for slot in np.flatnonzero(~silent).tolist()}
        routers = {router for router, _ in heard}
        candidates = (ports[slot] for slot in np.flatnonzero(silent[: self._slots.cabled]).tolist())
        return tuple(it.port for it in candidates if it.router in routers and it[1:] not in heard)
