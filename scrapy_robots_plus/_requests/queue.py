"""What the requests of one queue wait for."""

from __future__ import annotations

import re
from enum import Enum, auto

from .origin import origin_of

AGAIN = "/again/"


class Awaits(Enum):
    FILE = auto()
    """The queue's name is the origin, or the file's URL once that has failed."""
    TURN = auto()
    """The name is the lane's."""
    PAUSE = auto()
    """Before a request fails or is refused again. The name begins with the origin and `AGAIN`."""


class Queue(str):
    """As a string, it is the name under which the queue is stored."""

    __slots__ = ("awaits", "host")
    awaits: Awaits
    host: str

    def __new__(cls, name: str, awaits: Awaits, host: str) -> Queue:
        queue = super().__new__(cls, name)
        queue.awaits, queue.host = awaits, host
        return queue

    def __getnewargs__(self) -> tuple[str, Awaits, str]:  # type: ignore[override]
        return str(self), self.awaits, self.host

    @classmethod
    def stored_as(cls, name: str) -> Queue:
        """For a queue that an earlier run or another worker has filled."""
        if not (origin := origin_of(name)):
            return cls(name, Awaits.TURN, re.split("/| via ", name)[0])
        is_pause = name.startswith(origin.url + AGAIN)
        return cls(name, Awaits.PAUSE if is_pause else Awaits.FILE, origin.host)
