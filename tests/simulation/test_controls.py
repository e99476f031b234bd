"""A page that is asked for again to test its host gives nothing away, and obeys robots.txt."""

from functools import partial
from itertools import count
from unittest.mock import patch

import pytest
from scrapy import Request

from scrapy_robots_plus._pacing.controls import Control
from scrapy_robots_plus._pacing.strikes import Strikes

from .engine import Engine
from .sites import Site, Trouble
from .storage import SharedStore
from .test_files import OPEN, Scripted, ask_later, in_turn
from .world import World


def test_a_post_is_not_repeated_as_a_get():
    site = Site("shop.test", troubles=[Trouble(500, paths="/page")])
    World(site).ask(Request(site.url("/item"), method="POST"), *site.numbered(30)).run()
    assert [hit.path for hit in site.hits].count("/item") == 1


@pytest.mark.parametrize(("scheme", "key"), [("https", b"secret"), ("http", None)])
def test_the_headers_of_a_refused_page_stay_on_its_origin(scheme, key):
    def reply(request):
        if request.url.endswith("/item"):
            keys.append(request.headers.get("X-Key"))

    site, keys = Scripted("shop.test", reply, troubles=[Trouble(500, paths="/page")]), []
    refused = [
        Request(f"https://shop.test/page/{n}", headers={"X-Key": "secret"}) for n in range(9)
    ]
    World(site).ask(f"{scheme}://shop.test/item", *refused).run()
    assert set(keys[1:]) == {key}


@pytest.mark.parametrize(
    ("url", "is_stored"),
    [
        ("http://shop.test/item/secret-{}", True),
        ("http://shop.test/item/{}?key=secret", False),
        ("http://me:secret@shop.test/item/{}", False),
    ],
)
def test_a_url_that_may_hold_a_secret_is_not_for_other_workers(monkeypatch, url, is_stored):
    written, swap = [], SharedStore.swap
    monkeypatch.setattr(SharedStore, "swap", lambda *args: written.append(args) or swap(*args))
    site = Site("shop.test", troubles=[Trouble(503, start=0.3, seconds=5)])
    World(site, fleet=True).ask(*map(url.format, range(200))).run(workers=2)
    assert ("secret" in str(written)) == is_stored


def test_a_control_that_is_forbidden_by_now_does_not_keep_its_host_closed():
    rules = in_turn(OPEN, {"body": "User-agent: *\nDisallow: /item"})
    site = Scripted("shop.test", rules, troubles=[Trouble(503, 10, 60, "/page")])
    world = World(site, ROBOTS_PLUS_TTL=5).ask(site.url("/item"))
    ask_later(world, *((20, url) for url in site.numbered(20))).run(stop_after=200)
    assert len(world.got) == 21
    assert not [hit for hit in site.hits if hit.path == "/item" and hit.start > 21]


def test_the_last_post_of_a_chain_is_not_sent_over_and_over():
    site = Site("api.test", troubles=[Trouble(500, paths="/page/10")])
    world, urls = World(site), site.numbered(11)
    world.request = partial(Request, method="POST")
    world.follow = lambda request, outcome: urls[urls.index(request.url) + 1 :][:1]
    world.ask(urls[0]).run()
    assert (len(world.got), site.refusals < 15) == (10, True)


@pytest.mark.parametrize("kept_in", ["jobdir", "fleet"])
@pytest.mark.parametrize("status", [500, 503])
def test_a_run_that_has_only_broken_pages_left_has_a_control(tmp_path, kept_in, status):
    site = Site("shop.test", troubles=[Trouble(status, only=lambda path: path.endswith("9"))])
    storage = {"jobdir": tmp_path} if kept_in == "jobdir" else {"fleet": True}
    world = World(site, **storage).ask(*site.numbered(60))
    world.run(stop_after=1)
    assert (len(world.got), world.failed) == (54, {})
    world.wait(1000)
    began = world.clock.now()
    crawl = world.run()
    assert (crawl.reason, world.failed) == ("finished", {status: 6})
    assert crawl.closed_at - began < 15


def test_a_request_that_is_moved_to_a_mirror_brings_no_control_with_it():
    site = Site("shop.test")
    mirror = Site("mirror.test", troubles=[Trouble(503, seconds=60, paths="/page")])
    requests = [Request(url) for url in mirror.numbered(9)]
    for request in requests:
        Strikes(control=Control.from_shared(site.url("/item"), "0")).add(request, (0, "503"), 0, 0)
    world = World(site, mirror).ask(*requests)
    world.run()
    assert (len(world.got), site.hits) == (9, [])


@pytest.mark.parametrize("kept_in", ["jobdir", "fleet"])
def test_an_outage_of_an_earlier_run_does_not_count_against_a_page(tmp_path, kept_in):
    once_more = Trouble(503, start=1000, paths="/page/0", times=2)
    site = Site("shop.test", troubles=[Trouble(503, seconds=500, paths="/page"), once_more])
    storage = {"jobdir": tmp_path} if kept_in == "jobdir" else {"fleet": True}
    world = World(site, **storage).ask(site.url("/page/0"))
    world.run(stop_after=60)
    assert site.refusals > 3
    world.wait(1000)
    world.ask(*(site.url(f"/item/{number}") for number in range(100))).run()
    assert (len(world.got), world.failed) == (101, {})


def test_a_broken_page_is_not_hammered_after_a_reboot_has_set_the_clock_back(tmp_path):
    site = Site("shop.test", troubles=[Trouble(500, paths="/broken")])
    world = World(site, jobdir=tmp_path)
    world.wait(10_000)
    world.ask(site.url("/broken"), *site.numbered(30)).run(stop_after=1)
    world.wait(1000)
    world.clock.now = lambda: world.clock.time - 11_000
    world.ask(*(site.url(f"/item/{number}") for number in range(30))).run()
    assert (len(world.got), world.failed, site.refusals < 10) == (60, {500: 1}, True)


def test_workers_whose_clocks_disagree_have_one_count_of_tries():
    def refusals(skew):
        def engine(world, settings):
            with patch.object(world.clock, "wall", return_value=world.clock.wall() + next(skews)):
                return Engine(world, settings)

        skews = count(0, skew)
        site = Site("shop.test", troubles=[Trouble(500, only=lambda path: path.endswith("9"))])
        World(site, fleet=True).ask(*site.numbered(300)).run(workers=5, engine=engine)
        return site.refusals

    assert refusals(3600) < 1.05 * refusals(0)
