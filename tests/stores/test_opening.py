"""What opens, what is refused, and that nothing else is harmed."""

import multiprocessing
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._answers.refusals import MAX_AGE
from scrapy_robots_plus._scrapy.schedulers import RedisQueue
from scrapy_robots_plus._settings.config import SettingError
from scrapy_robots_plus._stores import open_store, sqlite
from scrapy_robots_plus._waiting.job import Job
from scrapy_robots_plus._waiting.redis import RedisBackend

from ..support.cases import FIXTURES
from ..support.site import free_port, wait_until

URL = "https://a.example/robots.txt"
STORED = File(URL, URL, 200, 1_798_000_000.5, b"User-agent: *\nDisallow: /caf\xe9", b'"1"', b"")


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_a_sqlite_store_of_format_1_opens(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "time", lambda: STORED.fetched_at)
    path = shutil.copy(FIXTURES / "store-format-1.sqlite", tmp_path)
    with closing(open_store(f"sqlite:///{path}")) as store:
        assert store.load(URL) == STORED
        assert store.acquire("a.example", "token", 1) == 10
        assert store.updates().holds == {"b.example": 60}
        store.set_rate("a.example", 2)  # in a table that the file did not have
        assert store.updates().rates == {"a.example": 2}


def test_a_redis_store_of_format_1_opens(redis_server):
    redis_server.replay(FIXTURES / "store-format-1.redis.json")
    with closing(open_store(redis_server.url)) as store:
        assert store.load(URL) == STORED
        assert store.acquire("a.example", "token", 1) > 0
        assert list(store.updates().holds) == ["b.example"]


def test_a_job_of_format_1_keeps_its_clocks_holds_and_rates(tmp_path):
    path = shutil.copy(FIXTURES / "job-format-1.sqlite", tmp_path / "robots-plus.sqlite")
    [(host, free_at)] = query(path, "SELECT * FROM clocks")
    query(path, "CREATE TABLE holds (host TEXT PRIMARY KEY, free_at REAL)")
    query(path, "CREATE TABLE rates (host TEXT PRIMARY KEY, rate REAL, set_at REAL)")
    query(path, f"INSERT INTO holds VALUES ('held', {free_at + 50})")
    query(path, f"INSERT INTO rates VALUES ('limited', 2, {free_at - 29 * 86400})")
    for _ in range(2):
        with closing(Job(tmp_path, lambda: free_at - 10)) as job:
            assert job.acquire(host, "token", 1) == 10
            assert job.updates()[:2] == ({"held": pytest.approx(60)}, {"limited": 2})
            assert job.sizes() == {host: 2}


def test_a_queue_in_redis_of_format_1_keeps_its_clocks(redis_server):
    client = redis_server.client
    client.zadd("robots-plus:clocks", {"slow": time.time() + 500, "free": time.time() - 5})
    for _ in range(2):
        backend = RedisBackend(RedisQueue(client, "key", None, False, True))
        backend.open()
        assert 480 < backend.acquire("slow", "token", 1) < 502
        assert backend.acquire("free", "token", 1) == 0


def test_expired_rows_are_removed(tmp_path):
    with closing(open_store(f"sqlite:///{tmp_path}/store")) as store:
        store.save(File(URL, URL, 404, time.time() - MAX_AGE - 1))
        store.release("host", "token", 0)
        store.hold("host", 0)
    open_store(f"sqlite:///{tmp_path}/store").close()
    for table in ("files", "clocks", "holds"):
        assert query(tmp_path / "store", f"SELECT * FROM {table}") == []


def test_every_redis_key_has_the_prefix_and_expires(redis_server):
    with closing(open_store(redis_server.url)) as store:
        store.save(STORED)
        store.acquire("host", "token", 100)
        store.hold("host", 100)
    keys = redis_server.client.keys()
    assert len(keys) == 7
    assert all(key.startswith(b"robots-plus:") and redis_server.client.ttl(key) > 0 for key in keys)


@pytest.mark.parametrize("url", ["sqlite:///store", "sqlite://{}/store", "sqlite:///{}/store"])
def test_relative_and_absolute_paths(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    open_store(url.format(tmp_path)).close()
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize(
    "content", [b"x", b"notes\n" * 1000, None], ids=["byte", "text", "database"]
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, content):
    path = tmp_path / "file"
    if content:
        path.write_bytes(content)
    else:
        query(path, "CREATE TABLE files (mine)")
    before = path.read_bytes()
    with pytest.raises(SettingError, match=f"ROBOTS_PLUS_STORE.*{path}"):
        open_store(f"sqlite:///{path}")
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_newer_format_is_refused(tmp_path, redis_server):
    open_store(f"sqlite:///{tmp_path}/store").close()
    query(tmp_path / "store", "PRAGMA user_version = 2")
    redis_server.client.set("robots-plus:format", 2)
    for url in (f"sqlite:///{tmp_path}/store", redis_server.url):
        with pytest.raises(SettingError, match="format version 2"):
            open_store(url)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:hunter2@127.0.0.1:{port}", "refused"),
        ("redis://127.0.0.1:{port}?password=hunter2", "refused"),
        ("redis://:hunter2@127.0.0.1:port", "write it as"),
        ("redis://:hunter2/x@127.0.0.1:{port}", "write it as"),
        ("redis://:hunter2@127.0.0.1:{port}/zero", "write it as"),
        ("redis://:hunter2@127.0.0.1:{port}?no_such_option=1", "write it as"),
        ("redis:/:hunter2@127.0.0.1", "must be a URL"),
        ("sqlite://file", "write it as"),
        ("sqlite:///no/such/folder/file", "no/such/folder does not exist"),
    ],
)
def test_a_bad_url_names_the_cause_and_no_password(url, cause):
    with pytest.raises(SettingError, match=f"ROBOTS_PLUS_STORE.*{cause}") as error:
        open_store(url.format(port=free_port()))
    assert "hunter2" not in str(error.value)


def test_a_password_opens_redis_and_a_wrong_one_is_not_shown(new_redis):
    url = new_redis("--requirepass", "right").url
    open_store(url.replace("//", "//:right@")).close()
    with pytest.raises(SettingError, match="password") as error:
        open_store(url.replace("//", "//:hunter2@"))
    assert "hunter2" not in str(error.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "scrapy_robots_plus._stores.redis", raising=False)
    with pytest.raises(SettingError, match=r"\[redis\] extra"):
        open_store("redis://127.0.0.1")


def write_for_ever(url):
    store = open_store(url)
    while True:
        store.save(File(URL, URL, 200, time.time(), b"x" * 2_000_000))


def test_a_kill_during_a_write_leaves_a_file_that_opens(tmp_path):
    url, log = f"sqlite:///{tmp_path}/store", tmp_path / "store-wal"
    writer = multiprocessing.get_context("forkserver").Process(target=write_for_ever, args=[url])
    writer.start()
    try:
        wait_until(lambda: log.exists() and log.stat().st_size > 3_000_000)
    finally:
        writer.kill()
        writer.join()
    with closing(open_store(url)) as store:
        assert len(store.load(URL).body) == 2_000_000
    assert query(tmp_path / "store", "PRAGMA integrity_check") == [("ok",)]
