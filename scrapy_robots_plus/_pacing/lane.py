"""The turns of one queue, whose requests share a host and its limits.

One request at a time has the lane's turn. A host with a delay also has one lease in the store,
which that request needs. A delay starts when the holder's download has ended, so no queue,
handshake or jitter can shorten it. Lanes that share a delay stand in line for it.

    IDLE -> ASKING -> READY -> ASSIGNED -> DOWNLOADING -> RELEASING -> IDLE

ASKING goes back to IDLE if another has the lease. READY and ASSIGNED go straight to RELEASING if
the turn is not used, or if the next may start while this one downloads.

Where workers share their queues, it does not matter which of them serves a host. So one keeps the
lease for a run of turns. The others stand by, and do not ask for it while the queue shrinks.
"""

import math
import random
from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from scrapy import Request
from twisted.internet.defer import Deferred, succeed

from .._answers.errors import Obstacle
from .._answers.outage import doubled
from .._requests.kinds import CONTROL
from .._requests.queue import Awaits, Queue
from .._scrapy.engine import EngineAdapter
from .._settings.config import Config
from .._stores.client import LEASE_SECONDS, Lease, StoreClient
from .._stores.protocol import StoreError
from .._time.clock import Timer
from .._time.waits import Waits
from .._waiting.scheduler import Release, WaitingScheduler
from .holds import Holds
from .limit import Limit
from .patience import has_given_up
from .places import Place, keys_around, widenings
from .schedule import Schedule
from .scopes import Scopes

_MIN_POLL = 0.05
_STUCK_SECONDS = 0.25
_RECHECK = 5.0
"""Seconds. A lane that waits for a change looks again, so that missing one cannot hang a crawl."""
_STORE_RETRY_SECONDS = 60.0
_TENURE_SECONDS = 20.0
"""For which a worker keeps a lease. Another may have direct downloads to make."""
_MAX_KEPT_DELAY = 2.0
"""Renewing a lease through a longer delay would cost more than asking for it again."""
_STANDBY_SECONDS, _MAX_STANDBY_SECONDS = 15.0, 60.0
"""The mean time after which a worker looks whether a host is still served. It grows only while
the store has to be asked for that, as when the queue grows.
"""
_SOON = 10.0
_FAIR_PROBES = 8
"""Of a closed host. By then each part with a lane of its own has had one."""
_GOLDEN_RATIO = 0.618034


class State(Enum):
    IDLE = auto()
    """No turn. A timer runs if requests wait."""
    ASKING = auto()
    """The store has been asked for the lease."""
    READY = auto()
    """The turn is ours, and the engine has been told to take a request."""
    ASSIGNED = auto()
    """The holder is on its way through the middlewares."""
    DOWNLOADING = auto()
    RELEASING = auto()
    """The store is being told when the host is next free."""


class PacingServices(NamedTuple):
    config: Config
    waits: Waits
    store: StoreClient
    scheduler: WaitingScheduler
    engine: EngineAdapter


