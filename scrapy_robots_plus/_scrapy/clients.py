"""One adapter for each of Scrapy's HTTP clients.

A client must not hold a request in a queue of its own, from which nothing can turn it back, and
must not send a request to a paced host a second time by itself. Nor may it keep a connection for
which such a request has said `close`: Twisted and aiohttp do, unless the server says so too.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from .._requests.kinds import ROBOTS_FETCH
from .._requests.origin import origin_of
from .names import SINCE_2_20, class_names, has, require

Download = Callable[[Request], Awaitable[Response]]
_Check = Callable[["Client", Request], Awaitable[Response]]
_SCHEMES = ("http", "https")
_UNWATCHED = (
    "The HTTP client may use a connection that the server is closing, and the report leaves out "
    "what it sends again by itself"
)

on_attempt: ContextVar[Callable[[], None] | None] = ContextVar("on_attempt", default=None)
"""Set for a download, it is called each time that the client is about to send the request."""


class Client:
    """A download handler of which nothing is known."""

    is_stock = False
    """True for one of Scrapy's HTTP clients, and false for a subclass of one."""

    def __init__(self, download: Download) -> None:
        self.send = download

    def queue(self, check: _Check, request: Request) -> Awaitable[Response]:
        """Puts the wait for a connection before the last check."""
        return check(self, request)

    def allow_resending(self, allowed: bool) -> None:
        """Whether the client may send the next request again if its connection breaks. Twisted
        and aiohttp both read this as a download starts.
        """


class _Twisted(Client):
    """Its pool has no queue."""

    def __init__(self, download: Download, handler: Any, settings: BaseSettings) -> None:
        super().__init__(download)
        require(handler, ["_pool.retryAutomatically"])
        self._pool = handler._pool
        if has(self._pool, ["getConnection"], _UNWATCHED):
            self._get, self._pool.getConnection = self._pool.getConnection, self._get_connection

    def allow_resending(self, allowed: bool) -> None:
        self._pool.retryAutomatically = allowed

    def _get_connection(self, key: object, endpoint: object) -> object:
        if tell := on_attempt.get():
            connecting = self._get(key, watched := _Endpoint(endpoint))
            # Any later connection to this endpoint takes the place of a kept one that broke.
            watched.on_connect = tell
            tell()
        else:
            connecting = self._get(key, endpoint)
        return connecting if self._pool.retryAutomatically else connecting.addCallback(_Connection)


class _Connection:
    def __init__(self, protocol: Any) -> None:
        self._protocol = protocol

    def request(self, request: Any) -> object:
        if request.headers.getRawHeaders(b"Connection") == [b"close"]:
            request.headers.removeHeader(b"Connection")
            request.persistent = False  # for which Twisted writes that header itself
        return self._protocol.request(request)


class _Endpoint:
    on_connect: Callable[[], None] | None = None

    def __init__(self, endpoint: Any) -> None:
        self._endpoint = endpoint

    def connect(self, factory: object) -> object:
        if self.on_connect:
            self.on_connect()
        return self._endpoint.connect(factory)


class _WithQueues(Client):
    """A client that would queue requests for connections. We keep its limit for a host, and raise
    its limit for all as needed. That one also keeps idle connections from using up the open files.
    """

    def __init__(self, download: Download, settings: BaseSettings) -> None:
        super().__init__(self._send)
        self._download = download
        self._per_host = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._slots = settings.getdict("DOWNLOAD_SLOTS")
        self._queues: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._downloads = 0

    async def queue(self, check: _Check, request: Request) -> Response:
        if not self._per_host or ROBOTS_FETCH in request.meta:  # files have slots of their own
            return await check(self, request)
        slot = self._slots.get(request.meta.get("download_slot"), {})
        limit = max(self._per_host, slot.get("concurrency", 0))
        route = origin_of(request.url), request.meta.get("proxy"), limit
        async with self._queues.setdefault(route, asyncio.Semaphore(limit)):
            return await check(self, request)

    async def _send(self, request: Request) -> Response:
        self._downloads += 1
        self._allow_connections(self._downloads)
        try:
            return await self._download(request)
        finally:
            self._downloads -= 1

    def _allow_connections(self, count: int) -> None:
        raise NotImplementedError


class _Aiohttp(_WithQueues):
    def __init__(self, download: Download, handler: Any, settings: BaseSettings) -> None:
        super().__init__(download, settings)
        names = "_retry_connection", "connector._limit", "connector._limit_per_host"
        require(handler, (f"_session.{name}" for name in names))
        self._session, self._connector = handler._session, handler._session.connector
        self._connector._limit_per_host = 0  # no limit
        if has(self._connector, ["connect"], _UNWATCHED):
            self._get, self._connector.connect = self._connector.connect, self._get_connection

    def allow_resending(self, allowed: bool) -> None:
        self._session._retry_connection = allowed

    async def _get_connection(self, request: Any, *args: object, **options: object) -> object:
        if tell := on_attempt.get():
            tell()
        connection = await self._get(request, *args, **options)
        if request.headers.get("Connection") == "close":
            connection.protocol.force_close()
        return connection

    def _allow_connections(self, count: int) -> None:
        if 0 < self._connector._limit < count:
            self._connector._limit = count


class _Httpx(_WithQueues):
    """It never sends a request again by itself."""

    def __init__(self, download: Download, handler: Any, settings: BaseSettings) -> None:
        super().__init__(download, settings)
        # Scrapy 2.15 has one client. Later ones add a client for each proxy, from `_limits`.
        client = "_client" if hasattr(handler, "_client") else "_default_client"
        require(handler, [f"{client}._transport._pool._max_connections"])
        self._pool = getattr(handler, client)._transport._pool
        if client == "_default_client":
            require(handler, ["_limits.max_connections"])
            handler._limits = type(handler._limits)(
                **{**vars(handler._limits), "max_connections": None}
            )

    def _allow_connections(self, count: int) -> None:
        self._pool._max_connections = max(self._pool._max_connections, count)


_ADAPTERS: dict[str, Callable[[Download, Any, BaseSettings], Client]] = {
    "HTTP11DownloadHandler": _Twisted,
    "AiohttpDownloadHandler": _Aiohttp,
    "HttpxDownloadHandler": _Httpx,
}


class Clients:
    def __init__(self, handlers: Any, settings: BaseSettings) -> None:
        require(handlers, ["_get_handler", "download_request_async"])
        self._handlers = handlers
        self._settings = settings
        self._download: Download = handlers.download_request_async
        self._unknown = Client(self._download)
        # Even a lazy handler is loaded now, so that a missing name stops the crawl at its start.
        self._clients = {scheme: self._adapt(scheme) for scheme in _SCHEMES}

    def of(self, request: Request) -> Client:
        if not (SINCE_2_20 and (name := request.meta.get("download_handler"))):
            return self._clients.get(request.url.partition(":")[0]) or self._unknown
        if name not in self._clients:
            self._clients[name] = self._adapt(name)
        return self._clients[name]

    def _adapt(self, name: str) -> Client:
        handler = self._handlers._get_handler(name)
        for path in class_names(handler):
            if path.startswith("scrapy.") and (adapter := _ADAPTERS.get(path.rpartition(".")[2])):
                client = adapter(self._download, handler, self._settings)
                client.is_stock = type(handler).__module__.startswith("scrapy.")
                return client
        return self._unknown
