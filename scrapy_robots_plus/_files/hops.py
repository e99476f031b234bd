"""One download of a file, and which of the responses to it is the site's word."""

from dataclasses import dataclass, field

from scrapy.http import Response

from .._answers.files import File, means_try_again
from .._requests.kinds import ROBOTS_TXT
from .bodies import Meter, packing_of
from .proxies import is_from_proxy

_EMPTY_STREAM_SIZE = 20
"""No format takes more bytes than this to pack an empty body."""


@dataclass(eq=False)
class Hop:
    """One URL of a chain of redirects. It travels in its request's meta."""

    url: str
    """As the site sees it. A middleware may send the request to a gateway."""
    is_first: bool
    """Whether it is that of a robots.txt, before any redirect."""
    at_home: bool
    is_robots_txt: bool
    is_conditional: bool
    is_retry: bool
    doubts_proxy: bool
    """Whether a denial through a proxy may be the proxy's own, which another route can tell."""
    doubts_gateway: bool
    timeout: float
    downloads: int = 0
    proxy: str | None = None
    via_gateway: bool = False
    is_route_busy: bool = False
    at_stake: int = 0
    waited: float = 0.0
    """The hosts that share a limit with its own, and the seconds until it had its turn there."""
    raw: Response | None = None
    """The server's own answer, before any middleware."""
    meter: Meter = field(default_factory=Meter)


def needs_middlewares(raw: Response, final: Response, hop: Hop) -> bool:
    """Middlewares may unpack a file or find one, but their filters do not decide what it says."""
    if (final.body is raw.body and final.status == raw.status) or means_try_again(raw.status):
        return False
    if packing_of(raw):
        return bool(final.body) or len(raw.body) <= _EMPTY_STREAM_SIZE
    if raw.status == 304:
        return not hop.is_conditional  # the HTTP cache asked
    if hop.via_gateway and not hop.is_robots_txt:
        return bool(final.body) or final.status != raw.status
    if _has_file(raw, hop):
        return False
    return hop.via_gateway or (not may_be_replayed(raw, hop) and _has_file(final, hop))


def _has_file(response: Response, hop: Hop) -> bool:
    return response.status < 300 and bool(response.body) and may_be_replayed(response, hop)


def may_be_replayed(response: Response, hop: Hop) -> bool:
    """Whether the HTTP cache may give an answer to a later run."""
    file = File(ROBOTS_TXT if hop.is_robots_txt else "", hop.url, response.status, 0, response.body)
    return file.is_trusted and not is_from_proxy(response)
