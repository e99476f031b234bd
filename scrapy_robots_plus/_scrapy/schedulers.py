"""What is known of the user's scheduler."""

from operator import attrgetter
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from .names import class_names, require

_REDIS_SCHEDULER = "scrapy_redis.scheduler.Scheduler"
_REDIS_NAMES = ("server", "queue.key", "queue.serializer", "flush_on_start", "persist")
_QUEUE_SETTINGS = ("PRIORITY", "MEMORY", "DISK", "START_MEMORY", "START_DISK")


class RedisQueue(NamedTuple):
    """The queue of a `scrapy-redis` scheduler."""

    server: Any
    key: str
    serializer: Any
    flush_on_start: bool
    persist: bool


class SchedulerAdapter:
    def __init__(self, scheduler: Any, settings: BaseSettings) -> None:
        self.scheduler = scheduler
        self.redis_queue: RedisQueue | None = None
        self.blocks_for = 0
        if _REDIS_SCHEDULER in class_names(scheduler):
            require(scheduler, (*_REDIS_NAMES, "idle_before_close"))
            self.redis_queue = RedisQueue(*attrgetter(*_REDIS_NAMES)(scheduler))
            self.blocks_for = scheduler.idle_before_close
            parts = [scheduler.next_request, type(scheduler.queue)]
        else:
            queues = (settings[f"SCHEDULER_{name}_QUEUE"] for name in _QUEUE_SETTINGS)
            parts = [scheduler.next_request, *(load_object(queue) for queue in queues if queue)]
        self.is_known = all(
            getattr(part, "__module__", "").startswith(("scrapy.", "scrapy_redis."))
            for part in parts
        )
        """Whether we know its order and where it keeps requests, and so can do the same."""

    def next_request(self, *, may_block: bool) -> Request | None:
        if self.blocks_for:
            # scrapy-redis would block on its empty queue while there is other work to do.
            self.scheduler.idle_before_close = self.blocks_for if may_block else 0
        request: Request | None = self.scheduler.next_request()
        return request
