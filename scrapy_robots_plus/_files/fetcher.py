"""One try at one file, through the user's middlewares and safe from them."""

from __future__ import annotations

import math
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from scrapy import Request
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from twisted.internet.defer import Deferred
from w3lib.url import safe_url_string

from .._answers.errors import Drop, RobotsForbidden
from .._answers.files import File, Held, ServerError, is_denial, means_try_again
from .._answers.outage import doubled
from .._answers.refusals import retry_after
from .._requests.gateways import is_routes_own, target_url
from .._requests.kinds import ROBOTS_FETCH, ROBOTS_TXT
from .._requests.origin import Origin, origin_of
from .._robotstxt.lines import MAX_SIZE
from .._robotstxt.printable import without_credentials
from .._scrapy.clients import Download
from .._scrapy.engine import EngineAdapter
from .._settings.config import Config
from .._time.waits import Waits
from .bodies import Meter, unpacked, unrendered, whole_body
from .hops import Hop, may_be_replayed, needs_middlewares
from .names import Names
from .proxies import ProxyError, failure_of, is_from_proxy, through
from .routes import Routes, has_credentials
from .slots import FetchSlots
from .stops import Stops
from .targets import Answer, Redirect, RedirectTargets

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_MAX_REDIRECTS = 10
_MAX_DOWNLOADS_A_HOP = 10
_FIRST_TIMEOUT = 30.0
_GATEWAYS_OWN = (402, 422)
"""Scraping APIs answer these when an account is out of credit, or a fetch fails."""
_GATEWAY_TRIES = 4
"""Any other denial through a gateway counts at this try, which is after 3.5 s."""


