"""Whether a refused page is asked for again, or its refusal goes to the spider.

A page is broken once it has had the tries that Scrapy gives it, spread over some seconds, and its
host is shown to have been open at each of them.
"""

import math
from collections import Counter
from collections.abc import Callable
from random import Random

from scrapy import Request
from twisted.internet.defer import Deferred

from .._answers.errors import Stopped
from .._answers.outage import doubled
from .._answers.refusals import TOO_FAST
from .._answers.retries import Retries
from .._reporting.reporter import Reporter
from .._requests.gateways import target_url
from .._requests.kinds import is_media
from .answer import is_turned_away
from .controller import Controller
from .feedback import Attempt, Refusal
from .findings import Phase
from .lane import PacingServices
from .limit import POLL_SECONDS, Limit
from .places import folder_of, pattern_of
from .scopes import Scopes
from .strikes import Strikes, put_first, put_last
from .tries import MAX_TRIES, tries_needed

_SPREAD_SECONDS = 2.0
"""The least between a page's first refusal and its last try."""
_JOINING_SECONDS = 6.0
"""The same while its host's neighbours are refused too. It takes a while to see a shared limit."""
_PAST_BAN_SECONDS = 10.5
"""The same where no control can tell a short ban from broken pages."""
_MAX_WAIT_FOR_PAGE = 15.0
"""For another page to show that the host is open. Then a control does."""
_CHEAP_RESET = 15.0
"""Seconds. A longer wait for a quota is too dear to repeat for a page that may always state one."""
_MAX_PATTERNS = 100
"""Of URLs that get a try before a host is given up."""
_MAX_RETESTS = 3
"""Of one page. Its further tries come after the other pages."""
_MAX_REFUSALS = 100
"""Of one page, whatever the cause."""


