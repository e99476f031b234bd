"""One download for all the sites whose files redirect to the same place."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from twisted.internet.defer import Deferred

from .._answers.files import File, is_denial
from .._eviction import RecentlyUsed
from .._time.waits import Waits

_MAX_AGE = 600.0
_MAX_BYTES = 8 * 1024 * 1024
_MIN_BYTES = _MAX_BYTES // 256


class Redirect(NamedTuple):
    location: str
    """Empty if it leads nowhere."""
    fetched_at: float
    status: int


Answer = File | Redirect


class RedirectTargets:
    def __init__(self, waits: Waits, ttl: float) -> None:
        self._waits = waits
        self._max_age = min(ttl, _MAX_AGE)
        self._answers: dict[str, Answer] = {}
        self._recent = RecentlyUsed[str](_MAX_BYTES)
        self._waiters: dict[str, list[Deferred[Answer]]] = {}

    def __contains__(self, url: str) -> bool:
        return url in self._answers or url in self._waiters

    async def get(self, url: str, ask: Callable[[], Awaitable[Answer]]) -> Answer:
        """A recent answer, or the one that is on its way, or else a new one from `ask`."""
        answer = self._answers.get(url)
        if answer and self._waits.clock.wall() - answer.fetched_at < self._max_age:
            self._recent.use(url)
            return answer
        if url in self._waiters:
            self._waiters[url].append(arrives := Deferred[Answer]())
            return await self._waits.on(arrives)
        self._waiters[url] = []
        try:
            answer = await ask()
        except Exception as error:
            for waiter in self._waiters.pop(url):
                waiter.errback(error)
            raise
        if not (isinstance(answer, File) and is_denial(answer.status)):  # asked again soon
            self._answers[url] = answer
            size = len(answer.body) if isinstance(answer, File) else 0
            for old in self._recent.add(url, max(size, _MIN_BYTES)):
                del self._answers[old]
        for waiter in self._waiters.pop(url):
            waiter.callback(answer)
        return answer
