"""A folder that has served nothing may be broken, or be kept shut by a limit."""

import pytest

from ..support.limiters import Banning, FixedWindow, SlidingWindow, TokenBucket
from .sites import REFUSED, Site, Trouble
from .world import World

LIMITERS = {
    "bucket": lambda: TokenBucket(0.3),
    "window that counts refusals": lambda: SlidingWindow(0.5, 10, counts_refusals=True),
    "ban that renews": lambda: Banning(FixedWindow(2), 10, renews=True),
}


def crawl(site, workers=1):
    urls = [site.url(f"/{part}/{n}") for n in range(30) for part in ("page", "api")]
    world = World(site, fleet=workers > 1, CONCURRENT_REQUESTS_PER_DOMAIN=8).ask(*urls)
    world.run(workers=workers)
    return world


def broken_below(count, paths, status=500):
    def is_broken(path):
        return int(path.rpartition("/")[2]) < count

    return Trouble(status, paths=paths, only=is_broken, is_behind_limiter=True)


def shop(limiter, status, *troubles):
    refusal = Trouble(status, paths="/api")
    return Site("shop.test", latency=0.1, troubles=[*troubles], limiter=limiter(), refusal=refusal)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("status", [429, 503, REFUSED])
@pytest.mark.parametrize("limiter", LIMITERS.values(), ids=LIMITERS)
def test_broken_first_pages_do_not_hide_its_limit(limiter, status, workers):
    site = shop(limiter, status, broken_below(8, "/api"))
    assert len(set(crawl(site, workers).got)) == 52
    assert max(hit.end for hit in site.served if hit.path.startswith("/page")) < 5


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("limiter", LIMITERS.values(), ids=LIMITERS)
def test_a_first_page_that_fails_with_its_limits_status_does_not_hide_it(limiter, status, workers):
    site = shop(limiter, status, broken_below(1, "/api", status))
    assert len(set(crawl(site, workers).got)) == 59


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_dead_one_whose_first_answer_differs_costs_one_rest(status, workers):
    troubles = [Trouble(502, paths="/api", times=1), Trouble(status, paths="/api")]
    site = Site("shop.test", latency=0.1, troubles=troubles)
    world = crawl(site, workers)
    assert world.failed == {status: 30}
    assert site.page_hits[-1].end < 16


def test_a_broken_page_is_no_loss_while_another_part_is_shut():
    troubles = [Trouble(503, 1, 100, paths="/api"), broken_below(20, "/page")]
    site = Site("shop.test", latency=0.1, troubles=troubles)
    world = World(site, ROBOTS_PLUS_HOSTS={"shop.test/api": {"delay": 0.2}})
    world.ask(*site.numbered(30, "/api"), site.url("/page/30"))
    world.clock.call_later(30, world.ask, *site.numbered(20))
    run = world.run()
    assert world.failed == {500: 20}
    assert run.reason == "finished"
