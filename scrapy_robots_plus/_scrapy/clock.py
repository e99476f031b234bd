"""The real clock, on any reactor or none."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from scrapy.utils.asyncio import call_later, is_asyncio_available
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.defer import Deferred

from .._time.clock import Timer, Worker

T = TypeVar("T")


class ScrapyClock:
    now = staticmethod(time.monotonic)
    wall = staticmethod(time.time)

    def call_later(self, seconds: float, function: Callable[..., object], *args: Any) -> Timer:
        return call_later(max(seconds, 0), function, *args)

    def start(self, work: Awaitable[T]) -> Deferred[T]:
        return deferred_from_coro(work)

    def awaitable(self, event: Deferred[T]) -> Awaitable[T]:
        return maybe_deferred_to_future(event)

    def worker(self) -> Worker:
        return _Thread()


class _Thread:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "robots-plus-store")

    def run(self, work: Callable[[], T]) -> Deferred[T]:
        result: Deferred[T] = Deferred()
        call_here: Callable[..., object]
        if is_asyncio_available():
            call_here = asyncio.get_event_loop().call_soon_threadsafe
        else:
            from twisted.internet import reactor

            call_here = reactor.callFromThread

        def done(future: Future[T]) -> None:
            with suppress(RuntimeError):  # the loop has closed
                if error := future.exception():
                    call_here(result.errback, error)
                else:
                    call_here(result.callback, future.result())

        self._pool.submit(work).add_done_callback(done)
        return result

    def close(self) -> None:
        self._pool.shutdown(wait=False)
