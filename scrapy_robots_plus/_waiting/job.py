"""What a `JOBDIR` keeps: the waiting requests and a store of the job's own, in one file."""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from time import time
from typing import Any

from .._stores.database import Database
from .._stores.sqlite import SCHEMA, SqliteStore
from .order import SortKey

FILE_NAME = "robots-plus.sqlite"
_SCHEMA = (
    *SCHEMA,
    "CREATE TABLE IF NOT EXISTS waiting"
    " (room TEXT, lane REAL, run INTEGER, serial INTEGER, request BLOB)",
    "CREATE INDEX IF NOT EXISTS waiting_in_order ON waiting (room, lane, run, serial)",
    "CREATE TABLE IF NOT EXISTS postponed (host TEXT PRIMARY KEY, since REAL)",
)


class Job(SqliteStore):
    shared = False
    outlives_run = True
    serializer: Any = pickle  # as in Scrapy's own disk queues

    def __init__(self, jobdir: str, wall: Callable[[], float] = time) -> None:
        super().__init__(Database(Path(jobdir, FILE_NAME), b"RbPJ", _SCHEMA), wall)
        with self._database.transaction() as db:  # an earlier release had `clocks (host, free_at)`
            if ("host",) in db.execute("SELECT name FROM pragma_table_info('clocks')").fetchall():
                db.execute("ALTER TABLE clocks RENAME COLUMN host TO key")
                db.execute("ALTER TABLE clocks ADD COLUMN token TEXT DEFAULT ''")

    def push(self, queue: str, key: SortKey, data: bytes) -> None:
        with self._database.transaction() as db:
            row = queue, float(key[0]), *key[1:], data
            db.execute("INSERT INTO waiting VALUES (?, ?, ?, ?, ?)", row)

    def pop(self, queue: str, index: int = 0) -> tuple[SortKey, bytes] | None:
        with self._database.transaction() as db:
            row = db.execute(
                "SELECT rowid, lane, run, serial, request FROM waiting WHERE room = ?"
                " ORDER BY lane, run, serial LIMIT 1 OFFSET ?",
                (queue, index),
            ).fetchone()
            if not row:
                return None
            db.execute("DELETE FROM waiting WHERE rowid = ?", row[:1])
        return (int(row[1]), row[2], row[3]), row[4]

    def requests(self) -> Iterator[bytes]:
        with self._database.transaction(write=False) as db:
            yield from (data for (data,) in db.execute("SELECT request FROM waiting"))

    def sizes(self) -> dict[str, int]:
        return self._read("SELECT room, count(*) FROM waiting GROUP BY room")

    def postponed_since(self) -> dict[str, float]:
        return self._read("SELECT * FROM postponed")

    def set_postponed_since(self, host: str, since: float | None) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM postponed WHERE host = ?", (host,))
            if since is not None:
                db.execute("INSERT INTO postponed VALUES (?, ?)", (host, since))

    def _read(self, query: str) -> dict[str, Any]:
        with self._database.transaction(write=False) as db:
            return dict(db.execute(query))
