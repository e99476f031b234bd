"""Telling a sitemap from a page, whatever its URL and `Content-Type`."""

import re
import zlib

from scrapy.http import Response

from .._requests.kinds import ROBOTS_TXT
from .._robotstxt.lines import text_of
from .._robotstxt.paths import path_and_query

_START_SIZE = 4096
_PROLOG = re.compile(r"<\?.*?\?>|<!--.*?-->", re.DOTALL)
_XML_ROOT_OR_URL_LIST = re.compile(
    r"\s*(?:<(?:[\w-]+:)?(?:urlset|sitemapindex)[\s>]|https?://\S+[ \t]*(?:\n|$))"
)


def is_sitemap(response: Response) -> bool:
    """An XML or text sitemap, gzipped or not, or the robots.txt that lists them."""
    if path_and_query(response.url) == ROBOTS_TXT:
        return True
    start = response.body[:_START_SIZE]
    if start.startswith(b"\x1f\x8b"):
        try:
            start = zlib.decompressobj(wbits=31).decompress(start, _START_SIZE)
        except zlib.error:
            return False
    return bool(_XML_ROOT_OR_URL_LIST.match(_PROLOG.sub("", text_of(start))))
