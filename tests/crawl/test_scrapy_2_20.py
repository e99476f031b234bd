"""What Scrapy has from 2.20 on, beside the plugin."""

import gc
import signal
from pathlib import Path

import pytest
import scrapy
from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.spiders import SitemapSpider

from scrapy_robots_plus import rules_for

from ..support.crawls import BUILT_IN, Component, Probe
from ..support.site import Reply, redirect, wait_until
from .test_pacing import WantsFiles, files_pipeline

pytestmark = pytest.mark.skipif(scrapy.version_info < (2, 20), reason="needs Scrapy 2.20")

PRIVATE = "User-agent: *\nDisallow: /private"
AIOHTTP = "scrapy.core.downloader.handlers._aiohttp.AiohttpDownloadHandler"
PAUSED = "request_backout_seconds/response_max_active_size"


@pytest.mark.parametrize(
    ("paths", "reason"),
    [
        (["/private"], "robotstxt_denied"),
        (["/private", "/a"], "finished"),
        (["/moved"], "robotstxt_denied"),
        ([], "finished"),
    ],
)
def test_the_finish_reason_is_the_built_ins(site, start_crawl, paths, reason):
    urls = site.robots(PRIVATE).route("/moved", redirect("/private")).urls(*paths)
    crawls = [start_crawl(urls, **settings) for settings in ({}, BUILT_IN)]
    assert [crawl.result().stats["finish_reason"] for crawl in crawls] == [reason] * 2


class Maps(SitemapSpider):
    name = "maps"

    def __init__(self, targets):
        super().__init__(sitemap_urls=targets)

    def parse(self, response):
        pass


@pytest.mark.parametrize("how", ["add-on", "exempt host", "our parser in the built-in"])
def test_a_sitemap_spider_finds_the_sitemaps_of_robots_txt(site, crawl, how):
    site.robots(f"Sitemap: {site.url('/listed.xml')}")
    for name in ("listed", "given"):
        body = f"<urlset><url><loc>{site.url('/' + name)}</loc></url></urlset>"
        site.route(f"/{name}.xml", Reply(body, headers={"Content-Type": "text/xml"}))
    settings = {
        "add-on": {},
        "exempt host": {"ROBOTS_PLUS_HOSTS": {site.host: {"obey": False}}},
    }.get(how, {**BUILT_IN, "ROBOTSTXT_PARSER": "scrapy_robots_plus.RobotsPlusParser"})
    crawl(site.urls("/robots.txt", "/given.xml"), Maps, **settings)
    assert sorted(site.paths) == ["/given", "/given.xml", "/listed", "/listed.xml", "/robots.txt"]


class HearsParsed(Probe):
    async def start(self):
        self.crawler.signals.connect(self.parsed, scrapy.signals.robots_parsed)
        yield self.request(self.targets[0])

    def parsed(self, robotparser, response):
        self.notes = [list(robotparser.sitemaps()), response.url, response.text]


def test_robots_parsed_carries_the_response(site, crawl):
    line = "Sitemap: https://a.example/map.xml"
    notes = crawl(site.robots(line).urls("/a"), HearsParsed).notes
    assert notes == [["https://a.example/map.xml"], site.url("/robots.txt"), line]


@pytest.mark.parametrize("in_redis", [False, True])
def test_a_retry_passes_the_duplicate_filter_and_its_redirect_does_not(
    site, crawl, request, in_redis
):
    site.route("/flaky", Reply(status=500), redirect("/seen"))
    result = crawl(
        site.urls("/seen", "/flaky"), **(request.getfixturevalue("fleet") if in_redis else {})
    )
    assert sorted(site.pages) == ["/flaky", "/flaky", "/seen"]
    assert not [text for _, _, text in result.log if "skip_dupefilter_once" in text]


class RecoversInErrback(Probe):
    def failed(self, failure):
        yield {"failed": failure.request.url}


def test_page_rules_let_an_errbacks_output_by(site, crawl):
    urls = site.robots(PRIVATE).urls("/private", "/a")
    result = crawl(urls, RecoversInErrback, ROBOTS_PLUS_PAGE_RULES=["noindex"])
    assert result.items == [{"failed": urls[0]}]


def test_a_login_in_a_url_does_not_reach_the_robots_txt_of_a_redirect(site, new_site, crawl):
    other = new_site()
    site.route("/a", redirect(other.url("/b")))
    crawl([site.url("/a").replace("//", "//ada:secret@")])
    assert [bool(hit.headers["Authorization"]) for hit in site.hits] == [True, True]
    assert [hit.headers["Authorization"] for hit in other.hits] == [None, None]


