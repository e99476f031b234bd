"""The hooks into the engine. `tests/scrapy_internals/` holds the contract of each."""

from __future__ import annotations

from asyncio import CancelledError
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from scrapy import Request, signals
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import AlreadyCalledError

from .._answers.errors import Stopped
from .._requests.kinds import CONTROL, ROBOTS_FETCH
from .backpressure import Backpressure
from .clients import Client, Clients
from .memory import memory_limit_of
from .middlewares import count_only_failures, see_before_retry
from .names import SINCE_2_20, UnsupportedScrapy, has, require
from .schedulers import SchedulerAdapter

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

NAMES = (
    "_slot.nextcall.schedule",
    "downloader.active",
    "downloader.fetch",
    "downloader.handlers",
    "downloader.middleware.methods",
    "state.name" if SINCE_2_20 else "_slot.closing",
)
"""Without one of these, a request could be forbidden, early or lost."""
_CLOSED = "The spider closed while a file was fetched"
_CLOSING_STATES = ("SPIDER_CLOSING", "STOPPING", "STOPPED")
_SLOT_NAMES = ("active", "close", "concurrency", "delay", "lastseen", "transferring")
_WITHOUT_SLOTS = "DOWNLOAD_DELAY may make paced hosts wait longer than they need to"


class Scheduler(Protocol):
    """What takes the scheduler's place in the engine."""

    def enqueue_request(self, request: Request) -> bool: ...

    def next_request(self) -> Request | None: ...

    def has_pending_requests(self) -> bool: ...

    def close(self, reason: str) -> Any: ...

    @property
    def waiting(self) -> int: ...

    def has_turn(self) -> bool:
        """Whether a paced host's turn has come, which `next_request` serves first."""

    def is_full(self) -> bool:
        """Makes `needs_backout()` true for the spider, while the engine goes on taking requests."""


class Hooks(Protocol):
    def download(self, client: Client, request: Request) -> Awaitable[Response]:
        """Stands between the download slot and the network."""

    def before_retry(self, request: Request, result: object) -> Awaitable[object] | None:
        """Sees a response or an exception just before `RetryMiddleware` does."""

    def left_downloader(self, request: Request, result: object) -> None:
        """Called however a request leaves."""


class _PastEngine(IgnoreRequest):
    """Carries a control's response, which the engine would count and announce as a page."""

    def __init__(self, response: Response) -> None:
        self.response = response


class _SchedulerProxy:
    """Ours for the engine's four calls, and the user's for any other name. It is a class of its
    own because `__getattr__` slows every use of an object's attributes.
    """

    supports_skip_dupefilter_once = True

    def __init__(self, ours: Scheduler, users: Any) -> None:
        self._users = users
        self.enqueue_request, self.next_request = ours.enqueue_request, ours.next_request
        self.has_pending_requests, self.close = ours.has_pending_requests, ours.close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._users, name)

    def __len__(self) -> int:
        return len(self._users)

    def __bool__(self) -> bool:
        return True


class _ActiveRequests(set[Request]):
    """The downloader's requests, from which we take our own fetches. Those then count neither
    against `CONCURRENT_REQUESTS` nor as work that keeps a finished crawl open.
    """

    remove = set.discard
    limit: int
    spare: Callable[[], int]
    """How many more to leave out of the count, once that has reached the limit."""

    def __len__(self) -> int:
        count = super().__len__()
        return count - self.spare() if 0 < self.limit <= count else count


class _InProgress(set[Request]):
    """The engine's requests. It waits for the plugin's own fetches only once it is closing."""

    engine: EngineAdapter

    def __bool__(self) -> bool:
        return any(ROBOTS_FETCH not in each.meta or self.engine.is_closing for each in self)


def close_spider(crawler: Crawler, reason: str, *, error: bool) -> None:
    """Soon. From Scrapy 2.20, an `error` makes `scrapy crawl` exit with 1."""
    engine: Any = crawler.engine
    flags = {"error": error} if SINCE_2_20 else {}
    engine.pause()
    call_later(0, lambda: deferred_from_coro(engine.close_spider_async(reason=reason, **flags)))


def closing_as_error(reason: str) -> CloseSpider:
    return CloseSpider(reason, error=True) if SINCE_2_20 else CloseSpider(reason)


