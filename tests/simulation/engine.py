"""Scrapy's engine and downloader in small, behind the interface of `EngineAdapter`."""

import math
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from scrapy import Request, Spider, signals
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from twisted.internet.defer import Deferred

from scrapy_robots_plus._requests.kinds import ROBOTS_FETCH, checked_origin, is_own
from scrapy_robots_plus._requests.origin import origin_of
from scrapy_robots_plus._runtime import Runtime
from scrapy_robots_plus._scrapy.clients import Client
from scrapy_robots_plus._settings.config import Config


def _nothing(*args):
    pass


class EndOfRound(Exception):
    pass


class Stats(dict):
    def __bool__(self):
        return True

    def inc_value(self, key, count=1):
        self[key] = self.get(key, 0) + count

    def set_value(self, key, value):
        self[key] = value

    def max_value(self, key, value):
        self[key] = max(self.get(key, value), value)


class Signals(dict):
    def connect(self, receiver, signal):
        self[signal] = receiver

    def disconnect(self, receiver, signal):
        del self[signal]

    def send_catch_log(self, signal, **arguments):
        pass

    async def send_catch_log_async(self, signal, **arguments):
        pass


class Slot:
    """A download slot, with Scrapy's delay and jitter."""

    def __init__(self, clock, settings, dice):
        self._clock, self._dice = clock, dice
        self._free = self.concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self.active, self.transferring = set(), set()
        self.delay, self.last_seen = settings.getfloat("DOWNLOAD_DELAY"), -math.inf
        self._queue, self._timer = deque(), None

    def acquire(self):
        self._queue.append(turn := Deferred())
        self.process()
        return turn

    def release(self):
        self._free += 1
        self.process()

    def process(self, *, is_due=False):
        if self._timer and not is_due:
            return
        self._timer = None
        while self._queue and self._free and not self._timer:
            wait = self.last_seen + self.delay * self._dice.uniform(0.5, 1.5) - self._clock.now()
            if self.delay and wait > 0:
                self._timer = self._clock.call_later(wait, lambda: self.process(is_due=True))
            else:
                self.last_seen, self._free = self._clock.now(), self._free - 1
                self._queue.popleft().callback(None)

    def refund(self):
        self.last_seen -= 2 * self.delay
        if self._timer:
            self._timer.cancel()
            self._timer = None


