"""Telling the limits what each download has shown."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from .._answers.errors import describe_error
from .._answers.files import ServerError
from .._answers.outage import without_frames
from .._answers.refusals import (
    CHALLENGE_HEADERS,
    STATUSES,
    TOO_FAST,
    is_broken_connection,
    is_challenge,
    is_proxys_failure,
    is_timeout,
    may_pass,
    retry_after,
)
from .._answers.retries import Cause, Retries
from .._reporting.reporter import Reporter
from .._requests.gateways import is_routes_own, target_url
from .._requests.keys import owner_of, part_in
from .._requests.kinds import CONTROL, is_own
from .._requests.origin import Origin
from .answer import Answer, kind_of
from .caches import says_nothing
from .controller import Controller
from .controls import Candidates, Control, KnownControls, control_from
from .lane import PacingServices
from .limit import Limit, Refused
from .patience import max_pause_of, patience_of
from .places import Place, part_of, pattern_of, place_of, route_of, widenings
from .quota import QUOTA_HEADERS, SHORT_WINDOW, Allowance, Quota, allowance_of
from .scopes import Scopes
from .strikes import BY_ROUTE, Strikes

_REMEMBERED = 2000
_POOL_IS_DOWN = 16
"""Failures of proxies in a row, in all or for one page."""
_LIMIT_HEADERS = CHALLENGE_HEADERS | QUOTA_HEADERS


@dataclass(slots=True)
class Attempt:
    """One download, from when it leaves until it has passed the middlewares."""

    host: str
    sent_at: float
    limits: list[Limit]
    strikes: Strikes | None
    in_flight: int = 1
    ended_at: float = 0.0
    response: Response | None = None
    """One that is not yet known to be served, since a middleware may find it to be a refusal."""
    refusal: "Refusal | None" = None
    is_tested: bool = False
    """Whether the controller wants to ask for its page again at once."""
    goes_again: bool | None = None
    states_quota: bool = False
    used_up: tuple[str, float] | None = None
    """The key of a quota that has nothing left for long, and the seconds until its reset."""


class Refusal(NamedTuple):
    place: Place
    error: Exception
    status: int | None
    kind: str
    is_block: bool
    is_routes: bool
    is_stated: bool
    """Its headers say that a quota is used up."""
    hold: float
    """The seconds of its `Retry-After`, unless a page that is known to be at fault repeats it."""

    @property
    def cause(self) -> Cause:
        return self.status or self.error


class _Served(NamedTuple):
    host: str
    route: str
    url: str
    sent_at: float
    at: float
    control: Control | None
    strikes: tuple[tuple[float, str], ...]
    states_quota: bool


class Feedback:
    """A host that has never refused anything has no limit. What its first refusal needs to know of
    the past comes from one short log for all hosts.
    """

    def __init__(
        self,
        services: PacingServices,
        scopes: Scopes,
        retries: Retries,
        reporter: Reporter,
        at_stake: Callable[[str], int],
    ) -> None:
        self._config, self._store = services.config, services.store
        self._scheduler, self._clock = services.scheduler, services.waits.clock
        self._scopes, self._retries, self._reporter = scopes, retries, reporter
        self._at_stake = at_stake
        self.attempts: dict[Request, Attempt] = {}
        self._served: deque[_Served] = deque(maxlen=_REMEMBERED)
        self._candidates = Candidates(self._config.max_origins)
        self._began_at, self._began = self._clock.wall(), self._clock.now()
        self._proxy_failures = 0

    def sent(self, request: Request, origin: Origin, limits: list[Limit]) -> None:
        if strikes := Strikes.take(request):
            starts = (limit.state.began_at for limit in self._scopes.beside(origin.host))
            strikes = strikes.since(min([self._began_at, *starts]))
        attempt = Attempt(origin.host, self._store.now(), limits, strikes)
        self.attempts[request] = attempt
        for limit in limits:
            limit.sent(request)
            attempt.in_flight = limit.in_flight

    def answered(self, request: Request, result: Response | BaseException) -> Attempt:
        """As it came from the network."""
        attempt = self.attempts[request]
        attempt.ended_at = self._store.now()
        if CONTROL in request.meta and says_nothing(request, result):
            return attempt
        if not isinstance(result, Response):
            is_failure = is_broken_connection(result) or is_timeout(result)
            if isinstance(result, Exception) and is_failure and may_pass(result):
                self._refused(request, attempt, result, None, None)
            return attempt
        is_usual = result.status == 200 and not self._has_limit(attempt)
        if is_usual and _LIMIT_HEADERS.isdisjoint(map(bytes.lower, result.headers)):
            attempt.response = result
            return attempt
        allowance = self._read_quota(request, attempt, result)
        if is_challenge(result):
            self._reporter.blocked(attempt.host, "a challenge", CONTROL not in request.meta)
        elif error := self._error_in(request, attempt, result):
            self._refused(request, attempt, error, result, allowance)
        else:
            attempt.response = result
        return attempt

    def reviewed(
        self, request: Request, attempt: Attempt, response: Response, is_last: bool
    ) -> None:
        """A response that seemed served has passed some middlewares, or all of them."""
        assert attempt.response
        error = None
        if response.status >= 400:
            error = self._error_in(request, attempt, response)
        if is_last and not error:
            error = self._named_by_user(response)
        if error:
            attempt.response = None
            self._retries.keep_from_cache(request, is_stored=True)
            self._refused(request, attempt, error, response, None)
        elif is_last:
            self.settle(request, attempt)

    def settle(self, request: Request, attempt: Attempt) -> None:
        """Nothing more will be learned of it."""
        if response := attempt.response:
            attempt.response = None
            self._was_served(request, attempt, response)
        for limit in attempt.limits:
            limit.ended(request)

    def refused_before_serving(self, place: Place, response: Response | None) -> None:
        if response and response.status != 403 and not self._candidates.of(place.host):
            self._scopes.refused_before_serving(place, *self._signs(response), self._store.now())

    def shut_out(self, place: Place, response: Response | None) -> None:
        if response and response.status != 403:
            self._scopes.shut_out(place, *self._signs(response))

    def _signs(self, refusal: Response) -> tuple[str, str]:
        """The address and the kind by which its host may have neighbours. Dead sites share a CDN's
        addresses too, so there the status must speak of a limit.
        """
        address = refusal.ip_address if refusal.status in TOO_FAST else None
        return str(address or ""), kind_of(refusal.status, retry_after(refusal, self._clock.wall()))

    def guests_at_stake(self, limit: Limit, status: int | None) -> int:
        """With a status that dead sites send too, they count as two, which outlasts a minute, and
        only if the limit has let something through.
        """
        count = self._scopes.guests.count(limit.key)
        return count if status in TOO_FAST else min(count, 2 * bool(limit.state.served))

    def replayed(self, request: Request, origin: Origin, response: Response) -> None:
        """By Scrapy's HTTP cache. The host has served it once, so it can be a control."""
        if (attempt := self.attempts.get(request)) and attempt.response:
            attempt.response = response  # in place of a 304
        else:
            self._control_from(request, target_url(request), origin.host, response)

    def past_of(self, key: str) -> tuple[Controller, KnownControls]:
        """For a new limit: what its served pages have shown, and which of them can be controls."""
        host, own = owner_of(key), part_in(key)
        state, controls = Controller(began_at=self._began_at), KnownControls()
        past = (each for each in self._served if host in (each.host, each.route))
        for each in sorted(past, key=lambda each: each.sent_at):
            if key == each.route:
                state.record(Answer(each.sent_at, each.at))
                continue
            part = part_of(each.url, host, self._config)
            is_reserved = self._scopes.is_reserved(Place(host, part), but_for=key)
            if not (is_reserved or self._candidates.is_repeated(each.url)):
                controls.offer(host + part, each.control)
            if not own or own in widenings(part):
                state.record(
                    Answer(each.sent_at, each.at, False, each.strikes, "" if own else part)
                )
        return state, controls

    def _offer(self, limit: Limit, host: str, control: Control | None) -> None:
        place = control and Place(host, part_of(control.url, host, self._config))
        is_reserved = place and self._scopes.is_reserved(place, but_for=limit.key)
        limit.controls.offer(host, None if is_reserved else control)

    def _has_limit(self, attempt: Attempt) -> bool:
        return bool(attempt.limits or (self._scopes.limits and attempt.host in self._scopes))

    def _error_in(self, request: Request, attempt: Attempt, response: Response) -> Exception | None:
        status = response.status
        if status in STATUSES:
            is_refusal = status != 403 or not self._retries.is_handled(request, status)
            is_refusal = is_refusal or bool(retry_after(response, self._clock.wall()))
        else:
            is_refusal = status in self._config.host_policy(attempt.host).refusals
            is_refusal = is_refusal or (status > 400 and is_routes_own(request, response))
        if is_refusal:
            return ServerError(f"HTTP {status}", status)
        return self._named_by_user(response) if 300 <= status < 400 else None  # or it is followed

    def _named_by_user(self, response: Response) -> Exception | None:
        if self._config.is_refusal and self._config.is_refusal(response):
            return ServerError("a page that ROBOTS_PLUS_IS_REFUSAL names", response.status)
        return None

    def _control_from(
        self, request: Request, url: str, host: str, response: Response
    ) -> Control | None:
        control = control_from(request, url, response)
        if not control or self._candidates.served(host, control):
            return control
        for limit in self._scopes.beside(host):
            limit.controls.drop(control.url)
        return None

    def _was_served(self, request: Request, attempt: Attempt, response: Response) -> None:
        url, host, strikes = target_url(request), attempt.host, attempt.strikes
        self._proxy_failures = 0
        if not is_own(request):
            self._scheduler.served(attempt.host)
            self._scopes.guests.served(host)
        control = self._control_from(request, url, host, response)
        own = strikes.by(is_route=False) if strikes else ()
        times = attempt.sent_at, attempt.ended_at
        route = route_of(request, url)
        self._served.append(_Served(host, route, url, *times, control, own, attempt.states_quota))
        if strikes:
            self._retries.refund(request)
        if not self._has_limit(attempt):
            return
        self._scopes.served(host, attempt.limits)
        place = place_of(request, attempt.host, self._config)
        for limit in self._scopes.covering(place):
            if not (limit.is_route or is_own(request)):
                if control and limit.is_shown_wrong_by(control, place):
                    limit.controls.drop_all()
                limit.controls.offer(place.part_key, control)
            elif limit.is_control(request):
                limit.proofs.served(limit.control_part, attempt.sent_at)
            member = self._scopes.member_of(limit, place)
            limit.ended(request, _passed(request, attempt, limit, member))

    def _refused(
        self,
        request: Request,
        attempt: Attempt,
        error: Exception,
        response: Response | None,
        allowance: Allowance | None,
    ) -> None:
        place = place_of(request, attempt.host, self._config)
        status, strikes = response.status if response else None, attempt.strikes or Strikes()
        is_stated = bool(allowance and not allowance.remaining)
        hold = retry_after(response, self._clock.wall()) if response else 0.0
        is_routes = bool(place.route) and self._is_routes(request, response, error, strikes)
        is_users = status in self._config.host_policy(attempt.host).refusals
        is_block = status == 403 and not (hold or is_stated or is_users)
        kind = BY_ROUTE * is_routes + kind_of(status, hold)
        refusal = Refusal(place, error, status, kind, is_block, is_routes, is_stated, hold)
        attempt.refusal = refusal
        if not self._config.backs_off(attempt.host, place.part):
            attempt.goes_again = False
            return
        date = self._began_at + (self._clock.now() - self._began)  # the wall clock may be set back
        if self._scopes.takes_next_proxy(status, is_route=is_routes):
            strikes.add(request, (attempt.sent_at, kind), hold, date)
            return
        limit = self._scopes.that_refused(place, is_route=is_routes)
        state = limit.state
        standing = strikes.standing(state, kind)
        is_repeated = state.blame(kind).always_asks_for(hold)
        if is_repeated and standing and state.shows_page_at_fault(kind, standing[0]):
            attempt.refusal = refusal._replace(hold=0.0)
        if not is_routes:
            control = self._candidates.of(attempt.host, strikes.control)
            strikes = strikes._replace(control=control)
            self._offer(limit, attempt.host, control)
        strikes.add(request, (attempt.sent_at, kind), hold, date)
        limit.error = without_frames(error)
        limit.refused_patterns.add(pattern_of(target_url(request)))
        if CONTROL in request.meta:
            limit.controls.refused(target_url(request))
        else:
            limit.refused = Refused(request, place, str((response and response.ip_address) or ""))
        is_known = (
            standing
            and not limit.control
            and state.is_pages_own(
                kind, standing[0], self._at_stake(attempt.host), is_route=is_routes
            )
        )
        answer = None if is_known else self._answer(request, attempt, limit, strikes)
        pauses = state.pauses
        for each in dict.fromkeys([*attempt.limits, limit]):
            if each is limit:
                each.ended(request, answer)
            elif response and each.is_route:  # which has let it through
                each.ended(request, _passed(request, attempt, each))
            else:
                each.ended(request)
        state = limit.state
        attempt.is_tested = state.pauses > pauses and state.is_testing
        if attempt.is_tested:
            limit.tested = place
        attempt.limits = []
        if limit.key == attempt.host and state.is_closed:
            self.shut_out(place, response)
        if limit.key == attempt.host and not state.served:
            self.refused_before_serving(place, response)
        elif limit.key == attempt.host and limit.refused:
            is_telling = status in TOO_FAST or state.refuses_healthy_pages(kind)
            self._scopes.join_slowed_group(place, limit.refused.address if is_telling else "", kind)
        if self._retries.may_retry(request, refusal.cause):
            # For a server error, the cache passes on its stale copy and stores nothing.
            if not (status and status >= 500 and "cached_response" in request.meta):
                self._retries.keep_from_cache(request)
            self._retries.keep_from_redirect(request, status)

    def _is_routes(
        self, request: Request, response: Response | None, error: Exception, strikes: Strikes
    ) -> bool:
        """If a whole pool of proxies fails, that is waited out as its sites' outage."""
        if response:
            return is_routes_own(request, response)
        if CONTROL in request.meta:  # its site's pages wait until it has an answer
            return False
        if not is_proxys_failure(error, is_in_pool=self._scopes.proxies_rotate):
            return False
        self._proxy_failures += 1
        in_a_row = max(self._proxy_failures, strikes.tries)
        return not self._scopes.proxies_rotate or in_a_row <= _POOL_IS_DOWN

    def _answer(self, request: Request, attempt: Attempt, limit: Limit, strikes: Strikes) -> Answer:
        refusal, config = attempt.refusal, self._config
        assert refusal
        at_stake = max(self._at_stake(attempt.host), self.guests_at_stake(limit, refusal.status))
        # The limit may be newer than some requests in flight.
        others = [x for x in self.attempts.values() if x.host == attempt.host and not x.ended_at]
        since = min(limit.state.since, attempt.sent_at)
        is_handled = not (
            CONTROL in request.meta or self._retries.may_retry(request, refusal.cause)
        )
        is_awaited = refusal.is_block and any(each.sent_at <= since for each in others)
        return Answer(
            attempt.sent_at,
            attempt.ended_at,
            limit.is_control(request),
            strikes.by(is_route=refusal.is_routes),
            self._scopes.member_of(limit, refusal.place),
            limit.part_tested_by(request),
            refusal.kind,
            max(attempt.in_flight, limit.in_flight, len(others) + 1),
            describe_error(refusal.error),
            refusal.is_block,
            refusal.is_stated,
            refusal.hold,
            patience_of(limit, config, at_stake, is_block=refusal.is_block, is_awaited=is_awaited),
            max_pause_of(limit, config, at_stake, is_handled=is_handled),
            not (limit.control or refusal.is_routes),
            limit.is_unlike_controls,
            is_handled,
            bool(request.errback),
            not self._candidates.of(attempt.host),
            limit.is_new_folder(refusal.place),
        )

    def _read_quota(
        self, request: Request, attempt: Attempt, response: Response
    ) -> Allowance | None:
        allowance = allowance_of(response, self._clock.wall(), self._config.max_hold)
        now = self._clock.now()
        sent_at = now - (attempt.ended_at - attempt.sent_at)
        if not allowance:
            for limit in attempt.limits:
                if limit.quota and limit.quota.is_renewed_by(sent_at):
                    limit.quota = None  # the host has stopped saying
            if attempt.host in self._scopes and response.status not in STATUSES:
                self._refund_quota(request, attempt)
            return None
        attempt.states_quota = True
        place = place_of(request, attempt.host, self._config)
        if not self._config.backs_off(attempt.host, place.part):
            return None
        limit = self._scopes.of_quota(place)
        is_overrun = response.status in STATUSES and not allowance.remaining
        limit.quota = own = limit.quota or Quota()
        if is_overrun or own.is_spent_elsewhere(allowance):  # another part may have the same count
            others = (x.quota for x in self._scopes.beside(place.host) if x.quota is not own)
            limit.quota = next((x for x in others if x and x.is_like(allowance, now)), own)
        limit.quota.has_served |= not is_overrun
        if is_overrun:
            limit.quota.refused(sent_at)
        limit.quota.update(allowance, sent_at, now, self._uncounted(attempt, limit))
        if limit.quota.is_used_up:
            self._reporter.quota_used_up(limit.key)
        if not allowance.remaining and allowance.seconds > SHORT_WINDOW:
            attempt.used_up = self._scopes.hold_key_of_quota(place), allowance.seconds
        return allowance

    def _refund_quota(self, request: Request, attempt: Attempt) -> None:
        """A quota does not cover a page whose answer does not state it."""
        if not any(limit.quota for limit in self._scopes.beside(attempt.host)):
            return  # as for most hosts with a limit, whose URLs then need no parsing
        for limit in self._scopes.covering(place_of(request, attempt.host, self._config)):
            if limit.quota:
                limit.quota.refund()

    def _uncounted(self, attempt: Attempt, limit: Limit) -> int:
        """Our other requests under a quota that the server may have seen after this one."""
        served = takewhile(lambda each: each.at > attempt.sent_at, reversed(self._served))
        urls = [each.url for each in served if each.host == attempt.host and each.states_quota]
        for request, each in self.attempts.items():
            is_other = each.host == attempt.host and each is not attempt and not each.refusal
            is_overlapping = each.states_quota and each.ended_at > attempt.sent_at
            if is_other and (is_overlapping or not each.ended_at):
                urls.append(target_url(request))
        parts = (part_of(url, attempt.host, self._config) for url in urls)
        covering = (self._scopes.covering(Place(attempt.host, part)) for part in parts)
        return sum(any(each.quota is limit.quota for each in limits) for limits in covering)


def _passed(request: Request, attempt: Attempt, limit: Limit, member: str = "") -> Answer:
    own = attempt.strikes.by(is_route=limit.is_route) if attempt.strikes else ()
    is_control, part = limit.is_control(request), limit.part_tested_by(request)
    return Answer(attempt.sent_at, attempt.ended_at, is_control, own, member, part)
