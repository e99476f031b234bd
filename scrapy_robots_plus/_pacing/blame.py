"""What the pages that were refused in one way have shown. It is pure.

While the pages are *blamed*, such a refusal says nothing of our speed until its page is served.
"""

import math
from dataclasses import dataclass

_MAX_SCORE = 8
_MIN_RUN, _MAX_RUN = 4, 32
"""Refusals for each control. It doubles with each that is served."""
_ALIKE = 0.7
"""If retries are served this often, against first tries, the pages are not what is refused."""


@dataclass
class Blame:
    score: float = 0.0
    """Above zero, the pages are blamed."""
    run: int = 0
    """The refusals since the last control."""
    max_run: int = _MIN_RUN
    due_at: float = 0.0
    """When that run asked for a control."""
    streak: int = 0
    """The refusals since anything was served."""
    doubtful: int = 0
    """The pages that have not been served since."""
    recovered: int = 0
    """The refusals of pages that were served later."""
    controls: int = 0
    """Those that were served."""
    has_recovered: bool = False
    """Whether any has been, even after a closure."""
    meets_healthy: bool = False
    """The same, or a control has been refused."""
    most: int = 0
    """The most refusals that one page has had."""
    has_outlasted_rest: bool = False
    """Whether a page was refused after a longer rest than its control had needed."""
    has_limited: bool = False
    """Whether such refusals have ever slowed the crawl for good reason."""
    shortest_hold: float = math.inf
    longest_hold: float = 0.0

    def __bool__(self) -> bool:
        return self.score > 0

    @property
    def is_mixed(self) -> bool:
        """Healthy pages are refused in this way too."""
        return bool(self.recovered) or self.has_limited

    @property
    def is_firm(self) -> bool:
        return self.score >= _MAX_SCORE / 2

    @property
    def is_in_doubt(self) -> bool:
        return self.is_mixed and not self.is_firm

    @property
    def is_sure(self) -> bool:
        """One control may have passed by luck."""
        return self.max_run > 2 * _MIN_RUN and not self.is_mixed

    @property
    def is_control_due(self) -> bool:
        return self.run >= self.max_run

    def asked_for(self, hold: float) -> None:
        self.shortest_hold = min(self.shortest_hold, hold)
        self.longest_hold = max(self.longest_hold, hold)

    def always_asks_for(self, hold: float) -> bool:
        """A limit's `Retry-After` counts down, and a broken page's does not. A date is rounded."""
        return max(self.longest_hold, hold) - min(self.shortest_hold, hold) <= 1

    def control_passed(self) -> None:
        self.run, self.max_run = 0, min(2 * self.max_run, _MAX_RUN)
        self.controls += 1
        self.add(1)

    def refused_healthy(self, times: int = 1) -> None:
        self.add(-2 * times)

    def control_failed(self) -> None:
        self.refused_healthy()
        self.run, self.max_run = 0, 2 * _MIN_RUN if self else _MIN_RUN

    def host_was_at_fault(self, *, is_sure: bool) -> None:
        self.run, self.max_run = 0, _MIN_RUN
        self.add(-_MAX_SCORE if is_sure else -3)

    def add(self, score: float) -> None:
        self.score = min(max(self.score + score, 0.0), _MAX_SCORE)

    def retried(self, *, is_served: bool, success: float) -> None:
        """`success` is the share of first tries that are served."""
        if self or self.controls:
            self.add(_ALIKE * success - is_served)

    def share(self, served: int) -> float:
        """Of the tries of healthy pages."""
        return self.recovered / (self.recovered + served + self.controls + 10)
