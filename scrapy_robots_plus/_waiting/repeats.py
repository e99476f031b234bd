"""Keeping an errback that yields its request again from spinning."""

from collections import Counter

from scrapy import Request
from twisted.internet.defer import Deferred

from .._answers.outage import doubled
from .._requests.gateways import target_url
from .._requests.origin import Origin
from .._requests.queue import AGAIN, Awaits, Queue
from .._time.clock import Clock, Timer
from .._time.waits import MustWait
from .scheduler import WaitingScheduler

_MAX_PAUSE = 60.0
_MAX_REMEMBERED = 1_000_000


class Repeats:
    """A URL that has failed as "not now" fails again only after a pause, which doubles."""

    def __init__(self, scheduler: WaitingScheduler, clock: Clock) -> None:
        self._scheduler = scheduler
        self._clock = clock
        self._failed: set[int] = set()
        self._rounds: Counter[str] = Counter()
        self._timers: dict[str, Timer] = {}

    def failing(self, request: Request, origin: Origin, waited_in: Queue | None) -> None:
        """Raises `MustWait` if the request has to pause first."""
        if hash(target_url(request)) not in self._failed:
            if len(self._failed) >= _MAX_REMEMBERED:
                self._failed.clear()
            self._failed.add(hash(target_url(request)))
            return
        if waited_in and waited_in.awaits is Awaits.PAUSE:
            return
        # A queue for each round, so that the next round does not close it while it drains.
        queue = Queue(f"{origin.url}{AGAIN}{self._rounds[origin.url]}", Awaits.PAUSE, origin.host)
        pause = doubled(1.0, self._rounds[origin.url], _MAX_PAUSE)

        def queued() -> None:
            if queue not in self._timers:
                self._timers[queue] = self._clock.call_later(pause, self._end_round, origin, queue)

        def event() -> Deferred[None]:
            over: Deferred[None] = Deferred()
            self._clock.call_later(pause, over.callback, None)
            return over

        raise MustWait(queue, queued, event)

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()

    def _end_round(self, origin: Origin, queue: Queue) -> None:
        del self._timers[queue]
        self._rounds[origin.url] += 1
        self._scheduler.open_queue(queue)
