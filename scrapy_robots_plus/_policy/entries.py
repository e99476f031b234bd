"""What a crawl keeps in memory of each origin's file.

Most origins of a broad crawl are at rest. Their files are kept as plain tuples, which take a third
of the memory of parsed ones and which the garbage collector does not walk.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any, Generic, TypeVar

from .answers import File
from .eviction import make_room

T = TypeVar("T")
MAX_PARSED = 1000
MAX_REREAD_SIZE = 8192
"""Up to here, parsing a file again costs a small part of what a page does."""


@dataclass(slots=True, eq=False)
class Entry(Generic[T]):
    file: File | None = None
    value: T | None = None
    failure: Exception | None = None
    failures: int = 0
    retry_at: float = 0.0
    waiters: dict[object, Callable[[], None]] | None = None
    """Set while a load is under way."""


class Entries(Generic[T]):
    def __init__(
        self, limit: int, is_awaited: Callable[[str], bool], reread: Callable[[File], T] | None
    ) -> None:
        """Without `reread`, every file stays parsed."""
        self._limit = limit
        self._is_awaited = is_awaited
        self._reread = reread
        self._table: OrderedDict[str, Entry[T] | tuple[Any, ...]] = OrderedDict()
        self._parsed: OrderedDict[str, None] = OrderedDict()

    def get(self, origin: str) -> Entry[T] | None:
        entry = self._table.get(origin)
        if entry:
            self._table.move_to_end(origin)
        if isinstance(entry, tuple):
            assert self._reread
            file = File(*entry)
            entry = self._table[origin] = Entry(file, self._reread(file))
            self.loaded(origin)
        return entry

    def add(self, origin: str) -> Entry[T]:
        make_room(self._table, self._limit, self._in_use)
        entry: Entry[T] = Entry()
        self._table[origin] = entry
        return entry

    def loaded(self, origin: str) -> None:
        """An origin's file has just been parsed, so the one parsed longest ago comes to rest."""
        self._parsed[origin] = None
        self._parsed.move_to_end(origin)
        if len(self._parsed) > MAX_PARSED:
            oldest, _ = self._parsed.popitem(last=False)
            entry = self._table.get(oldest)
            if self._reread and isinstance(entry, Entry) and (file := _at_rest(entry)):
                self._table[oldest] = astuple(file)

    def _in_use(self, origin: str, entry: Entry[T] | tuple[Any, ...]) -> bool:
        # A file that requests wait on stays, or they would fetch it for ever.
        return (isinstance(entry, Entry) and entry.waiters is not None) or self._is_awaited(origin)


def _at_rest(entry: Entry[T]) -> File | None:
    """The file, if it is all that there is to keep of an entry."""
    if entry.waiters is not None or entry.failure or not entry.file:
        return None
    return entry.file if len(entry.file.body) <= MAX_REREAD_SIZE else None
