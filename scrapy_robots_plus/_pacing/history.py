"""How often healthy pages were refused at each speed. It is pure.

Only controls, and pages that are served in the end, count. So broken pages have no part in it, and
a refusal is entered late, in the period in which it was sent. Where a crawl has no controls or no
retries, broken pages count as chance until they are found out. Two accounts of it are weighed:

    chance:   P(refusal) = noise                          at any speed
    a limit:  P(refusal) = noise + (1 - noise) * excess   from some speed on, and below it as chance

*Heavy* noise, as from a dead backend or from broken POSTs, looks like a limit below every speed
tried. But a limit serves at its full rate while it refuses many, and refuses none below that rate.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from statistics import fmean, geometric_mean
from typing import NamedTuple

POSSIBLE, LIKELY, SURE = 2, 4, 6
"""Log odds: about 7, 55 and 400 to 1. A closure adds the second to those for a limit."""
CALM = 0.8
"""The part of a carried rate at which a limit surely refuses nothing."""
_NOISES = 0.001, 0.01, 0.03, 0.07, 0.13, 0.2, 0.27
_EXCESSES = 0.03, 0.1, 0.25, 0.5, 0.85
"""The values that are weighed, each as likely as the next."""
_HEAVY_NOISES, _USUAL_NOISE = (0.35, 0.45, 0.55, 0.67), 0.22
"""These are weighed against each other, and the first only join the rest once they have won."""
_FEWEST_HEAVY = 5
"""Refusals. One or two unlucky pages can have fewer."""
_PRIOR = 12
"""Answers, half of them refusals. The few that show heavy noise overstate it."""
_PERIOD = 16
"""Served requests. A refusal in the last two periods is recent."""
_MAX_PERIODS = 32
"""Older ones become one, and are no longer weighed."""
_ONE_BAD_MOMENT = 5.0
"""The most log odds from a few refusals in one period, which a brief outage can cause too."""
_SPEED = attrgetter("speed")


class Tally(NamedTuple):
    refusals: int = 0
    passed: int = 0


class Fit(NamedTuple):
    log_odds: float
    """For a limit, against chance."""
    calm: Tally
    """Of the speeds at which only chance seems to refuse."""
    surely_calm: Tally = Tally()
    """The slowest third at most. A mild excess may hide at the faster ones."""
    too_fast: float = math.inf
    """The least speed at which more are refused."""


@dataclass
class Period:
    start: float = -math.inf
    speed: float = 0.0
    """0 if it is not weighed, as before the first refusal: a burst passes at any speed."""
    served: int = 0
    refusals: dict[str, int] = field(default_factory=dict)
    broken: dict[str, int] = field(default_factory=dict)
    """The refusals that were put down to their pages. They have passed any other kind's limit."""
    closures: int = 0
    probes: int = 0
    """Served after a rest. The host has carried them, but not at this speed."""

    def failed(self, kind: str) -> int:
        """Heavy noise can pass for a closure, of which three controls are the least."""
        return self.refusals.get(kind, 0) + 3 * self.closures

    def passed(self, kind: str) -> int:
        return self.served + sum(count for its, count in self.broken.items() if its != kind)


