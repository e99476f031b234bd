"""Finding the rate that a site accepts, and sitting out its outages. Time here is simulated, so
these bounds are exact and do not depend on the machine.
"""

import random
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import pairwise

import pytest
from scrapy import Request

from scrapy_robots_plus._waiting.job import Job

from ..support.crawls import STARTPROJECT
from ..support.limiters import Banning, FixedWindow, Limiter, TokenBucket
from . import promises
from .limits import behind
from .sites import REFUSED, Site, Trouble
from .world import World

LIMITERS = pytest.mark.parametrize("kind", [TokenBucket, FixedWindow])


def rate_of(hits):
    return (len(hits) - 1) / (hits[-1].start - hits[0].start)


@LIMITERS
@pytest.mark.parametrize("latency", [0.005, 0.4])
def test_a_short_crawl(kind, latency):
    time, refusals, lost = behind(kind(10), 200, latency=latency)
    assert (time < 1.5, refusals < 0.2, lost) == (True, True, 0)


@pytest.mark.parametrize(("kind", "rate"), [(TokenBucket, 1 / 60), (FixedWindow, 50)])
def test_a_long_crawl(kind, rate):
    time, refusals, lost = behind(kind(rate), 2000 if rate > 1 else 300)
    assert (time < 1.15, refusals < (0.05 if rate > 1 else 0.3), lost) == (True, True, 0)


def test_a_limiter_that_bans():
    time, _, lost = behind(Banning(TokenBucket(10)), 1000)
    assert (time < 2, lost) == (True, 0)


@pytest.mark.parametrize(
    ("limiter", "latency", "workers"),
    [(lambda: TokenBucket(20, 10), 0.2, 1), (lambda: FixedWindow(20), 0.03, 3)],
    ids=["bucket", "window"],
)
def test_a_ban_that_states_its_length_is_not_taken_for_chance(limiter, latency, workers):
    refusal = Trouble(429, retry_after=60)
    site = Site("shop.test", latency=latency, limiter=Banning(limiter(), 60), refusal=refusal)
    world = World(site, fleet=workers > 1).ask(*site.numbered(400))
    world.run(workers=workers)
    bans = sum(later.start - hit.start > 50 for hit, later in pairwise(site.page_hits))
    assert (len(world.got), bans <= 3) == (400, True)


@LIMITERS
@pytest.mark.parametrize("rate", [0.1, 10])
def test_with_headers_nothing_is_refused_after_the_first_answer(kind, rate):
    site = Site("api.test", latency=0.02, limiter=kind(rate), states_limit=True)
    world = World(site).ask(*site.numbered(200))
    world.run()
    first_answer = min(hit.end for hit in site.page_hits)
    assert {hit.answer for hit in site.page_hits if hit.start > first_answer} == {200}
    assert site.served[-1].start < 1.1 * site.limiter.bound(200)
    promises.all_hold(world)


@pytest.mark.parametrize(("rate", "burst"), [(50, 30), (10, 5)])
def test_a_reset_that_is_rounded_up_costs_little(rate, burst):
    time, refusals, _ = behind(TokenBucket(rate, burst), 300, states_limit=True)
    assert (time < 1.1, refusals * 300 < 8) == (True, True)


def test_the_crawl_speeds_up_when_the_limit_is_lifted():
    site = Site("api.test", latency=0.05, limiter=TokenBucket(10))
    world = World(site).ask(*site.numbered(1000))
    world.clock.call_later(15, setattr, site, "limiter", None)
    world.run()
    assert rate_of(site.served[50:140]) == pytest.approx(10, rel=0.15)
    assert rate_of(site.served[-100:]) > 100


def test_refusals_that_have_nothing_to_do_with_the_rate_do_not_stall_the_crawl():
    class OneInTen(Limiter):
        dice = random.Random(1)

        def allows(self, now):
            return self.dice.random() > 0.1

    site = Site("api.test", limiter=OneInTen())
    world = World(site).ask(*site.numbered(600))
    assert (world.run().closed_at < 60, len(world.got)) == (True, 600)


def test_a_learned_rate_never_shortens_a_delay():
    site = Site("api.test", delay=2, troubles=[Trouble(429, 5, 3)])
    world = World(site).ask(*site.numbered(50))
    world.run()
    assert len(world.got) == 50
    promises.all_hold(world)


