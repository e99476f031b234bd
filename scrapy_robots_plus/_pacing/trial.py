"""Going slowly for a while, to see whether our speed has any part in a kind of refusal."""

from typing import NamedTuple

from .noise import LIKELY, Kind
from .span import Span

CALM = 0.8
"""The part of a carried rate at which a limit surely refuses nothing."""
MOSTLY = 0.6
"""A host that serves a smaller share at a calm rate has too many faults to show a limit."""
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
        return kind.in_cycle > (
            pages / 8 + 1.5 if is_held_up else pages / 3 + (2 if kind.is_limits else 4.5)
        )

    def has_helped(self, kind: Kind, span: Span) -> bool:
        """Weighs the result into the kind's support."""
        is_firm = kind.is_limits and not (kind.has_chance or kind.has_hold)
        is_firm, support = is_firm and span.served > MOSTLY * span.pages, kind.support
        if span.served > 2 * self.success * span.pages:  # whatever noise is left
            kind.support = max(kind.support, 0)
            kind.add_support(LIKELY)
        else:
            # A little less than was expected is enough, since a trial ends on a whole page.
            kind.add_support(LIKELY * min(1.05 * span.served * self.share / _EXPECTED, 1))
            kind.add_support(-1.5 * kind.in_cycle)
        has_helped = kind.support >= LIKELY
        if is_firm:  # a host can have noise as well as a limit
            kind.support = support
        return has_helped
