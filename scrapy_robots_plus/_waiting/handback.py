"""Giving waiting requests back to the user's scheduler."""

import logging
from collections.abc import Iterable
from typing import Any

from scrapy import Request

from .._answers.errors import describe_error
from .._requests.queue import Queue
from .queues import Queues

logger = logging.getLogger("scrapy_robots_plus")
_WAS_FILTERED = "_robots_plus_filter"


def hand_back(queues: Queues, names: Iterable[Queue], scheduler: Any) -> int:
    """Move the requests of some queues, and return how many that were."""
    count = 0
    for name in names:
        while found := queues.pop(name):
            try:
                enqueue_again(found[1], scheduler)
            except Exception as error:
                queues.push(name, *found)
                logger.error(
                    "The scheduler did not take back %d waiting requests: %s",
                    queues.total,
                    describe_error(error),
                )
                return count
            count += 1
    return count


def enqueue_again(request: Request, scheduler: Any) -> bool:
    accepted: bool = scheduler.enqueue_request(not_to_filter(request))
    return accepted


def not_to_filter(request: Request) -> Request:
    if not request.dont_filter:  # the duplicate filter has seen it
        request.dont_filter = request.meta[_WAS_FILTERED] = True
    return request


def restore(request: Request) -> None:
    """Undo `not_to_filter`, so that a redirect of the request is filtered as usual."""
    if request.dont_filter and request.meta.pop(_WAS_FILTERED, False):
        request.dont_filter = False
