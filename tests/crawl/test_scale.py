"""Whatever grows with a crawl has a bound."""

import itertools
import resource

import pytest
from scrapy import signals
from scrapy.robotstxt import ProtegoRobotParser
from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_plus._files import entries
from scrapy_robots_plus._waiting import scheduler

from ..support.crawls import BUILT_IN, IN_ORDER, QUEUED_IN_SLOT, Probe, chain
from ..support.site import Reply


def allow_open_files(count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


class FewOpenFiles(Probe):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        allow_open_files(256)


def test_slow_fetches_make_way_up_to_a_cap(new_site, crawl):
    sites = [new_site().robots("", after=5) for _ in range(200)]
    # Its wait for a slot is longer than its patience, and it still gets a second try.
    sites[-1].route("/robots.txt", Reply(status=503), Reply(b""))
    for site in sites[192:-1]:
        site.robots("")
    crawl([site.url() for site in sites], FewOpenFiles, ROBOTS_PLUS_PATIENCE=2, **IN_ORDER)
    starts = sorted(site.hits[0].at for site in sites)
    assert starts[192] - starts[0] >= 5
    assert all(site.pages == ["/"] for site in sites)


def test_hosts_that_hang_do_not_hold_up_a_new_one(new_site, crawl, reactor):
    hanging, quick = [new_site().robots("", after=500) for _ in range(70)], new_site()
    # Its file and its page are the only responses.
    crawl([site.url() for site in (*hanging, quick)], CLOSESPIDER_PAGECOUNT=2, **reactor)
    assert quick.pages == ["/"]
    assert quick.hits[0].at - hanging[0].hits[0].at < 20  # they time out at 30


class Small(Probe):
    """Runs with limits that a test can reach."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        scheduler.MAX_WAITING, scheduler.MAX_QUEUED_FETCHES, entries.MAX_PARSED = 10, 2, 1


class Lazy(Small):
    """Throttles itself as Scrapy's docs advise, and notes how far it is ahead."""

    async def start(self):
        for number, target in enumerate(self.targets):
            if self.crawler.engine.needs_backout():
                await self.crawler.signals.wait_for(signals.scheduler_empty)
            self.notes.append(number - len(self.got))
            yield self.request(target)


def test_a_lazy_start_stays_close_to_a_paced_host(site, crawl, reactor):
    result = crawl(site.delay(0.02).numbered(60), Lazy, **reactor)
    assert site.pages == [f"/page/{n}" for n in range(60)]
    assert 9 <= max(result.notes) < 30


class LazyWithRoom(Lazy):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        scheduler.MAX_WAITING = 1000
        allow_open_files(256)


def test_a_lazy_start_stays_close_to_the_fetches(new_site, crawl, reactor):
    sites = [new_site().robots("", after=2) for _ in range(225)]
    result = crawl([site.url() for site in sites], LazyWithRoom, **reactor)
    assert all(site.pages == ["/"] for site in sites)
    assert result.notes[220] < 220


@pytest.mark.parametrize("start_queue", [None, "scrapy.squeues.LifoMemoryQueue"])
def test_the_first_start_requests_leave_first_from_a_stack(new_site, start_crawl, start_queue):
    sites = [new_site().robots("", after=0.5) for _ in range(2)]
    settings = {"SCHEDULER_START_MEMORY_QUEUE": start_queue, "CONCURRENT_REQUESTS": 3}
    settings |= QUEUED_IN_SLOT
    ours = start_crawl(sites[0].numbered(8), **settings)
    start_crawl(sites[1].numbered(8), **settings, **BUILT_IN).result()
    ours.result()
    assert sites[0].pages[0] == sites[1].pages[0] == "/page/0"
    assert sites[0].pages == [f"/page/{n}" for n in (0, 1, 2, 7, 6, 5, 4, 3)]


def test_a_newcomer_does_not_overtake_a_queue_that_drains(site, crawl):
    site.robots("", after=0.5)
    first = {"url": site.url("/first"), "meta": {"then": [{"url": site.url("/z"), "priority": -1}]}}
    crawl([first, *site.numbered(10)], CONCURRENT_REQUESTS=1)
    assert site.pages == ["/first", *(f"/page/{n}" for n in range(10)), "/z"]


class Endless(Small):
    async def start(self):
        for number in itertools.count():
            if len(self.got) >= 5:
                self.closing = deferred_from_coro(self.crawler.engine.close_spider_async())
                return
            assert number < 50_000, "the reactor is not running"
            yield self.request(f"{self.targets[0]}{number}")


def test_a_plain_start_does_not_freeze_a_full_crawl(site, crawl, reactor):
    result = crawl([site.delay(0.1).url()], Endless, **reactor)
    assert len(site.pages) >= 5
    assert result.stats["robots_plus/waiting_max"] > 10


class ReadsOnWhenFull(Small):
    async def start(self):
        numbers, turns = itertools.count(), []
        while not self.crawler.engine.downloader.needs_backout():
            yield self.request(f"{self.targets[0]}{next(numbers)}")
        call_later(0, turns.append, True)
        while not turns and (number := next(numbers)) < 30_000:
            yield self.request(f"{self.targets[0]}{number}")
        self.notes.append(bool(turns))
        self.closing = deferred_from_coro(self.crawler.engine.close_spider_async())


def test_the_reactor_runs_while_start_is_read_into_a_full_downloader(site, crawl, reactor):
    site.default = Reply(after=1)
    result = crawl([site.robots("").url()], ReadsOnWhenFull, CONCURRENT_REQUESTS=2, **reactor)
    assert result.notes == [True]


class ClosesFromStart(Probe):
    async def start(self):
        await self.crawler.engine.close_spider_async(reason="enough")
        yield self.request(self.targets[0])


def test_start_may_close_the_spider(site, crawl, reactor):
    result = crawl([site.url()], ClosesFromStart, **reactor)
    assert result.stats["finish_reason"] == "enough"


class SchedulesAtOnce(Small):
    async def start(self):
        self.crawler.signals.connect(self.emptied, signals.scheduler_empty)
        for target in self.targets:
            self.crawler.engine.crawl(self.request(target))
        yield {}

    def emptied(self):
        self.notes.append(len(self.crawler.engine._slot.scheduler))


def test_a_broad_crawl_does_not_drain_into_the_queues(new_site, crawl):
    sites = [new_site() for _ in range(200)]
    for site in sites:
        site.default = Reply(after=0.02)
    targets = [url for site in sites for url in site.numbered(4)]
    result = crawl(targets, SchedulesAtOnce, **IN_ORDER)
    assert all(len(site.pages) == 4 for site in sites)
    assert result.stats["robots_plus/waiting_max"] < len(targets) / 2
    assert set(result.notes) == {0}


class CountsParses(ProtegoRobotParser):
    @classmethod
    def from_crawler(cls, crawler, body):
        crawler.stats.inc_value("parses", bool(body))
        return super().from_crawler(crawler, body)


@pytest.mark.parametrize("backend", [{}, {"ROBOTSTXT_PARSER": CountsParses}], ids=["ours", "other"])
def test_files_at_rest_still_rule(new_site, crawl, backend):
    sites = [new_site().delay(0.1) for _ in range(3)]
    urls = [site.url(f"/{n}") for n in range(3) for site in sites]
    result = crawl([chain(*urls, sites[0].url("/private"))], Small, **backend)
    assert result.failed == {"/private": "RobotsForbidden"}
    assert result.stats.get("parses") == (3 if backend else None)
    for site in sites:
        assert site.paths == ["/robots.txt", "/0", "/1", "/2"]
        assert min(site.gaps) >= 0.1
