"""The default store, through which the spiders of one process share their host clocks."""

from collections.abc import Callable
from functools import cache
from itertools import takewhile
from time import monotonic
from weakref import WeakMethod

from .._answers.files import File
from .._answers.refusals import MAX_AGE
from .protocol import CONTROLLER_SECONDS, Updates

_Log = dict[str, tuple[float, float, int]]
"""Each key's value, with the time and the version at which it was set. The latest is last."""


class MemoryStore:
    """It keeps no files: each spider has its own, fetched with its own agent and credentials."""

    blocks = False
    time_offset = 0.0

    def __init__(self, now: Callable[[], float] = monotonic) -> None:
        self._now = now
        self._clocks: dict[str, tuple[str, float]] = {}
        self._holds: _Log = {}
        self._rates: _Log = {}
        self._states: dict[str, tuple[str, float]] = {}
        self._version = 0
        self._listeners: list[WeakMethod[Callable[[], None]]] = []

    def load(self, url: str) -> File | None:
        return None

    def save(self, file: File) -> None:
        pass

    def acquire(self, key: str, token: str, seconds: float) -> float:
        now = self._now()
        owner, free_at = self._clocks.get(key, (token, now))
        if owner != token and free_at > now:
            return free_at - now
        self._clocks[key] = token, now + seconds
        return 0.0

    def release(self, key: str, token: str, seconds: float) -> None:
        owner, free_at = self._clocks.pop(key, (token, 0.0))
        if owner != token:
            self._clocks[key] = owner, max(free_at, self._now() + seconds)
        elif seconds:
            self._clocks[key] = "", self._now() + seconds

    def hold(self, host: str, seconds: float) -> None:
        self._set(self._holds, host, max(self._holds.get(host, [0.0])[0], self._now() + seconds))

    def lift(self, host: str) -> None:
        for table in (self._holds, self._rates, self._states):
            table.pop(host, None)

    def set_rate(self, host: str, rate: float) -> None:
        self._set(self._rates, host, rate)

    def swap(self, key: str, old: str, new: str) -> str:
        found = self._states.get(key, ("", 0.0))[0]
        if found != old:
            return found
        self._states[key] = new, self._now()
        return new

    def updates(self, cursor: float = 0.0) -> Updates:
        def new_in(log: _Log) -> dict[str, float]:
            return {
                key: log[key][0] for key in takewhile(lambda k: log[k][2] > cursor, reversed(log))
            }

        now = self._now()
        holds = {host: until - now for host, until in new_in(self._holds).items() if until > now}
        return Updates(holds, new_in(self._rates), self._version)

    def watch(self, listener: Callable[[], None]) -> None:
        self._listeners = [*(alive for alive in self._listeners if alive()), WeakMethod(listener)]

    def maintain(self) -> None:
        now = self._now()
        self._clocks = {key: clock for key, clock in self._clocks.items() if clock[1] > now}
        self._holds = {host: hold for host, hold in self._holds.items() if hold[0] > now}
        self._rates = {h: rate for h, rate in self._rates.items() if rate[1] > now - MAX_AGE}
        self._states = {k: s for k, s in self._states.items() if s[1] > now - CONTROLLER_SECONDS}

    def close(self) -> None:
        pass

    def _set(self, log: _Log, key: str, value: float) -> None:
        self._version += 1
        log.pop(key, None)
        log[key] = value, self._now(), self._version
        for reference in self._listeners:
            if listener := reference():
                listener()


@cache
def store_of_process() -> MemoryStore:
    """The package's only state that outlives a crawl. Scrapy gives the crawlers of one process
    nothing in common that could hold it.
    """
    return MemoryStore()
