"""Scrapy pauses all hosts while responses take too much memory. What only waits must not do that.

Up to 2.19 it counts the responses that are being scraped. From 2.20 it counts each response until
that is freed, and a guess for each request in the downloader.
"""

from collections.abc import Callable
from typing import Any
from weakref import finalize

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings
from twisted.internet.defer import Deferred

from .names import SINCE_2_20, has

_OLD_SETTING = "SCRAPER_SLOT_MAX_ACTIVE_SIZE"
SETTING = "RESPONSE_MAX_ACTIVE_SIZE" if SINCE_2_20 else _OLD_SETTING
_ROOM_FOR_ITEMS = 20
_COUNTS = (
    "_count_rough_size",
    "_discount_rough_size",
    "_max_active_size",
    "_response_active_size",
    "_tracked_responses",
    "_unscheduled_requests",
)
NAMES = (
    "_slot.inprogress",
    "downloader._exceeds_max_active_size",
    *(f"downloader.middleware.{name}" for name in _COUNTS),
)


class MemoryLimit:
    """By itself, it leaves Scrapy's limit alone."""

    def __init__(self, settings: BaseSettings) -> None:
        self._default = settings.getint(SETTING)
        self._is_users = bool(settings.getpriority(SETTING) or settings.getpriority(_OLD_SETTING))

    @property
    def is_reached(self) -> bool:
        return False

    def make_room_for_items(self, is_media_waiting: bool) -> None:
        """An item that waits for one host's media holds its page. A user's own limit stands."""
        if not self._is_users:
            self._set(self._default * (_ROOM_FOR_ITEMS if is_media_waiting else 1))

    def install(self, has_waiting: Callable[[], bool]) -> None:
        """Leaves out the pages that waiting requests keep alive."""

    def exempt(self, request: Request, fetch: Callable[[], Deferred[Any]]) -> Deferred[Any]:
        """One of our own fetches neither counts nor waits behind large media."""
        return fetch()

    def uncount(self, request: Request) -> None:
        pass

    def count(self, request: Request) -> None:
        pass

    def forget(self, response: Response) -> None:
        pass

    def _set(self, size: int) -> None:
        pass


class _InScraper(MemoryLimit):
    def __init__(self, engine: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._scraper = engine.scraper

    @property
    def is_reached(self) -> bool:
        return bool(self._scraper.slot.needs_backout())

    def _set(self, size: int) -> None:
        if self._scraper.slot:  # not yet, if a scheduler downloads as it opens
            self._scraper.slot.max_active_size = size


class _InDownloader(MemoryLimit):
    def __init__(self, engine: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._downloader, self._sizes = engine.downloader, engine.downloader.middleware
        self._slot = engine._slot

    @property
    def is_reached(self) -> bool:
        return bool(self._downloader._exceeds_max_active_size())

    def install(self, has_waiting: Callable[[], bool]) -> None:
        exceeds = self._downloader._exceeds_max_active_size

        def is_exceeded() -> bool:
            if not exceeds():
                return False
            if has_waiting():
                self._forget_scraped_pages()
            return bool(exceeds())

        self._downloader._exceeds_max_active_size = is_exceeded

    def exempt(self, request: Request, fetch: Callable[[], Deferred[Any]]) -> Deferred[Any]:
        def fetched(result: object) -> object:
            if isinstance(result, Response):
                self.forget(result)
            return result

        self._sizes._unscheduled_requests.discard(request)
        fetching = fetch()
        self.uncount(request)
        return fetching.addCallback(fetched)

    def uncount(self, request: Request) -> None:
        self._sizes._discount_rough_size(request)

    def count(self, request: Request) -> None:
        self._sizes._count_rough_size(request)

    def forget(self, response: Response) -> None:
        if response in self._sizes._tracked_responses:
            self._sizes._tracked_responses.discard(response)
            self._add(-len(response.body))
            finalize(response, self._add, len(response.body))  # Scrapy takes it off again

    def _set(self, size: int) -> None:
        self._sizes._max_active_size = size

    def _forget_scraped_pages(self) -> None:
        """A request may carry its page, as in an `ItemLoader`. Pausing would never free that."""
        for response in list(self._sizes._tracked_responses):
            if response.request and response.request not in self._slot.inprogress:
                self.forget(response)

    def _add(self, size: int) -> None:
        self._sizes._response_active_size += size


def memory_limit_of(engine: Any, settings: BaseSettings) -> MemoryLimit:
    if not SINCE_2_20:
        return _InScraper(engine, settings)
    if has(engine, NAMES, f"Requests that wait count against {SETTING}, and may pause all hosts"):
        return _InDownloader(engine, settings)
    return MemoryLimit(settings)
