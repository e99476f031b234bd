"""The server never sees a short gap, and other hosts do not wait."""

import time
from email.utils import formatdate
from functools import partial

import pytest
from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred, DeferredList

from ..support.crawls import BUILT_IN, BY_HAND, QUEUED_IN_SLOT, REACTORS, Component, Probe, chain
from ..support.site import Reply, gaps, redirect

DELAY = 0.1
ONE_AT_A_TIME = {"CONCURRENT_REQUESTS": 1}


def assert_paced(site, pages, delay=DELAY):
    assert len(site.pages) == pages
    assert min(site.gaps) >= delay


def test_the_delay_holds(site, crawl, reactor):
    result = crawl(site.delay(DELAY).numbered(6), **reactor, **BY_HAND)
    assert_paced(site, 6)
    assert site.pages == [f"/page/{n}" for n in range(6)]
    assert result.stats["scheduler/enqueued"] == result.stats["scheduler/dequeued"] == 6
    assert result.stats["robots_plus/paced_hosts"] == 1
    assert result.stats["robots_plus/waiting_max"] >= 1
    assert result.stats["robots_plus/waiting"] == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"DOWNLOAD_DELAY": DELAY},
        {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 0.01},
        {"DOWNLOAD_SLOTS": {"127.0.0.1": {"concurrency": 8, "delay": 0.01}}},
        {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue"},
        {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"},
        ONE_AT_A_TIME,
    ],
    ids=["jitter", "autothrottle", "slots", "downloader aware", "priority queue", "one slot"],
)
def test_the_delay_holds_under(site, crawl, settings):
    crawl(site.delay(DELAY).numbered(8), **settings)
    assert_paced(site, 8)


def test_the_delay_holds_across_download_slots(site, crawl):
    urls = site.delay(DELAY).numbered(5)
    crawl([{"url": url, "meta": {"download_slot": url}} for url in urls])
    assert_paced(site, 5)


def test_the_delay_holds_for_retries(site, crawl):
    site.delay(DELAY).route("/flaky", Reply(status=500), Reply(status=502), Reply())
    assert sorted(crawl(site.urls("/flaky", "/b")).got) == ["/b", "/flaky"]
    assert_paced(site, 4)


def test_the_delay_holds_for_redirects_from_other_hosts(site, new_site, crawl):
    other = new_site()
    other.default = lambda hit: redirect(site.url(hit.path))
    site.delay(DELAY)
    crawl(other.numbered(5))
    assert_paced(site, 5)


def test_the_clock_is_per_host_name(site, new_site, crawl):
    twin = new_site(site.host).delay(DELAY)
    crawl(site.delay(DELAY).numbered(3) + twin.numbered(3))
    assert len(site.pages + twin.pages) == 6
    assert min(gaps(site.page_hits + twin.page_hits)) >= DELAY


class ComesBackLater(Probe):
    async def parse(self, response):
        if response.url.endswith("/first"):
            pause = Deferred()
            call_later(3 * DELAY, pause.callback, None)
            await maybe_deferred_to_future(pause)
            # What an idle minute does: the slot, with any delay set on it, is collected.
            self.crawler.engine.downloader._slot_gc(age=0)
            self.notes.append(len(self.crawler.engine.downloader.slots))
            for number in range(3):
                yield response.follow(f"/{number}")


def test_the_delay_holds_after_idle_time(site, crawl):
    assert crawl(site.delay(DELAY).urls("/first"), ComesBackLater).notes == [0]
    assert_paced(site, 4)


class WantsFiles(Probe):
    def parse(self, response):
        self.got.append(response.url)
        if "files" in response.meta:
            yield {"file_urls": response.meta["files"]}


def files_pipeline(tmp_path):
    pipelines = {"scrapy.pipelines.files.FilesPipeline": 1}
    return {"ITEM_PIPELINES": pipelines, "FILES_STORE": str(tmp_path / "files")}


