"""Rate limits and outages, where they meet Scrapy's retries, cache and HTTP clients."""

import gzip
import json
import threading
import time

import pytest
from scrapy.downloadermiddlewares import cookies
from scrapy.downloadermiddlewares.retry import get_retry_request
from tldextract import TLDExtract

from ..support.commands import Command
from ..support.crawls import ADDON, QUEUED_IN_SLOT, QUIET, Component, Probe, chain
from ..support.limiters import TokenBucket, headers_of
from ..support.site import Reply, redirect
from .test_pacing import WantsFiles, files_pipeline


def limit(site, limiter, *, states_it=False):
    lock, statuses = threading.Lock(), []

    def answer(hit):
        with lock:
            statuses.append(200 if limiter.allows(time.monotonic()) else 429)
            return Reply(status=statuses[-1], headers=headers_of(limiter, 0) if states_it else {})

    site.default = answer
    return statuses


def test_a_bare_429_costs_no_page_and_is_not_cached(site, crawl, cache):
    statuses = limit(site, TokenBucket(20, burst=5))
    result = crawl(site.numbered(40), RETRY_TIMES=0, **cache)
    assert len(result.got) == 40
    assert statuses.count(200) <= 40 + result.stats.get("robots_plus/controls", 0)
    assert statuses.count(429) == result.stats["downloader/response_status_count/429"] > 0
    site.hits.clear()
    assert (len(crawl(site.numbered(40), **cache).got), site.paths) == (40, [])


def test_rate_limit_headers_prevent_refusals(site, crawl):
    statuses = limit(site, TokenBucket(10), states_it=True)
    # Some Scrapys let a burst pass the limit for a domain, and it leaves before the first answer.
    crawl(site.numbered(25), CONCURRENT_REQUESTS=8)
    assert statuses == [200] * 25


class TeapotIsALimit(Component):
    def process_response(self, request, response):
        return response.replace(status=429) if response.status == 418 else response


def says_slow_down(response):
    return b"slow down" in response.body


def leads_to_waiting_room(response):
    return response.headers.get("Location") == b"/wait"


@pytest.mark.parametrize(
    ("refusal", "settings"),
    [
        (Reply(status=418), {"DOWNLOADER_MIDDLEWARES": {TeapotIsALimit: 600}}),
        (Reply(status=418), {"DOWNLOADER_MIDDLEWARES": {TeapotIsALimit: 500}}),
        (Reply("slow down"), {"ROBOTS_PLUS_IS_REFUSAL": says_slow_down}),
        (redirect("/wait"), {"ROBOTS_PLUS_HOSTS": {"127.0.0.1": {"refusals": [302]}}}),
        (redirect("/wait"), {"ROBOTS_PLUS_IS_REFUSAL": leads_to_waiting_room}),
    ],
    ids=["rewritten before the retries", "rewritten after them", "a page", "302", "a redirect"],
)
def test_a_refusal_that_only_the_user_knows(site, crawl, cache, refusal, settings):
    lock, limiter, served = threading.Lock(), TokenBucket(20, burst=5), []

    def answer(hit):
        with lock:
            if not limiter.allows(time.monotonic()):
                return refusal
        served.append(hit.path)
        return Reply()

    site.default = answer
    result = crawl(site.numbered(40), **settings, **cache)
    assert len(result.got) == len(set(served)) == 40


def cut_short(site, pages):
    """For 3 s after so many pages. That outlasts the tries of a broken page."""
    whole = []

    def answer(hit):
        if len(whole) == pages and hit.at < whole[-1] + 3:
            return Reply(headers={"Content-Length": 5000})
        whole.append(hit.at)
        return Reply()

    site.default = answer
    return site


def test_bodies_that_are_cut_short_are_waited_out(site, crawl, reactor):
    result = crawl(cut_short(site, 3).numbered(8), CONCURRENT_REQUESTS=1, **reactor)
    assert (len(result.got), result.failed) == (8, {})


def test_an_error_that_is_taken_out_of_the_retries_goes_to_the_spider_at_once(site, crawl):
    site.route("/cut", Reply(headers={"Content-Length": 5000}))
    result = crawl([chain(*site.urls("/", "/cut"))], RETRY_EXCEPTIONS=[TimeoutError])
    assert (list(result.failed), site.pages) == (["/cut"], ["/", "/cut"])
    assert "robots_plus/controls" not in result.stats


