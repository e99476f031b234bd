"""The one place where a crawl's parts are built and wired, started and stopped."""

from __future__ import annotations

import logging
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from time import thread_time
from typing import TYPE_CHECKING

from scrapy import Spider, signals
from scrapy.exceptions import CloseSpider

from ._admission import Admission
from ._answers.retries import Retries
from ._browser.guard import BrowserGuard
from ._browser.visit import Browsers
from ._checks.checker import Checker
from ._checks.robots import RobotsCheck
from ._files.cache import FileServices
from ._files.fetcher import Fetcher
from ._guard import Guard
from ._guard.inspection import Inspection
from ._guard.retrying import Retrying
from ._guard.sending import Sender
from ._pacing.lane import PacingServices
from ._pacing.pacer import Pacer
from ._reporting.departures import Departures
from ._reporting.reporter import Reporter
from ._reporting.waits import HostWait, requests
from ._scrapy.engine import EngineAdapter, close_spider, closing_as_error, scheduler_of
from ._scrapy.httpcache import HttpCache
from ._scrapy.names import SINCE_2_20, UnsupportedScrapy, note_if_untested
from ._scrapy.spiders import feeds_when_idle, have_it_ask_for_robots_txt
from ._settings.config import Config, SettingError
from ._stores import open_store
from ._stores.client import StoreClient
from ._stores.protocol import Store, StoreError
from ._time.clock import Clock
from ._time.waits import Waits
from ._waiting.backend import QueueBackend
from ._waiting.handback import hand_back
from ._waiting.job import FILE_NAME, Job
from ._waiting.queues import Queues
from ._waiting.rounds import NewRound, is_new_round
from ._waiting.scheduler import WaitingScheduler

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_robots_plus")

_INCOMPLETE = "robots_plus_incomplete"
_WATCH_SECONDS = 0.25
_SAMPLE_SECONDS, _SAMPLE_SHARE = 0.1, 0.005
"""How often the report notes who waits, unless that takes more than this share of the time."""
_GRACE_SECONDS = 0.25
"""For the last items to ask for their media, once the spider is closing."""
_FILE_SECONDS = 10.0
"""For that media to get its robots.txt."""
_MAX_FINISHING_SECONDS = 60.0
"""A service manager would soon kill the process, which is worse for the job than missing files."""


class Runtime:
    """Whatever can be wrong with the settings is raised on creation, which stops the crawl."""

    def __init__(
        self, crawler: Crawler, config: Config, clock: Clock, store: Store | None = None
    ) -> None:
        self._crawler = crawler
        self._config = config
        self._robots = RobotsCheck(crawler, config)
        self._waits = Waits(clock)
        self.crawl: Crawl | None = None
        self.failure: Exception | None = None
        self._round: NewRound | None = None
        with ExitStack() as stack:
            self.reporter = Reporter(crawler, config, clock)
            stack.callback(self.reporter.close)
            self._job = _open_job(crawler, clock)
            self._is_new_round = bool(self._job) and is_new_round(crawler.settings["JOBDIR"])
            if self._job:
                stack.callback(self._job.close)
            store = store or open_store(config.store)
            self._cleanup = stack.pop_all()
        if store.blocks:
            logger.info("Sharing robots.txt files and host clocks through %s", store)
        self._store = StoreClient(store, self._waits)

    def connect(self) -> None:
        note_if_untested()
        connect = self._crawler.signals.connect
        connect(self._opened, signals.spider_opened)
        connect(self._started, signals.engine_started)
        connect(self.close, signals.spider_closed)

    def join(self, engine: EngineAdapter | None = None) -> Crawl:
        """Hook into the engine, once. That is at `spider_opened`, or at the first download if a
        pipeline makes one before that.
        """
        if not self.crawl:
            engine = engine or EngineAdapter(self._crawler, self._stop)
            backend, job = self._storage_for(engine)
            self.crawl = Crawl(
                self._crawler,
                self._config,
                engine=engine,
                backend=backend,
                job=job,
                robots=self._robots,
                store=self._store,
                reporter=self.reporter,
                waits=self._waits,
            )
        return self.crawl

    async def close(self) -> None:
        self._waits.stop()
        if self.crawl:
            self.crawl.close()
        await self._store.close()
        self._cleanup.close()

    def _storage_for(self, engine: EngineAdapter) -> tuple[QueueBackend | None, Store | None]:
        if not engine.scheduler.redis_queue:
            return self._job, self._job
        from ._waiting.redis import RedisBackend

        backend = RedisBackend(engine.scheduler.redis_queue)
        backend.open()
        self._cleanup.callback(backend.close)
        is_store = backend.outlives_run and not (self._job or self._config.store)
        return backend, backend if is_store else self._job

    async def _opened(self) -> None:
        try:
            crawl = self.join()
            if self._job and self._is_new_round:
                self._round = NewRound(self._crawler, self._job, crawl.is_scheduled)
        except (UnsupportedScrapy, StoreError) as error:
            logger.critical("The crawl cannot start: %s", error)
            self.failure = error
            return
        await crawl.start()

    def _started(self) -> None:
        if self.failure:
            close_spider(self._crawler, "robots_plus_error", error=True)

    def _stop(self, error: Exception) -> None:
        if not self.failure:
            logger.critical("The crawl must stop: %s", error)
            self.failure = error
            close_spider(self._crawler, "robots_plus_error", error=True)


