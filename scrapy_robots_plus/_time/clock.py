"""Time and tasks. They are passed in, so that a simulation can run hours in a moment."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from twisted.internet.defer import Deferred

T = TypeVar("T")


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Monotonic seconds, for gaps: the wall clock may jump."""

    def wall(self) -> float:
        """Unix time, for what is stored and for daily windows."""

    def call_later(self, seconds: float, function: Callable[..., object], *args: Any) -> Timer: ...

    def start(self, work: Awaitable[T]) -> Deferred[T]:
        """Run a coroutine beside the caller."""

    def awaitable(self, event: Deferred[T]) -> Awaitable[T]: ...

    def worker(self) -> "Worker":
        """A new thread for calls that block."""


class Worker(Protocol):
    def run(self, work: Callable[[], T]) -> Deferred[T]:
        """Calls run one at a time, in order."""

    def close(self) -> None: ...