class Lane:
    def __init__(
        self,
        place: Place,
        schedule: Schedule,
        services: PacingServices,
        scopes: Scopes,
        holds: Holds,
        send_control: Callable[[Limit], None],
    ) -> None:
        self.place, self.name = place, Queue(place.lane, Awaits.TURN, place.host)
        self.schedule = schedule
        self.state = State.IDLE
        self.holder: Request | None = None
        self.overtaken: set[Request] = set()
        self.response_time = 0.0
        self._services, self._scopes, self._holds = services, scopes, holds
        self._send_control = send_control
        self._clock = services.waits.clock
        self._lease: Lease | None = None
        self._kept: Lease | None = None
        self._tenure_ends = self._standby_until = -math.inf
        self._size_if_served = -math.inf
        """The most requests that can still wait after the standby, if another worker serves."""
        self._claimed: list[Limit] = []
        self._turns = self._asks_lost = 0
        self._assigned_at = -math.inf
        self._direct: dict[Deferred[None], Request] = {}
        """The direct downloads that wait in place."""
        self._timer: Timer | None = None

    @property
    def limits(self) -> list[Limit]:
        """Those whose turns it takes. The site's own is the last."""
        own, lender = self._scopes.covering(self.place), self._scopes.lender_of(self.place.host)
        return [lender, *own] if lender and lender not in own else own

    @property
    def waiting(self) -> int:
        return len(self._direct) + self._services.scheduler.size(self.name)

    @property
    def is_in_use(self) -> bool:
        return bool(self.state is not State.IDLE or self._timer or self.waiting)

    @property
    def has_direct_soon(self) -> bool:
        """Whether a direct download waits, and not for long."""
        is_down = any(limit.state.is_down for limit in self.limits)
        if not self._direct or self._services.store.outage or is_down:
            return False
        return max(self.wait(), self.schedule.delay()) <= _SOON

    def pacing(self, request: Request | None = None) -> list[Limit]:
        """The limits that a request needs a turn of. With none, that is the next request."""
        request = request or next(iter(self._direct.values()), None)
        config, in_place = self._services.config, self._services.scheduler.in_place
        pacing = (limit for limit in self.limits if limit.is_pacing)
        return [x for x in pacing if x.delay or not has_given_up(x, config, request, in_place)]

    def hold(self) -> tuple[float, str]:
        """The seconds left of a `Retry-After` or of a quota that is used up, and which it is."""
        limits, holds, now = self._scopes.covering(self.place), self._holds, self._clock.now()
        keys = {self.schedule.name, *keys_around(self.place.host, self.place.part)}
        keys.update(limit.key for limit in limits)
        found = [(left, holds.cause(key)) for key in keys if (left := holds.left(key)) > 0]
        for quota in (limit.quota for limit in limits):
            if quota and quota.is_used_up:
                found.append((quota.free_at - now, "its rate-limit headers"))
        return max(found, default=(0.0, ""))

    def wait(self) -> float:
        """Seconds until what the site has asked for allows the next turn."""
        return max(self.schedule.wait(), self.hold()[0])

    def may_send(self, request: Request) -> bool:
        if self._closed_for() > 0:
            return False
        if self.holder is not request or self.state is not State.ASSIGNED:
            return not self._takes_turns(request)
        if not self.schedule.delay():
            return True
        is_valid = bool(self._lease and self._lease.valid_until > self._clock.now())
        return is_valid and self.schedule.wait() <= 0

    def unclaim(self) -> None:
        """The holder is about to reserve its turns, or never will."""
        claimed, self._claimed = self._claimed, []
        for limit in claimed:
            del limit.claims[self]
            if limit not in self.limits:  # its host has left, so no answer will wake the others
                limit.notify()

    def sent(self, request: Request) -> None:
        if self.holder is not request or self.state is not State.ASSIGNED:
            return
        if self.schedule.delay() or self._is_quota_used_up():
            self.state = State.DOWNLOADING
            self.unclaim()
        else:
            self._release(0.0)

    def answered(self, request: Request, seconds: float) -> None:
        """A download has ended, well or badly."""
        self.response_time += (seconds - self.response_time) * (0.2 if self.response_time else 1)
        if self.holder is request and self.state is State.DOWNLOADING:
            self.schedule.answered_at = self._clock.now()
            self._keep_lease()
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
        if CONTROL in request.meta or request in self.overtaken:  # which may have the only slot
            self._direct = {turn: request, **self._direct}
        else:
            self._direct[turn] = request
        self.advance()
        return turn

    async def take_turn(self, request: Request, limit: Limit) -> None:
        """For a request that is past the middlewares, in a lane that has only this limit."""
        waits = self._services.waits
        while not self.obstacle() and (
            self._closed_for() > 0 or (self.pacing(request) and not limit.has_turn(request))
        ):
            limit.ended(request)  # a turn that a pause has made void still counts as in flight
            await waits.on(self.wait_in_place(request))
            self.unclaim()
            await waits.on(limit.reserve(request))
            self.withdraw(request)

    def obstacle(self) -> Obstacle | None:
        """Why what the site has asked for cannot be kept to, within the crawl's limits."""
        config, schedule, store = self._services.config, self.schedule, self._services.store
        delay, wait, held = schedule.delay(), self.wait(), self.hold()[0]
        if self.state in (State.READY, State.ASSIGNED, State.DOWNLOADING):
            wait = max(wait, delay)
        # Only a delay or a window is bound by MAX_DELAY, and only while that much of it is left.
        slow = max(schedule.opens_in(), min(wait, delay))
        if slow > config.max_delay + 0.001:  # a delay equal to the limit must survive rounding
            asked = f"a delay of {delay:g}" if delay >= slow else f"a wait of {slow:.0f}"
            setting, limit = "ROBOTS_PLUS_MAX_DELAY", config.max_delay
        elif max(held, wait - delay) > config.max_hold + 0.001:
            asked, setting, limit = f"a wait of {wait:.0f}", "ROBOTS_PLUS_MAX_HOLD", config.max_hold
        elif delay and (outage := store.outage) and outage.outlasts(config, self._clock.now()):
            cause = f"has a delay, and ROBOTS_PLUS_STORE is unreachable ({outage.error})"
            return Obstacle(self.name, cause, "ROBOTS_PLUS_PATIENCE", _STORE_RETRY_SECONDS)
        else:
            return None
        return Obstacle(self.name, f"asks for {asked} s, and {setting} is {limit:g}", setting, wait)

    def advance(self) -> None:
        """Do whatever is next. Safe to call at any time."""
        self._cancel_timer()
        if self.state in (State.ASKING, State.RELEASING) or self._services.waits.stopped:
            return
        if self._direct and self.state in (State.READY, State.ASSIGNED):
            if self._yields_to_direct():
                self._assign_to_direct()
                return
            self._advance_in(_STUCK_SECONDS)
        if self.state is State.READY and self._services.engine.is_closing:
            self._release(0.0)  # no request will come for it
        elif not self.waiting or self._needs_no_turns():
            self._size_if_served = -math.inf
            self._stand_aside()
            self._let_all_go()
        elif not self._direct and self._services.scheduler.is_postponed(self.name):
            self._stand_aside()  # each turn would only postpone its request again
        elif self.state is State.IDLE:
            if (wait := self._seconds_to_turn()) > 0:
                self._advance_in(wait)
            else:
                self._begin_turn()

    def make_way(self) -> None:
        """For a direct download of another lane, which shares its delay."""
        if self._direct:
            return
        if self.state is State.IDLE:
            self._leave_line()
        elif self._yields_to_direct():
            self.overtaken.update(filter(None, [self.holder]))
            self._release(0.0)

    def sort_again(self) -> None:
        """Its holder belongs in another lane now, as may the next. One that does not ends this."""
        self._services.scheduler.open_queue(self.name)

    def close(self) -> None:
        self._cancel_timer()
        self._give_back_lease()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _advance_in(self, seconds: float) -> None:
        def due() -> None:
            self._timer = None
            self.advance()

        self._cancel_timer()
        self._timer = self._clock.call_later(seconds if seconds < math.inf else _RECHECK, due)

    def _keep_lease(self) -> None:
        if not self._services.scheduler.is_shared or self.schedule.delay() > _MAX_KEPT_DELAY:
            return
        if self._clock.now() < self._tenure_ends:
            self._kept, self._lease = self._lease, None
        elif self._lease:  # a worker with a direct download asks first
            self.schedule.taken_until = self._clock.now() + self.schedule.rests_for() + _MIN_POLL

    def _give_back_lease(self) -> None:
        if lease := self._kept:
            self._kept = None
            self._services.store.release(lease, max(self.schedule.rests_for(), 0.0))

    def _leave_line(self) -> None:
        if self.schedule.leave_line(self):
            self._give_back_lease()

    def _stand_aside(self) -> None:
        self._give_back_lease()
        if self.state is State.IDLE:
            self._leave_line()

    def _yields_to_direct(self) -> bool:
        """The engine may be waiting for a direct download before it frees a slot, and a holder that
        is stuck may be waiting in a middleware for one. One that has reserved a time is not stuck,
        nor is one that waits only for `DOWNLOAD_DELAY`.
        """
        if self.state is not State.ASSIGNED or not (holder := self.holder):
            return self.state is State.READY
        is_stuck = self._clock.now() >= self._assigned_at + _STUCK_SECONDS
        if not is_stuck or any(limit.has_asked(holder) for limit in self.limits):
            return False
        return not self._services.engine.is_next_in_slot(holder)

    def _closed_for(self) -> float:
        return max(self.schedule.closed_for(), self.hold()[0])

    def _is_quota_used_up(self) -> bool:
        """Then one request finds out whether the host is ready for more."""
        return any(x.quota and x.quota.is_used_up for x in self._scopes.covering(self.place))

    def _takes_turns(self, request: Request | None = None) -> bool:
        return bool(self.schedule.delay() or self.pacing(request) or self._is_quota_used_up())

    def _needs_no_turns(self) -> bool:
        """The waiting requests can all go, must all give up, or belong in another lane now."""
        if self._scopes.lane_of(self.place) != self.place:
            return True
        if self._services.config.enforce and self.obstacle():
            return True
        return not self._takes_turns() and self._closed_for() <= 0

    def _let_all_go(self) -> None:
        self._services.scheduler.open_queue(self.name)
        direct, self._direct = self._direct, {}
        for turn in direct:
            turn.callback(None)

    def _has_control(self) -> bool:
        return bool(self._direct) and CONTROL in next(iter(self._direct.values())).meta

    def _seconds_to_turn(self) -> float:
        store, engine, delay = self._services.store, self._services.engine, self.schedule.delay()
        if not self._takes_turns():
            self._stand_aside()
            return self._closed_for()
        # An engine that takes no requests would sit on the lease, and keep others from the host.
        is_idle = (engine.is_paused or engine.is_closing) and not self._direct
        if (delay and store.outage) or is_idle:
            self._stand_aside()
            return _STUCK_SECONDS
        distrusted_for = store.distrusted_until + delay - self._clock.now() if delay else 0.0
        for_all, own = max(self.schedule.wait(), distrusted_for, 0.0), self._own_wait()
        if for_all > _MAX_KEPT_DELAY:
            self._give_back_lease()
        if own > for_all or not delay:
            self._stand_aside()
        elif not self.schedule.join_line(self, is_urgent=bool(self._direct)):
            return _STUCK_SECONDS if self._direct else math.inf
        return max(for_all, own)

    def _own_wait(self) -> float:
        """Seconds, for all that the other lanes of its delay may not have to wait for."""
        waits = [self.hold()[0]]
        if not self._direct:
            if self._standby_until <= self._clock.now() and self.waiting <= self._size_if_served:
                self._asks_lost = 1
                self._stand_by()
            waits.append(self._standby_until - self._clock.now())
        # It cannot wait for another lane's request, or for a control, which may need that slot.
        has_slot = bool(self.overtaken) and not self.overtaken.isdisjoint(self._direct.values())
        for limit in self.pacing():
            limit.listen(self.advance)
            if has_slot:
                waits.append(limit.wait(0.0, heeds_claims=False))
                continue
            is_probing = limit.is_sending_control and limit.state.wants_control
            is_behind_control = is_probing and not self._has_control()
            wait = math.inf if is_behind_control else limit.wait(self._head_start(limit))
            is_in_line = wait > 0 and not (self._has_control() or self._is_tested(limit))
            waits.append(limit.in_line(self.advance, wait) if is_in_line else wait)
        return max(waits)

    def _is_tested(self, limit: Limit) -> bool:
        return bool(limit.tested and self._scopes.lane_of(limit.tested) == self.place)

    def _head_start(self, limit: Limit) -> float:
        """For the other lanes: one with the page that a test wants, or with untried parts."""
        state, part = limit.state, self.place.part
        is_apart = state.is_closed and part in limit.apart
        is_suspect = any(part in widenings(x) for x in state.coverage.suspects.members)
        is_tried = is_apart and (is_suspect or state.failed_probes > _FAIR_PROBES)
        if is_tried or (state.wants_refused_page and not self._is_tested(limit)):
            return _MIN_POLL + 1.5 * self._services.config.download_delay  # with Scrapy's jitter
        return 0.0

    def _begin_turn(self) -> None:
        limits = self.pacing()
        for limit in limits:
            if limit.state.wants_control and limit.control and not limit.is_sending_control:
                self._leave_line()  # the control may belong in another lane
                self._send_control(limit)
                self._advance_in(_STUCK_SECONDS)
                return
        self._claimed = limits
        for limit in limits:
            limit.claim(self)
        lease, delay = self._kept, self.schedule.delay()
        if lease and lease.delay == delay and lease.valid_until > self._clock.now() + 1:
            self._kept = None
            self._grant(lease)
        elif delay:
            self._give_back_lease()
            self.state = State.ASKING
            self._services.waits.spawn(self._ask(Lease(self.schedule.name, delay)))
        else:
            self._grant(None)

    async def _ask(self, lease: Lease) -> None:
        try:
            taken_for = await self._services.store.acquire(lease)
        except StoreError:
            taken_for = _MIN_POLL
        now = self._clock.now()
        if not taken_for:
            self._tenure_ends = now + _TENURE_SECONDS
            # Also after a direct download, or all the workers might be standing by.
            self._size_if_served, self._standby_until, self._asks_lost = -math.inf, -math.inf, 0
            self._grant(lease)
            return
        # A holder may give it back up to a lease early, but a delay follows even then.
        wait = max(taken_for - LEASE_SECONDS, min(taken_for, max(lease.delay, _MIN_POLL)))
        self.schedule.taken_until = now + wait
        if self._services.scheduler.is_shared and not self._services.store.outage:
            self._asks_lost += 1
            # The first time, up to a delay may be the rest after an earlier run's last turn.
            if taken_for > lease.delay + _MIN_POLL or self._asks_lost > 1:
                self._stand_by()
        self._become_idle()

    def _stand_by(self) -> None:
        """A worker that serves the host at less than half its pace may be too busy for it."""
        each = self.schedule.delay() + self.response_time
        usual = doubled(_STANDBY_SECONDS, self._asks_lost - 1, _MAX_STANDBY_SECONDS)
        seconds = max(usual, 2 * each) * random.uniform(0.5, 1.5)
        self._standby_until = self._clock.now() + seconds
        self._size_if_served = self.waiting - seconds / (2 * each) if each else -math.inf

    def _grant(self, lease: Lease | None) -> None:
        self.state, self._lease, self._turns = State.READY, lease, self._turns + 1
        self._services.scheduler.grant_turn(self.name, partial(self._take_turn, self._turns))
        self.advance()

    def _take_turn(self, turn: int, release: Release) -> Request | None:
        if turn != self._turns or self.state is not State.READY:
            return None
        if request := release(self._position()):
            self._assign(request)
        else:
            self._release(0.0)
        return request

    def _position(self) -> float:
        """Probes come from all over the queue, so that one broken section does not pass for the
        host. Half are from the front, since Scrapy puts what has been tried at the back. A host
        that has sent only 403s gets too few probes for that.
        """
        for state in (limit.state for limit in self.limits):
            if state.is_block and not state.served and (state.is_closed or state.wants_control):
                return (state.pauses + 1) * _GOLDEN_RATIO % 1
            if state.is_closed and state.failed_probes % 4 > 1:
                return (state.since + state.failed_probes * _GOLDEN_RATIO) % 1
        return 0.0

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
        lease, self._lease, self.holder, self.state = self._lease, None, None, State.RELEASING
        told = self._services.store.release(lease, max(free_in, 0.0)) if lease else succeed(None)
        # Through the reactor, or a run of unused turns would be one ever deeper call.
        told.addCallback(lambda _: self._clock.call_later(0, self._become_idle))

    def _become_idle(self) -> None:
        self.state = State.IDLE
        self.unclaim()
        self._leave_line()
        for limit in self.limits:  # other lanes first, so that they take fair turns
            limit.notify()
        self.advance()
