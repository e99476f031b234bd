"""The queues of waiting requests."""

import heapq
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from .._answers.errors import describe_error
from .._requests.queue import Queue
from .._robotstxt.printable import printable
from .._stores.protocol import StoreError
from .backend import QueueBackend
from .order import SortKey

logger = logging.getLogger("scrapy_robots_plus")


class Queues:
    """Requests are stored in the backend. Those that it cannot take stay in memory."""

    def __init__(
        self, spider: Spider, backend: QueueBackend | None, counted: Callable[[Queue, int], None]
    ) -> None:
        """`counted` is told of each change in a queue's size."""
        self.backend = backend
        self.total = 0
        self.read_error: StoreError | None = None
        """While it is set, no stored request is asked for. Clear it to try again."""
        self._spider = spider
        self._counted = counted
        self._heaps: dict[str, list[tuple[int, int, int, Request]]] = {}
        self._stored: Counter[str] = Counter()
        self._warned = False

    def size(self, queue: str) -> int:
        return len(self._heaps.get(queue, ())) + self._stored.get(queue, 0)

    def names(self) -> list[Queue]:
        return cast(list[Queue], list({**self._heaps, **self._stored}))

    def has_in_memory(self, queue: Queue) -> bool:
        return queue in self._heaps

    def is_unreadable(self, queue: Queue) -> bool:
        return bool(self.read_error) and queue in self._stored and queue not in self._heaps

    def recount(self) -> None:
        """Learn what an earlier run or another worker has stored."""
        if self.backend:
            with self._reading():
                sizes = self.backend.sizes()
                for queue in {**self._stored, **sizes}:
                    if change := sizes.get(queue, 0) - self._stored[queue]:
                        self._count_stored(Queue.stored_as(queue), change)

    def push(self, queue: Queue, key: SortKey, request: Request) -> None:
        if not self.store(queue, key, request):
            heapq.heappush(self._heaps.setdefault(queue, []), (*key, request))
            self._count(queue, 1)

    def store(self, queue: Queue, key: SortKey, request: Request) -> bool:
        """False if the backend cannot take the request."""
        if not self.backend:
            return False
        try:
            data = self.backend.serializer.dumps(request.to_dict(spider=self._spider))
        except Exception:  # Scrapy's scheduler keeps these in memory too
            return False
        try:
            self.backend.push(queue, key, data)
        except StoreError as error:
            self._warn(error)
            return False
        self._count_stored(queue, 1)
        return True

    def pop(self, queue: Queue, position: float = 0.0) -> tuple[SortKey, Request] | None:
        """`position` goes from 0, the front of the queue, to below 1."""
        if heap := self._heaps.get(queue):
            if position:
                heap.sort()  # a sorted list is a heap too
                entry = heap.pop(int(position * len(heap)))
            else:
                entry = heapq.heappop(heap)
            if not heap:
                del self._heaps[queue]
            self._count(queue, -1)
            return entry[:3], entry[3]
        with self._reading():
            return self._pop_stored(queue, position)
        return None

    def _pop_stored(self, queue: Queue, position: float) -> tuple[SortKey, Request] | None:
        while self.backend and not self.read_error and (size := self._stored[queue]):
            index = int(position * size)
            found = self.backend.pop(queue, index)
            # If there is none at that index, other workers have taken all from there on.
            self._count_stored(queue, -1 if found else index - size)
            if found:
                try:
                    fields = self.backend.serializer.loads(found[1])
                    return found[0], request_from_dict(fields, spider=self._spider)
                except Exception as error:  # such as a callback that the spider no longer has
                    why = describe_error(error)
                    logger.error("Cannot restore a request for %s: %s", printable(queue), why)
        return None

    def _count_stored(self, queue: Queue, change: int) -> None:
        self._stored[queue] += change
        if not self._stored[queue]:
            del self._stored[queue]
        self._count(queue, change)

    def _count(self, queue: Queue, change: int) -> None:
        self.total += change
        self._counted(queue, change)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.read_error = error
            self._warn(error)

    def _warn(self, error: StoreError) -> None:
        if not self._warned:
            self._warned = True
            logger.warning(
                "Waiting requests cannot be stored or read back for now (%s). New ones wait in "
                "memory, and stored ones are tried again every second",
                error,
            )
