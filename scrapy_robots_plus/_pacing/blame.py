"""What the pages that were refused in one way have shown. It is pure.

While the pages are *blamed*, such a refusal says nothing of our speed until its page is served.
"""

import math
from dataclasses import dataclass

from .noise import MAX_NOISE

MAX_TRIES = 12
"""Of one page, while its host is open."""
_TRIES_FOR_CHANCE = 6
"""The same where no limit is known. If a fifth is refused, that loses one page in 15,000."""
_MAX_SCORE = 8
_MIN_RUN, _MAX_RUN = 4, 32
"""Refusals for each control. It doubles with each that is served."""
_ALIKE = 0.7
"""If retries are served this often, against first tries, the pages are not what is refused."""
_UNLIKELY, _UNLIKELY_BEHIND_LIMIT = 1e-3, 5e-6
"""A page is tried until the odds that it is healthy are below this. Behind a limit, it may have
been refused for our own speed.
"""
_EXTRA_EFFORT = 0.6
"""Where no limit is known, those tries add at most this part to plain Scrapy's requests."""
_FEW_PAGES = 15
"""They do not show yet whether a host refuses some by chance."""
_SHORT_CRAWL = 30
"""Pages. A shorter crawl can afford as many tries."""


@dataclass
class Blame:
    score: float = 0.0
    """Above zero, the pages are blamed."""
    run: int = 0
    """The refusals since the last control."""
    max_run: int = _MIN_RUN
    in_cycle: int = 0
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
    was_blamed: bool = False
    has_outlasted_rest: bool = False
    """Whether a page was refused after a longer rest than its control had needed."""
    has_limited: bool = False
    """Whether such refusals have ever slowed the crawl for good reason."""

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
    def has_passed_control(self) -> bool:
        """Since the host was last closed."""
        return self.max_run > _MIN_RUN

    @property
    def is_sure(self) -> bool:
        """One control may have passed by luck."""
        return self.max_run > 2 * _MIN_RUN and not self.is_mixed

    @property
    def is_control_due(self) -> bool:
        return self.run >= self.max_run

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
        if self or self.has_passed_control:
            self.add(_ALIKE * success - is_served)

    def share(self, served: int) -> float:
        """Of the tries of healthy pages."""
        return self.recovered / (self.recovered + served + self.controls + 10)

    def tries_needed(self, scrapys: int, served: int, *, is_limited: bool, is_alone: bool) -> int:
        """How often a page must be refused by an open host before it is taken to be broken.

        One that `is_alone` may be a link of a chain, with the rest of the crawl behind it.
        """
        share, odds = self.share(served), (served + 1) / (max(self.doubtful, 0) + 1)
        unlikely = _UNLIKELY_BEHIND_LIMIT if is_limited else _UNLIKELY
        tries = math.log(unlikely / odds, share) if share else 0.0
        tries = max(math.ceil(tries), self.most + 2)
        if is_limited or share * (1 - (self.recovered + 1) ** -0.5) > MAX_NOISE:
            tries = MAX_TRIES if self.is_in_doubt else tries
        elif not is_alone:
            for_each = scrapys + (served + _SHORT_CRAWL) / max(self.doubtful, 1)
            tries = min(tries, scrapys + _EXTRA_EFFORT * for_each, _TRIES_FOR_CHANCE)
        if is_alone and 0 < served < _FEW_PAGES:
            tries = max(tries, min(2 * scrapys + 1, _TRIES_FOR_CHANCE))
        is_rare = 10 * self.doubtful < served  # so that a third try costs next to nothing
        return max(min(int(tries), MAX_TRIES), scrapys, 2 + is_rare)