def test_the_log_points_out_a_redirect_that_may_be_a_refusal(site, crawl):
    site.route("/wait", Reply(status=429)).route("/a", redirect("/wait"))
    [warning] = crawl([chain(*site.urls("/", "/a"))]).logged("WARNING")
    assert site.url("/wait") in warning
    assert "ROBOTS_PLUS_IS_REFUSAL" in warning


def test_a_page_that_was_refused_with_a_redirect_may_then_redirect(site, crawl):
    site.route("/a", redirect("/wait"), redirect("/b"))
    crawl([site.url("/a")], ROBOTS_PLUS_IS_REFUSAL=leads_to_waiting_room)
    assert site.pages == ["/a", "/a", "/b"]


def reads_json(response):
    return response.json()["error"] == "slow down"


def test_a_test_for_refusals_that_raises_costs_no_page(site, crawl):
    result = crawl(site.numbered(3), ROBOTS_PLUS_IS_REFUSAL=reads_json)
    assert len(result.got) == 3
    assert sum("IS_REFUSAL raised JSONDecodeError" in w for w in result.logged("WARNING")) == 1


def test_a_refusal_that_the_cache_has_stored_is_asked_for_again(site, crawl, cache):
    site.route("/a", Reply("slow down"), Reply())
    crawl(site.urls("/a", "/b"), **cache)
    crawl(site.urls("/a", "/b"), ROBOTS_PLUS_IS_REFUSAL=says_slow_down, **cache)
    assert sorted(site.pages) == ["/a", "/a", "/b"]


def test_a_page_from_the_http_cache_can_be_a_control(site, crawl, cache):
    urls = [*site.route("/broken", Reply(status=500)).numbered(5), site.url("/broken")]
    crawl(urls[:5], **cache)
    result = crawl(urls, **cache)
    assert (len(result.got), result.failed) == (5, {"/broken": "HttpError"})
    assert result.stats["robots_plus/controls"] > 0


@pytest.mark.parametrize("status", [403, 500])
def test_a_broken_pages_last_answer_is_replayed_as_in_plain_scrapy(site, crawl, cache, status):
    broken = Reply(gzip.compress(b"sorry"), status, {"Content-Encoding": "gzip"})
    urls = [*site.route("/broken", broken).numbered(5), site.url("/broken")]
    crawl(urls, **cache)
    site.hits.clear()
    result = crawl(urls, **cache)
    assert (len(result.got), result.failed, site.paths) == (5, {"/broken": "HttpError"}, [])


@pytest.mark.parametrize(
    ("served", "settings"),
    [(5, {"HTTPCACHE_IGNORE_HTTP_CODES": [500]}), (0, {"ROBOTS_PLUS_PATIENCE": 0.5})],
    ids=["by the user's policy", "from a host that is down"],
)
def test_a_last_answer_that_is_not_cached(site, crawl, cache, served, settings):
    urls = [*site.route("/broken", Reply(status=500)).numbered(served), site.url("/broken")]
    crawl(urls, **cache, **settings)
    site.route("/broken", Reply())
    assert "/broken" in crawl(urls, **cache).got


def test_a_challenge_is_delivered_at_once_and_named(site, crawl):
    site.default = Reply(status=403, headers={"cf-mitigated": "challenge"})
    result = crawl(site.numbered(20), errors=True)
    assert (len(site.pages), set(result.failed.values())) == (20, {"HttpError"})
    assert sum("blocks this crawler" in text for text in result.logged("WARNING")) == 1


def test_a_challenge_with_status_200_is_named(site, crawl):
    site.default = Reply(headers={"cf-mitigated": "challenge"})
    result = crawl(site.numbered(2), errors=True)
    assert sum("blocks this crawler" in text for text in result.logged("WARNING")) == 1


def test_a_control_has_the_pages_headers_and_does_not_reach_the_spider(site, crawl, reactor):
    site.route("/broken", Reply(status=500))
    last = {"url": site.url("/broken"), "headers": {"X-Key": "k", "If-None-Match": "a"}}
    result = crawl([{"url": site.url("/a"), "meta": {"then": [last]}}], **reactor)
    assert site.pages == ["/a", *["/broken"] * 5, "/a", "/broken", "/a"]
    assert (site.hits[-1].headers["X-Key"], site.hits[-1].headers["If-None-Match"]) == ("k", None)
    assert (result.got, result.failed) == (["/a"], {"/broken": "HttpError"})


