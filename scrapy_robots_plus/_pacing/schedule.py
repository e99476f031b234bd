"""What a host's robots.txt has asked for: its delay and its hours."""

import math

from .._robotstxt.pace import Pace
from .._time.clock import Clock


class Schedule:
    """Each cause of waiting has a time of its own, so that they overlap and never add up."""

    __slots__ = ("_clock", "_paces", "answered_at", "is_announced", "resumes_at")

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._paces: dict[tuple[str, Pace], float] = {}
        self.is_announced = False
        self.answered_at = -math.inf
        """A delay counts from here."""
        self.resumes_at = -math.inf
        """The end of a delay that an earlier run of the job began."""

    def learn(self, origin: str, version: float, pace: Pace) -> None:
        """Note what one of the host's files asks of one agent. A newer file replaces the old."""
        if self._paces.get((origin, pace)) != version:
            self._paces = {
                key: seen
                for key, seen in self._paces.items()
                if key[0] != origin or seen == version
            }
            self._paces[origin, pace] = version

    def delay(self) -> float:
        """What the site asks for between the end of one request and the start of the next."""
        if not self._paces:
            return 0.0
        wall = self._clock.wall()
        return max(pace.delay(wall) for _, pace in self._paces)

    def opens_in(self) -> float:
        """Seconds until a `Visit-time` window opens."""
        if not self._paces:
            return 0.0
        wall = self._clock.wall()
        return max(pace.opens_in(wall) for _, pace in self._paces)

    def closed_for(self) -> float:
        """Seconds until any request may go, whoever has the turn."""
        return max(self.opens_in(), self.resumes_at - self._clock.now())

    def rests_for(self) -> float:
        """Seconds left of the delay that this crawl's last request began."""
        return self.answered_at + self.delay() - self._clock.now()

    def wait(self) -> float:
        """Seconds until the next turn."""
        return max(self.closed_for(), self.rests_for())