def test_a_slow_server_has_several_requests_in_flight():
    site = Site("api.test", latency=1, limiter=TokenBucket(4))
    World(site).ask(*site.numbered(200)).run()
    assert rate_of(site.served[50:]) > 3.4


@pytest.mark.parametrize("asked", [0, 1])
def test_one_pause_is_not_reported_as_a_limit_and_zero_skips_no_pause(asked):
    site = Site("api.test", troubles=[Trouble(429, 0.2, 1, "/page", retry_after=asked)])
    world = World(site).ask(*site.numbered(40))
    world.run()
    assert (site.refusals <= 8 + 5, len(world.got)) == (True, 40)
    assert "limits our rate" not in str(world.log)


def test_a_limit_is_named_once_and_in_the_summary():
    site = Site("api.test", limiter=TokenBucket(10))
    world = World(site).ask(*site.numbered(200))
    world.run()
    assert sum("api.test limits our rate" in text for text in world.logged("INFO")) == 1
    assert "Rates found: api.test" in world.logged("INFO")[-1]


def test_workers_share_the_rate():
    time, refusals, lost = behind(TokenBucket(10), 1000, workers=3)
    assert (time < 1.5, refusals < 0.15, lost) == (True, True, 0)


@pytest.mark.parametrize("kept_in", ["jobdir", "fleet"])
def test_a_later_run_starts_from_the_rate(kept_in, tmp_path):
    site = Site("api.test", limiter=TokenBucket(2))
    storage = {"jobdir": tmp_path} if kept_in == "jobdir" else {"fleet": True}
    world = World(site, **storage).ask(*site.numbered(300))
    world.run(stop_after=100)
    world.wait(60)
    before = len(site.page_hits)
    world.run()
    assert rate_of(site.page_hits[before:][:6]) == pytest.approx(2, rel=0.2)
    assert len(world.got) == 300


@pytest.mark.parametrize("answer", [502, 503, 504, REFUSED])
@pytest.mark.parametrize("seconds", [6, 500])
def test_an_outage_is_probed_with_one_request(answer, seconds):
    site = Site("shop.test", troubles=[Trouble(answer, 0.3, seconds)])
    world = World(site, RETRY_TIMES=1).ask(*site.numbered(200))
    run = world.run()
    assert len(world.got) == 200
    probes = [hit for hit in site.page_hits if hit.answer != 200][12:]
    assert all(later.start - earlier.end >= 0.25 for earlier, later in pairwise(probes))
    assert site.refusals < 50
    assert run.closed_at < 1.5 * seconds + 3
    assert "seems to be down" in world.logged("WARNING")[0]


def test_an_outage_that_takes_turns_with_a_limits_status_is_one_outage():
    dice = random.Random(0)
    troubles = [Trouble(502, 20, only=lambda path: dice.random() < 0.5), Trouble(503, 20)]
    site = Site("shop.test", limiter=TokenBucket(10), refusal=Trouble(503), troubles=troubles)
    world = World(site).ask(*site.numbered(500))
    assert world.run().closed_at < 20 + 610
    assert sum(hit.start > 20 for hit in site.hits) < 70


@pytest.mark.parametrize("broken", [range(5, 200, 10), range(50, 54)], ids=["apart", "adjacent"])
def test_broken_pages_spend_their_retries_and_slow_nothing(broken):
    site = Site("shop.test", troubles=[Trouble(503, paths="/broken")])
    urls = [site.url(f"/{'broken' if n in broken else 'page'}/{n}") for n in range(200)]
    world = World(site).ask(*urls)
    world.run()
    assert site.served[-1].end < 200 * site.latency / 8 + 0.7
    assert world.failed == {503: len(broken)}
    refusals = [hit for hit in site.hits if hit.answer == 503]
    *others, tested = sorted(Counter(hit.path for hit in refusals).values())
    assert (set(others), tested <= 4) == ({3}, True)
    assert refusals[-1].start - refusals[0].start > 2
    assert world.logged("WARNING") == []


