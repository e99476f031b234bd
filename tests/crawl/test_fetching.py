"""Every answer to a request for robots.txt has a defined outcome."""

import base64
import gzip
import itertools
import json
import resource
import time
import zlib

import pytest
from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.spiders import SitemapSpider

from scrapy_robots_plus import rules_for

from ..support.crawls import BUILT_IN, IN_ORDER, QUEUED_IN_SLOT, STARTPROJECT, Probe, chain
from ..support.site import Reply, gaps, redirect

PRIVATE = "User-agent: *\nDisallow: /private\n"
BOTH = ("/private", "/open")
GZIP = {"Content-Encoding": "gzip"}
PADDING = b"# " + b"x" * 1021 + b"\n"


@pytest.mark.parametrize(
    "reply",
    [
        *(Reply(PRIVATE, status) for status in (400, 401, 403, 404, 410)),
        Reply(b"", 204),
        Reply(b"cut", 404, {"Content-Length": 999}),
        Reply(b"", 302),
        redirect("/robots.txt"),
        redirect("file:///etc/passwd"),
        redirect("http://[bad"),
        Reply("<html><p>Disallow: everything</p></html>"),
        Reply(bytes(range(256)) * 9),
    ],
    ids=lambda reply: f"{reply.status} {reply.headers}",
)
def test_no_file_allows_everything(site, crawl, reply):
    crawl(site.route("/robots.txt", reply).urls(*BOTH))
    assert sorted(site.pages) == ["/open", "/private"]
    assert site.fetches <= 11


@pytest.mark.parametrize(
    "failure",
    [
        Reply(status=503),
        Reply(status=500),
        Reply(status=429),
        Reply(status=420),
        Reply(status=430),
        Reply("User-agent: *\n", 206, {"Content-Range": "bytes 0-13/33"}),
        Reply(after=30),
        Reply("User-agent: *\n", headers={"Content-Length": 999}),
        Reply(gzip.compress(PRIVATE.encode())[:-15], headers=GZIP),
        Reply(b"\xff\xff junk", headers={"Content-Encoding": "br"}),
    ],
    ids=[
        "503",
        "500",
        "429",
        "420",
        "430",
        "a part",
        "time-out",
        "cut off",
        "cut gzip",
        "bad brotli",
    ],
)
def test_requests_wait_out_a_failure(site, crawl, failure):
    site.route("/robots.txt", failure, Reply(PRIVATE))
    result = crawl(site.urls(*BOTH), DOWNLOAD_TIMEOUT=2)
    assert site.paths == ["/robots.txt", "/robots.txt", "/open"]
    assert result.failed == {"/private": "RobotsForbidden"}


def test_patience_runs_out(site, crawl, reactor):
    site.robots("", status=503)
    result = crawl(site.numbered(40), ROBOTS_PLUS_PATIENCE=1, **reactor)
    assert site.pages == []
    assert 2 <= site.fetches <= 3
    assert [failure.kind for failure in result.failures] == ["RobotsUnreachable"] * 40
    assert "503" in result.failures[0].cause
    assert result.stats["robots_plus/dropped/unreachable"] == 40
    assert "robotstxt/forbidden" not in result.stats
    first_failure, gave_up = result.logged("WARNING")
    assert site.url("/robots.txt") in first_failure
    assert site.url("/robots.txt") in gave_up
    _, error, _ = result.logged("ERROR")
    assert all(word in error for word in ("40", site.host, "503", "JOBDIR", "PATIENCE"))


class TriesAgain(Probe):
    def failed(self, failure):
        super().failed(failure)
        if len(self.failures) == 1:
            yield self.request(failure.request.url + "/again")


def test_retry_after_delays_the_next_try(site, crawl):
    site.route("/robots.txt", Reply(status=429, headers={"Retry-After": 1}), Reply(PRIVATE))
    crawl(site.urls("/open"))
    assert site.paths == ["/robots.txt", "/robots.txt", "/open"]
    assert gaps(site.hits)[0] >= 1


