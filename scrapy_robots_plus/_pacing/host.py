"""One host's turns, as a state machine.

A host with a delay or a learned rate has one lease, and only its holder may go out. A delay starts
when the holder's download has ended, so no queue, handshake or jitter can shorten it.

    IDLE -> ASKING -> READY -> ASSIGNED -> DOWNLOADING -> RELEASING -> IDLE

ASKING goes back to IDLE if another crawl has the lease. READY and ASSIGNED go straight to
RELEASING if the turn is not used, or if the next may start while this one downloads.
"""

import math
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from scrapy import Request
from twisted.internet.defer import Deferred

from .._policy.clock import Timer
from .._policy.config import Config
from .._policy.errors import Obstacle, Refusal, RobotsForbidden, RobotsUnreachable, describe_error
from .._policy.waits import Waits
from .._robotstxt.parser import Decision
from .._robotstxt.printable import printable
from .._scrapy.engine import EngineAdapter
from .._stores.client import LEASE_SECONDS, Lease, StoreClient
from .._stores.protocol import StoreError
from .._waiting.scheduler import Release, WaitingScheduler
from .rate import ENGINE_SECONDS
from .schedule import Schedule

_MIN_POLL = 0.05
_STUCK_SECONDS = 0.25
_STORE_RETRY_SECONDS = 60.0
_SOON = 10.0


class State(Enum):
    IDLE = auto()
    """No lease. A timer runs if requests wait."""
    ASKING = auto()
    """The store has been asked for the lease."""
    READY = auto()
    """The lease is ours, and the engine has been told to take a request."""
    ASSIGNED = auto()
    """The holder is on its way through the middlewares."""
    DOWNLOADING = auto()
    RELEASING = auto()
    """The store is being told when the host is next free."""


class PacingServices(NamedTuple):
    """What every host needs to take turns."""

    config: Config
    waits: Waits
    store: StoreClient
    scheduler: WaitingScheduler
    engine: EngineAdapter


