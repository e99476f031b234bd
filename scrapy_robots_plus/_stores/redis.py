"""The store for a fleet. A clock is a key that expires when its host is free, on Redis's time."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from .._answers.files import File
from .._answers.refusals import MAX_AGE
from .._robotstxt.printable import printable
from .protocol import CONTROLLER_SECONDS, FORMAT, StoreError, Updates, newer_format

PREFIX = "robots-plus:"
_TIMEOUT = 2.0
# Some releases of the client give these errors a class, and others leave the code in the text.
_FROM_CLUSTER = re.compile("Cluster|MovedError|CLUSTERDOWN|CROSSSLOT|MOVED")
_LOG_SECONDS = 600
"""A crawl that has not read the log of holds for so long reads them all."""
_REREAD_SECONDS = 30
"""The holds are read this often though none is new, which notices a step of Redis's clock."""
_OUTLIVE_ALL = MAX_AGE + 86400
_HOLDS = ("holds", "holds-time", "holds-log")
_LAST_CHANGE = "news"

_ACQUIRE = """
local owner = redis.call('GET', KEYS[1])
if owner and owner ~= ARGV[1] then return math.max(redis.call('PTTL', KEYS[1]), 0) + 1 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 0
"""
_RELEASE = """
local owner = redis.call('GET', KEYS[1])
if owner == ARGV[1] then redis.call('DEL', KEYS[1]) owner = false end
if tonumber(ARGV[2]) > math.max(redis.call('PTTL', KEYS[1]), 0) then
    redis.call('SET', KEYS[1], owner or '', 'PX', ARGV[2])
end
"""
_NOW = "local time = redis.call('TIME') local now = time[1] + time[2] / 1e6"
_ANNOUNCE = f"redis.call('SET', KEYS[#KEYS], time[1] .. '.' .. time[2], 'EX', {_OUTLIVE_ALL})"
# Redis has only a wall clock. When that has gone back, the ends in KEYS[1] move back with it.
_KEEP_IN_STEP = f"""
{_NOW}
local step = now - (redis.call('GET', KEYS[2]) or now)
if step < 0 then
    for _, host in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
        redis.call('ZINCRBY', KEYS[1], string.format('%.6f', step), host)
    end
end
local function mark()
    redis.call('SET', KEYS[2], string.format('%.6f', now), 'EX', {_OUTLIVE_ALL})
end
if step < 0 or step > 1 then mark() end
"""
_HOLD = f"""
{_KEEP_IN_STEP}
mark()
local held = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 0)
redis.call('ZADD', KEYS[1], string.format('%.6f', math.max(held, now + ARGV[2])), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, time[1])
redis.call('EXPIRE', KEYS[1], {_OUTLIVE_ALL})
redis.call('ZADD', KEYS[3], string.format('%.6f', now), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[3], 0, time[1] - {_LOG_SECONDS})
redis.call('EXPIRE', KEYS[3], {_LOG_SECONDS})
{_ANNOUNCE}
"""
_LIFT = """
redis.call('ZREM', KEYS[1], ARGV[1])
if redis.call('GET', KEYS[2]) == '' then redis.call('DEL', KEYS[2]) end
redis.call('ZREM', KEYS[3], redis.call('GET', KEYS[4]) or '')
redis.call('DEL', KEYS[4], KEYS[5])
"""
# The rates are a log, sorted by time. Each member is a rate, a space and a host.
_SET_RATE = f"""
{_NOW}
local old = redis.call('GET', KEYS[2])
if old then redis.call('ZREM', KEYS[1], old) end
redis.call('SET', KEYS[2], ARGV[1], 'EX', {MAX_AGE})
redis.call('ZADD', KEYS[1], string.format('%.6f', now), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, time[1] - {MAX_AGE})
redis.call('EXPIRE', KEYS[1], {MAX_AGE})
{_ANNOUNCE}
"""
_UPDATES = f"""
{_KEEP_IN_STEP}
local holds, age = {{}}, now - ARGV[1]
local since = age < 0 and '0' or '(' .. ARGV[1]
if age < 0 or age > {_LOG_SECONDS - 1} then
    holds = redis.call('ZRANGEBYSCORE', KEYS[1], time[1], 'inf', 'WITHSCORES')
else
    for _, host in ipairs(redis.call('ZRANGEBYSCORE', KEYS[3], since, 'inf')) do
        table.insert(holds, host)
        table.insert(holds, redis.call('ZSCORE', KEYS[1], host) or '0')
    end
end
local rates = redis.call('ZRANGEBYSCORE', KEYS[4], since, 'inf')
return {{string.format('%.6f', now), holds, rates}}
"""
_SWAP = f"""
local found = redis.call('GET', KEYS[1]) or ''
if found ~= ARGV[1] then return found end
redis.call('SET', KEYS[1], ARGV[2], 'EX', {CONTROLLER_SECONDS})
return ARGV[2]
"""
_CLAIM = f"""
local found = redis.call('GET', KEYS[1]) or '{FORMAT}'
if found == '{FORMAT}' then redis.call('SET', KEYS[1], found, 'EX', {_OUTLIVE_ALL}) end
return found
"""
# In an order in which they can all run on one key, for which `_` stands.
_COMMANDS = (
    *("TIME", "SET _ 0 PX 1000", "GET _", "PTTL _", "DEL _"),
    *("HSET _ a 0", "EXPIRE _ 1", "HGETALL _", "DEL _"),
    *("ZADD _ 0 a", "ZINCRBY _ 0 a", "ZSCORE _ a", "ZRANGE _ 0 0", "ZRANGEBYSCORE _ 0 0"),
    *("ZREM _ a", "ZREMRANGEBYSCORE _ 0 0"),
)
# A cluster refuses it for its two keys.
_TRIAL = """
local failures, seen = {}, {}
for _, command in ipairs(ARGV) do
    local words = {}
    for word in command:gmatch('%S+') do table.insert(words, word == '_' and KEYS[1] or word) end
    local answer = redis.pcall(unpack(words))
    local problem = type(answer) == 'table' and answer.err
    if problem and not (seen[words[1]] or problem:find('WRONGTYPE')) then
        seen[words[1]] = true
        table.insert(failures, words[1])
        table.insert(failures, problem)
    end
end
return failures
"""


