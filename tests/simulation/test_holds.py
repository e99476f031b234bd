"""A hold or a delay is never cut short: not by another, by a bound on memory or by a new run."""

import shutil

import pytest
from scrapy import Request

from scrapy_robots_plus._stores.protocol import StoreError
from scrapy_robots_plus._waiting.job import Job

from ..support.crawls import STARTPROJECT
from ..support.limiters import FixedWindow
from . import promises
from .engine import Engine
from .sites import Site, Trouble
from .test_files import Scripted, ask_later, in_turn
from .world import DAY, World

PROXY = {"proxy": "http://proxy.test"}


@pytest.mark.parametrize("waits", [(100, 10), (10, 100)])
def test_the_longer_of_two_holds_stands(waits):
    site = Site("a.test", troubles=[Trouble(429, 0, 1, "/page", wait, times=1) for wait in waits])
    other = Site("b.test", troubles=[Trouble(429, paths="/page", retry_after=1, times=1)])
    world = World(site, other, ROBOTS_PLUS_BACKOFF=False).ask(*site.numbered(2))
    world.store_is_down = lambda: True  # or it would bring the longer one back
    ask_later(world, (20, other.url("/page")), (30, site.url("/late"))).run()
    assert len(world.got) == 4
    promises.holds_hold(world)


def test_a_hold_on_a_part_outlives_the_run_and_spares_the_rest(tmp_path):
    refusal = Trouble(429, paths="/api", retry_after=1)
    site = Site("a.test", limiter=FixedWindow(0.01, 100), refusal=refusal, states_limit=True)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(2, "/api"))
    world.run(stop_after=5)
    world.ask(site.url("/page")).run()
    assert [hit.path for hit in site.page_hits] == ["/api/0", "/api/1", "/page", "/api/1"]
    assert site.served[1].start < 10 < 100 < site.served[2].start


def test_a_hold_on_a_route_outlives_the_run_and_keeps_new_files_back(tmp_path):
    site = Site("a.test", limiter=FixedWindow(0.01, 100), marks={"Proxy-Status": "p; error=x"})
    site.refusal, other = Trouble(429, retry_after=1), Site("b.test")
    world = World(site, other, jobdir=tmp_path)
    world.ask(*(Request(url, meta=PROXY) for url in site.numbered(2))).run(stop_after=5)
    world.ask(Request(other.url("/"), meta=PROXY)).run()
    assert (len(world.got), other.hits[0].start > 100) == (3, True)


def test_a_job_keeps_a_hold_that_the_store_cannot_take(tmp_path):
    site = Site("a.test", troubles=[Trouble(429, 1, paths="/page", retry_after=100, times=1)])
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_STORE="redis://store.test")
    world.store_is_down = lambda: True
    world.ask(*site.numbered(400)).run(stop_after=5)
    world.run()
    assert len(world.got) == 400
    promises.holds_hold(world)


def test_a_host_with_no_delay_needs_no_store_to_wait_out_a_hold():
    site = Site("a.test", troubles=[Trouble(429, paths="/page", retry_after=100, times=1)])
    world = World(site, fleet=True, ROBOTS_PLUS_PATIENCE=10).ask(*site.numbered(20))
    world.store_is_down = lambda: True
    assert (world.run(stop_after=200).reason, len(world.got)) == ("finished", 20)


def test_a_job_that_cannot_store_its_clocks_still_keeps_to_them(monkeypatch, tmp_path):
    def fail(*args):
        raise StoreError("out of space")

    for name in ("acquire", "release", "hold"):
        monkeypatch.setattr(Job, name, fail)
    site = Site("a.test", 1, troubles=[Trouble(429, paths="/page", retry_after=9, times=1)])
    world = World(site, jobdir=tmp_path, RETRY_ENABLED=False).ask(*site.numbered(3))
    world.run()
    assert set(world.failed) <= {429}
    promises.all_hold(world)


def test_a_delay_outlives_a_process_that_is_killed_during_a_download(tmp_path):
    site = Site("a.test", delay=100, latency=2)
    world = World(site, jobdir=tmp_path / "job").ask(site.url("/first"))
    world.clock.call_later(3, shutil.copytree, tmp_path / "job", tmp_path / "as it was left")
    world.run()
    after = World(site, jobdir=tmp_path / "as it was left").ask(site.url("/second"))
    after.wait(5)
    after.run()
    assert site.served[1].start - site.served[0].start >= 100


