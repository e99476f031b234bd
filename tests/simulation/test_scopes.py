"""A limit covers what the site means it to cover."""

import re
from dataclasses import replace
from functools import partial
from itertools import chain, count, pairwise

import pytest
from scrapy import Request

from scrapy_robots_plus._pacing.answer import Answer
from scrapy_robots_plus._pacing.coverage import Coverage
from scrapy_robots_plus._pacing.lane import Lane
from scrapy_robots_plus._pacing.rate import RateSearch
from scrapy_robots_plus._pacing.suspects import Suspects

from ..support.crawls import STARTPROJECT
from ..support.limiters import Banning, FixedWindow, InFlight, TokenBucket
from . import promises
from .sites import Site, Trouble
from .world import World

PROXY = {"proxy": "http://user:secret@proxy.test:8080"}


def in_turn(*lists):
    return chain.from_iterable(zip(*lists, strict=True))


def served(site, prefix):
    return [hit for hit in site.served if hit.path.startswith(prefix)]


def summary(world):
    return world.logged("INFO")[-1]


@pytest.mark.parametrize("states_limit", [True, False])
def test_a_part_that_is_used_up_does_not_stop_the_rest(states_limit):
    hourly, api = FixedWindow(10 / 3600, 3600), Trouble(429, paths="/api")
    site = Site("shop.test", limiter=hourly, refusal=api, states_limit=states_limit)
    world = World(site).ask(*site.numbered(30, "/api"), *site.numbered(40))
    world.run(stop_after=5 if states_limit else 120)
    assert (len(served(site, "/api")), len(served(site, "/page"))) == (10, 40)