class RedisStore:
    blocks = True
    time_offset = 0.0
    _commands: tuple[str, ...] = _COMMANDS

    def __init__(self, connect: Callable[[], Any], name: str) -> None:
        self._connect, self._name = connect, name
        self._server: Any = None
        self._last_read: tuple[float, bytes | None] | None = None
        self._reread_at = 0.0

    @classmethod
    def from_url(cls, url: str) -> RedisStore:
        try:
            parts = urlsplit(url)
            # An `@` past the host means that a password was cut short by a `/`, `?` or `#`.
            if "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            if parts.scheme != "unix" and not (parts.hostname and int(parts.path[1:] or 0) >= 0):
                raise ValueError
            name = f"Redis at {parts.netloc.rpartition('@')[2]}{parts.path}"
            # With one connection and no retry, a restart that lost the clocks cannot go unseen.
            pool = redis.ConnectionPool.from_url(
                url,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                retry=Retry(NoBackoff(), 0),
            )
            pool.connection_kwargs["decode_responses"] = False  # whatever the URL says
            connect = partial(redis.Redis, connection_pool=pool, single_connection_client=True)
            store = cls(connect, name)
            store.maintain()
        except (ValueError, TypeError):
            raise StoreError(
                "write it as redis://[user:password@]host[:port][/number], "
                "with the password percent-encoded"
            ) from None
        return store

    def __str__(self) -> str:
        return self._name

    def load(self, url: str) -> File | None:
        with self._connected() as server:
            fields = server.hgetall(f"{PREFIX}file:{url}")
        try:
            return File(
                url,
                fields[b"final_url"].decode(),
                int(fields[b"status"]),
                float(fields[b"fetched_at"]),
                fields[b"body"],
                fields[b"etag"],
                fields[b"last_modified"],
            )
        except (KeyError, ValueError):
            return None

    def save(self, file: File) -> None:
        fields = [part for field in vars(file).items() for part in field]
        script = (
            f"redis.call('HSET', KEYS[1], unpack(ARGV)) redis.call('EXPIRE', KEYS[1], {MAX_AGE})"
        )
        self._run(script, [f"file:{file.url}"], *fields)

    def acquire(self, key: str, token: str, seconds: float) -> float:
        wait = self._run(_ACQUIRE, [f"clock:{key}"], token, _milliseconds(seconds))
        return float(wait / 1000)

    def release(self, key: str, token: str, seconds: float) -> None:
        self._run(_RELEASE, [f"clock:{key}"], token, _milliseconds(seconds))

    def hold(self, host: str, seconds: float) -> None:
        self._run(_HOLD, [*_HOLDS, _LAST_CHANGE], host, seconds)

    def lift(self, host: str) -> None:
        self._run(_LIFT, ["holds", f"clock:{host}", "rates", f"rate:{host}", f"limit:{host}"], host)

    def set_rate(self, host: str, rate: float) -> None:
        self._run(_SET_RATE, ["rates", f"rate:{host}", _LAST_CHANGE], f"{rate!r} {host}")

    def swap(self, key: str, old: str, new: str) -> str:
        return str(self._run(_SWAP, [f"limit:{key}"], old, new).decode())

    def updates(self, cursor: float = 0.0) -> Updates:
        with self._connected() as server:
            last_change = server.get(PREFIX + _LAST_CHANGE)
        if (cursor, last_change) == self._last_read and monotonic() < self._reread_at:
            return Updates({}, {}, cursor)
        now, flat, log = self._run(_UPDATES, [*_HOLDS, "rates"], f"{cursor:.6f}")
        self._last_read, self._reread_at = (float(now), last_change), monotonic() + _REREAD_SECONDS
        left = (float(until) - float(now) for until in flat[1::2])
        holds = {host.decode(): s for host, s in zip(flat[::2], left, strict=True) if s > 0}
        pairs = (member.decode().split(" ", 1) for member in log)
        return Updates(holds, {host: float(rate) for rate, host in pairs}, float(now))

    def watch(self, listener: Callable[[], None]) -> None:
        pass

    def maintain(self) -> None:
        name = self._name
        try:
            failures = self._run(_TRIAL, ["trial", "trial-2"], *self._commands)
        except StoreError as error:
            if not _FROM_CLUSTER.search(f"{type(error.__cause__)} {error.__cause__}"):
                raise
            raise StoreError(f"{name} is in cluster mode, and a single server is needed") from None
        if failures:
            commands, cause = b", ".join(failures[::2]).decode(), failures[1].decode("latin-1")
            raise StoreError(f"{name} refuses {commands}, which a crawl needs ({printable(cause)})")
        if (found := self._run(_CLAIM, ["format"]).decode("latin-1")) != str(FORMAT):
            raise newer_format(name, printable(found, 20))
        with self._connected() as server:
            asked_at, (seconds, microseconds) = monotonic(), server.time()
            self.time_offset = seconds + microseconds / 1e6 - (asked_at + monotonic()) / 2

    def close(self) -> None:
        self._disconnect()

    def _disconnect(self) -> None:
        if self._server:
            self._server.close()
            self._server.connection_pool.disconnect()
            self._server = None

    def _run(self, script: str, keys: list[str], *args: object) -> Any:
        with self._connected() as server:
            return server.eval(script, len(keys), *(PREFIX + key for key in keys), *args)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if self._server is None:
                self._server = self._connect()
            yield self._server
        except (redis.RedisError, OSError) as error:
            self._disconnect()
            raise StoreError(f"{self._name}: {printable(error)}") from error


def _milliseconds(seconds: float) -> int:
    # One more, because Redis rounds the present down.
    return math.ceil(min(seconds, MAX_AGE) * 1000) + 1 if seconds else 0