def test_retry_after_beyond_the_limit_fails_at_once(site, crawl):
    site.robots("", status=503, headers={"Retry-After": 7201})
    assert crawl(site.urls("/open"), TriesAgain).failed == dict.fromkeys(
        ["/open", "/open/again"], "RobotsUnreachable"
    )
    assert site.paths == ["/robots.txt"]


def test_a_tls_error_is_waited_out(site, crawl, reactor):
    result = crawl([site.url().replace("http", "https")], ROBOTS_PLUS_PATIENCE=0.5, **reactor)
    assert result.failed == {"/": "RobotsUnreachable"}
    assert result.stats["robotstxt/request_count"] > 1


def test_a_certificate_that_does_not_verify_is_not_waited_for(new_site, crawl):
    site = new_site(listens=False).listen_with_tls()
    strict = {
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "DOWNLOADER_CLIENTCONTEXTFACTORY": "scrapy.core.downloader.contextfactory"
        ".BrowserLikeContextFactory",
    }
    # One request, since another that came just after the failure would get a try of its own.
    result = crawl([site.url()], **strict)
    assert result.failed == {"/": "RobotsUnreachable"}
    assert result.stats["robotstxt/request_count"] == 1
    assert site.paths == []


class Narrow(Probe):
    allowed_domains = ["127.0.0.1"]
    handle_httpstatus_list = [301, 302]


@pytest.mark.parametrize(("hops", "pages"), [(10, ["/open"]), (11, ["/open", "/private"])])
def test_redirects_are_followed_whatever_the_settings(site, new_site, crawl, hops, pages):
    other = new_site().route(f"/{hops}", Reply(PRIVATE))
    site.route("/robots.txt", redirect(other.url("/1"), 301))
    for hop in range(1, hops):
        other.route(f"/{hop}", redirect(f"/{hop + 1}"))
    crawl(site.urls(*BOTH), Narrow, REDIRECT_ENABLED=False)
    assert sorted(site.pages) == pages


def test_a_meta_refresh_is_not_followed(site, crawl):
    refresh = '<html><head><meta http-equiv="refresh" content="0;url=/else"></head>\n'
    site.robots(refresh + PRIVATE, headers={"Content-Type": "text/html"})
    crawl(site.urls(*BOTH))
    assert site.pages == ["/open"]


def endless():
    return itertools.chain([PRIVATE.encode()], itertools.repeat(PADDING * 64))


def endless_gzip():
    packer = zlib.compressobj(wbits=31)
    return (packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in endless())


def across_the_cap():
    """The cap falls inside `Disallow: /open-ended`, just after `/open`."""
    head = PRIVATE.encode()
    filler = b"#" * (2 * 1024 * 1024 - len(head) - len(b"\nDisallow: /open"))
    yield head + filler + b"\nDisallow: /open-ended\nDisallow: /\n"


def bomb():
    yield gzip.compress(PRIVATE.encode()) + gzip.compress(PADDING * 10_000) * 50


@pytest.mark.parametrize(
    "reply",
    [
        Reply(endless),
        Reply(endless, headers={"Content-Length": 10**11}),
        Reply(endless_gzip, headers=GZIP),
        Reply(across_the_cap),
        Reply(bomb, headers=GZIP),
        Reply(gzip.compress(PRIVATE.encode()) + b"junk", headers=GZIP),
        Reply(zlib.compress(PRIVATE.encode()), headers={"Content-Encoding": "deflate"}),
        Reply(PRIVATE, headers={"Content-Encoding": "UTF-8"}),
    ],
    ids=["endless", "huge", "endless gzip", "cap", "bomb", "junk", "deflate", "no encoding"],
)
def test_the_whole_lines_within_the_cap_count(site, crawl, reactor, reply):
    crawl(site.route("/robots.txt", reply).urls(*BOTH), DOWNLOAD_MAXSIZE=10_000, **reactor)
    assert site.paths == ["/robots.txt", "/open"]


class DropsText:
    def process_response(self, request, response):
        if response.url.endswith(".txt"):
            raise IgnoreRequest
        return response


class RepeatsText:
    def process_response(self, request, response):
        return request.copy() if response.url.endswith(".txt") else response


class EmptiesText:
    def process_response(self, request, response):
        return response.replace(body=b"") if response.url.endswith(".txt") else response