class Engine:
    """One run of one spider."""

    has_cache = is_paused = drops_downloads = False

    def __init__(self, world, settings):
        self.world, self.clock, self.stats = world, world.clock, Stats()
        self.reason = self.closed_at = self.asked_to_stop_at = None
        self.is_closing = self._is_awake = False
        self._in_progress, self._active = 0, set()
        self._limit = settings.getint("CONCURRENT_REQUESTS")
        self._slots = defaultdict(lambda: Slot(self.clock, settings, world.dice))
        spider = Spider("simulated")
        spider.crawler = crawler = SimpleNamespace(
            settings=settings, stats=self.stats, signals=Signals(), spider=spider
        )
        self._signals = crawler.signals
        self._retry = settings.getbool("RETRY_ENABLED") and RetryMiddleware.from_crawler(crawler)
        self._client = Client(world.send)
        self.clients = SimpleNamespace(of=lambda request: self._client)
        self.memory = SimpleNamespace(
            is_reached=False, make_room_for_items=_nothing, forget=_nothing
        )
        self.scheduler = SimpleNamespace(
            scheduler=world.scheduler,
            redis_queue=None,
            blocks_for=0,
            is_known=world.is_scheduler_known,
            next_request=lambda may_block: world.scheduler.next_request(),
        )
        self._join(crawler)
        self._is_running = False
        self._spawn(self._start())

    def _join(self, crawler):
        world, config = self.world, Config.from_settings(crawler.settings)
        self._runtime = Runtime(crawler, config, self.clock, world.store)
        job = self._runtime._job
        self._runtime._storage_for = lambda engine: (world.backend_of(job), job)
        self._runtime.join(self)

    # What the plugin sees.

    def install(self, scheduler, hooks):
        self._scheduler, self._guard = scheduler, hooks

    def wake(self):
        if not self._is_awake:
            self._is_awake = True
            self.clock.call_later(0, self._round)

    def end_round(self):
        raise EndOfRound

    @property
    def downloads(self):
        return self._active

    @contextmanager
    def uncounted(self, request):
        was_counted = request in self._active
        self._active.discard(request)
        self.wake()
        try:
            yield
        finally:
            if was_counted:
                self._active.add(request)

    def close_if_asked(self, error):
        pass

    def refund_delay(self, request):
        self._slot_of(request).refund()

    def put_off_delay(self, request, seconds):
        self._slot_of(request).last_seen += seconds

    def is_next_in_slot(self, request):
        slot = self._slot_of(request)
        waiting_in_place = slot.transferring - self._active
        return request in slot.active and len(waiting_in_place) < slot.concurrency

    def is_cached(self, request):
        return False

    def stale_copy(self, request):
        return None

    async def download(self, request):
        while isinstance(result := await self._fetch(request), Request):
            request = result
        return result

    # What a test does.

    def crawl(self, request):
        self._scheduler.enqueue_request(request)
        self.wake()

    def stop(self, reason="shutdown"):
        if not self.is_closing:
            self.is_closing, self.reason, self.asked_to_stop_at = True, reason, self.clock.now()
            self._spawn(self._close())

    def _spawn(self, work):
        self.clock.start(work).addErrback(self.world.crashes.append)

    async def _start(self):
        await self._runtime.crawl.start()
        self._is_running = True
        while not self.is_closing:
            self.wake()
            await self.clock.sleep(5)  # the heartbeat

    async def _close(self):
        while self._in_progress or self._active:
            await self.clock.sleep(0.01)
        assert not self._left_in_flight()
        self._scheduler.close("")  # the crawl tests cover what is logged of the reason
        await self._runtime.close()
        self.closed_at = self.clock.now()

    def _left_in_flight(self):
        """Each of these would take one of its limit's places for the rest of a crawl."""
        limits = self._runtime.crawl._pacer._scopes.limits.values()
        return [each for x in limits for each in x._in_flight if not is_own(each)]

    def _round(self):
        self._is_awake = False
        if self.is_closing or not self._is_running:
            return
        with suppress(EndOfRound):
            while len(self._active) < self._limit and (request := self._scheduler.next_request()):
                self._spawn(self._scheduled(request))
            is_busy = self._in_progress or self._active or self._scheduler.has_pending_requests()
            if not is_busy and self.clock.now() >= self.world.stays_until:
                try:
                    self._signals[signals.spider_idle]()
                except CloseSpider as closing:
                    self.stop(closing.reason)
                self.stop("finished")

    async def _scheduled(self, request):
        self._in_progress += 1
        try:
            result = await self._fetch(request)
        except Exception as error:
            result = error
        if isinstance(result, Request):
            self.crawl(result)
        else:
            for url in self.world.ended(request, result):
                self.crawl(self.world.request(url, dont_filter=url == request.url))
            for url in () if isinstance(result, Exception) else request.meta.get("media", ()):
                self._spawn(self._direct(Request(url, NO_CALLBACK)))
        self._in_progress -= 1
        self.wake()

    async def _direct(self, request):
        self._in_progress += 1
        self.world.asked.append(request.url)
        try:
            result = await self.download(request)
        except Exception as error:
            result = error
        self.world.ended(request, result)
        self._in_progress -= 1
        self.wake()

    async def _fetch(self, request):
        """The downloader, with this plugin's middleware and then Scrapy's retries."""
        if ROBOTS_FETCH not in request.meta:
            self._active.add(request)
        self.world.count_pass()
        result = None
        try:
            await self.clock.sleep(0)
            try:
                origin = checked_origin(request)
                result = origin and await self._guard.admit(request, origin)
                result = result or await self._through_slot(request)
            except Exception as error:
                if self._retry and (seeing := self._guard.before_retry(request, error)):
                    await seeing
                result = self._retry and self._retry.process_exception(request, error)
                if not (result := result or self._guard.take_back(request, error)):
                    raise
            if self._retry and not isinstance(result, Request):
                if seeing := self._guard.before_retry(request, result):
                    await seeing
                result = self._retry.process_response(request, result)
            if not isinstance(result, Request):
                result = await self._guard.received(request, result)
            await self.clock.sleep(0)
            return result
        finally:
            self._active.discard(request)
            self._guard.left_downloader(request, result if isinstance(result, Response) else None)
            self.wake()

    def _slot_of(self, request):
        return self._slots[request.meta.get("download_slot") or origin_of(request.url).host]

    async def _through_slot(self, request):
        slot = self._slot_of(request)
        slot.active.add(request)
        await slot.acquire()
        slot.transferring.add(request)
        try:
            return await self._guard.download(self._client, request)
        finally:
            slot.active.discard(request)
            slot.transferring.discard(request)
            self.clock.call_later(0, slot.release)


class PlainEngine(Engine):
    """Scrapy with its own retries, and no plugin."""

    _left_in_flight = _nothing

    def _join(self, crawler):
        async def nothing(*args):
            pass

        async def received(request, response):
            return response

        queue = self.world.scheduler
        names = "enqueue_request", "next_request", "has_pending_requests"
        methods = {name: getattr(queue, name) for name in names}
        guard = SimpleNamespace(
            admit=nothing,
            download=lambda client, request: client.send(request),
            received=received,
            **dict.fromkeys(("before_retry", "take_back", "left_downloader"), _nothing),
        )
        self.install(SimpleNamespace(**methods, close=_nothing), guard)
        self._runtime = SimpleNamespace(crawl=SimpleNamespace(start=nothing), close=nothing)
        self._signals[signals.spider_idle] = _nothing
