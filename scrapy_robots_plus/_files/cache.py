"""One kind of file for every origin: one fetch for many waiters, freshness, and patience."""

from __future__ import annotations

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from scrapy import Request
from scrapy.exceptions import NotSupported
from twisted.internet.defer import Deferred

from .._answers.errors import NO_SUCH_HOST, Obstacle, RobotsUnreachable, Stopped, describe_error
from .._answers.files import File, Held, ServerError
from .._answers.outage import FIRST_PAUSE, MAX_PAUSE, Outage, asked_wait, doubled
from .._answers.refusals import MAX_AGE, is_timeout, may_pass
from .._reporting.reporter import Reporter
from .._reporting.waits import HostWait
from .._requests.gateways import target_url
from .._requests.kinds import is_media
from .._requests.origin import Origin, origin_of
from .._requests.queue import Awaits, Queue
from .._robotstxt.lines import why_not_robots_txt
from .._robotstxt.printable import printable
from .._settings.config import Config
from .._stores.client import Lease, StoreClient, Taken
from .._time.waits import MustWait, Waits
from .._waiting.scheduler import WaitingScheduler
from .entries import Entries, Entry
from .fetcher import Fetcher
from .proxies import ProxyError
from .routes import OtherRoutes

T = TypeVar("T")
_MIN_POLL, _MAX_POLL = 0.1, 1.0
"""Seconds between looks for a file that another process is fetching."""
_FIRST_DENIAL_SECONDS = 5.0
_START_SECONDS = 60.0
"""Workers that start within this time share a fetch. An older file is an earlier run's."""
_UPDATE_SECONDS = 2.0
"""By then, every crawl that shares the store has heard of a hold."""


class FileServices(NamedTuple):
    """What the cache of each kind of file needs."""

    config: Config
    fetcher: Fetcher
    store: StoreClient
    scheduler: WaitingScheduler
    reporter: Reporter
    waits: Waits