def test_the_delay_holds_for_media(site, crawl, reactor, tmp_path):
    files = [*site.delay(DELAY).numbered(4, "/file"), site.url("/private")]
    targets = [{"url": site.url(), "meta": {"files": files}}, *site.numbered(3)]
    # So small that the engine stops taking requests while the item waits for its files.
    tight = {"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}
    result = crawl(targets, WantsFiles, **files_pipeline(tmp_path), **reactor, **tight)
    assert len(result.items[0]["files"]) == 4
    assert_paced(site, 8)


def test_many_files_that_wait_do_not_stall_their_host(site, crawl, tmp_path):
    files = site.delay(0.01).numbered(60, "/file")
    targets = [{"url": site.url(), "meta": {"files": files}}, *site.numbered(3)]
    settings = {**QUEUED_IN_SLOT, "DOWNLOAD_DELAY": 0.4, "CLOSESPIDER_PAGECOUNT": 8}
    crawl(targets, WantsFiles, **files_pipeline(tmp_path), **settings)
    assert max(site.gaps) < 5  # a quarter of a second for each file would be 15


class DownloadsDirectly(Probe):
    async def parse(self, response):
        for url in response.meta.get("direct", ()):
            reply = await self.crawler.engine.download_async(Request(url))
            self.notes.append(reply.status)


def test_the_delay_holds_for_download_async(site, new_site, crawl, reactor):
    urls = site.delay(DELAY).numbered(6)
    targets = [{"url": new_site().url(), "meta": {"direct": urls[n::3]}} for n in range(3)]
    assert crawl(targets, DownloadsDirectly, **reactor).notes == [200] * 6
    assert_paced(site, 6)


def test_a_host_that_fills_the_downloader_behind_its_download_delay_costs_no_turns(new_site, crawl):
    paced, slow = new_site().delay(0.05), new_site()
    settings = {"DOWNLOAD_SLOTS": {slow.host: {"delay": 0.5}}, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    crawl([*paced.numbered(12), *slow.numbered(8)], CONCURRENT_REQUESTS=2, **settings)
    assert paced.hits[-1].at < slow.hits[-2].at


def test_a_longer_download_delay_still_holds(site, crawl):
    slots = {site.host: {"delay": 0.5, "jitter": 0, "randomize_delay": False}}
    crawl(site.delay(0.01).numbered(4), DOWNLOAD_SLOTS=slots)
    assert sum(site.gaps) >= 1  # Scrapy's own delay counts from its side, so it is not exact


@pytest.mark.parametrize(
    ("robots", "settings"),
    [
        ("Crawl-delay: 0.01\nRequest-rate: 10/1s", {}),
        ("Request-rate: 600/1m 0000-2359", {}),
        ("Crawl-delay: 900", {"ROBOTS_PLUS_HOSTS": {"127.0.0.1": {"delay": DELAY}}}),
        ("Disallow: /", {"ROBOTS_PLUS_HOSTS": '{"127.0.0.1": {"delay": 0.1, "obey": false}}'}),
    ],
)
def test_where_a_delay_comes_from(site, crawl, robots, settings):
    crawl(site.robots(f"User-agent: *\n{robots}").numbered(3), **settings)
    assert_paced(site, 3)


def window(starts_in_hours):
    moments = (time.gmtime(time.time() + (starts_in_hours + h) * 3600) for h in (0, 2))
    return "-".join(time.strftime("%H%M", moment) for moment in moments)


@pytest.mark.parametrize(
    ("line", "starts_in", "settings", "pages"),
    [
        ("Request-rate: 1/1h", -1, {}, 1),
        ("Request-rate: 1/1h", 6, {}, 3),
        ("Request-rate: 1/1h", -1, {"ROBOTS_PLUS_PACING": False}, 3),
        ("Visit-time:", 6, {}, 3),
        ("Visit-time:", -1, {"ROBOTS_PLUS_VISIT_TIME": True}, 3),
        ("Visit-time:", 6, {"ROBOTS_PLUS_VISIT_TIME": True}, 0),
    ],
)
def test_windows(site, crawl, line, starts_in, settings, pages):
    site.robots(f"User-agent: *\n{line} {window(starts_in)}")
    result = crawl(site.numbered(3), **settings)
    assert (len(site.pages), len(result.failures)) == (pages, 3 - pages)


def test_requests_wait_for_a_visit_time_to_open(site, start_crawl):
    site.robots(f"User-agent: *\nVisit-time: {window(6)}")
    settings = {"ROBOTS_PLUS_VISIT_TIME": True, "ROBOTS_PLUS_MAX_DELAY": 86400}
    result = start_crawl(site.numbered(3), CLOSESPIDER_TIMEOUT=3, **settings).result()
    assert (site.pages, result.failures, result.stats["robots_plus/waiting"]) == ([], [], 3)


def test_a_delay_above_the_limit_is_never_shortened(site, crawl):
    result = crawl(site.delay(601).numbered(30))
    assert site.pages == ["/page/0"]
    assert [failure.kind for failure in result.failures] == ["RobotsForbidden"] * 29
    assert not result.failures[0].decision.allowed
    error = result.logged("ERROR")[0]
    assert all(word in error for word in (site.host, "601", "ROBOTS_PLUS_MAX_DELAY"))


def test_a_delay_at_the_limit_is_kept(site, crawl):
    crawl(site.delay(DELAY).numbered(4), ROBOTS_PLUS_MAX_DELAY=DELAY)
    assert_paced(site, 4)


def busy(status, value):
    return lambda hit: Reply(status=status, headers={"Retry-After": value()})


@pytest.mark.parametrize(
    "reply",
    [busy(429, lambda: 1), busy(503, lambda: formatdate(time.time() + 2, usegmt=True))],
    ids=["seconds", "date"],
)
def test_retry_after_holds_requests_already_in_the_slot(site, crawl, reactor, reply):
    site.route("/page/0", reply, Reply())
    result = crawl(site.numbered(8), **QUEUED_IN_SLOT, **reactor, ROBOTS_PLUS_BACKOFF=False)
    assert site.gaps[site.pages.index("/page/0")] >= 1
    assert (len(result.got), result.failures) == (8, [])


@pytest.mark.skipif("none" not in REACTORS, reason="this Scrapy needs a reactor")
def test_retry_after_holds_requests_that_wait_for_a_connection(site, crawl):
    site.route("/page/0", Reply(status=429, headers={"Retry-After": 1}, after=0.3), Reply())
    targets = [{"url": url, "meta": {"download_slot": url}} for url in site.numbered(6)]
    result = crawl(
        targets, CONCURRENT_REQUESTS_PER_DOMAIN=1, ROBOTS_PLUS_BACKOFF=False, **REACTORS["none"]
    )
    assert site.gaps[site.pages.index("/page/0")] >= 1
    assert len(result.got) == 6


def test_retry_after_holds_direct_downloads(site, new_site, crawl):
    site.route("/page/0", busy(429, lambda: 1), Reply())
    targets = [{"url": new_site().url(), "meta": {"direct": [url]}} for url in site.numbered(4)]
    assert crawl(targets, DownloadsDirectly, **QUEUED_IN_SLOT).notes == [200] * 4
    assert site.gaps[site.pages.index("/page/0")] >= 1


def test_a_hold_above_the_limit_fails_the_requests(site, crawl):
    site.default = busy(429, lambda: 7201)
    result = crawl(site.numbered(4), **QUEUED_IN_SLOT)
    assert len(site.pages) == 1
    assert [failure.kind for failure in result.failures] == ["RobotsForbidden"] * 4


def test_cache_hits_do_not_wait(site, crawl, cache):
    crawl(site.delay(900).numbered(5), **cache, ROBOTS_PLUS_PACING=False)
    site.hits.clear()
    assert len(crawl([site.url("/new"), *site.numbered(5)], **cache).got) == 6
    assert site.paths == ["/new"]


class DropsSome:
    def process_request(self, request):
        if "drop" in request.url:
            raise IgnoreRequest
        if "swap" in request.url:
            return request.replace(url=request.url.replace("swap", "page"))
        return None


def test_a_request_that_never_goes_out_costs_no_delay(site, crawl):
    site.delay(500)
    targets = [*site.numbered(3, "/drop"), site.url("/swap")]
    result = crawl(targets, DOWNLOADER_MIDDLEWARES={DropsSome: 500})
    assert (site.pages, len(result.failures)) == (["/page"], 3)


def test_waiting_requests_hold_no_slot(new_site, crawl, reactor, tmp_path):
    slow, late, media, quick = new_site().delay(500), new_site(), new_site().delay(500), new_site()
    late.robots("", after=500)
    wants = {"url": quick.url(), "meta": {"files": media.numbered(5)}}
    targets = [*slow.numbered(40), *late.numbered(40), wants, *quick.numbered(20)]
    settings = {**files_pipeline(tmp_path), **ONE_AT_A_TIME, **reactor}
    # Three files and one page from each delayed host are responses too.
    crawl(targets, WantsFiles, CLOSESPIDER_PAGECOUNT=21 + 3 + 2, **settings)
    assert [len(site.pages) for site in (slow, late, media, quick)] == [1, 0, 1, 21]


def family(site):
    """A page whose links, and theirs, have mixed priorities and a duplicate."""
    grandchildren = [{"url": site.url(f"/c/{n}"), "priority": n % 2 * 5} for n in range(4)]
    children = [{"url": site.url(f"/b/{n}"), "priority": n % 3} for n in range(6)]
    children[4]["meta"] = {"then": [*grandchildren, site.url("/b/0")]}
    return [{"url": site.url("/a"), "meta": {"then": children}}]


FIFO = {
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
}


class AllAtOnce(Probe):
    """Schedules a page's links in one go, so that the order owes nothing to timing."""

    def parse(self, response):
        for request in list(super().parse(response)):
            self.crawler.engine.crawl(request)
        self.notes.append((response.request.priority, response.request.dont_filter, *response.meta))


@pytest.mark.parametrize("queues", [{}, FIFO], ids=["lifo", "fifo"])
@pytest.mark.parametrize("on_disk", [False, True], ids=["memory", "jobdir"])
def test_order_and_requests_are_as_without_the_plugin(site, crawl, queues, on_disk, tmp_path):
    site.delay(0.3)
    settings = {**queues, **ONE_AT_A_TIME, "JOBDIR": str(tmp_path) if on_disk else None}
    result = crawl(family(site), AllAtOnce, **settings)
    # With one slot the engine takes its next request before a callback has run. A download delay
    # would not stop that, so the scheduler itself gives the order to expect.
    lifo = ["a", "b/5", "b/2", "b/4", "c/3", "c/1", "b/1", "c/2", "c/0", "b/3", "b/0"]
    fifo = ["a", "b/2", "b/5", "b/1", "b/4", "c/1", "c/3", "b/0", "b/3", "c/0", "c/2"]
    assert [page[1:] for page in site.pages] == (fifo if queues else lifo)
    assert result.stats["dupefilter/filtered"] == 1
    plain = crawl(family(site), AllAtOnce, **BUILT_IN, **queues)
    assert sorted(result.notes) == sorted(plain.notes)


def linking(site, path, *links):
    return {"url": site.url(path), "meta": {"then": links}}


def test_a_delay_costs_no_page_within_the_depth_limit(site, crawl):
    page = partial(linking, site)
    site.delay(DELAY)
    shelf = page("/shelf", page("/book"))
    ways = page("/", page("/short", shelf), page("/long", page("/detour", shelf)))
    crawl([ways], DEPTH_LIMIT=3)
    assert "/book" in site.pages


def test_one_failure_costs_no_page_within_the_depth_limit(site, crawl):
    page = partial(linking, site)
    site.delay(DELAY)
    site.route("/short", Reply(503), Reply())
    shelf = page("/shelf", page("/book"))
    long_way = page("/long", page("/detour", page("/bridge", shelf)))
    crawl([page("/", page("/short", shelf), long_way)], DEPTH_LIMIT=4)
    assert "/book" in site.pages


def test_a_crawl_that_is_cut_short_reaches_the_depth_limit(site, crawl):
    page = partial(linking, site)
    site.delay(DELAY)
    shelves = [page(f"/shelf/{number}", page(f"/book/{number}")) for number in range(12)]
    crawl([page("/", *shelves)], DEPTH_LIMIT=2, CLOSESPIDER_PAGECOUNT=6)
    assert any(path.startswith("/book") for path in site.pages)


def test_a_later_priority_overtakes_what_waited_for_robots_txt(site, crawl):
    site.robots("", after=0.5).default = Reply(after=0.02)
    first = {
        "url": site.url("/first"),
        "meta": {"then": [{"url": site.url("/vip"), "priority": 9}]},
    }
    crawl([first, *site.numbered(40)], **ONE_AT_A_TIME)
    assert site.pages.index("/vip") < 30
    assert [page for page in site.pages if "page" in page] == [f"/page/{n}" for n in range(40)]


class Listens(Probe):
    async def start(self):
        self.crawler.signals.connect(self.idle, signals.spider_idle)
        async for request in super().start():
            yield request

    def idle(self):
        self.notes.append(f"idle after {len(self.got)}")


def test_waiting_is_not_idleness_and_schedules_nothing_twice(site, crawl):
    result = crawl(site.delay(DELAY).numbered(4), Listens)
    assert set(result.notes) == {"idle after 4"}
    assert result.stats["scheduler/enqueued"] == 4


def test_a_refresh_brings_a_new_delay(site, crawl):
    site.route("/robots.txt", Reply("User-agent: *\nCrawl-delay: 0.2"), Reply("User-agent: *"))
    site.route("/b", Reply(after=1))
    head = chain(*site.urls("/a", "/b"))
    head["meta"]["then"][0]["meta"]["then"] = site.numbered(8)
    site.default = Reply(after=0.5)
    crawl([head], ROBOTS_PLUS_TTL=0.4)
    assert len(site.pages) == 10
    assert min(site.gaps) < 0.5  # two at once, which a paced host never has


class NeedsToken(Component):
    """Downloads from a request's own host before letting it go on."""

    async def process_request(self, request):
        if "/page/" in request.url:
            await self.crawler.engine.download_async(Request(request.url.replace("page", "token")))


def test_a_middleware_may_download_from_the_same_host(site, crawl, reactor):
    settings = {"DOWNLOADER_MIDDLEWARES": {NeedsToken: 543}, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
    crawl(site.delay(DELAY).numbered(3), **settings, **reactor)
    assert sorted(site.pages) == [f"/{kind}/{n}" for kind in ("page", "token") for n in range(3)]
    assert min(site.gaps) >= DELAY


class DownloadsAtOnce(Probe):
    async def parse(self, response):
        download = self.crawler.engine.download_async
        downloads = [deferred_from_coro(download(Request(url))) for url in response.meta["direct"]]
        results = await maybe_deferred_to_future(DeferredList(downloads, consumeErrors=True))
        self.notes = [succeeded for succeeded, _ in results]


def test_a_long_run_of_unused_turns(site, new_site, crawl, cache, reactor):
    targets = [{"url": new_site().url(), "meta": {"direct": site.delay(DELAY).urls("/a") * 200}}]
    assert crawl(targets, DownloadsAtOnce, **cache, **reactor).notes == [True] * 200
    assert site.pages == ["/a"]


def test_a_refresh_stops_direct_downloads_that_were_waiting(site, new_site, crawl):
    rules = "User-agent: *\nCrawl-delay: 0.3\n"
    site.route("/robots.txt", Reply(rules), Reply(rules + "Disallow: /"))
    targets = [{"url": new_site().url(), "meta": {"direct": site.numbered(8)}}]
    notes = crawl(targets, DownloadsAtOnce, ROBOTS_PLUS_TTL=0.4).notes
    assert 1 <= len(site.pages) == sum(notes) < 8


def test_the_client_does_not_resend_by_itself(site, crawl, reactor):
    def hang_up(hit):
        raise ConnectionError

    site.delay(DELAY).route("/page/0", hang_up, Reply()).route("/page/1", hang_up, Reply())
    assert len(crawl(site.numbered(3), **reactor).got) == 3
    assert_paced(site, 5)