def test_a_broken_section_does_not_cost_the_pages_behind_it():
    site = Site("shop.test", troubles=[Trouble(504, paths="/broken")])
    world = World(site).ask(*site.numbered(5, "/a"), *site.numbered(80, "/broken"))
    world.ask(*site.numbered(200)).run()
    assert len(world.got) == 205


@pytest.mark.parametrize(("pages", "every"), [(10, 6), (100, 51), (300, 20)])
@pytest.mark.parametrize(("status", "retry_after"), [(429, None), (503, 1)])
def test_pages_that_are_always_refused_are_bounded(pages, every, status, retry_after):
    site = Site("shop.test", troubles=[Trouble(status, paths="/broken", retry_after=retry_after)])
    urls = [site.url(f"/{'page' if n % every else 'broken'}/{n}") for n in range(1, pages + 1)]
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1).ask(*urls)
    broken = pages // every
    assert world.run().closed_at < pages * site.latency + 15 + 7 * broken
    assert (world.failed, len(world.got)) == ({status: broken}, pages - broken)
    assert site.refusals <= 15 + 5 * broken


@pytest.mark.parametrize("broken", [0, 2])
def test_a_chain_of_pages_waits_out_a_long_window(broken):
    def next_page(request, outcome):
        has_next = outcome == 200 and len(world.got) < 100
        return [site.url(f"/page/{len(world.got)}")] * has_next

    troubles = [Trouble(503, paths="/broken"), Trouble(429, 3, 500, "/page")]
    site = Site("api.test", troubles=troubles)
    world = World(site).ask(site.url("/page/0"), *site.numbered(broken, "/broken"))
    world.follow = next_page
    world.run()
    assert (len(world.got), world.failed.total()) == (100, broken)


@pytest.mark.parametrize("status", [429, 503])
def test_broken_pages_do_not_cut_short_the_wait_for_the_last_good_ones(status):
    troubles = [Trouble(503, paths="/broken"), Trouble(status, 1.9, 60, "/page")]
    site = Site("shop.test", troubles=troubles)
    urls = [site.url(f"/{'page' if n % 8 or n > 290 else 'broken'}/{n}") for n in range(340)]
    world = World(site).ask(*urls)
    world.run()
    assert 0 < sum(hit.start > 60 for hit in site.served) < 60
    assert len(world.got) == sum("/page" in url for url in urls)


@pytest.mark.parametrize("status", [429, 503])
def test_a_page_that_comes_after_the_others_gave_up_gets_a_try(status):
    site = Site("shop.test", troubles=[Trouble(status, paths="/broken")])
    world = World(site).ask(*site.numbered(3, "/broken"))
    world.stays_until = 620
    world.clock.call_later(610, lambda: world.ask(*site.numbered(10)).runs[0].wake())
    world.run()
    assert (len(world.got), world.failed) == (10, {"unreachable": 3})


def test_a_lone_refusal_starts_no_slowdown():
    site = Site("api.test", latency=3, troubles=[Trouble(429, paths="/page/2", times=1)])
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1).ask(*site.numbered(20))
    assert world.run().closed_at < 21 * 3 + 3.1
    assert "Rates found" not in str(world.log)


@pytest.mark.parametrize("status", [429, 503])
def test_a_host_that_refuses_everything_ends_as_unreachable(status):
    site = Site("shop.test", troubles=[Trouble(status, start=0.11)])
    world = World(site).ask(*site.numbered(108))
    assert world.run().closed_at == pytest.approx(600, abs=2)
    assert (world.failed, site.refusals < 60) == ({"unreachable": 92}, True)
    promises.all_hold(world)


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("meta", "settings", "tries"),
    [
        ({"dont_retry": True}, {}, 1),
        ({}, {"RETRY_ENABLED": False}, 1),
        ({"handle_httpstatus_list": [429, 503]}, {}, 3),
        ({"handle_httpstatus_all": True}, {}, 3),
        ({}, {"HTTPERROR_ALLOW_ALL": True}, 3),
        ({}, {"HTTPERROR_ALLOWED_CODES": [429, 503], "RETRY_TIMES": 0}, 1),
        ({}, {"ROBOTS_PLUS_BACKOFF": False}, 3),
    ],
)
def test_a_spider_that_handles_the_status_gets_it(status, meta, settings, tries):
    site = Site("shop.test", troubles=[Trouble(status, paths="/page")])
    world = World(site, **settings).ask(*(Request(url, meta=meta) for url in site.numbered(30)))
    assert world.run().closed_at < 30 * tries + 1
    assert (world.failed, site.refusals) == ({status: 30}, 30 * tries)


