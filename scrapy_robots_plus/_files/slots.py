"""How many files are downloaded at once."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from scrapy.settings import BaseSettings
from twisted.internet.defer import DeferredSemaphore

from .._time.waits import Waits

_MIN_SLOTS = 64
_MIN_SLOW_SLOTS = 128
_MIN_RETRY_SLOTS = 32
"""Together these stay under the 256 open files that macOS allows a process by default."""
_MAX_OPEN_FILES = 32768
"""A system has about this many ports to connect from."""
_SLOW_SECONDS = 1.0
_STALL_SECONDS = 0.1
"""If no download has ended for this long, neither the CPU nor the network is busy with them."""
_LATE_SECONDS = 5.0
"""An answer this late may have stood in a queue, such as that for name look-ups."""


class FetchSlots:
    """A slot is taken just before the network, so a fetch that waits for its host holds none.

    A download that turns out slow makes way for the next, as far as the limit on open files
    allows, so that hosts that hang do not hold up the others. Retries have slots of their own, so
    they never crowd out first tries.
    """

    def __init__(self, settings: BaseSettings, waits: Waits, wake: Callable[[], None]) -> None:
        """`wake` is called when the queue for the slots gets shorter."""
        self.queued = 0
        self._waits = waits
        self._wake = wake
        pages = settings.getint("CONCURRENT_REQUESTS")
        limit = max(_MIN_SLOTS, pages)
        self._young = DeferredSemaphore(limit)
        self._usual = limit + _MIN_SLOW_SLOTS
        files = _open_files()  # a sixteenth for retries, and three for the rest of the crawl
        self._all = DeferredSemaphore(max(self._usual, files * 3 // 4 - pages))
        self._retries = DeferredSemaphore(max(_MIN_RETRY_SLOTS, files // 16))
        self._ended_at = self._late_at = -math.inf
        self._per_host = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN") or limit
        self._hosts: dict[str, DeferredSemaphore] = {}

    @contextmanager
    def in_queue(self) -> Iterator[None]:
        self.queued += 1
        try:
            yield
        finally:
            self.queued -= 1
            self._wake()

    @asynccontextmanager
    async def slot(self, host: str, *, is_retry: bool) -> AsyncIterator[None]:
        clock = self._waits.clock
        if is_retry:
            await self._take(self._retries)
            try:
                yield
            finally:
                clock.call_later(0, self._retries.release)
            return
        if host not in self._hosts:
            self._hosts[host] = DeferredSemaphore(self._per_host)
        await self._take(self._hosts[host])
        with self.in_queue():
            await self._take(self._all)
            await self._take(self._young)
        began, is_young, has_host = clock.now(), True, True
        timer = clock.call_later(_STALL_SECONDS, lambda: check())

        def make_way(*, in_all: bool, at_host: bool) -> None:
            nonlocal is_young, has_host
            if is_young and in_all:
                is_young = False
                self._young.release()
            if has_host and at_host:
                has_host = False
                self._release_host(host)

        def check() -> None:
            nonlocal timer
            is_slow = clock.now() - began >= _SLOW_SECONDS
            make_way(in_all=self._may_make_way(is_slow=is_slow), at_host=is_slow)
            if is_young or has_host:
                timer = clock.call_later(_STALL_SECONDS, check)

        def end() -> None:
            make_way(in_all=True, at_host=True)
            self._all.release()

        try:
            yield
            if clock.now() - began > _LATE_SECONDS:
                self._late_at = clock.now()
        finally:
            timer.cancel()
            self._ended_at = clock.now()
            # Through the reactor, or a queue of failures would be one ever deeper call.
            clock.call_later(0, end)

    async def _take(self, semaphore: DeferredSemaphore) -> None:
        if not (taken := semaphore.acquire()).called:
            await self._waits.on(taken)

    def _may_make_way(self, *, is_slow: bool) -> bool:
        """While answers come late, more downloads would only make them time out."""
        now = self._waits.clock.now()
        if now - self._late_at < _SLOW_SECONDS and self._all.limit - self._all.tokens > self._usual:
            return False
        return is_slow or now - self._ended_at >= _STALL_SECONDS

    def _release_host(self, host: str) -> None:
        semaphore = self._hosts[host]
        semaphore.release()
        if semaphore.tokens == semaphore.limit:
            del self._hosts[host]


def _open_files() -> int:
    try:
        import resource
    except ImportError:  # Windows
        return 0
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MAX_OPEN_FILES if soft == resource.RLIM_INFINITY else min(soft, _MAX_OPEN_FILES)
