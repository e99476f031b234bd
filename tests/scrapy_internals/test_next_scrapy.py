"""What the plugin does on a Scrapy that has lost a name, or changed what one does."""

import pytest
import scrapy
from scrapy import Request
from scrapy.core.downloader import Downloader
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.core.scheduler import Scheduler
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.http import Response

from scrapy_robots_plus._scrapy import backpressure, engine, memory, names

from ..support.crawls import QUEUED_IN_SLOT, Component, Probe
from ..support.site import Reply

LISTS = {
    "engine": (engine, "NAMES"),
    "slots": (engine, "_SLOT_NAMES"),
    "backpressure": (backpressure, "NAMES"),
    "memory": (memory, "NAMES"),
}


class LacksName(Probe):
    def __init__(self, part, **kwargs):
        super().__init__(**kwargs)
        module, name = LISTS[part]
        setattr(module, name, (*getattr(module, name), "downloader.gone"))


def test_a_missing_name_that_a_promise_needs_stops_the_crawl(site, crawl):
    result = crawl(site.numbered(3), LacksName, {"part": "engine"}, errors=True)
    assert site.paths == []
    assert "downloader.gone" in result.logged("CRITICAL")[0]
    assert result.stats["finish_reason"] == "robots_plus_error"


@pytest.mark.parametrize("part", ["slots", "backpressure", "memory"])
def test_any_other_missing_name_is_one_warning(site, crawl, part):
    if part == "memory" and not names.SINCE_2_20:
        pytest.skip("needs Scrapy 2.20")
    site.robots("User-agent: *\nDisallow: /private")
    site.route("/page/0", Reply(status=429, headers={"Retry-After": "0.5"}, after=0.3), Reply())
    urls = [*site.numbered(4), site.url("/private")]
    result = crawl(urls, LacksName, {"part": part}, **QUEUED_IN_SLOT)
    assert sorted(site.pages) == ["/page/0", *(f"/page/{n}" for n in range(4))]
    assert site.gaps[0] >= 0.8
    assert sum("downloader.gone" in line for line in result.logged("WARNING")) == 1


class SchedulerOnFutureClient(Scheduler):
    """Just before the plugin joins, it takes a private name from the HTTP client in use."""

    def open(self, spider):
        handler = spider.crawler.engine.downloader.handlers._get_handler("http")
        for name in ("_pool", "_session", "_client", "_default_client"):
            if hasattr(handler, name):
                setattr(handler, name, None)
        return super().open(spider)


def test_a_missing_name_of_the_http_client_stops_the_crawl(site, crawl, reactor):
    settings = {"SCHEDULER": SchedulerOnFutureClient, **reactor}
    result = crawl(site.numbered(3), errors=True, **settings)
    assert site.paths == []
    assert "DownloadHandler._" in result.logged("CRITICAL")[0]


class GoesRoundTheHook(Downloader):
    """It keeps `download_request_async`, but from some download on it no longer looks it up."""

    async def _download(self, slot, request):
        if request.url.endswith(self.settings["FROM"]):
            vars(self.handlers).pop("download_request_async", None)
            assert self.handlers.download_request_async.__func__ in vars(DownloadHandlers).values()
        return await super()._download(slot, request)


@pytest.mark.parametrize(("first", "pages"), [("/robots.txt", 0), ("/page/1", 2)])
def test_a_download_that_skips_the_last_check_stops_the_crawl(site, crawl, reactor, first, pages):
    settings = {"DOWNLOADER": GoesRoundTheHook, "FROM": first, "CONCURRENT_REQUESTS": 1, **reactor}
    result = crawl(site.numbered(5), errors=True, **settings)
    assert len(site.pages) == pages
    assert ["without the last check" in line for line in result.logged("CRITICAL")] == [True]
    assert result.stats["finish_reason"] == "robots_plus_error"


class AnswersItself(Component):
    def process_request(self, request):
        return Response(request.url) if request.url.endswith("/made") else None


class DownloadsEarly(Component):
    async def open_spider(self):
        meta = {"dont_obey_robotstxt": True, "dont_cache": True, "allow_offsite": True}
        request = Request(self.crawler.settings["EARLY"], meta=meta)
        await self.crawler.engine.download_async(request)


def test_responses_that_are_cached_made_or_early_stop_nothing(site, crawl, cache):
    settings = {"DOWNLOADER_MIDDLEWARES": {AnswersItself: 500}, **cache}
    settings |= {"ITEM_PIPELINES": {DownloadsEarly: 1}, "EARLY": site.url("/early")}
    for _ in range(2):
        result = crawl([*site.urls("/a", "/made"), "data:,text"], **settings)
        assert (result.stats["finish_reason"], len(result.got)) == ("finished", 3)
    assert site.pages == ["/early", "/a", "/early"]


class OnVersion(Probe):
    def __init__(self, version, **kwargs):
        super().__init__(**kwargs)
        scrapy.version_info = version


@pytest.mark.parametrize(("version", "lines"), [((2, 20, 9), 0), ((2, 21, 0), 1), ((3, 0, 0), 1)])
def test_an_untested_scrapy_gets_one_line(site, crawl, version, lines):
    result = crawl(site.numbered(2), OnVersion, {"version": version})
    assert len(site.pages) == 2
    assert ["is tested up to" in line for line in result.logged("WARNING")] == [True] * lines


class RetriesTheOldWay(RetryMiddleware):
    def process_response(self, request, response, spider):
        spider.notes.append(response.status)
        return super().process_response(request, response)


def test_a_retry_middleware_that_takes_the_spider_still_gets_it(site, crawl):
    site.robots("").route("/a", Reply(status=503), Reply())
    theirs = {"scrapy.downloadermiddlewares.retry.RetryMiddleware": None, RetriesTheOldWay: 550}
    result = crawl(site.urls("/a"), DOWNLOADER_MIDDLEWARES=theirs)
    assert (result.got, result.notes) == (["/a"], [200, 503, 200])
