"""Which robots.txt and which clock a URL belongs to."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

_AUTHORITY = re.compile(r"\s*(https?://[^/?#]*)", re.IGNORECASE)
_USUAL = re.compile(r"https?://([a-z0-9.-]*[a-z0-9])")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    url: str
    """`scheme://host[:port]`, with one spelling for each origin."""
    host: str


@lru_cache(maxsize=128)  # each step of a request's way asks again
def origin_of(url: str) -> Origin | None:
    """None for a URL that is not HTTP."""
    match = _AUTHORITY.match(url)
    return _origin(match[1]) if match else None


def host_name(name: str) -> str:
    name = name.lower().removesuffix(".")
    return name if name.isascii() else name.encode("idna").decode()


@lru_cache(maxsize=4096)
def _origin(authority: str) -> Origin:
    if usual := _USUAL.fullmatch(authority):  # parsing is slow, and a broad crawl has many hosts
        return Origin(authority, usual[1])
    try:
        parts = urlsplit(authority)
        host, port = host_name(parts.hostname or ""), parts.port
    except ValueError:
        # It is still an origin: fetching its file fails, and that tells the user why.
        scheme, _, rest = authority.partition("://")
        host = rest.rpartition("@")[2]
        return Origin(f"{scheme}://{host}", host)
    url = f"{parts.scheme}://[{host}]" if ":" in host else f"{parts.scheme}://{host}"
    return Origin(url if port in (None, _DEFAULT_PORTS[parts.scheme]) else f"{url}:{port}", host)
