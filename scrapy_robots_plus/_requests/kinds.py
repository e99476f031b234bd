"""The kinds of request: pages, exempt requests and the plugin's own fetches."""

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from .._robotstxt.paths import path_and_query
from .gateways import target_url
from .origin import Origin, origin_of

ROBOTS_TXT = "/robots.txt"
ROBOTS_FETCH = "_robots_plus_fetch"
"""The meta key that marks a request as the plugin's own."""
CONTROL = "_robots_plus_control"
"""The same for a page that is asked for again, to see whether its host is open."""
FIXED_AGENT = "_robots_plus_agent"
"""The meta key that carries `ROBOTSTXT_USER_AGENT` to `page_rules`, which has only a response."""


def checked_origin(request: Request) -> Origin | None:
    """None for a request that is exempt."""
    return None if request.meta.get("dont_obey_robotstxt") else origin_of(target_url(request))


def is_own(request: Request) -> bool:
    meta = request.meta
    return ROBOTS_FETCH in meta or CONTROL in meta


def is_media(request: Request) -> bool:
    """A pipeline's download. An item waits for it, and no later run would ask for it."""
    return request.callback is NO_CALLBACK and not is_own(request)


def is_content(request: Request) -> bool:
    """Usage signals do not apply to the files that carry them."""
    return ROBOTS_FETCH not in request.meta and not is_robots_txt(request)


def is_robots_txt(request: Request) -> bool:
    return request.url.endswith(ROBOTS_TXT) and path_and_query(request.url) == ROBOTS_TXT
