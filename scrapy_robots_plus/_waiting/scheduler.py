"""A wrapper round the user's scheduler, in which requests wait without a download slot.

A request that cannot go yet is *parked* in a queue, which is then in one of three states:

- closed: whoever parked the request will open the queue, or grant it one *turn*;
- open: it drains beside the user's scheduler;
- postponed: it cannot go within the crawl's limits, and is kept for a later run.

A request that leaves a queue is checked afresh.
"""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from scrapy import Request, Spider
from scrapy.settings import BaseSettings

from .._answers.errors import Obstacle
from .._reporting.reporter import Reporter
from .._reporting.waits import HostWait
from .._requests.gateways import target_url
from .._requests.kinds import checked_origin, is_own
from .._requests.origin import Origin, origin_of
from .._requests.queue import Queue
from .._scrapy.engine import EngineAdapter
from .._time.clock import Clock
from .backend import QueueBackend
from .handback import enqueue_again, hand_back, restore
from .order import Order, SortKey
from .postponed import Postponed
from .queues import Queues

_PARKED_AT_ONCE = 50
"""Then a request takes the long way through the downloader, which lets the reactor breathe."""
MAX_QUEUED_FETCHES = 256
"""Then the scheduler is left alone, so that a broad crawl does not drain into the queues."""
MAX_WAITING = 100_000
"""Then a spider that feeds the crawl lazily is told to wait."""
MAX_READ_AHEAD = 300
"""The most that wait here when their source keeps them more safely than we can."""

Release = Callable[[float], Request | None]
"""Takes the request at a position in a queue, from 0 for the front to below 1."""


@dataclass(slots=True)
class _InFlight:
    """A scheduled request on its way through the downloader."""

    key: SortKey
    host: str
    queue: Queue | None
    """The open queue that it came from, if any."""
    is_parked: bool = False


