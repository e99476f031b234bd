"""A proxy that is dead or denies tunnels, alone or in a pool."""

import math
import random
from itertools import cycle

import pytest
from scrapy import Request
from scrapy.core.downloader.handlers.http11 import TunnelError

from ..support.crawls import STARTPROJECT
from ..support.limiters import InFlight, TokenBucket
from .engine import Engine
from .generator import FAST, last_answer
from .sites import Site, Trouble
from .world import World

PROXIES = [f"http://proxy{number}.test:8080" for number in range(4)]


def tunnel_error(status):
    return TunnelError(f"Could not open CONNECT tunnel with proxy p:1 [{{'status': {status}}}]")


class Pool(World):
    """`failure` gives the error of a proxy. A middleware after ours picks one for each request."""

    def __init__(self, *sites, proxies, failure, is_sticky=True, **settings):
        super().__init__(*sites, **{**FAST, **settings})
        self.proxies, self.failure, self.is_sticky = proxies, failure, is_sticky
        self.picks = random.Random(0)

    async def send(self, request):
        if error := self.failure(request.meta["proxy"], self.clock.now()):
            await self.clock.sleep(0.002)
            raise error
        return await super().send(request)

    def run(self, **arguments):
        return super().run(engine=Picking, **arguments)


class Picking(Engine):
    def _through_slot(self, request):
        if not (self.world.is_sticky and "proxy" in request.meta):
            request.meta["proxy"] = self.world.picks.choice(self.world.proxies)
        return super()._through_slot(request)


def failing(error, proxies, start=0, end=math.inf):
    return lambda proxy, now: error() if proxy in proxies and start <= now < end else None


ERRORS = pytest.mark.parametrize(
    "error", [ConnectionRefusedError, lambda: tunnel_error(407)], ids=["dead", "denies"]
)


@ERRORS
@pytest.mark.parametrize("settings", [FAST, STARTPROJECT], ids=["fast", "startproject"])
def test_the_only_proxy_is_waited_for_and_no_site_is_blamed(error, settings):
    sites = [Site(f"site{number}.test", latency=0.2) for number in range(4)]
    failure = failing(error, PROXIES, 2, 32)
    world = Pool(*sites, proxies=PROXIES[:1], failure=failure, **settings)
    world.ask(*(url for urls in zip(*(x.numbered(60) for x in sites), strict=True) for url in urls))
    world.run()
    assert (len(world.got), world.failed) == (240, {})
    assert last_answer(world) < 50 + 75 * (settings is STARTPROJECT)
    assert world.logged("WARNING")
    assert all(text.startswith("via proxy0.test:8080 ") for text in world.logged("WARNING"))


@ERRORS
def test_the_pages_of_a_dead_proxy_wait_for_it_and_the_others_do_not(error):
    site = Site("shop.test", latency=0.1)
    world = Pool(site, proxies=PROXIES, failure=failing(error, PROXIES[:1], 0, 60))
    world.ask(*site.numbered(200)).run()
    assert (len(world.got), world.failed) == (200, {})
    assert sum(hit.end < 4 for hit in site.served) > 140
    assert not any(60 > hit.end > 4 for hit in site.served)
    assert last_answer(world) < 90


@pytest.mark.parametrize("error", [ConnectionRefusedError, lambda: tunnel_error(403)])
@pytest.mark.parametrize("dead", [1, 2])
def test_no_page_waits_for_a_dead_proxy_if_its_next_try_may_get_another(error, dead):
    site = Site("shop.test", latency=0.1)
    world = Pool(site, proxies=PROXIES, failure=failing(error, PROXIES[:dead]), is_sticky=False)
    world.ask(*site.numbered(200)).run()
    assert (len(world.got), world.failed) == (200, {})
    assert last_answer(world) < 8


@pytest.mark.parametrize("dies_at", [1.2, 1.6, 2, 3, 5])
def test_a_proxy_that_dies_for_good_while_its_site_is_tested_ends_the_crawl(dies_at):
    site = Site("shop.test", latency=0.1, troubles=[Trouble(503, 1, 20)], limiter=TokenBucket(10))
    failure = failing(ConnectionRefusedError, PROXIES, dies_at)
    world = Pool(site, proxies=PROXIES[:1], failure=failure, ROBOTS_PLUS_PATIENCE=30)
    assert world.ask(*site.numbered(40)).run().reason == "robots_plus_incomplete"
    assert world.clock.now() < 120


def test_a_whole_pool_that_is_down_is_waited_for():
    site = Site("shop.test", latency=0.1)
    failure = failing(ConnectionRefusedError, PROXIES, 1, 120)
    world = Pool(site, proxies=PROXIES, failure=failure, is_sticky=False)
    world.ask(*site.numbered(200)).run()
    assert (len(world.got), world.failed) == (200, {})
    assert last_answer(world) < 180


@pytest.mark.parametrize("status", [403, 503])
def test_a_site_that_a_proxy_denies_or_cannot_reach_is_waited_for_alone(status):
    down, up = Site("down.test", latency=0.1), Site("up.test", latency=0.1)

    class OneSiteDown(Pool):
        async def send(self, request):
            if down.host in request.url and 1 < self.clock.now() < 21:
                raise tunnel_error(status)
            return await super().send(request)

    world = OneSiteDown(down, up, proxies=PROXIES[:1], failure=lambda *_: None)
    world.ask(*(url for x in zip(down.numbered(200), up.numbered(200), strict=True) for url in x))
    world.run()
    assert (len(world.got), world.failed) == (400, {})
    assert up.served[-1].end < 4
    assert [text.split()[0] for text in world.logged("WARNING")] == [down.host]


@pytest.mark.parametrize("limiter", [lambda: InFlight(4, 0.2), lambda: TokenBucket(20)])
def test_a_proxys_limit_on_tunnels_is_its_own(limiter):
    sites, limiter = [Site(f"site{number}.test", latency=0.2) for number in range(4)], limiter()

    class Limited(Pool):
        async def send(self, request):
            response = await super().send(request)
            limiter.ended()
            return response

    def failure(proxy, now):
        return None if limiter.allows(now) else tunnel_error(429)

    world = Limited(*sites, proxies=PROXIES[:1], failure=failure)
    world.ask(*(url for x in zip(*(x.numbered(100) for x in sites), strict=True) for url in x))
    world.run()
    assert (len(world.got), world.failed) == (400, {})
    assert last_answer(world) < 1.5 * limiter.bound(400)
    assert all(text.startswith("via proxy0.test:8080 ") for text in world.logged("WARNING"))


def test_the_routes_of_a_file_that_keeps_failing_take_turns():
    """The first is down for a while, and the second for good."""
    site = Site("shop.test")

    def failure(proxy, now):
        return ConnectionRefusedError() if proxy == PROXIES[1] or now < 5 else None

    world = Pool(site, proxies=PROXIES, failure=failure)
    pages = zip(site.numbered(20), cycle(PROXIES[:2]))
    world.ask(*(Request(url, meta={"proxy": proxy}) for url, proxy in pages))
    world.run(stop_after=30)
    assert len(world.got) == 10
