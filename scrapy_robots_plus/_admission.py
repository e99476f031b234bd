"""Whether a request may go: what the site's files say of it, and whether it is its host's turn.

It is asked at the middleware, and once more just before the network. A request's URL may be a
gateway's, so everything goes by `target_url`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from scrapy import Request
from scrapy.http import Response

from ._answers.errors import Drop, RobotsUnreachable, Stopped, TurnedBack
from ._answers.retries import restore_count
from ._checks.checker import Checker
from ._checks.robots import Verdict, own_agent
from ._files.routes import led_to
from ._pacing.lane import PacingServices
from ._pacing.pacer import Pacer
from ._pacing.places import address_of
from ._pacing.strikes import GOES_LAST
from ._reporting.reporter import Reporter
from ._requests.gateways import note_replacement, note_rewrite, target_url
from ._requests.kinds import (
    CONTROL,
    FIXED_AGENT,
    ROBOTS_FETCH,
    checked_origin,
    is_own,
    is_robots_txt,
)
from ._requests.origin import Origin, origin_of
from ._requests.queue import Queue
from ._robotstxt.pace import NO_PACE
from ._scrapy.httpcache import HttpCache, note_cache_miss
from ._scrapy.requests import will_sleep
from ._time.waits import MustWait
from ._waiting.repeats import Repeats

T = TypeVar("T")


@dataclass(slots=True)
class Ticket:
    """What a request was admitted for. A later middleware may change the request in place."""

    url: str
    origin: Origin
    verdict: Verdict | None
    """None for a request that was let on only because the HTTP cache will answer it."""
    proxy: str | None = None
    sent_under: Verdict | None = None
    """The verdict of the last check, or that on where a browser's redirects ended."""
    redirected_to: str = ""