@pytest.mark.parametrize(
    ("options", "policy"),
    [
        ({"limiter": FixedWindow(0.01, 100), "states_limit": True}, {}),
        ({}, {"a.test/page": {"delay": 100}}),
    ],
    ids=["a quota", "the delay of a path"],
)
def test_a_limit_outlasts_the_limit_on_origins(options, policy):
    site = Site("a.test", **options)
    others = [Site(f"{n}.test", troubles=[Trouble(429, paths="/page", times=1)]) for n in range(6)]
    world = World(site, *others, ROBOTS_PLUS_MAX_ORIGINS=2, ROBOTS_PLUS_HOSTS=policy)
    pages = (each.url("/page/1") for each in [*others, site])
    ask_later(world.ask(site.url("/page/0")), *zip(range(10, 80, 10), pages, strict=True)).run()
    assert site.page_hits[1].start >= 100


class ChangesAgent(Engine):
    async def _through_slot(self, request):
        if "/page/2" in request.url:
            request.headers["User-Agent"] = "slowbot"
        return await super()._through_slot(request)


def test_a_turn_does_not_count_once_the_delay_has_grown():
    rules = "User-agent: *\nCrawl-delay: 1\n\nUser-agent: slowbot\nCrawl-delay: 30"
    site = Scripted("a.test", in_turn({"body": rules}))
    World(site).ask(*site.numbered(3)).run(engine=ChangesAgent)
    assert site.rests == pytest.approx([1, 30], abs=0.1)


def test_a_page_from_before_a_delay_does_not_end_the_turn_of_another():
    rules = "User-agent: slowbot\nCrawl-delay: 1"
    site = Scripted("a.test", in_turn({"body": rules}), latency=10)
    world = World(site).ask(site.url("/page/1"))
    ask_later(world, (15, site.url("/page/2")), (16, site.url("/page/3"))).run(engine=ChangesAgent)
    assert site.rests[-1] >= 1


class Dawdles(Engine):
    """Has a later middleware that takes its time over a licence and over a refusal."""

    async def _through_slot(self, request):
        await self.clock.sleep(5 * request.url.endswith("/rsl"))
        response = await super()._through_slot(request)
        await self.clock.sleep(5 * (response.status == 429))
        return response


def test_a_hold_begins_at_the_network_and_stops_a_licence_on_its_way():
    site = Scripted("a.test", in_turn({"body": "License: http://keeper.test/rsl"}))
    keeper = Site("keeper.test", troubles=[Trouble(429, paths="/page", retry_after=30, times=1)])
    world = World(site, keeper, ROBOTS_PLUS_USAGE=["ai-train"]).ask(site.url("/"))
    ask_later(world, (2, keeper.url("/page"))).run(engine=Dawdles, ROBOTS_PLUS_BACKOFF=False)
    assert len(world.got) == 2
    promises.holds_hold(world)


def test_after_a_reset_one_request_reads_the_new_count():
    site = Site("a.test", limiter=FixedWindow(0.03, 100), states_limit=True)
    world = World(site).ask(*site.numbered(3))
    ask_later(world, *((10, url) for url in site.numbered(9, "/page/later"))).run()
    assert (len(world.got), site.refusals) == (12, 0)


@pytest.mark.parametrize("path", ["/robots.txt", "/page"])
def test_with_no_pacing_a_long_retry_after_costs_no_other_origin_a_page(path):
    site = Site("a.test", troubles=[Trouble(429, paths=path, retry_after=86400, times=1)])
    world = World(site, ROBOTS_PLUS_PACING=False).ask(site.url("/page"))
    ask_later(world, (5, "https://a.test/other")).run()
    assert "https://a.test/other" in world.got


def test_a_hold_of_an_earlier_run_does_not_count_once_the_host_is_not_obeyed(tmp_path):
    site = Site("a.test", troubles=[Trouble(429, paths="/page", retry_after=86400, times=1)])
    world = World(site, jobdir=tmp_path).ask(site.url("/page"))
    world.run()
    world.run(ROBOTS_PLUS_HOSTS={"a.test": {"obey": False}})
    assert world.got == [site.url("/page")]


