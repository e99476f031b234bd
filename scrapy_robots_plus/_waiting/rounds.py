"""A job that starts its crawl afresh, and still has requests that the last run kept.

Deleting Scrapy's record of the pages it has seen starts such a round. A kept request then stands
for the new round's request for the same page, so that the page is fetched once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.request import request_from_dict

from .._scrapy.engine import scheduler_of
from .job import Job

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


def is_new_round(jobdir: str) -> bool:
    """Ask before the scheduler is built, which makes that record again."""
    return not any(Path(jobdir).glob("requests.seen*"))


class NewRound:
    def __init__(self, crawler: Crawler, job: Job, is_scheduled: Callable[[Request], bool]) -> None:
        self._crawler, self._is_scheduled = crawler, is_scheduled
        self._kept_starts: Counter[object] = Counter()
        dupefilter = getattr(scheduler_of(crawler).scheduler, "df", None)
        for request in self._kept(job):
            if _is_start(request):
                self._kept_starts[self._key(request)] += 1
            if dupefilter:
                dupefilter.request_seen(request)
        if self._kept_starts:
            crawler.signals.connect(self._drop_if_kept, signals.request_scheduled)

    def _kept(self, job: Job) -> Iterable[Request]:
        for data in job.requests():
            with suppress(Exception):  # the queue reports it, when its turn comes
                yield request_from_dict(job.serializer.loads(data), spider=self._crawler.spider)

    def _drop_if_kept(self, request: Request) -> None:
        """A retry has been in a download slot, and one that is being parked is still ours."""
        is_new = "download_slot" not in request.meta and not self._is_scheduled(request)
        if is_new and _is_start(request) and self._kept_starts[key := self._key(request)]:
            self._kept_starts[key] -= 1
            raise IgnoreRequest("an earlier run has kept the same request")

    def _key(self, request: Request) -> object:
        assert self._crawler.request_fingerprinter
        fingerprint = self._crawler.request_fingerprinter.fingerprint(request)
        callback = getattr(request.callback, "__name__", "")
        return fingerprint, callback, repr((request.cb_kwargs, request.meta.get("cookiejar")))


def _is_start(request: Request) -> bool:
    """One that the duplicate filter would not stop."""
    return bool(request.dont_filter and request.meta.get("is_start_request"))
