"""Where waiting requests are stored: wherever the scheduler stores its own."""

from typing import Any, Protocol

from .order import SortKey


class QueueBackend(Protocol):
    """Raises only `StoreError`."""

    shared: bool
    """Whether other workers use the same queues."""
    outlives_run: bool
    serializer: Any

    def push(self, queue: str, key: SortKey, data: bytes) -> None: ...

    def pop(self, queue: str, index: int = 0) -> tuple[SortKey, bytes] | None:
        """Remove the request at an index. None if the queue is not that long."""

    def sizes(self) -> dict[str, int]: ...

    def postponed_since(self) -> dict[str, float]:
        """For each host whose requests are postponed, the Unix time when that began."""

    def set_postponed_since(self, host: str, since: float | None) -> None: ...

    def close(self) -> None: ...