class CutsText:
    def process_response(self, request, response):
        return response.replace(body=response.body[:14])


class HidesText:
    def process_response(self, request, response):
        return response.replace(status=404) if response.url.endswith(".txt") else response


class AsksForAPart:
    def process_request(self, request):
        request.headers["Range"] = "bytes=0-13"
        if request.url.endswith(".txt"):
            request.method = "HEAD"


class ForgetsMeta:
    def process_request(self, request):
        if request.url.endswith(".txt") and "is_new" not in request.meta:
            return Request(request.url, meta={"is_new": True})
        return None


@pytest.mark.parametrize(
    "middleware",
    [DropsText, RepeatsText, EmptiesText, CutsText, HidesText, AsksForAPart, ForgetsMeta],
)
def test_a_middleware_cannot_lose_the_file(site, crawl, middleware):
    crawl(site.robots(PRIVATE).urls(*BOTH), DOWNLOADER_MIDDLEWARES={middleware: 560})
    assert site.pages == ["/open"]
    assert "Range" not in site.hits[0].headers


@pytest.mark.parametrize("middleware", [DropsText, EmptiesText])
def test_a_middleware_cannot_lose_a_cached_file(site, crawl, cache, middleware):
    crawl(site.robots(PRIVATE).urls("/first"), **cache)
    crawl(site.urls(*BOTH), DOWNLOADER_MIDDLEWARES={middleware: 560}, **cache)
    assert site.paths == ["/robots.txt", "/first", "/open"]


class PassesAChallenge:
    def process_response(self, request, response):
        return response.replace(status=200, body=PRIVATE) if response.status == 403 else response


def test_a_middleware_may_find_the_file_behind_a_denial(site, crawl):
    crawl(site.robots("", status=403).urls(*BOTH), DOWNLOADER_MIDDLEWARES={PassesAChallenge: 560})
    assert site.pages == ["/open"]


class OnlyHtml(Probe):
    async def start(self):
        self.crawler.signals.connect(self.stop, getattr(signals, self.signal))
        async for request in super().start():
            yield request

    def stop(self, request):
        if request.url.endswith((".txt", ".pdf")):
            raise StopDownload(fail=self.fail)


@pytest.mark.parametrize(
    ("signal", "fail"),
    [("headers_received", False), ("headers_received", True), ("bytes_received", False)],
)
def test_a_handler_stops_pages_but_not_the_file(site, new_site, crawl, reactor, signal, fail):
    site.robots(PADDING * 300 + PRIVATE.encode())
    hanging = new_site().robots("", after=0.5)  # so that a file is on its way meanwhile
    targets = [*site.urls(*BOTH, "/a.pdf"), hanging.url()]
    result = crawl(targets, OnlyHtml, {"signal": signal, "fail": fail}, **reactor)
    assert sorted(site.paths) == ["/a.pdf", "/open", "/robots.txt"]
    assert result.failed.get("/a.pdf") == ("StopDownload" if fail else None)


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def test_the_fetch_takes_the_proxy_of_its_first_request(site, new_site, crawl, tmp_path):
    proxy = new_site().route(site.url("/robots.txt"), Reply(PRIVATE))
    meta = {"proxy": proxy.url("").replace("//", "//user:hunter2@")}
    report = tmp_path / "report.jsonl"
    result = crawl([{"url": u, "meta": meta} for u in site.urls(*BOTH)], ROBOTS_PLUS_REPORT=report)
    assert site.paths == []
    assert proxy.paths == site.urls("/robots.txt", "/open")
    assert proxy.hits[0].headers["Proxy-Authorization"] == basic("user:hunter2")
    assert "hunter2" not in f"{result.log}{result.stats}{report.read_text()}"


def test_credentials_stay_on_their_origin(site, new_site, crawl):
    other = new_site().route("/rules", Reply(PRIVATE))
    site.route("/robots.txt", redirect("/moved")).route("/moved", redirect(other.url("/rules")))
    headers = {"User-Agent": "mybot/1", "Authorization": "Bearer key", "Cookie": "a=b"}
    crawl([{"url": site.url("/private"), "headers": headers, "method": "POST", "body": "x"}])
    for hit in site.hits:
        assert {name: hit.headers[name] for name in headers} == headers
    assert site.paths == ["/robots.txt", "/moved"]
    assert [other.hits[0].headers[name] for name in headers] == ["mybot/1", None, None]


