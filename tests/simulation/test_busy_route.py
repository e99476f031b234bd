"""A file must get through a route that the crawl's own pages keep full."""

import pytest
from scrapy import Request
from scrapy.http import Response

from ..support.limiters import InFlight, TokenBucket
from .sites import Site
from .world import World


class BehindBusyProxy(World):
    """The proxy's limit counts every request, and it marks its refusals as its own."""

    def __init__(self, limiter, *sites):
        super().__init__(*sites)
        self.limiter = limiter
        self.request = lambda url: Request(url, meta={"proxy": "http://proxy.test:8080"})

    async def send(self, request):
        if not self.limiter.allows(self.clock.now()):
            await self.clock.sleep(0.002)
            return Response(request.url, 429, {"Proxy-Status": "p; error=busy"})
        try:
            return await super().send(request)
        finally:
            self.limiter.ended()


@pytest.mark.parametrize(
    "limiter", [lambda: InFlight(2, 0.5), lambda: TokenBucket(4, 1)], ids=["at once", "a second"]
)
def test_a_new_host_gets_its_file_while_another_keeps_the_route_full(limiter):
    busy = Site("busy.test", latency=0.5)
    new = [Site(f"new{number}.test", latency=0.5) for number in range(10)]
    world = BehindBusyProxy(limiter(), busy, *new)
    world.ask(*busy.numbered(1200))
    for number, site in enumerate(new, 1):
        request = world.request(site.url("/"))
        world.clock.call_later(20.1 * number, lambda r=request: world.runs[0].crawl(r))
    world.run()
    assert (len(world.got), world.failed) == (1210, {})
    assert max(site.hits[0].start - 20.1 * number for number, site in enumerate(new, 1)) < 5


def test_a_busy_route_gets_the_whole_patience_even_for_one_page():
    site = Site("shop.test")
    world = BehindBusyProxy(InFlight(1, 0.5), site)
    world.limiter.allows(0)  # another crawl has the only place, for 100 s
    world.clock.call_later(100, world.limiter.ended)
    world.ask(site.url("/")).run()
    assert (world.got, world.failed) == ([site.url("/")], {})
