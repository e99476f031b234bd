"""The contract that Scrapy's private names must keep, checked on a crawl without the plugin."""

import os

from scrapy import Request, signals
from scrapy.core.engine import ExecutionEngine
from scrapy.exceptions import CloseSpider

from scrapy_robots_plus._scrapy import engine
from scrapy_robots_plus._scrapy.requests import PROXY_META

from ..support.crawls import Probe
from ..support.site import Reply

NO_PLUGIN = {"ADDONS": {}}


class NotingScheduler:
    waiting = 0

    def __init__(self, spider):
        self.spider, self.real = spider, spider.engine.scheduler.scheduler

    def enqueue_request(self, request):
        self.spider.notes.append("crawl")
        return request.url.endswith("/kept") or self.real.enqueue_request(request)

    def next_request(self):
        if request := self.real.next_request():
            self.spider.notes.append("next")
        elif self.is_full():
            self.spider.engine.end_round()
        return request

    def has_pending_requests(self):
        return self.spider.waiting or self.real.has_pending_requests()

    def has_turn(self):
        return False

    def is_full(self):
        return self.spider.full

    def close(self, reason):
        self.spider.notes.append("closing")


class Hooked(Probe):
    """Installs hooks that only take notes."""

    async def start(self):
        self.engine = engine.EngineAdapter(self.crawler, self.notes.append)
        self.waiting = self.full = False
        self.engine.install(NotingScheduler(self), self)
        async for request in super().start():
            yield request

    async def download(self, client, request):
        self.notes.append(f"download, active: {bool(self.engine.downloads)}")
        return await client.send(request)

    def before_retry(self, request, result):
        self.notes.append("retry")

    def left_downloader(self, request, result):
        self.notes.append("left")


ONE_DOWNLOAD = ["next", "download, active: True", "retry", "left"]


def test_each_hook_is_called_in_its_place(site, crawl, reactor):
    site.route("/a", Reply(b"", 302, {"Location": "/kept"}))
    result = crawl(site.urls("/a"), Hooked, **NO_PLUGIN, **reactor)
    redirected = [note for note in ONE_DOWNLOAD if note != "retry"]
    assert result.notes == ["crawl", *redirected, "crawl", "closing"]
    assert site.paths == ["/a"]


class Waits(Hooked):
    def parse(self, response):
        self.waiting, self.polls = True, 0
        self.crawler.signals.connect(self.polled, signals.scheduler_empty)

    def polled(self):
        self.polls += 1
        self.notes.append("poll")
        self.waiting = self.polls < 100
        self.engine.wake()


def test_waiting_keeps_the_spider_open_and_wake_needs_no_heartbeat(site, crawl):
    notes = crawl(site.urls("/a"), Waits, **NO_PLUGIN).notes
    assert notes.index("closing") > 100


class FillsUp(Hooked):
    def parse(self, response):
        if not self.full:
            self.crawler.signals.connect(self.polled, signals.scheduler_empty)
            yield response.follow("/b")
        self.notes.append(f"backs out: {self.crawler.engine.needs_backout()}")
        self.full = not self.full

    def polled(self):
        self.notes.append("poll")


def test_full_queues_hold_the_spider_back_and_not_the_engine(site, crawl, reactor):
    notes = crawl(site.urls("/a"), FillsUp, **NO_PLUGIN, **reactor).notes
    while_full = notes[notes.index("backs out: False") : notes.index("backs out: True")]
    assert site.paths == ["/a", "/b"]
    assert "poll" not in while_full
    assert "poll" in notes


class WithoutHeartbeat(Hooked):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        ExecutionEngine._SLOT_HEARTBEAT_INTERVAL = 500


def test_the_spider_closes_when_start_ends_within_a_batch(site, crawl):
    urls = site.urls("/kept") * 4
    notes = crawl(urls, WithoutHeartbeat, CONCURRENT_REQUESTS=3, **NO_PLUGIN).notes
    assert notes == [*["crawl"] * 4, "closing"]


class Spares(Hooked):
    async def parse(self, response):
        downloader = self.crawler.engine.downloader
        downloader.active.add(response.request)
        with self.engine.uncounted(response.request):
            self.notes = [downloader.needs_backout()]
        self.notes.append(downloader.needs_backout())
        downloader.active.remove(response.request)
        self.notes += [self.engine.is_cached(Request(response.url + end)) for end in ("", "x")]


def test_uncounted_requests_and_the_cache(site, crawl, cache):
    notes = crawl(site.urls("/a"), Spares, CONCURRENT_REQUESTS=1, **NO_PLUGIN, **cache).notes
    assert notes[:4] == [False, True, True, False]


class SeesProxyMeta(Probe):
    def parse(self, response):
        self.notes = [key in response.meta for key in PROXY_META]


class ProxyFromEnvironment:
    @classmethod
    def from_crawler(cls, crawler):

        os.environ["http_proxy"] = crawler.settings["TEST_PROXY"]
        return cls()


def test_the_proxy_middleware_marks_its_own_choice(site, crawl):
    proxy = site.url("").replace("//", "//a:b@")
    settings = {"EXTENSIONS": {ProxyFromEnvironment: 1}, "TEST_PROXY": proxy, **NO_PLUGIN}
    assert crawl(site.urls("/a"), SeesProxyMeta, **settings).notes == [True, True]


class ClosesMidway(Hooked):
    def parse(self, response):
        self.notes.append(self.engine.is_closing)
        if response.url.endswith("/quick"):
            raise CloseSpider


def test_closing_shows_while_the_engine_waits(site, crawl):
    site.route("/slow", Reply(after=1))
    site.route("/quick", lambda hit: site.wait_for_pages(2) or Reply())
    notes = crawl(site.urls("/slow", "/quick"), ClosesMidway, **NO_PLUGIN).notes
    assert [note for note in notes if isinstance(note, bool)] == [False, True]
