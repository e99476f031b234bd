"""Telling a broken page from an outage, a block and chance."""

import random
import re
from collections import Counter
from copy import deepcopy
from functools import partial
from itertools import pairwise

import pytest
from scrapy import Request

from ..support.crawls import STARTPROJECT
from ..support.limiters import Banning, FixedWindow, InFlight
from . import promises
from .engine import PlainEngine
from .sites import REFUSED, Site, Trouble
from .world import World


def chain(world, urls):
    links = dict(pairwise(urls))
    world.follow = lambda request, outcome: (
        [links[request.url]] * (outcome == 200) if request.url in links else []
    )
    return world.ask(urls[0])


def controls(site):
    return [hit for hit in site.hits if hit.is_control]


@pytest.mark.parametrize("status", [429, 500, 503])
def test_half_of_the_pages_are_broken(status):
    site = Site("shop.test", troubles=[Trouble(status, only=lambda path: path[-1] in "02358")])
    world = World(site).ask(*site.numbered(300))
    assert world.run().closed_at < 8
    assert (len(world.got), world.failed) == (150, {status: 150})
    assert site.refusals < 3.1 * 150
    assert len(controls(site)) < 35


@pytest.mark.parametrize("seed", range(6))
def test_half_of_the_pages_are_broken_where_none_can_be_repeated(seed):
    broken = {f"/page/{n}" for n in random.Random(seed).sample(range(100), 50)}
    site = Site("shop.test", troubles=[Trouble(429, only=broken.__contains__)])
    world = World(site).ask(*(Request(url, method="POST") for url in site.numbered(100)))
    assert world.run().closed_at < 20
    assert (len(world.got), world.failed) == (50, {429: 50})
    assert max(Counter(hit.path for hit in site.served).values()) == 1


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_limit_among_broken_pages_where_none_can_be_repeated(seed):
    broken = {f"/page/{n}" for n in random.Random(seed).sample(range(60), 12)}
    site = Site("shop.test", latency=0.1, limiter=InFlight(1, 0.1), refusal=Trouble(503))
    site.troubles = [Trouble(503, only=broken.__contains__, is_behind_limiter=True)]
    world = World(site, CONCURRENT_REQUESTS=16)
    world.ask(*(Request(url, method="POST") for url in site.numbered(60))).run()
    assert len(world.got) == 48


def test_an_outage_does_not_add_to_the_tries_of_a_broken_post():
    site = Site("shop.test", troubles=[Trouble(503, 0.5, 10), Trouble(500, paths="/page/250")])
    World(site).ask(*(Request(url, method="POST") for url in site.numbered(300))).run()
    assert sum(hit.answer == 500 for hit in site.hits) == 3


def test_an_outage_among_broken_pages_where_none_can_be_repeated():
    broken = Trouble(503, only=lambda path: path[-1] in "258")
    site = Site("shop.test", troubles=[Trouble(503, 2, 60), broken])
    world = World(site).ask(*(Request(url, method="POST") for url in site.numbered(1000)))
    world.run()
    assert len(world.got) == 700
    assert sum(3 < hit.start < 62 for hit in site.hits) < 100


@pytest.mark.parametrize("latency", [0.02, 0.05, 0.1])
@pytest.mark.parametrize("count", [1, 10, 14])
def test_pages_that_a_gateway_always_refuses_do_not_stall_it(count, latency):
    def is_broken(path):
        return 10 <= int(path.rpartition("/")[2]) < 10 + count

    api = Site("api.test", latency=latency, troubles=[Trouble(409, only=is_broken)])
    sites = [Site(f"s{number}.test") for number in range(3)]
    pages = [sites[number % 3].url(f"/page/{number}") for number in range(100)]
    world = World(api, *sites)
    world.ask(*(Request(api.url(f"/?url={url}"), meta={"robots_plus_url": url}) for url in pages))
    assert world.run().closed_at < 45
    assert (len(world.got), world.failed) == (100 - count, {409: count})
    assert world.logged("ERROR") == []


def test_a_home_page_that_stays_up_does_not_hide_an_outage():
    site = Site("shop.test", troubles=[Trouble(503, 0.5, 5, "/?")])
    world = chain(World(site), [site.url("/"), *(site.url(f"/?page={n}") for n in range(20))])
    world.run()
    assert len(world.got) == 21


