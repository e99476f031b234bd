"""Keeping tables of origins, hosts and files within their limits."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")
_TRIES = 4


def make_room(table: OrderedDict[K, V], limit: int, in_use: Callable[[K, V], bool]) -> list[K]:
    """Remove the oldest entries that are not in use. Only a few are tried, so a table that is
    all in use grows past its limit, and costs no scan. Returns the keys removed.
    """
    gone: list[K] = []
    for _ in range(_TRIES):
        if len(table) < limit:
            break
        key, value = next(iter(table.items()))
        if in_use(key, value):
            table.move_to_end(key)
        else:
            del table[key]
            gone.append(key)
    return gone


class RecentlyUsed(Generic[K]):
    """Keys with sizes, of which the least recently used go once the total is over a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._total = 0
        self._sizes: OrderedDict[K, int] = OrderedDict()

    def use(self, key: K) -> None:
        if key in self._sizes:
            self._sizes.move_to_end(key)

    def add(self, key: K, size: int) -> list[K]:
        """Returns the keys that had to go."""
        self._total += size - self._sizes.pop(key, 0)
        self._sizes[key] = size
        gone = []
        while self._total > self._limit:
            oldest, freed = self._sizes.popitem(last=False)
            self._total -= freed
            gone.append(oldest)
        return gone