class SignsEverything:
    def process_request(self, request):
        request.headers["Authorization"] = "Bearer key"


def test_a_middlewares_login_does_not_follow_a_redirect_away(site, new_site, crawl):
    other = new_site().route("/rules", Reply(PRIVATE))
    site.route("/robots.txt", redirect(other.url("/rules")))
    crawl(site.urls("/private"), DOWNLOADER_MIDDLEWARES={SignsEverything: 300})
    assert [hit.headers["Authorization"] for hit in site.hits] == ["Bearer key"]
    assert [hit.headers["Authorization"] for hit in other.hits] == [None]


def test_a_password_in_the_url_is_sent_and_never_written(site, crawl, tmp_path):
    report = tmp_path / "report.jsonl"
    url = site.robots(PRIVATE).url("/private").replace("//", "//me:hunter2@")
    result = crawl([url], ROBOTS_PLUS_REPORT=report)
    assert site.hits[0].headers["Authorization"] == basic("me:hunter2")
    assert "hunter2" not in f"{result.log}{result.stats}{result.failures}{report.read_text()}"


class Browser:
    def process_request(self, request):
        request.meta["playwright"] = True

    def process_response(self, request, response):
        if response.url.endswith(".txt") and {"playwright", "splash"} & request.meta.keys():
            return response.replace(body=b"<pre>rendered</pre>")
        return response


def test_the_fetch_asks_for_no_browser(site, crawl):
    target = {"url": site.robots(PRIVATE).url("/private"), "meta": {"splash": {}}}
    crawl([target], DOWNLOADER_MIDDLEWARES={Browser: 700})
    assert site.pages == []


def test_a_stale_file_is_refreshed_while_requests_go_on(site, crawl):
    new = Reply("User-agent: *\nDisallow: /", after=1)
    site.route("/robots.txt", Reply(PRIVATE, headers={"ETag": '"v1"'}), new)
    site.route("/wait", Reply(after=0.4)).route("/meanwhile", Reply(after=2))
    result = crawl([chain(*site.urls("/wait", "/meanwhile", "/late"))], ROBOTS_PLUS_TTL=0.3)
    assert site.pages == ["/wait", "/meanwhile"]
    assert result.failed == {"/late": "RobotsForbidden"}
    assert [h for h in site.hits if h.path == "/robots.txt"][1].headers["If-None-Match"] == '"v1"'


def test_a_refresh_that_hangs_does_not_stop_its_host(site, crawl, reactor):
    site.route("/robots.txt", Reply(PRIVATE), Reply(after=500)).route("/a", Reply(after=0.3))
    settings = {"ROBOTS_PLUS_TTL": 0.2, "CLOSESPIDER_PAGECOUNT": 5, **QUEUED_IN_SLOT, **reactor}
    crawl([chain(*site.urls("/a", "/b", "/c", "/d"))], **settings)
    assert (site.pages, site.fetches) == (["/a", "/b", "/c", "/d"], 2)
    assert max(site.gaps) < 20  # the refresh would time out at 30


def test_a_file_that_hangs_does_not_stop_another_port(site, new_site, crawl, reactor):
    hanging = new_site(site.host).robots("", after=500)
    crawl([hanging.url(), *site.numbered(3)], CLOSESPIDER_PAGECOUNT=4, **QUEUED_IN_SLOT, **reactor)
    assert len(site.pages) == 3
    assert site.hits[-1].at - hanging.hits[0].at < 20


