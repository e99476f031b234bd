"""A request that ends up elsewhere than it was admitted for is checked and paced there."""

import pytest
from scrapy import Request

from . import promises
from .engine import Engine
from .sites import Site, Trouble
from .test_files import Scripted, ask_later, in_turn
from .world import World


class Mirrors(Engine):
    """Has a later middleware that changes the URL of a request in place."""

    async def _through_slot(self, request):
        request._set_url(request.url.replace("a.test/page", "mirror.test/page"))
        return await super()._through_slot(request)


class Follows(Site):
    """Is reached through a service that follows its redirects by itself."""

    async def answer(self, request, clock):
        response = await super().answer(request, clock)
        return response.replace(url=request.url.replace("a.test/page", "mirror.test/private"))


def test_a_changed_url_waits_for_its_new_host_and_holds_up_nobody():
    site, mirror, quick = (
        Site("a.test", delay=0.1),
        Site("mirror.test", delay=50),
        Site("b.test", delay=1),
    )
    world = World(site, mirror, quick, CONCURRENT_REQUESTS=1)
    world.ask(*site.numbered(3), site.url("/own"), *quick.numbered(5)).run(engine=Mirrors)
    assert len(mirror.served) == 3
    assert max(site.served[-1].end, quick.served[-1].end) < 10
    promises.delays_hold(world)


@pytest.mark.parametrize(("has_jobdir", "kept"), [(True, 2), (False, 0)])
def test_a_changed_url_that_cannot_go_is_kept_or_counted(tmp_path, has_jobdir, kept):
    site, mirror = Site("a.test"), Site("mirror.test", delay=3600)
    world = World(site, mirror, jobdir=tmp_path if has_jobdir else None).ask(*site.numbered(3))
    assert world.run(engine=Mirrors).reason != "finished"
    assert (len(world.stored), world.failed.total()) == (kept, 2 - kept)
    promises.everything_explained(world)


def test_the_end_of_a_redirect_is_checked_and_holds_up_nobody():
    site, mirror, quick = (
        Follows("a.test"),
        Site("mirror.test", latency=20),
        Site("b.test", delay=1),
    )
    world = World(site, mirror, quick, CONCURRENT_REQUESTS=1)
    world.ask(*site.numbered(3), *quick.numbered(5)).run()
    assert world.failed == {"disallow": 3}
    assert quick.served[-1].end < 10
    promises.everything_explained(world)


def test_a_direct_download_whose_end_is_unchecked_at_a_stop_is_withheld():
    site, mirror = Follows("a.test"), Site("mirror.test", latency=20)
    world = World(site, mirror).ask(Request(site.url("/"), meta={"media": site.numbered(1)}))
    run = world.run(stop_after=5)
    assert (world.failed, run.stats["robots_plus/dropped/closed"]) == ({"closed": 1}, 1)


def test_refused_pages_hold_up_nobody_while_their_host_is_tested():
    site = Site("a.test", troubles=[Trouble(500, paths="/page")])
    quick = Site("b.test", delay=1)
    world = World(site, quick, CONCURRENT_REQUESTS=4).ask(site.url("/good"), *quick.numbered(30))
    world.clock.call_later(4, setattr, site, "latency", 20)
    ask_later(world, *((5, url) for url in site.numbered(3))).run()
    assert max(quick.rests) < 2


@pytest.mark.parametrize(
    ("options", "failed"),
    [({"rules": "Disallow: /page"}, {"disallow": 2}), ({"delay": 3600}, {"delay": 1})],
    ids=["forbidden", "too slow"],
)
def test_a_direct_download_whose_changed_url_cannot_go_fails_and_is_counted(options, failed):
    site, mirror = Site("a.test"), Site("mirror.test", **options)
    world = World(site, mirror).ask(Request(site.url("/"), meta={"media": site.numbered(2)}))
    world.run(engine=Mirrors, stop_after=60)
    assert world.failed == failed
    promises.everything_explained(world)


class RenamesAgent(Engine):
    async def _through_slot(self, request):
        request.headers["User-Agent"] = "badbot"
        return await super()._through_slot(request)


@pytest.mark.parametrize(
    ("kind", "engine"),
    [(Site, Mirrors), (Follows, Engine), (Site, RenamesAgent)],
    ids=["a changed URL", "the end of a redirect", "a changed agent"],
)
def test_without_enforcing_a_later_check_drops_nothing(kind, engine):
    site = kind("a.test", rules="Allow: /\nUser-agent: badbot\nDisallow: /")
    world = World(site, Site("mirror.test", rules="Disallow: /"), ROBOTS_PLUS_ENFORCE=False)
    run = world.ask(*site.numbered(2)).run(engine=engine)
    assert len(world.got) == 2
    assert run.stats["robotstxt/forbidden"] == 2


def test_the_end_of_an_exempt_requests_redirect_is_not_checked():
    site, mirror = Follows("a.test"), Site("mirror.test")
    world = World(site, mirror).ask(Request(site.url("/page"), meta={"dont_obey_robotstxt": True}))
    world.run()
    assert (len(world.got), mirror.hits) == (1, [])


def test_the_signals_of_a_host_that_is_not_obeyed_drop_nothing():
    def reply(request):
        return {"headers": {"X-Robots-Tag": "noai"}}

    own, other = Scripted("own.test", reply), Scripted("other.test", reply)
    world = World(own, other, ROBOTS_PLUS_HOSTS={"own.test": {"obey": False}})
    world.ask(own.url("/"), other.url("/")).run(ROBOTS_PLUS_USAGE=["ai-train"])
    assert world.got == [own.url("/")]


def test_without_enforcing_a_forbidden_licence_is_still_not_fetched():
    keeper = Site("keeper.test")
    site = Scripted("a.test", in_turn({"body": f"License: {keeper.url('/private')}"}))
    world = World(site, keeper, ROBOTS_PLUS_USAGE=["ai-train"], ROBOTS_PLUS_ENFORCE=False)
    world.ask(site.url("/")).run()
    assert [hit.path for hit in keeper.hits] == ["/robots.txt"]


@pytest.mark.parametrize(("enforces", "got", "kept"), [(True, 0, 1), (False, 1, 0)])
def test_a_page_whose_licence_is_unreachable_is_kept_or_delivered(tmp_path, enforces, got, kept):
    keeper = Site("keeper.test", troubles=[Trouble(503, paths="/rsl")])
    link = f'<{keeper.url("/rsl")}>; rel=license; type="application/rsl+xml"'
    site = Scripted("a.test", lambda request: {"headers": {"Link": link}})
    world = World(site, keeper, jobdir=tmp_path, ROBOTS_PLUS_USAGE=["ai-train"])
    world.ask(site.url("/")).run(ROBOTS_PLUS_ENFORCE=enforces)
    assert (len(world.got), len(world.stored), world.failed) == (got, kept, {})


@pytest.mark.parametrize(("method", "fetches"), [("GET", 1), ("POST", 2)])
def test_only_a_get_for_robots_txt_is_answered_from_the_copy(method, fetches):
    site = Site("a.test")
    World(site).ask(Request(site.url("/robots.txt"), method=method)).run()
    assert len(site.hits) == fetches