class Verdicts:
    def __init__(
        self,
        services: PacingServices,
        scopes: Scopes,
        retries: Retries,
        reporter: Reporter,
        at_stake: Callable[[str], int],
        send_control: Callable[[Limit, str], None],
    ) -> None:
        self._config, self._waits, self._store = services.config, services.waits, services.store
        self._scopes, self._retries, self._reporter = scopes, retries, reporter
        self._at_stake, self._send_control = at_stake, send_control
        self._can_keep = services.scheduler.can_keep
        self._kept_back: Counter[str] = Counter()
        self.next_try_at = -math.inf
        """The latest of the requests that rest between two tries, unless their host is down."""

    async def goes_again(self, request: Request, attempt: Attempt, held: float) -> bool:
        """`held` is the seconds for which its whole host is held."""
        refusal, hold = attempt.refusal, min(Strikes.of(request).hold, held)
        assert refusal
        self._retries.let_redirect(request)
        if not self._retries.may_retry(request, refusal.cause):
            Strikes.take(request)  # a callback may pass its meta on
            return False
        self._kept_back[attempt.host] += 1
        try:
            goes_again = await self._decide(request, attempt, hold)
        except Stopped:
            goes_again = True  # which a job keeps for its next run
        finally:
            self._kept_back[attempt.host] -= 1
            if not self._kept_back[attempt.host]:
                del self._kept_back[attempt.host]
        if not goes_again:
            Strikes.take(request)  # an errback may yield the request afresh
            if refusal.status in TOO_FAST and request.meta.get("redirect_reasons"):
                self._reporter.redirected_to_refusal(attempt.host, request, refusal.status)
        elif Strikes.of(request).tries >= self._retries.tries(request, refusal.cause):
            self._reporter.refunded()
        if self._retries.is_by_scrapy(refusal.cause):
            (self._retries.allow_one_more if goes_again else self._retries.allow_no_more)(request)
        return goes_again

    async def _decide(self, request: Request, attempt: Attempt, hold: float) -> bool:
        refusal, strikes = attempt.refusal, Strikes.of(request)
        assert refusal
        place, status, kind = refusal.place, refusal.status, refusal.kind
        if strikes.tries >= _MAX_REFUSALS:
            return False
        if self._scopes.takes_next_proxy(status, is_route=refusal.is_routes):
            return True
        if hold > self._config.max_hold and self._can_keep(request):  # this run can test nothing
            put_last(request, hold)
            return True
        limit = self._limit_of(refusal)
        if attempt.is_tested and limit.state.phase is Phase.CHECKING:
            await self._until_host_is_known(refusal, attempt.sent_at)
            limit = self._limit_of(refusal)
            # While it is still CHECKING, the probe is to be another page.
            attempt.is_tested = limit.state.phase not in (Phase.OPEN, Phase.CHECKING)
        may_be_banned = self._may_be_banned(limit, refusal)
        spread = _past_ban(request) if may_be_banned else _SPREAD_SECONDS
        has_outlasted_ban = attempt.sent_at - strikes.own[0][0] >= 0.95 * spread
        if may_be_banned and has_outlasted_ban and not attempt.is_tested:
            # A page that went with it may yet be served, here or to another worker.
            await self._spread(limit.state, attempt.sent_at)
            limit.refresh()
            await self._next_change(limit)
            limit = self._limit_of(refusal)
        state = limit.state
        if attempt.is_tested and state.phase is Phase.RETRYING:
            put_first(request)
            return True
        if state.phase is Phase.DOWN and state.is_block:
            if state.served:
                self._reporter.blocked(limit.key, state.error, True)
            return False
        if state.phase is Phase.DOWN:
            is_only = bool(status) and state.refuses_one_page and not self._can_keep(request)
            may_be_broken = not limit.control and (is_only or _has_failed_alone(strikes, state))
            if may_be_broken or not self._config.enforce:
                return strikes.tries < self._retries.tries(request, refusal.cause)
        standing = strikes.standing(state, kind)
        needed = self._tries_needed(request, state, refusal, standing)
        if len(standing) < needed:
            await self._time_next_try(request, attempt, state, standing, needed, spread)
            return True
        is_private = refusal.is_block and state.blame(kind).is_sure
        if is_private:
            spread = 0.0
        elif self._scopes.may_join_group(limit, kind):
            spread = max(spread, _JOINING_SECONDS)
        # As in plain Scrapy, its last try comes after the other pages.
        was_early = attempt.strikes and attempt.strikes.was_test and self._at_stake(place.host) > 1
        began = _spread_from(standing, state, kind)
        if standing[-1] - began < 0.95 * spread or (was_early and not is_private):
            await self._spread(state, began, spread)
            return True
        may_get_limit = limit.is_unlike_controls and limit.key == place.host
        if may_get_limit and len(standing) < min(2 * needed, MAX_TRIES):
            await self._spread(state, standing[-1])
            return True
        if not limit.control and (not refusal.is_routes or state.spares_healthy_pages(kind)):
            return standing[0] >= state.open_at and not state.blame(kind)
        if not (is_private or await self._is_part_open(refusal, attempt.sent_at)):
            return True
        may_be_outage = state.open_at < standing[0] and not is_private  # that a control misses
        state = await self._until_host_is_known(refusal, attempt.sent_at)
        if state.phase is Phase.RETRYING or (may_be_outage and state.phase is Phase.OPEN):
            put_first(request)
            return True
        if not limit.control and state.open_at < attempt.sent_at:
            return True
        was_closed = state.closures and attempt.sent_at < state.closures[-1][1]
        if (state.phase is Phase.CLOSED or was_closed) and len(standing) < 2 * MAX_TRIES:
            return True
        # It may know more by now.
        standing = strikes.standing(state, kind)
        return len(standing) < self._tries_needed(request, state, refusal, standing)

    def _may_be_banned(self, limit: Limit, refusal: Refusal) -> bool:
        """Whether several pages are turned away in a part that has no control of its own."""
        has_control = limit.controls.of(refusal.place.part_key)
        if has_control or refusal.is_routes or not is_turned_away(refusal.kind):
            return False
        if not limit.control:
            return bool(limit.state.served) and limit.state.blame(refusal.kind).doubtful > 1
        suspects = limit.state.coverage.by_kind.get(refusal.kind)
        member = self._scopes.member_of(limit, refusal.place)
        if folder_of(member) in limit.state.coverage.tested:  # it has had its rest
            return False
        return bool(suspects and suspects.has_several and suspects.holding(member))

    def _tries_needed(
        self, request: Request, state: Controller, refusal: Refusal, standing: list[float]
    ) -> int:
        scrapys = self._retries.tries(request, refusal.cause)
        quota = self._limit_of(refusal).quota if refusal.is_stated else None
        # A busy route and a quota that is used up have both said that it is not the page.
        if refusal.is_routes or (quota and quota.has_served and quota.gap <= _CHEAP_RESET):
            return max(MAX_TRIES, scrapys)
        if refusal.is_block and state.blame(refusal.kind).is_sure:
            return scrapys
        # A 403 or a long hold is no bad luck.
        may_be_chance = not refusal.is_block and Strikes.of(request).hold <= _SPREAD_SECONDS
        may_be_link = self._at_stake(refusal.place.host) <= 1 and not is_media(request)
        member = self._scopes.member_of(self._limit_of(refusal), refusal.place)
        return tries_needed(
            state, refusal.kind, member, standing, scrapys, is_alone=may_be_chance and may_be_link
        )

    async def _time_next_try(
        self,
        request: Request,
        attempt: Attempt,
        state: Controller,
        strikes: list[float],
        needed: int,
        spread: float,
    ) -> None:
        assert attempt.refusal
        kind, blame = attempt.refusal.kind, state.blame(attempt.refusal.kind)
        may_retest = len(strikes) <= min(needed - 2, _MAX_RETESTS)
        if attempt.is_tested or (attempt.refusal.is_block and blame and not blame.is_mixed):
            put_first(request)
        elif may_retest and state.wants_retest(kind, len(strikes)):
            put_first(request, is_retest=True)
        elif strikes and len(strikes) == needed - 1:
            # The control after it would otherwise have the better chance with a limit.
            is_rested = blame.is_in_doubt and self._at_stake(attempt.host) <= 1
            began = _spread_from(strikes, state, kind)
            await self._spread(
                state, max(strikes[-1], state.open_at) if is_rested else began, spread
            )
        elif len(strikes) > 2:  # or the last few pages would use up their tries in a moment
            await self._rest(state, doubled(0.1, len(strikes) - 3, _SPREAD_SECONDS / 2))

    async def _spread(
        self, state: Controller, began: float, seconds: float = _SPREAD_SECONDS
    ) -> None:
        if (wait := min(began + seconds - self._store.now(), seconds)) > 0:
            await self._rest(state, wait)

    async def _rest(self, state: Controller, seconds: float) -> None:
        if not state.is_down:
            self.next_try_at = max(self.next_try_at, self._waits.clock.now() + seconds)
        await self._waits.sleep(seconds)

    async def _is_part_open(self, refusal: Refusal, sent_at: float) -> bool:
        limit, place, has_asked = self._limit_of(refusal), refusal.place, False
        while limit.can_test(place.part_key) and not limit.proofs.take(place.part_key, sent_at):
            has_changed = (
                limit is not self._limit_of(refusal) or limit.state.phase is not Phase.OPEN
            )
            if has_changed or (has_asked and not limit.is_sending_control):
                return False
            has_asked |= not limit.is_sending_control
            self._send_control(limit, place.part_key)
            await self._next_change(limit)
        return True

    async def _until_host_is_known(self, refusal: Refusal, sent_at: float) -> Controller:
        host, deadline = refusal.place.host, self._store.now() + _MAX_WAIT_FOR_PAGE
        while True:
            limit = self._limit_of(refusal)
            state, is_alone = limit.state, self._at_stake(host) <= self._kept_back[host]
            is_overdue = is_alone or self._store.now() > deadline
            # With no control, only other pages can show that the host is open.
            is_settled = state.is_closed if limit.control else is_overdue
            is_settled |= state.open_at >= sent_at
            if is_settled or state.phase is Phase.RETRYING:
                return state
            if is_overdue and state.phase is not Phase.RESTING:
                self._send_control(limit, "")
            elif is_alone:  # no page is left to be the probe
                limit.tell(Controller.skip_page)
            await self._next_change(limit)

    async def _next_change(self, limit: Limit) -> None:
        changed: Deferred[None] = Deferred()

        def fire() -> None:
            if not changed.called:
                changed.callback(None)

        timer = self._waits.clock.call_later(POLL_SECONDS, fire)
        limit.listen(lambda: self._waits.clock.call_later(0, fire))
        try:
            await self._waits.on(changed)
        finally:
            timer.cancel()

    def _limit_of(self, refusal: Refusal) -> Limit:
        return self._scopes.that_refused(refusal.place, is_route=refusal.is_routes)

    def lets_through(self, request: Request, limit: Limit, *, can_be_kept: bool) -> bool:
        """Whether a request goes as in plain Scrapy, although its limit is no longer waited for."""
        status = getattr(limit.error, "status", None)
        if limit.state.is_block or not self._config.enforce:
            return True
        if not self._retries.may_retry(request, status or limit.error):
            return True
        if limit.control:  # it may have died with only the pages that are like it
            patterns = limit.refused_patterns
            is_untried = pattern_of(target_url(request)) not in patterns
            return bool(status) and is_untried and len(patterns) < _MAX_PATTERNS
        # Nothing has shown that it is the host and not the pages.
        strikes = Strikes.of(request)
        has_tries = strikes.tries < self._retries.tries(request, status or limit.error)
        return _has_failed_alone(strikes, limit.state) or (has_tries and not can_be_kept)


def _past_ban(request: Request) -> float:
    """Out of their order. A limit may let only the first through, and that one may be broken."""
    return _PAST_BAN_SECONDS + Random(request.url).random()


def _spread_from(strikes: list[float], state: Controller, kind: str) -> float:
    """Where good pages are refused too, an early refusal says little, and the rest of a page's
    tries must not all fall in one bad moment.
    """
    may_be_good = state.blame(kind).is_mixed and strikes[0] not in state.sections
    return strikes[1] if may_be_good and len(strikes) > 1 else strikes[0]


def _has_failed_alone(strikes: Strikes, state: Controller) -> bool:
    """Whether a page was refused in the host's present way while the host served others."""
    standing = strikes.standing(state, state.kind)
    return bool(standing) and standing[0] < state.open_at and state.spares_healthy_pages(state.kind)
