"""Scrapy's engine and downloader in small, behind the interface of `EngineAdapter`."""

from collections import defaultdict
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from scrapy import Request, Spider, signals
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.exceptions import CloseSpider
from twisted.internet.defer import DeferredSemaphore

from scrapy_robots_plus._policy.config import Config
from scrapy_robots_plus._policy.origin import origin_of
from scrapy_robots_plus._policy.requests import ROBOTS_FETCH, checked_origin
from scrapy_robots_plus._runtime import Runtime
from scrapy_robots_plus._scrapy.clients import Client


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


class Engine:
    """One run of one spider."""

    is_paused = drops_downloads = False

    def __init__(self, world, settings):
        self.world, self.clock, self.stats = world, world.clock, Stats()
        self.reason = self.closed_at = self.asked_to_stop_at = None
        self.is_closing = self._is_awake = False
        self._in_progress, self._active = 0, set()
        self._limit = settings.getint("CONCURRENT_REQUESTS")
        per_host = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._slots = defaultdict(lambda: DeferredSemaphore(per_host))
        spider = Spider("simulated")
        spider.crawler = crawler = SimpleNamespace(
            settings=settings, stats=self.stats, signals=Signals(), spider=spider
        )
        self._signals = crawler.signals
        self._retry = settings.getbool("RETRY_ENABLED") and RetryMiddleware.from_crawler(crawler)
        self.clients = SimpleNamespace(of=lambda request: Client())
        self.memory = SimpleNamespace(is_reached=False, make_room_for_items=lambda _: None)
        self.scheduler = SimpleNamespace(
            scheduler=world.scheduler,
            redis_queue=None,
            is_known=world.is_scheduler_known,
            next_request=lambda may_block: world.scheduler.next_request(),
        )
        self._runtime = Runtime(crawler, Config.from_settings(settings), self.clock, world.store)
        job = self._runtime._job
        self._runtime._storage_for = lambda engine: (world.backend_of(job), job)
        self._guard = self._runtime.join(self).guard
        self._is_running = False
        self._spawn(self._start())

    # What the plugin sees.

    def install(self, scheduler, download, left_downloader):
        self._scheduler, self._download, self._left = scheduler, download, left_downloader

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
        pass

    def is_cached(self, request):
        return False

    async def download(self, request):
        while isinstance(result := await self._fetch(request), Request):
            request = result
        return result

    # What a test does.

    def crawl(self, request):
        if not self._scheduler.has_parked(request):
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
        self._scheduler.close(self.reason)
        await self._runtime.close()
        self.closed_at = self.clock.now()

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
                self.crawl(Request(url, dont_filter=url == request.url))
            for url in () if isinstance(result, Exception) else request.meta.get("media", ()):
                self._spawn(self._direct(Request(url)))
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
        try:
            await self.clock.sleep(0)
            try:
                origin = checked_origin(request)
                result = origin and await self._guard.admit(request, origin)
                result = result or await self._through_slot(request)
            except Exception as error:
                result = self._retry and self._retry.process_exception(request, error)
                if not (result := result or self._guard.take_back(request, error)):
                    raise
            if self._retry and not isinstance(result, Request):
                result = self._retry.process_response(request, result)
            await self.clock.sleep(0)
            return result
        finally:
            self._active.discard(request)
            self._left(request, None)
            self.wake()

    async def _through_slot(self, request):
        slot = self._slots[request.meta.get("download_slot") or origin_of(request.url).host]
        await slot.acquire()
        try:
            return await self._download(self.world.send, request)
        finally:
            self.clock.call_later(0, slot.release)