@pytest.mark.parametrize(
    "reply",
    [
        *(Reply(b"", status) for status in (300, 302, 304, 400, 402, 406, 420, 430, 451, 503)),
        Reply(b"", 301, {"Location": "/robots.txt"}),
        *map(Reply, ("Not Found", '{"error": "no such key"}', b"\x89PNG\0\1")),
    ],
    ids=lambda reply: f"{reply.status} {len(reply.body)}",
)
def test_the_last_good_copy_holds(site, crawl, reply):
    site.route("/robots.txt", Reply(PRIVATE, headers={"ETag": "1"}), reply)
    site.default = Reply(after=0.3)
    result = crawl([chain(*site.urls("/a", "/b", "/c", "/private"))], ROBOTS_PLUS_TTL=0.1)
    assert site.pages == ["/a", "/b", "/c"]
    assert site.fetches > 1
    assert result.failed == {"/private": "RobotsForbidden"}


@pytest.mark.parametrize("reply", [Reply(b"", 404), Reply(b"", 410), Reply("# All is open")])
def test_a_file_expires_and_the_site_can_open(site, crawl, reply):
    site.route("/robots.txt", Reply(PRIVATE), reply).default = Reply(after=0.3)
    crawl([chain(*site.urls("/a", "/b", "/c", "/private"))], ROBOTS_PLUS_TTL=0.1)
    assert site.pages == ["/a", "/b", "/c", "/private"]


def test_the_least_recently_used_file_goes_first(new_site, crawl):
    a, b, c = new_site(), new_site(), new_site()
    crawl([chain(*(site.url() for site in (a, b, a, c, a, b)))], ROBOTS_PLUS_MAX_ORIGINS=2)
    assert (a.fetches, b.fetches, c.fetches) == (1, 2, 1)


def test_files_that_requests_wait_on_are_not_evicted(new_site, crawl):
    sites = [new_site().delay(0.05) for _ in range(6)]
    crawl([url for site in sites for url in site.numbered(4)], ROBOTS_PLUS_MAX_ORIGINS=1)
    for site in sites:
        assert (site.fetches, len(site.pages)) == (1, 4)
        assert min(site.gaps) >= 0.05


@pytest.mark.parametrize("offline", [{}, {"HTTPCACHE_IGNORE_MISSING": True}])
def test_a_cached_crawl_replays_offline(site, crawl, cache, offline):
    site.route("/robots.txt", redirect("/r.txt"))
    site.route("/r.txt", Reply(gzip.compress(PRIVATE.encode()), headers=GZIP))
    crawl(site.urls(*BOTH), **cache)
    site.close()
    result = crawl(site.urls(*BOTH), **cache, **offline)
    assert (result.got, result.failed) == (["/open"], {"/private": "RobotsForbidden"})


def test_a_replay_needs_no_file_that_was_not_cached(site, crawl, cache):
    crawl(site.urls("/open"), **cache, HTTPCACHE_IGNORE_HTTP_CODES=[404])
    site.close()
    result = crawl(site.urls(*BOTH), **cache, ROBOTS_PLUS_PATIENCE=0.5)
    assert (result.got, result.failed) == (["/open"], {"/private": "RobotsUnreachable"})


@pytest.mark.parametrize(
    "recorder", [{"ROBOTS_PLUS_PATIENCE": 0}, BUILT_IN], ids=["us", "built-in"]
)
def test_a_failure_is_never_replayed(site, crawl, cache, recorder):
    site.robots("", status=503)
    crawl(site.urls("/first"), **cache, **recorder)
    site.robots(PRIVATE).hits.clear()
    crawl(site.urls(*BOTH), **cache)
    crawl(site.urls(*BOTH), **cache)
    assert site.paths == ["/robots.txt", "/open"]


def test_a_cached_page_waits_for_the_file_that_forbids_it(site, crawl, cache):
    crawl(site.robots(PRIVATE).urls(*BOTH), **cache, ROBOTSTXT_OBEY=False)
    result = crawl(site.urls(*BOTH), **cache)
    assert (result.got, result.failed) == (["/open"], {"/private": "RobotsForbidden"})


def test_a_file_that_the_http_cache_revalidates_keeps_its_rules(site, crawl, cache):
    site.route("/robots.txt", Reply(PRIVATE, headers={"ETag": '"1"'}), Reply(b"", 304))
    policy = {"HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy"}
    for _ in range(3):
        assert crawl(site.urls(*BOTH), **cache, **policy).failed == {"/private": "RobotsForbidden"}
    assert site.fetches == 3


