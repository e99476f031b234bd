"""What a crawl keeps of each origin's file, within bounds in both files and bytes.

Most files of a broad crawl are not in use. A small one then stays as a plain tuple, which takes a
third of the memory of a parsed one and which the garbage collector does not walk. A large file's
body goes to a temporary database on disk.
"""

import sqlite3
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from typing import Any, Generic, TypeVar

from .._answers.files import File
from .._answers.outage import Outage
from .._eviction import RecentlyUsed, make_room
from .routes import OtherRoutes

T = TypeVar("T")
MAX_SMALL_SIZE = 8192
"""Up to here, parsing a file again costs a small part of what a page does."""
MAX_PARSED = 1000
"""Of the small files."""
MAX_PARSED_BYTES = 40 * 1024 * 1024
"""Of the large files' text. Parsed, they take about four times as much."""


@dataclass(slots=True, eq=False)
class Entry(Generic[T]):
    file: File | None = None
    value: T | None = None
    outage: Outage | None = None
    routes: OtherRoutes | None = None
    """Set with `outage`."""
    denials: int = 0
    """How many times in a row the answer has been a denial, such as 403."""
    held_until: float = 0.0
    """The end of a hold on its host, for which its fetch waits."""
    waiters: dict[object, Callable[[], None]] | None = None
    """Set while a load is under way."""


class Entries(Generic[T]):
    def __init__(
        self,
        limit: int,
        is_awaited: Callable[[str], bool],
        read: Callable[[File], T],
        *,
        is_quick_to_read: bool,
    ) -> None:
        """Unless `is_quick_to_read`, small files stay parsed."""
        self._limit = limit
        self._is_awaited = is_awaited
        self._read = read
        self._is_quick_to_read = is_quick_to_read
        self._table: OrderedDict[str, Entry[T] | tuple[Any, ...]] = OrderedDict()
        self._small = RecentlyUsed[str](MAX_PARSED)
        self._large = RecentlyUsed[str](MAX_PARSED_BYTES)
        self._disk: sqlite3.Connection | None = None
        self._on_disk: set[str] = set()

    def get(self, origin: str) -> Entry[T] | None:
        if (entry := self._table.get(origin)) is None:
            return None
        self._table.move_to_end(origin)
        if isinstance(entry, tuple):
            entry = self._table[origin] = self._unpack(origin, File(*entry))
            self.loaded(origin)
        else:
            self._large.use(origin)
        return entry

    def add(self, origin: str) -> Entry[T]:
        for gone in make_room(self._table, self._limit, self._in_use):
            self._forget_body(gone)
        entry: Entry[T] = Entry()
        self._table[origin] = entry
        return entry

    def loaded(self, origin: str) -> None:
        """A file has just been parsed. Drop the parsed form of the least recently used files."""
        entry = self._table.get(origin)
        if not (isinstance(entry, Entry) and entry.file):
            return
        size = len(entry.file.body)
        if size > MAX_SMALL_SIZE:
            oldest = self._large.add(origin, size)
        else:
            oldest = self._small.add(origin, 1) if self._is_quick_to_read else []
        for other in oldest:
            self._pack(other)

    def close(self) -> None:
        if self._disk:
            self._disk.close()

    def _pack(self, origin: str) -> None:
        entry = self._table.get(origin)
        if not isinstance(entry, Entry) or entry.waiters is not None or not (file := entry.file):
            return
        if len(file.body) <= MAX_SMALL_SIZE:
            if not (entry.outage or entry.denials):
                self._table[origin] = astuple(file)
            return
        with suppress(sqlite3.Error):  # with no room on disk, it stays in memory
            if not self._disk:
                self._disk = sqlite3.connect("", isolation_level=None)  # deleted when it closes
                self._disk.execute("CREATE TABLE bodies (origin TEXT PRIMARY KEY, body BLOB)")
            self._disk.execute("REPLACE INTO bodies VALUES (?, ?)", (origin, file.body))
            self._on_disk.add(origin)
            self._table[origin] = astuple(replace(file, body=b""))

    def _unpack(self, origin: str, file: File) -> Entry[T]:
        try:
            if self._disk and origin in self._on_disk:
                query = "SELECT body FROM bodies WHERE origin = ?"
                file = replace(file, body=self._disk.execute(query, (origin,)).fetchone()[0])
            return Entry(file, self._read(file))
        except (sqlite3.Error, ValueError):
            return Entry()  # so it is fetched again
        finally:
            self._forget_body(origin)

    def _forget_body(self, origin: str) -> None:
        if self._disk and origin in self._on_disk:
            self._on_disk.remove(origin)
            with suppress(sqlite3.Error):
                self._disk.execute("DELETE FROM bodies WHERE origin = ?", (origin,))

    def _in_use(self, origin: str, entry: Entry[T] | tuple[Any, ...]) -> bool:
        # A file that requests wait on stays, or they would fetch it for ever.
        return (isinstance(entry, Entry) and entry.waiters is not None) or self._is_awaited(origin)
