"""Private names of a request, and meta keys that only some Scrapys read."""

from base64 import b64encode
from time import time
from urllib.parse import unquote, urlsplit

from scrapy import Request

from .names import SINCE_2_20

PROXY_META = ("_auth_proxy", "_scheme_proxy")
"""Without these, `HttpProxyMiddleware` would take a copied proxy for one that the user chose."""
AUTH_ORIGIN = "_auth_origin"
"""Without it, `HttpAuthMiddleware` would send a copied login to any origin."""
_DEADLINE = "_delay_deadline"


def user_agent_header(request: Request) -> bytes | None:
    """Newer Scrapys make `headers` on first use, which adds a third to a waiting request's size."""
    if getattr(request, "_headers", True) is None:
        return None
    headers = request.headers
    values = dict.get(headers, b"User-Agent")  # the usual spelling, for a fifth of the time
    return values[-1] if values else headers.get(b"User-Agent")


def login_in_url(request: Request) -> bytes | None:
    """The `Authorization` header that a URL's login becomes. From 2.20, Scrapy makes it."""
    parts = urlsplit(request.url)
    if not (parts.username or parts.password):
        return None
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return b"Basic " + b64encode(login.encode("latin-1" if SINCE_2_20 else "utf-8", "replace"))


def will_sleep(request: Request) -> bool:
    """Whether Scrapy will hold a request after the middlewares, for its `meta["delay"]`."""
    meta = request.meta
    if _DEADLINE in meta:
        return bool(meta[_DEADLINE][1] > time())
    # A middleware may ask for a delay each time that a request passes. Only the first counts.
    return SINCE_2_20 and bool(meta.get("delay")) and "delayed" not in meta