class WaitingScheduler:
    def __init__(
        self,
        engine: EngineAdapter,
        backend: QueueBackend | None,
        *,
        spider: Spider,
        settings: BaseSettings,
        patience: float,
        queued_fetches: Callable[[], int],
        reporter: Reporter,
        clock: Clock,
    ) -> None:
        self._source = engine.scheduler
        self._engine = engine
        self._patience = patience
        self._reporter = reporter
        self._clock = clock
        self._order = Order(settings, self._source, clock.wall)
        self._host_concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self.is_shared = bool(backend and backend.shared)
        self._queues = Queues(spider, backend, self._counted)
        self._closed: dict[str, Queue] = {}
        self._open: OrderedDict[str, Queue] = OrderedDict()
        self._postponed = Postponed(backend, clock)
        self.served = self._postponed.served
        self._turns: deque[tuple[Queue, Callable[[Release], Request | None]]] = deque()
        self._in_flight: dict[Request, _InFlight] = {}
        self._in_flight_to: dict[str, int] = {}
        self._owed_to_queues = 0
        """Open queues release a request for each that leaves the scheduler, so they never grow."""
        self._round_is_over = False
        self._unreadable_since: float | None = None
        self._queued_fetches = queued_fetches
        self.in_place = 0
        """The direct downloads that wait."""
        self.on_close: Callable[[str], None] = lambda reason: None
        """Called before `spider_closed`, at which monitors run and log lines stop being counted."""

    # Scrapy's scheduler interface.

    def enqueue_request(self, request: Request) -> bool:
        if (in_flight := self._in_flight.get(request)) and in_flight.is_parked:
            del self._in_flight[request]
            return True
        self._order.scheduled()
        if request.meta.pop("skip_dupefilter_once", False):  # which not every scheduler knows
            return enqueue_again(request, self._source.scheduler)
        accepted: bool = self._source.scheduler.enqueue_request(request)
        return accepted

    def has_pending_requests(self) -> bool:
        if self.in_place or self.has_unread:
            return True
        downloads = self._engine.downloads  # before 2.20, Scrapy would close over any other
        if any(not (each.is_parked or r in downloads) for r, each in self._in_flight.items()):
            return True
        if self.is_shared and not self.waiting:
            self._adopt()
        since = self._unreadable_since
        if since is not None and self._clock.now() - since > self._patience:
            return any(map(self._queues.has_in_memory, self._queues.names()))
        return bool(self.waiting or self._queues.read_error)

    def next_request(self) -> Request | None:
        if self._turns and (request := self._from_turn()):
            return request
        if self._round_is_over:
            self._round_is_over = False
            self._engine.wake()
            self._engine.end_round()
        if (
            self._open
            and self._owed_to_queues
            and (request := self._from_open_queue(self._host_concurrency))
        ):
            self._owed_to_queues -= 1
            return request
        self._owed_to_queues = 0
        request = self._from_scheduler()
        if not request and self._open:
            request = self._from_open_queue(self._host_concurrency) or self._from_open_queue()
        if not request and self.is_full():
            self._engine.end_round()
        return request

    def close(self, reason: str) -> Any:
        scheduler = self._source.scheduler
        try:
            self._keep_waiting_requests()
            return scheduler.close(reason) if hasattr(scheduler, "close") else None
        finally:
            self.on_close(reason)

    # The engine's hooks.

    def is_full(self) -> bool:
        return self.waiting >= MAX_WAITING or not self._may_read_ahead()

    def has_turn(self) -> bool:
        return bool(self._turns) and not self._queues.read_error

    def left_downloader(self, request: Request) -> None:
        if not (in_flight := self._in_flight.get(request)):
            return
        if not in_flight.is_parked:  # or it is about to come to `enqueue_request`
            del self._in_flight[request]
        if others := self._in_flight_to.pop(in_flight.host, 1) - 1:
            self._in_flight_to[in_flight.host] = others

    # For those who make requests wait.

    @property
    def waiting(self) -> int:
        """The requests that this run still expects to send."""
        return self._queues.total - self._postponed.total

    @property
    def has_room(self) -> bool:
        """Whether to ask for more from a source that is safer than our memory."""
        backend = self._queues.backend
        return self.waiting < (MAX_WAITING if backend and backend.outlives_run else MAX_READ_AHEAD)

    @property
    def has_unread(self) -> bool:
        """Whether the user's scheduler has requests, for whichever hosts."""
        return bool(self._source.scheduler.has_pending_requests())

    def is_scheduled(self, request: Request) -> bool:
        """False for a direct download, which has no queue to go to."""
        return request in self._in_flight

    def park(self, request: Request, queue: Queue) -> None:
        """The middleware must then return the request, which `enqueue_request` stops."""
        self._queues.push(queue, self._mark_parked(request).key, request)
        self._leave_state(queue)
        self._closed[queue] = queue

    def can_keep(self, request: Request) -> bool:
        """Whether a request could be kept for a later run."""
        in_flight = self._in_flight.get(request)
        return bool(in_flight and self._postponed.may_keep(in_flight.host))

    def postpone(self, request: Request, obstacle: Obstacle) -> bool:
        """Park a request for a later run, with all in its queue. False if it cannot be kept."""
        in_flight, queue = self._in_flight.get(request), obstacle.queue
        if not (
            in_flight
            and self.can_keep(request)
            and self._queues.store(queue, in_flight.key, request)
        ):
            return False
        self._mark_parked(request)
        if self._queues.has_in_memory(queue):
            self.open_queue(queue)  # each of those must be stored in its turn, or fail
            return True
        self._leave_state(queue)
        due = partial(self.open_queue, queue)
        size = self._queues.size(queue)
        self._postponed.add(queue, in_flight.host, size, obstacle.cause, obstacle.seconds, due)
        return True

    @contextmanager
    def set_aside(self, request: Request) -> Iterator[None]:
        """While a request waits in the downloader. It keeps the crawl open, and holds up nobody."""
        is_direct = not (is_own(request) or self.is_scheduled(request))
        self._count_in_place(is_direct)
        try:
            with self._engine.uncounted(request):
                yield
        finally:
            self._count_in_place(-is_direct)

    def open_queue(self, queue: Queue) -> None:
        if self.is_postponed(queue) and self._engine.is_closing:
            return  # no request would leave it to be postponed again, and the summary counts it
        self._leave_state(queue)
        if self._queues.size(queue):
            self._open[queue] = queue
            self._engine.wake()

    def grant_turn(self, queue: Queue, take: Callable[[Release], Request | None]) -> None:
        """When the engine has a slot, `take` is called with a way to release one request."""
        self._turns.append((queue, take))
        self._engine.wake()

    def size(self, queue: str) -> int:
        return self._queues.size(queue)

    def in_flight(self, host: str) -> int:
        return self._in_flight_to.get(host, 0)

    def is_closed(self, queue: str) -> bool:
        return queue in self._closed

    def is_postponed(self, queue: str) -> bool:
        return queue in self._postponed.queues

    def has_left_waiting(self, queue: str) -> bool:
        """Whether a queue is draining or postponed, so that a newcomer shares its fate."""
        return queue in self._open or self.is_postponed(queue)

    def queue_of(self, request: Request) -> Queue | None:
        """The open queue that a request has just left."""
        in_flight = self._in_flight.get(request)
        return in_flight.queue if in_flight else None

    def postponed(self) -> list[HostWait]:
        """What is left for a later run, because it cannot go within this one's limits."""
        left, now, error = [], self._clock.wall(), self._queues.read_error
        for queue in self._queues.names():
            about = queue.host, self._queues.size(queue)
            if postponement := self._postponed.queues.get(queue):
                left.append(HostWait(*about, postponement.cause, postponement.until - now))
            elif self._queues.is_unreadable(queue):
                left.append(HostWait(*about, f"its queue cannot be read ({error})", 0))
        return left

    @property
    def leaves_work(self) -> bool:
        """Queues that cannot be read may hold some, even if their names are not known."""
        return bool(self.postponed() or self._queues.read_error)

    def start(self) -> None:
        self._adopt()

    def tick(self) -> None:
        """The work of each second."""
        failed, self._queues.read_error = self._queues.read_error, None
        if not failed:
            self._unreadable_since = None
        elif self._unreadable_since is None:
            self._unreadable_since = self._clock.now()
        if failed or self.is_shared:
            self._adopt()
            self._engine.wake()

    def _keep_waiting_requests(self) -> None:
        """Whatever would be lost with this process is stored, or goes back to the scheduler."""
        queues = self._queues
        self._postponed.close()
        queues.read_error = None
        if not self._source.is_known:
            names = [name for name in queues.names() if not self.is_postponed(name)]
            self._reporter.handed_back(hand_back(queues, names, self._source.scheduler))
        elif queues.backend:
            for name in queues.names():
                while queues.has_in_memory(name) and (found := queues.pop(name)):
                    if not queues.store(name, *found):
                        self._enqueue_or_report(found[1])

    def _count_in_place(self, change: int) -> None:
        if change:
            self.in_place += change
            self._engine.memory.make_room_for_items(bool(self.in_place))
            self._reporter.count_waiting(change)

    def _adopt(self) -> None:
        """Open the queues that an earlier run or another worker has filled."""
        self._queues.recount()
        self._postponed.reload()
        for queue in self._queues.names():
            if not (self.is_closed(queue) or self.has_left_waiting(queue)):
                self.open_queue(queue)

    def _may_read_ahead(self) -> bool:
        if not self._source.is_known and self.waiting >= MAX_READ_AHEAD:
            self._reporter.read_ahead_is_full(self._source.scheduler, MAX_READ_AHEAD)
            return False
        return self._queued_fetches() < MAX_QUEUED_FETCHES

    def _from_turn(self) -> Request | None:
        for _ in range(len(self._turns)):
            queue, take = turn = self._turns.popleft()
            if self._queues.is_unreadable(queue):
                self._turns.append(turn)
            elif request := take(partial(self._release, queue, None)):
                return request
        return None

    def _from_scheduler(self) -> Request | None:
        while self._may_read_ahead():
            may_block = self._source.blocks_for and not (self.waiting or self._engine.downloads)
            request = self._source.next_request(may_block=bool(may_block))
            if not request:
                break
            restore(request)
            key, origin = self._order.key_of(request), origin_of(target_url(request))
            self._owed_to_queues += 1
            if origin and (self._closed or self._open) and checked_origin(request):
                queue = self._closed.get(origin.url)
                if queue and self._owed_to_queues <= _PARKED_AT_ONCE:
                    self._queues.push(queue, key, request)
                    continue
                queue = self._open.get(origin.url) or self._open.get(origin.host)
                if queue and not (self.is_shared or self._queues.read_error):
                    # The scheduler has chosen the host. Which of its requests is first, the
                    # queue knows better.
                    self._queues.push(queue, key, request)
                    self._owed_to_queues -= 1
                    return self._release(queue, queue)
            return self._start(request, origin, key, None)
        return None

    def _from_open_queue(self, busy: int | None = None) -> Request | None:
        """Each queue in turn, passing over hosts that have `busy` requests in flight."""
        for _ in range(len(self._open)):
            queue = next(iter(self._open.values()))
            self._open.move_to_end(queue)
            if busy and self.in_flight(queue.host) >= busy:
                continue
            if request := self._release(queue, queue):
                # Files arrive in bursts, and so would their pages. What a burst allocates lives
                # long enough to set the garbage collector walking the whole heap.
                self._round_is_over = True
                return request
        return None

    def _release(
        self, queue: Queue, came_from: Queue | None, position: float = 0.0
    ) -> Request | None:
        found = self._queues.pop(queue, position)
        if not self._queues.size(queue):
            self._open.pop(queue, None)
        if not found:
            return None
        key, request = found
        return self._start(request, origin_of(target_url(request)), key, came_from)

    def _start(
        self, request: Request, origin: Origin | None, key: SortKey, came_from: Queue | None
    ) -> Request:
        if request in self._in_flight:  # one object, scheduled twice
            request = request.copy()
        host = origin.host if origin else ""
        self._in_flight[request] = _InFlight(key, host, came_from)
        self._in_flight_to[host] = self._in_flight_to.get(host, 0) + 1
        return request

    def _mark_parked(self, request: Request) -> _InFlight:
        in_flight = self._in_flight[request]
        in_flight.is_parked = True
        return in_flight

    def _leave_state(self, queue: str) -> None:
        self._closed.pop(queue, None)
        self._open.pop(queue, None)
        self._postponed.remove(queue, self._queues.size(queue))

    def _counted(self, queue: str, change: int) -> None:
        if self.is_postponed(queue):
            self._postponed.total += change
        self._reporter.count_waiting(change)

    def _enqueue_or_report(self, request: Request) -> None:
        try:
            enqueue_again(request, self._source.scheduler)
        except Exception as error:
            self._reporter.not_stored(request, error)
