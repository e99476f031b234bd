"""The crawl's client for its store: it keeps off the reactor's thread, renews leases, and notices
when the store is down.
"""

import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from twisted.internet.defer import Deferred, execute
from twisted.python.failure import Failure

from .._answers.files import File
from .._answers.outage import patience
from .._settings.config import Config
from .._time.waits import Waits
from .protocol import Store, StoreError, Updates

logger = logging.getLogger("scrapy_robots_plus")
T = TypeVar("T")
Listener = Callable[[], Coroutine[Any, Any, None]]

LEASE_SECONDS = 5.0
"""A lease is renewed every two seconds. A process that dies blocks a host for this long."""
_MAINTENANCE_SECONDS = 600.0
_RELAPSE_SECONDS = 30.0
"""A store that fails again this soon, before any host has had a turn, has not been back."""
_CLOSE_SECONDS = 0.25
_POLL_SECONDS = 0.05
_IDLE_POLL_SECONDS = 1.0
_CATCH_UP_SECONDS = 0.5
"""The longest that a request waits for the updates. A store that is slower may be failing."""


@dataclass(eq=False)
class Lease:
    """The sole right to ask a host, or to fetch a file."""

    key: str
    delay: float = 0.0
    token: str = field(default_factory=lambda: uuid4().hex)
    valid_until: float = -math.inf


class Taken(Exception):
    """Another process is fetching the file."""


@dataclass(frozen=True)
class StoreOutage:
    error: StoreError
    since: float

    def outlasts(self, config: Config, now: float) -> bool:
        return now - self.since > patience(config, self.error)


