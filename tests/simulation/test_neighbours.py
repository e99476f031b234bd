"""Hosts of one domain that come late, or are down, while a neighbour keeps to its limit."""

import pytest

from scrapy_robots_plus._pacing.controller import Controller
from scrapy_robots_plus._pacing.findings import Phase

from ..support.crawls import STARTPROJECT
from ..support.limiters import Banning, FixedWindow, TokenBucket
from .sites import REFUSED, Site, Trouble
from .test_files import ask_later
from .test_scopes import in_turn, platform
from .world import World


@pytest.mark.parametrize(("answer", "workers"), [(502, 1), (502, 3), (REFUSED, 3), (429, 1)])
def test_a_host_that_is_down_leaves_its_group_until_it_is_back(answer, workers):
    down, *others = platform(3, limiter=TokenBucket(8, burst=1), latency=0.1)
    down.troubles = [Trouble(answer, 20, 60)]
    world = World(down, *others, fleet=workers > 1, CONCURRENT_REQUESTS_PER_DOMAIN=8)
    world.ask(*in_turn(*(site.numbered(280) for site in (down, *others)))).run(workers=workers)
    assert len(world.got) == 840
    assert sum(20 < hit.start < 80 for hit in down.hits) < 80
    assert sum(30 < hit.start < 80 for site in others for hit in site.served) > 0.75 * 8 * 50
    assert sum(hit.is_limited and hit.start > 80 for hit in down.hits) < 20


@pytest.mark.parametrize("limits_files", [False, True])
@pytest.mark.parametrize(("busy", "pages"), [(1, 1), (1, 30), (2, 1)])
def test_a_late_host_gets_its_share_of_a_limit_that_is_kept_full(busy, pages, limits_files):
    limiter = TokenBucket(2, burst=1)
    files = Trouble(503, paths="/robots.txt", only=lambda _: not limiter.allows(world.clock.now()))
    limited = {"limiter": limiter, "refusal": Trouble(503), "troubles": [files] * limits_files}
    late, *others = platform(1 + busy, latency=0.1, **limited)
    world = World(late, *others).ask(*in_turn(*(site.numbered(400 // busy) for site in others)))
    ask_later(world, *((100, url) for url in late.numbered(pages)))
    assert world.run().closed_at < 1.2 * (400 + pages) / 2
    assert len(world.got) == 400 + pages
    assert late.served[-1].end < 110 + 2 * pages


@pytest.mark.parametrize("count", [1, 3])
def test_late_hosts_that_are_down_with_the_limits_status_cost_no_page(count):
    limited = Site("www.shops.test", limiter=TokenBucket(1, burst=5))
    dead = platform(count, troubles=[Trouble(429, seconds=250, paths="/page")])
    world = World(limited, *dead).ask(*limited.numbered(300))
    for site in dead:
        ask_later(world, *((50, url) for url in site.numbered(20)))
    world.run()
    assert len(world.got) == 300 + 20 * count
    assert limited.served[-1].end < 1.3 * 300


@pytest.mark.parametrize("paths", ["/page", "/"])
@pytest.mark.parametrize(
    "trouble", [{"answer": REFUSED}, {"answer": 503, "retry_after": 86400, "times": 1}]
)
def test_a_host_that_borrows_turns_does_not_wait_with_its_lender(trouble, paths):
    limited = {"limiter": TokenBucket(2, burst=1), "refusal": Trouble(503)}
    busy = Site("www.shops.test", troubles=[Trouble(start=105, **trouble)], **limited)
    late = Site("blog.shops.test", troubles=[Trouble(503, 100, 30, paths)])
    world = World(busy, late).ask(*busy.numbered(400))
    ask_later(world, *((100, url) for url in late.numbered(30)))
    world.run()
    assert (len(late.served), late.served[-1].end < 170) == (30, True)


@pytest.mark.parametrize(("served_at", "phase"), [(90, Phase.DOWN), (110, Phase.OPEN)])
def test_a_host_that_is_being_served_opens_the_dead_group_that_it_joins(served_at, phase):
    group = Controller(phase=Phase.DOWN, stopped_at=100)
    group.take_over(120, {}, served_at)
    assert group.phase is phase


@pytest.mark.parametrize(
    ("limiter", "seconds"),
    [(lambda: Banning(TokenBucket(4, 10), 2), 40), (lambda: Banning(FixedWindow(4), 10), 120)],
    ids=["short ban", "long ban"],
)
def test_a_group_that_one_worker_has_found_paces_the_others_too(limiter, seconds):
    sites = platform(8, limiter=limiter(), latency=0.1, refusal=Trouble(429, retry_after=5))
    world = World(*sites, fleet=True, CONCURRENT_REQUESTS=16)
    world.ask(*in_turn(*(site.numbered(15) for site in sites))).run(workers=3)
    assert len(world.got) == 120
    assert max(site.served[-1].end for site in sites) < seconds


def test_an_outage_that_hosts_have_shared_leaves_no_rate_in_the_store():
    sites = platform(3, troubles=[Trouble(429, 1, 10)], latency=0.1)
    world = World(*sites, fleet=True, **STARTPROJECT)
    world.ask(*in_turn(*(site.numbered(6) for site in sites))).run(workers=3)
    assert len(world.got) == 18
    assert not any(world.store.updates().rates.values())
