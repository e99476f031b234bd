"""How many files are fetched at once."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from scrapy.utils.asyncio import call_later
from twisted.internet.defer import DeferredSemaphore

from .context import Context
from .fetch import SLOW_SECONDS

_MIN_SLOTS = 64
_SLOW_SLOTS = 128
"""With the rest, this stays under the 256 open files that macOS allows a process by default."""


class FetchSlots:
    """A fetch that turns out slow makes way for the next, so that a few hosts that hang do not
    hold up all others.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        limit = max(_MIN_SLOTS, context.crawler.settings.getint("CONCURRENT_REQUESTS"))
        self._young = DeferredSemaphore(limit)
        self._all = DeferredSemaphore(limit + _SLOW_SLOTS)
        context.engine.widen_connection_pools(self._all.limit)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        gate, waits = self._context.gate, self._context.waits
        gate.queued_fetches += 1
        try:
            await waits.on(self._all.acquire())
            await waits.on(self._young.acquire())
        finally:
            gate.queued_fetches -= 1
            self._context.engine.wake()
        held = [self._all, self._young]
        slow = call_later(SLOW_SECONDS, lambda: held.pop().release())
        try:
            yield
        finally:
            slow.cancel()
            for semaphore in held:
                # Through the reactor, or a queue of cached files would be one ever deeper call.
                call_later(0, semaphore.release)
