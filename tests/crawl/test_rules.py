"""Nothing forbidden goes out."""

import asyncio

import pytest
from scrapy import Request, signals
from scrapy.robotstxt import RobotParser

from scrapy_robots_plus import Decision, RobotsPlusMiddleware, rules_for

from ..support.cases import real_decisions, real_files
from ..support.crawls import ADDON, BY_HAND, IN_ORDER, Component, Probe, chain
from ..support.site import Reply, redirect

PRIVATE = "User-agent: *\nDisallow: /private"


class WordParser(RobotParser):
    """A user's backend: the file's last word is forbidden anywhere in a URL."""

    def __init__(self, body):
        if body == b"crash":
            raise KeyError("at parse")
        self.word = body.decode().rpartition("/")[2]

    @classmethod
    def from_crawler(cls, crawler, robotstxt_body):
        return cls(robotstxt_body)

    def allowed(self, url, user_agent):
        if "crash" in url:
            raise KeyError("at check")
        return self.word not in url


class SlowerParser(WordParser):
    def crawl_delay(self, user_agent):
        return 0.2


BACKENDS = {
    "ours": {},
    "protego": {"ROBOTSTXT_PARSER": "scrapy.robotstxt.ProtegoRobotParser"},
    "stdlib": {"ROBOTSTXT_PARSER": "scrapy.robotstxt.PythonRobotParser"},
    "own": {"ROBOTSTXT_PARSER": WordParser},
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("setup", [ADDON, BY_HAND], ids=["addon", "by hand"])
def test_every_waiting_request_is_checked(site, crawl, reactor, setup, backend):
    site.robots(PRIVATE, after=0.3)
    urls = site.numbered(50, "/private") + site.numbered(10)
    result = crawl(urls, **reactor, **setup, **BACKENDS[backend])
    assert sorted(site.paths) == [*(f"/page/{n}" for n in range(10)), "/robots.txt"]
    assert [failure.kind for failure in result.failures] == ["RobotsForbidden"] * 50
    assert result.stats["robotstxt/forbidden"] == 50
    assert result.stats["robotstxt/request_count"] == 1
    assert result.stats["robotstxt/response_status_count/200"] == 1


@pytest.mark.usefixtures("shared_cases")
def test_real_files(new_site, crawl):
    targets, allowed = [], {}
    for name in sorted(real_decisions())[::10]:
        site = new_site().robots(real_files()[name])
        allowed[site] = set()
        for path, agent, is_allowed in real_decisions()[name]:
            if agent == "Scrapy" and Request(site.url(path)).url == site.url(path):
                targets.append({"url": site.url(path), "dont_filter": True})
                if is_allowed and path != "/robots.txt":
                    allowed[site].add(path)
    crawl(targets, ROBOTS_PLUS_PACING=False, CONCURRENT_REQUESTS=64, CONCURRENT_ITEMS=1, **IN_ORDER)
    assert len(allowed) >= 200
    assert {site: set(site.pages) for site in allowed} == allowed
    assert {site.fetches for site in allowed} == {1}


def test_the_backend_has_the_last_word(site, crawl):
    site.robots(PRIVATE)
    result = crawl(site.urls("/not/private", "/open"), ROBOTSTXT_PARSER=WordParser)
    assert site.pages == ["/open"]
    assert "WordParser" in result.failures[0].text


@pytest.mark.parametrize(("body", "path"), [("crash", "/open"), (PRIVATE, "/crash")])
def test_a_backend_that_raises_gives_no_permission(site, crawl, body, path):
    site.robots(body)
    result = crawl(site.urls(path), ROBOTSTXT_PARSER=WordParser)
    assert site.pages == []
    assert result.failed == {path: "RobotsUnreachable"}
    assert "KeyError" in result.failures[0].cause


@pytest.mark.parametrize(("backend", "asked"), [(WordParser, 0.2), (SlowerParser, 0.01)])
def test_pacing_works_with_any_backend(site, crawl, backend, asked):
    crawl(site.delay(asked).numbered(3), ROBOTSTXT_PARSER=backend)
    assert len(site.pages) == 3
    assert min(site.gaps) >= 0.2


def test_the_errback_learns_the_rule(site, crawl):
    site.robots("# shop\nUser-agent: *\nDisallow: /cart # ours")
    [failure] = crawl(site.urls("/cart")).failures
    why = 'line 3, "Disallow: /cart", group *'
    assert failure.text == f"Forbidden by robots.txt: {site.url('/cart')} ({why})"
    assert failure.decision == Decision(False, 3, "Disallow: /cart", "*")


@pytest.mark.parametrize("path", ["/open/../private", "/open/%2e%2E/private", "/list?filter[a]=1"])
def test_another_spelling_of_a_forbidden_page_stays_in(site, crawl, path):
    site.robots(PRIVATE + "\nDisallow: /*filter[")
    result = crawl([{"url": site.url(path), "meta": {"verbatim_url": "." in path}}])
    assert site.pages == []
    assert len(result.failures) == 1


def test_an_escaped_path_that_is_allowed_goes_out(site, crawl):
    crawl(site.robots("User-agent: *\nDisallow: /\nAllow: /a%5B").urls("/a[1]"))
    assert site.pages == ["/a%5B1%5D"]


def test_a_redirect_is_checked_at_its_own_origin(site, new_site, crawl):
    other = new_site().robots(PRIVATE)
    site.route("/away", redirect(other.url("/private")))
    assert crawl(site.urls("/away")).failed == {"/private": "RobotsForbidden"}
    assert other.pages == []


def test_each_port_has_its_own_file(site, new_site, crawl):
    other = new_site(site.host).robots(PRIVATE)
    crawl([site.url("/private"), other.url("/private")])
    assert (site.pages, other.pages) == (["/private"], [])


AGENTS = "User-agent: badbot\nDisallow: /\n"


@pytest.mark.parametrize(
    ("settings", "headers", "allowed"),
    [
        ({"USER_AGENT": "BadBot/1.0"}, {}, False),
        ({"USER_AGENT": "badbot", "DEFAULT_REQUEST_HEADERS": {"user-agent": "good"}}, {}, True),
        ({"DEFAULT_REQUEST_HEADERS": {"User-Agent": "good"}}, {"User-Agent": "badbot"}, False),
        ({"ROBOTSTXT_USER_AGENT": "good"}, {"User-Agent": "badbot"}, True),
        ({"USER_AGENT": None}, {}, True),
    ],
)
def test_which_agent_counts(site, crawl, settings, headers, allowed):
    site.robots(AGENTS)
    crawl([{"url": site.url("/a"), "headers": headers}], **settings)
    assert site.pages == ["/a"] * allowed


class ChangeAgent:
    def process_request(self, request):
        request.headers["User-Agent"] = "badbot/2"


def test_an_agent_set_later_is_checked_too(site, crawl):
    site.robots("User-agent: badbot\nDisallow: /private\nCrawl-delay: 0.1")
    urls = [site.url("/private"), *site.numbered(3)]
    result = crawl(urls, DOWNLOADER_MIDDLEWARES={ChangeAgent: 950})
    assert result.failed == {"/private": "RobotsForbidden"}
    assert len(site.pages) == 3
    assert min(site.gaps) >= 0.1


def test_the_last_check_refuses_a_request_that_never_waits(site, crawl):
    site.robots("User-agent: badbot\nDisallow: /private")
    urls = site.urls("/a", "/private", "/b")
    result = crawl([chain(*urls[:2]), urls[2]], DOWNLOADER_MIDDLEWARES={ChangeAgent: 950})
    assert sorted(site.pages) == ["/a", "/b"]
    assert result.failed == {"/private": "RobotsForbidden"}


class HoldsUntilForbidden(Component):
    async def process_request(self, request):
        while request.url.endswith("/private"):
            if not (await rules_for(self.crawler, request.url)).allowed(request.url, "any"):
                break
            await asyncio.sleep(0.05)


def test_the_last_check_goes_by_a_file_that_came_after_the_first(site, crawl):
    site.route("/robots.txt", Reply(""), Reply(PRIVATE))
    settings = {"DOWNLOADER_MIDDLEWARES": {HoldsUntilForbidden: 950}, "ROBOTS_PLUS_TTL": 0.5}
    result = crawl(site.urls("/private"), **settings)
    assert site.pages == []
    assert result.failed == {"/private": "RobotsForbidden"}


class Exempt:
    def process_request(self, request):
        request.meta["dont_obey_robotstxt"] = True


@pytest.mark.parametrize(
    ("meta", "settings"),
    [
        ({"dont_obey_robotstxt": True}, {}),
        ({}, {"ROBOTSTXT_OBEY": False}),
        ({}, {"ROBOTS_PLUS_HOSTS": {"127.0.0.1": {"obey": False}}}),
        ({}, {"DOWNLOADER_MIDDLEWARES": {Exempt: 10}}),
    ],
)
def test_an_exempt_request_brings_no_fetch(site, crawl, meta, settings):
    site.robots(PRIVATE)
    crawl([{"url": site.url("/private"), "meta": meta}], **settings)
    assert site.paths == ["/private"]


def test_other_schemes_pass(crawl, tmp_path):
    (tmp_path / "page").write_text("text")
    assert len(crawl([(tmp_path / "page").as_uri(), "data:,text"]).got) == 2


class Strict(Probe):
    custom_settings = {"ROBOTSTXT_USER_AGENT": "badbot"}


class Lax(Probe):
    custom_settings = {"ROBOTSTXT_USER_AGENT": "badbot", "ROBOTS_PLUS_ENFORCE": False}


def test_two_spiders_in_one_process_keep_their_settings(site, crawl):
    site.robots(AGENTS)
    assert crawl(site.urls("/a"), Strict, also=Lax).failed == {"/a": "RobotsForbidden"}
    assert site.pages == ["/a"]


class EarlyPipeline(Component):
    async def open_spider(self):
        for url in self.crawler.spider.early:
            try:
                await self.crawler.engine.download_async(Request(url, dont_filter=True))
            except Exception as error:
                self.crawler.spider.notes.append(type(error).__name__)


def test_a_download_before_the_spider_opens_is_checked(site, crawl):
    early = site.delay(0.1).urls("/private", "/a", "/b")
    result = crawl(site.urls("/c"), arguments={"early": early}, ITEM_PIPELINES={EarlyPipeline: 1})
    assert result.notes == ["RobotsForbidden"]
    assert site.paths == ["/robots.txt", "/a", "/b", "/c"]
    assert min(site.gaps) >= 0.1


class ParsedListener(Probe):
    async def start(self):
        self.crawler.signals.connect(self.parsed, signals.robots_parsed)
        yield self.request(self.targets[0])

    async def parsed(self, robotparser, request):
        assert await rules_for(self.crawler, request.url) is robotparser
        self.notes.append((robotparser.crawl_delay("bot"), request.url))


if hasattr(signals, "robots_parsed"):

    def test_robots_parsed_is_sent(site, crawl):
        assert crawl(site.delay(3).urls("/a"), ParsedListener).notes == [(3, site.url("/a"))]


def test_the_built_in_stays_when_ours_is_disabled(site, crawl):
    site.robots(PRIVATE)
    off = {"scrapy_robots_plus.RobotsPlusMiddleware": None}
    result = crawl(site.urls("/private"), DOWNLOADER_MIDDLEWARES=off)
    assert result.failed == {"/private": "IgnoreRequest"}


def test_the_built_in_goes_even_if_the_user_moved_it(site, crawl):
    moved = {"scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": 760}
    crawl(site.urls("/a"), DOWNLOADER_MIDDLEWARES=moved)
    assert site.paths == ["/robots.txt", "/a"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROBOTS_PLUS_MAX_DELAY", "ten"),
        ("ROBOTS_PLUS_PACE", True),
        ("ROBOTSTXT_PARSER", "no.such.Parser"),
        ("ROBOTS_PLUS_REPORT", "/dev/null/report.jsonl"),
        ("ROBOTS_PLUS_STORE", "mysql://db"),
        ("ROBOTS_PLUS_PAGE_RULES", ["nofollow"]),  # by hand, nothing would enforce it
    ],
)
def test_a_wrong_setting_stops_the_crawl(site, crawl, name, value):
    assert name in crawl(site.urls("/a"), errors=True, **BY_HAND, **{name: value}).start_error
    assert site.paths == []


class OwnMiddleware(RobotsPlusMiddleware):
    pass


def test_a_subclass_takes_the_place_of_ours(site, crawl):
    result = crawl(site.urls("/a"), DOWNLOADER_MIDDLEWARES={OwnMiddleware: 100})
    [enabled] = [text for *_, text in result.log if "Enabled downloader middlewares" in text]
    assert ("OwnMiddleware" in enabled, "Robots" in enabled) == (True, False)
    assert site.paths == ["/robots.txt", "/a"]


def test_page_rules_that_nothing_would_enforce_stop_the_crawl(site, crawl):
    off = {"SPIDER_MIDDLEWARES": {"scrapy_robots_plus.PageRulesMiddleware": None}}
    result = crawl(site.urls("/a"), errors=True, ROBOTS_PLUS_PAGE_RULES=["nofollow"], **off)
    assert "PageRulesMiddleware" in result.start_error
