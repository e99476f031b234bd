"""Requests that reach their site through a scraping API or Splash, and whose URL is the gateway's.

Rules, clocks and messages go by the *target*, the URL that the site will see.
"""

import json
import re
from contextlib import suppress
from urllib.parse import unquote, urldefrag, urljoin
from zlib import crc32

from scrapy import Request
from scrapy.http import Response

from .._robotstxt.paths import path_and_query
from .origin import origin_of

TARGET = "robots_plus_url"
"""The meta key in which a spider names the target itself."""
_REWRITE = "_robots_plus_rewrite"
"""A checksum of the rewritten request, its target, and the `User-Agent` that it had before."""
# What Squid, Zyte and Bright Data add to an answer of their own.
_PROXY_ERROR_HEADERS = {
    b"x-squid-error",
    b"x-crawlera-error",
    b"zyte-error-type",
    b"x-brd-err-code",
}
_GATEWAY_IS_BUSY = (409, 423)
_END = r"""(?:$|[&"#<\s])"""


def target_url(request: Request) -> str:
    meta = request.meta
    if _REWRITE in meta or TARGET in meta:
        url = rewrite[1] if (rewrite := _rewrite_of(request)) else meta.get(TARGET)
        # Meta is often copied to a request that goes straight to the site.
        if isinstance(url, str) and origin_of(url) not in (None, origin_of(request.url)):
            return url
    return request.url


def page_url(request: Request | None, response: Response) -> str:
    """A response's URL, unless that is the gateway's."""
    if request and origin_of(response.url) == origin_of(request.url):
        target = target_url(request)
        return response.url if target == request.url else target
    return response.url


def agent_before_rewrite(request: Request) -> str | None:
    return rewrite[2] if _REWRITE in request.meta and (rewrite := _rewrite_of(request)) else None


def note_replacement(old: Request, new: Request, url: str, agent: str | None) -> bool:
    """`note_rewrite`, for a request that a middleware has returned. It may be a redirect."""
    is_redirect = new.meta.get("redirect_times") != old.meta.get("redirect_times")
    if is_redirect and origin_of(new.url) != origin_of(old.url):
        # It goes where it says, even if that is a login page with the old URL in its query.
        new.meta.pop(TARGET, None)
        return False
    return note_rewrite(new, url, agent)


def note_rewrite(request: Request, url: str, agent: str | None) -> bool:
    """`request` has taken the place of one for `url`. True if it carries that URL to a gateway."""
    target = origin_of(request.url) != origin_of(url) and _carried(request, url)
    if target:
        request.meta[_REWRITE] = _checksum(request), target, agent
    return bool(target)


def resolve_location(request: Request, response: Response) -> None:
    """Scrapy would resolve a site's relative redirect against the gateway that passed it on."""
    if 300 <= response.status < 400 and (rewrite := _rewrite_of(request)):
        location = (response.headers.get("Location") or b"").decode("latin-1")
        is_gateways_own = unquoted(rewrite[1]) in unquoted(location)
        if location and not is_gateways_own:
            with suppress(ValueError):
                response.headers["Location"] = urljoin(rewrite[1], location).encode("latin-1")


def is_routes_own(request: Request, response: Response) -> bool:
    """Whether a gateway or a proxy has itself refused a request, as one too many."""
    if response.status == 429:
        return is_marked_by_proxy(response)
    return response.status in _GATEWAY_IS_BUSY and target_url(request) != request.url


def is_marked_by_proxy(response: Response) -> bool:
    names = set(map(bytes.lower, response.headers))  # Scrapy's own test is slow
    statuses = response.headers.getlist("Proxy-Status") if b"proxy-status" in names else ()
    return bool(names & _PROXY_ERROR_HEADERS) or b"error=" in b" ".join(statuses)  # RFC 9209


def _rewrite_of(request: Request) -> tuple[int, str, str | None] | None:
    """None if the note has only been copied from another request."""
    rewrite = request.meta.get(_REWRITE)
    return rewrite if rewrite and rewrite[0] == _checksum(request) else None


def _checksum(request: Request) -> int:
    return crc32(request.body, crc32(request.url.encode()))


def _carried(request: Request, url: str) -> str | None:
    """`url`, or what the middleware has made of it by adding to its end."""
    body = request.body.decode("utf-8", "replace")
    with suppress(ValueError, RecursionError):
        body = json.dumps(json.loads(body), ensure_ascii=False)  # without `\/` and `\u00e9`
    path = path_and_query(request.url)
    text = unquoted("\n".join([path, path.partition("?")[0], body]))
    wanted = re.escape(unquoted(urldefrag(url).url).removesuffix("/"))
    if re.search(f"{wanted}/?{_END}", text):
        return url
    longer = re.search(f"({wanted}.*?){_END}", text)
    return longer[1] if longer and origin_of(longer[1]) == origin_of(url) else None


def unquoted(text: str) -> str:
    return unquote(unquote(text))  # the target has escapes of its own