class FileCache(Generic[T]):
    def __init__(
        self,
        services: FileServices,
        path: str,
        read: Callable[[File], T],
        announce: Callable[[T, Request], Awaitable[None]] | None = None,
        *,
        is_quick_to_read: bool = True,
        name: str = "",
    ) -> None:
        self._config = services.config
        self._fetcher = services.fetcher
        self._store = services.store
        self._scheduler = services.scheduler
        self._reporter = services.reporter
        self._waits = services.waits
        self._clock = self._waits.clock
        self._this_run = self._clock.now() - _START_SECONDS
        self._path = path
        self._name = name or path.lstrip("/")
        self._read = read
        self._announce = announce
        self._entries = Entries(
            self._config.max_origins, self._is_awaited, read, is_quick_to_read=is_quick_to_read
        )
        self._loading: dict[Origin, Entry[T]] = {}

    def known(self, origin: Origin, request: Request) -> T | None:
        """What is at hand. A stale file is fetched again, and serves meanwhile."""
        entry = self._entries.get(origin.url)
        if entry is None or entry.file is None:
            return None
        value, age = entry.value, self._clock.wall() - entry.file.fetched_at
        if age > MAX_AGE:
            entry.file = entry.value = value = None
        elif (
            age > self._config.ttl
            or age > self._clock.now() - self._this_run
            or (entry.denials and age > _denial_seconds(entry.denials))
        ):
            is_due = not entry.outage or entry.outage.retry_at <= self._clock.now()
            if is_due and entry.waiters is None:
                self._start(origin, entry, request)
        return value

    def get(self, origin: Origin, request: Request, *, has_waited: bool) -> T:
        """Raises `MustWait` or `RobotsUnreachable`. `has_waited` is true after a wait in place."""
        if (value := self.known(origin, request)) is not None:
            return value
        entry = self._entries.get(origin.url) or self._entries.add(origin.url)
        url, came_from = origin.url + self._path, self._scheduler.queue_of(request)
        if entry.outage and entry.waiters is None and entry.outage.is_old(self._clock.now()):
            entry.outage = entry.routes = None
        # Another worker may have the file. It would take back what this one queues elsewhere.
        is_others = self._scheduler.is_shared and came_from and came_from.awaits is Awaits.TURN
        if outage := entry.outage:
            if entry.routes:
                entry.routes.offer(self._fetcher.routes.key(request), request)
            has_queued = bool(came_from) or self._scheduler.has_left_waiting(url)
            has_waited = has_waited or (has_queued and not is_others)
            outage.holds_media |= is_media(request)
            is_late = is_media(request) and has_waited and self._is_late_for_media(outage)
            if (is_late or self._gives_up(outage, has_waited)) and not _awaits_other_route(entry):
                outage.media_lost += is_late
                raise self._unreachable(Queue(url, Awaits.FILE, origin.host), outage, request)
        if entry.waiters is None:
            self._start(origin, entry, request)
        # At first a request goes back in its own queue: the requests behind it need the same file.
        # Once the file has failed, each is queued again under the file that it needs. Some may be
        # for another origin, or cached.
        queue = Queue(url if outage else origin.url, Awaits.FILE, origin.host)
        held_until = max(entry.held_until, outage.retry_at - MAX_PAUSE if outage else 0.0)
        if came_from and (not outage or (is_others and held_until > self._clock.now())):
            queue = came_from
        opens = partial(_when_loaded, entry, queue, partial(self._scheduler.open_queue, queue))

        def event() -> Deferred[None]:
            loaded: Deferred[None] = Deferred()
            _when_loaded(entry, loaded, partial(loaded.callback, None))
            return loaded

        raise MustWait(queue, opens, event, unless_cached=bool(outage))

    def waits(self) -> list[HostWait]:
        """Each origin that requests wait for, with the seconds until its next try."""
        found, now = [], self._clock.now()
        for origin, entry in self._loading.items():
            if count := self._at_stake(origin, entry):
                cause, kind, due = f"its {self._name}", self._name, None
                if entry.held_until > now:
                    cause, kind, due = "a hold", "hold", entry.held_until - now
                elif outage := entry.outage:
                    cause += f", which has failed ({describe_error(outage.error)})"
                    due = outage.retry_at - now
                found.append(HostWait(origin.host, count, cause, due or 0, due is not None, kind))
        return found

    def close(self) -> None:
        self._entries.close()

    def _gives_up(self, outage: Outage, has_waited: bool) -> bool:
        """A newcomer gets one more try, if that is soon."""
        now = self._clock.now()
        if not outage.gave_up or now >= outage.rests_until:
            return False
        if outage.is_dead_name:
            return True
        return has_waited or outage.retry_at - now > min(self._config.patience, MAX_PAUSE)

    def _is_late_for_media(self, outage: Outage) -> bool:
        return outage.holds_media and outage.has_outlasted_media(self._scheduler.in_place)

    def _unreachable(self, url: Queue, outage: Outage, request: Request) -> RobotsUnreachable:
        why = describe_error(outage.error)
        error = RobotsUnreachable(
            f"{printable(url)} is unreachable ({why}), "
            f"so {printable(target_url(request))} was not requested"
        )
        error.__cause__ = outage.error
        if outage.is_dead_name:
            error.reason = NO_SUCH_HOST
        elif may_pass(outage.error):
            is_held = asked_wait(outage.error) > MAX_PAUSE
            is_unasked = isinstance(outage.error, Held)
            error.obstacle = Obstacle(
                url,
                str(outage.error) if is_unasked else f"has an unreachable {self._name} ({why})",
                "ROBOTS_PLUS_MAX_HOLD" if is_held else "ROBOTS_PLUS_PATIENCE",
                max(outage.rests_until, outage.retry_at) - self._clock.now(),
            )
        return error

    def _start(self, origin: Origin, entry: Entry[T], request: Request) -> None:
        entry.waiters = {}
        self._loading[origin] = entry
        # A copy, since the request goes on and later middlewares write on it.
        self._waits.spawn(self._load(origin, entry, request.copy()))

    async def _load(self, origin: Origin, entry: Entry[T], first: Request) -> None:
        url, started = origin.url + self._path, self._clock.now()
        pause = entry.outage.retry_at - started if entry.outage else 0.0
        tried: deque[Request] = deque()
        while True:
            if pause > 0 and not _has_other_route(entry):
                await self._waits.sleep(pause)
            # The routes of the waiting requests take turns, new ones first.
            if entry.routes and entry.routes.untried:
                tried.append(first)
                first = entry.routes.untried.popleft()
            elif tried:
                tried.append(first)
                first = tried.popleft()
            try:
                await self._try(url, entry, first)
            except Stopped:
                raise
            except Exception as error:
                pause = self._pause_that_is_no_failure(error, started)
                if pause and isinstance(error, Held):
                    entry.held_until = self._clock.now() + pause
                if pause:
                    continue
                outage = self._failed(origin, entry, error)
                entry.routes = entry.routes or OtherRoutes(self._fetcher.routes.key(first))
                entry.routes.failed(at_the_site=isinstance(error, ServerError))
                if entry.value is not None or (outage.gave_up and not _has_other_route(entry)):
                    break
                pause = outage.retry_at - self._clock.now()
                if outage.failures == 1 or self._is_late_for_media(outage):
                    _wake(entry, then={})  # to queue each request again, as `get` explains
            else:
                entry.outage = entry.routes = None
                break
        del self._loading[origin]
        _wake(entry, then=None)
        self._entries.loaded(origin.url)

    def _pause_that_is_no_failure(self, error: Exception, started: float) -> float:
        config = self._config
        if isinstance(error, Held) and error.retry_after <= config.max_hold:
            return error.retry_after
        waited, longest = self._clock.now() - started, config.patience + self._fetcher.timeout(0)
        is_taken = isinstance(error, Taken) and waited < longest
        return min(max(waited / 2, _MIN_POLL), _MAX_POLL) if is_taken else 0.0

    def _failed(self, origin: Origin, entry: Entry[T], error: Exception) -> Outage:
        now, url, has_copy = self._clock.now(), origin.url + self._path, entry.value is not None
        began = now - self._fetcher.timeout(failures=0) if is_timeout(error) else now
        outage = entry.outage = entry.outage or Outage(self._config, began)
        had_given_up = outage.gave_up
        outage.fail(error, now, self._at_stake(origin, entry), has_copy=has_copy)
        if has_copy:
            if outage.failures == 1:
                self._reporter.unreachable(url, error, has_copy=True)
        elif self._fetcher.names.is_dead(url, error):
            outage.end_as_dead_name(now)
            self._reporter.dead_name(origin.host)
        elif outage.gave_up:
            if not had_given_up:
                self._reporter.unreachable(url, error, has_copy=False)
        elif outage.failures == 1:
            self._reporter.first_failure(url, error)
        return outage

    async def _try(self, url: str, entry: Entry[T], first: Request) -> None:
        """Fetch once among all the processes that share the store."""
        lease, fetched, keep_off = Lease(url), None, 0.0
        try:
            with self._fetcher.slots.in_queue():
                stored = await self._store.claim(lease, self._is_fresh)
            oldest = entry.file.fetched_at if entry.file else self._clock.wall() - MAX_AGE
            is_newer = stored and stored.fetched_at > oldest and stored.is_trusted
            newest = stored if is_newer else entry.file
            if not (newest and self._is_fresh(newest)):
                try:
                    newest = fetched = await self._fetch(url, entry, first, newest)
                except (Stopped, Held):
                    raise
                except Exception as error:
                    self._reporter.fetch_failed(url, error)
                    keep_off = min(asked_wait(error), _UPDATE_SECONDS)
                    # A stale file from the store serves only now that the site has failed.
                    if newest and newest is not entry.file:
                        await self._adopt(entry, newest, first)
                    raise
                self._reporter.fetched(fetched)
                entry.denials = entry.denials + 1 if fetched.is_denied else 0
                if entry.denials == 1:
                    self._reporter.denied(fetched)
            await self._adopt(entry, newest, first)
        finally:
            self._store.settle(lease, fetched, keep_off)

    async def _fetch(self, url: str, entry: Entry[T], first: Request, old: File | None) -> File:
        good = old if old and old.is_trusted else None
        failures = entry.outage.failures if entry.outage else 0
        # The other routes are known only after a first failure, when requests are queued again.
        may_try_again = (
            entry.routes.may_know_better if entry.routes else self._config.patience > FIRST_PAUSE
        )
        doubts_proxy = may_try_again and not entry.file
        file = await self._fetcher.fetch(url, first, good, failures, doubts_proxy=doubts_proxy)
        if good and good.body and not file.is_sites_word:
            kind = why_not_robots_txt(file.body)
            answer = f"{kind} in place of the file" if kind else f"HTTP {file.status}"
            raise ServerError(answer, file.status)
        return file

    async def _adopt(self, entry: Entry[T], file: File, first: Request) -> None:
        entry.value, entry.file = self._read(file), file
        if self._announce:
            await self._announce(entry.value, first)

    def _is_fresh(self, file: File) -> bool:
        """A file from the future was fetched before the wall clock went back."""
        longest = min(self._config.ttl, MAX_AGE, self._clock.now() - self._this_run)
        age = self._clock.wall() - file.fetched_at
        return -_START_SECONDS <= age <= longest and file.is_trusted

    def _at_stake(self, origin: Origin, entry: Entry[T]) -> int:
        """How many requests wait for a file."""
        keys = dict.fromkeys([origin.url, origin.url + self._path, *(entry.waiters or ())])
        return sum(self._scheduler.size(key) if isinstance(key, str) else 1 for key in keys)

    def _is_awaited(self, origin: str) -> bool:
        place, scheduler = origin_of(origin), self._scheduler
        host = place.host if place else ""
        queues = origin, origin + self._path, host
        return bool(scheduler.in_flight(host)) or any(map(scheduler.size, queues))


def _denial_seconds(denials: int) -> float:
    """A denial is asked about again soon, then less often: some hosts always deny."""
    return doubled(_FIRST_DENIAL_SECONDS, 2 * (denials - 1), MAX_AGE)


def _has_other_route(entry: Entry[T]) -> bool:
    """A route has failed and the site has not, so the next route need not wait."""
    return bool(_route_has_failed(entry) and entry.routes and entry.routes.untried)


def _awaits_other_route(entry: Entry[T]) -> bool:
    return _has_other_route(entry) or (_route_has_failed(entry) and entry.waiters is not None)


def _route_has_failed(entry: Entry[T]) -> bool:
    """A proxy gave no answer, or a download handler cannot be used."""
    return bool(entry.outage and isinstance(entry.outage.error, (ProxyError, NotSupported)))


def _when_loaded(entry: Entry[T], key: object, wake: Callable[[], None]) -> None:
    if entry.waiters is None:
        wake()
    else:
        entry.waiters[key] = wake


def _wake(entry: Entry[T], *, then: dict[object, Callable[[], None]] | None) -> None:
    waiters, entry.waiters = entry.waiters or {}, then
    for wake in waiters.values():
        wake()
