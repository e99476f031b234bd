"""What every store does. A job and a `scrapy-redis` queue are stores too."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from .._answers.files import File

FORMAT = 1
CONTROLLER_SECONDS = 86400
"""How long a store keeps a controller that nobody uses. All else is kept for `MAX_AGE` at most."""


class StoreError(Exception):
    """The store cannot be used. The text holds no password."""


def newer_format(name: str, found: object) -> StoreError:
    return StoreError(
        f"{name} has format version {found}, and this release reads version {FORMAT}: "
        "upgrade scrapy-robots-plus"
    )


class Updates(NamedTuple):
    """What other crawls have learned about hosts."""

    holds: dict[str, float]
    """The seconds left of each hold that is new."""
    rates: dict[str, float]
    """Requests a second, for each host whose rate has changed. 0 is no limit."""
    cursor: float
    """Marks how far both have been read. With 0, all is read."""


class Store(Protocol):
    """Calls come one at a time and raise only `StoreError`. Times are relative, so that each
    store keeps its own clock.
    """

    blocks: bool
    """Whether a call may wait for a disk or a network."""
    time_offset: float
    """What the store's clock is ahead of this machine's monotonic one."""

    def load(self, url: str) -> File | None: ...

    def save(self, file: File) -> None: ...

    def acquire(self, key: str, token: str, seconds: float) -> float:
        """Take or renew `key` for `seconds` and return 0, or return how long it is still taken."""

    def release(self, key: str, token: str, seconds: float) -> None:
        """Give `key` back, to be free in `seconds`. Another's time on it is never shortened."""

    def hold(self, host: str, seconds: float) -> None:
        """Tell everyone to keep off a host. A longer hold stands."""

    def lift(self, host: str) -> None:
        """Forget a host's hold, its rate and its limit's state, because the user says so."""

    def set_rate(self, host: str, rate: float) -> None: ...

    def swap(self, key: str, old: str, new: str) -> str:
        """Store a limit's state, if it is still `old`. Returns what is stored, where "" is none."""

    def updates(self, cursor: float = 0.0) -> Updates:
        """Cheap if there are none, since a crawl asks many times a second."""

    def watch(self, listener: Callable[[], None]) -> None:
        """Call `listener` at each new hold or rate, if the store can tell. It is held weakly."""

    def maintain(self) -> None:
        """Prove that the store is ours and takes writes, and remove what has expired."""

    def close(self) -> None: ...
