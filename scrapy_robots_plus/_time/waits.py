"""Waiting, in a way that a closing spider can cut short."""

import logging
from asyncio import CancelledError
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from twisted.internet.defer import Deferred

from .._answers.errors import Stopped
from .._requests.queue import Queue
from .clock import Clock

logger = logging.getLogger("scrapy_robots_plus")
T = TypeVar("T")


class MustWait(Exception):
    """A request cannot go yet. Whoever raises this also says when it can.

    A request from the scheduler is put in `queue`, and then `queued` is called. A direct download
    has no queue to go to, so it waits in place for the event that `event` makes.
    """

    def __init__(
        self,
        queue: Queue,
        queued: Callable[[], None],
        event: Callable[[], Deferred[None]],
        *,
        unless_cached: bool = False,
    ) -> None:
        self.queue = queue
        self.queued = queued
        self.event = event
        self.unless_cached = unless_cached
        """A request that the HTTP cache will answer need not wait."""


class Waits:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.stopped = False
        self._pending: dict[Deferred[Any], None] = {}

    async def on(self, event: Deferred[T]) -> T:
        """The event's result. Raises `Stopped` as soon as the spider stops."""
        mine: Deferred[T] = Deferred()
        event.addBoth(lambda result: None if mine.called else mine.callback(result))
        if mine.called:
            return await mine
        self.check()
        self._pending[mine] = None
        try:
            return await self.clock.awaitable(mine)
        finally:
            del self._pending[mine]

    async def until(
        self,
        ask: Callable[[Queue | None], T],
        wait: MustWait | None = None,
        if_cancelled: Callable[[], object] = lambda: None,
    ) -> T:
        """Asks until that raises no `MustWait`. `ask` is told what it has just waited for, and
        `wait` is what it has raised already. `if_cancelled` is called when the event comes that a
        cancelled task has waited for.
        """
        while True:
            if wait:
                event = wait.with_traceback(None).event()
                try:
                    await self.on(event)
                except CancelledError:
                    event.addCallback(lambda _: self.clock.call_later(0, if_cancelled))
                    raise
            try:
                return ask(wait.queue if wait else None)
            except MustWait as again:
                wait = again

    async def sleep(self, seconds: float) -> None:
        alarm: Deferred[None] = Deferred()
        timer = self.clock.call_later(seconds, alarm.callback, None)
        try:
            await self.on(alarm)
        finally:
            timer.cancel()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run work that nobody awaits. It ends quietly when the spider stops."""

        async def run() -> None:
            try:
                await work
            except Stopped:
                pass
            except Exception:
                logger.exception("Error in scrapy-robots-plus")

        self.clock.start(run())

    def check(self) -> None:
        if self.stopped:
            raise _stopped()

    def stop(self) -> None:
        self.stopped = True
        for mine in list(self._pending):
            if not mine.called:
                mine.errback(_stopped())


def _stopped() -> Stopped:
    return Stopped("The spider closed while the request waited for robots.txt or for its delay")
