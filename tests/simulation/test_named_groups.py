"""Hosts that the user has given one clock share a delay and holds, and a limit if they show one."""

from itertools import pairwise

import pytest
from scrapy import Request

from ..support.crawls import STARTPROJECT
from ..support.limiters import TokenBucket
from . import promises
from .engine import Engine
from .sites import Site, Trouble
from .test_scopes import in_turn, summary
from .world import World


def acme(*sites, policy=(), **options):
    hosts = {site.host: {"group": "acme", **dict(policy)} for site in sites}
    return World(*sites, ROBOTS_PLUS_HOSTS=hosts, CONCURRENT_REQUESTS=16, **options)


def pages(sites, count):
    return in_turn(*(site.numbered(count) for site in sites))


def rests(sites):
    hits = sorted((hit for site in sites for hit in site.page_hits), key=lambda hit: hit.start)
    return [later.start - earlier.end for earlier, later in pairwise(hits)]


@pytest.mark.parametrize("workers", [1, 3])
def test_they_share_the_slowest_delay(workers):
    sites = Site("a.test", delay=2), Site("b.test", delay=1), Site("c.test")
    world = acme(*sites, fleet=workers > 1).ask(*pages(sites, 10))
    world.run(workers=workers)
    assert (len(world.got), min(rests(sites)) >= 2) == (30, True)
    assert sum(rests(sites)) < 1.1 * 29 * 2
    assert "Pacing group acme: 2 s between requests" in world.logged("INFO")


def test_the_log_ends_with_the_slowest_delay():
    sites = Site("a.test", delay=0.3, latency=0.01), Site("b.test", delay=1)
    world = acme(*sites).ask(*pages(sites, 3))
    assert world.run().stats["robots_plus/paced_hosts"] == 1
    assert "Slowest hosts: group acme (1 s)\n" in summary(world) + "\n"


def test_the_delay_of_one_that_is_not_crawled_holds_for_the_others():
    sites = Site("a.test"), Site("b.test")
    hosts = {f"{name}.test": {"group": "acme"} for name in "ab"}
    hosts |= {"c.test": {"group": "acme", "delay": 2}, "d.test": {"group": "acme", "delay": 1}}
    world = World(*sites, ROBOTS_PLUS_HOSTS=hosts).ask(*pages(sites, 3))
    world.run()
    assert (len(world.got), min(rests(sites)) >= 2) == (6, True)


def test_they_take_fair_turns_at_a_delay():
    sites = [Site(f"{name}.test") for name in "abc"]
    world = acme(*sites, policy={"delay": 1})
    world.ask(*(url for site in sites for url in site.numbered(20))).run(stop_after=16)
    assert [len(site.served) in (4, 5, 6) for site in sites] == [True] * 3


def test_a_hold_of_one_covers_the_others():
    held, other = (
        Site("a.test", troubles=[Trouble(429, 1, retry_after=20, times=1)]),
        Site("b.test"),
    )
    world = acme(held, other).ask(*pages([held, other], 300))
    world.run()
    (hold,) = (hit for hit in held.hits if hit.retry_after)
    assert not [hit for hit in other.hits if 0.003 < hit.start - hold.end < 20]
    assert len(world.got) == 600


@pytest.mark.parametrize("delay", [0, 0.2])
def test_an_outage_of_one_loses_no_page_and_keeps_no_other_waiting(delay):
    down = Site("a.test", troubles=[Trouble(503, 0.15 + 5 * delay, 60)])
    others = [Site(f"{name}.test", delay=delay) for name in "bc"]
    world = acme(down, *others).ask(*pages([down, *others], 40))
    world.run()
    assert len(world.got) == 120
    assert max(site.served[-1].end for site in others) < 2 + 140 * delay
    promises.all_hold(world)


@pytest.mark.parametrize("settings", [{}, STARTPROJECT], ids=["fast", "startproject"])
def test_they_get_one_limit_whatever_their_domains(settings):
    limiter = TokenBucket(4, burst=5)
    sites = [Site(f"shop{number}.test", limiter=limiter) for number in range(8)]
    world = acme(*sites, **settings).ask(*pages(sites, 40))
    assert world.run().closed_at < 1.3 * 320 / 4
    assert len(world.got) == 320
    assert "Rates found: group acme (" in summary(world)


def test_a_page_whose_middleware_downloads_from_another_does_not_keep_the_turn():
    shop, login = Site("shop.test"), Site("login.test")

    class LoggingIn(Engine):
        async def _through_slot(self, request):
            if "/page" in request.url and not request.meta.get("has_token"):
                request.meta["has_token"] = await self.download(Request(login.url("/token")))
            return await super()._through_slot(request)

    world = acme(shop, login, policy={"delay": 1}).ask(*shop.numbered(5))
    assert world.run(engine=LoggingIn, stop_after=60).reason == "finished"
    assert (len(world.got), len(login.served), min(rests([shop, login])) >= 1) == (5, 5, True)


def test_members_that_are_done_are_forgotten():
    sites = [Site(f"user{number}.blogs.test") for number in range(60)]
    hosts = {"blogs.test": {"group": "blogs", "delay": 0.1}}
    world = World(*sites, ROBOTS_PLUS_MAX_ORIGINS=10, ROBOTS_PLUS_HOSTS=hosts)
    links = {site.url("/"): [linked.url("/")] for site, linked in pairwise(sites)}
    world.follow = lambda request, outcome: links.get(request.url, [])
    pacer = world.ask(sites[0].url("/")).run()._runtime.crawl._pacer
    assert (len(world.got), len(pacer._hosts), min(rests(sites)) >= 0.1) == (60, 10, True)