class Host:
    def __init__(self, name: str, services: PacingServices) -> None:
        self.name = name
        self.schedule = Schedule(services.waits.clock)
        self.state = State.IDLE
        self.holder: Request | None = None
        self.overtaken: set[Request] = set()
        self.was_taken = False
        """Another crawl has had the lease since our last request."""
        self.response_time = 0.0
        self.is_announced = False
        self.hold_cause = "a pause"
        self._services = services
        self._clock = services.waits.clock
        self._lease: Lease | None = None
        self._due_at = self._assigned_at = self._released_until = -math.inf
        self._direct: dict[Deferred[None], Request] = {}
        """The direct downloads that wait in place."""
        self._timer: Timer | None = None

    @property
    def waiting(self) -> int:
        return len(self._direct) + self._services.scheduler.size(self.name)

    @property
    def is_in_use(self) -> bool:
        is_busy = self.state is not State.IDLE or self._timer or self.waiting
        return bool(is_busy or self.schedule.wait() > 0)

    @property
    def has_direct_soon(self) -> bool:
        """Whether a direct download waits, and not for long."""
        backoff = self.schedule.backoff
        if not self._direct or self._services.store.outage or (backoff and backoff.is_down):
            return False
        return max(self.schedule.wait(), self.schedule.delay()) <= _SOON

    def may_send(self, request: Request) -> bool:
        if self.schedule.closed_for() > 0:
            return False
        if self.holder is request and self.state is State.ASSIGNED:
            assert self._lease
            return self._lease.valid_until > self._clock.now() and self.schedule.wait() <= 0
        return not self.schedule.takes_turns()

    def sent(self, request: Request) -> None:
        if self.holder is not request or self.state is not State.ASSIGNED:
            return
        schedule, now = self.schedule, self._clock.now()
        # The way through the engine must not lengthen every gap, so a start that is only a
        # little late counts as on time.
        is_on_time = 0 <= now - self._due_at < min(schedule.gap() / 2, ENGINE_SECONDS)
        schedule.started_at = self._due_at if is_on_time else now
        if schedule.delay() or schedule.is_probing():
            self.state = State.DOWNLOADING
        else:
            self._release(schedule.rests_for())

    def answered(self, request: Request) -> None:
        """A download has ended, well or badly."""
        if self.holder is request and self.state is State.DOWNLOADING:
            self.schedule.answered_at = self._clock.now()
            self._release(self.schedule.rests_for())
        else:
            self.advance()

    def withdraw(self, request: Request) -> None:
        """Take the turn from a request that has not used it."""
        if self.holder is request and self.state is State.ASSIGNED:
            self._release(0.0)

    def wait_in_place(self, request: Request) -> Deferred[None]:
        """Fires when the request has the turn, or needs none, or must give up."""
        turn: Deferred[None] = Deferred()
        self._direct[turn] = request
        self.advance()
        return turn

    def refusal(self, url: str) -> Refusal | None:
        """Why a request that has to wait for this host cannot, within the crawl's limits."""
        config, schedule, now = self._services.config, self.schedule, self._clock.now()
        outage = schedule.backoff.outage if schedule.backoff else None
        store = self._services.store.outage
        error: Refusal
        if obstacle := self._too_long():
            why = f"{self.name} {obstacle.cause}"
            error = RobotsForbidden(url, Decision(False, rule=why), "delay")
        elif outage and outage.gave_up and now < outage.rests_until:
            cause = f"refuses every request ({describe_error(outage.error)})"
            obstacle = Obstacle(self.name, cause, "ROBOTS_PLUS_PATIENCE", outage.rests_until - now)
            error = RobotsUnreachable(
                f"{printable(self.name)} {cause}, so {printable(url)} was given up"
            )
            error.__cause__ = outage.error
        elif store and schedule.delay() and now - store.since > config.patience:
            cause = f"has a delay, and ROBOTS_PLUS_STORE is unreachable ({store.error})"
            obstacle = Obstacle(self.name, cause, "ROBOTS_PLUS_PATIENCE", _STORE_RETRY_SECONDS)
            error = RobotsUnreachable(
                f"{printable(self.name)} {cause}, so {printable(url)} was not requested"
            )
            error.__cause__ = store.error
        else:
            return None
        error.obstacle = obstacle
        return error

    def advance(self) -> None:
        """Do whatever is next. Safe to call at any time."""
        self.cancel_timer()
        if self.state in (State.ASKING, State.RELEASING) or self._services.waits.stopped:
            return
        if self._direct and self.state in (State.READY, State.ASSIGNED):
            # Direct downloads go first: the engine may be waiting for them before it frees a slot,
            # and a holder that is stuck may be waiting in a middleware for one of them.
            stuck_in = self._assigned_at + _STUCK_SECONDS - self._clock.now()
            if self.state is State.READY or stuck_in <= 0:
                self._assign_to_direct()
                return
            self._advance_in(stuck_in)
        if self.state is State.READY and self._services.engine.is_closing:
            self._release(0.0)  # no request will come for it
        elif not self.waiting or self._needs_no_turns():
            self._let_all_go()
        elif self.state is State.IDLE:
            if (wait := self._seconds_to_turn()) > 0:
                self._advance_in(wait)
            else:
                self.state = State.ASKING
                self._services.waits.spawn(self._ask())

    def cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _advance_in(self, seconds: float) -> None:
        def due() -> None:
            self._timer = None
            self.advance()

        self._timer = self._clock.call_later(seconds, due)

    def _too_long(self) -> Obstacle | None:
        config, schedule = self._services.config, self.schedule
        delay, wait, held = schedule.delay(), schedule.wait(), schedule.held_for()
        if self.state in (State.READY, State.ASSIGNED, State.DOWNLOADING):
            wait = max(wait, delay)
        # Only a delay or a window is bound by MAX_DELAY, and only while that much of it is left.
        slow = max(schedule.opens_in(), min(wait, delay))
        if slow > config.max_delay + 0.001:  # a delay equal to the limit must survive rounding
            asked = f"a delay of {delay:g}" if delay >= slow else f"a wait of {slow:.0f}"
            setting, limit = "ROBOTS_PLUS_MAX_DELAY", config.max_delay
        elif max(held, wait - delay) > config.max_hold + 0.001:
            asked, setting, limit = f"a wait of {wait:.0f}", "ROBOTS_PLUS_MAX_HOLD", config.max_hold
        else:
            return None
        return Obstacle(self.name, f"asks for {asked} s, and {setting} is {limit:g}", setting, wait)

    def _needs_no_turns(self) -> bool:
        """The waiting requests can all go, or must all give up."""
        if self._services.config.enforce and self.refusal(""):
            return True
        return not self.schedule.takes_turns() and self.schedule.closed_for() <= 0

    def _let_all_go(self) -> None:
        self._services.scheduler.open_queue(self.name)
        direct, self._direct = self._direct, {}
        for turn in direct:
            turn.callback(None)

    def _seconds_to_turn(self) -> float:
        store, engine, schedule = self._services.store, self._services.engine, self.schedule
        if not schedule.takes_turns():
            return schedule.closed_for()
        delay = schedule.delay()
        # An engine that takes no requests would sit on the lease, and keep others from the host.
        is_idle = (engine.is_paused or engine.is_closing) and not self._direct
        if (delay and store.outage) or is_idle:
            return _STUCK_SECONDS
        distrust = store.distrusted_until + delay - self._clock.now() if delay else 0.0
        return max(schedule.wait(), distrust)

    async def _ask(self) -> None:
        schedule, delay = self.schedule, self.schedule.delay()
        rest = max(delay, schedule.gap())
        lease, asked_at = Lease(self.name, rest), self._clock.now()
        self._due_at = schedule.started_at + schedule.gap()
        try:
            taken_for = await self._services.store.acquire(lease)
        except StoreError:
            # What the site has asked for cannot be kept alone. What we have only learned can.
            taken_for, lease.valid_until = _MIN_POLL if delay else 0.0, math.inf
        if taken_for:
            # A holder may give it back up to a lease early, but a delay follows even then.
            wait = max(taken_for - LEASE_SECONDS, min(taken_for, max(rest, _MIN_POLL)))
            schedule.taken_until = self._clock.now() + wait
            # Our own last turn may still be running there, if the rate has risen since.
            self.was_taken |= asked_at + taken_for > self._released_until + ENGINE_SECONDS
            self.state = State.IDLE
        else:
            self.state, self._lease = State.READY, lease
            self._services.scheduler.grant_turn(self.name, partial(self._take_turn, lease))
        self.advance()

    def _take_turn(self, lease: Lease, release: Release) -> Request | None:
        if self._lease is not lease or self.state is not State.READY:
            return None
        backoff = self.schedule.backoff
        if request := release(backoff.probe_position if backoff else 0.0):
            self._assign(request)
        else:
            self._release(0.0)
        return request

    def _assign_to_direct(self) -> None:
        if self.holder:
            self.overtaken.add(self.holder)
        turn = next(iter(self._direct))
        self._assign(self._direct.pop(turn))
        turn.callback(None)
        self.advance()

    def _assign(self, request: Request) -> None:
        self.state, self.holder, self._assigned_at = State.ASSIGNED, request, self._clock.now()

    def _release(self, free_in: float) -> None:
        def released() -> None:
            self._released_until = self._clock.now() + max(free_in, 0.0)
            self.state = State.IDLE
            self.advance()

        assert self._lease
        lease, self._lease, self.holder, self.state = self._lease, None, None, State.RELEASING
        # Through the reactor, or a run of unused leases would be one ever deeper call.
        told = self._services.store.release(lease, max(free_in, 0.0))
        told.addCallback(lambda _: self._clock.call_later(0, released))