@pytest.mark.parametrize("parts", ["ab", "abcde"])
@pytest.mark.parametrize("workers", [1, 3])
def test_parts_with_one_quota_take_turns_at_its_reset(parts, workers):
    site = Site("shop.test", limiter=TokenBucket(0.2), states_limit=True)
    world = World(site, fleet=workers > 1)
    world.ask(*in_turn(*(site.numbered(100 // len(parts), f"/{part}") for part in parts)))
    world.run(workers=workers)
    assert len(world.got) == 100
    assert workers > 1 or site.refusals < 15


def with_two_quotas(*, for_search, for_rest):
    class TwoQuotas(Site):
        def answer(self, request, clock):
            return Site.answer(search if "/search" in request.url else self, request, clock)

    site = TwoQuotas("shop.test", limiter=FixedWindow(for_rest / 3600, 3600), states_limit=True)
    search = replace(site, limiter=FixedWindow(for_search / 3600, 3600))
    return site


def test_the_top_levels_quota_does_not_hold_a_part_that_has_its_own():
    site = with_two_quotas(for_search=1000, for_rest=10)
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    world.ask(*in_turn(site.numbered(50, "/search"), site.numbered(50, ""))).run(stop_after=60)
    assert (len(served(site, "/search")), len(site.served), site.refusals) == (50, 60, 0)


def test_a_quotas_hold_outlasts_the_group_that_its_host_was_in(tmp_path):
    class StatesQuotaWithHold(Site):
        async def answer(self, request, clock):
            response = await super().answer(request, clock)
            if "Retry-After" in response.headers:
                response.headers["RateLimit"] = '"day";r=0;t=600'
            return response

    limiter = TokenBucket(2, burst=2)
    sites = [StatesQuotaWithHold(f"{name}.shops.test", limiter=limiter) for name in "ab"]
    sites[0].troubles = [Trouble(429, 30, retry_after=600, times=1)]
    world = World(*sites, jobdir=tmp_path, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    world.ask(*in_turn(*(site.numbered(100, "") for site in sites))).run(stop_after=40)
    assert "Rates found: *.shops.test" in summary(world)
    world.run()
    promises.holds_hold(world)


@pytest.mark.parametrize(("api", "at_once"), [(500, 1), (15, 1), (10, 1), (22, 8)])
def test_two_quotas_that_reset_together_stay_apart(api, at_once):
    site = with_two_quotas(for_search=10, for_rest=api)
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=at_once)
    world.ask(*in_turn(site.numbered(100, "/api"), site.numbered(100, "/search")))
    world.run(stop_after=60)
    assert (len(served(site, "/api")), len(served(site, "/search"))) == (min(api, 100), 10)


def test_many_folders_under_one_quota_do_not_stop_the_rest():
    folders = tuple(f"/{name}/" for name in "abcdef")
    hourly, refusal = FixedWindow(100 / 3600, 3600), Trouble(429, paths=folders)
    site = Site("shop.test", limiter=hourly, refusal=refusal, states_limit=True)
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=4)
    world.ask(*in_turn(*(site.numbered(40, x.rstrip("/")) for x in (*folders, "/page"))))
    world.run(stop_after=60)
    assert (len(served(site, "/page")), len(site.served), site.refusals < 3) == (40, 140, True)


def test_a_quota_that_is_used_up_holds_in_the_next_run(tmp_path):
    hourly, api = FixedWindow(10 / 3600, 3600), Trouble(429, paths="/api")
    site = Site("shop.test", limiter=hourly, refusal=api, states_limit=True)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(15, "/api"))
    world.run(stop_after=5)
    world.run()
    assert (len(world.got), site.refusals) == (15, 0)


def test_a_learned_limit_holds_for_its_part():
    site = Site("shop.test", limiter=TokenBucket(1), refusal=Trouble(429, paths="/search"))
    world = World(site).ask(*in_turn(site.numbered(200, "/search"), site.numbered(200)))
    world.run()
    assert len(world.got) == 400
    assert served(site, "/page")[-1].end < 40
    assert "Rates found: shop.test/search (" in summary(world)


def test_a_delay_and_a_bare_hold_cover_every_part():
    troubles = [Trouble(429, paths="/api/5", retry_after=30, times=1)]
    limited = {
        "limiter": TokenBucket(5),
        "refusal": Trouble(429, paths="/api"),
        "states_limit": True,
    }
    site = Site("shop.test", delay=0.5, troubles=troubles, **limited)
    world = World(site).ask(*in_turn(site.numbered(20, "/api"), site.numbered(20)))
    world.run()
    assert len(world.got) == 40
    promises.all_hold(world)


@pytest.mark.parametrize(
    ("name", "address", "key"),
    [("s{}.shops.co.uk", None, "*.shops.co.uk"), ("s{}.test", "192.0.2.1", "hosts at 192.0.2.1")],
)
def test_hosts_behind_one_limiter_share_a_limit_and_take_turns(name, address, key):
    limiter = TokenBucket(8)
    sites = [Site(name.format(n), limiter=limiter, address=address) for n in range(8)]
    world = World(*sites, CONCURRENT_REQUESTS=16).ask(*in_turn(*(s.numbered(25) for s in sites)))
    assert world.run().closed_at < 28
    assert (len(world.got), sum(site.refusals for site in sites) < 70) == (200, True)
    assert min(site.served[-1].end for site in sites) > 15
    assert f"Rates found: {key} (" in summary(world)


def test_a_limited_site_does_not_slow_its_neighbours():
    limited = Site("a.cdn.test", limiter=TokenBucket(2), address="192.0.2.1")
    neighbour = Site("b.cdn.test", address="192.0.2.1")
    world = World(limited, neighbour).ask(*limited.numbered(100), *neighbour.numbered(1000))
    world.run()
    assert neighbour.served[-1].end < 1.1 * 1000 * neighbour.latency / 8


def test_hosts_part_again_when_the_limit_is_one_hosts_own():
    limiter = TokenBucket(5)
    slow, quick = (Site(f"{name}.shops.test", limiter=limiter) for name in "ab")
    world = World(slow, quick).ask(*in_turn(slow.numbered(600), quick.numbered(600)))
    world.clock.call_later(20, setattr, quick, "limiter", None)
    world.run()
    assert quick.served[-1].end < 0.8 * slow.served[-1].end


def test_a_proxys_own_hold_is_for_its_route():
    site = Site("shop.test", limiter=FixedWindow(1 / 60, 60), marks={"Proxy-Status": "p; error=x"})
    site.refusal = Trouble(429, paths="/proxied", retry_after=1)
    proxied = (Request(url, meta=PROXY) for url in site.numbered(3, "/proxied"))
    world = World(site).ask(*proxied, *site.numbered(100))
    world.run()
    assert (len(world.got), served(site, "/page")[-1].end < 2) == (103, True)
    assert "Holding via proxy.test:8080 for" in str(world.log)
    assert "secret" not in str(world.log)


def test_no_robots_txt_goes_through_a_proxy_whose_hold_is_too_long_to_wait_for():
    first = Site("a.test", limiter=FixedWindow(1 / 20_000), marks={"Proxy-Status": "p; error=x"})
    first.refusal, later, direct = Trouble(429, retry_after=1), Site("b.test"), Site("c.test")
    world = World(first, later, direct).ask(*(Request(x, meta=PROXY) for x in first.numbered(2)))
    world.stays_until = 20
    requests = [Request(site.url("/proxied"), meta=PROXY) for site in (later, direct)]
    for request in (*requests, Request(direct.url("/"))):
        world.clock.call_later(10, lambda request=request: world.runs[0].crawl(request))
    world.run()
    assert later.hits == []
    assert [hit.path for hit in direct.hits] == ["/robots.txt", "/"]


@pytest.mark.parametrize(
    "limiter", [partial(InFlight, 2, 0.05), partial(TokenBucket, 10)], ids=["in flight", "rate"]
)
def test_an_accounts_own_limit_slows_only_its_gateway(limiter):
    api, sites = Site("api.test", limiter=limiter()), [Site(f"s{n}.test") for n in range(6)]
    pages = in_turn(*(site.numbered(100, "/through") for site in sites))
    world = World(api, *sites, CONCURRENT_REQUESTS=16)
    world.ask(*(Request(api.url(f"/?url={url}"), meta={"robots_plus_url": url}) for url in pages))
    world.ask(*sites[0].numbered(100))
    world.run()
    assert len(world.got) == 700
    assert sites[0].served[-1].end < 5
    assert re.search(r"Rates found: sites via api.test \([^)]*\)$", summary(world), re.MULTILINE)


def through(api, pages, **settings):
    site = Site("shop.test")
    world = World(api, site, CONCURRENT_REQUESTS=16, **settings)
    for url in site.numbered(pages):
        world.ask(Request(api.url(f"/?url={url}"), meta={"robots_plus_url": url}))
    world.run()
    return world


@pytest.mark.parametrize("pages", [20, 45])
@pytest.mark.parametrize(("each", "window"), [(10, 1), (10, 10), (10, 60), (3, 6), (1, 5)])
def test_a_gateways_own_window_costs_no_page(each, window, pages):
    api = Site("api.test", limiter=FixedWindow(each / window, window), refusal=Trouble(409))
    assert len(through(api, pages).got) == pages


def test_a_gateway_that_has_refused_every_page_before_is_still_waited_for():
    busy = [Trouble(409, 3, 100, "/?")]
    api = Site("api.test", 0, 0.5, busy, limiter=InFlight(1, 0.5), refusal=Trouble(409))
    assert len(through(api, 20).got) == 20


def test_a_proxys_own_refusals_leave_a_page_all_of_scrapys_tries():
    site = Site("shop.test", limiter=FixedWindow(1), marks={"Proxy-Status": "p; error=busy"})
    site.limiter.allows, site.refusal = lambda now: False, Trouble(429, paths="/busy")
    world = World(site, RETRY_TIMES=20)
    world.ask(*(Request(url, meta=PROXY) for url in [site.url("/busy"), *site.numbered(50)])).run()
    assert (len(world.got), site.refusals) == (50, 21)


def test_a_sites_hold_covers_every_route():
    site = Site("shop.test", troubles=[Trouble(429, paths="/proxied", retry_after=20, times=1)])
    world = World(site).ask(Request(site.url("/proxied"), meta=PROXY), *site.numbered(100))
    world.run()
    promises.all_hold(world)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(("seconds", "others", "done_by"), [(0.05, 50, 1), (4, 5, 9)])
def test_a_path_that_the_user_has_given_a_delay(workers, seconds, others, done_by):
    site = Site("shop.test", latency=seconds)
    world = World(site, fleet=workers > 1, ROBOTS_PLUS_HOSTS={"shop.test/a/search": {"delay": 3}})
    world.ask(*site.numbered(5, "/a/search"), *site.numbered(others, "/a/page"))
    world.run(workers=workers)
    rests = [b.start - a.end for a, b in pairwise(served(site, "/a/search"))]
    assert (len(rests), min(rests) >= 3, max(rests) < 3.1) == (4, True, True)
    assert "Pacing shop.test/a/search: 3 s between requests" in world.logged("INFO")
    assert served(site, "/a/page")[-1].end < done_by


@pytest.mark.parametrize(
    ("settings", "policy", "backs_off"),
    [
        ({}, {"backoff": False}, False),
        ({}, {"obey": False}, False),
        ({}, {"obey": False, "backoff": True}, True),
        ({"ROBOTS_PLUS_BACKOFF": False}, {"backoff": True}, True),
    ],
)
def test_the_back_off_is_on_or_off_for_a_host(settings, policy, backs_off):
    site = Site("shop.test", limiter=TokenBucket(10))
    world = World(site, ROBOTS_PLUS_HOSTS={"shop.test": policy}, **settings)
    world.ask(*site.numbered(100)).run()
    assert (len(world.got) == 100) == backs_off


def test_a_status_that_the_user_has_named():
    site = Site("shop.test", limiter=TokenBucket(10), refusal=Trouble(418))
    world = World(site, ROBOTS_PLUS_HOSTS={"shop.test": {"refusals": [418]}})
    world.ask(*site.numbered(100)).run()
    assert len(world.got) == 100


def test_a_rate_from_an_earlier_run_is_soon_tested(tmp_path):
    site = Site("api.test", limiter=TokenBucket(1))
    world = World(site, jobdir=tmp_path).ask(*site.numbered(500))
    world.run(stop_after=60)
    site.limiter, began = None, world.clock.now()
    assert world.run().closed_at - began < 90
    assert sum("api.test starts at " in line for line in world.logged("INFO")) == 1


def test_a_second_limiter_with_another_status_is_learned_too():
    bucket, width = TokenBucket(15, 10), Trouble(429, is_behind_limiter=True)
    site = Site("shop.test", latency=0.1, limiter=InFlight(3, 0.1), refusal=Trouble(503))
    width.only = lambda _: not bucket.allows(world.clock.now())
    site.troubles = [width]
    world = World(site).ask(*site.numbered(2000))
    assert world.run().closed_at < 1.2 * 2000 / 15
    assert (len(world.got), site.refusals < 300) == (2000, True)


def platform(hosts, **options):
    return [Site(f"s{number}.shops.test", **options) for number in range(hosts)]


@pytest.mark.parametrize("limits_files", [False, True])
@pytest.mark.parametrize(("hosts", "pages", "rate"), [(100, 1, 2), (25, 4, 2), (100, 1, 20)])
def test_many_small_hosts_behind_one_limiter_lose_no_page(hosts, pages, rate, limits_files):
    limiter = TokenBucket(rate, burst=5)
    files = Trouble(503, paths="/robots.txt", only=lambda _: not limiter.allows(world.clock.now()))
    sites = platform(hosts, limiter=limiter, refusal=Trouble(503), troubles=[files] * limits_files)
    world = World(*sites).ask(*(url for site in sites for url in site.numbered(pages)))
    assert world.run().closed_at < 1.2 * (100 + hosts * limits_files) / rate + 2
    assert len(world.got) == 100
    assert sum(hit.answer != 200 for site in sites for hit in site.hits) < 200


def test_a_turn_does_not_wake_every_host_that_shares_the_limit(monkeypatch):
    calls, advance = count(), Lane.advance
    monkeypatch.setattr(Lane, "advance", lambda lane: (next(calls), advance(lane)))
    sites = platform(300, limiter=TokenBucket(8, burst=5))
    world = World(*sites).ask(*(site.url("/") for site in sites))
    world.run()
    assert len(world.got) == 300
    assert next(calls) < 300 * 300


@pytest.mark.parametrize("paths", ["/", "/page"])
def test_small_hosts_that_are_all_down_are_not_waited_for_as_one(paths):
    sites = platform(20, troubles=[Trouble(503, paths=paths)])
    assert World(*sites).ask(*(site.url("/page/1") for site in sites)).run().closed_at < 35


def test_large_neighbours_that_start_in_an_outage_each_wait_out_their_own():
    sites = platform(3)
    for site, seconds in zip(sites, (20, 60, 100), strict=True):
        site.troubles = [Trouble(503, seconds=seconds, paths="/page")]
    world = World(*sites).ask(*in_turn(*(site.numbered(100) for site in sites)))
    world.run()
    assert len(world.got) == 300


def test_a_host_outside_the_group_does_not_keep_it_shut():
    limiter, refusal = FixedWindow(0.3), Trouble(503, retry_after=1)
    sites = platform(7, limiter=limiter, refusal=refusal, latency=0.03)
    world = World(*sites, CONCURRENT_REQUESTS=16, **STARTPROJECT)
    world.ask(*in_turn(*(site.numbered(250) for site in sites))).run(stop_after=900)
    assert min(len(site.served) for site in sites) > 15


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("settings", [{}, STARTPROJECT], ids=["fast", "startproject"])
@pytest.mark.parametrize(
    ("dead", "healthy"),
    [("/api", "/p"), ("/en/api", "/en/p"), ("/api", ""), ("/shop/api", "/shop/p")],
)
def test_a_part_that_dies_does_not_take_the_rest_with_it(dead, healthy, settings, workers):
    site = Site("shop.test")
    site.troubles = [Trouble(502, paths=dead, only=lambda _: len(site.page_hits) > 10)]
    world = World(site, fleet=workers > 1, **settings)
    world.ask(*site.numbered(200, dead), *site.numbered(10, healthy)).run(workers=workers)
    assert len(world.got) == 20
    assert site.served[-1].end < (90 if settings else 20)
    assert f"refuses every request under {dead} (" in str(world.log)
    assert "limits our rate" not in str(world.log)


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize(
    ("dead", "healthy", "seconds"),
    [
        (["/item"], "/docs/", 20),
        (["/aaa/", "/bbb/"], "/p/", 30),
        (["/a/", "/b/", "/c/", "/d/", "/e/"], "/p/", 700),
        (["/shop/cart/"], "/shop/p/", 700),
        (["/index.php?route=api&id="], "/index.php?route=product&id=", 700),
    ],
    ids=str,
)
def test_pages_that_die_together_cost_no_other_page(dead, healthy, seconds, is_mixed):
    site = Site("shop.test")
    site.troubles = [Trouble(502, paths=tuple(dead), only=lambda _: len(site.page_hits) > 10)]
    dying = [site.url(f"{prefix}{number}") for number in range(60) for prefix in dead]
    good = [site.url(f"{healthy}{number}") for number in range(20)]
    later = in_turn(dying[20:40], good) if is_mixed else [*dying[20:40], *dying[40:], *good]
    world = World(site).ask(*dying[:20], *later)
    world.run()
    assert len(served(site, healthy)) == 20
    assert site.served[-1].end < (30 if is_mixed else seconds)


def test_an_outage_does_not_end_a_parts_own_limit():
    site = Site("shop.test", troubles=[Trouble(521, 60, 30)], limiter=TokenBucket(1))
    site.refusal = Trouble(429, paths="/search")
    world = World(site).ask(*in_turn(site.numbered(200, "/search"), site.numbered(200)))
    world.clock.call_later(61, lambda: world.ask(*site.numbered(200, "/late")))
    world.run()
    assert served(site, "/late")[-1].end < 130


@pytest.mark.parametrize(("api", "pages"), [("/api", "/p"), ("/shop/api", "/shop/p")])
def test_pages_that_state_no_quota_do_not_use_one_up(api, pages):
    hourly, refusal = FixedWindow(10 / 3600, 3600), Trouble(429, paths=api)
    site = Site("shop.test", limiter=hourly, refusal=refusal, states_limit=True)
    world = World(site).ask(
        *in_turn(site.numbered(8, api), *(site.numbered(8, pages + x) for x in "abc"))
    )
    assert world.run().closed_at < 2
    assert (len(world.got), site.refusals) == (32, 0)


def test_a_host_that_has_served_a_page_joins_its_neighbours_limit():
    limiter = Banning(FixedWindow(0.3), 10)
    sites = platform(8, limiter=limiter, refusal=Trouble(503, retry_after=1), latency=0.1)
    world = World(*sites, CONCURRENT_REQUESTS=16, **STARTPROJECT)
    world.ask(*in_turn(*(site.numbered(30) for site in sites))).run()
    assert len(world.got) == 240


@pytest.mark.parametrize("answer", [200, 404])
def test_a_quota_that_few_pages_state_does_not_stall_the_others(answer):
    hourly, refusal = FixedWindow(10 / 3600, 3600), Trouble(429, paths="/p/0")
    site = Site("shop.test", limiter=hourly, refusal=refusal, states_limit=True)
    site.troubles = [Trouble(404, paths="/p/1")] * (answer == 404)
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=16).ask(*site.numbered(100, "/p"))
    assert world.run().closed_at < 2


def is_left_after(coverage, served, pauses, *, was_closed):
    page = Answer(0, 0, member=served)
    return coverage.served(page, pauses, RateSearch(), lambda kind: [], was_closed=was_closed)


def test_a_group_outlasts_a_closure_that_has_no_suspect():
    coverage = Coverage(members=["a.test", "b.test"], by_kind={"": Suspects(others=100)})
    assert not is_left_after(coverage, "a.test", 1, was_closed=True)


@pytest.mark.parametrize("pages", [1, 2])
def test_one_page_gives_its_part_no_limit_however_often_it_fails(pages):
    coverage, has_left = Coverage(), False
    for pause in range(20):
        strikes = [(0.0, "503")] * (pause >= pages)
        coverage.refused(Answer(0, 0, strikes=strikes, member="/a", kind="503"), 0.0)
        has_left |= is_left_after(coverage, "/b", pause, was_closed=False)
    assert has_left is (pages > 1)


def test_a_part_that_was_refused_too_does_not_show_the_limit_to_be_anothers():
    coverage = Coverage()
    for part in ["/a", "/b"] * 5:
        coverage.refused(Answer(0, 0, member=part, kind="503"), 0.0)
    assert not is_left_after(coverage, "/a", 1, was_closed=True)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("status", [429, 503, 509])
@pytest.mark.parametrize(
    "limiter",
    [lambda: None, lambda: TokenBucket(1), lambda: Banning(FixedWindow(10))],
    ids=["no limit", "bucket", "ban"],
)
def test_a_part_that_is_shut_before_it_has_served_a_page_loses_none(limiter, status, workers):
    shut, refusal = Trouble(status, 0, 9, paths="/api"), Trouble(status, paths="/api")
    site = Site("shop.test", latency=0.1, troubles=[shut], limiter=limiter(), refusal=refusal)
    urls = [site.url(f"/{part}/{n}") for n in range(30) for part in ("page", "api")]
    world = World(site, fleet=workers > 1, CONCURRENT_REQUESTS_PER_DOMAIN=8).ask(*urls)
    world.run(workers=workers)
    assert len(set(world.got)) == 60
    assert max(hit.end for hit in site.served if hit.path.startswith("/page")) < 5