class Fetcher:
    def __init__(
        self, crawler: Crawler, engine: EngineAdapter, waits: Waits, config: Config
    ) -> None:
        settings = crawler.settings
        self.slots = FetchSlots(settings, waits, engine.wake)
        self.routes = Routes(settings, config.fetch_meta)
        self.names = Names(waits.clock)
        self._crawler = crawler
        self._stops = Stops(crawler.signals)
        self._patience = config.patience
        self._engine = engine
        self._waits = waits
        self._clock = waits.clock
        self._targets = RedirectTargets(waits, config.ttl)
        self._cache_only = settings.getbool("HTTPCACHE_IGNORE_MISSING")
        self._max_timeout = settings.getfloat("DOWNLOAD_TIMEOUT") or 180.0
        self._meta: dict[str, Any] = {
            "allow_offsite": True,
            "dont_redirect": True,
            "dont_retry": True,
            "download_fail_on_dataloss": False,
            "download_maxsize": MAX_SIZE,
            "download_warnsize": 0,
        }

    def timeout(self, failures: int) -> float:
        """Short at first, to free the slots of hosts that hang, and in the end as a page's."""
        return doubled(_FIRST_TIMEOUT, failures, self._max_timeout)

    async def fetch(
        self, url: str, first: Request, old: File | None, failures: int, *, doubts_proxy: bool
    ) -> File:
        """Fetch `url` as `first` would go out. Raises whatever made it unreachable."""
        is_robots_txt = url.endswith(ROBOTS_TXT)
        location = url
        for _ in range(_MAX_REDIRECTS + 1):
            # An empty copy may be one that an earlier release let a handler cut.
            known = old if old and old.body and old.final_url == location else None
            hop = Hop(
                location,
                is_first=is_robots_txt and location == url,
                at_home=origin_of(location) == origin_of(target_url(first)),
                is_robots_txt=is_robots_txt,
                is_conditional=bool(known),
                is_retry=bool(failures),
                doubts_proxy=doubts_proxy and is_robots_txt,
                # The last try must come within the patience. The pauses before it double.
                doubts_gateway=failures + 1 < _GATEWAY_TRIES and 2**failures < self._patience,
                timeout=self.timeout(failures),
            )
            request = self._request(hop, first, known)
            ask = partial(self._ask, request, location, known)
            is_shared = not hop.at_home or (
                location in self._targets and not has_credentials(request)
            )
            answer = await (self._targets.get(location, ask) if is_shared else ask())
            if isinstance(answer, File):
                return answer if answer.url == url else replace(answer, url=url)
            if not (location := answer.location):
                break
        return File(url, url, answer.status, self._clock.wall())

    def slot(self, request: Request, origin: Origin) -> AbstractAsyncContextManager[None]:
        return self.slots.slot(origin.host, is_retry=request.meta[ROBOTS_FETCH].is_retry)

    async def download(self, download: Download, request: Request) -> Response:
        """Stands between one of our requests and the network."""
        hop: Hop = request.meta[ROBOTS_FETCH]
        hop.downloads += 1
        if hop.downloads > _MAX_DOWNLOADS_A_HOP:
            raise IgnoreRequest("a middleware keeps repeating the request")
        hop.via_gateway = origin_of(request.url) != origin_of(hop.url)
        if not (hop.at_home or hop.via_gateway):  # a gateway's key may be in that header
            request.headers.pop("Authorization", None)
        self.routes.make_plain(request)
        hop.proxy = request.meta.get("proxy")
        # A handler that never sends `bytes_received` cannot be stopped at the cap.
        is_stock = self._engine.clients.of(request).is_stock
        request.meta["download_maxsize"] = 0 if is_stock else 128 * MAX_SIZE
        # After ours: at its own time-out, a client may hand over the start of a file as the whole.
        request.meta["download_timeout"] = hop.timeout + 1
        hop.meter = Meter()
        if not hop.is_robots_txt:
            download = self.routes.zyte.hop_by_hop(download, request)
        try:
            with self._stops.downloading():
                response = await self._within(hop.timeout, self._clock.start(download(request)))
        except Exception as error:
            if hop.proxy and not isinstance(error, IgnoreRequest):
                raise failure_of(hop.proxy, error) from error
            if hop.is_first and not hop.via_gateway:
                self.names.failed(hop.url, error)
            raise
        finally:
            request.meta["download_maxsize"] = MAX_SIZE
        self.names.answered(is_new_host=hop.is_first and not hop.is_retry)
        response = unpacked(response, hop.meter)
        hop.is_route_busy = is_routes_own(request, response)
        hop.raw = response.copy()  # middlewares write on the headers
        is_not_modified = response.status == 304 and hop.is_conditional
        request.meta["dont_cache"] = is_not_modified or not may_be_replayed(response, hop)
        return response

    async def _within(self, seconds: float, downloading: Deferred[Response]) -> Response:
        """Some clients time each read and not the whole, so a file that drips would never end."""
        ended: Deferred[Response] = Deferred()
        downloading.addBoth(lambda result: None if ended.called else ended.callback(result))

        def time_out() -> None:
            if not ended.called:
                ended.errback(TimeoutError(f"the download took longer than {seconds:g} s"))

        timer = self._clock.call_later(seconds, time_out)
        try:
            return await self._waits.on(ended)
        finally:
            downloading.cancel()  # if it has not ended
            timer.cancel()

    async def _ask(self, request: Request, url: str, known: File | None) -> Answer:
        try:
            response = await self._through_middlewares(request)
        except RobotsForbidden as error:
            if error.obstacle:
                raise Held(error.obstacle.cause, retry_after=error.obstacle.seconds) from None
            return Redirect("", self._clock.wall(), 404)
        status, headers, now = response.status, response.headers, self._clock.wall()
        hop: Hop = request.meta[ROBOTS_FETCH]
        proxy = hop.proxy
        if status == 407 or (proxy and is_from_proxy(response)):
            raise ProxyError(f"HTTP {status}{through(proxy)} is not the site's answer")
        if hop.is_route_busy:
            why = f"HTTP {status}{through(proxy)}, the route's own refusal"
            raise ServerError(why, status, retry_after(response, now), at_stake=math.inf)
        if hop.via_gateway and (
            status in _GATEWAYS_OWN or (is_denial(status) and hop.doubts_gateway)
        ):
            raise ServerError(f"HTTP {status} may be the gateway's own answer", status)
        if proxy and is_denial(status) and hop.doubts_proxy:
            raise ProxyError(f"HTTP {status}{through(proxy)} may not be the site's answer")
        if means_try_again(status):
            why, wait = f"HTTP {status}{through(proxy)}", retry_after(response, now)
            raise ServerError(why, status, wait, at_stake=hop.at_stake, waited=hop.waited)
        if status == 304:
            if not known:
                raise ServerError("HTTP 304 to a request that was not conditional", status)
            return replace(known, fetched_at=now)
        if status < 300:
            etag, modified = headers.get("ETag") or b"", headers.get("Last-Modified") or b""
            body = whole_body(response)
            if hop.via_gateway:
                body = unrendered(body)
            return File(url, url, status, now, body, etag, modified)
        if status < 400:
            return Redirect(_target_of(url, headers.get("Location") or b""), now, status)
        return File(url, url, status, now)

    def _request(self, hop: Hop, first: Request, known: File | None) -> Request:
        origin = origin_of(hop.url)
        assert origin
        request = self.routes.request(hop.url, first)
        request.callback, request.priority = NO_CALLBACK, 1000
        if known and known.etag:
            request.headers["If-None-Match"] = known.etag
        if known and known.last_modified:
            request.headers["If-Modified-Since"] = known.last_modified
        request.meta.update(
            self._meta,
            dont_obey_robotstxt=hop.is_robots_txt,  # any other file is checked and paced as a page
            download_slot=origin.url,  # not the pages' slot, which a file that hangs would hold up
            is_robotstxt_request=hop.is_robots_txt,  # as the built-in middleware marks its own
        )
        request.meta[ROBOTS_FETCH] = hop
        return request

    async def _through_middlewares(self, request: Request) -> Response:
        self._waits.check()
        hop: Hop = replace(request.meta[ROBOTS_FETCH])
        request.meta[ROBOTS_FETCH] = hop
        try:
            response = await self._engine.download(request)
        except Exception as error:
            raw = hop.raw or (None if isinstance(error, Drop) else self._cached(request))
            if raw is None:
                self._engine.close_if_asked(error)
                raise
            response = raw  # a middleware disliked it, but it is the site's word
        else:
            raw = hop.raw or (self._cached(request) if "cached" in response.flags else None)
        finally:
            hop.raw = None  # the request may linger, and the body must not
        if raw is not None and not needs_middlewares(raw, response, hop):
            response = raw
        is_replayed = "cached" in response.flags and not hop.downloads
        may_ask_again = not (self._cache_only or request.meta.get("dont_cache"))
        if is_replayed and may_ask_again and not may_be_replayed(response, hop):
            request.meta["dont_cache"] = True
            return await self._through_middlewares(request)
        return response

    def _cached(self, request: Request) -> Response | None:
        """The HTTP cache's answer, as it was before the middlewares saw it."""
        if not self._engine.is_cached(request):
            return None
        cache = self._crawler.get_downloader_middleware(HttpCacheMiddleware)
        assert cache
        response: Response | None = cache.storage.retrieve_response(self._crawler.spider, request)
        return response and response.replace(flags=["cached"])


def _target_of(url: str, location: bytes) -> str:
    try:
        target = without_credentials(urljoin(url, safe_url_string(location)))
    except ValueError:
        return ""
    return target if location and origin_of(target) else ""