def test_a_visit_time_beyond_the_limit_on_delays_is_not_waited_for(tmp_path):
    site = Site("a.test", rules="Visit-time: 0100-0200")
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_MAX_DELAY=60).ask(*site.numbered(2))
    assert world.run(ROBOTS_PLUS_VISIT_TIME=True).closed_at < 60
    assert (site.page_hits, len(world.stored)) == ([], 2)


def test_a_block_is_not_waited_for_longer_than_the_patience():
    site = Site("a.test", troubles=[Trouble(403, 1)])
    world = World(site, ROBOTS_PLUS_PATIENCE=10).ask(*site.numbered(300))
    assert world.run().closed_at < 60


def test_a_retry_after_on_robots_txt_holds_the_other_origins_of_its_host():
    site = Site("a.test", troubles=[Trouble(503, retry_after=100, times=1)])
    world = World(site).ask(site.url("/page"))
    ask_later(world, (5, "https://a.test/other")).run()
    assert len(world.got) == 2
    promises.holds_hold(world)


def test_a_hold_that_a_file_waits_out_uses_up_no_patience():
    hold = Trouble(429, paths="/page", retry_after=300, times=1)
    site = Site("a.test", troubles=[hold, Trouble(503, 300, times=1, paths="/robots.txt")])
    world = World(site, ROBOTS_PLUS_PATIENCE=10).ask(site.url("/page"))
    ask_later(world, (5, "https://a.test/other")).run()
    assert len(world.got) == 2
    assert [text for text in world.logged("WARNING") if "asks for a wait" in text] == []


def test_the_retry_after_of_a_refusal_that_only_the_user_knows_is_kept():
    site = Site("a.test", troubles=[Trouble(200, paths="/page/0", retry_after=100, times=1)])
    world = World(site, ROBOTS_PLUS_IS_REFUSAL=lambda response: "Retry-After" in response.headers)
    ask_later(world.ask(site.url("/page/0")), (5, site.url("/page/1"))).run()
    assert len(world.got) == 2
    promises.holds_hold(world)


def test_a_hold_just_beyond_the_limit_is_not_waited_for_beside_a_delay():
    site = Site("a.test", 50, troubles=[Trouble(429, paths="/page", retry_after=120, times=1)])
    world = World(site, ROBOTS_PLUS_MAX_HOLD=100).ask(*site.numbered(2))
    world.run()
    assert world.failed == {"delay": 2}


def test_without_enforcing_a_delay_beyond_the_limit_holds_and_drops_nothing():
    site = Site("a.test", delay=3600)
    world = World(site, ROBOTS_PLUS_ENFORCE=False).ask(*site.numbered(3))
    world.run()
    assert len(world.got) == 3
    promises.delays_hold(world)


def test_a_first_page_that_always_asks_for_a_long_wait_holds_the_others_only_twice():
    site = Site("a.test", troubles=[Trouble(503, paths="/page/0", retry_after=1000)])
    World(site, **STARTPROJECT).ask(*site.numbered(10)).run()
    assert (len(site.served), site.served[-1].start < 2100) == (9, True)


@pytest.mark.parametrize("broken", [[20], [20, 21]])
def test_a_kept_page_that_asks_for_hours_goes_after_the_next_nights_pages(tmp_path, broken):
    paths = {f"/page/{number}" for number in broken}
    site = Site("a.test", troubles=[Trouble(503, retry_after=10_800, only=paths.__contains__)])
    world = World(site, jobdir=tmp_path).ask(*site.numbered(50))
    world.run()
    for night in range(4):
        world.wait(DAY)
        links = {site.url(f"/{night}/{n}"): [site.url(f"/{night}/{n + 1}")] for n in range(200)}
        world.follow = lambda request, outcome, links=links: links.get(request.url, [])
        world.ask(site.url(f"/{night}/0")).run()
        assert sorted(world.stored) == [site.url(f"/page/{number}") for number in broken]
    promises.all_hold(world)


def test_a_page_that_goes_last_does_not_wait_for_a_crawl_that_never_ends(tmp_path):
    site = Site("a.test", 1, troubles=[Trouble(429, paths="/first", retry_after=100, times=1)])
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_MAX_HOLD=10)
    world.ask(Request(site.url("/first"), priority=10), *site.numbered(400)).run()
    world.wait(1000)
    world.run()
    [first] = [hit.start for hit in site.served if hit.path == "/first"]
    assert first - site.served[0].start == pytest.approx(200, abs=3)