class Crawl:
    """The parts that need a running engine."""

    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        *,
        engine: EngineAdapter,
        backend: QueueBackend | None,
        job: Store | None,
        robots: RobotsCheck,
        store: StoreClient,
        reporter: Reporter,
        waits: Waits,
    ) -> None:
        settings, spider = crawler.settings, crawler.spider
        assert spider
        self._crawler, self._engine, self._store = crawler, engine, store
        self._reporter, self._waits = reporter, waits
        fetcher = Fetcher(crawler, engine, waits, config)
        self._scheduler = scheduler = WaitingScheduler(
            engine,
            backend,
            spider=spider,
            settings=settings,
            patience=config.patience,
            queued_fetches=lambda: fetcher.slots.queued,
            reporter=reporter,
            clock=waits.clock,
        )
        self.is_scheduled = scheduler.is_scheduled
        retries = Retries(settings, spider)
        pacing = PacingServices(config, waits, store, scheduler, engine)
        self._pacer = Pacer(pacing, retries, reporter, job, fetcher.routes.request)
        files = FileServices(config, fetcher, store, scheduler, reporter, waits)
        self.checker = Checker(robots, files, crawler.signals)
        checker, pacer = self.checker, self._pacer
        cache = HttpCache(engine, retries, config) if engine.has_cache else None
        self._admission = admission = Admission(pacing, checker, pacer, cache, reporter)
        browser_guard = BrowserGuard(pacing, admission, checker, pacer, reporter)
        browsers = Browsers(settings, browser_guard, reporter)
        self.guard = Guard(
            admission,
            Sender(admission, pacer, fetcher, browsers, reporter.departures),
            Retrying(pacing, pacer, cache),
            Inspection(pacing, admission, checker, reporter),
        )
        self._is_summarized = False
        self._feeds_spider = feeds_when_idle(spider)
        have_it_ask_for_robots_txt(spider)
        reporter.started(config, robots.default_agent)
        self._pacer.resume_job()
        engine.install(scheduler, self.guard)
        scheduler.on_close = self.summarize
        scheduler.start()

    async def start(self) -> None:
        await self._pacer.take_updates(is_first=True)
        self._store.watch(self._pacer.take_updates, self._is_busy)
        self._crawler.signals.connect(self._idle, signals.spider_idle)
        if self._feeds_spider:
            self._crawler.signals.connect(self._feed_spider, signals.scheduler_empty)
        self._waits.spawn(self._tick())
        self._waits.spawn(self._watch_for_closing())
        if interval := self._crawler.settings.getfloat("LOGSTATS_INTERVAL"):
            self._waits.spawn(self._log_progress(interval))
        if self._reporter.departures:
            self._waits.spawn(self._record_waits(self._reporter.departures))

    def summarize(self, reason: str = "") -> None:
        if not self._is_summarized:
            self._is_summarized = True
            self._reporter.summarize(self._scheduler.postponed(), self._pacer.limits())
            if reason == _INCOMPLETE:
                self._reporter.incomplete()

    def close(self) -> None:
        self._pacer.close()
        self._admission.close()
        self.checker.close()
        self.summarize()

    def _idle(self) -> None:
        if self._reporter.losses.are_too_many:
            raise closing_as_error(_INCOMPLETE)
        if self._scheduler.leaves_work:
            raise CloseSpider("robots_plus_postponed")
        if SINCE_2_20 and self._reporter.never_began():  # as the built-in middleware does
            raise CloseSpider("robotstxt_denied")

    def _feed_spider(self) -> None:
        """A `RedisSpider` waits for `spider_idle`, which waiting requests hold back."""
        if self._scheduler.waiting and self._scheduler.has_room:
            self._crawler.spider.schedule_next_requests()  # type: ignore[union-attr]

    def _is_busy(self) -> bool:
        """An idle crawl can wait for the updates of each second."""
        return bool(self._engine.downloads or self._admission.tickets)

    async def _tick(self) -> None:
        while True:
            await self._waits.sleep(1)
            self._store.renew_leases()
            self._scheduler.tick()
            self._pacer.flush()
            if self._scheduler.in_place and self._engine.memory.is_reached:
                self._reporter.paused_for_media()
            if self._feeds_spider and self._scheduler.waiting:
                self._engine.wake()

    async def _watch_for_closing(self) -> None:
        """The engine waits for every request in progress, and sends no signal before that."""
        while not self._engine.is_closing:
            await self._waits.sleep(_WATCH_SECONDS)
        clock = self._waits.clock
        began, was_finishing = clock.now(), True
        while clock.now() < began + _MAX_FINISHING_SECONDS and not self._engine.drops_downloads:
            is_finishing = self._is_finishing_media(clock.now() - began)
            if not (is_finishing or was_finishing):
                break
            was_finishing = is_finishing
            await self._waits.sleep(_GRACE_SECONDS)
        self._waits.stop()

    def _is_finishing_media(self, elapsed: float) -> bool:
        """Or its item is exported without it, and a later run takes that item's page for done."""
        waiting = self._scheduler.in_place
        may_get_file = elapsed < _FILE_SECONDS and any(w.seconds <= 0 for w in self.checker.waits())
        if self._pacer.serve_only_direct() or (waiting and may_get_file):
            self._reporter.finishing_direct_downloads(waiting, _MAX_FINISHING_SECONDS)
            return True
        # A download may yet bring more media. A browser's page may be waiting for us to stop.
        return any(not request.meta.get("playwright") for request in self._engine.downloads)

    async def _log_progress(self, interval: float) -> None:
        while True:
            before = self._reporter.losses.total
            await self._waits.sleep(interval)
            rate = (self._reporter.losses.total - before) / interval
            waits, postponed = self._who_waits(), self._scheduler.postponed()
            ready = self._scheduler.waiting - sum(wait.requests for wait in waits)
            self._reporter.progress(waits, postponed, self._seconds_for_rest(max(ready, 0), rate))

    def _seconds_for_rest(self, ready: int, rate: float) -> float | None:
        """For the scheduler's requests, and ours that are `ready` and wait only for room in Scrapy.

        At the rate of the last interval. None if that cannot be told.
        """
        try:
            count = ready + len(self._engine.scheduler.scheduler)
        except Exception:  # it has no length, or its server is down
            return None
        if self._scheduler.is_full() or (count and not rate):
            return None
        return count and count / rate

    async def _record_waits(self, departures: Departures) -> None:
        # One sample may be slowed by the garbage collector or by another process.
        costs = deque([0.0], maxlen=3)
        while True:
            began = thread_time()
            departures.waiting(self._who_waits())
            costs.append(thread_time() - began)
            await self._waits.sleep(min(max(_SAMPLE_SECONDS, min(costs) / _SAMPLE_SHARE), 10.0))

    def _who_waits(self) -> list[HostWait]:
        return [*self._pacer.waits(), *self.checker.waits()]


def hand_back_stored_requests(spider: Spider) -> None:
    """For a crawl with the plugin off: Scrapy cannot see what an earlier run left waiting."""
    crawler = spider.crawler
    scheduler, folder = scheduler_of(crawler), crawler.settings["JOBDIR"]
    with ExitStack() as stack:
        backends: list[QueueBackend] = []
        if scheduler.redis_queue and not scheduler.redis_queue.flush_on_start:
            from ._waiting.redis import RedisBackend

            backends.append(RedisBackend(scheduler.redis_queue))
        if folder and Path(folder, FILE_NAME).exists():
            backends.append(job := Job(folder))
            stack.callback(job.close)
        for backend in backends:
            queues = Queues(spider, backend, lambda queue, change: None)
            queues.recount()
            if count := hand_back(queues, queues.names(), scheduler.scheduler):
                logger.info(
                    "Gave the scheduler %s that an earlier run left waiting", requests(count)
                )


def _open_job(crawler: Crawler, clock: Clock) -> Job | None:
    if not (folder := crawler.settings["JOBDIR"]):
        return None
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Job(folder, clock.wall)
    except (OSError, StoreError) as error:
        raise SettingError(f"JOBDIR cannot be used: {error}") from None
