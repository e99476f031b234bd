import pytest
from scrapy.settings import Settings

from scrapy_robots_plus._pacing.places import part_of, widenings
from scrapy_robots_plus._settings.config import Config


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("/", "/"),
        ("/about", "/"),
        ("/a-post/", "/"),
        ("/blog/a-post/", "/blog"),
        ("/api/", "/api"),
        ("/odd*/1", "/"),
        ("/?p=1", "/?p /"),
        ("/item-12.html", "/item-* /"),
        ("/shop/red-shoes", "/shop"),
        ("/shop/item-12", "/shop/item-* /shop"),
        ("/shop/list/3", "/shop/list /shop"),
        ("/shop/123/reviews", "/shop"),
        ("/shop/search?q=a&page=2", "/shop/search?q /shop/search /shop"),
        ("/shop/search/?q=a", "/shop/search?q /shop/search /shop"),
        ("/search?a-bare-secret", "/search"),
        ("/en/shop/list/3", "/en/shop/list /en/shop"),
        ("/v1/api/users/3", "/v1/api/users /v1/api"),
    ],
)
def test_the_parts_that_a_url_is_in(path, parts):
    part = part_of(f"http://shop.test{path}", "shop.test", Config.from_settings(Settings()))
    assert widenings(part) == tuple(parts.split())
