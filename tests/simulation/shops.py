"""Seeded shops that limit only their lists, their products or their search. The spider follows
links, so a lost list takes its products with it.
"""

import random
import re
from functools import partial
from typing import NamedTuple

from scrapy import Request

from ..support.crawls import STARTPROJECT
from ..support.limiters import FixedWindow, TokenBucket
from .generator import FAST
from .sites import Site, Trouble
from .world import World

LAYOUTS = [
    ("/category/", "/product/", "/search?q=t"),
    ("/shop/category/", "/shop/product/", "/shop/search?q=t"),
    ("/cat-", "/item-", "/search?q=t"),
    ("/shop?page=", "/shop?item=", "/shop?q=t"),
    ("/c/list/", "/p/x/y/", "/find/t"),
]
_EACH_LIST = 12


class Shop(NamedTuple):
    layout: tuple
    """What the paths of a list, a product and a search begin with."""
    limited: str
    limiter: object
    status: int = 429
    lists: int = 20
    search_every: int = 8
    latency: float = 0.1
    workers: int = 1
    is_startproject: bool = False
    method: str = "GET"
    """Of the limited pages."""
    retry_after: int | None = None
    troubles: tuple = ()

    @property
    def pages(self):
        products = self.lists * _EACH_LIST
        return self.lists + products + len(range(0, products, self.search_every))

    def links(self, path):
        lists, products, searches = self.layout
        number = int(re.findall(r"\d+", path)[-1])
        if path.startswith(lists):
            own = range(number * _EACH_LIST, (number + 1) * _EACH_LIST)
            later = range(number + 1, min(number + 3, self.lists))
            return [*(f"{products}{n}" for n in own), *(f"{lists}{n}" for n in later)]
        has_search = path.startswith(products) and not number % self.search_every
        return [f"{searches}{number}"] * has_search


def shop_of(seed):
    dice = random.Random(f"shop {seed}")
    pick, is_startproject = dice.choice, dice.random() < 0.15
    layout, rate = pick(LAYOUTS), pick([0.2, 0.4] if is_startproject else [0.5, 1, 2, 5])
    bucket, window = TokenBucket(rate, pick([1, 1, 3, 10])), FixedWindow(rate, 5)
    return Shop(
        layout,
        layout[pick([0, 0, 1, 2, 2])],
        pick([bucket, bucket, bucket, window]),
        pick([429, 503]),
        4 if is_startproject else pick([8, 20]),
        pick([3, 8, 20]),
        pick([0.02, 0.1, 0.3]),
        pick([1, 1, 1, 3]),
        is_startproject,
    )


def crawl_shop(shop, **options):
    refusal, seen = Trouble(shop.status, paths=shop.limited, retry_after=shop.retry_after), set()
    site = Site("shop.test", latency=shop.latency, limiter=shop.limiter, refusal=refusal)
    site.troubles = list(shop.troubles)
    site.jitter = partial(random.Random(0).uniform, 0.5, 1.5)

    def follow(request, result):
        links = shop.links(request.url.removeprefix(site.url(""))) if result == 200 else []
        new = [link for link in links if link not in seen]
        seen.update(new)
        return map(site.url, new)

    def request(url, **options):
        is_limited = url.removeprefix(site.url("")).startswith(shop.limited)
        return Request(url, method=shop.method if is_limited else "GET", **options)

    settings = STARTPROJECT if shop.is_startproject else FAST
    world = World(site, fleet=shop.workers > 1, CONCURRENT_REQUESTS=16, **settings)
    world.follow, world.request = follow, request
    world.ask(site.url(f"{shop.layout[0]}0")).run(workers=shop.workers, **options)
    return world
