"""One request's way, from the middleware to the network and back.

1. `admit`, at the middleware: check the site's files, and wait for the host's turn.
2. `download`, after every other middleware and the download slot: check once more, and send.
3. `before_retry`: if the site has refused, find out whether the page goes again.
4. `received` or `take_back`, at the middleware again: read the response's own signals, or queue
   what was turned back.
"""

from collections.abc import Awaitable

from scrapy import Request
from scrapy.http import Response

from .._admission import Admission, Ticket
from .._answers.errors import Drop
from .._checks.body_files import delete_body_file
from .._requests.gateways import target_url
from .._requests.kinds import ROBOTS_FETCH
from .._scrapy.clients import Client
from .._waiting.handback import not_to_filter
from .inspection import Inspection
from .retrying import Retrying
from .sending import Sender


class Guard:
    def __init__(
        self, admission: Admission, sender: Sender, retrying: Retrying, inspection: Inspection
    ) -> None:
        self._admission, self._sender = admission, sender
        self._retrying, self._inspection = retrying, inspection
        self.admit = admission.admit
        self.before_retry, self.left_downloader = retrying.before_retry, admission.left_downloader

    def download(self, client: Client, request: Request) -> Awaitable[Response]:
        ticket = self._admission.tickets.get(request)
        if ticket and ticket.url != target_url(request):
            return self._download_changed(client, request, ticket)
        if ROBOTS_FETCH in request.meta:
            return self._sender.send_own_fetch(client, request, ticket)
        if ticket:
            return self._sender.send_page(client, request, ticket)
        return self._sender.send_exempt(client, request)

    async def received(self, request: Request, response: Response) -> Request | Response:
        """Returns what `process_response` does. Raises what the errback is to get."""
        if await self._retrying.goes_again(request, response):
            delete_body_file(response)
            return _next_try(request)
        try:
            return await self._inspection.inspect(request, response)
        except Drop:
            delete_body_file(response)
            raise

    def take_back(self, request: Request, error: Exception) -> Request | None:
        """Returns what `process_exception` does."""
        if self._retrying.goes_again_after(request, error):  # one that Scrapy does not retry
            return _next_try(request)
        return self._admission.take_back(request, error)

    async def _download_changed(self, client: Client, request: Request, old: Ticket) -> Response:
        await self._admission.admit_changed(request, old)
        return await self.download(client, request)


def _next_try(request: Request) -> Request:
    return not_to_filter(request.replace(priority=request.priority - 1))
