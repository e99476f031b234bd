"""A limit on some of a site's URLs, whose other pages are served all the while."""

import pytest

from ..support.limiters import TokenBucket
from .shops import LAYOUTS, Shop, crawl_shop, shop_of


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


def test_a_slow_limit_is_not_called_an_outage():
    layout = LAYOUTS[0]
    world = crawl_shop(Shop(layout, layout[2], TokenBucket(0.1), lists=8))
    assert world.logged("WARNING")[0].startswith("shop.test/search")
    assert "refuses every request for now" in world.logged("WARNING")[0]
    assert "down" not in str(world.log)
