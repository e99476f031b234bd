"""Going slowly for a while, to see whether our speed has any part in a kind of refusal."""

from typing import NamedTuple

from .noise import LIKELY, Kind
from .span import Span

CALM = 0.8
"""The part of a carried rate at which a limit surely refuses nothing."""
_EXPECTED = 3
"""A trial lasts until so many refusals would have come, if speed had no part in them."""
_MIN_PAGES, _MAX_PAGES = 20, 100
_MAX_LOST_SECONDS, _FEWEST_PAGES = 4, 6
"""A dear trial is cut short. Going fast again then shows a limit sooner."""


class Trial(NamedTuple):
    kind: str
    share: float
    """Its refusals for each served page, before the trial."""
    success: float
    """The share of requests that were served just before it."""
    carried: float
    earlier_rate: float
    earlier_width: int

    def length(self, kind: Kind, rate: float) -> float:
        pages = min(max(_EXPECTED / max(self.share, 0.001), _MIN_PAGES), _MAX_PAGES)
        pages = _MIN_PAGES if kind.in_cycle > 1 or kind.is_noisy else pages
        lost_for_each = max(1 / rate - 1 / self.earlier_rate, 0.001)
        return min(pages, max(_MAX_LOST_SECONDS / lost_for_each, _FEWEST_PAGES, 3 * kind.in_cycle))

    def is_too_fast(self, kind: Kind, pages: int, *, is_held_up: bool) -> bool:
        """More has been refused among so many pages than any noise would explain. Where holds take
        most of the time, fewer refusals are worth a cut.
        """
        by_chance = pages / 3 + (2 if kind.is_limits else 4.5)
        return kind.in_cycle > (pages / 8 + 1.5 if is_held_up else by_chance)

    def has_helped(self, kind: Kind, span: Span) -> bool:
        """Weighs the result into the kind's support."""
        if span.served > 2 * self.success * span.pages:  # whatever noise is left
            kind.support = max(kind.support, 0)
            kind.add_support(LIKELY)
        else:
            # A little less than was expected is enough, since a trial ends on a whole page.
            kind.add_support(LIKELY * min(1.05 * span.served * self.share / _EXPECTED, 1))
            kind.add_support(-1.5 * kind.in_cycle)
        return kind.support >= LIKELY
