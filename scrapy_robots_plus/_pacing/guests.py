"""Hosts with too few pages to show a limit by themselves, such as the blogs of one platform.

If two neighbours are refused in the same way before either has served a page, they are *guests* of
one limit. That is weak evidence, so one with enough pages for its own does not stay a guest.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from .._answers.refusals import TOO_FAST
from .._eviction import make_room
from .answer import status_of

TOGETHER_SECONDS = 3.0
_MAX_PAGES = 6
"""Served or waiting. More than these are worth the whole patience by themselves."""


@dataclass(slots=True)
class _Guest:
    key: str
    """Of its limit. Empty once it has left."""
    kind: str
    served: int = 0
    left_at: float = 0.0


class Guests:
    def __init__(self, max_hosts: int) -> None:
        self._max_hosts = max_hosts
        self._guests: OrderedDict[str, _Guest] = OrderedDict()
        self._counts: Counter[str] = Counter()
        self._latest: OrderedDict[tuple[str, str], tuple[str, float]] = OrderedDict()
        """For each key and kind of refusal: which host has had one last, and when."""

    def key_of(self, host: str) -> str:
        return self._guests[host].key if host in self._guests else ""

    def left_at(self, host: str) -> float:
        return self._guests[host].left_at if host in self._guests else 0.0

    def count(self, key: str) -> int:
        return self._counts[key]

    def refused(self, host: str, keys: Iterable[str], kind: str, now: float) -> list[str]:
        """Returns the hosts that this makes guests."""
        for key in () if host in self._guests else keys:
            other, at = self._latest.pop((key, kind), (host, now))
            make_room(self._latest, self._max_hosts, lambda *_: False)
            self._latest[key, kind] = host, now
            if other != host and now - at <= TOGETHER_SECONDS:
                hosts = [each for each in (other, host) if each not in self._guests]
                make_room(self._guests, self._max_hosts, lambda *_: False)
                self._guests.update((each, _Guest(key, kind)) for each in hosts)
                self._counts[key] += len(hosts)
                return hosts
        return []

    def served(self, host: str) -> None:
        if host in self._guests:
            self._guests[host].served += 1

    def is_told_to_slow_down(self, host: str) -> bool:
        return status_of(self._guests[host].kind) in TOO_FAST

    def is_large(self, host: str, waiting: int) -> bool:
        return self._guests[host].served + waiting > _MAX_PAGES

    def leave(self, host: str, now: float) -> None:
        guest = self._guests[host]
        self._counts[guest.key] -= 1
        guest.key, guest.left_at = "", now