def test_where_nothing_is_enforced_a_host_that_refuses_everything_still_ends():
    site = Site("shop.test", troubles=[Trouble(503, paths="/page")])
    world = World(site, ROBOTS_PLUS_ENFORCE=False).ask(*site.numbered(100))
    assert (world.run().closed_at < 610, world.failed) == (True, {503: 100})


@pytest.mark.parametrize("seed", [56, 62, 146])
def test_a_fleet_keeps_its_limit_when_a_control_passes_by_luck(seed):
    dice, limiter = random.Random(seed), TokenBucket(10, burst=6)
    site = Site("api.test", latency=dice.choice([0.001, 0.003, 0.02]), limiter=limiter)
    site.refusal, site.jitter = Trouble(429, is_behind_limiter=True), partial(dice.expovariate, 1)
    world = World(site, fleet=True, store_latency=dice.choice([0.002, 0.01, 0.03]))
    world.ask(*site.numbered(120)).run(workers=3)
    assert site.refusals < 80


@pytest.mark.parametrize(("store", "rates"), [("", 1), ("sqlite:///store", 0)])
def test_a_job_keeps_a_rate_only_if_no_store_does(tmp_path, store, rates):
    site = Site("api.test", limiter=TokenBucket(10))
    World(site, jobdir=tmp_path, ROBOTS_PLUS_STORE=store).ask(*site.numbered(200)).run()
    with closing(Job(str(tmp_path))) as job:
        assert len(job.updates().rates) == rates


@pytest.mark.parametrize("seconds", [5, 8, 11, 15])
def test_a_restart_that_a_slow_crawl_meets_is_not_called_a_limit(seconds):
    site = Site("shop.test", latency=0.02, troubles=[Trouble(502, 5, seconds)])
    world = World(site, **STARTPROJECT).ask(*site.numbered(80))
    world.run()
    assert len(world.got) == 80
    assert not [text for text in world.logged("INFO") if "limits our rate" in text]


def test_a_burst_after_a_quiet_start_does_not_make_its_mean_speed_a_ceiling():
    site = Site("shop.test", latency=0.005, limiter=TokenBucket(10, burst=1), refusal=Trouble(503))
    site.troubles = [Trouble(503, paths="/start", times=2)]
    world = World(site).ask(site.url("/start"))
    links = {site.url("/start"): [site.url("/list")], site.url("/list"): site.numbered(150)}
    world.follow = lambda request, result: links.get(request.url, []) * (result == 200)
    world.run()
    assert len(world.got) == 152
    assert site.hits[-1].end < 25


@pytest.mark.parametrize("every", [4, 7])
def test_broken_posts_with_the_limits_status_do_not_drive_the_rate_down(every):
    site = Site("api.test", limiter=TokenBucket(5), refusal=Trouble(500))
    broken = {f"/page/{n}" for n in range(3, 200, every)}
    site.troubles = [Trouble(500, only=broken.__contains__, is_behind_limiter=True)]
    world = World(site).ask(*(Request(url, method="POST") for url in site.numbered(200)))
    world.run()
    assert len(world.got) == 200 - len(broken)
    assert site.served[-1].end < 120


def test_an_outage_behind_a_known_limit_is_reported():
    site = Site("shop.test", limiter=TokenBucket(10), troubles=[Trouble(502, 20, 20)])
    world = World(site).ask(*site.numbered(400))
    assert world.run().stats["robots_plus/outages"] == 1
    assert world.logged("WARNING")[0].startswith("shop.test seems to be down")
    assert "shop.test answers again" in world.logged("INFO")


def test_requests_that_wait_for_a_closed_host_are_not_named_by_their_part():
    site = Site("shop.test", troubles=[Trouble(502, 0.2, 40)])
    world = World(site, LOGSTATS_INTERVAL=30).ask(*site.numbered(100))
    world.run()
    line = next(text for text in world.logged("INFO") if "are waiting" in text)
    assert line.endswith("until shop.test answers")
