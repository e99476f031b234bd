"""How often a page must be refused by an open host before it is taken to be broken. It is pure.

If a healthy page is refused with the chance `share`, then after so many tries:

    odds that it is healthy = served pages / doubtful pages * share ** tries
"""

import math
from itertools import pairwise

from .answer import is_turned_away
from .blame import Blame
from .findings import Findings
from .history import LIKELY
from .noise import MAX_NOISE

MAX_TRIES = 12
_TRIES_FOR_CHANCE = 6
"""The most where no limit is known. If a fifth is refused, that loses one page in 15,000."""
_UNLIKELY, _UNLIKELY_BEHIND_LIMIT = 1e-3, 5e-5
"""Those odds, for a page to be given up. Behind a limit, our own speed may have refused it."""
_RISK = 0.004
"""The same for all the doubtful pages behind a limit together."""
_MAY_BE_LIMIT = 0.1
"""Such a share for one member alone."""
_MOMENT = 0.5
"""Seconds."""
_EXTRA_EFFORT = 0.6
"""Where no limit is known, those tries add at most this part to plain Scrapy's requests."""
_FEW_PAGES = 15
"""They do not show yet whether a host refuses some by chance."""
_SHORT_CRAWL = 30
"""Pages. A shorter crawl can afford as many tries."""


def tries_needed(
    state: Findings, kind: str, member: str, strikes: list[float], scrapys: int, *, is_alone: bool
) -> int:
    """A page that `is_alone` may be a link of a chain, with the rest of the crawl behind it."""
    blame, served = state.blame(kind), state.served
    is_rare = 10 * blame.doubtful < served  # so that more tries cost next to nothing
    # With no control no test may come, and a POST that has failed may have had an effect.
    is_blamed = blame.is_firm or (blame and blame.has_recovered and not is_rare)
    is_untested = not is_blamed and (not state.needs_stand_in or is_turned_away(kind))
    most = MAX_TRIES * (1 + blame.has_limited)
    if (blame.meets_healthy and is_untested) or state.may_refuse_healthy(kind):
        return max(most, scrapys)
    # Behind a limit, tries that come close together meet the same bad moment.
    bunched = sum(later - earlier < _MOMENT for earlier, later in pairwise(strikes)) // 2
    if blame.meets_healthy and (own := state.outliers_of(kind).share(member)) > _MAY_BE_LIMIT:
        return max(min(_to_be_sure(blame, served, own, True) + bunched, most), scrapys)
    if min(strikes, default=math.inf) in state.sections and blame and not blame.is_in_doubt:
        return max(scrapys, 2)
    if blame.has_limited and blame:  # the share has changed with our speed
        tries = _to_be_sure(
            blame, served, state.search.noise.history.share(kind, strikes or [math.inf]), True
        )
        return max(min(tries + bunched, most), scrapys, 3)
    is_limited = state.search.is_confirmed or state.search.noise.kind(kind).support >= LIKELY
    is_limited |= any(each.has_limited for each in state.blames.values())
    is_limited |= state.search.is_limited and blame.is_in_doubt and not state.needs_stand_in
    share = blame.share(served)
    tries = max(_to_be_sure(blame, served, share, is_limited), blame.most + 2)
    if is_limited or share * (1 - (blame.recovered + 1) ** -0.5) > MAX_NOISE:
        tries = MAX_TRIES if blame.is_in_doubt else tries
    elif not is_alone:
        for_each = scrapys + (served + _SHORT_CRAWL) / max(blame.doubtful, 1)
        tries = min(tries, int(scrapys + _EXTRA_EFFORT * for_each), _TRIES_FOR_CHANCE)
    if is_alone and 0 < served < _FEW_PAGES:
        tries = max(tries, min(2 * scrapys + 1, _TRIES_FOR_CHANCE))
    return max(min(tries, MAX_TRIES), scrapys, 2 + is_rare)


def _to_be_sure(blame: Blame, served: int, share: float, is_limited: bool) -> int:
    doubtful = max(blame.doubtful, 0) + 1
    unlikely = min(_RISK / doubtful, _UNLIKELY_BEHIND_LIMIT) if is_limited else _UNLIKELY
    return math.ceil(math.log(unlikely * doubtful / (served + 1), share)) if share else 0