def test_the_fetch_asks_only_for_an_encoding_that_it_can_measure(site, crawl):
    crawl(site.urls("/a"))
    assert site.hits[0].headers["Accept-Encoding"] == "gzip"


class Sitemaps(SitemapSpider):
    name = "sitemaps"

    def __init__(self, targets):
        self.sitemap_urls = targets
        super().__init__()

    def parse(self, response):
        yield {"url": response.url}


def test_a_sitemap_spider_downloads_the_file_once(site, crawl):
    site.robots(PRIVATE + "Sitemap: /map.xml")
    locations = "".join(f"<url><loc>{url}</loc></url>" for url in site.urls(*BOTH))
    site.route("/map.xml", Reply(f"<urlset>{locations}</urlset>"))
    crawl(site.urls("/robots.txt"), Sitemaps)
    assert site.paths == ["/robots.txt", "/map.xml", "/open"]


def test_a_query_that_ends_like_the_file_is_a_page(site, crawl):
    crawl([{"url": site.url("?to=/robots.txt"), "meta": {"verbatim_url": True}}])
    assert [page.lstrip("/") for page in site.pages] == ["?to=/robots.txt"]


class AsksForRules(Probe):
    async def start(self):
        rules = await rules_for(self.crawler, self.targets[0])
        self.notes = [rules.sitemaps, rules.licenses, rules.allowed("/private", "bot")]
        yield self.request(self.targets[0])


def test_rules_for_shares_the_fetch(site, crawl, reactor, tmp_path):
    site.robots(f"Sitemap: /a.xml\n{PRIVATE}Sitemap: http://b.example/b.xml\nLicense: /terms.xml")
    report = tmp_path / "report.jsonl"
    result = crawl(site.urls("/open"), AsksForRules, ROBOTS_PLUS_REPORT=report, **reactor)
    licenses = [site.url("/terms.xml")]
    assert result.notes == [[site.url("/a.xml"), "http://b.example/b.xml"], licenses, False]
    assert site.paths == ["/robots.txt", "/open"]
    events = map(json.loads, report.read_text().splitlines())
    assert [each["licenses"] for each in events if each["event"] == "fetched"] == [licenses]


def test_a_target_of_many_redirects_is_fetched_once(new_site, crawl):
    central = new_site().route("/rules", Reply(PRIVATE, after=0.2))
    sites = [new_site().route("/robots.txt", redirect(central.url("/rules"))) for _ in range(90)]
    crawl([url for site in sites for url in site.urls(*BOTH)], **STARTPROJECT)
    assert central.paths == ["/rules"]
    assert {tuple(site.paths) for site in sites} == {("/robots.txt", "/open")}


def test_many_ports_of_one_address_do_not_hold_up_another_host(site, new_site, crawl):
    ports = [new_site(site.host).robots("", after=500) for _ in range(250)]
    other = new_site()
    crawl(
        [each.url() for each in (*ports, other)],
        CLOSESPIDER_PAGECOUNT=2,
        **STARTPROJECT,
        **IN_ORDER,
    )
    assert other.pages == ["/"]
    assert sum(port.fetches for port in ports) < 30


def test_more_files_may_hang_where_more_may_be_open(site, new_site, crawl):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < 1024:
        pytest.skip("the limit on open files is low")
    hanging = [new_site(f"127.0.{1 + n // 200}.{1 + n % 200}") for n in range(300)]
    targets = [each.robots("", after=500).url() for each in hanging]
    crawl([*targets, site.url()], CLOSESPIDER_PAGECOUNT=2, **IN_ORDER)
    assert site.pages == ["/"]
    assert sum(each.fetches for each in hanging) == 300  # and none had timed out
    assert site.hits[-1].at - hanging[0].hits[0].at < 25


def drip():
    while True:
        yield b"# more\n"
        time.sleep(0.05)


def test_a_file_that_drips_times_out(site, crawl, reactor):
    site.route("/robots.txt", Reply(drip))
    result = crawl(site.urls("/a"), DOWNLOAD_TIMEOUT=0.5, ROBOTS_PLUS_PATIENCE=0, **reactor)
    assert "Timeout" in result.failures[0].cause