@pytest.mark.parametrize("login", [":token", "ada:s%C3%A9cret"])
def test_robots_txt_gets_the_same_login_as_its_page(site, crawl, login):
    crawl([site.url("/a").replace("//", f"//{login}@")])
    first, second = (hit.headers["Authorization"] for hit in site.hits)
    assert first
    assert first == second


@pytest.mark.parametrize("is_direct", [False, True])
def test_proxy_headers_go_to_their_own_proxy_only(site, new_site, crawl, reactor, is_direct):
    proxy, other = new_site(), new_site()
    meta = {"proxy": proxy.url(), "proxy_headers": {"X-Key": "secret"}}
    route = {"ROBOTS_PLUS_FETCH_META": {"proxy": None if is_direct else other.url()}}
    crawl([{"url": site.url("/a"), "meta": meta}], **route, **reactor)
    assert [hit.headers["X-Key"] for hit in site.hits + other.hits + proxy.hits] == [None, "secret"]


def test_an_unusable_handler_fails_its_own_request_only(site, crawl):
    typo = {"url": site.url("/a"), "meta": {"download_handler": "typo"}, "priority": 1}
    result = crawl([typo, *site.urls("/b", "/c")], errors=True)
    assert (sorted(site.pages), list(result.failed)) == (["/b", "/c"], ["/a"])


def test_robots_txt_goes_with_its_pages_proxy_headers(site, new_site, crawl):
    proxy = new_site()
    meta = {"proxy": proxy.url(), "proxy_headers": {"X-Country": "de"}}
    crawl([{"url": site.url("/a"), "meta": meta}])
    assert [hit.headers["X-Country"] for hit in proxy.hits] == ["de", "de"]


def test_a_named_handler_gets_robots_txt_and_does_not_resend(site, crawl):
    def hang_up(hit):
        raise ConnectionResetError

    site.delay(0.3).route("/a", hang_up, Reply())
    settings = {
        "DOWNLOAD_HANDLERS_BY_NAME": {"other": AIOHTTP},
        "DOWNLOAD_HANDLERS": {"http": None},
    }
    result = crawl([{"url": site.url("/a"), "meta": {"download_handler": "other"}}], **settings)
    assert (result.got, site.paths) == (["/a"], ["/robots.txt", "/a", "/a"])
    assert site.gaps[0] >= 0.3


def test_files_that_hang_use_up_neither_connections_nor_memory(site, new_site, crawl, reactor):
    hung = [new_site().robots("", after=500) for _ in range(4)]
    site.robots("#" * 5000, after=0.2)
    settings = {"RESPONSE_MAX_ACTIVE_SIZE": 3000, "RESPONSE_ROUGH_SIZE": 1000, **reactor}
    settings |= {"CONCURRENT_CONNECTIONS_PER_HANDLER": 2, "CONCURRENT_REQUESTS": 2}
    urls = [*(other.url() for other in hung), *site.numbered(3)]
    result = crawl(urls, CLOSESPIDER_PAGECOUNT=4, **settings)
    assert len(site.pages) == 3
    assert PAUSED not in result.stats
    assert not any(key.startswith("robotstxt/exception_count") for key in result.stats)


class Awaits(Probe):
    async def parse(self, response):
        for url in response.meta.get("direct", ()):
            try:
                self.notes.append((await Request(url)).status)
            except Exception as error:
                self.notes.append(type(error).__name__)


def test_an_awaited_request_is_checked_and_paced(site, new_site, crawl):
    direct = site.delay(0.2).urls("/a", "/private", "/b")
    result = crawl([{"url": new_site().url(), "meta": {"direct": direct}}], Awaits)
    assert result.notes == [200, "RobotsForbidden", 200]
    assert site.pages == ["/a", "/b"]
    assert site.gaps[0] >= 0.2


def test_media_that_waits_does_not_count_as_memory(site, new_site, crawl, tmp_path):
    slow = new_site().delay(500)
    wants = {"url": site.url(), "meta": {"files": slow.numbered(10)}}
    later = {"url": site.url("/later"), "meta": {"files": []}}
    site.route("/later", lambda hit: slow.wait_for_pages(1) or redirect("/last"))
    settings = {"RESPONSE_MAX_ACTIVE_SIZE": 5000, "RESPONSE_ROUGH_SIZE": 1000}
    settings |= {"CLOSESPIDER_ITEMCOUNT": 1, **files_pipeline(tmp_path)}
    crawl([wants, later], WantsFiles, **settings)
    assert site.pages[-1] == "/last"


def test_large_pages_whose_media_waits_hold_up_nobody(site, new_site, crawl, tmp_path):
    slow = new_site()
    slow.route("/robots.txt", lambda hit: site.wait_for_pages(4) or Reply(b"", 404))
    site.default = Reply("x" * 3_000_000)
    pairs = zip(site.numbered(4), slow.numbered(4), strict=True)
    targets = [{"url": page, "meta": {"files": [file]}} for page, file in pairs]
    result = crawl(targets, WantsFiles, CONCURRENT_REQUESTS=1, **files_pipeline(tmp_path))
    assert (len(result.items), slow.fetches) == (4, 1)


