"""One suite for all stores."""

import time

import pytest

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._scrapy.schedulers import RedisQueue
from scrapy_robots_plus._stores import open_store
from scrapy_robots_plus._stores.memory import MemoryStore
from scrapy_robots_plus._waiting.job import Job
from scrapy_robots_plus._waiting.redis import RedisBackend

URL = "https://a.example/robots.txt"


@pytest.fixture(params=["memory", "sqlite", "redis", "job", "scheduler"])
def store(request, tmp_path):
    def redis_server():
        return request.getfixturevalue("redis_server")

    store = {
        "memory": MemoryStore,
        "sqlite": lambda: open_store(f"sqlite:///{tmp_path}/store"),
        "redis": lambda: open_store(redis_server().url),
        "job": lambda: Job(tmp_path),
        "scheduler": lambda: RedisBackend(RedisQueue(redis_server().client, "", None, False, True)),
    }[request.param]()
    yield store
    store.close()


def about(seconds):
    """What is left of `seconds`, a moment later."""
    return pytest.approx(seconds - 10, abs=10.01)


@pytest.mark.parametrize("store", ["sqlite", "redis"], indirect=True)
def test_a_file_comes_back_whole(store):
    assert store.load(URL) is None
    for body in (b"old", bytes(range(256))):
        file = File(URL, "https://b.example/'é", 200, time.time(), body, b'"\xff"', b"today")
        store.save(file)
        store.maintain()
        assert store.load(URL) == file


def test_a_lease_has_one_holder_who_can_renew_it(store):
    assert store.acquire("host", "a", 100) == 0
    assert store.acquire("host", "b", 100) == about(100)
    assert store.acquire("other", "b", 100) == 0
    assert store.acquire("host", "a", 500) == 0
    store.maintain()
    assert store.acquire("host", "b", 100) == about(500)


def test_a_release_starts_the_delay_for_everyone(store):
    store.acquire("host", "a", 500)
    store.release("host", "a", 100)
    assert store.acquire("host", "a", 1) == about(100)


def test_an_unused_lease_is_free_at_once(store):
    store.acquire("host", "a", 500)
    store.release("host", "a", 0)
    assert store.acquire("host", "b", 1) == 0


def test_a_lease_lapses_and_its_late_release_only_lengthens(store):
    store.acquire("host", "a", 0.01)
    time.sleep(0.02)
    assert store.acquire("host", "b", 100) == 0
    store.release("host", "a", 0)
    assert store.acquire("host", "c", 1) == about(100)
    store.release("host", "a", 500)
    assert store.acquire("host", "c", 1) == about(500)


def test_the_longer_hold_stands(store):
    for host, seconds in [("a", 500), ("a", 100), ("b", 0.01)]:
        store.hold(host, seconds)
    time.sleep(0.02)
    assert store.updates().holds == {"a": about(500)}


def test_a_hold_can_be_lifted(store):
    store.hold("a", 500)
    store.hold("b", 500)
    store.lift("a")
    assert list(store.updates().holds) == ["b"]


def test_each_hold_is_read_once(store):
    store.hold("a", 500)
    first = store.updates()
    store.hold("b", 500)
    second = store.updates(first.cursor)
    assert (list(first.holds), list(second.holds)) == (["a"], ["b"])
    assert store.updates(second.cursor).holds == {}
    store.hold("a", 600)
    assert list(store.updates(second.cursor).holds) == ["a"]
    assert sorted(store.updates().holds) == ["a", "b"]


def test_a_state_is_replaced_only_by_one_who_knows_it(store):
    assert store.swap("a", "", "one") == "one"
    assert store.swap("a", "", "two") == "one"
    store.maintain()
    assert store.swap("a", "one", "two") == "two"
    assert store.swap("b", "one", "two") == ""


def test_each_change_of_rate_is_read_once(store):
    for host, rate in [("a", 5.0), ("::1", 0.25), ("a", 7.5)]:
        store.set_rate(host, rate)
    first = store.updates()
    assert first.rates == {"a": 7.5, "::1": 0.25}
    store.set_rate("a", 0.0)
    second = store.updates(first.cursor)
    assert second.rates == {"a": 0.0}
    assert store.updates(second.cursor).rates == {}
