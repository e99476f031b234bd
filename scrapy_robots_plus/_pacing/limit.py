"""One limit's controller, as one worker sees it.

The controller lives in the store, so a fleet has one. A worker applies what it sees to its own copy
at once, and to the stored one with its next call. A turn is a start time, reserved in that call.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple
from uuid import uuid4

from scrapy import Request
from twisted.internet.defer import Deferred

from .._requests.keys import ROUTE, owner_of, part_in
from .._requests.kinds import CONTROL
from .._stores.client import StoreClient
from .._time.clock import Clock
from .answer import Answer, kind_of, status_of
from .caches import ABOUT_ONE_URL, SiteCache
from .controller import Controller
from .controls import Control, KnownControls
from .findings import Phase
from .places import Place, folder_of, pattern_of
from .proofs import Proofs
from .quota import Quota
from .strikes import BY_ROUTE, Strikes

_LEAD = 0.015
"""Seconds. A request sets out through the middlewares this long before its turn."""
_MAX_RESERVED = 10.0
"""The most seconds for which a request that has a turn waits in the downloader."""
_DRAIN_SECONDS = 1.0
"""For the requests that have waited to be given up."""
POLL_SECONDS = 0.25
_FRONT = 8
"""Of the lanes that wait for a turn, so many hear of each change."""
_PLACE_SECONDS = 0.001
"""Between their timers, so that those fire in the order of the line."""

Event = Callable[[Controller], None]


class Refused(NamedTuple):
    """The latest page that a limit has refused to this worker."""

    request: Request
    place: Place
    address: str


class _Turn(NamedTuple):
    start: float
    pauses: int


class Limit:
    def __init__(
        self, key: str, store: StoreClient, clock: Clock, first: Controller, delay: float = 0.0
    ) -> None:
        """`first` serves unless another worker has a controller. `delay` is the user's own."""
        self.key, self.is_route = key, key.startswith(ROUTE)
        self.state = first
        self.delay = delay
        self.quota: Quota | None = None
        self.controls, self.cache, self.proofs = KnownControls(), SiteCache(), Proofs()
        self.is_sending_control = self.is_control_a_probe = False
        self.control_part = ""
        """The key of the part that the latest control comes from."""
        self.reported_down = ""
        """The name under which the log has said so."""
        self.earlier_rate = 0.0
        self.is_announced = False
        self.controls_sent = self.troubles = self.media_lost = 0
        self.refused: Refused | None = None
        self.apart: set[str] = set()
        """The parts that have a lane of their own, as far as this worker has heard."""
        self.refused_patterns: set[str] = set()
        """Of the URLs that it has refused since it was last open."""
        self.tested: Place | None = None
        """Where the page goes that the controller's test wants, if this worker has it."""
        self.error = Exception()
        """The latest refusal that this worker has met."""
        self.claims: dict[object, float] = {}
        """The lanes whose next request is on its way to reserve a turn, and when that turn ends."""
        self.on_change: Callable[[Limit], None] = lambda limit: None
        self._store, self._clock = store, clock
        self._worker = uuid4().hex[:8]
        self._stored, self._first = "", first.dumps()
        self._events: list[Event] = []
        self._asking: dict[Request, Deferred[None]] = {}
        self._turns: dict[Request, _Turn | None] = {}
        self._in_flight: dict[Request, int] = {}
        """Each with the pauses that this worker had heard of."""
        self._listeners: dict[Callable[[], object], None] = {}
        self._is_syncing = self._must_sync = False
        self._synced_at = -math.inf

    @property
    def is_pacing(self) -> bool:
        return self.state.is_pacing or bool(self.delay)

    @property
    def is_dead_route(self) -> bool:
        """Its latest refusal has been a connection or a tunnel that failed."""
        return self.state.kind == BY_ROUTE + kind_of(None, 0)

    @property
    def control(self) -> Control | None:
        is_alone = self.state.served or self.state.alone_at < math.inf
        if part_in(self.key) and is_alone:  # the other parts say nothing of its limit
            return self.controls.best_for(self._part, self.key)
        if self.is_unlike_controls:
            return None
        # A part that has served nothing may share its limit with another that is being refused.
        refused = self.state.outliers_of(self.state.kind).members(are_refused=True)
        members = reversed([*refused, *self.state.members])
        parts = self._part, *(self.key + member for member in members if member)
        if own := next(filter(None, map(self.controls.of, parts)), None):
            return own
        # If a group refuses only one host, the others say nothing of that host's pages.
        host = owner_of(self._part)
        return self.controls.best_for(self._part, host if set(self.state.members) == {host} else "")

    @property
    def is_unlike_controls(self) -> bool:
        """The refused part has served pages, but none that can be repeated, and others have."""
        if not self.controls.has_only_others_for(self._part):
            return False
        kind, blame = self.state.kind, self.state.blame(self.state.kind)
        return blame.meets_healthy or (blame.doubtful > 1 and status_of(kind) not in ABOUT_ONE_URL)

    @property
    def _part(self) -> str:
        """The one that is being refused."""
        return self.refused.place.part_key if self.refused else self.key

    @property
    def refusing(self) -> str:
        """Its key, or that of the one part which it refuses while it serves others."""
        suspects = self.state.coverage.suspects
        part = "".join(suspects.members[-1:])
        return self.key + part if part.startswith("/") and suspects.stands_out(part) else self.key

    def is_new_folder(self, place: Place) -> bool:
        """Whether a page's first folder has no control, in a limit of its own host."""
        folder = folder_of(place.part)
        is_covered = owner_of(self.key) == place.host and folder.startswith("/")
        return is_covered and not self.controls.within(place.host + folder)

    @property
    def is_in_use(self) -> bool:
        is_binding = self.delay or (self.quota and self.quota.free_at > self._clock.now())
        is_busy = self._in_flight or self._events or self._listeners
        return bool(is_binding or is_busy or self.state.phase is Phase.CLOSED)

    @property
    def in_flight(self) -> int:
        """Of the whole fleet."""
        return len(self._in_flight) + self.state.workers.in_flight_beside(self._worker, self.now())

    @property
    def gap(self) -> float:
        return max(self.state.search.gap, self.delay)

    def now(self) -> float:
        return self._store.now()

    def wait(self, head_start: float, *, heeds_claims: bool = True) -> float:
        """Seconds until another request should set out. Infinite until something changes.

        Other lanes get a `head_start`, or theirs would seldom be the probe.
        """
        state, claims = self.state, len(self.claims) * heeds_claims
        if claims and state.phase is not Phase.OPEN:
            return math.inf
        now = self.now()
        wait = state.wait(now, self.in_flight + claims)
        if state.workers.are_many and wait > max(state.wait(now, 0), POLL_SECONDS):
            self.refresh()  # the answer that it waits for may come to another worker
            return POLL_SECONDS
        return max(wait + head_start, self._claimed_until() - now, 0.0) - _LEAD

    def claim(self, lane: object) -> None:
        """A request that is late, as after its `DOWNLOAD_DELAY`, keeps no other lane waiting."""
        start = max(self.now(), self.state.next_at, self.state.free_at, self._claimed_until())
        self.claims[lane] = start + self.gap

    def _claimed_until(self) -> float:
        return next(reversed(self.claims.values()), -math.inf)

    def listen(self, listener: Callable[[], object]) -> None:
        """It is called once, at the next change. Those that have waited longest come first."""
        self._listeners[listener] = None

    def in_line(self, listener: Callable[[], object], wait: float) -> float:
        """The seconds until a listener looks again by itself. Far back in a long line that is
        seldom, so that a turn costs the same however many hosts share the limit.
        """
        if listener in (front := [*islice(self._listeners, _FRONT)]):
            return wait + front.index(listener) * _PLACE_SECONDS
        return max(wait, len(self._listeners) * max(self.gap, POLL_SECONDS))

    def notify(self) -> None:
        """Once enough of them have listened again, the rest would only do the same."""
        listeners, self._listeners = self._listeners, {}
        for listener in list(listeners):
            del listeners[listener]
            listener()
            if len(self._listeners) >= _FRONT:
                break
        self._listeners.update(listeners)

    def tries_again(self) -> bool:
        """For a request that comes after the others were given up. False if that is too soon."""
        now = self.now()
        if now < self.state.paused_at + _DRAIN_SECONDS:
            return False
        self.tell(partial(Controller.try_again, now=now))
        return True

    # One request's way.

    def is_control(self, request: Request) -> bool:
        """A route has no controls of its own. To it, a site's control is a page like any other."""
        return CONTROL in request.meta and not self.is_route

    def can_test(self, part_key: str) -> bool:
        """Whether a part of a host or a group can be tested apart from the others."""
        return not part_in(self.key) and self.controls.is_one_of_many(part_key)

    def part_tested_by(self, request: Request) -> str:
        """Empty unless it is a control, and its part could leave this limit."""
        is_test = self.is_control(request) and owner_of(self.control_part) == self.key
        return part_in(self.control_part) if is_test and self.can_test(self.control_part) else ""

    def is_shown_wrong_by(self, served: Control, place: Place) -> bool:
        """Slowing down has brought no refused page back, and a page unlike them is served. So the
        controls may have died with the pages, while the host is open.
        """
        state = self.state
        if not (state.is_closed and state.search.is_limited and served.is_safe):
            return False
        if len(state.coverage.suspects.members) == 1 and place.part_key != self._part:
            return False  # their part is about to get a limit of its own
        is_unlike = pattern_of(served.url) not in self.refused_patterns
        return is_unlike and not state.blame(state.kind).has_recovered

    def is_wanted(self, request: Request, state: Controller, control: Control | None) -> bool:
        """A probe is a page or a control, as the controller says. Other workers send theirs too."""
        if not self.is_control(request):
            return not (state.wants_control and control)
        is_probe = self.is_sending_control and self.is_control_a_probe  # not a borrower's control
        return state.wants_control or (state.phase is Phase.OPEN and not is_probe)

    def has_asked(self, request: Request) -> bool:
        return request in self._turns or request in self._asking

    def reserve(self, request: Request) -> Deferred[None]:
        """Fires when the request's turn has come, or has been denied."""
        due = self._asking[request] = Deferred[None]()
        self.sync()
        return due

    def has_turn(self, request: Request) -> bool:
        turn = self._turns.get(request)
        return bool(turn and turn.pauses == self.state.pauses)

    def sent(self, request: Request) -> None:
        self._turns.pop(request, None)
        self._in_flight[request] = self.state.pauses
        if self.quota:
            self.quota.spend(self._clock.now())

    def ended(self, request: Request, answer: Answer | None = None) -> None:
        """With no `answer`, the request has not gone, or says nothing of this limit."""
        self._turns.pop(request, None)
        self._asking.pop(request, None)
        was_in_flight = request in self._in_flight
        pauses = self._in_flight.pop(request, 0)
        if was_in_flight and self.quota:
            self.quota.answered()
        if was_in_flight and self.delay:  # from the end, as a host's delay counts
            self.tell(partial(Controller.keep_delay, until=self.now() + self.delay))
        if answer:
            answer = answer._replace(pauses=pauses)
            self.is_sending_control &= not answer.is_control
            is_last = not self._in_flight and self.state.workers.are_many and not self._listeners
            is_urgent = bool(answer.error) or self.state.phase is not Phase.OPEN
            is_urgent |= is_last and self.is_pacing
            self.tell(partial(Controller.record, answer=answer), is_urgent=is_urgent)
        elif was_in_flight:
            if self.state.workers.are_many:  # the others may be waiting for it
                self.sync()
            self.notify()

    # The store.

    def tell(self, event: Event, *, is_urgent: bool = True) -> None:
        event(self.state)
        self._events.append(event)
        if is_urgent:
            self.sync()
        self.on_change(self)
        self.notify()

    def refresh(self) -> None:
        """Hear of the other workers, unless that has just been done."""
        if self._clock.now() > self._synced_at + POLL_SECONDS / 2:
            self.sync()

    def flush(self) -> None:
        if self._events or self._in_flight:
            self.refresh()

    def leave(self) -> None:
        """So that a later run does not take this one for a worker beside it."""
        if self._stored:
            change = partial(self._without_us, self._events, self._shared_control())
            self._store.update(self.key, self._stored, change)

    def sync(self) -> None:
        self._must_sync = self._is_syncing
        if self._is_syncing:
            return
        self._is_syncing, self._synced_at = True, self._clock.now()
        events, self._events = self._events, []
        asking, in_flight = list(self._asking), len(self._in_flight)
        control, shared = self.control, self._shared_control()
        change = partial(self._change, events, asking, in_flight, control, shared)
        self._store.update(self.key, self._stored, change).addCallback(self._synced)

    def _shared_control(self) -> list[str]:
        """For `Workers.control`. One from another part than the refused one names none."""
        if not ((control := self.control) and control.shared):
            return []
        is_parts_own = control == self.controls.of(self._part)
        if part_in(self.key) and not is_parts_own:
            return []
        return [self._part * is_parts_own, *control.shared]

    def _synced(self, result: tuple[str, tuple[Controller, dict[Request, _Turn | None]]]) -> None:
        self._stored, (self.state, turns) = result
        for event in self._events:
            event(self.state)
        if self.state.workers.control:
            part, *shared = self.state.workers.control
            self.controls.offer(part, Control.from_shared(*shared))
        for request, turn in turns.items():
            if due := self._asking.pop(request, None):
                self._turns[request] = turn
                if turn:
                    self._in_flight[request] = turn.pauses
                self._clock.call_later(turn.start - self.now() if turn else 0, due.callback, None)
        self._is_syncing = False
        if self._must_sync:
            self.sync()
        self.on_change(self)
        self.notify()

    # These may run on the store's thread, and more than once.

    def _change(
        self,
        events: list[Event],
        asking: list[Request],
        in_flight: int,
        control: Control | None,
        shared: list[str],
        text: str,
    ) -> tuple[str, tuple[Controller, dict[Request, _Turn | None]]]:
        state, now = self._read(text, events), self.now()
        turns: dict[Request, _Turn | None] = dict.fromkeys(asking)
        elsewhere = state.workers.in_flight_beside(self._worker, now)
        for request in asking:
            wait = max(state.wait(now, in_flight + elsewhere), 0.0)
            # A wait for an answer may end at any moment, so only one for the rate is reserved.
            has_room = in_flight + elsewhere < state.search.max_in_flight
            longest = _MAX_RESERVED if has_room and state.phase is Phase.OPEN else 2 * _LEAD
            if self.is_wanted(request, state, control) and wait <= longest:
                strikes = Strikes.of(request)
                if strikes.was_test and (own := strikes.by(is_route=self.is_route)):
                    state.skip_turn_before(own)
                    wait = max(wait, state.next_at - now)
                state.take_turn(now + wait, self.delay)
                turns[request], in_flight = _Turn(now + wait, state.pauses), in_flight + 1
        state.workers.attend(self._worker, in_flight, now)
        state.workers.share(shared)
        return state.dumps(), (state, turns)

    def _without_us(self, events: list[Event], shared: list[str], text: str) -> tuple[str, None]:
        state = self._read(text, events)
        state.workers.share(shared)
        state.workers.leave(self._worker, self.now())
        return state.dumps(), None

    def _read(self, text: str, events: list[Event]) -> Controller:
        state = None
        with suppress(ValueError, TypeError, KeyError):  # there is none, or another release's
            state = Controller.loads(text)
        # One that no worker has touched lately is left from an earlier run.
        if not state or not (self._stored or state.workers.present(self.now())):
            state = Controller.loads(self._stored or self._first)
        elif not self._stored:
            state.take_in(Controller.loads(self._first))
        for event in events:
            event(state)
        return state
