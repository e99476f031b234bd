"""Holding back a lazy `start()` while the queues are full, but not the engine.

A `process_start` spider middleware could do this with public names. It would also hold an eager
`start()`, and then the URLs behind one slow host's would come late.
"""

from collections.abc import Callable
from typing import Any

from .names import SINCE_2_20, has

NAMES = ("_process_start_next", "_slot.nextcall._func", "needs_backout")
_MAX_READS = 1000
"""While its downloader is full, Scrapy reads `start()` with no pause. Requests on their way to our
queues can fill it for a moment, and an endless `start()` would then freeze the crawl.
"""


class _EndOfRound(Exception):
    pass


class Backpressure:
    """A round is one call in which the engine takes requests from its scheduler."""

    def __init__(self) -> None:
        self._in_round = self._has_read_start = False
        self._reads = self._reads_while_full = 0

    def install(self, engine: Any, is_full: Callable[[], bool]) -> None:
        """`is_full` makes `needs_backout()` true for the spider. The engine must not see it: it
        would take no waiting requests, and would read `start()` to its end without a pause.
        """
        if not has(engine, NAMES, "A lazy start() is not held back while requests wait"):
            return
        nextcall, backs_out = engine._slot.nextcall, engine.needs_backout
        take_requests, read_start = nextcall._func, engine._process_start_next
        # Earlier Scrapys let a burst of requests pass `CONCURRENT_REQUESTS_PER_DOMAIN`.
        batch = engine.settings.getint("CONCURRENT_REQUESTS") if SINCE_2_20 else 0

        def one_round() -> None:
            self._in_round = True
            try:
                take_requests()
            except _EndOfRound:
                pass
            finally:
                self._in_round = False

        async def read_start_once() -> None:
            await read_start()
            self._has_read_start = True

        def needs_backout() -> bool:
            if self._has_read_start:
                self._has_read_start = False
                if backs_out():
                    self._reads_while_full += 1
                    return self._reads_while_full % _MAX_READS > 0
                nextcall.schedule()  # the engine does not, if `start()` ends within a batch
                return self._reads_on(batch)
            if self._in_round:
                return bool(backs_out())
            self._reads = 0  # a `start()` that asks is lazy, and must see each request's effect
            return backs_out() or is_full()

        nextcall._func, engine._process_start_next = one_round, read_start_once
        engine.needs_backout = needs_backout

    def end_round(self) -> None:
        """Unwind the round, so that the engine does not send `scheduler_empty`."""
        if self._in_round:  # any other caller of the scheduler would not expect an exception
            raise _EndOfRound

    def _reads_on(self, batch: int) -> bool:
        """The engine makes a round for each start request until its downloader is full. Under the
        built-in middleware, the first waits for robots.txt fill it. Under ours, quick sites may
        never do so, and those rounds would add a fifth to a page's CPU.
        """
        self._reads += 1
        return 0 < batch < self._reads and self._reads % batch > 0
