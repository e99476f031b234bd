"""The RSL licences that a response names: in a `Link` header, a `<link>` or a `<script>`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin

from scrapy.http import HtmlResponse, Response
from w3lib.html import get_base_url

from .._requests.origin import Origin
from .._robotstxt.lines import MAX_SIZE
from .._robotstxt.rsl import License
from .._rules.rules import MAX_LICENSES, license_places
from .responses import header_values, html_root

_RSL = "application/rsl+xml"
_LINK = re.compile(r'<([^<>]*)>((?:[^,<"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*(\w+)\s*=\s*(?:"([^"]*)"|([^;]*))')
_XML_FILE = re.compile(r"(?i)\.(?:xml|rsl)(?![^?#])")


class PageLicenses(NamedTuple):
    linked: tuple[Origin, ...]
    inline: tuple[License, ...]


def page_licenses(url: str, response: Response) -> PageLicenses | None:
    """`url` is the page's own, where the response's may be a gateway's."""
    links, scripts = list(_in_headers(url, response)), []
    # Few pages have one, and to search the bytes is much quicker than to decode or parse them.
    body = response.body if isinstance(response, HtmlResponse) else b""
    may_have_one = b"icense" in body or b"rsl+xml" in body or b"\0" in body[:100]  # or is UTF-16
    if may_have_one and (root := html_root(response)) is not None:
        base = get_base_url(response.text[:4096], url)
        for tag in root.iter("link", "script"):
            if tag.tag == "link":
                links += _license_link(base, tag.get("href", ""), tag.attrib)
            elif _media_type(tag.get("type", "")) == _RSL and tag.text:
                scripts.append(tag.text[:MAX_SIZE])
    if not (links or scripts):
        return None
    inline = map(_read, islice(dict.fromkeys(scripts), MAX_LICENSES))
    return PageLicenses(license_places(links)[:MAX_LICENSES], tuple(inline))


def _in_headers(url: str, response: Response) -> Iterator[str]:
    for value in header_values(response, b"Link"):
        for target, parameters in _LINK.findall(value):
            found = _PARAMETER.findall(parameters)
            said = {name.lower(): quoted or bare for name, quoted, bare in reversed(found)}
            yield from _license_link(url, target, said)


def _license_link(base: str, target: str, attributes: dict[str, str]) -> Iterator[str]:
    """Most licence links lead to a text for people, such as that of Creative Commons."""
    kind, target = _media_type(attributes.get("type", "")), target.strip()
    is_rsl = kind == _RSL or (kind in ("", "application/xml") and _XML_FILE.search(target))
    if is_rsl and target and "license" in attributes.get("rel", "").lower().split():
        with suppress(ValueError):
            yield urldefrag(urljoin(base, target)).url


def _media_type(value: str) -> str:
    return value.partition(";")[0].strip().lower()


@lru_cache(maxsize=16)  # a site's pages mostly hold the same one
def _read(script: str) -> License:
    return License(script.encode())
