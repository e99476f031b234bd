"""A request comes out of a queue as it went in, wherever the queue is."""

import json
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


@pytest.mark.parametrize("place", ["job", "redis"])
def test_a_host_that_has_served_again_is_no_longer_postponed(place, tmp_path, request):
    with closing(Job(tmp_path)) as backend:
        if place == "redis":
            client = request.getfixturevalue("redis_server").client
            backend = RedisBackend(RedisQueue(client, "key", pickle, False, True))
        for host, since in [("a", 1), ("b", 2), ("a", None)]:
            backend.set_postponed_since(host, since)
        assert backend.postponed_since() == {"b": 2}


@pytest.mark.parametrize(("flushes", "sizes"), [(False, {QUEUE: 1}), (True, {})])
def test_waiting_requests_are_flushed_only_with_the_schedulers(redis_server, flushes, sizes):
    backend = RedisBackend(RedisQueue(redis_server.client, "key", pickle, flushes, True))
    backend.push(QUEUE, (0, 0, 0), b"request")
    backend.open()
    assert backend.sizes() == sizes


def test_a_request_that_cannot_be_restored_is_an_error_and_costs_no_other(tmp_path, caplog):
    with closing(Job(tmp_path)) as job:
        job.push(QUEUE, (0, 0, 0), pickle.dumps({"url": "http://a.example/", "callback": "gone"}))
        queues = Queues(Spider("spider"), job, lambda queue, change: None)
        queues.recount()
        queues.push(QUEUE, (0, 0, 1), Request("http://a.example/next"))
        assert queues.pop(QUEUE)[1].url == "http://a.example/next"
    assert [record.levelname for record in caplog.records] == ["ERROR"]


def test_redis_takes_what_a_serializer_gives_as_text(redis_server):
    backend = RedisBackend(RedisQueue(redis_server.client, "key", json, False, True))
    backend.push(QUEUE, (0, 1, 2), "café")
    assert backend.pop(QUEUE) == ((0, 1, 2), "café".encode())
