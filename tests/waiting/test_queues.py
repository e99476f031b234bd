"""A request comes out of a queue as it went in, wherever the queue is."""

import pickle
from contextlib import closing

import pytest
from scrapy import Request, Spider

from scrapy_robots_plus._requests.queue import Awaits, Queue
from scrapy_robots_plus._scrapy.schedulers import RedisQueue
from scrapy_robots_plus._waiting.job import Job
from scrapy_robots_plus._waiting.queues import Queues
from scrapy_robots_plus._waiting.redis import RedisBackend

from ..simulation.storage import Failing

QUEUE = Queue("a.example", Awaits.TURN, "a.example")


@pytest.mark.parametrize("place", ["memory", "job", "full disk", "redis"])
def test_requests_leave_in_the_order_of_their_keys(place, tmp_path, request):
    with closing(Job(tmp_path)) as job:
        backend = {"job": job, "full disk": Failing(job, lambda: True)}.get(place)
        if place == "redis":
            client = request.getfixturevalue("redis_server").client
            backend = RedisBackend(RedisQueue(client, "key", pickle, False, True))
        queues = Queues(Spider("spider"), backend, lambda queue, change: None)
        keys = [(0, 7, 1), (-2, 9, 2), (0, 5, 4), (0, 5, 3)]
        for key in keys:
            queues.push(QUEUE, key, Request(f"http://a.example/{key[2]}"))
        left = [(key, found.url[-1]) for key, found in iter(lambda: queues.pop(QUEUE), None)]
    assert left == [(key, str(key[2])) for key in sorted(keys)]


@pytest.mark.parametrize(
    ("name", "awaits", "host"),
    [
        ("a.example", Awaits.TURN, "a.example"),
        ("a.example/api via proxy:8080", Awaits.TURN, "a.example"),
        ("group acme via proxy:8080", Awaits.TURN, "group acme"),
        ("https://a.example:8443", Awaits.FILE, "a.example"),
        ("http://[::1]/robots.txt", Awaits.FILE, "::1"),
        ("http://a.example/again/3", Awaits.PAUSE, "a.example"),
    ],
)
def test_a_stored_name_gives_the_queue_back(name, awaits, host):
    queue = Queue.stored_as(name)
    assert (queue, queue.awaits, queue.host) == (name, awaits, host)