class HoldsResponses(Probe):
    """It keeps a direct download's response, which pauses others, and then needs a new file."""

    async def parse(self, response):
        self.sizes = []
        self.crawler.signals.connect(self.received, scrapy.signals.response_received)
        kept = await Request(response.urljoin("/large"))
        await rules_for(self.crawler, response.meta["other"])
        self.notes = [size - len(kept.body) - len(response.body) for size in self.sizes]

    def received(self):
        self.sizes.append(self.crawler.engine.response_active_size)


def test_a_file_neither_counts_as_memory_nor_waits_for_it(site, new_site, crawl):
    site.route("/large", Reply("x" * 2000))
    target = {"url": site.url(), "meta": {"other": new_site().robots("#" * 500).url()}}
    result = crawl([target], HoldsResponses, RESPONSE_MAX_ACTIVE_SIZE=1000)
    assert result.notes == [0, 0]
    assert "response_max_active_size/bypass_count" not in result.stats


class WithoutCollector(WantsFiles):
    """Scrapy counts a response until it is freed, so one in a cycle would pause the crawl."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        gc.disable()

    def closed(self, reason):
        self.got = self.crawler.engine.response_active_size


@pytest.mark.parametrize("enforce", [True, False])
def test_no_response_is_kept_alive(site, crawl, tmp_path, enforce):
    page = "x" * 100_000
    site.delay(0.01).default = Reply(page)
    site.route("/reserved", Reply(page, headers={"Tdm-Reservation": "1"}))
    site.route("/limited", Reply(page, 429, {"Retry-After": "0.1"}), Reply(page))
    site.route("/moved", Reply(page, 302, {"Location": "/private"}))
    site.route("/.well-known/tdmrep.json", Reply(page, 404))
    paths = "/a", "/reserved", "/limited", "/moved"
    wants = {"url": site.url(), "meta": {"files": site.urls(*paths)}}
    settings = {"USAGE": ["ai-train"], "PAGE_RULES": ["nofollow"], "ENFORCE": enforce}
    settings = {f"ROBOTS_PLUS_{name}": value for name, value in settings.items()}
    settings["ROBOTS_PLUS_REPORT"] = str(tmp_path / "report.jsonl")
    settings |= {"MEDIA_ALLOW_REDIRECTS": True, **files_pipeline(tmp_path)}
    result = crawl([*site.urls(*paths), wants], WithoutCollector, **settings)
    assert len(result.items[0]["files"]) == (2 if enforce else 4)
    assert result.got == 0


class CarriesPages(Probe):
    def parse(self, response):
        for request in super().parse(response):
            yield request.replace(meta={**request.meta, "page": response})

    def closed(self, reason):
        self.notes = self.crawler.engine.response_active_size


def test_pages_that_waiting_requests_carry_hold_up_nobody(site, new_site, crawl):
    site.default = Reply("x" * 1000)
    slow = new_site()
    slow.route("/robots.txt", lambda hit: site.wait_for_pages(8) or Reply(b"", 404))
    targets = [
        {"url": a, "meta": {"then": [b]}}
        for a, b in zip(site.numbered(8), slow.numbered(8), strict=True)
    ]
    slow.default = Reply(b"")
    result = crawl(targets, CarriesPages, RESPONSE_MAX_ACTIVE_SIZE=3000, CONCURRENT_REQUESTS=1)
    assert len(slow.pages) == 8
    assert "response_max_active_size/bypass_count" not in result.stats
    assert result.notes == 0


class DelaysEach(Component):
    def process_request(self, request):
        request.meta["delay"] = 0.05


def test_a_request_that_sleeps_does_not_hold_its_hosts_turn(site, crawl):
    sleeper = {"url": site.delay(0.05).url("/sleeper"), "meta": {"delay": 2}, "priority": 1}
    crawl([sleeper, site.url("/a")])
    assert site.pages == ["/a", "/sleeper"]


class AwaitsSleeper(Probe):
    async def parse(self, response):
        if response.url == self.targets[0]:
            self.crawler.engine.crawl(Request(response.urljoin("/b"), meta={"delay": 0.3}))
            await Request(response.urljoin("/sleeper"), meta={"delay": 2})


def test_nor_does_an_awaited_one(site, crawl):
    crawl(site.delay(0.05).urls("/a"), AwaitsSleeper)
    assert site.pages == ["/a", "/b", "/sleeper"]


@pytest.mark.parametrize("place", [1, 900])
def test_a_middleware_may_delay_every_request(site, crawl, place):
    crawl(site.delay(0.1).numbered(3), DOWNLOADER_MIDDLEWARES={DelaysEach: place})
    assert len(site.pages) == 3
    assert min(site.gaps) >= 0.1


def test_bodies_in_files(site, crawl, tmp_path):
    site.robots(PRIVATE).route("/reserved", Reply(headers={"Tdm-Reservation": "1"}))
    site.route("/page", Reply(headers={"X-Robots-Tag": "nofollow"}))
    site.route("/map", Reply("<urlset></urlset>", headers={"X-Robots-Tag": "nofollow"}))
    site.route("/.well-known/tdmrep.json", Reply(b"", 404))
    targets = [
        {
            "url": site.url(f"/{name}"),
            "meta": {"body_file": str(tmp_path / name), "then": site.urls(f"/from-{name}")},
        }
        for name in ("reserved", "page", "map", "robots.txt")
    ]
    result = crawl(targets, ROBOTS_PLUS_USAGE=["ai-train"], ROBOTS_PLUS_PAGE_RULES=["nofollow"])
    assert result.failed == {"/reserved": "RobotsForbidden"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["map", "page", "robots.txt"]
    assert (tmp_path / "robots.txt").read_text() == PRIVATE
    assert {page for page in site.pages if "from" in page} == {"/from-map", "/from-robots.txt"}


class MovesFile(Probe):
    def parse(self, response):
        Path(response.body_file).unlink()
        return [{"url": response.url}, *super().parse(response)]


class WritesAllToFiles(Component):
    def process_request(self, request):
        request.meta["body_file"] = self.crawler.settings["FOLDER"] / str(request.id)


def test_meta_tags_count_in_a_body_file(site, crawl, tmp_path):
    site.route("/reserved", Reply('<meta name="tdm-reservation" content="1">'))
    site.route("/page", Reply('<meta name="robots" content="nofollow">'))
    site.route("/.well-known/tdmrep.json", Reply(b"", 404))
    page = {"url": site.url("/page"), "meta": {"then": site.urls("/link")}}
    settings = {"ROBOTS_PLUS_USAGE": ["ai-train"], "ROBOTS_PLUS_PAGE_RULES": ["nofollow"]}
    settings |= {"DOWNLOADER_MIDDLEWARES": {WritesAllToFiles: 500}, "FOLDER": tmp_path}
    result = crawl([site.url("/reserved"), page], MovesFile, **settings)
    assert (result.failed, result.items) == (
        {"/reserved": "RobotsForbidden"},
        [{"url": page["url"]}],
    )
    assert "/link" not in site.pages


class FearsBans(Component):
    def process_response(self, request, response):
        if response.status == 403:
            raise CloseSpider("banned")
        return response


@pytest.mark.parametrize("passes_on", [False, True])
def test_a_middleware_that_dislikes_robots_txt_closes_nothing(site, crawl, passes_on):
    settings = {"DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS": passes_on}
    urls = site.robots("", status=403).numbered(3)
    result = crawl(urls, DOWNLOADER_MIDDLEWARES={FearsBans: 500}, **settings)
    assert (result.stats["finish_reason"], len(result.got)) == ("finished", 3)


class ClosesSpider(Component):
    def process_request(self, request):
        raise CloseSpider("no_credit")


def test_a_middleware_may_close_the_spider_at_robots_txt(site, crawl, tmp_path):
    job = {"JOBDIR": str(tmp_path)}
    result = crawl(site.urls("/a"), DOWNLOADER_MIDDLEWARES={ClosesSpider: 500}, **job)
    assert (result.stats["finish_reason"], site.paths) == ("no_credit", [])
    assert crawl([], **job).got == ["/a"]


def test_a_second_ctrl_c_ends_the_media_and_keeps_the_job(
    new_site, start_crawl, crawl, reactor, tmp_path
):
    slow, hung, quick = new_site().delay(0.5), new_site().robots("", after=500), new_site()
    wants = {"url": quick.url(), "meta": {"files": slow.numbered(100, "/file")}}
    job = {"JOBDIR": str(tmp_path / "job"), **files_pipeline(tmp_path), **reactor}
    running = start_crawl([*hung.numbered(3), wants], WantsFiles, **job)
    wait_until(lambda: slow.pages and hung.hits)
    running.signal(signal.SIGINT)
    slow.wait_for_pages(len(slow.pages) + 2)
    running.signal(signal.SIGINT)
    result = running.result()
    assert result.stats["robots_plus/dropped/closed"] > 50
    assert not [line for line in result.logged("WARNING") if "Could not fetch" in line]
    hung.robots("")
    assert len(crawl([], WantsFiles, **job).got) == 3