def test_a_control_is_no_page_for_a_limit_on_pages(site, crawl):
    site.route("/broken", Reply(status=500))
    last = {"url": site.url("/last"), "priority": -9}
    result = crawl([*site.urls("/a", "/broken"), last], **QUEUED_IN_SLOT)
    assert result.stats["robots_plus/controls"] > 0
    assert result.stats["response_received_count"] == 4  # with robots.txt, as in plain Scrapy


class TriesAgainItself(Probe):
    def failed(self, failure):
        self.notes.append(failure.request.meta["retry_times"])
        return get_retry_request(failure.request, spider=self, max_retry_times=4)


def test_an_errback_that_counts_its_own_retries_reaches_its_limit(site, crawl):
    site.route("/broken", Reply(status=500))
    urls = [*site.numbered(20), site.url("/broken")]
    assert crawl(urls, TriesAgainItself).notes == [2, 3, 4]


class OfflineCookies(Component):
    def __init__(self, crawler):
        cookies._split_domain = TLDExtract(suffix_list_urls=(), cache_dir=None)


WITH_COOKIES = {"COOKIES_ENABLED": True, "EXTENSIONS": {OfflineCookies: 1}}


def sets(*pairs):
    return Reply(headers={"Set-Cookie": [f"{pair}; Path=/" for pair in pairs]})


@pytest.mark.parametrize("first", [[], ["/"]], ids=["with no cookie yet", "with one"])
def test_a_control_does_not_log_the_spider_out(site, crawl, first):
    site.route("/", sets("sid=new")).route("/me", sets("sid=guest"))
    site.route("/login", sets("sid=member")).route("/broken", Reply(status=500))
    crawl([chain(*site.urls(*first, "/me", "/login", "/broken"))], **WITH_COOKIES)
    assert site.pages.count("/me") > 1
    assert {hit.headers["Cookie"] for hit in site.hits if hit.path == "/broken"} == {"sid=member"}


def test_a_login_form_is_asked_for_again_without_the_session(site, crawl):
    site.route("/me", sets("sid=guest")).route("/broken", Reply(status=500))
    crawl([chain(*site.urls("/me", "/broken"))], **WITH_COOKIES)
    assert [hit.headers["Cookie"] for hit in site.hits if hit.path == "/me"] == [None] * 3


def test_a_page_that_leaves_the_cookies_alone_is_the_better_control(site, crawl):
    site.route("/me", sets("sid=a")).route("/de", sets("lang=de")).route("/longer", sets("sid=a"))
    site.route("/broken", Reply(status=500))
    crawl([chain(*site.urls("/me", "/de", "/longer", "/broken"))], **WITH_COOKIES)
    assert set(site.pages[3:]) == {"/broken", "/longer"}


def test_a_load_balancers_cookie_does_not_hide_a_login_form(site, crawl):
    def page(*pairs):
        return lambda hit: sets(f"route={len(site.hits)}", *pairs)

    site.default = page()
    site.route("/me", page("sid=guest")).route("/login", page("sid=member"))
    site.route("/broken", Reply(status=500))
    crawl([chain(*site.urls("/", "/me", "/login", "/longer", "/broken"))], **WITH_COOKIES)
    assert set(site.pages[4:]) == {"/broken", "/longer"}


def test_a_session_that_each_page_renews_is_renewed_by_a_control_too(site, crawl):
    site.default = lambda hit: sets(f"sid={sum(path != '/broken' for path in site.pages)}")
    site.route("/broken", Reply(status=500))
    crawl([chain(*site.urls("/a", "/b", "/c", "/broken"))], **WITH_COOKIES)
    served = [hit.headers["Cookie"] for hit in site.hits[1:] if hit.path != "/broken"]
    assert served == [None, "sid=1", "sid=2", "sid=3", "sid=4"]


def test_the_shell_does_not_wait_for_a_hold(site, tmp_path):
    site.default = Reply(status=503, headers={"Retry-After": "900"})
    settings = {**QUIET, "ADDONS": json.dumps(ADDON["ADDONS"])}
    options = [f"--set={name}={value}" for name, value in settings.items()]
    command = Command(tmp_path, ["shell", site.url("/a"), "-c", "1", *options])
    command.finish()
    command.kill()
    assert site.pages == ["/a"]


def go_down(site, status=None):
    """For a second, after ten requests. With no status, connections are reset."""

    def answer(hit):
        is_down = len(site.hits) > 10 and hit.at < site.hits[10].at + 1
        if is_down and not status:
            raise ConnectionError
        return Reply(status=status if is_down else 200)

    site.default = answer
    return site


def test_an_outage_of_reset_connections_costs_no_page(site, crawl, reactor):
    result = crawl(go_down(site).numbered(60), **reactor)
    assert (len(result.got), result.failures) == (60, [])


