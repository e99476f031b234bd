"""Queues beside a `scrapy-redis` queue, where every worker can serve them.

They use the scheduler's own connection, and like the scheduler they call it directly. Their keys
have no expiry, because a full Redis evicts the keys that have one.
"""

from contextlib import suppress
from typing import Any

from redis import ConnectionPool, Redis

from .._scrapy.schedulers import RedisQueue
from .._stores.protocol import StoreError
from .._stores.redis import PREFIX, RedisStore
from .order import SortKey

# KEYS are the queue and the index of queues; ARGV[1] is the queue's name in the index.
_UPDATE_INDEX = """
local size = redis.call('ZCARD', KEYS[1])
if size > 0 then redis.call('HSET', KEYS[2], ARGV[1], size)
else redis.call('HDEL', KEYS[2], ARGV[1]) end
"""
_PUSH = f"redis.call('ZADD', KEYS[1], ARGV[2], ARGV[3]) {_UPDATE_INDEX}"
_POP = f"""
local found = redis.call('ZRANGE', KEYS[1], ARGV[2], ARGV[2], 'WITHSCORES')
redis.call('ZREMRANGEBYRANK', KEYS[1], ARGV[2], ARGV[2])
{_UPDATE_INDEX}
return found
"""


class RedisBackend(RedisStore):
    """It is a store too, for the holds, rates and delays of a crawl that has no other."""

    shared = True
    _commands = (*RedisStore._commands, "ZCARD _", "ZREMRANGEBYRANK _ 0 0", "HDEL _ a", "PERSIST _")

    def __init__(self, queue: RedisQueue) -> None:
        super().__init__(lambda: _for_bytes(queue.server), "The scheduler's Redis")
        self.serializer = queue.serializer
        self.outlives_run = queue.persist
        self._queue = queue
        self._index = f"{PREFIX}waiting:{queue.key}"
        self._postponed = f"{PREFIX}postponed:{queue.key}"

    def open(self) -> None:
        self.maintain()
        # Release 0.1 gave the queues an expiry, and kept the ends of delays in a sorted set.
        with self._connected() as server, server.pipeline(transaction=False) as pipeline:
            for key in self._keys():
                pipeline.persist(key)
            pipeline.execute()
            now, clocks = server.time()[0], PREFIX + "clocks"
            for host, end in server.zrangebyscore(clocks, now, "inf", withscores=True):
                self.release(host.decode(), "0.1", end - now)
            server.delete(clocks)
        if self._queue.flush_on_start:
            self._clear()

    def push(self, queue: str, key: SortKey, data: bytes | str) -> None:
        lane, run, serial = key
        # Members of one score sort by their bytes.
        member = b"%016x%016x" % (run, serial) + (data.encode() if isinstance(data, str) else data)
        with self._connected() as server:
            server.eval(_PUSH, 2, f"{self._index}:{queue}", self._index, queue, lane, member)

    def pop(self, queue: str, index: int = 0) -> tuple[SortKey, bytes] | None:
        with self._connected() as server:
            found = server.eval(_POP, 2, f"{self._index}:{queue}", self._index, queue, index)
        if not found:
            return None
        member, lane = found
        return (int(float(lane)), int(member[:16], 16), int(member[16:32], 16)), member[32:]

    def sizes(self) -> dict[str, int]:
        with self._connected() as server:
            return {key.decode(): int(size) for key, size in server.hgetall(self._index).items()}

    def postponed_since(self) -> dict[str, float]:
        with self._connected() as server:
            hosts = server.hgetall(self._postponed)
        return {host.decode(): float(since) for host, since in hosts.items()}

    def set_postponed_since(self, host: str, since: float | None) -> None:
        with self._connected() as server:
            if since is None:
                server.hdel(self._postponed, host)
            else:
                server.hset(self._postponed, host, since)

    def close(self) -> None:
        if not self.outlives_run:  # the scheduler has cleared its queue too
            with suppress(StoreError):
                self._clear()

    def _keys(self) -> list[str]:
        return [self._index, self._postponed, *(f"{self._index}:{name}" for name in self.sizes())]

    def _clear(self) -> None:
        with self._connected() as server:
            server.delete(*self._keys())


def _for_bytes(client: Any) -> Any:
    pool = client.connection_pool
    if not pool.connection_kwargs.get("decode_responses"):
        return client
    options = {**pool.connection_kwargs, "decode_responses": False}
    return Redis(connection_pool=ConnectionPool(pool.connection_class, **options))