def scheduler_of(crawler: Crawler) -> SchedulerAdapter:
    engine: Any = crawler.engine
    require(engine, ["_slot.scheduler"])
    return SchedulerAdapter(engine._slot.scheduler, crawler.settings)


class EngineAdapter:
    def __init__(self, crawler: Crawler, on_bypass: Callable[[Exception], None]) -> None:
        """`on_bypass` is told of a response that was downloaded without `Hooks.download`."""
        self._crawler, self._on_bypass = crawler, on_bypass
        self._engine: Any = crawler.engine
        require(self._engine, NAMES)
        self._slot: Any = self._engine._slot
        self._downloader: Any = self._engine.downloader
        self._cache = crawler.get_downloader_middleware(HttpCacheMiddleware)
        self.has_cache = bool(self._cache)
        self._has_slots = has(self._downloader, ["slots.get"], _WITHOUT_SLOTS)
        self._backpressure = Backpressure()
        self._unannounced = 0
        """The responses that have come through our hook, and that Scrapy has yet to announce."""
        self.scheduler = scheduler_of(crawler)
        self.clients = Clients(self._downloader.handlers, crawler.settings)
        self.memory = memory_limit_of(self._engine, crawler.settings)

    def install(self, scheduler: Scheduler, hooks: Hooks) -> None:
        """Only this crawl's own objects are changed."""
        downloader, fetch = self._downloader, self._downloader.fetch

        def fetch_and_tell(request: Request, *args: object) -> Any:
            if ROBOTS_FETCH in request.meta:  # our own fetches have limits of their own
                fetching = self.memory.exempt(request, partial(fetch, request, *args))
                downloader.active.discard(request)
            else:
                fetching = fetch(request, *args)
            return fetching.addBoth(left, request)

        def left(result: object, request: Request) -> object:
            hooks.left_downloader(request, result)
            if CONTROL in request.meta and isinstance(result, Response):
                raise _PastEngine(result)
            return result

        async def download(request: Request) -> Response:
            response = await self.clients.of(request).queue(hooks.download, request)
            self._unannounced += 1
            return response

        self._slot.scheduler = _SchedulerProxy(scheduler, self.scheduler.scheduler)
        active = downloader.active = _ActiveRequests(downloader.active)
        active.limit = self._crawler.settings.getint("CONCURRENT_REQUESTS")
        active.spare = lambda: self._queued_in_slots() if scheduler.has_turn() else 0
        downloader.fetch = fetch_and_tell
        downloader.handlers.download_request_async = download
        self._crawler.signals.connect(self._downloaded, signals.response_downloaded)
        see_before_retry(self._crawler, downloader.middleware.methods, hooks.before_retry)
        count_only_failures(downloader.middleware.methods)

        # The rest serves speed and memory.
        stays = "A finished crawl stays open while a robots.txt is fetched again"
        if SINCE_2_20 and has(self._slot, ["inprogress"], stays):
            self._slot.inprogress = _InProgress(self._slot.inprogress)
            self._slot.inprogress.engine = self
        if SINCE_2_20:
            has(self._engine, ["_stop_mode"], "A second Ctrl-C may wait for a job's media")
        self.memory.install(lambda: bool(scheduler.waiting))
        self._backpressure.install(self._engine, scheduler.is_full)

    def wake(self) -> None:
        """Have the engine ask for requests now, not at its next heartbeat."""
        self._slot.nextcall.schedule()

    def end_round(self) -> None:
        self._backpressure.end_round()

    @property
    def is_paused(self) -> bool:
        return bool(self._engine.paused)

    @property
    def is_closing(self) -> bool:
        """True from when the engine starts to wait for the requests in progress."""
        if SINCE_2_20:
            return self._engine.state.name in _CLOSING_STATES
        return self._slot.closing is not None

    @property
    def drops_downloads(self) -> bool:
        """True after a second Ctrl-C, from Scrapy 2.20. Earlier ones kill the process then."""
        return getattr(self._engine, "_stop_mode", None) == "fast"

    @property
    def downloads(self) -> set[Request]:
        """The requests in the downloader, less our own and those that wait in place."""
        active: set[Request] = self._downloader.active
        return active

    def refund_delay(self, request: Request) -> None:
        """A request leaves its download slot unsent, so the next need not wait `DOWNLOAD_DELAY`.
        Otherwise a full slot would turn a short pause into many times that delay.
        """
        if (slot := self._slot_of(request)) and slot.delay and slot.transferring == {request}:
            slot.close()  # its timer
            slot.lastseen -= 2 * slot.delay  # the most that jitter makes of it

    def put_off_delay(self, request: Request, seconds: float) -> None:
        """A request has waited in its download slot, so `DOWNLOAD_DELAY` counts from later."""
        if slot := self._slot_of(request):
            slot.lastseen += seconds

    def is_next_in_slot(self, request: Request) -> bool:
        """Whether it is in its download slot, and no request that waits in place keeps it there."""
        slot = self._slot_of(request)
        if not (slot and request in slot.active):
            return False
        return bool(len(slot.transferring - self._downloader.active) < slot.concurrency)

    async def download(self, request: Request) -> Response:
        """Through the middlewares, but not the scheduler. Raises `Stopped` if the engine has."""
        try:
            response: Response = await self._engine.download_async(request)
        except _PastEngine as carrier:
            return carrier.response
        except (Exception, CancelledError) as error:
            is_too_late = self.is_closing and isinstance(error, (RuntimeError, AlreadyCalledError))
            if self.drops_downloads or is_too_late:
                raise Stopped(_CLOSED) from None
            raise
        return response

    def close_if_asked(self, error: Exception) -> None:
        """Raises `Stopped` for a middleware's `CloseSpider`, which Scrapy heeds from 2.20."""
        if SINCE_2_20 and isinstance(error, CloseSpider):
            close_spider(self._crawler, error.reason, error=error.error)
            raise Stopped(_CLOSED) from None

    @contextmanager
    def uncounted(self, request: Request) -> Iterator[None]:
        """Keep a request in the downloader from counting against Scrapy's limits."""
        if request not in self._downloader.active or ROBOTS_FETCH in request.meta:
            yield
            return
        self._downloader.active.discard(request)
        self.memory.uncount(request)
        self.wake()
        try:
            yield
        finally:
            self._downloader.active.add(request)
            self.memory.count(request)

    def is_cached(self, request: Request) -> bool:
        """Whether the HTTP cache will answer a request."""
        return bool(self._cached_copy(request, None))

    def stale_copy(self, request: Request) -> Response | None:
        """What the HTTP cache would put in the place of a server error."""
        if copy := self._cached_copy(request, Response(request.url, status=503)):
            assert self._cache
            self._cache.stats.inc_value("httpcache/errorrecovery")
            copy.flags.append("cached")
        return copy

    def _cached_copy(self, request: Request, answer: Response | None) -> Response | None:
        if not self._cache or request.meta.get("dont_cache"):
            return None
        policy, storage = self._cache.policy, self._cache.storage
        probe = request.copy()  # they write on what they are given
        with suppress(Exception):  # a damaged entry is the cache's to report
            if not policy.should_cache_request(probe):
                return None
            copy: Response | None = storage.retrieve_response(self._crawler.spider, probe)
            if copy and answer and policy.is_cached_response_valid(copy, answer, probe):
                return copy
            if copy and not answer and policy.is_cached_response_fresh(copy, probe):
                return copy
        return None

    def cache(self, request: Request, response: Response) -> None:
        """Store a response that the HTTP cache has passed over, if its policy allows that."""
        assert self._cache
        policy, storage = self._cache.policy, self._cache.storage
        if policy.should_cache_request(request) and policy.should_cache_response(response, request):
            storage.store_response(self._crawler.spider, request, response)

    def _downloaded(self, **_: object) -> None:
        """A name can stay and lose its use, so we check that each response has passed our hook."""
        self._unannounced -= 1
        if self._unannounced < 0:
            self._on_bypass(UnsupportedScrapy("a response was downloaded without the last check"))

    def _queued_in_slots(self) -> int:
        """They use no connection. Behind one host's `DOWNLOAD_DELAY` they can fill the downloader,
        and every paced host would then get a turn only as often as that host does.
        """
        counts = Counter(filter(None, map(self._slot_of, self._downloader.active)))
        return sum(max(count - slot.concurrency, 0) for slot, count in counts.items())

    def _slot_of(self, request: Request) -> Any:
        slot = self._has_slots and self._downloader.slots.get(request.meta.get("download_slot"))
        if slot:
            self._has_slots = has(slot, _SLOT_NAMES, _WITHOUT_SLOTS)
        return self._has_slots and slot