def test_a_control_that_has_broken_does_not_pass_for_an_outage():
    troubles = [Trouble(500, paths="/page/0", start=0.2), Trouble(500, paths="/page/broken")]
    site = Site("shop.test", troubles=troubles)
    broken, late = site.numbered(100, "/page/broken"), site.numbered(10, "/page/late")
    world = World(site).ask(*site.numbered(60), *broken, *late)
    assert world.run().closed_at < 30
    assert (len(world.got), world.failed) == (70, {500: 100})
    assert "/page/0" in [hit.path for hit in controls(site)]


@pytest.mark.parametrize("is_broken", [lambda n: n % 10 in (0, 2, 3, 5, 8), lambda n: n >= 50])
def test_broken_pages_behind_a_gateway_that_the_spider_names(is_broken):
    trouble = Trouble(429, only=lambda path: is_broken(int(path.rpartition("/")[2])))
    api, site = Site("api.test", troubles=[trouble]), Site("shop.test")
    pages = site.numbered(100)
    world = World(api, site)
    world.ask(*(Request(api.url(f"/?url={url}"), meta={"robots_plus_url": url}) for url in pages))
    assert world.run().closed_at < 15
    assert (len(world.got), world.failed) == (50, {429: 50})
    assert controls(api)
    assert not site.page_hits


def test_a_broken_page_that_asks_for_longer_than_before_is_obeyed():
    asks = [Trouble(429, paths="/bad", retry_after=1, times=2)]
    site = Site("shop.test", troubles=[*asks, Trouble(429, paths="/bad", retry_after=30)])
    world = chain(World(site), site.numbered(300)).ask(site.url("/bad"))
    world.run()
    held = next(hit.end for hit in site.hits if hit.retry_after == 30)
    assert [hit for hit in site.hits if held + 0.1 < hit.start < held + 30] == []
    assert site.hits[-1].start > held + 30


def test_good_pages_behind_300_broken_ones():
    site = Site("shop.test", troubles=[Trouble(503, paths="/broken")])
    world = World(site).ask(*site.numbered(300, "/broken"), *site.numbered(10))
    assert world.run().closed_at < 120
    assert (len(world.got), world.failed) == (10, {503: 300})


def test_a_host_that_has_served_nothing_gets_scrapys_tries_before_it_is_given_up():
    site = Site("shop.test", troubles=[Trouble(503, paths="/broken")])
    urls = site.numbered(3000, "/broken")
    world = World(site, ROBOTS_PLUS_PATIENCE=10).ask(*urls[:2000], site.url("/good"), *urls[2000:])
    world.run()
    assert world.got == [site.url("/good")]


def test_the_next_run_probes_with_pages_that_were_not_tried(tmp_path):
    site = Site("shop.test", troubles=[Trouble(503, paths="/page")])
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_PATIENCE=20).ask(*site.numbered(300))
    assert world.run().reason == "robots_plus_postponed"
    tried = {hit.path for hit in site.page_hits}
    site.hits.clear()
    world.wait(1000)
    world.run()
    assert sum(hit.path in tried for hit in site.page_hits) < len(site.page_hits) / 5


@pytest.mark.parametrize(("retry_after", "seconds"), [(None, 3), (60, 126)])
def test_the_last_page_is_broken(retry_after, seconds):
    site = Site("shop.test", troubles=[Trouble(503, paths="/last", retry_after=retry_after)])
    world = chain(World(site), [*site.numbered(20), site.url("/last")])
    assert world.run().closed_at < 20 * site.latency + seconds
    assert world.failed == {503: 1}
    assert site.refusals <= 4  # Scrapy's three tries, and one after the control
    promises.all_hold(world)


@pytest.mark.parametrize("answer", [500, 503, 521, REFUSED])
@pytest.mark.parametrize("seconds", [3, 100])
def test_a_chain_outlives_an_outage(answer, seconds):
    site = Site("shop.test", troubles=[Trouble(answer, 0.5, seconds)])
    world = chain(World(site), site.numbered(30))
    assert world.run().closed_at < 1.3 * seconds + 8
    assert len(world.got) == 30


def test_a_chain_of_posts_outlives_a_server_that_takes_no_connections():
    site = Site("shop.test", troubles=[Trouble(REFUSED, 0.5, 300)])
    world = World(site)
    world.request = partial(Request, method="POST")
    chain(world, site.numbered(30)).run()
    assert len(world.got) == 30


