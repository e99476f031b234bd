"""The store for the processes of one machine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from time import time

from .._answers.files import File
from .._answers.refusals import MAX_AGE
from . import timeline
from .database import Database
from .protocol import CONTROLLER_SECONDS, FORMAT, StoreError, Updates

SCHEMA = (
    timeline.SCHEMA,
    "CREATE TABLE IF NOT EXISTS files (url TEXT PRIMARY KEY, final_url TEXT, status INTEGER,"
    " fetched_at REAL, body BLOB, etag BLOB, last_modified BLOB)",
    "CREATE INDEX IF NOT EXISTS files_by_age ON files (fetched_at)",
    "CREATE TABLE IF NOT EXISTS clocks (key TEXT PRIMARY KEY, token TEXT, free_at REAL)",
    "CREATE TABLE IF NOT EXISTS holds (host TEXT PRIMARY KEY, free_at REAL)",
    "CREATE TABLE IF NOT EXISTS hold_log (host TEXT PRIMARY KEY, set_at REAL)",
    "CREATE INDEX IF NOT EXISTS holds_by_age ON hold_log (set_at)",
    "CREATE TABLE IF NOT EXISTS rates (host TEXT PRIMARY KEY, rate REAL, set_at REAL)",
    "CREATE INDEX IF NOT EXISTS rates_by_age ON rates (set_at)",
    "CREATE TABLE IF NOT EXISTS limits (key TEXT PRIMARY KEY, state TEXT, set_at REAL)",
)
_LATEST = (
    "SELECT max(ifnull((SELECT max(set_at) FROM hold_log), 1),"
    " ifnull((SELECT max(set_at) FROM rates), 1))"
)


class SqliteStore:
    blocks = True
    time_offset = 0.0  # the processes of one machine have one monotonic clock

    def __init__(self, database: Database, wall: Callable[[], float]) -> None:
        self._database, self._wall = database, wall
        self._now = timeline.Timeline(wall).now
        self.maintain()

    @classmethod
    def from_url_path(cls, rest: str) -> SqliteStore:
        if not rest.startswith("/") or rest.endswith("/"):
            raise StoreError("write it as sqlite:///relative/file or sqlite:////absolute/file")
        # People write both sqlite:////var/robots.db and sqlite:///var/robots.db for /var.
        for path in (Path(rest[1:]).expanduser(), Path(rest)):
            if path.parent.is_dir():
                return cls(Database(path.resolve(), b"RbPS", SCHEMA), time)
        raise StoreError(f"the folder {Path(rest[1:]).parent} does not exist")

    def __str__(self) -> str:
        return str(self._database.path)

    def load(self, url: str) -> File | None:
        with self._database.transaction(write=False) as db:
            row = db.execute("SELECT * FROM files WHERE url = ?", (url,)).fetchone()
        return File(*row) if row else None

    def save(self, file: File) -> None:
        with self._database.transaction() as db:
            db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(file))

    def acquire(self, key: str, token: str, seconds: float) -> float:
        with self._database.transaction() as db:
            now = self._now(db)
            taken = db.execute(
                "SELECT free_at FROM clocks WHERE key = ? AND token != ? AND free_at > ?",
                (key, token, now),
            ).fetchone()
            if taken:
                return float(taken[0] - now)
            db.execute(
                "REPLACE INTO clocks (key, token, free_at) VALUES (?, ?, ?)",
                (key, token, now + seconds),
            )
        return 0.0

    def release(self, key: str, token: str, seconds: float) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM clocks WHERE key = ? AND token = ?", (key, token))
            db.execute(
                "INSERT INTO clocks (key, token, free_at) VALUES (?, '', ?)"
                " ON CONFLICT (key) DO UPDATE SET free_at = max(free_at, excluded.free_at)",
                (key, self._now(db) + seconds),
            )

    def hold(self, host: str, seconds: float) -> None:
        with self._database.transaction() as db:
            db.execute(
                "INSERT INTO holds VALUES (?, ?)"
                " ON CONFLICT (host) DO UPDATE SET free_at = max(free_at, excluded.free_at)",
                (host, (now := self._now(db)) + seconds),
            )
            db.execute("REPLACE INTO hold_log VALUES (?, ?)", (host, now))

    def lift(self, host: str) -> None:
        with self._database.transaction() as db:
            db.execute("DELETE FROM holds WHERE host = ?", (host,))
            db.execute("DELETE FROM rates WHERE host = ?", (host,))
            db.execute("DELETE FROM limits WHERE key = ?", (host,))
            db.execute("DELETE FROM clocks WHERE key = ? AND token = ''", (host,))

    def set_rate(self, host: str, rate: float) -> None:
        with self._database.transaction() as db:
            db.execute("REPLACE INTO rates VALUES (?, ?, ?)", (host, rate, self._now(db)))

    def swap(self, key: str, old: str, new: str) -> str:
        with self._database.transaction() as db:
            row = db.execute("SELECT state FROM limits WHERE key = ?", (key,)).fetchone()
            if (found := str(row[0]) if row else "") != old:
                return found
            db.execute("REPLACE INTO limits VALUES (?, ?, ?)", (key, new, self._now(db)))
        return new

    def updates(self, cursor: float = 0.0) -> Updates:
        with self._database.transaction(write=False) as db:
            if (latest := db.execute(_LATEST).fetchone()[0]) == cursor:
                return Updates({}, {}, cursor)
            query = "SELECT host, free_at - :now FROM holds WHERE free_at > :now"
            if cursor:
                query += " AND host IN (SELECT host FROM hold_log WHERE set_at > :cursor)"
            holds = dict(db.execute(query, {"now": self._now(db, write=False), "cursor": cursor}))
            rates = dict(db.execute("SELECT host, rate FROM rates WHERE set_at > ?", (cursor,)))
            return Updates(holds, rates, latest)

    def watch(self, listener: Callable[[], None]) -> None:
        pass

    def maintain(self) -> None:
        with self._database.transaction() as db:
            db.execute(f"PRAGMA user_version = {FORMAT}")  # a write, even with nothing to remove
            db.execute("DELETE FROM files WHERE fetched_at < ?", (self._wall() - MAX_AGE,))
            now = self._now(db)
            db.execute("DELETE FROM clocks WHERE free_at < ?", (now,))
            db.execute("DELETE FROM holds WHERE free_at < ?", (now,))
            db.execute("DELETE FROM hold_log WHERE host NOT IN (SELECT host FROM holds)")
            db.execute("DELETE FROM limits WHERE set_at < ?", (now - CONTROLLER_SECONDS,))
            db.execute("DELETE FROM rates WHERE set_at < ?", (now - MAX_AGE,))

    def close(self) -> None:
        self._database.close()
