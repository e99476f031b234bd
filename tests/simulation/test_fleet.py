"""A paced host in a fleet: what it costs the store, and who may ask it when something fails."""

import random

import pytest
from scrapy import Request

from ..support.limiters import FixedWindow, TokenBucket
from . import promises
from .sites import REFUSED, Site, Trouble
from .storage import SharedStore
from .world import World


@pytest.mark.parametrize("delay", [2, 10])
def test_workers_that_stand_by_seldom_ask_for_a_turn(monkeypatch, delay):
    asked, acquire = [], SharedStore.acquire
    monkeypatch.setattr(SharedStore, "acquire", lambda *args: asked.append(1) or acquire(*args))
    site = Site("paced.test", delay=delay)
    world = World(site, fleet=True).ask(*site.numbered(PAGES := 40))
    world.run(workers=10)
    assert len(asked) / PAGES < 2
    assert site.served[-1].end < 1.05 * PAGES * (delay + site.latency)
    promises.delays_hold(world)


def test_nor_do_they_ask_often_while_the_queue_grows(monkeypatch):
    asked, acquire = [], SharedStore.acquire
    monkeypatch.setattr(SharedStore, "acquire", lambda *args: asked.append(1) or acquire(*args))
    site = Site("paced.test", delay=2)
    world = World(site, fleet=True).ask(*site.numbered(30))
    world.follow = lambda request, outcome: [f"{request.url}/{number}" for number in range(2)]
    world.run(workers=10, stop_after=300)
    assert len(asked) / len(site.served) < 1.8


@pytest.mark.parametrize("delay", [0.5, 5])
def test_they_take_over_from_a_worker_that_stops(delay):
    site = Site("paced.test", delay=delay)
    world = World(site, fleet=True).ask(*site.numbered(80))

    def stop_the_busiest():
        max(world.runs, key=lambda run: run._slots[site.host].last_seen).stop()

    world.clock.call_later(30 * delay, stop_the_busiest)
    world.run(workers=3)
    assert len(world.got) == 80
    assert sorted(run.reason for run in world.runs) == ["finished", "finished", "shutdown"]
    assert delay <= min(site.rests) <= max(site.rests) < 40


