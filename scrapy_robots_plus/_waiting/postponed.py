"""The queues that the crawl does not stay open for, and the bound on keeping them."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from .._answers.refusals import MAX_AGE
from .._stores.protocol import StoreError
from .._time.clock import Clock, Timer
from .backend import QueueBackend


class Postponement(NamedTuple):
    cause: str
    until: float
    """Unix time."""
    timer: Timer


class Postponed:
    def __init__(self, backend: QueueBackend | None, clock: Clock) -> None:
        self.queues: dict[str, Postponement] = {}
        self.total = 0
        """The requests in those queues."""
        self._backend = backend
        self._clock = clock
        self._since: dict[str, float] = {}
        self._expired: set[str] = set()

    def reload(self) -> None:
        if self._backend:
            with suppress(StoreError):
                self._since = self._backend.postponed_since()

    def may_keep(self, host: str) -> bool:
        """Not once a host's requests have been postponed for 30 days with no page between."""
        if not (self._backend and self._backend.outlives_run):
            return False
        now = self._clock.wall()
        if self._since.get(host, now) < now - MAX_AGE:
            self._expired.add(host)
            self._set_since(host, None)
        return host not in self._expired

    def add(
        self, queue: str, host: str, size: int, cause: str, seconds: float, due: Callable[[], None]
    ) -> None:
        """`due` is called after `seconds`, if the crawl is still running then."""
        timer = self._clock.call_later(seconds, due)
        self.queues[queue] = Postponement(cause, self._clock.wall() + seconds, timer)
        self.total += size
        if host not in self._since:
            self._set_since(host, self._clock.wall())

    def remove(self, queue: str, size: int) -> None:
        if postponement := self.queues.pop(queue, None):
            postponement.timer.cancel()
            self.total -= size

    def served(self, host: str) -> None:
        self._expired.discard(host)
        if host in self._since:
            self._set_since(host, None)

    def close(self) -> None:
        for postponement in self.queues.values():
            postponement.timer.cancel()

    def _set_since(self, host: str, since: float | None) -> None:
        assert self._backend
        with suppress(StoreError):  # then the 30 days start at a later run
            self._backend.set_postponed_since(host, since)
        if since is None:
            del self._since[host]
        else:
            self._since[host] = since
