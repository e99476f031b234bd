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

from .._policy.requests import ROBOTS_FETCH
from .names import SINCE_2_20, require

_OLD_SETTING = "SCRAPER_SLOT_MAX_ACTIVE_SIZE"
SETTING = "RESPONSE_MAX_ACTIVE_SIZE" if SINCE_2_20 else _OLD_SETTING
_ROOM_FOR_ITEMS = 20


class MemoryLimit:
    def __init__(self, settings: BaseSettings) -> None:
        self._default = settings.getint(SETTING)
        self._is_users = bool(settings.getpriority(SETTING) or settings.getpriority(_OLD_SETTING))

    @property
    def is_reached(self) -> bool:
        raise NotImplementedError

    def make_room_for_items(self, is_media_waiting: bool) -> None:
        """An item that waits for one host's media holds its page. A user's own limit stands."""
        if not self._is_users:
            self._set(self._default * (_ROOM_FOR_ITEMS if is_media_waiting else 1))

    def install(self, has_waiting: Callable[[], bool]) -> None:
        """Leaves out the pages that waiting requests keep alive."""

    def uncount(self, request: Request) -> None:
        pass

    def count(self, request: Request) -> None:
        pass

    def forget(self, response: Response) -> None:
        pass

    def _set(self, size: int) -> None:
        raise NotImplementedError


class _InScraper(MemoryLimit):
    def __init__(self, engine: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
        require(engine, ["scraper.slot"])
        self._scraper = engine.scraper
        if self._scraper.slot:  # not yet, if a scheduler downloads as it opens
            require(self._scraper.slot, ["max_active_size", "needs_backout"])

    @property
    def is_reached(self) -> bool:
        return bool(self._scraper.slot.needs_backout())

    def _set(self, size: int) -> None:
        if self._scraper.slot:
            self._scraper.slot.max_active_size = size


class _InDownloader(MemoryLimit):
    def __init__(self, engine: Any, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._downloader, self._sizes = engine.downloader, engine.downloader.middleware
        require(self._downloader, ["_exceeds_max_active_size", "_add_unscheduled_request"])
        require(self._sizes, ["_max_active_size", "_count_rough_size", "_discount_rough_size"])
        require(self._sizes, ["_tracked_responses", "_response_active_size"])
        self._slot = engine._slot

    @property
    def is_reached(self) -> bool:
        return bool(self._downloader._exceeds_max_active_size())

    def install(self, has_waiting: Callable[[], bool]) -> None:
        add_direct = self._downloader._add_unscheduled_request
        exceeds = self._downloader._exceeds_max_active_size

        def is_exceeded() -> bool:
            if not exceeds():
                return False
            if has_waiting():
                self._forget_scraped_pages()
            return bool(exceeds())

        def add_direct_download(request: Request) -> None:
            if ROBOTS_FETCH not in request.meta:  # or a file would wait behind large media
                add_direct(request)

        self._downloader._add_unscheduled_request = add_direct_download
        self._downloader._exceeds_max_active_size = is_exceeded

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
    return (_InDownloader if SINCE_2_20 else _InScraper)(engine, settings)
