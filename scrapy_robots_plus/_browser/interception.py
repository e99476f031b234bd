"""Holding back each request of a browser until it has been checked. Runs on the browser's loop.

Playwright's routes miss the later hops of a redirect, pop-ups and service workers. Chromium's own
interception, turned on for the whole browser, sees them all. It comes after the routes, so what
the user aborts is never checked. It does not see WebSockets, which have a route of their own, or
the pages that a site's speculation rules load ahead of time. Those rules are removed.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakSet

from playwright.async_api import (
    Browser,
    BrowserContext,
    CDPSession,
    Error,
    Page,
    Route,
    WebSocketRoute,
)
from playwright.async_api import Request as BrowserRequest
from playwright.async_api import Response as BrowserResponse
from scrapy.http import Response

from .outgoing import Decider, Kind, NoAnswer, Outgoing

_MAX_ANSWER_SECONDS = 180.0
"""The browser does not say when it gives a navigation up."""
_REMOVE_SPECULATION_RULES = """
new MutationObserver(() => {
  document.querySelectorAll("script[type=speculationrules i]").forEach((rules) => rules.remove());
}).observe(document, { childList: true, subtree: true });
"""


@dataclass
class _Tab:
    decider: Decider
    chromium: _Chromium | None = None
    main_frame: str = ""
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """The work ends with the page."""
        self.tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self.tasks.discard)
        return task

    async def decide(self, outgoing: Outgoing) -> None:
        task = self.start(self.decider.decide(outgoing))
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


class Interception:
    def __init__(self) -> None:
        self._browsers: dict[Browser, asyncio.Task[_Chromium | None]] = {}
        self._tabs: dict[Page, _Tab] = {}
        self._contexts: WeakSet[BrowserContext] = WeakSet()

    async def watch(self, page: Page, decider: Decider) -> None:
        """From now on, and until the page is given to another decider."""
        if not (tab := self._tabs.get(page)):
            tab = _Tab(decider, await self._chromium_of(page.context.browser))
            if page.context not in self._contexts:
                await page.context.add_init_script(_REMOVE_SPECULATION_RULES)
                self._contexts.add(page.context)
            if tab.chromium:
                await tab.chromium.add(page, tab)
            if decider.sees_sockets:
                await page.route_web_socket(lambda _: True, partial(_routed_socket, tab))
            page.on("response", partial(_note_navigation, page, tab))
            self._tabs[page] = tab
            page.on("close", self._closed)
        tab.decider = decider
        if not tab.chromium:  # each time, since scrapy-playwright clears a page's routes
            await page.route("**", partial(_start_routing, page, tab))
        elif not decider.is_exempt:
            tab.chromium.latest = decider

    async def _chromium_of(self, browser: Browser | None) -> _Chromium | None:
        if not browser:
            return None
        if browser not in self._browsers:
            self._browsers[browser] = asyncio.ensure_future(_Chromium.of(browser))
            browser.on("disconnected", self._disconnected)
        return await asyncio.shield(self._browsers[browser])

    def _disconnected(self, browser: Browser) -> None:
        del self._browsers[browser]

    def _closed(self, page: Page) -> None:
        tab = self._tabs.pop(page)
        for task in tab.tasks:
            task.cancel()
        if tab.chromium:
            tab.chromium.remove(tab)


class _Chromium:
    def __init__(self, session: CDPSession) -> None:
        self.latest: Decider | None = None
        """Decides on the requests that cannot be traced to a page, such as a pop-up's."""
        self._session = session
        self._frames: dict[str, _Tab] = {}
        self._answers: dict[str, asyncio.Future[dict[str, Any]]] = {}

    @classmethod
    async def of(cls, browser: Browser) -> _Chromium | None:
        try:
            chromium = cls(session := await browser.new_browser_cdp_session())
            session.on("Fetch.requestPaused", chromium._paused)
            await session.send("Fetch.enable")
        except Error:  # Firefox, WebKit, or a remote service that does not allow it
            return None
        return chromium

    async def add(self, page: Page, tab: _Tab) -> None:
        def attached(event: dict[str, Any]) -> None:
            self._frames[event["frameId"]] = tab

        session = await page.context.new_cdp_session(page)
        session.on("Page.frameAttached", attached)
        await session.send("Page.enable")
        tab.main_frame = (await session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._frames[tab.main_frame] = tab

    def remove(self, tab: _Tab) -> None:
        self._frames = {frame: its for frame, its in self._frames.items() if its is not tab}

    async def _paused(self, event: dict[str, Any]) -> None:
        key, request, frame = event["requestId"], event["request"], event.get("frameId", "")
        tab = self._frames.get(frame) or (self.latest and _Tab(self.latest))
        is_answer = "responseStatusCode" in event or "responseErrorReason" in event
        if is_answer and (answer := self._answers.get(key)) and not answer.done():
            answer.set_result(event)
        headers = event.get("responseHeaders", [])
        kept = [header for header in headers if header["name"].lower() != "speculation-rules"]
        if kept != headers:
            status = event["responseStatusCode"]
            await self._tell(
                "Fetch.continueResponse", key, responseCode=status, responseHeaders=kept
            )
            return
        if is_answer or not tab:
            await self._tell("Fetch.continueRequest", key)
            return
        kind, is_sent = Kind.SUBRESOURCE, False
        if event["resourceType"] == "Document":
            kind = Kind.PAGE if frame == tab.main_frame else Kind.FRAME

        async def send() -> Response:
            nonlocal is_sent
            is_sent = True
            if kind is not Kind.SUBRESOURCE:
                return await self._navigate(key, request["url"])
            await self._tell("Fetch.continueRequest", key)
            return Response(request["url"])

        try:
            is_redirect = "redirectedRequestId" in event
            await tab.decide(Outgoing(request["url"], request["method"], kind, is_redirect, send))
        finally:
            if not is_sent:
                await self._tell("Fetch.failRequest", key, errorReason="BlockedByClient")

    async def _navigate(self, key: str, url: str) -> Response:
        self._answers[key] = answer = asyncio.Future[dict[str, Any]]()
        try:
            if await self._tell("Fetch.continueRequest", key, interceptResponse=True):
                await asyncio.wait([answer], timeout=_MAX_ANSWER_SECONDS)
        finally:
            del self._answers[key]
        event = answer.result() if answer.done() else {}
        if "responseStatusCode" not in event:
            raise NoAnswer(event.get("responseErrorReason", ""))
        headers = [(header["name"], header["value"]) for header in event.get("responseHeaders", ())]
        return Response(url, status=event["responseStatusCode"], headers=headers)

    async def _tell(self, method: str, key: str, **params: object) -> bool:
        """False if the request has gone meanwhile, as it does with its page."""
        try:
            await self._session.send(method, {"requestId": key, **params})
        except Error:
            return False
        return True


def _start_routing(page: Page, tab: _Tab, route: Route, request: BrowserRequest) -> None:
    tab.start(_routed(page, tab, route, request))  # the next route runs only when this has returned


async def _routed(page: Page, tab: _Tab, route: Route, request: BrowserRequest) -> None:
    kind, is_sent = _kind_of(page, request), False

    async def send() -> Response:
        nonlocal is_sent
        is_sent = True
        with suppress(Error):
            await route.fallback()
            if kind is Kind.SUBRESOURCE:
                return Response(request.url)
            if response := await request.response():
                return Response(request.url, status=response.status, headers=response.headers)
        raise NoAnswer

    try:
        await tab.decide(Outgoing(request.url, request.method, kind, False, send))
    finally:
        if not is_sent:
            with suppress(Error):
                await route.abort("blockedbyclient")


async def _routed_socket(tab: _Tab, route: WebSocketRoute) -> None:
    url, is_sent = "http" + route.url.removeprefix("ws"), False  # its handshake is a plain GET

    async def send() -> Response:
        nonlocal is_sent
        is_sent = True
        route.connect_to_server()
        return Response(url)

    await tab.decide(Outgoing(url, "GET", Kind.SUBRESOURCE, False, send))
    if not is_sent:
        with suppress(Error):
            await route.close()


def _note_navigation(page: Page, tab: _Tab, response: BrowserResponse) -> None:
    if _kind_of(page, response.request) is Kind.PAGE:
        tab.decider.navigated(response.url)


def _kind_of(page: Page, request: BrowserRequest) -> Kind:
    if not request.is_navigation_request():
        return Kind.SUBRESOURCE
    return Kind.PAGE if request.frame is page.main_frame else Kind.FRAME
