"""Hosts that refuse a third of the requests or more at any speed, as with a dead backend."""

import random
from collections import Counter
from itertools import count

import pytest
from scrapy import Request

from scrapy_robots_plus._pacing.controller import Controller

from ..support.limiters import TokenBucket
from .engine import Engine
from .generator import crawl, plan_of
from .sites import Site, Trouble
from .test_causes import chain
from .world import World

FAILS = "fails many requests at any speed (ServerError: HTTP 502)"


def by_chance(seed, share, **more):
    dice = random.Random(seed)
    return Trouble(502, only=lambda _: dice.random() < share, is_behind_limiter=True, **more)


@pytest.mark.parametrize("workers", [1, 3])
def test_one_of_two_backends_is_dead(workers):
    turns = count()
    dead = Trouble(502, paths="/page", only=lambda _: not next(turns) % 2)
    site = Site("shop.test", latency=0.3, troubles=[dead])
    world = World(site, fleet=workers > 1).ask(*site.numbered(300))
    assert world.run(workers=workers, stop_after=600).closed_at < 60
    assert len(world.got) == 300


def test_two_of_three_backends_are_dead_and_each_page_is_served_at_its_third_try():
    turns = count()
    site = Site("shop.test", troubles=[Trouble(502, paths="/page", only=lambda _: next(turns) % 3)])
    world = chain(World(site), site.numbered(100))
    assert world.run(stop_after=600).closed_at < 120
    assert len(world.got) == 100


def test_a_parts_new_limit_starts_with_its_hosts_heavy_noise():
    host, part = Controller(), Controller()
    host.search.noise.tolerate("502", 0.5)
    part.learn_from(host)
    assert part.search.noise.kind("502").heavy_noise == 0.5


@pytest.mark.parametrize("start", [0, 2])
@pytest.mark.parametrize("seed", range(4))
def test_half_of_the_requests_fail_by_chance(seed, start):
    site = Site("shop.test", troubles=[by_chance(seed, 0.5, start=start)])
    world = World(site).ask(*site.numbered(600))
    assert world.run(stop_after=600).closed_at < 90
    assert len(world.got) >= 599
    assert sum(FAILS in line for line in world.logged("WARNING")) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_behind_the_noise_is_kept(seed):
    site = Site("shop.test", limiter=TokenBucket(5), troubles=[by_chance(seed, 0.5)])
    world = World(site).ask(*site.numbered(300))
    assert world.run(stop_after=900).closed_at < 2 * 600 / 5
    assert len(world.got) == 300
    assert sum(hit.is_limited for hit in site.hits) < 0.2 * 600


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_does_not_pass_for_the_noise_once_that_has_ended(seed):
    site = Site("shop.test", limiter=TokenBucket(100, 5), refusal=Trouble(502))
    site.troubles = [by_chance(seed, 0.5, times=200)]
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=8).ask(*site.numbered(2000))
    world.run(stop_after=600)
    assert FAILS in str(world.log)
    assert len(world.got) == 2000
    assert sum(hit.is_limited for hit in site.hits[-1000:]) < 50


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_alone_is_not_taken_for_noise(seed):
    site = Site("shop.test", limiter=TokenBucket(0.5 * 4**seed, 1), refusal=Trouble(502))
    world = World(site).ask(*site.numbered(200))
    world.run()
    assert FAILS not in str(world.log)


@pytest.mark.parametrize("seed", [170120, 170226, 170262])
def test_broken_posts_among_chance_refusals_do_not_drive_the_rate_down(seed):
    outcome = crawl(plan_of(seed, is_limited=False)._replace(method="POST", pages=200))
    assert outcome.got >= outcome.plain_got
    assert outcome.seconds < 900


@pytest.mark.parametrize("seed", range(3))
def test_broken_posts_are_not_sent_again_and_again_as_probes(seed):
    broken = {f"/page/{n}" for n in random.Random(seed).sample(range(200), 100)}
    site = Site(
        "shop.test", troubles=[Trouble(502, only=broken.__contains__), by_chance(seed, 0.1)]
    )
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1, DOWNLOAD_DELAY=1)
    world.ask(*(Request(url, method="POST") for url in site.numbered(200))).run(stop_after=4000)
    assert len(world.got) >= 99
    assert max(Counter(hit.path for hit in site.page_hits).values()) < 20


@pytest.mark.parametrize("seed", [67, 81, 83])
def test_a_strict_limit_on_one_part_does_not_pass_for_a_dead_backend(seed):
    """Each page's callback downloads from the API, which leaves the other pages no turn."""
    dice = random.Random(seed)
    site = Site("shop.test", latency=0.04, limiter=TokenBucket(3, burst=1))
    site.refusal, site.jitter = Trouble(429, paths="/api"), lambda: dice.uniform(0.3, 2)

    class WithSlowCallbacks(Engine):
        async def _direct(self, request):
            await self.clock.sleep(dice.uniform(0, 0.08))
            await super()._direct(request)

    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    world.stays_until = 120
    pages = zip(site.numbered(100), site.numbered(100, "/api"), strict=True)
    world.ask(*(Request(url, meta={"media": [api]}) for url, api in pages))
    world.run(engine=WithSlowCallbacks)
    assert (len(world.got), world.logged("WARNING")) == (200, [])
    assert site.refusals < 70
