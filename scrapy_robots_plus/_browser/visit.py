"""One Scrapy request in a browser, with all that its page goes on to ask for."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.asyncio import is_asyncio_available
from scrapy.utils.misc import load_object

from .._admission import Ticket
from .._answers.errors import Drop, RobotsForbidden, Stopped, TurnedBack
from .._checks.robots import Verdict
from .._files.routes import led_to
from .._reporting.reporter import Reporter
from .._requests.origin import Origin, origin_of
from .._scrapy.clients import Download
from .guard import BrowserGuard, Send
from .outgoing import Kind, NoAnswer, Outgoing, on_loop

if TYPE_CHECKING:
    from playwright.async_api import Page

    from .interception import Interception

_INIT = "playwright_page_init_callback"
_PAGE = "playwright_page"
_PLAYWRIGHT_TIMEOUT = 30.0
_MAX_FILE_WAIT = 5.0
_RESTARTS = "_robots_plus_restarts"
_MAX_RESTARTS = 2
_TURNS_IN_A_PAGE = 3
"""A page's time-outs grow by so many of its host's delays."""


def is_for_browser(request: Request) -> bool:
    return bool(request.meta.get("playwright")) and is_asyncio_available()


class Browsers:
    """What the visits of a crawl share."""

    def __init__(self, settings: BaseSettings, guard: BrowserGuard, reporter: Reporter) -> None:
        self.guard = guard
        self.reporter = reporter
        self._settings = settings
        self._interception: Interception | None = None

    @property
    def timeout(self) -> float:
        """Seconds for a navigation, where 0 is no limit."""
        setting = self._settings["PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT"]
        return _PLAYWRIGHT_TIMEOUT if setting is None else float(setting) / 1000

    async def visit(
        self, download: Download, request: Request, ticket: Ticket, send: Send
    ) -> Response:
        """For a request that has passed its last check."""
        if ticket.origin != origin_of(request.url):  # the browser will see only the gateway
            return await send(partial(self.visit_unchecked, download), request, ticket.origin)
        assert ticket.verdict
        visit = Visit(self, request, send, ticket.verdict.pace.delay(self.guard.clock.wall()))
        response = await visit.download(download)
        for url in filter(origin_of, visit.navigations):
            if url not in visit.admitted:
                await self.guard.admission.check_followed(request, url)
            elif later := visit.admitted[url]:
                ticket.sent_under, ticket.redirected_to = later, url
        return response

    async def visit_unchecked(self, download: Download, request: Request) -> Response:
        return await Visit(self, request).download(download)

    async def watch(self, page: Page, visit: Visit) -> None:
        from .interception import Interception  # Playwright is optional

        self._interception = self._interception or Interception()
        await self._interception.watch(page, visit)


class Visit:
    def __init__(
        self, browsers: Browsers, request: Request, send: Send | None = None, delay: float = 0.0
    ) -> None:
        """`send` tells the pacer of a navigation. Without it, the page is exempt."""
        self.is_exempt = send is None
        checks_subresources = browsers.guard.checks_subresources and not self.is_exempt
        self.sees_sockets = checks_subresources or bool(browsers.reporter.departures)
        self.navigations: list[str] = []
        """Each URL that has answered the main frame."""
        self.admitted: dict[str, Verdict | None] = {}
        """Those that were checked before they left. None is for the request's own verdict."""
        self._browsers, self._guard = browsers, browsers.guard
        self._request, self._send = request, send
        self._extra_time = delay * _TURNS_IN_A_PAGE
        self._loop = self._browser_loop = asyncio.get_running_loop()
        self._own_init, self._own_page = request.meta.get(_INIT), request.meta.get(_PAGE)
        self._page: Page | None = None
        self._is_ready = self._has_begun = self._is_waiting = False
        self._has_sent = False
        self._is_first_chain = True
        self._navigation: asyncio.Task[Any] | None = None
        self._waiting_hop: str | None = None
        """A redirect of the request itself that has not been let go yet."""
        self._ended: asyncio.Future[Exception] = self._loop.create_future()

    async def download(self, download: Download) -> Response:
        request = self._request
        request.meta[_INIT] = self._init_page
        downloading = asyncio.ensure_future(download(request))
        try:
            either: list[asyncio.Future[Any]] = [downloading, self._ended]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not downloading.done() and self._browser_loop is self._loop:
                downloading.cancel()  # or the page's methods would wait for what never comes
            await asyncio.wait([downloading])
        finally:
            downloading.cancel()
            request.meta.pop(_INIT, None)
            if self._own_init:
                request.meta[_INIT] = self._own_init
        has_failed = downloading.cancelled() or downloading.exception()
        error = self._ended.result() if self._ended.done() else None
        self._ended.cancel()
        if not (error or has_failed):
            if self._send and not self._page and (origin := origin_of(request.url)):
                # No browser took it after all, and the pacer has yet to hear of it.
                return await self._send(lambda _: downloading, request, origin)
            return downloading.result()
        return await self._recover(error) or downloading.result()

    async def decide(self, outgoing: Outgoing) -> None:
        browser_loop = asyncio.get_running_loop()

        async def send(_: Request) -> Response:
            return await on_loop(browser_loop, outgoing.send())

        await on_loop(self._loop, self._decide(outgoing, send))

    def navigated(self, url: str) -> None:
        self.navigations.append(url)

    async def _recover(self, error: Exception | None) -> Response | None:
        """The download has failed, or `error` has ended it. Waiting must not cost the request."""
        request, hop = self._request, self._waiting_hop
        restarts = request.meta.get(_RESTARTS, 0)
        if self._navigation:
            self._navigation.cancel()
        if hop and not isinstance(error, Stopped):  # it goes on waiting in Scrapy's queues
            await self._close_page()
            return Response(request.url, status=302, headers={"Location": hop})
        if self._is_waiting and not error and restarts < _MAX_RESTARTS:
            # A page that has sent nothing can start again at no cost to its site.
            request.meta[_RESTARTS] = restarts + self._has_sent
            error = TurnedBack()
        if isinstance(error, (TurnedBack, Stopped)) or not request.meta.get(_PAGE):
            await self._close_page()
        if error:
            raise error
        return None

    async def _init_page(self, page: Page, request: Request) -> None:
        self._page, self._browser_loop, self._is_ready = page, asyncio.get_running_loop(), False
        try:
            await self._browsers.watch(page, self)
        except Exception as error:
            if not page.is_closed():  # scrapy-playwright would only log it, and go on unchecked
                self._loop.call_soon_threadsafe(self._end, error)
                await page.route("**", lambda route: route.abort())
            return
        if self._extra_time and (timeout := self._browsers.timeout):
            page.set_default_navigation_timeout((timeout + self._extra_time) * 1000)
            page.set_default_timeout((_PLAYWRIGHT_TIMEOUT + self._extra_time) * 1000)
        try:
            if self._own_init:
                await load_object(self._own_init)(page, request)
        finally:
            self._is_ready = True

    async def _decide(self, outgoing: Outgoing, send: Download) -> None:
        origin, departures = origin_of(outgoing.url), self._browsers.reporter.departures
        for_file = min(_MAX_FILE_WAIT, self._browsers.timeout / 3 or _MAX_FILE_WAIT)
        with suppress(NoAnswer, Stopped):  # the browser reports a failure itself
            if not origin:
                await send(self._request)
                return
            request = led_to(self._request, outgoing.url)
            if outgoing.kind is Kind.SUBRESOURCE:
                if not self._send or await self._guard.admits_subresource(
                    request, origin, for_file
                ):
                    if departures:
                        departures.subresource(outgoing.url)
                    await send(request)
            elif not self._send:
                # Whoever began the visit has recorded the request itself.
                is_first = outgoing.kind is Kind.PAGE and self._is_ready and not self._has_begun
                self._has_begun |= is_first
                if departures and not is_first:
                    send = partial(departures.send, send, outgoing.url)
                await send(request)
            elif outgoing.kind is Kind.PAGE:
                self._is_waiting = True
                admitted = await self._admit_page(outgoing, request, origin)
                self._is_waiting = False
                if admitted:
                    self._has_sent = True
                    await self._send(send, admitted, origin)
            else:
                for_turn = for_file + self._extra_time
                if await self._guard.admits_frame(request, origin, for_file, for_turn):
                    await self._send(send, request, origin)

    async def _admit_page(
        self, outgoing: Outgoing, request: Request, origin: Origin
    ) -> Request | None:
        """The request that holds the host's turn, or None if the navigation is blocked."""
        if self._navigation and not outgoing.is_redirect:
            self._navigation.cancel()  # the browser has dropped it for this one
        self._navigation, self._waiting_hop = asyncio.current_task(), None
        if self._ended.done() and not self._ended.cancelled():
            return None
        # The user's own callback may navigate first, to log in for instance.
        is_first = self._is_ready and not self._has_begun
        if self._has_begun and not outgoing.is_redirect:
            self._is_first_chain = False
        elif self._has_begun and self._is_first_chain and outgoing.method == "GET":
            self._waiting_hop = outgoing.url
        self._has_begun |= is_first
        try:
            is_own = is_first and origin == origin_of(self._request.url)
            if is_own and self._guard.has_turn(self._request, origin):
                self.admitted[outgoing.url] = None
                return self._request
            self.admitted[outgoing.url] = await self._guard.admission.admit_here(request, origin)
        except (TurnedBack, Stopped) as error:
            self._end(error)
            return None
        except Drop as drop:
            if isinstance(drop, RobotsForbidden) and not drop.obstacle:
                self._waiting_hop = None
            if not self._waiting_hop:
                self._browsers.reporter.refused(request, drop)
            self._end(drop)
            return None
        self._waiting_hop = None
        return request

    def _end(self, error: Exception) -> None:
        if not self._ended.done():
            self._ended.set_result(error)

    async def _close_page(self) -> None:
        """Unless the request came with it."""
        if self._page and self._page is not self._own_page:
            self._request.meta.pop(_PAGE, None)
            await on_loop(self._browser_loop, self._page.close())