def test_a_request_whose_lease_has_expired_is_not_sent():
    site, slow = Site("paced.test", delay=1), Site("slow.test", latency=10)
    world = World(site, slow, fleet=True, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    slot = {"download_slot": "shared"}
    # The page gets its turn at 12 s, and is then stuck behind a download until 20 s.
    world.ask(Request(slow.url("/"), meta=slot))
    world.clock.call_later(12, lambda: world.runs[0].crawl(Request(site.url("/"), meta=slot)))
    world.store_is_down = lambda: 13 < world.clock.now() < 40
    world.run()
    [page] = site.served
    assert page.start > 40  # until then, another worker may have had the host


def test_a_store_that_comes_back_is_trusted_after_a_lease_and_a_delay():
    site = Site("paced.test", delay=10)
    world = World(site, fleet=True).ask(*site.numbered(2))
    world.store_is_down = lambda: 8 < world.clock.now() < 12
    world.run()
    assert site.served[1].start == pytest.approx(12 + 5 + 10 + 0.5, abs=0.6)


@pytest.mark.parametrize("latency", [0.02, 0.05, 0.3])
def test_a_direct_download_gets_a_turn_from_the_worker_that_keeps_the_lease(latency):
    site = Site("shop.test", delay=1, latency=latency)
    world = World(site, fleet=True).ask(*site.numbered(100))

    def download():
        idle = min(world.runs, key=lambda run: run._slots[site.host].last_seen)
        idle._spawn(idle._direct(Request(site.url("/media"))))

    world.clock.call_later(7, download)
    world.run(workers=2)
    assert next(hit.start for hit in site.hits if hit.path == "/media") < 7 + 25


@pytest.mark.parametrize("wakes_at", [0.8, 0.9, 1.0, 1.1])
def test_a_worker_that_has_not_heard_of_a_limit_does_not_lower_it(wakes_at):
    site = Site("shop.test", latency=0.02, limiter=TokenBucket(10, 1))
    world = World(site, fleet=True).ask(site.url("/"))
    world.follow = lambda request, result: site.numbered(300) * (request.url == site.url("/"))
    world.stays_until = 10
    world.clock.call_later(wakes_at, lambda: [run.wake() for run in world.runs])
    world.run(workers=3)
    assert site.served[-1].end < 1.4 * 30


@pytest.mark.parametrize("start", [10, 10.3, 10.6])
@pytest.mark.parametrize("rate", [0, 2], ids=["free", "limited"])
def test_a_worker_that_has_been_idle_keeps_anothers_hold(rate, start):
    hold = Trouble(429, start, retry_after=3, times=1)
    site = Site("shop.test", troubles=[hold], limiter=TokenBucket(rate) if rate else None)
    world = World(site, fleet=True)
    world.stays_until = 30
    for number, url in enumerate(site.numbered(80)):
        request, worker = Request(url), number % 3
        world.clock.call_later(
            1 + 0.31 * number, lambda n, r: world.runs[n].crawl(r), worker, request
        )
    world.run(workers=3)
    assert (len(world.got), hold.times) == (80, 0)
    promises.holds_hold(world, in_fleet=True)


@pytest.mark.parametrize("limiter", [TokenBucket(1), FixedWindow(1, 10)], ids=["bucket", "window"])
def test_workers_that_overrun_a_stated_quota_get_a_rate(limiter):
    site = Site("shop.test", limiter=limiter, states_limit=True)
    world = World(site, fleet=True).ask(*site.numbered(300))
    assert world.run(workers=3).closed_at < 1.2 * 300
    assert (len(world.got), site.refusals < 75) == (300, True)


def test_requests_that_waited_for_a_turn_are_kept_when_the_file_is_gone():
    site = Site("shop.test", delay=5)
    world = World(site, fleet=True).ask(*site.numbered(20))
    world.run(workers=2, stop_after=12)
    world.wait(40 * 86400)  # so that no stored file serves
    site.troubles = [Trouble(503)]
    assert world.run(workers=2, stop_after=2000).reason != "shutdown"
    assert len(world.got) + len(world.stored) == 20


@pytest.mark.parametrize("seed", [45, 48, 84, 96, 123, 129, 135])
def test_media_that_waits_in_the_only_download_slot_cannot_hang_a_worker(seed):
    dice = random.Random(seed)
    limiters = TokenBucket(2, 5), TokenBucket(6, 1), FixedWindow(1, 5), FixedWindow(3, 20)
    site = Site(
        "shop.test", limiter=dice.choice(limiters), refusal=Trouble(dice.choice([429, 503]))
    )
    site.latency = dice.choice([0.05, 0.3])
    outage = Trouble(dice.choice([502, REFUSED]), dice.uniform(3, 20), dice.choice([5, 20]))
    site.troubles = [outage] * dice.choice([0, 1])
    world = World(site, fleet=True, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    for number, url in enumerate(site.numbered(40, dice.choice(["", "/page"]))):
        world.ask(Request(url, meta={"media": [site.url(f"/media/{number}")]}))
    world.run(workers=3, stop_after=1500)
    assert ({run.reason for run in world.runs}, len(world.got)) == ({"finished"}, 80)


@pytest.mark.parametrize("seed", range(6))
def test_media_does_not_leave_every_worker_standing_by(seed):
    paced, other = Site("paced.test", delay=0.2), Site("other.test", latency=0.3 + seed / 10)
    world = World(paced, other, fleet=True, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    for page, media in zip(other.numbered(40), paced.numbered(40, "/media"), strict=True):
        world.ask(Request(page, meta={"media": [media]}))
    world.ask(*paced.numbered(100)).run(workers=3)
    assert (len(world.got), max(paced.rests) < 2) == (180, True)
    promises.delays_hold(world)
