"""What a response says of itself, in headers and meta tags."""

import re
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urldefrag, urljoin
from weakref import WeakKeyDictionary

from scrapy.http import HtmlResponse, Response
from w3lib.html import get_base_url
from w3lib.url import safe_url_string

from .._answers.errors import RobotsForbidden
from .._robotstxt.agents import crawler_names
from .._robotstxt.page import EVERY_ROBOT, PageRules, read_rules
from .._robotstxt.parser import Decision
from .._robotstxt.printable import printable
from .._robotstxt.tdmrep import RESERVED_USES, is_reserved
from .._robotstxt.usage import refusals

_MAX_IMAGES = 100_000
_USAGE_WORDS = (b"noai", b"noml", b"noimageai", b"reservation")
_LETTER_AS_NUMBER = re.compile(
    rb"&#(?:x0*[4-7][0-9a-f]|0*(?:6[5-9]|[7-9][0-9]|1[0-2][0-9]))(?![0-9])"
)
_IMAGE_LINKS = (
    "//img/@src | //img/@data-src | //img/@srcset | //picture/source/@srcset"
    " | //meta[@property='og:image']/@content"
)


class Tags(NamedTuple):
    meta: list[tuple[str, str]]
    """The name and the content of each."""
    links: list[Any]
    scripts: list[Any]


found_tags: WeakKeyDictionary[Response, Tags] = WeakKeyDictionary()
"""Several checks read them, and to find them takes a walk of the whole tree."""


def rules_of(response: Response, agent: str, tags: Tags | None = None) -> PageRules:
    """Pages that say the same share the result."""
    names, meta = crawler_names(agent), (tags or tags_of(response)).meta
    said = [text for name, text in meta if name == EVERY_ROBOT or name in names]
    return _read_rules(names, *header_values(response, b"X-Robots-Tag"), *said)


@lru_cache(maxsize=32)
def _read_rules(names: tuple[str, ...], *values: str) -> PageRules:
    return read_rules(values, names)


class ResponseSignals:
    """The usage signals of responses, for the uses that a crawl has declared."""

    def __init__(self, uses: frozenset[str]) -> None:
        self._uses = uses
        self._images: OrderedDict[str, str] = OrderedDict()
        """The images of `noimageai` pages, each with its page."""

    def refusal(self, url: str, response: Response, agent: str) -> RobotsForbidden | None:
        return _refusal(url, next(self._refusing(url, response, agent), None))

    def image_refusal(self, url: str) -> RobotsForbidden | None:
        page = self._images.get(urldefrag(url)[0]) if self._images else None
        return _refusal(url, page and f"noimageai on {page}")

    def _refusing(self, url: str, response: Response, agent: str) -> Iterator[str]:
        for header in (b"Content-Usage", b"Content-Signal"):
            for statement in header_values(response, header):
                if any(map(refusals(header.decode().lower(), statement).get, self._uses)):
                    yield f"the header {header.decode()}: {statement}"
        if not self._uses & RESERVED_USES:
            return
        tags = tags_with(response, _USAGE_WORDS)
        said = [("header", value) for value in header_values(response, b"Tdm-Reservation")]
        said += [("meta tag", text) for name, text in tags.meta if name == "tdm-reservation"]
        for source, value in reversed(said):  # the last that can be read wins
            if (reserved := is_reserved(value)) is not None:
                if reserved:
                    yield f"the {source} tdm-reservation: 1"
                break
        if "ai-train" in self._uses:
            rules = rules_of(response, agent, tags).rules
            for rule in ("noai", "noml"):
                if rule in rules:
                    yield f"{rule} in X-Robots-Tag or a robots meta tag"
            if "noimageai" in rules:
                if _is_image(response):
                    yield "the header X-Robots-Tag: noimageai"
                self._remember_images(url, response)

    def _remember_images(self, page_url: str, page: Response) -> None:
        if not isinstance(page, HtmlResponse) or _html_root(page) is None:
            return
        name = printable(page_url)
        base = get_base_url(page.text[:4096], page_url, page.encoding)
        for value in page.xpath(_IMAGE_LINKS).getall():
            # Read as one link and as a `srcset`: a link that is not there harms nothing.
            for link in {value.strip(), *(word.strip(",") for word in value.split())}:
                if link and not link.startswith(("data:", "#")) and len(link) < 2000:
                    with suppress(ValueError):
                        url = safe_url_string(urljoin(base, link), page.encoding)
                        self._images[urldefrag(url)[0]] = name
        while len(self._images) > _MAX_IMAGES:
            self._images.popitem(last=False)


def _refusal(url: str, signal: str | None) -> RobotsForbidden | None:
    return RobotsForbidden(url, Decision(False, rule=signal), "usage") if signal else None


def _is_image(response: Response) -> bool:
    kind = (response.headers.get("Content-Type") or b"").lower()
    # Storage buckets serve many an image with no type of its own.
    return not kind or kind.startswith((b"image/", b"application/octet-stream", b"binary/"))


def header_values(response: Response, name: bytes) -> list[str]:
    if name.lower() not in map(bytes.lower, response.headers):  # Scrapy's own test is slow
        return []
    return [value.decode("utf-8", "replace") for value in response.headers.getlist(name)]


def _html_root(response: Response) -> Any:
    """The tree that the spider's own selectors will use, so that a page is parsed once."""
    if isinstance(response, HtmlResponse) and response.selector.type == "html":
        return response.selector.root
    return None


def tags_with(response: Response, words: tuple[bytes, ...]) -> Tags:
    """Empty for a page without those words, since a search is much quicker than parsing."""
    if response not in found_tags:
        body = response.body.lower() if isinstance(response, HtmlResponse) else b""
        may_hide_them = b"\0" in body[:100] or _LETTER_AS_NUMBER.search(body)  # the first is UTF-16
        if not (may_hide_them or any(word in body for word in words)):
            return Tags([], [], [])
    return tags_of(response)


def tags_of(response: Response) -> Tags:
    if (tags := found_tags.get(response)) is None:
        root, tags = _html_root(response), Tags([], [], [])
        for tag in () if root is None else root.iter("meta", "link", "script"):
            if tag.tag != "meta":
                (tags.links if tag.tag == "link" else tags.scripts).append(tag)
            elif name := tag.get("name"):
                tags.meta.append((name.strip().lower(), tag.get("content", "")))
        found_tags[response] = tags
    return tags
