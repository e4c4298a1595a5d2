"""Tells the time from many devices' timestamps, of which a few may be wrong."""

import math

import numpy as np
from numpy.typing import NDArray

from topowatchd.state import State

QUORUM = 3
"""With fewer devices there is no telling which clock is wrong."""


def majority_time(votes: NDArray[np.float64]) -> float:
    """The time that more than half of the voting devices have reached."""
    cast = votes[~np.isnan(votes)]
    middle = (len(cast) - 1) // 2
    return float(np.partition(cast, middle)[middle]) if len(cast) else -math.inf


class DeviceClocks:
    """Each device's latest timestamp, in periods, in one partition or in all."""

    def __init__(self, most_devices: int) -> None:
        self.latest = np.full(most_devices, np.nan)
        self.samples = 0
        self.read_at = 0
        self.judged_at = 0
        self._heard_at = np.zeros(most_devices, np.int64)
        self._earliest_since_judged = np.full(most_devices, -np.inf)

    def observe(self, devices: NDArray[np.int32], positions: NDArray[np.float64]) -> None:
        self.latest[devices] = positions
        np.minimum.at(self._earliest_since_judged, devices, positions)
        self._heard_at[devices] = self.samples + 1 + np.arange(len(devices))
        self.samples += len(devices)

    def heard_within(self, samples: int) -> NDArray[np.bool_]:
        return self._heard_at > max(self.samples - samples, 0)

    def read(self, window: int, trusted: NDArray[np.bool_], floor: float) -> NDArray[np.float64]:
        """The times of the trusted devices heard in the last `window` samples and not late. NaN for the others."""
        self.read_at = self.samples
        return self._votes(self.samples - window, trusted, floor)

    def judge(self, trusted: NDArray[np.bool_], floor: float, tolerance: float) -> NDArray[np.float64] | None:
        """By how much each device is ahead: 0 if it is not, NaN if that cannot be said yet.

        A device is ahead if its last sample before the previous judgement, and all since, are later than most
        others are now. That holds neither for one stray sample, nor for the first to report after an outage.
        """
        count = len(trusted)
        votes = self._votes(self.judged_at, trusted, floor)
        votes = np.sort(votes[~np.isnan(votes)])
        if len(votes) < QUORUM - (not trusted.all()):
            return None
        now = votes[len(votes) // 2]
        lead: NDArray[np.float64] = self.latest[:count] - now
        least_lead = self._earliest_since_judged[:count] - now
        lead[(self._heard_at[:count] <= self.judged_at) | ((lead > tolerance) & ~(least_lead > tolerance))] = np.nan
        lead[lead <= tolerance] = 0
        self._earliest_since_judged[:count] = np.fmax(self.latest[:count], -np.inf)
        self.judged_at = self.samples
        return lead

    def _votes(self, since: int, trusted: NDArray[np.bool_], floor: float) -> NDArray[np.float64]:
        latest = self.latest[: len(trusted)]
        return np.where(trusted & (self._heard_at[: len(trusted)] > since) & (latest >= floor), latest, np.nan)

    def export_state(self, devices: int) -> State:
        return {
            "counts": np.array([self.samples, self.read_at, self.judged_at]),
            "devices": np.stack([self.latest, self._heard_at, self._earliest_since_judged])[:, :devices],
        }

    def restore_state(self, state: State, numbers: NDArray[np.int32]) -> None:
        """`numbers` gives each exported device its present number."""
        self.samples, self.read_at, self.judged_at = state["counts"].tolist()
        self.latest[numbers], self._heard_at[numbers], self._earliest_since_judged[numbers] = state["devices"]
