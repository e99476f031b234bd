"""Keeping each host's delay, holds and rate, as the server sees them."""

import math
from collections import OrderedDict
from contextlib import suppress
from functools import partial

from scrapy import Request
from scrapy.http import Response

from .._policy.answers import retry_after
from .._policy.errors import Refusal, TurnedBack
from .._policy.eviction import make_room
from .._policy.gateways import target_url
from .._policy.origin import Origin, origin_of
from .._policy.retries import Retries
from .._policy.waits import MustWait
from .._reporting.reporter import Reporter
from .._reporting.waits import HostWait
from .._robotstxt.pace import NO_PACE, Pace
from .._waiting.backend import Timetables
from .estimate import wait_of
from .feedback import Feedback
from .host import Host, PacingServices
from .rate import RateFinder

_WORTH_SHARING = 0.03
"""The change in a rate, as a part of it, that others are told of."""
_BRIEF = 0.2
"""A shorter pause would be over before others heard of it."""


class Pacer:
    """Only a host that has asked for something, or refused something, has a `Host`."""

    def __init__(
        self,
        services: PacingServices,
        retries: Retries,
        reporter: Reporter,
        timetables: Timetables | None,
    ) -> None:
        self._services = services
        self._config = services.config
        self._clock = services.waits.clock
        self._reporter = reporter
        self._timetables = timetables
        self._hosts: OrderedDict[str, Host] = OrderedDict()
        self._feedback = Feedback(
            self._config, retries, services.scheduler, reporter, self._clock, self._host
        )
        self._shared_rates: dict[str, float] = {}
        self._answered: dict[str, RateFinder] = {}
        """The hosts with a rate that have answered since rates were last shared."""

    # One request's way.

    def learn(self, origin: Origin, version: float, pace: Pace) -> None:
        if pace is NO_PACE and origin.host not in self._hosts:
            return
        host = self._host(origin.host)
        host.schedule.learn(origin.url, version, pace)
        if not host.is_announced and (delay := host.schedule.delay()):
            host.is_announced = True
            self._reporter.paced(host.name, delay)

    def admit(self, request: Request, origin: Origin) -> None:
        """Raises `MustWait`, or a `Refusal` if that would be for longer than the limits allow."""
        host = self._hosts.get(origin.host)
        if not host or host.may_send(request):
            return
        host.withdraw(request)
        scheduler, backoff = self._services.scheduler, host.schedule.backoff
        if backoff and not (scheduler.queue_of(request) or scheduler.has_left_waiting(host.name)):
            backoff.arrived(target_url(request), self._clock.now())
        if self._config.enforce and (error := host.refusal(target_url(request))):
            raise error
        wait = partial(host.wait_in_place, request)
        raise MustWait(host.name, host.advance, wait, unless_cached=True)

    def admit_again(self, request: Request, origin: Origin) -> None:
        """Just before the network. Raises `TurnedBack`, or `MustWait` for a wait in place."""
        host = self._hosts.get(origin.host)
        if not host or host.may_send(request):
            return
        if request in host.overtaken:  # through the middlewares again, it would be overtaken again
            with suppress(Refusal):
                self.admit(request, origin)
        self._services.engine.refund_delay(request)
        raise TurnedBack

    def too_slow(self, request: Request) -> Refusal | None:
        """What `admit` would raise, if anything were enforced."""
        host = self._host_of(request)
        return host.refusal(target_url(request)) if host else None

    def queued(self, origin: Origin) -> None:
        """A request has been put in its host's queue."""
        self._host(origin.host).advance()

    def sent(self, request: Request, origin: Origin) -> bool:
        """True if the host has a delay. `answered` must follow."""
        host = self._hosts.get(origin.host)
        if host:
            host.sent(request)
        self._feedback.sent(request, origin.host, host)
        delay = host.schedule.delay() if host else 0.0
        if delay and self._timetables:  # in case the process dies before the answer
            self._timetables.set_wait("clocks", origin.host, delay)
        return bool(delay)

    def answered(self, request: Request, origin: Origin, result: Response | BaseException) -> None:
        asked = self.heed_retry_after(origin, result) if isinstance(result, Response) else 0.0
        self._feedback.answered(request, self._hosts.get(origin.host), result, asked)
        host = self._hosts.get(origin.host)
        if not host:
            return
        schedule = host.schedule
        if schedule.backoff:
            finder = self._answered[host.name] = schedule.backoff.rate
            if 0 < finder.rate < (self._shared_rates.get(host.name) or math.inf):
                self._share_rate(host.name, finder.rate)  # a rise can wait, and a cut cannot
            if (pause := schedule.backoff.paused_until - self._clock.now()) > asked + _BRIEF:
                self._share_hold(host, pause)
        if self._timetables and (delay := schedule.delay()):
            self._timetables.set_wait("clocks", host.name, delay)
        host.answered(request)

    def left_downloader(self, request: Request, url: str = "") -> None:
        """`url` is what the request was admitted for, if a middleware has changed that since."""
        if self._hosts and (host := self._host_of(request, url)):
            host.withdraw(request)
            host.overtaken.discard(request)

    # Holds and rates, of this crawl and of others.

    def heed_retry_after(self, origin: Origin, response: Response) -> float:
        """Returns the seconds that the response asks for."""
        if response.status not in (429, 503) or not self._config.paces(origin.host):
            return 0.0
        headers = response.headers
        seconds = retry_after(headers.get("Retry-After"), headers.get("Date"), self._clock.wall())
        if seconds:
            host = self._hold(origin.host, seconds, "its Retry-After")
            self._reporter.held(host.name, seconds)
            self._share_hold(host, host.schedule.held_for())
            host.advance()
        return seconds

    @property
    def has_answers_to_share(self) -> bool:
        return bool(self._answered)

    def held_for(self, name: str) -> float:
        """Seconds for which a host has told us to keep off, even from its robots.txt."""
        host = self._hosts.get(name)
        return host.schedule.held_until - self._clock.now() if host else 0.0

    def resume_job(self) -> None:
        if not self._timetables:
            return
        for name, seconds in self._timetables.waits("clocks").items():
            if self._config.paces(name):
                self._host(name).schedule.resumes_at = self._clock.now() + seconds
        self._adopt(self._timetables.waits("holds"), self._timetables.rates(), is_first=True)

    async def take_news(self, *, is_first: bool = False) -> None:
        """Learn the holds and rates of other crawls."""
        news = await self._services.store.news()
        self._adopt(news.holds, news.rates, is_first=is_first)

    async def exchange_news(self) -> None:
        await self.take_news()
        self._share_rates()

    def waits(self) -> list[HostWait]:
        """Each host that requests wait for, with the seconds that they will all take."""
        scheduler = self._services.scheduler
        return [
            wait_of(host)
            for host in self._hosts.values()
            if host.waiting and not scheduler.has_left_waiting(host.name)
        ]

    def rates(self) -> dict[str, float]:
        """Those that have held the crawl back."""
        backoffs = ((name, host.schedule.backoff) for name, host in self._hosts.items())
        return {name: b.rate.rate for name, b in backoffs if b and b.rate.rate and b.rate.has_bound}

    def serve_only_direct(self) -> bool:
        """For a closing engine. True while a direct download is about to get its turn."""
        for host in self._hosts.values():
            if host.waiting:
                host.advance()
        return any(host.has_direct_soon for host in self._hosts.values())

    def close(self) -> None:
        self._share_rates()
        for host in self._hosts.values():
            host.cancel_timer()

    def _adopt(self, holds: dict[str, float], rates: dict[str, float], is_first: bool) -> None:
        for name, seconds in holds.items():
            host = self._hosts.get(name)
            # Our own pause comes back as a hold, which must not outlast a recovery.
            if self._config.paces(name) and not (host and host.schedule.held_for() > seconds - 0.1):
                self._hold(name, seconds, "a hold that another crawl has met")
                if is_first:
                    self._reporter.held_earlier(name, seconds)
        for name, rate in rates.items():
            shared = self._shared_rates.get(name, 0.0)
            if rate != shared and self._config.backoff and self._config.paces(name):
                self._feedback.backoff_of(self._host(name)).adopt(rate)
                self._shared_rates[name] = rate

    def _share_rates(self) -> None:
        answered, self._answered = self._answered, {}
        for name, finder in answered.items():
            self._share_rate(name, finder.rate)

    def _share_rate(self, name: str, rate: float) -> None:
        shared = self._shared_rates.get(name, 0.0)
        if abs(rate - shared) > shared * _WORTH_SHARING:
            self._shared_rates[name] = rate
            self._services.store.set_rate(name, rate)
            if self._timetables:
                self._timetables.set_rate(name, rate)

    def _hold(self, name: str, seconds: float, cause: str) -> Host:
        host = self._host(name)
        host.hold_cause = cause
        host.schedule.held_until = max(host.schedule.held_until, self._clock.now() + seconds)
        return host

    def _share_hold(self, host: Host, seconds: float) -> None:
        self._services.store.hold(host.name, seconds)
        # In one place only, so that lifting it there is enough.
        if self._timetables and (not self._config.store or self._services.store.outage):
            self._timetables.set_wait("holds", host.name, seconds)

    def _host(self, name: str) -> Host:
        if host := self._hosts.get(name):
            return host
        make_room(self._hosts, self._config.max_origins, self._is_in_use)
        self._shared_rates.pop(name, None)
        host = self._hosts[name] = Host(name, self._services)
        return host

    def _host_of(self, request: Request, url: str = "") -> Host | None:
        origin = origin_of(url or target_url(request))
        return self._hosts.get(origin.host) if origin else None

    def _is_in_use(self, name: str, host: Host) -> bool:
        return host.is_in_use or bool(self._services.scheduler.in_flight(name))
