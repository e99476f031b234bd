"""A limit on some of a site's URLs, whose other pages are served all the while."""

import pytest

from ..support.limiters import FixedWindow, TokenBucket
from .shops import LAYOUTS, Shop, crawl_shop, shop_of
from .sites import Site, Trouble
from .world import World


@pytest.mark.parametrize("seed", range(40))
def test_no_page_is_lost(seed):
    shop = shop_of(seed)
    assert len(set(crawl_shop(shop).got)) == shop.pages


@pytest.mark.parametrize(
    ("layout", "name"),
    list(zip(LAYOUTS, ["/category", "/shop/category", "/cat-*", "/shop?page", "/c"], strict=True)),
)
def test_the_limit_is_named_by_what_it_covers(layout, name):
    world = crawl_shop(Shop(layout, layout[0], TokenBucket(1), lists=40))
    assert f"Rates found: shop.test{name} (" in world.logged("INFO")[-1]


@pytest.mark.parametrize("rate", [0.5, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_posts_that_are_limited_are_not_judged_by_a_get(layout, rate):
    shop = Shop(layout, layout[2], FixedWindow(rate, 5), search_every=3, method="POST")
    assert len(crawl_shop(shop).got) == shop.pages


def test_a_retry_after_that_is_always_too_short():
    shop = Shop(LAYOUTS[0], "/category/", TokenBucket(0.5), latency=0.3, retry_after=1)
    shop.limiter.opens_in = lambda now: 1
    assert len(crawl_shop(shop).got) == shop.pages


@pytest.mark.parametrize("latency", [0.05, 0.1, 0.3])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_parts_that_share_a_limit(layout, latency):
    shop = Shop(layout, (layout[0], layout[2]), FixedWindow(0.4, 5), lists=8, latency=latency)
    assert len(crawl_shop(shop).got) == shop.pages


@pytest.mark.parametrize("layout", LAYOUTS)
def test_broken_products_do_not_hide_a_limit_on_the_lists(layout):
    broken = Trouble(429, paths=layout[1], only=lambda path: path.endswith("7"))
    shop = Shop(layout, layout[0], TokenBucket(2), latency=0.02, troubles=(broken,))
    assert len(crawl_shop(shop).got) == shop.pages - 24


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("latency", [0.02, 0.3])
@pytest.mark.parametrize("is_window", [False, True])
@pytest.mark.parametrize("limited", [0, 2])
def test_broken_products_prove_nothing_of_another_part(limited, is_window, latency, workers):
    layout, limiter = LAYOUTS[1], FixedWindow(1, 5) if is_window else TokenBucket(2, 1)
    broken = Trouble(503, paths=layout[1], only=lambda path: path.endswith("7"))
    broken.is_behind_limiter = True
    shop = Shop(layout, layout[limited], limiter, 503, latency=latency, workers=workers)
    assert len(set(crawl_shop(shop._replace(troubles=(broken,))).got)) == shop.pages - 24


def test_a_slow_limit_is_not_called_an_outage():
    layout = LAYOUTS[0]
    world = crawl_shop(Shop(layout, layout[2], TokenBucket(0.1), lists=8))
    assert world.logged("WARNING")[0].startswith("shop.test/search")
    assert "refuses every request for now" in world.logged("WARNING")[0]
    assert "down" not in str(world.log)


@pytest.mark.parametrize("limited", ["/search/{}", "/post-about-{}-things/", "/{}-things/"])
def test_a_late_part_among_many_has_a_control_of_its_own(limited):
    late = [limited.format(number) for number in range(60)]
    site = Site("shop.test", limiter=TokenBucket(0.5), refusal=Trouble(429, paths=tuple(late)))
    folders = [f"/c/{a}{b}" for a in "abcdefgh" for b in "abcde"]
    world = World(site).ask(*(url for each in folders for url in site.numbered(3, each)))
    world.ask(*map(site.url, late)).run()
    assert len(world.got) == 180


def test_a_folders_hold_covers_a_part_within_it_that_has_a_limit_of_its_own():
    refusal = Trouble(429, paths="/api/items", retry_after=1)
    site = Site("shop.test", limiter=FixedWindow(3 / 30, 30), refusal=refusal, states_limit=True)
    world = World(site, ROBOTS_PLUS_HOSTS={"shop.test/api/search": {"delay": 1}})
    world.ask(*site.numbered(4, "/api/items"), *site.numbered(10, "/api/search")).run()
    assert "Holding shop.test/api for 30 s" in str(world.log)
    assert not [hit for hit in site.hits if 0.5 < hit.start < 30]


@pytest.mark.parametrize("latency", [0.02, 0.1])
@pytest.mark.parametrize("rate", [2, 5])
def test_the_free_pages_soon_go_on_where_each_leads_to_a_limited_one(rate, latency):
    shop = Shop(LAYOUTS[0], "/search", TokenBucket(rate, 1), lists=8, search_every=1)
    site = crawl_shop(shop._replace(latency=latency)).sites["shop.test"]
    free = [hit for hit in site.served if not hit.path.startswith("/search")]
    assert free[-1].end < site.served[-1].end / 2.5
