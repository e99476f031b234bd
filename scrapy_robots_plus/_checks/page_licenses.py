"""The RSL licences that a response names: in a `Link` header, a `<link>` or a `<script>`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin

from scrapy.http import Response
from w3lib.html import get_base_url

from .._requests.origin import Origin
from .._robotstxt.lines import MAX_SIZE
from .._robotstxt.rsl import License
from .._rules.rules import MAX_LICENSES, license_places
from .responses import header_values, tags_with

_RSL = "application/rsl+xml"
_LINK = re.compile(r'<([^<>]*)>((?:[^,<"]|"[^"]*")*)')
_PARAMETER = re.compile(r';\s*(\w+)\s*=\s*(?:"([^"]*)"|([^;]*))')
_XML_FILE = re.compile(r"(?i)\.(?:xml|rsl)(?![^?#])")


class PageLicenses(NamedTuple):
    linked: tuple[Origin, ...]
    inline: tuple[License, ...]


def page_licenses(url: str, response: Response) -> PageLicenses | None:
    """`url` is the page's own, where the response's may be a gateway's."""
    links, tags = list(_in_headers(url, response)), tags_with(response, (b"license", b"rsl+xml"))
    if named := [tag for tag in tags.links if _is_rsl_link(tag.get("href", ""), tag.attrib)]:
        base = get_base_url(response.text[:4096], url)
        links += (link for tag in named for link in _absolute(base, tag.get("href")))
    own = (tag.text for tag in tags.scripts if _media_type(tag.get("type", "")) == _RSL)
    scripts = [text[:MAX_SIZE] for text in own if text]
    if not (links or scripts):
        return None
    inline = map(_read, islice(dict.fromkeys(scripts), MAX_LICENSES))
    return PageLicenses(license_places(links)[:MAX_LICENSES], tuple(inline))


def _in_headers(url: str, response: Response) -> Iterator[str]:
    for value in header_values(response, b"Link"):
        for target, parameters in _LINK.findall(value):
            found = _PARAMETER.findall(parameters)
            said = {name.lower(): quoted or bare for name, quoted, bare in reversed(found)}
            if _is_rsl_link(target, said):
                yield from _absolute(url, target)


def _is_rsl_link(target: str, attributes: Mapping[str, str]) -> bool:
    """Most licence links lead to a text for people, such as that of Creative Commons."""
    if "license" not in attributes.get("rel", "").lower().split():
        return False
    kind, target = _media_type(attributes.get("type", "")), target.strip()
    is_rsl = kind == _RSL or (kind in ("", "application/xml") and _XML_FILE.search(target))
    return bool(is_rsl and target)


def _absolute(base: str, target: str) -> Iterator[str]:
    with suppress(ValueError):
        yield urldefrag(urljoin(base, target.strip())).url


def _media_type(value: str) -> str:
    return value.partition(";")[0].strip().lower()


@lru_cache(maxsize=16)  # a site's pages mostly hold the same one
def _read(script: str) -> License:
    return License(script.encode())
