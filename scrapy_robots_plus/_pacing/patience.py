"""How long requests wait for a limit that refuses everything, and what becomes of them then."""

import math

from scrapy import Request

from .._answers.outage import MAX_PAUSE, media_patience, patience
from .._answers.refusals import has_not_connected
from .._requests.keys import part_in
from .._requests.kinds import is_media
from .._settings.config import Config
from .findings import Phase
from .limit import Limit

_BLOCK_PATIENCE = 75.0
"""Seconds. It outlasts a block for the rest of a minute."""
_MIN_PAUSE = 1.0
_QUIET_SECONDS, _PROBES_BEFORE_QUIET = 15.0, 15


def patience_of(
    limit: Limit, config: Config, at_stake: int, *, is_block: bool, is_awaited: bool
) -> float:
    """With a control, the host is known to be closed. Without one, it may be only the pages.

    `is_awaited` says that a request which was sent earlier has not been answered yet.
    """
    state = limit.state
    if is_block:
        may_serve = state.has_answered or is_awaited  # a 403 comes sooner than a page
        may_end = may_serve and not state.ends_logins
        return min(config.patience, _BLOCK_PATIENCE if may_end else config.patience_for_one)
    # A few pages that have failed among many good ones are not at stake.
    broken = state.blame(state.kind).doubtful - state.newly_refused
    if state.spares_healthy_pages(state.kind) and 0 < broken < state.served / 2:
        at_stake = max(at_stake - broken, min(at_stake, state.newly_refused))
    # One request may be the next link of a chain, if there has been a page before it.
    is_closed = limit.control or (state.served and has_not_connected(limit.error))
    worth = math.inf if is_closed else at_stake + bool(state.served)
    return patience(config, limit.error, worth, state.excused)


def max_pause_of(limit: Limit, config: Config, at_stake: int, *, is_handled: bool) -> float:
    """With no control only pages can show that the host is up, so many of them get a try.

    A limit that counts what it refuses would then never open. So each minute begins with a quiet
    time, which is the same for all the hosts that may share such a limit.
    """
    if limit.control or limit.state.served or part_in(limit.key):
        return MAX_PAUSE
    each = 0.0 if is_handled else config.patience / (4 * max(at_stake, 1))
    if limit.state.failed_probes > _PROBES_BEFORE_QUIET and not is_handled:
        each = max(each, _QUIET_SECONDS - limit.now() % 60)
    return min(max(each, _MIN_PAUSE), MAX_PAUSE)


def has_given_up(limit: Limit, config: Config, request: Request | None, in_place: int) -> bool:
    """`in_place` counts the direct downloads that wait."""
    state = limit.state
    if not state.is_closed:
        return False
    if state.phase is Phase.DOWN:
        return limit.now() < state.next_at
    if not (request and is_media(request)):
        return False
    closed_for = state.paused_at - state.patient_from - state.excused
    # If nothing has been served, they then get the tries that they would in plain Scrapy.
    files = (in_place, limit.media_lost) if state.served else (0, 0)
    return closed_for > media_patience(config, *files, has_served=bool(state.served))
