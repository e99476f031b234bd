"""A request that ends up elsewhere than it was admitted for is checked and paced there."""

import pytest
from scrapy import Request

from . import promises
from .engine import Engine
from .sites import Site, Trouble
from .test_files import ask_later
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
