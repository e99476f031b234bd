"""What the back-off's own experiments must never send."""

from itertools import pairwise

import pytest
from scrapy import Request

from ..support.limiters import TokenBucket
from . import promises
from .sites import Site, Trouble
from .world import World


def asked(site, path):
    return [hit for hit in site.hits if hit.path == path]


@pytest.mark.parametrize(
    ("path", "meta", "is_repeated"),
    [
        ("/item/5", {}, True),
        ("/item/5", {"dont_retry": True}, False),
        ("/deleteItem/5", {}, False),
        ("/item/5/addToCart", {}, False),
        ("/api/scroll?id=5", {}, False),
    ],
)
def test_a_control_repeats_no_action(path, meta, is_repeated):
    site = Site("shop.test", troubles=[Trouble(500, paths="/page")])
    World(site).ask(Request(site.url(path), meta=meta), *site.numbered(30)).run()
    assert (len(asked(site, path)) > 1) == is_repeated


@pytest.mark.parametrize("times", [2, 3])
def test_a_control_takes_no_answer_from_a_url_that_the_spider_repeats(times):
    site = Site("shop.test", troubles=[Trouble(500, paths="/page")])
    batches = (Request(site.url("/batch"), dont_filter=True) for _ in range(times))
    World(site).ask(*batches, *site.numbered(30)).run()
    assert len(asked(site, "/batch")) == times


def test_a_control_is_not_marked_where_that_is_forbidden():
    site = Site("shop.test", troubles=[Trouble(500, paths="/old")], rules="Disallow: /*?")
    world = World(site).ask(*site.numbered(5), *site.numbered(50, "/old"))
    assert world.run().closed_at < 8
    assert not [hit for hit in site.hits if hit.is_marked]


def test_a_control_does_not_go_round_the_spiders_gateway():
    site, gateway = Site("shop.test"), Site("gw.test", troubles=[Trouble(500, paths="/page/2")])
    pairs = zip(gateway.numbered(30), site.numbered(30), strict=True)
    world = World(site, gateway)
    world.ask(*(Request(url, meta={"robots_plus_url": target}) for url, target in pairs)).run()
    assert (len(world.got), site.page_hits) == (19, [])


@pytest.mark.parametrize(("status", "meta"), [(504, {"max_retry_times": 0}), (403, {}), (520, {})])
def test_a_post_that_scrapy_sends_once_is_sent_once(status, meta):
    site = Site("shop.test", troubles=[Trouble(status, paths="/order")])
    World(site).ask(*site.numbered(5), Request(site.url("/order"), method="POST", meta=meta)).run()
    assert len(asked(site, "/order")) == 1


def test_the_first_retry_after_of_a_page_that_has_failed_before_is_kept():
    failures = [Trouble(500, paths="/page/", times=60), Trouble(429, paths="/page/", times=1)]
    failures[1].retry_after = 10
    site = Site("shop.test", troubles=failures)
    World(site).ask(*site.numbered(5, "/good"), *site.numbered(40)).run()
    (held,) = (hit for hit in site.hits if hit.retry_after)
    assert min(hit.start for hit in site.hits if hit.start > held.end + 0.01) >= held.end + 10


def test_the_retry_after_of_a_challenge_is_kept():
    site = Site(
        "shop.test",
        limiter=TokenBucket(0.1, burst=1),
        refusal=Trouble(429, retry_after=1),
        marks={"cf-mitigated": "challenge"},
    )
    World(site, CONCURRENT_REQUESTS=1).ask(*site.numbered(3)).run()
    assert [hit.answer for hit in site.page_hits] == [200, 429, 200, 429, 200]


@pytest.mark.parametrize("paths", ["/search/1", "/search"])
def test_the_delay_of_a_path_holds_when_its_pages_fail(paths):
    site = Site("shop.test", troubles=[Trouble(503, paths=paths)])
    hosts = {"shop.test/search": {"delay": 5}}
    world = World(site, ROBOTS_PLUS_HOSTS=hosts, ROBOTS_PLUS_PATIENCE=20)
    world.ask(*site.numbered(9, "/search")).run()
    assert len({hit.path for hit in site.page_hits}) == 9
    assert min(b.start - a.start for a, b in pairwise(site.page_hits)) > 4.99


def test_a_page_that_always_states_a_used_up_quota_is_given_up():
    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}
    never = TokenBucket(1e-9, burst=0.5)
    site = Site("shop.test", limiter=never, refusal=Trouble(429, paths="/last"), marks=used_up)
    world = World(site).ask(*site.numbered(20), site.url("/last"))
    world.run()
    assert (len(world.got), len(asked(site, "/last"))) == (20, 4)


@pytest.mark.parametrize("hosts", [{}, {"shop.test/a": {"delay": 20}}], ids=["quota", "delay"])
def test_a_part_with_terms_of_its_own_lends_no_control(hosts):
    site = Site("shop.test", troubles=[Trouble(503, seconds=10, paths="/page")])
    if not hosts:
        site.limiter, site.states_limit = TokenBucket(1 / 20, burst=1), True
        site.refusal = Trouble(429, paths="/a")
    world = World(site, ROBOTS_PLUS_HOSTS=hosts).ask(site.url("/a/1"))
    world.follow = lambda request, _: site.numbered(20) * request.url.endswith("/a/1")
    world.run(stop_after=19)
    assert (len(asked(site, "/a/1")), len(world.got)) == (1, 21)


def test_a_retry_after_that_counts_down_is_kept_although_pages_seem_at_fault():
    left = [Trouble(429, paths="/page/9", retry_after=seconds, times=1) for seconds in (30, 20, 10)]
    site = Site("shop.test", troubles=left)
    world = World(site, RETRY_TIMES=4, CONCURRENT_REQUESTS_PER_DOMAIN=1).ask(*site.numbered(20))
    world.run()
    assert [hit.retry_after for hit in site.hits if hit.retry_after] == [30, 20, 10]
    promises.holds_hold(world)