@dataclass
class History:
    periods: list[Period] = field(default_factory=lambda: [Period()])

    @property
    def served(self) -> int:
        return sum(each.served for each in self.periods)

    def is_recent(self, moment: float) -> bool:
        return moment >= self.periods[-2:][0].start

    def goes_at(self, speed: float, now: float) -> bool:
        """True if that begins a period."""
        periods, last = self.periods, self.periods[-1]
        is_same = math.isclose(speed, last.speed, rel_tol=0.02)
        if is_same and last.served < _PERIOD:
            return False
        periods.append(Period(max(now, last.start), last.speed if is_same else speed))
        if len(periods) > 3 and periods[-4].speed == periods[-3].speed:
            self._join(-4)
        elif len(periods) > _MAX_PERIODS:
            self._join(0)
        return True

    def was_served(self, sent_at: float, *, is_probe: bool = False) -> None:
        if is_probe:
            self._at(sent_at).probes += 1
        else:
            self._at(sent_at).served += 1

    def was_refused(self, kind: str, sent_at: float, *, is_broken: bool = False) -> None:
        counts = self._at(sent_at).broken if is_broken else self._at(sent_at).refusals
        counts[kind] = counts.get(kind, 0) + 1

    def was_closed(self) -> None:
        self.periods[-1].closures += 1

    def take_back(self, kind: str, since: float) -> None:
        for period in self.periods[self.periods.index(self._at(since)) :]:
            period.refusals.pop(kind, None)

    def share(self, kind: str, times: Sequence[float]) -> float:
        """The mean chance that a healthy page is refused at each of those times."""
        return geometric_mean(self._share(kind, self._at(each)) for each in times)

    def carried(self, kind: str, now: float) -> float:
        """The most that have passed in a second while a quarter or more were refused."""
        ends = [*(each.start for each in self.periods[1:]), now]
        rates = (
            (each.passed(kind) + each.probes - 1) / max(end - each.start, 0.001)
            for each, end in zip(self.periods, ends, strict=True)
            if 3 * each.failed(kind) >= each.passed(kind)
        )
        return max(rates, default=0.0)

    def is_noise_heavy(self, kind: str, now: float) -> bool:
        return self.heavy_noise(kind, self.carried(kind, now)) > 0

    def heavy_noise(self, kind: str, carried: float) -> float:
        """The share that is refused below the rate `carried`, or 0 if that may be the usual."""
        slow = [each for each in self.periods if 0 < each.speed < carried]
        refusals, passed = sum(x.failed(kind) for x in slow), sum(x.passed(kind) for x in slow)
        if_heavy = _mean(_log_chance(noise, refusals, passed) for noise in _HEAVY_NOISES)
        is_possible = if_heavy - _log_chance(_USUAL_NOISE, refusals, passed) >= POSSIBLE
        if not is_possible or refusals < _FEWEST_HEAVY:
            return 0.0
        if refusals > 4 * (passed + sum(each.probes for each in slow)):
            return 0.0  # the host is more likely closed, or its limit has been lowered
        return min((refusals + _PRIOR / 2) / (refusals + passed + _PRIOR), max(_HEAVY_NOISES))

    def fit(self, kind: str, *, is_heavy: bool = False) -> Fit:
        noises = _NOISES + _HEAVY_NOISES * is_heavy
        speeds, slower = [], [Tally()]
        weighed = sorted(filter(_SPEED, self.periods), key=_SPEED)
        for speed, periods in groupby(weighed, _SPEED):
            refusals, passed = slower[-1]
            for each in periods:
                refusals, passed = refusals + each.refusals.get(kind, 0), passed + each.passed(kind)
            speeds.append(speed)
            slower.append(Tally(refusals, passed))
        all_refusals, all_passed = whole = slower.pop()
        if not all_refusals:
            return Fit(0.0, Tally(0, self.served))
        by_chance = _mean(_log_chance(noise, all_refusals, all_passed) for noise in noises)
        by_limit = [
            _mean(
                _log_chance(noise, refusals, passed)
                + _log_chance(noise + (1 - noise) * x, all_refusals - refusals, all_passed - passed)
                for noise in noises
                for x in _EXCESSES
            )
            for refusals, passed in slower
        ]

        def well_below(speed: float) -> Tally:
            return slower[bisect_left(speeds, CALM * speed)]

        slowest = max(each for each in slower if 3 * each.passed <= all_passed)
        if (log_odds := _mean(by_limit) - by_chance) < 1:
            return Fit(log_odds, whole, min(slowest, well_below(speeds[-1])))
        if sum(kind in each.refusals for each in weighed) == 1 and all_refusals <= _PERIOD / 2:
            log_odds = min(log_odds, _ONE_BAD_MOMENT)
        at = by_limit.index(max(by_limit))
        surely_calm = min(slowest, well_below(speeds[max(at - 1, 0)]))
        return Fit(log_odds, well_below(speeds[at]), surely_calm, speeds[at])

    def _at(self, moment: float) -> Period:
        return self.periods[bisect_right(self.periods, moment, key=attrgetter("start")) - 1]

    def _share(self, kind: str, period: Period) -> float:
        """Going faster brings no fewer refusals, so faster periods bound a short one."""
        faster = (x for x in self.periods if x.speed >= period.speed > 0 and x is not period)
        refusals, served, share = 1, 1, 1.0
        for each in (period, *sorted(faster, key=_SPEED)):
            refusals, served = refusals + each.refusals.get(kind, 0), served + each.served
            share = min(share, refusals / (refusals + served))
            if refusals + served > 4 * _PERIOD:
                break
        return share

    def _join(self, at: int) -> None:
        earlier, later = self.periods[at], self.periods.pop(at + 1)
        earlier.served += later.served
        earlier.closures += later.closures
        earlier.probes += later.probes
        earlier.refusals = dict(Counter(earlier.refusals) + Counter(later.refusals))
        earlier.broken = dict(Counter(earlier.broken) + Counter(later.broken))


def _log_chance(share: float, refusals: int, passed: int) -> float:
    return refusals * math.log(share) + passed * math.log1p(-share)


def _mean(logs: Iterable[float]) -> float:
    """Of numbers that are given, and returned, as their logarithms."""
    *_, top = logs = sorted(logs)
    return top + math.log(fmean([math.exp(each - top) for each in logs]))
