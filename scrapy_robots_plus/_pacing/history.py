"""How often healthy pages were refused in one way, in each period of a crawl. It is pure.

A refusal says less against a page when the crawl was too fast than when it was calm. Only controls
and pages that are served in the end count, so broken pages have no part in it.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from .noise import SURE_EXCESS, excess_of

_PERIOD = 32
"""Served requests. With fewer, a calm period could not show that it is one."""
_MAX_PERIODS = 8


@dataclass
class History:
    starts: list[float] = field(default_factory=lambda: [-math.inf])
    refusals: list[int] = field(default_factory=lambda: [0])
    served: list[int] = field(default_factory=lambda: [0])

    @property
    def overload(self) -> float:
        """The share of the present period that was refused, if no chance explains it."""
        refusals, served = self.refusals[-1], self.served[-1]
        return refusals / (refusals + served + 1) * (excess_of(refusals, served) > SURE_EXCESS)

    def share(self, times: Sequence[float]) -> float:
        """The mean chance that a healthy page is refused at each of those times."""
        return geometric_mean(self._share(self._at(each)) for each in times)

    def was_served(self, sent_at: float) -> None:
        if self.served[-1] >= _PERIOD:
            self.begin_period(sent_at)
        self.served[self._at(sent_at)] += 1

    def was_refused(self, sent_at: float) -> None:
        self.refusals[self._at(sent_at)] += 1

    def begin_period(self, now: float) -> None:
        if now > self.starts[-1] and self.refusals[-1] + self.served[-1]:
            if len(self.starts) == _MAX_PERIODS:
                self._join_most_alike()
            self.starts.append(now)
            self.refusals.append(0)
            self.served.append(0)

    def _at(self, moment: float) -> int:
        return bisect_right(self.starts, moment) - 1

    def _share(self, at: int) -> float:
        """A short period is judged with the one before it."""
        periods = slice(max(at - (self.served[at] < _PERIOD), 0), at + 1)
        refusals = sum(self.refusals[periods]) + 1
        return refusals / (refusals + sum(self.served[periods]) + 1)

    def _join_most_alike(self) -> None:
        shares = [math.sqrt(self._share(at)) for at in range(len(self.starts))]
        at = min(range(1, len(shares)), key=lambda at: abs(shares[at] - shares[at - 1]))
        del self.starts[at]
        self.refusals[at - 1] += self.refusals.pop(at)
        self.served[at - 1] += self.served.pop(at)
