"""Seeded platforms, crawled with the settings of `scrapy startproject`. One limiter covers all
their subdomains. It would allow any one of them its full speed, but not all of them together.
"""

import random
from functools import partial
from typing import NamedTuple

from ..support.crawls import STARTPROJECT
from ..support.limiters import FixedWindow, SlidingWindow, TokenBucket
from .engine import Engine
from .sites import Site, Trouble
from .storage import DownloaderAwareScheduler
from .world import World

_EACH_HOST = 0.82
"""Requests a second, under those settings."""
_LIMITERS = {
    "bucket of 1": partial(TokenBucket, burst=1),
    "bucket of 5": partial(TokenBucket, burst=5),
    "fixed window": partial(FixedWindow, seconds=2),
    "sliding window": partial(SlidingWindow, seconds=10),
}


class Platform(NamedTuple):
    seed: int
    hosts: int
    pages: int
    """Of each host. Its home page links to the rest."""
    limiter: str
    rate: float
    status: int
    limits_files: bool
    latency: float

    @property
    def bound(self):
        requests = self.hosts * (self.pages + self.limits_files)
        return max(_LIMITERS[self.limiter](self.rate).bound(requests), self.pages / _EACH_HOST)


def platform_of(seed):
    pick = random.Random(f"platform {seed}").choice
    hosts = pick([3, 5, 8, 8, 16])
    rate = round(2 * hosts * _EACH_HOST * pick([0.4, 0.6, 0.75])) / 2
    site = pick([*_LIMITERS, "bucket of 1"]), rate, pick([429, 503]), pick([True, False])
    return Platform(seed, hosts, pick([16, 40]), *site, pick([0.02, 0.1, 0.3]))


def crawl_platform(platform, *, engine=Engine, **settings):
    limiter, status = _LIMITERS[platform.limiter](platform.rate), platform.status
    files = Trouble(
        status, paths="/robots.txt", only=lambda _: not limiter.allows(world.clock.now())
    )
    sites = [
        Site(
            f"s{number}.shop.test",
            latency=platform.latency,
            troubles=[files] * platform.limits_files,
            limiter=limiter,
            refusal=Trouble(status),
            jitter=partial(random.Random(platform.seed).uniform, 0.5, 1.5),
        )
        for number in range(platform.hosts)
    ]
    links = {site.url("/"): site.numbered(platform.pages - 1) for site in sites}
    world = World(*sites, CONCURRENT_REQUESTS=16, **{**STARTPROJECT, **settings})
    world.scheduler = DownloaderAwareScheduler(lambda: world.runs[-1].downloads)
    world.dice = random.Random(platform.seed)
    world.clock.lateness = partial(world.dice.uniform, 0, 1e-4)
    world.follow = lambda request, result: links.get(request.url, []) * (result == 200)
    world.ask(*links).run(engine=engine)
    return world
