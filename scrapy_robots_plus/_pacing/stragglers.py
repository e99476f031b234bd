"""A page whose `Retry-After` has put its host off to a later run goes after that run's other pages.

It may be broken, and would then put them off again, night after night. After a shorter hold it goes
first, because that is how the controller tells a broken page from a limit.
"""

from collections.abc import Callable

from scrapy import Request
from twisted.internet.defer import succeed

from .._requests.gateways import target_url
from .._requests.origin import Origin
from .._requests.queue import AGAIN, Awaits, Queue
from .._time.waits import MustWait
from .lane import PacingServices
from .strikes import GOES_LAST, Strikes

_QUIET_SECONDS = 3
"""For the callbacks of the host's last pages to yield more."""


class Stragglers:
    def __init__(self, services: PacingServices, is_busy: Callable[[str], bool]) -> None:
        self._scheduler, self._waits = services.scheduler, services.waits
        self._is_busy = is_busy
        self._have_waited: set[tuple[str, int]] = set()

    def send_back(self, request: Request, origin: Origin) -> None:
        """Raises `MustWait`, once in a run for each of a page's refusals."""
        page, scheduler = (target_url(request), Strikes.of(request).tries), self._scheduler
        if page in self._have_waited or not scheduler.is_scheduled(request):
            return
        self._have_waited.add(page)
        queue = Queue(f"{origin.url}{AGAIN}last", Awaits.PAUSE, origin.host)
        is_watched = scheduler.is_closed(queue)

        def queued() -> None:
            if not is_watched:
                self._waits.spawn(self._open_when_quiet(queue, 2 * request.meta[GOES_LAST]))

        raise MustWait(queue, queued, lambda: succeed(None), unless_cached=True)

    async def _open_when_quiet(self, queue: Queue, seconds: float) -> None:
        """Or after so many seconds, since a crawl may never run out of pages."""
        deadline, quiet = self._waits.clock.now() + seconds, 0
        try:
            while quiet < _QUIET_SECONDS and self._waits.clock.now() < deadline:
                await self._waits.sleep(1)
                is_busy = self._is_busy(queue.host) or self._scheduler.has_unread
                quiet = 0 if is_busy else quiet + 1
        finally:
            self._scheduler.open_queue(queue)
