"""Kinds of spider that need more than their requests checked."""

from scrapy.spiders import SitemapSpider

from .names import SINCE_2_20, class_names, has, require


def feeds_when_idle(spider: object) -> bool:
    """Whether a spider takes its URLs from Redis, which it does only at `spider_idle`."""
    return "scrapy_redis.spiders.RedisMixin" in class_names(spider) and has(
        spider, ["schedule_next_requests"], "No URLs are taken from Redis while requests wait"
    )


def have_it_ask_for_robots_txt(spider: object) -> None:
    """A `SitemapSpider` would count on `robots_parsed` for a site's sitemaps. That does not come
    for a host that is exempt. Its own request costs nothing, since our copy answers it.
    """
    if SINCE_2_20 and isinstance(spider, SitemapSpider):
        require(spider, ["_obey_robotstxt"])
        spider._obey_robotstxt = False
