"""A Redis that answers, but cannot do all that a crawl needs."""

import re
from contextlib import closing
from pathlib import Path

import pytest
import redis

from scrapy_robots_plus._scrapy.schedulers import RedisQueue
from scrapy_robots_plus._settings.config import SettingError
from scrapy_robots_plus._stores import open_store
from scrapy_robots_plus._stores import redis as redis_store
from scrapy_robots_plus._waiting.redis import RedisBackend

from ..support.site import free_port, wait_until

IN_SCRIPTS = set(re.findall(r"call\('(\w+)'", Path(redis_store.__file__).read_text()))


def test_each_command_that_the_user_lacks_is_named(redis_server):
    for command in [*IN_SCRIPTS, "HGETALL", "EVAL"]:
        rules = "reset", "on", ">word", "~robots-plus:*", "+@all", f"-{command}"
        redis_server.client.execute_command("ACL", "SETUSER", "crawler", *rules)
        with pytest.raises(SettingError, match=rf"(?i)refuses {command}, which|'{command}' comm"):
            open_store(redis_server.url.replace("//", "//crawler:word@"))
        redis_server.client.flushall()


@pytest.mark.parametrize("has_slots", [False, True])
def test_cluster_mode_is_named(new_redis, has_slots):
    server = new_redis("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    if has_slots:
        server.client.execute_command("CLUSTER", "ADDSLOTS", *range(16384))

        def is_up():
            try:
                return server.client.set("key", 1)
            except redis.RedisError:
                return False

        wait_until(is_up)
    with pytest.raises(SettingError, match="is in cluster mode"):
        open_store(server.url)


def test_a_url_that_asks_for_text_works(redis_server):
    with closing(open_store(f"{redis_server.url}?decode_responses=True")) as store:
        store.hold("a.example", 100)
        assert list(store.updates().holds) == ["a.example"]


@pytest.mark.parametrize("key", ["holds", "clock:127.0.0.1"])
def test_a_store_that_fails_at_one_thing_ends_in_the_patience(site, crawl, redis_server, key):
    redis_server.client.rpush(f"robots-plus:{key}", "of the wrong type")
    settings = {"ROBOTS_PLUS_STORE": redis_server.url, "ROBOTS_PLUS_PATIENCE": 2}
    result = crawl(site.delay(0.1).urls("/a"), **settings)
    assert result.failed == {"/a": "RobotsUnreachable"}
    assert "WRONGTYPE" in result.failures[0].text


def test_a_scheduler_whose_url_asks_for_text_has_its_queues_read(redis_server):
    client = redis.Redis.from_url(f"{redis_server.url}?decode_responses=True")
    backend = RedisBackend(RedisQueue(client, "key", None, False, True))
    backend.open()
    backend.push("host", (0, 1, 2), b"\xff")
    assert (backend.sizes(), backend.pop("host")) == ({"host": 1}, ((0, 1, 2), b"\xff"))
