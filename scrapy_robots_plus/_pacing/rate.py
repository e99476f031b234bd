"""Finding the rate that a host accepts, from nothing but its refusals.

A *cycle* runs from one recovery to the next, and shows a rate that the host has carried. The crawl
goes on just under that rate. It then speeds up: slowly at first, and the more slowly the more
pages the last refusal cost.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

# These were tuned on the limiters of `python -m benchmarks.limits`.
_MARGIN = 0.975
_LONG_CYCLE = 38.0
_FIRST_GUESS_SECONDS = 2.7
_MIN_FIRST_RATE = 5.0
_SHARE_OF_CEILING = 0.45
_CLIMB = 0.8
_PAST_BURST = 1.4
_CREEP = 0.037
_CURVE = 2.4
_MIN_STAY = 32.0
_MAX_STAY = 120.0
_STAY_PER_LOST_PAGE = 7.2
_FIRST_PAUSE = 0.28
_PAUSE_IN_GAPS = 1.4
_PAUSE_GROWTH = 0.36
_SHARE_OF_LAST_PAUSE = 0.37
_CUT = 0.88
_DEEP_CUT = 0.65
_DEEPEST_CUT = 0.35
_SOON = 8.0
_SHARED_STAY = 50.0

_MIN_RATE = 1 / 120
_MAX_RATE = 1000.0
"""Past this, the limit is taken to be gone."""
_MAX_STEP = 0.2
_SHORT_CYCLES = 6
_FEW_PROBES = 3
_IDLE_SECONDS = 5.0
_NEAR = 2.0
ENGINE_SECONDS = 0.01
"""How late the way through the engine can make a request."""


class _Cycle(NamedTuple):
    pages: float
    seconds: float
    """With the pause."""
    rate: float
    """When it was refused."""


class RateFinder:
    def __init__(self, starts: Iterable[float] = ()) -> None:
        self.rate = 0.0
        """Requests a second, or 0 for no limit."""
        self._successes: deque[tuple[float, float]] = deque(maxlen=2000)
        """The busy time and the count of pages, at each success of this cycle."""
        self._last_start = self._refused_at = math.nan
        self._first: _Cycle | None = None
        """The burst that the host allowed before it first refused."""
        self._short: list[_Cycle] = []
        """The latest cycles, as long as each was too short to show a rate by itself."""
        self._ceiling = math.inf
        self._stay = _MIN_STAY
        """For about how many pages to stay near the rate."""
        self.last_pause = self._pages = self._refused_rate = 0.0
        self.last_gap = 0.0
        """Between the latest two successes."""
        self.has_bound = False
        """Whether the rate has held the crawl back. Its own settings may be slower still."""
        self._probes = 0
        self._has_company = False
        """Other crawls have had a part in this cycle, so our own counts do not show its rate."""
        for start in sorted(starts):
            self.served(start, 1)

    @property
    def gap(self) -> float:
        return 1 / self.rate if self.rate else 0.0

    def adopt(self, rate: float, *, was_refused: bool) -> None:
        """Take a rate that another worker or an earlier run has found."""
        is_first_guess = was_refused and not self.rate
        if rate < (self.rate or math.inf) and not is_first_guess:
            self._short = [*self._short, _Cycle(0, 0, self.rate)] if self._is_short() else []
            self._pages, self._ceiling, self._stay = 0, rate, _SHARED_STAY
        self.rate, self._has_company = rate, True

    def turns_until(self, sent_at: float) -> float:
        """When other crawls have had turns: how many the rate has allowed since our last."""
        self._has_company = True
        return max(self._busy_time_until(sent_at) * self.rate, 1.0)

    def served(self, sent_at: float, pages: float) -> None:
        seconds, total = self._successes[-1] if self._successes else (0.0, 0.0)
        self.last_gap = self._busy_time_until(sent_at)
        self._successes.append((seconds + self.last_gap, total + pages))
        if not sent_at < self._last_start:
            self._last_start = sent_at
        self._pages += pages if self.rate else 0
        # A success says nothing of a rate that the crawl has come nowhere near.
        if self.rate and self.last_gap <= _NEAR * self.gap * pages + ENGINE_SECONDS:
            self.has_bound |= self.last_gap > 0
            self.rate *= (1 + self._step()) ** pages
            if self.rate > _MAX_RATE and self._pages > _LONG_CYCLE:
                self.rate, self._first, self._ceiling = 0.0, None, math.inf

    def refused(self, sent_at: float) -> None:
        self._refused_at, self._refused_rate = sent_at, self.rate
        self._probes = 0

    def pause(self, elapsed: float) -> float:
        """How long to pause, `elapsed` seconds after the first refusal."""
        self._probes += 1
        shortest = self.gap * _PAUSE_IN_GAPS or _FIRST_PAUSE
        if not elapsed:
            return shortest
        # A short pause was not enough, so this is likely a ban or a window like the last one.
        expected = self.last_pause * _SHARE_OF_LAST_PAUSE - elapsed
        growth = _PAUSE_GROWTH / 2 if elapsed < self.last_pause else _PAUSE_GROWTH
        return max(shortest, expected, elapsed * growth)

    def recovered(self, sent_at: float) -> None:
        pause = max(sent_at - self._refused_at, 0.001)
        began, before = self._successes[0] if self._successes else (0.0, 1.0)
        last, total = self._successes[-1] if self._successes else (0.0, 0.0)
        end = last + self._busy_time_until(self._refused_at)
        cycle = _Cycle(total - before + 1, end - began + pause, self.rate)
        if self._has_company and self.rate:
            self._cut(cycle.pages, pause)
        elif not self.rate:
            # A long pause may be a ban or an accident, so it is not yet taken for a low rate.
            self._first = cycle._replace(seconds=end - began)
            guess = cycle.pages / (end - began + min(pause, _FIRST_GUESS_SECONDS))
            self.rate, self._stay = max(guess, _MIN_FIRST_RATE), _MIN_STAY
        elif cycle.pages:
            self._settle(cycle, self._rate_beyond_burst(), pause)
        self.last_pause, self._pages, self._last_start = pause, 0, math.nan
        self._successes.clear()
        self._has_company = False

    def _cut(self, pages: float, pause: float) -> None:
        """Workers that were refused together each cut the rate that they were refused at."""
        if not self._refused_rate or self._is_noise(_Cycle(0, 0, self.rate), self._is_short()):
            return
        rate = self._refused_rate * _CUT
        if self._pages <= _SOON:
            # In a short cycle, the other workers may have had all the pages.
            least = self._refused_rate * _DEEPEST_CUT if pause <= _FIRST_GUESS_SECONDS else 0.0
            rate = min(self._refused_rate * _DEEP_CUT, max((pages + 2) / pause, least))
        self.rate = max(min(self.rate, rate), _MIN_RATE)
        self._ceiling, self._stay = self.rate, _SHARED_STAY

    def _is_short(self) -> bool:
        return self._pages < _LONG_CYCLE

    def _is_noise(self, cycle: _Cycle, is_short: bool) -> bool:
        """If slowing down again and again has not helped, the refusals may have nothing to do
        with the rate, which then goes back up.
        """
        self._short = [*self._short, cycle] if is_short else []
        if self._probes > _FEW_PROBES:  # only a real limit refuses that many in a row
            self._short = self._short[-1:]
        if len(self._short) < _SHORT_CYCLES:
            return False
        self.rate = self._ceiling = min(2 * max(each.rate for each in self._short), _MAX_RATE)
        self._short = []
        return True

    def _settle(self, cycle: _Cycle, beyond_burst: float, pause: float) -> None:
        if self._is_noise(cycle, cycle.pages < _LONG_CYCLE):
            return
        cycles = [each for each in self._short if each.pages] or [cycle]
        mean = sum(each.pages for each in cycles) / sum(each.seconds for each in cycles)
        carried = min(max(mean, beyond_burst), cycle.rate)
        self.rate = max(carried * _MARGIN, _MIN_RATE)
        # A cycle that was little more than a burst may have shown far less than the limit.
        self._ceiling = carried if beyond_burst else cycle.rate
        lost = min(carried * cycle.seconds - cycle.pages, carried * pause)
        stay = min(max(2 * cycle.pages, _MIN_STAY), _MAX_STAY)
        self._stay = stay + max(lost - 1, 0) * _STAY_PER_LOST_PAGE

    def _rate_beyond_burst(self) -> float:
        """The least refill that a token bucket needs to take what this cycle sent. Under a ban,
        or after a climb, the cycle's mean is far below that.
        """
        burst, (end, total) = self._burst(), self._successes[-1]
        return max(
            (
                (total - before + 1 - burst) / (end - at)
                for at, before in self._successes
                if total - before + 1 >= _PAST_BURST * burst + 2 and end > at
            ),
            default=0.0,
        )

    def _burst(self) -> float:
        if not self._first:  # the rate was found by another crawl
            return _LONG_CYCLE
        refill = min(self.rate * self._first.seconds, self._first.pages / 3)
        return max(self._first.pages - refill, 1.0)

    def _step(self) -> float:
        """By how much one success raises the rate."""
        if self.rate < self._ceiling * _SHARE_OF_CEILING:
            # A burst hides the limit, so the larger it is, the slower the climb must be.
            return _CLIMB / min(self._burst(), _MAX_STAY)
        progress = self._pages / self._stay
        return min(_CREEP * (1 + _CURVE * progress**3) / self._stay, _MAX_STEP)

    def _busy_time_until(self, moment: float) -> float:
        """Time in which the crawl had nothing to send must not pass for a slow rate."""
        if math.isnan(self._last_start):
            return 0.0
        return min(max(moment - self._last_start, 0.0), max(3 * self.gap, _IDLE_SECONDS))