class StoreClient:
    def __init__(self, store: Store, waits: Waits) -> None:
        self._store = store
        self._waits = waits
        self._clock = waits.clock
        # One thread keeps the calls in order, and leaves the reactor's pool to DNS.
        self._worker = self._clock.worker() if store.blocks else None
        self._leases: dict[Lease, None] = {}
        self._maintained_at = self._clock.now()
        self._cursor = 0.0
        self._untold_holds: dict[str, float] = {}
        self._warned = self._closed = False
        self._failing_since: float | None = None
        self._longest_delay = 0.0
        self._has_skipped_poll = False
        self._catching_up: list[Deferred[None]] = []
        self.outage: StoreOutage | None = None
        self.distrusted_until = -math.inf
        """A store that came back may have lost its clocks: they count as running until then."""

    async def claim(self, lease: Lease, is_fresh: Callable[[File], bool]) -> File | None:
        """The stored file of a lease's URL. Unless that is fresh, the lease is ours to fetch it,
        or `Taken` is raised. One call to the thread does it all, since each call costs CPU.
        """

        def load_or_take() -> File | None:
            file = self._store.load(lease.key)
            if file and is_fresh(file):
                return file
            if self._take(lease):
                raise Taken("another process could not fetch it")
            return self._store.load(lease.key)  # the last holder may have just saved it

        self._waits.check()
        if not self._worker:  # the memory store keeps no files
            return None
        self._leases[lease] = None
        with suppress(StoreError):  # without the store, each process fetches for itself
            return await self._waits.on(self._call(load_or_take))
        return None

    def settle(self, lease: Lease, file: File | None, keep_off: float) -> None:
        """End a claim, with the file that was fetched or the seconds that others must wait."""

        def save_and_release() -> None:
            if file and file.is_trusted:
                self._store.save(file)
            self._store.release(lease.key, lease.token, keep_off)

        # Even a lease that is not ours yet: the call that takes it may still be on its way.
        is_ours = lease.valid_until > -math.inf or self._waits.stopped
        self._leases.pop(lease, None)
        if self._worker and (file or is_ours):
            self._tell(save_and_release)

    async def acquire(self, lease: Lease) -> float:
        """0 once the lease is ours, else the seconds for which it is taken. Raises `StoreError`."""
        self._waits.check()
        self._leases[lease] = None
        self._longest_delay = max(self._longest_delay, lease.delay)
        try:
            wait = await self._waits.on(self._call(self._take, lease))
        except StoreError:
            del self._leases[lease]
            raise
        self._failing_since = None
        if wait:
            del self._leases[lease]
        return wait

    def release(self, lease: Lease, delay: float = 0.0) -> Deferred[Any]:
        self._leases.pop(lease, None)
        return self._tell(self._store.release, lease.key, lease.token, delay)

    def hold(self, host: str, seconds: float) -> None:
        """While the store is down, the hold is kept until it is back."""

        def keep(_: Failure) -> None:
            self._untold_holds[host] = max(until, self._untold_holds.get(host, until))

        until = self._clock.now() + seconds
        self._call(self._store.hold, host, seconds).addErrback(keep)

    def set_rate(self, host: str, rate: float) -> None:
        self._tell(self._store.set_rate, host, rate)

    def now(self) -> float:
        """The time on which all that share the store agree."""
        return self._clock.now() + self._store.time_offset

    def update(
        self, key: str, known: str, change: Callable[[str], tuple[str, T]]
    ) -> Deferred[tuple[str, T]]:
        """Replace a limit's state by the first of what `change` makes of it, as one step. While the
        store is down, each crawl goes on alone from the state that it has `known`.
        """

        def swap() -> tuple[str, T]:
            old = known
            while True:
                new = change(old)
                if (old := self._store.swap(key, old, new[0])) == new[0]:
                    return new

        def alone(failure: Failure) -> tuple[str, T]:
            if not isinstance(failure.value, StoreError):
                failure.raiseException()
            return change(known)

        return self._call(swap).addErrback(alone)

    def watch(self, listener: Listener, is_sending: Callable[[], bool]) -> None:
        """Have `listener` take the `updates`, soon after any crawl has set a hold or a rate."""
        self._listener = listener
        self._store.watch(self._changed)
        self._waits.spawn(self._poll(is_sending))

    @property
    def is_behind(self) -> bool:
        """Whether the crawl has been idle, and so may not have heard of another's hold."""
        return bool(self._has_skipped_poll or self._catching_up)

    def catch_up(self) -> Deferred[None]:
        """Fires when the updates have been taken."""
        waiting = self._catching_up

        def finish() -> None:
            if self._catching_up is waiting:
                self._catching_up = []
                for each in waiting:
                    each.callback(None)

        async def ask() -> None:
            timer = self._clock.call_later(_CATCH_UP_SECONDS, finish)
            try:
                await self._listener()
            finally:
                timer.cancel()
                finish()

        waiting.append(done := Deferred[None]())
        if len(waiting) == 1:
            self._has_skipped_poll = False
            self._waits.spawn(ask())
        return done

    def renew_leases(self) -> None:
        due = self._clock.now() + LEASE_SECONDS - 1.5
        for lease in self._leases:
            if -math.inf < lease.valid_until < due:
                self._tell(self._take, lease)

    async def updates(self) -> Updates:
        """The holds and the rates that have changed since the last call."""
        with suppress(StoreError):
            if self.outage or self._clock.now() > self._maintained_at + _MAINTENANCE_SECONDS:
                self._cursor = 0.0 if self.outage else self._cursor
                await self._waits.on(self._submit(self._maintain))
            untold, self._untold_holds = self._untold_holds, {}
            for host, until in untold.items():
                self.hold(host, until - self._clock.now())
            updates = await self._waits.on(self._call(self._store.updates, self._cursor))
            self._cursor = updates.cursor
            return updates
        return Updates({}, {}, self._cursor)

    async def close(self) -> None:
        for lease in list(self._leases):
            self.release(lease)
        done: Deferred[None] = Deferred()

        def finish(_: object = None) -> None:
            if not done.called:
                done.callback(None)

        timer = self._clock.call_later(_CLOSE_SECONDS, finish)  # a slow store ends in its thread
        self._submit(self._store.close).addBoth(finish)
        self._closed = True
        await self._clock.awaitable(done)
        timer.cancel()
        if self._worker:
            self._worker.close()

    def _changed(self) -> None:
        if not self._waits.stopped:
            self._waits.spawn(self._listener())

    async def _poll(self, is_sending: Callable[[], bool]) -> None:
        least = _POLL_SECONDS if self._worker else _IDLE_POLL_SECONDS  # memory tells by itself
        asked_at, took = self._clock.now(), 0.0
        while True:
            # A slow store has other work.
            await self._waits.sleep(min(max(least, 4 * took), _IDLE_POLL_SECONDS))
            now = self._clock.now()
            if (is_sending() and not self.outage) or now + least > asked_at + _IDLE_POLL_SECONDS:
                await self._listener()
                asked_at, took, self._has_skipped_poll = now, self._clock.now() - now, False
            else:
                self._has_skipped_poll = not self.outage

    def _tell(self, method: Callable[..., object], *args: object) -> Deferred[Any]:
        return self._call(method, *args).addErrback(Failure.trap, StoreError)

    def _call(self, method: Callable[..., T], *args: object) -> Deferred[T]:
        def guarded() -> T:
            if self.outage:  # fail at once, so that time-outs do not pile up
                raise StoreError(str(self.outage.error))
            try:
                return method(*args)
            except StoreError as error:
                self._went_down(error)
                raise

        return self._submit(guarded)

    def _submit(self, work: Callable[[], T]) -> Deferred[T]:
        if self._closed:
            return Deferred()
        return self._worker.run(work) if self._worker else execute(work)

    # The rest runs on the store's thread.

    def _take(self, lease: Lease) -> float:
        asked_at = self._clock.now()
        wait = self._store.acquire(lease.key, lease.token, LEASE_SECONDS + lease.delay)
        if not wait:
            lease.valid_until = asked_at + LEASE_SECONDS
        return wait

    def _maintain(self) -> None:
        try:
            self._store.maintain()
        except StoreError as error:
            self._went_down(error)
            raise
        self._maintained_at = self._clock.now()
        if self.outage:
            self.distrusted_until = self._clock.now() + LEASE_SECONDS
            self.outage = None

    def _went_down(self, error: StoreError) -> None:
        if not self.outage:
            now, first_turn = self._clock.now(), self.distrusted_until + self._longest_delay
            if self._failing_since is None or now > first_turn + _RELAPSE_SECONDS:
                self._failing_since = now
            self.outage = StoreOutage(error, self._failing_since)
        if not self._warned:
            self._warned = True
            logger.warning(
                "ROBOTS_PLUS_STORE failed (%s). It is tried again every second; meanwhile known "
                "rules hold and paced hosts wait, for ROBOTS_PLUS_PATIENCE at most",
                error,
            )
