"""The way that a page takes to its site, for a file to take too, but without any rendering."""

from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from typing import Any
from urllib.parse import quote, urlsplit

from scrapy import Request
from scrapy.settings import BaseSettings

from .._requests.gateways import TARGET, agent_before_rewrite
from .._requests.origin import origin_of
from .._scrapy.requests import AUTH_ORIGIN, PROXY_META, login_in_url
from .zyte import Zyte, only

_MAX_ROUTES = 32
_HEADERS = ("User-Agent", "Proxy-Authorization")
_META = (
    *("proxy", "proxy_headers", *PROXY_META, "bindaddress", "download_handler"),
    *("impersonate", "impersonate_curl_options"),
)
_CREDENTIAL_HEADERS = ("Authorization", "Cookie")
_CREDENTIAL_META = (
    *("http_user", "http_pass", "http_auth_domain", AUTH_ORIGIN),
    *("cookiejar", "dont_merge_cookies"),
)
_IMPERSONATE_ARGS = (
    *("proxy", "proxies", "proxy_auth", "interface", "verify", "cert", "http_version"),
    *("impersonate", "ja3", "akamai", "extra_fp", "default_headers"),
)


class Routes:
    def __init__(self, settings: BaseSettings, fetch_meta: Mapping[str, Any]) -> None:
        self._fetch_meta = fetch_meta
        self.zyte = Zyte(settings)
        self._browser_options = settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS")
        self._browser_contexts = settings.getdict("PLAYWRIGHT_CONTEXTS")

    def request(self, url: str, page: Request) -> Request:
        """A request for `url` that goes as `page` would."""
        given = page.meta
        request = _like(page, url, {key: given[key] for key in _META if key in given})
        meta = request.meta
        if arguments := given.get("impersonate_args"):
            meta["impersonate_args"] = only(_IMPERSONATE_ARGS, arguments)
        if given.get("playwright") and (proxy := self._browser_proxy(given, url)):
            meta["proxy"] = proxy
        if "proxy" in self._fetch_meta:
            request.headers.pop("Proxy-Authorization", None)
        if self._fetch_meta.get("proxy", meta.get("proxy")) != given.get("proxy"):
            meta.pop("proxy_headers", None)  # they may hold the key of the page's proxy
        meta.update(self._zyte_meta(given))
        meta.update(deepcopy(self._fetch_meta))
        return request

    def make_plain(self, request: Request) -> None:
        """Just before the network, since a middleware may have asked for rendering or a part."""
        meta = request.meta
        meta.pop("playwright", None)
        meta.pop("body_file", None)
        request.headers.pop("Range", None)
        if request.method == "HEAD":  # as a filter on content asks first
            request.method = "GET"
        meta.update(self._zyte_meta(meta))
        # Zyte API and curl choose their own encodings, and unpack them.
        if not (meta.get("impersonate") or self.zyte.carries(meta)):
            request.headers["Accept-Encoding"] = "gzip"

    def key(self, page: Request) -> str:
        """The same for all the requests that take one route."""
        request = self.request(page.url, page)
        route = {key: value for key, value in request.meta.items() if key not in _CREDENTIAL_META}
        return repr((route, request.headers.get("Proxy-Authorization")))

    def _zyte_meta(self, meta: Mapping[str, Any]) -> dict[str, Any]:
        is_given = self._fetch_meta.keys() & {"zyte_api", "zyte_api_automap"}
        return {} if is_given else self.zyte.plain_meta(meta)

    def _browser_proxy(self, meta: Mapping[str, Any], url: str) -> str | None:
        """scrapy-playwright takes its proxy from the browser's options, and not from meta."""
        name = meta.get("playwright_context", "default")
        context = self._browser_contexts.get(name) or meta.get("playwright_context_kwargs") or {}
        proxy = context.get("proxy") or self._browser_options.get("proxy")
        if not proxy:
            return None
        scheme, _, address = proxy["server"].rpartition("://")
        bypassed = (domain.strip(" *.") for domain in (proxy.get("bypass") or "").split(","))
        if any(f".{urlsplit(url).hostname}".endswith(f".{domain}") for domain in bypassed):
            return None
        if proxy.get("username"):
            login = (quote(proxy.get(part) or "", safe="") for part in ("username", "password"))
            address = f"{':'.join(login)}@{address}"
        # Scrapy's default client speaks no SOCKS.
        return None if scheme.startswith("socks") else f"{scheme or 'http'}://{address}"


class OtherRoutes:
    """One waiting request for each route on which a file that has failed is still to be tried."""

    def __init__(self, tried: str) -> None:
        self._seen = {tried}
        self.untried: deque[Request] = deque()
        self._tries_since_answer = 0

    @property
    def may_know_better(self) -> bool:
        """Whether another route is untried, or has lately reached the site."""
        return bool(self.untried) or self._tries_since_answer + 1 < len(self._seen)

    def failed(self, *, at_the_site: bool) -> None:
        self._tries_since_answer = 0 if at_the_site else self._tries_since_answer + 1

    def offer(self, key: str, request: Request) -> None:
        if key not in self._seen and len(self._seen) < _MAX_ROUTES:
            self._seen.add(key)
            self.untried.append(request.copy())


def led_to(page: Request, url: str) -> Request:
    """Stands for a request that a browser or a service makes by itself on behalf of `page`."""
    private = (TARGET, *_CREDENTIAL_META)
    return _like(page, url, {key: value for key, value in page.meta.items() if key not in private})


def has_credentials(request: Request) -> bool:
    in_headers = any(name in request.headers for name in _CREDENTIAL_HEADERS)
    return in_headers or bool(request.cookies) or "http_user" in request.meta


def _like(page: Request, url: str, meta: dict[str, Any]) -> Request:
    """The page's credentials go to its own origin only."""
    at_home = origin_of(url) == origin_of(page.url)
    names = (*_HEADERS, *_CREDENTIAL_HEADERS) if at_home else _HEADERS
    headers: dict[str, Any] = {n: page.headers.getlist(n) for n in names if n in page.headers}
    if agent := agent_before_rewrite(page):
        headers["User-Agent"] = agent
    if not at_home:
        return Request(url, headers=headers, meta=meta)
    if "@" in page.url and "http_user" not in page.meta and (login := login_in_url(page)):
        headers.setdefault("Authorization", login)
    meta.update(only(_CREDENTIAL_META, page.meta))
    return Request(url, headers=headers, cookies=page.cookies, meta=meta)