def test_posts_that_were_served_just_before_an_outage_do_not_shorten_the_patience():
    site = Site("shop.test", latency=0.5, troubles=[Trouble(503, 3.4, 100)])
    site.jitter = partial(random.Random(0).uniform, 0.5, 1.5)
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    world.ask(*(Request(url, method="POST") for url in site.numbered(50))).run()
    assert site.refusals
    assert len(world.got) == 50


def test_a_chain_outlives_bad_luck_at_its_start():
    site = Site("shop.test", troubles=[Trouble(500, paths="/page/3", times=5)])
    world = chain(World(site), site.numbered(30))
    world.run()
    assert len(world.got) == 30


def test_a_fleet_has_one_outage():
    site = Site("shop.test", troubles=[Trouble(503, 0.08, 20)])
    world = World(site, fleet=True).ask(*site.numbered(100))
    world.run(workers=3)
    assert len(world.got) == 100
    assert sum(1 < hit.start < 20 for hit in site.page_hits) <= 15


def test_the_number_in_flight_is_learned():
    site = Site("php.test", latency=0.2, limiter=InFlight(3, 0.2), refusal=Trouble(502))
    world = World(site).ask(*site.numbered(300))
    assert world.run().closed_at < 1.2 * site.limiter.bound(300)
    assert "Rates found: php.test (3 at once)" in world.logged("INFO")[-1]


def test_a_control_repeats_the_plainest_pages_and_never_an_action():
    site = Site("shop.test", troubles=[Trouble(503, 1, 10)])
    paths = ["/cart", "/a?b=1", "/about-us", "/logout", *(f"/{n:05}-page" for n in range(40))]
    world = chain(World(site), [site.url(path) for path in paths])
    run = world.run()
    assert controls(site)[0].path == "/about-us"
    assert {hit.path for hit in controls(site)} == {"/about-us", "/00000-page", "/00001-page"}
    assert run.stats["robots_plus/controls"] == len(controls(site))
    assert len(world.results) == len(paths)


def test_controls_keep_the_delay():
    site = Site("shop.test", delay=2, troubles=[Trouble(503, 5, 30)])
    world = World(site).ask(*site.numbered(10))
    world.run()
    assert (len(world.got), bool(controls(site))) == (10, True)
    promises.all_hold(world)


def test_private_pages_cost_no_wait():
    site = Site("shop.test", troubles=[Trouble(403, only=lambda path: path[-1] in "456")])
    world = World(site).ask(*site.numbered(1000))
    world.run()
    assert site.served[-1].end < 1.1 * 1000 * site.latency / 8
    assert world.failed == {403: 300}
    assert site.refusals < 1.15 * 300
    assert "blocks" not in str(world.log)


@pytest.mark.parametrize("settings", [{}, STARTPROJECT])
def test_private_pages_at_the_start_are_no_block_and_no_limit(settings):
    site = Site("shop.test", troubles=[Trouble(403, paths="/my")])
    world = World(site, **settings).ask(*site.numbered(40, "/my"), *site.numbered(60))
    assert (world.run().reason, len(world.got)) == ("finished", 60)
    assert not re.search("blocks|limits", str(world.log))


@pytest.mark.parametrize("headers", [{"Age": "3"}, {"X-Cache": "HIT from edge"}, {}], ids=str)
@pytest.mark.parametrize(
    "parts",
    [{"troubles": [Trouble(502, start=0.3, seconds=60)]}, {"limiter": FixedWindow(2, 10)}],
    ids=["outage", "limit"],
)
def test_a_cache_that_serves_the_control_hides_nothing(headers, parts):
    site = Site("shop.test", cache=headers, **deepcopy(parts))
    world = World(site).ask(*site.numbered(100))
    world.run()
    assert len(world.got) == 100


@pytest.mark.parametrize("answer", [403, 500, 502, REFUSED])
@pytest.mark.parametrize("broken", [403, 500])
def test_a_refusal_of_the_controls_own_query_is_not_the_hosts(answer, broken):
    site = Site("shop.test", troubles=[Trouble(broken, paths="/old")], answer_to_queries=answer)
    world = World(site).ask(*site.numbered(20), *site.numbered(50, "/old"))
    assert world.run().closed_at < 8
    assert world.failed == {broken: 50}
    assert sum(hit.is_marked for hit in site.hits) <= 1


