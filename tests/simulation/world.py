"""Sites, storage and runs on one clock, with the ledger of every request."""

import logging
import pickle
import random
import re
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

from scrapy import Request
from scrapy.settings import Settings
from twisted.python.failure import Failure

from scrapy_robots_plus._requests.origin import origin_of
from scrapy_robots_plus._stores.memory import MemoryStore

from .clock import SimulatedClock
from .engine import Engine
from .storage import Failing, FleetBackend, Scheduler, SharedStore

DAY = 86400


class World(logging.Handler):
    """`jobdir` keeps requests as `JOBDIR` does. A `fleet` shares a queue and a store."""

    def __init__(self, *sites, jobdir=None, fleet=False, store_latency=0.002, **settings):
        super().__init__()
        random.seed(0)  # the plugin's own jitter
        self.clock = SimulatedClock(store_latency)
        self.sites = {site.host: site for site in sites}
        self.scheduler, self.is_scheduler_known = Scheduler(), True
        self.disk_is_full = self.store_is_down = lambda: False
        self.stays_until = 0
        self.dice, self.request = random.Random(0), Request
        self.follow = lambda request, result: ()
        """The URLs that a callback or an errback yields."""
        self.asked, self.results, self.runs, self.log, self.crashes = [], [], [], [], []
        self.keeps_requests = bool(jobdir or fleet)
        self._jobdir, self._passes_unsent = jobdir, 0
        self._fleet = FleetBackend() if fleet else None
        self._settings = Settings({"JOBDIR": jobdir and str(jobdir), **settings})
        self._new_store(SharedStore if fleet else MemoryStore)

    def ask(self, *targets):
        for target in targets:
            request = self.request(target) if isinstance(target, str) else target
            self.asked.append(request.url)
            self.scheduler.enqueue_request(request)
        return self

    def run(self, *, workers=1, stop_after=None, engine=Engine, **settings):
        """Runs spiders until they have closed, and returns the first."""
        if not self._fleet:  # a new process
            self._new_store(MemoryStore)
        values = self._settings
        if settings:
            values = values.copy()
            values.setdict(settings)
        with self._recording():
            engines = [engine(self, values) for _ in range(workers)]
            self.runs += engines

            def has_ended():
                return self.crashes or all(engine.closed_at is not None for engine in engines)

            if not self.clock.run(until=has_ended, seconds=stop_after or 30 * DAY):
                assert stop_after, "the crawl did not end"
                for engine in engines:
                    engine.stop()
                assert self.clock.run(until=has_ended, seconds=DAY), "the crawl did not stop"
        for crash in self.crashes:
            crash.raiseException()
        expected = "given up without|^Giving up on |^The crawl is incomplete"
        assert not [text for text in self.logged("ERROR") if not re.search(expected, text)]
        return engines[0]

    def wait(self, seconds):
        """Between runs. What the last one left behind must come to nothing."""
        self.clock.run(until=lambda: False, seconds=seconds)

    @property
    def got(self):
        return [url for url, result in self.results if result == 200]

    @property
    def failed(self):
        return Counter(result for _, result in self.results if result != 200)

    @property
    def stored(self):
        urls = [request.url for *_, request in self.scheduler.heap]
        rows = []
        if self._fleet:
            rows = [(data,) for queue in self._fleet.queues.values() for _, data in queue]
        elif self._jobdir:
            with closing(sqlite3.connect(Path(self._jobdir, "robots-plus.sqlite"))) as db:
                rows = db.execute("SELECT request FROM waiting").fetchall()
        return urls + [pickle.loads(data)["url"] for (data,) in rows]

    def logged(self, level):
        return [text for at, text in self.log if at == level]

    # For the engines.

    def backend_of(self, job):
        backend = self._fleet or job
        return backend and Failing(backend, lambda: self.disk_is_full())

    def count_pass(self):
        """Of a request through the middlewares. One that goes round and round never ends."""
        self._passes_unsent += 1
        if self._passes_unsent == 1000 + 20 * len(self.asked):
            self.crashes.append(Failure(AssertionError("requests go round, and none is sent")))

    async def send(self, request):
        self._passes_unsent = 0
        return await self.sites[origin_of(request.url).host].answer(request, self.clock)

    def ended(self, request, result):
        """A request has reached its callback or its errback."""
        outcome = getattr(result, "reason", None) or getattr(
            result, "status", type(result).__name__
        )
        self.results.append((request.url, outcome))
        urls = list(self.follow(request, outcome))
        self.asked += urls
        return urls

    def emit(self, record):
        self.log.append((record.levelname, self.format(record)))

    def _new_store(self, kind):
        self.store = Failing(kind(self.clock.now), lambda: self.store_is_down())

    @contextmanager
    def _recording(self):
        ours, scrapys = logging.getLogger("scrapy_robots_plus"), logging.getLogger("scrapy")
        before = [(logger, logger.level, logger.propagate) for logger in (ours, scrapys)]
        ours.addHandler(self)
        ours.setLevel(logging.INFO)
        scrapys.setLevel(logging.CRITICAL)
        ours.propagate = False
        try:
            yield
        finally:
            ours.removeHandler(self)
            for logger, level, propagates in before:
                logger.setLevel(level)
                logger.propagate = propagates
