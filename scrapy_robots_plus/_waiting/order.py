"""Keeping the scheduler's order for requests that were taken out of it."""

from collections.abc import Callable

from scrapy import Request
from scrapy.settings import BaseSettings

from .._scrapy.schedulers import SchedulerAdapter

SortKey = tuple[int, int, int]
"""A lane (from the priority), a run and a serial number. The lowest goes first."""
_END_OF_TIME = 2**63 - 1
_CUT_SHORT_BY = [
    f"CLOSESPIDER_{name}"
    for name in ("ITEMCOUNT", "PAGECOUNT", "PAGECOUNT_NO_ITEM", "TIMEOUT", "TIMEOUT_NO_ITEM")
]


class Order:
    """Requests that leave the scheduler with nothing scheduled between them form a run, and keep
    their order. A later run goes first if the scheduler is last in, first out, and else last.
    Runs are timestamps, so that they compare across restarts and workers.
    """

    def __init__(
        self, settings: BaseSettings, scheduler: SchedulerAdapter, wall: Callable[[], float]
    ) -> None:
        in_redis = bool(scheduler.redis_queue)
        self._wall = wall
        self._is_known = scheduler.is_known
        medium = "DISK" if settings["JOBDIR"] else "MEMORY"
        queue = settings["SCHEDULER_QUEUE_CLASS" if in_redis else f"SCHEDULER_{medium}_QUEUE"]
        start_queue = None if in_redis else settings[f"SCHEDULER_START_{medium}_QUEUE"]
        self._starts_apart = bool(start_queue)
        self._is_lifo = (_is_lifo(queue), _is_lifo(start_queue))
        # A page that is first found by a long way loses its links. Scrapy's downloader softens last
        # in, first out, and only breadth first is sure to find all that it would.
        # But it reaches the deepest pages last, so a crawl that is cut short might get no item.
        self._retry_adjust = 0
        if settings.getint("DEPTH_LIMIT") and not any(map(settings.getfloat, _CUT_SHORT_BY)):
            self._is_lifo = (False, False)
            self._retry_adjust = settings.getint("RETRY_PRIORITY_ADJUST")
        self._first_run = self._nanoseconds()
        self._run = _END_OF_TIME - self._first_run
        self._run_ended = False
        self._serial = 0
        self._concurrency = settings.getint("CONCURRENT_REQUESTS") or _END_OF_TIME

    def scheduled(self) -> None:
        self._run_ended = True

    def key_of(self, request: Request) -> SortKey:
        if self._run_ended:
            self._run_ended = False
            self._run = min(self._run - 1, _END_OF_TIME - self._nanoseconds())
        self._serial += 1
        if not self._is_known:  # all that we know of its order is how it gave them out
            return 0, self._first_run, self._serial
        is_start = bool(request.meta.get("is_start_request"))
        # Under the built-in middleware, the first start requests wait in the downloader, in order.
        is_first = is_start and self._serial <= self._concurrency
        is_start &= self._starts_apart and not is_first
        run = self._run if self._is_lifo[is_start] and not is_first else self._first_run
        is_first_retry = request.meta.get("retry_times") == 1  # the others still come last
        priority = request.priority - self._retry_adjust * is_first_retry
        return -2 * priority + is_start, run, self._serial

    def _nanoseconds(self) -> int:
        return int(self._wall() * 1e9)


def _is_lifo(queue: object) -> bool:
    # Scrapy's queue classes all have one name, and tell their kind only in their bases'.
    return "lifo" in str(getattr(queue, "__mro__", queue)).lower()