@pytest.mark.parametrize("answer", [301, 404])
def test_an_edge_that_answers_the_controls_query_itself_hides_no_outage(answer):
    outage = Trouble(502, start=0.3, seconds=60)
    site = Site("shop.test", troubles=[outage], answer_to_queries=answer, cache={"Age": "3"})
    world = World(site).ask(*site.numbered(100))
    world.run()
    assert len(world.got) == 100


@pytest.mark.parametrize("rules", ["", "Disallow: /*?"])
def test_a_cache_does_not_make_broken_pages_pass_for_an_outage(rules):
    site = Site("shop.test", cache={"Age": "3"}, troubles=[Trouble(500, paths="/old")], rules=rules)
    world = World(site).ask(*site.numbered(50), *site.numbered(50, "/old"))
    assert world.run().closed_at < 8
    assert world.failed == {500: 50}


@pytest.mark.parametrize("has_job", [False, True])
def test_broken_records_do_not_make_the_last_one_worth_the_whole_patience(has_job, tmp_path):
    site = Site("shop.test", troubles=[Trouble(500, only=lambda path: path.endswith("9"))])
    world = World(site, jobdir=tmp_path if has_job else None)
    world.ask(*(Request(url, method="POST") for url in site.numbered(100)))
    assert world.run().closed_at < 70
    assert world.failed[500] > 5


def test_the_log_names_the_limits_own_status_and_not_that_of_a_broken_page():
    broken = Trouble(500, only=lambda path: path[-1] in "147", is_behind_limiter=True)
    for rate in (0.3, 0.5, 2, 5):
        site = Site("shop.test", limiter=FixedWindow(rate, 10), troubles=[broken])
        world = World(site).ask(*site.numbered(100))
        world.run()
        assert "limits our rate (ServerError: HTTP 429)" in str(world.log)


def test_a_ban_that_each_request_renews_is_probed_rarely():
    limiter = Banning(FixedWindow(20), 10, renews=True)
    site = Site("shop.test", latency=0.01, limiter=limiter, refusal=Trouble(403))
    world = World(site).ask(*site.numbered(200))
    assert world.run().closed_at < 24
    assert len(world.got) == 200


def test_a_block_that_lasts_is_delivered_and_named_once():
    site = Site("shop.test", troubles=[Trouble(403, 0.2)])
    world = World(site).ask(*site.numbered(100))
    run = world.run()
    assert 75 < run.closed_at < 100
    assert len(world.got) + world.failed[403] == 100
    assert run.stats["robots_plus/blocked"] == world.failed[403]
    assert sum("blocks this crawler" in text for text in world.logged("WARNING")) == 1


@pytest.mark.parametrize("is_chain", [True, False])
def test_a_login_that_keeps_running_out_is_waited_for_once(is_chain):
    session = Counter()

    def has_run_out(path):
        session["uses"] = 0 if path == "/login" else session["uses"] + 1
        return session["uses"] > 40

    def follow(request, outcome):
        if outcome == 403:
            return [site.url("/login"), request.url]
        return [links[request.url]] if request.url in links else []

    def request(url, **_):
        login = {"method": "POST", "priority": 9999} if url.endswith("/login") else {}
        return Request(url, dont_filter=True, errback=print, **login)

    site = Site("shop.test", troubles=[Trouble(403, only=has_run_out)])
    urls = site.numbered(200)
    links = dict(pairwise(urls)) if is_chain else {}
    world = World(site)
    world.follow, world.request = follow, request
    run = world.ask(*urls[: 1 if is_chain else None]).run()
    assert set(world.got) > set(urls)
    assert run.closed_at < 150
    assert run.stats["robots_plus/lost"] == 0
    assert "limits our rate" not in str(world.log)


def test_a_ban_that_ends_just_after_the_patience_is_no_login_without_an_errback():
    site = Site("shop.test", troubles=[Trouble(403, 1, 100)])
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1, DOWNLOAD_DELAY=0.2)
    world.ask(*site.numbered(200))
    world.run()
    assert world.failed[403]
    assert "new login" not in str(world.log)