def test_an_outage_costs_no_cached_page_and_no_media(site, new_site, crawl, cache, tmp_path):
    files = go_down(new_site(), 503).numbered(40, "/file")
    gallery = {"url": new_site().url(), "meta": {"files": files}}
    targets = [*go_down(site, 503).numbered(40), gallery]
    result = crawl(targets, WantsFiles, **files_pipeline(tmp_path), **cache)
    assert (result.stats["file_status_count/downloaded"], result.failures) == (40, [])


def test_items_that_wait_for_media_do_not_pause_other_hosts(site, new_site, start_crawl, tmp_path):
    files = new_site().delay(500).numbered(40, "/file")
    site.default = Reply(b" " * 500_000)  # ten of these are Scrapy's own limit
    pages = zip(site.numbered(40), files, strict=True)
    targets = [{"url": url, "meta": {"files": [file]}} for url, file in pages]
    start_crawl(targets, WantsFiles, CONCURRENT_REQUESTS=2, **files_pipeline(tmp_path))
    site.wait_for_pages(40)
    assert len(set(site.pages)) == 40


def test_a_pause_does_not_cost_a_download_delay_for_each_queued_request(site, start_crawl):
    site.route("/page/1", Reply(status=429, headers={"Retry-After": "1"}), Reply())
    slow = {"CONCURRENT_REQUESTS": 60, "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 0.5}
    start_crawl(site.numbered(60), RANDOMIZE_DOWNLOAD_DELAY=False, **slow)
    site.wait_for_pages(4)
    assert 0.25 < min(site.gaps) <= max(site.gaps) < 20  # the 58 in the slot would take 29 s


def test_with_no_retry_middleware_each_page_is_asked_once(site, crawl):
    site.default = Reply(status=503)
    off = {"scrapy.downloadermiddlewares.retry.RetryMiddleware": None}
    result = crawl(site.numbered(20), DOWNLOADER_MIDDLEWARES=off)
    assert (len(site.pages), set(result.failed.values())) == (20, {"HttpError"})


@pytest.fixture
def revalidating(cache):
    return {**cache, "HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy"}


def hang_up(hit):
    raise ConnectionResetError


@pytest.mark.parametrize("failure", [Reply(status=500), hang_up], ids=["500", "no answer"])
def test_a_stale_copy_stands_in_for_a_broken_page(site, crawl, revalidating, failure):
    site.default = Reply(headers={"Cache-Control": "max-age=0"})
    crawl(urls := [site.url("/a"), *site.numbered(5)], **revalidating)
    site.route("/a", failure)
    result = crawl(urls, **revalidating)
    assert (len(result.got), result.failures) == (6, [])


@pytest.mark.parametrize("has_file", [True, False])
def test_a_stale_copy_stands_in_for_a_page_that_is_given_up(site, crawl, revalidating, has_file):
    site.default = Reply(headers={"Cache-Control": "max-age=0"})
    site.route("/strict", Reply(headers={"Cache-Control": "max-age=0, must-revalidate"}))
    crawl(urls := [*site.numbered(30), site.url("/strict")], **revalidating)
    site.route("/strict", Reply(status=502))
    site.route("/page/0", site.default, Reply(status=502)).default = Reply(status=502)
    if not has_file:
        site.robots("", status=502)
    site.hits.clear()
    result = crawl(urls, ROBOTS_PLUS_PATIENCE=1, CONCURRENT_REQUESTS=1, **revalidating)
    assert (len(result.got), list(result.failed)) == (30, ["/strict"])
    assert bool(site.pages) == has_file
    assert result.stats["httpcache/errorrecovery"] > 20


def test_a_page_that_has_not_changed_can_be_a_control(site, crawl, revalidating):
    def unchanged(hit):
        is_conditional = "If-None-Match" in hit.headers
        return Reply(b"", 304) if is_conditional else Reply(headers={"ETag": '"1"'})

    def broken_or_unchanged(hit):
        return Reply(status=503) if int(hit.path.rpartition("/")[2]) % 4 == 3 else unchanged(hit)

    site.default = broken_or_unchanged
    urls = [*site.numbered(40, "/about"), *site.numbered(200)]
    first = crawl(urls, **revalidating).stats["downloader/response_status_count/503"]
    result = crawl(urls, **revalidating)
    assert result.stats["httpcache/revalidate"] == len(result.got) == 180
    assert result.stats["downloader/response_status_count/503"] < 1.2 * first