class Admission:
    def __init__(
        self,
        services: PacingServices,
        checker: Checker,
        pacer: Pacer,
        cache: HttpCache | None,
        reporter: Reporter,
    ) -> None:
        self._config, self._waits = services.config, services.waits
        self._scheduler, self._engine = services.scheduler, services.engine
        self._store = services.store
        self._checker, self._pacer, self._cache, self._reporter = checker, pacer, cache, reporter
        self._repeats = Repeats(self._scheduler, self._waits.clock)
        self.tickets: dict[Request, Ticket] = {}
        """For the requests in the downloader that have been admitted."""

    async def admit(self, request: Request, origin: Origin) -> Request | Response | None:
        """Returns what `process_request` does: None lets the request go on, and the request itself
        means that it is parked. Raises what the errback is to get.
        """
        if self._cache:
            self._cache.admitting(request)
        try:
            return self._admit_or_park(request, origin, None)
        except MustWait as error:
            wait = error
        return await self._in_place(request, partial(self._admit_or_park, request, origin), wait)

    async def last_check(self, request: Request, ticket: Ticket) -> Verdict:
        """The agent, the file or the host's clock may have changed since `admit`. Raises a
        `Drop` or `TurnedBack`.
        """
        if self._store.is_behind:
            await self._waits.clock.awaitable(self._store.catch_up())
        try:
            return self._check_again(request, ticket)
        except MustWait as error:
            wait, began = error, self._waits.clock.now()
        try:
            return await self._in_place(request, lambda _: self._check_again(request, ticket), wait)
        finally:
            self._engine.put_off_delay(request, self._waits.clock.now() - began)

    async def admit_changed(self, request: Request, old: Ticket) -> None:
        """A middleware has changed the URL of a request that it did not replace."""
        note_rewrite(request, old.url, own_agent(request))
        url = target_url(request)
        if url == old.url:
            return
        self._pacer.left_downloader(request, old.url)
        del self.tickets[request]
        if not (origin := origin_of(url)):
            return
        # It waits here: on a second way through the middlewares it might be changed again.
        with self._scheduler.set_aside(request):
            try:
                verdict = await self.admit_here(request, origin)
            except Drop as drop:
                if drop.obstacle and self._scheduler.is_scheduled(request):
                    raise TurnedBack from None  # to be kept, or given up, as any other is
                if not isinstance(drop, Stopped):
                    self.note(request, drop)
                raise
        self.tickets[request] = Ticket(url, origin, verdict)

    async def admit_here(self, request: Request, origin: Origin) -> Verdict:
        """For a request that cannot be queued. Raises a `Drop`, which the caller reports."""
        verdict = await self._checker.verdict(request, origin)
        if verdict.drop:
            if self._config.enforce:
                raise verdict.drop
            self.note(request, verdict.drop)
        await self.take_turn(request, origin, verdict)
        return verdict

    async def take_turn(self, request: Request, origin: Origin, verdict: Verdict | None) -> None:
        if verdict:
            self._pacer.learn(origin, verdict.version, verdict.pace)
        pass_on = partial(self._pacer.left_downloader, request)
        await self._waits.until(lambda _: self._pacer.admit(request, origin), None, pass_on)

    async def check_followed(self, request: Request, url: str) -> None:
        """A browser or a service has gone on to `url` by itself. Raises a `Drop`."""
        if not ((first := checked_origin(request)) and (origin := origin_of(url))):
            return
        followed = led_to(request, url)
        with self._scheduler.set_aside(request):
            verdict = await self._checker.verdict(followed, origin)
        ticket = self.tickets.setdefault(request, Ticket(target_url(request), first, None))
        ticket.sent_under, ticket.redirected_to = verdict, url
        if drop := verdict.drop:
            self.note(followed, drop)
            if self._config.enforce:
                self._reporter.withheld()
                raise drop

    def take_back(self, request: Request, error: Exception) -> Request | None:
        """Returns the request if it is to start again."""
        origin = origin_of(target_url(request))
        if origin and isinstance(error, (TurnedBack, Stopped)) and CONTROL not in request.meta:
            if self._scheduler.is_scheduled(request):
                self._pacer.park(request, origin)
                return request
            if isinstance(error, TurnedBack):
                return request
        return None

    def postpone(self, request: Request, drop: Drop) -> bool:
        """Whether the refusal is only "not now", and the request is now kept for later."""
        obstacle = drop.obstacle
        if not (obstacle and self._scheduler.postpone(request, obstacle)):
            return False
        self._reporter.postponed(request, obstacle)
        return True

    def left_downloader(self, request: Request, result: object) -> None:
        """A `result` that is a request is about to take this one's place."""
        ticket = self.tickets.pop(request, None)
        if not is_own(request):
            restore_count(request)
            self._reporter.ended(request, result, self._pacer.is_broken(request))
        self._scheduler.left_downloader(request)
        self._pacer.left_downloader(request, ticket.url if ticket else "")
        if not isinstance(result, Request):
            return
        if ROBOTS_FETCH in request.meta and ROBOTS_FETCH not in result.meta:
            result.meta.update({**request.meta, **result.meta})  # or it would wait for itself
        url = ticket.url if ticket else target_url(request)
        if url != result.url and note_replacement(request, result, url, own_agent(request)):
            # Splash exempts what it rewrites, which was meant for the gateway's own robots.txt.
            result.meta["dont_obey_robotstxt"] = not (ticket or checked_origin(request))

    def note(self, request: Request, drop: Drop) -> None:
        if not is_own(request):  # our own requests are not the spider's losses
            self._reporter.refused(request, drop)

    def enforces(self, request: Request) -> bool:
        return self._config.enforce or is_own(request)

    def close(self) -> None:
        self._repeats.close()

    def _admit_or_park(
        self, request: Request, origin: Origin, waited_in: Queue | None
    ) -> Request | Response | None:
        """Raises `MustWait` only for a request that has no queue to go to."""
        try:
            return self._admit_now(request, origin, waited_in)
        except MustWait as wait:
            if wait.unless_cached and self._lets_cache_answer(request, origin):
                return None
            if not self._scheduler.is_scheduled(request):
                raise
            self._scheduler.park(request, wait.queue)
            wait.queued()
            return request

    def _admit_now(
        self, request: Request, origin: Origin, waited_in: Queue | None
    ) -> Request | Response | None:
        verdict = self._checker.verdict_now(request, origin, bool(waited_in))
        drop = verdict.drop
        if drop and self.enforces(request):
            return self._refuse(request, origin, drop, waited_in)
        if is_robots_txt(request) and verdict.rules and _takes_a_copy(request):
            return verdict.rules.file.response(request.url)
        if GOES_LAST in request.meta and self._pacer.held_for(origin.host) <= 0:
            self._pacer.send_back(request, origin)
        if verdict.pace is not NO_PACE or self._pacer.may_pace(origin):
            self._pacer.learn(origin, verdict.version, verdict.pace)
            try:
                if will_sleep(request):  # the last check sends it back for a turn, once it is awake
                    self._pacer.left_downloader(request)
                else:
                    self._pacer.admit(request, origin)
            except Drop as not_now:
                return self._refuse(request, origin, not_now, waited_in)
        if not self._config.enforce and (
            unenforced := drop or self._pacer.too_slow(request, origin)
        ):
            self.note(request, unenforced)
        self.tickets[request] = Ticket(verdict.url, origin, verdict, request.meta.get("proxy"))
        if agent := self._checker.robots.fixed_agent:
            request.meta[FIXED_AGENT] = agent
        return None

    def _check_again(self, request: Request, ticket: Ticket) -> Verdict:
        verdict, origin = ticket.verdict, ticket.origin
        if verdict is None:
            note_cache_miss(request)
            raise TurnedBack
        if changed := self._checker.changed_verdict(request, origin, verdict):
            if changed.drop and not verdict.drop:
                self.note(request, changed.drop)
            if changed.drop and self.enforces(request):
                raise changed.drop
            ticket.verdict = verdict = changed
            self._pacer.learn(origin, verdict.version, verdict.pace)
        if ticket.proxy and address_of(ticket.proxy) != address_of(request.meta.get("proxy") or ""):
            self._pacer.proxy_changed()
        if self._pacer.may_pace(origin):
            self._pacer.admit_again(request, origin)
        if self._cache:
            self._cache.sending(request)
        ticket.sent_under = verdict
        return verdict

    def _refuse(
        self, request: Request, origin: Origin, drop: Drop, waited_in: Queue | None
    ) -> Request | Response | None:
        """Only a site's "no" is raised at once. For anything else, a way round is tried first."""
        if not is_own(request) and (drop.obstacle or isinstance(drop, RobotsUnreachable)):
            if self._lets_cache_answer(request, origin):
                return None
            if self.postpone(request, drop):
                return request
            is_down = isinstance(drop, RobotsUnreachable)
            if is_down and (copy := self._engine.stale_copy(request)):
                return copy
            self._repeats.failing(request, origin, waited_in or self._scheduler.queue_of(request))
        self.note(request, drop)
        raise drop

    def _lets_cache_answer(self, request: Request, origin: Origin) -> bool:
        if not (self._cache and self._cache.will_answer(request)):
            return False
        self.tickets[request] = Ticket(target_url(request), origin, None)
        return True

    async def _in_place(
        self, request: Request, ask: Callable[[Queue | None], T], wait: MustWait
    ) -> T:
        try:
            with self._scheduler.set_aside(request):
                return await self._waits.until(ask, wait)
        except Stopped as stopped:
            if not self._scheduler.is_scheduled(request):  # which `take_back` will queue
                self.note(request, stopped)
            raise


def _takes_a_copy(request: Request) -> bool:
    return request.method == "GET" and not request.meta.get("body_file")
