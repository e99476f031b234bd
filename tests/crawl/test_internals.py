"""The contract that Scrapy's private names must keep, checked on a crawl without the plugin."""

import os

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider

from scrapy_robots_plus._crawl import internals

from ..support.crawls import QUEUED_IN_SLOT, Probe
from ..support.site import Reply

NO_PLUGIN = {"ADDONS": {}}


class Hooked(Probe):
    """Installs hooks that only take notes."""

    async def start(self):
        self.engine = internals.Engine(self.crawler)
        self.waiting = self.full = False

        def next_request(scheduled):
            if request := scheduled():
                self.notes.append("next")
            elif self.full:
                raise internals.NotNow
            return request

        async def download(real, request):
            self.notes.append(f"download, active: {self.engine.is_downloading(request)}")
            return await real(request)

        self.engine.install(
            internals.Hooks(
                next_request,
                lambda: self.full,
                lambda: self.waiting,
                lambda request: self.notes.append("crawl") or request.url.endswith("/kept"),
                download,
                lambda request: self.notes.append("left"),
                lambda: self.notes.append("closing"),
            )
        )
        async for request in super().start():
            yield request


TRIP = ["next", "download, active: True", "left"]


def test_each_hook_is_called_in_its_place(site, crawl, reactor):
    site.route("/a", Reply(b"", 302, {"Location": "/kept"}))
    result = crawl(site.urls("/a"), Hooked, **NO_PLUGIN, **reactor)
    assert result.notes == ["crawl", *TRIP, "crawl", "closing"]
    assert site.paths == ["/a"]


class ClosesMidway(Hooked):
    def parse(self, response):
        raise CloseSpider


def test_closing_is_told_before_the_engine_waits(site, crawl):
    site.route("/slow", Reply(after=2))
    notes = crawl(site.urls("/slow", "/quick"), ClosesMidway, **NO_PLUGIN).notes
    assert notes[-2:] == ["closing", "left"]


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


def test_a_full_gate_holds_the_spider_back_and_not_the_engine(site, crawl, reactor):
    notes = crawl(site.urls("/a"), FillsUp, **NO_PLUGIN, **reactor).notes
    while_full = notes[notes.index("backs out: False") : notes.index("backs out: True")]
    assert site.paths == ["/a", "/b"]
    assert "poll" not in while_full
    assert "poll" in notes


class Spares(Hooked):
    async def parse(self, response):
        downloader = self.crawler.engine.downloader
        downloader.active.add(response.request)
        with self.engine.spare_slot(response.request):
            self.notes = [downloader.needs_backout()]
        self.notes.append(downloader.needs_backout())
        downloader.active.remove(response.request)
        self.notes += [self.engine.is_cached(Request(response.url + end)) for end in ("", "x")]


def test_spare_slots_and_the_cache(site, crawl, cache):
    notes = crawl(site.urls("/a"), Spares, CONCURRENT_REQUESTS=1, **NO_PLUGIN, **cache).notes
    assert notes[:4] == [False, True, True, False]


class SparesHostSlot(Hooked):
    """Lets the second request out beside the first, which waits for it."""

    async def start(self):
        self.crawler.signals.connect(self.reached, signals.request_reached_downloader)
        async for request in super().start():
            yield request

    def reached(self, request):
        if request.url.endswith("/b"):
            self.spared = self.engine.spare_host_slot(request, after=0.5)
            self.spared.__enter__()


def test_a_host_slot_can_be_spared(site, crawl):
    site.route("/a", lambda hit: site.wait_for_pages(2) or Reply())
    crawl(site.urls("/a", "/b"), SparesHostSlot, **QUEUED_IN_SLOT, **NO_PLUGIN)
    assert site.paths == ["/a", "/b"]
    assert 0.25 < site.gaps[0] < 30


class SeesProxyMeta(Probe):
    def parse(self, response):
        self.notes = [key in response.meta for key in internals.PROXY_META]


class ProxyFromEnvironment:
    @classmethod
    def from_crawler(cls, crawler):

        os.environ["http_proxy"] = crawler.settings["TEST_PROXY"]
        return cls()


def test_the_proxy_middleware_marks_its_own_choice(site, crawl):
    proxy = site.url("").replace("//", "//a:b@")
    settings = {"EXTENSIONS": {ProxyFromEnvironment: 1}, "TEST_PROXY": proxy, **NO_PLUGIN}
    assert crawl(site.urls("/a"), SeesProxyMeta, **settings).notes == [True, True]


class FutureScrapy(Probe):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        internals.ENGINE_NAMES += ("downloader.gone",)


def test_a_missing_name_stops_the_crawl(site, crawl, reactor):
    result = crawl(site.numbered(3), FutureScrapy, errors=True, **reactor)
    assert site.paths == []
    assert "downloader.gone" in result.logged("CRITICAL")[0]
    assert result.stats["finish_reason"] == "robots_plus_error"
