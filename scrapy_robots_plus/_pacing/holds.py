"""The times until which hosts, their parts and routes have told us to keep off."""

import heapq
import math

from .._time.clock import Clock

_SAME_HOLD = 0.1
"""Seconds. One that comes back from the store is that much longer at most, and keeps its cause."""


class Holds:
    """Keys are those of limits."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._holds: dict[str, tuple[float, str]] = {}
        self._ends: list[tuple[float, str]] = []

    def add(self, key: str, seconds: float, cause: str) -> None:
        """A longer hold stands."""
        now = self._clock.now()
        while self._ends and self._ends[0][0] < now:
            if self.left(ended := heapq.heappop(self._ends)[1]) <= 0:
                self._holds.pop(ended, None)
        if (longer := seconds - self.left(key)) > 0:
            cause = self.cause(key) if longer < _SAME_HOLD else cause
            self._holds[key] = now + seconds, cause
            heapq.heappush(self._ends, (now + seconds, key))

    def left(self, key: str) -> float:
        hold = self._holds.get(key)
        return hold[0] - self._clock.now() if hold else -math.inf

    def cause(self, key: str) -> str:
        return self._holds[key][1]