def test_the_one_broken_page_of_a_chain_of_cursors_reaches_the_spider_as_it_is():
    site = Site("api.test", troubles=[Trouble(500, paths="/items?cursor=5")])
    world = chain(World(site), [site.url(f"/items?cursor={n}") for n in range(6)])
    world.run()
    assert world.failed == {500: 1}
    assert "refuses a page (ServerError: HTTP 500), and no other" in world.logged("WARNING")[0]


def test_a_spider_that_handles_403_gets_it_at_once():
    site = Site("shop.test", troubles=[Trouble(403, 0.2)])
    meta = {"handle_httpstatus_list": [403]}
    world = World(site).ask(*(Request(url, meta=meta) for url in site.numbered(100)))
    assert world.run().closed_at < 1
    assert set(Counter(hit.path for hit in site.hits).values()) == {1}


def test_a_403_with_retry_after_is_a_hold():
    site = Site("api.test", troubles=[Trouble(403, paths="/page/9", retry_after=30, times=1)])
    world = World(site).ask(*site.numbered(50))
    assert (30 < world.run().closed_at < 35, len(world.got)) == (True, 50)
    promises.all_hold(world)


def test_broken_media_get_no_more_tries_than_in_plain_scrapy():
    site = Site("shop.test")
    cdn = Site("cdn.test", troubles=[Trouble(500, only=lambda path: path[-1] in "13579")])
    pages = zip(site.numbered(20), cdn.numbered(20), strict=True)
    world = World(site, cdn, **STARTPROJECT)
    world.ask(*(Request(url, meta={"media": [media]}) for url, media in pages)).run()
    assert (len(world.got), world.failed) == (30, {500: 10})
    assert cdn.refusals <= 10 * 3 + 3


def with_media(trouble, count=40, **settings):
    site, images = Site("shop.test"), Site("images.test", troubles=[trouble])
    pages = zip(site.numbered(count), images.numbered(count, "/image"), strict=True)
    world = World(site, images, **settings)
    return world.ask(*(Request(url, meta={"media": [media]}) for url, media in pages))


@pytest.mark.parametrize(
    ("trouble", "seconds"),
    [(Trouble(REFUSED), 15), (Trouble(503, paths="/image"), 15), (Trouble(503), 45)],
)
def test_a_dead_media_host_does_not_hold_items_for_long(trouble, seconds):
    world = with_media(trouble)
    assert world.run().closed_at < seconds
    assert world.failed.total() == 40
    assert "JOBDIR" not in str(world.log)  # a job could not keep them


@pytest.mark.parametrize(
    "trouble",
    [Trouble(REFUSED, 0, 12), Trouble(503, 0, 45), Trouble(503, 0, 150), Trouble(REFUSED, 6, 150)],
)
def test_an_outage_costs_no_more_media_than_in_plain_scrapy(trouble):
    ours, plain = (with_media(trouble, 120, **STARTPROJECT) for _ in range(2))
    assert ours.run().closed_at < 1.2 * plain.run(engine=PlainEngine).closed_at
    assert len(ours.got) >= len(plain.got)


@pytest.mark.parametrize("start", [0, 6])
def test_items_keep_coming_while_their_media_host_is_dead(start):
    world = with_media(Trouble(REFUSED, start), 120, **STARTPROJECT)
    seen = []
    world.clock.call_later(200, lambda: seen.append(world.failed.total()))
    world.run()
    assert 30 < seen[0] < 60


@pytest.mark.parametrize(("seconds", "settings"), [(20, {}), (150, {"ROBOTS_PLUS_PATIENCE": 3600})])
def test_media_outlive_a_server_error_on_their_robots_txt(seconds, settings):
    world = with_media(Trouble(503, seconds=seconds, paths="/robots.txt"), **settings)
    world.run()
    assert (len(world.got), world.failed) == (80, {})


@pytest.mark.parametrize("start", [170, 190])
def test_the_time_that_broken_pages_have_taken_uses_up_no_patience(start):
    broken = Trouble(503, paths="/old")
    site = Site("shop.test", delay=3, troubles=[broken, Trouble(503, start, 40)])
    world = World(site, ROBOTS_PLUS_PATIENCE=60).ask(*site.numbered(3), *site.numbered(100, "/old"))
    world.ask(*site.numbered(5, "/new")).run()
    assert world.failed == {503: 100}
