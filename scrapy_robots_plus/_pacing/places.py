"""Where a request goes, as far as its limits can differ."""

import re
from functools import lru_cache
from typing import NamedTuple

from scrapy import Request

from .._requests.gateways import target_url
from .._requests.keys import ROUTE, part_in
from .._requests.kinds import CONTROL
from .._requests.origin import origin_of
from .._robotstxt.paths import path_and_query
from .._settings.config import Config

TOP_LEVEL = "/"
"""The part of the pages that are in no folder."""
_SEGMENT, _LANGUAGE = r"/[^/?*\s]{1,100}", r"/[a-z]{2}([-_][A-Za-z]{2})?"
_MORE = r"(?=\?|/.)"
"""Or it is a page with a slash at its end, and no folder."""
_FOLDERS = re.compile(
    rf"((?:{_SEGMENT})?/api(?=[/?])|(?:{_LANGUAGE})?{_SEGMENT}{_MORE})"
    rf"(/[^/?*\s\d]{{1,100}}{_MORE})?"
)
"""The first, with a language before it or `/api` after it, and the next unless that is an ID."""
_QUERY_OR_STEM = re.compile(r"/?(\?[\w.-]{1,30})=|(/[A-Za-z_-]{1,30})\d[^/]*$")
_NUMBERS_AND_FILE = re.compile(r"\d+|[^/]*$")


class Place(NamedTuple):
    host: str
    part: str = ""
    """The URLs that one limit may cover, as in `/shop/list`, `/shop/search?q` or `/shop/item-*`.
    Or a prefix that the user names. Empty for all that has no limit or lane of its own.
    """
    route: str = ""
    is_gateway: bool = False

    @property
    def part_key(self) -> str:
        return self.host + self.part

    @property
    def lane(self) -> str:
        return f"{self.part_key} {self.route}".rstrip()


def place_of(request: Request, host: str, config: Config) -> Place:
    url = target_url(request)
    # A control from elsewhere on the host stands for the part that it tests.
    part = request.meta[CONTROL] if CONTROL in request.meta else part_of(url, host, config)
    return Place(host, part, route_of(request, url), url != request.url)


def route_of(request: Request, target: str) -> str:
    gateway = origin_of(request.url) if target != request.url else None
    route = gateway.url if gateway else request.meta.get("proxy") or ""
    return route and ROUTE + address_of(route)


def address_of(route: str) -> str:
    return route.rpartition("://")[2].rpartition("@")[2].rstrip("/")


def part_of(url: str, host: str, config: Config) -> str:
    path, paths = path_and_query(url), config.host_policy(host).paths
    if named := next((prefix for prefix, _ in paths if path.startswith(prefix)), ""):
        return named
    folders = match[0] if (match := _FOLDERS.match(path)) else ""
    if not (rest := _QUERY_OR_STEM.match(path, len(folders))):
        return folders or TOP_LEVEL
    return (folders or TOP_LEVEL) + rest[1] if rest[1] else f"{folders}{rest[2]}*"


@lru_cache(maxsize=256)
def widenings(part: str) -> tuple[str, ...]:
    """A part and those that hold it, the narrowest first: `/a/b?q`, `/a/b` and `/a`."""
    if "?" in part:
        return part, *widenings(part.partition("?")[0])
    if part.startswith("/") and part.endswith("*"):
        return part, *widenings(part.rpartition("/")[0] or TOP_LEVEL)
    folders = _FOLDERS.match(part + "?")
    return (part, folders[1]) if folders and folders[1] != part else (part,)


def folder_of(part: str) -> str:
    """The widest part that holds it."""
    return widenings(part)[-1]


@lru_cache(maxsize=256)
def keys_around(host: str, part: str) -> tuple[str, ...]:
    """Of a part, those that hold it, and its host."""
    return *(host + each for each in widenings(part) if each), host


def part_in_words(key: str) -> str:
    """To follow the name of a limit's host. Empty if it covers all of that."""
    part = part_in(key)
    return " at its top level" if part == TOP_LEVEL else part and f" under {part}"


def pattern_of(url: str) -> str:
    """The same for URLs that one piece of a site's code is likely to serve."""
    path, _, query = path_and_query(url).partition("?")
    return _NUMBERS_AND_FILE.sub("", path) + re.sub(r"\d+", "", query[:100])
