"""The last step before the network, for pages, exempt requests and our own fetches."""

from collections.abc import Awaitable
from functools import partial

from scrapy import Request
from scrapy.http import Response

from .._admission import Admission, Ticket
from .._answers.files import Held
from .._browser.visit import Browsers, is_for_browser
from .._checks.verbatim import keeping_spelling
from .._files.fetcher import Fetcher
from .._files.proxies import ProxyError
from .._pacing.pacer import Pacer
from .._reporting.departures import Departures
from .._requests.gateways import resolve_location, target_url
from .._requests.kinds import ROBOTS_FETCH
from .._requests.origin import Origin, origin_of
from .._scrapy.clients import Client, Download


class Sender:
    def __init__(
        self,
        admission: Admission,
        pacer: Pacer,
        fetcher: Fetcher,
        browsers: Browsers,
        departures: Departures | None,
    ) -> None:
        self._admission, self._pacer, self._fetcher = admission, pacer, fetcher
        self._browsers, self._departures = browsers, departures

    async def send_page(self, client: Client, request: Request, ticket: Ticket) -> Response:
        verdict, download = await self._admission.last_check(request, ticket), client.send
        if not client.is_stock:
            if is_for_browser(request):
                send = partial(self._send, client)
                return await self._browsers.visit(download, request, ticket, send)
            if verdict.rules and self._admission.enforces(request):
                download = self._fetcher.routes.zyte.hop_by_hop(download, request)
        if "%" in request.url:
            download = keeping_spelling(download, request, verdict)
        return await self._send(client, download, request, ticket.origin)

    def send_exempt(self, client: Client, request: Request) -> Awaitable[Response]:
        download = client.send
        if is_for_browser(request):
            download = partial(self._browsers.visit_unchecked, download)
        return self._send_unpaced(client, download, target_url(request), request)

    async def send_own_fetch(
        self, client: Client, request: Request, ticket: Ticket | None
    ) -> Response:
        """A robots.txt has no ticket and takes no turn, but keeps off a host that is held.
        Licences and `tdmrep.json` are paced like pages.
        """
        url = ticket.url if ticket else request.meta[ROBOTS_FETCH].url
        origin = origin_of(url)
        assert origin
        slot = self._fetcher.slot(request, origin)
        if ticket:
            async with slot:
                await self._admission.last_check(request, ticket)
                fetch = partial(self._fetcher.download, client.send)
                return await self._send(client, fetch, request, origin)
        hop = request.meta[ROBOTS_FETCH]
        hop.waited = await self._pacer.group_turn(request, origin)
        async with slot, self._pacer.route_turn(request, origin):
            if (seconds := self._pacer.held_for(origin.host)) > 0:
                raise Held(f"asks for a wait of {seconds:.0f} s", retry_after=seconds)
            if (seconds := self._pacer.route_held_for(request)) > 0:
                raise ProxyError(f"its proxy or gateway asks for a wait of {seconds:.0f} s")
            send = partial(self._send_unpaced, client, client.send, url)
            response = await self._fetcher.download(send, request)
        hop.at_stake = self._pacer.file_answered(request, origin, response)
        return response

    async def _send(
        self, client: Client, download: Download, request: Request, origin: Origin
    ) -> Response:
        is_paced = self._pacer.sent(request, origin)
        # The HTTP client would resend on a broken connection at once, unpaced. Without that, a
        # kept connection would fail whenever the server's idle limit met the delay.
        client.allow_resending(not is_paced)
        hangs_up = is_paced and client.is_stock and b"Connection" not in request.headers
        if hangs_up:
            request.headers[b"Connection"] = b"close"
        try:
            response = await download(request)
        except BaseException as error:
            self._answered(request, error)
            raise
        finally:
            if hangs_up:
                request.headers.pop(b"Connection", None)
        self._fetcher.names.answered()
        self._answered(request, response)
        if response.status >= 300:
            resolve_location(request, response)
        return response

    async def _send_unpaced(
        self, client: Client, download: Download, url: str, request: Request
    ) -> Response:
        client.allow_resending(True)
        if self._departures and origin_of(url):
            return await self._departures.send(download, url, request)
        return await download(request)

    def _answered(self, request: Request, result: Response | BaseException) -> None:
        if self._departures:
            self._departures.answered(request, result)
        self._pacer.answered(request, result)
        if request not in self._admission.tickets:  # a browser's own, which passes no middleware
            self._pacer.left_downloader(request)
