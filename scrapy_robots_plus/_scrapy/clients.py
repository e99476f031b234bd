"""One adapter for each of Scrapy's HTTP clients.

A client must not hold a request in a queue of its own, from which nothing can turn it back, and
must not send a request to a paced host a second time by itself.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from .names import SINCE_2_20, class_names, require

Download = Callable[[Request], Awaitable[Response]]
_SCHEMES = ("http", "https")


class Client:
    """A download handler of which nothing is known."""

    is_stock = False
    """True for one of Scrapy's HTTP clients, and false for a subclass of one."""

    def connection(self, request: Request, origin: object) -> AbstractAsyncContextManager[None]:
        """The queue for a connection to one origin, placed before the last check."""
        return nullcontext()

    def allow_resending(self, allowed: bool) -> None:
        """Whether the client may send the next request again if its connection breaks. Twisted
        and aiohttp both read this as a download starts.
        """

    def send(self, download: Download, request: Request) -> Awaitable[Response]:
        return download(request)


class _Twisted(Client):
    """Its pool has no queue."""

    def __init__(self, handler: Any, settings: BaseSettings) -> None:
        require(handler, ["_pool.retryAutomatically"])
        self._pool = handler._pool

    def allow_resending(self, allowed: bool) -> None:
        self._pool.retryAutomatically = allowed


class _WithQueues(Client):
    """A client that would queue requests for connections. We keep its limit for a host, and raise
    its limit for all as needed. That one also keeps idle connections from using up the open files.
    """

    def __init__(self, settings: BaseSettings) -> None:
        self._per_host = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self._slots = settings.getdict("DOWNLOAD_SLOTS")
        self._queues: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._downloads = 0

    def connection(self, request: Request, origin: object) -> AbstractAsyncContextManager[None]:
        if not (self._per_host and origin):
            return nullcontext()
        slot = self._slots.get(request.meta.get("download_slot"), {})
        limit = max(self._per_host, slot.get("concurrency", 0))
        route = origin, request.meta.get("proxy"), limit
        queue = self._queues.get(route)
        if queue is None:
            queue = self._queues[route] = asyncio.Semaphore(limit)
        return queue

    async def send(self, download: Download, request: Request) -> Response:
        self._downloads += 1
        self._allow_connections(self._downloads)
        try:
            return await download(request)
        finally:
            self._downloads -= 1

    def _allow_connections(self, count: int) -> None:
        raise NotImplementedError


class _Aiohttp(_WithQueues):
    def __init__(self, handler: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
        names = "_retry_connection", "connector._limit", "connector._limit_per_host"
        require(handler, (f"_session.{name}" for name in names))
        self._session, self._connector = handler._session, handler._session.connector
        self._connector._limit_per_host = 0  # no limit

    def allow_resending(self, allowed: bool) -> None:
        self._session._retry_connection = allowed

    def _allow_connections(self, count: int) -> None:
        if 0 < self._connector._limit < count:
            self._connector._limit = count


class _Httpx(_WithQueues):
    """It never sends a request again by itself."""

    def __init__(self, handler: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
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


_ADAPTERS: dict[str, Callable[[Any, BaseSettings], Client]] = {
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
        # Even a lazy handler is loaded now, so that a missing name stops the crawl at its start.
        self._clients = {scheme: self._adapt(scheme) for scheme in _SCHEMES}

    def of(self, request: Request) -> Client:
        if not (SINCE_2_20 and (name := request.meta.get("download_handler"))):
            return self._clients.get(request.url.partition(":")[0]) or Client()
        if name not in self._clients:
            self._clients[name] = self._adapt(name)
        return self._clients[name]

    def send(self, request: Request) -> Awaitable[Response]:
        return self.of(request).send(self._download, request)

    def _adapt(self, name: str) -> Client:
        handler = self._handlers._get_handler(name)
        for path in class_names(handler):
            if path.startswith("scrapy.") and (adapter := _ADAPTERS.get(path.rpartition(".")[2])):
                client = adapter(handler, self._settings)
                client.is_stock = type(handler).__module__.startswith("scrapy.")
                return client
        return Client()
