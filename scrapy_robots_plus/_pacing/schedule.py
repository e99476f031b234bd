"""The clock of a host, or of a group that the user has named: its delay and its hours."""

import math
from collections import Counter, OrderedDict
from typing import Protocol

from .._robotstxt.pace import Pace
from .._time.clock import Clock


class Contender(Protocol):
    def advance(self) -> None: ...

    def make_way(self) -> None: ...


class Schedule:
    """Each cause of waiting has a time of its own, so that they overlap and never add up."""

    def __init__(self, name: str, clock: Clock) -> None:
        self.name, self._clock = name, clock
        self._line: OrderedDict[Contender, None] = OrderedDict()
        """The lanes that want the next turn of the delay. Only the first asks the store for it."""
        self._files: dict[str, tuple[float, set[Pace]]] = {}
        """Each origin's version, and what it asks of our agents."""
        self._paces: Counter[Pace] = Counter()
        self.announced = 0.0
        """The longest delay that the log has named."""
        self.answered_at = -math.inf
        """A delay counts from here."""
        self.resumes_at = -math.inf
        """The end of a delay that an earlier run of the job began."""
        self.taken_until = -math.inf
        """By another crawl, as the store last told."""

    def learn(self, origin: str, version: float, pace: Pace) -> None:
        """Note what one of the host's files asks of one agent. A newer file replaces the old."""
        seen, paces = self._files.get(origin) or (version, set())
        if seen != version:
            self._paces -= Counter(paces)
            paces = set()
        if pace not in paces:
            self._files[origin] = version, {*paces, pace}
            self._paces[pace] += 1

    def delay(self) -> float:
        """What the site asks for between the end of one request and the start of the next."""
        if not self._paces:
            return 0.0
        wall = self._clock.wall()
        return max(pace.delay(wall) for pace in self._paces)

    def opens_in(self) -> float:
        """Seconds until a `Visit-time` window opens."""
        if not self._paces:
            return 0.0
        wall = self._clock.wall()
        return max(pace.opens_in(wall) for pace in self._paces)

    def closed_for(self) -> float:
        """Seconds until any request may go, whoever has the turn."""
        return max(self.opens_in(), self.resumes_at - self._clock.now())

    def rests_for(self) -> float:
        """Seconds left of the delay that this crawl's last request began."""
        return self.answered_at + self.delay() - self._clock.now()

    def wait(self) -> float:
        """Seconds until the next turn."""
        return max(self.closed_for(), self.rests_for(), self.taken_until - self._clock.now())

    def join_line(self, lane: Contender, *, is_urgent: bool) -> bool:
        """True if it is first. An urgent one comes second, and the first is asked to make way."""
        self._line[lane] = None
        if is_urgent and (first := next(iter(self._line))) is not lane:
            self._line.move_to_end(lane, last=False)
            self._line.move_to_end(first, last=False)
            first.make_way()
        return next(iter(self._line)) is lane

    def leave_line(self, lane: Contender) -> bool:
        """True if that makes another the first."""
        was_first = next(iter(self._line), None) is lane
        self._line.pop(lane, None)
        if has_next := was_first and bool(self._line):
            self._clock.call_later(0, next(iter(self._line)).advance)
        return has_next
