"""A step of the wall clock does not change how long a stored wait lasts."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from scrapy_robots_plus._stores import open_store, sqlite, timeline
from scrapy_robots_plus._waiting.job import Job


@pytest.fixture
def machine(monkeypatch, tmp_path):
    machine = SimpleNamespace(wall=1.8e9, uptime=500.0, boot=tmp_path / "boot")
    machine.boot.write_text("first")
    machine.time = lambda: machine.wall
    monkeypatch.setattr(timeline, "time", machine)
    monkeypatch.setattr(sqlite, "time", machine.time)
    monkeypatch.setattr(timeline, "_uptime", lambda: machine.uptime)
    monkeypatch.setattr(timeline, "_BOOT_ID", machine.boot)
    return machine


@pytest.mark.parametrize(
    ("boots", "by_wall", "by_uptime", "left"),
    [
        (["first", "first"], -3600, 5, 10),
        (["first", "first"], 3600, 5, 10),
        (["first", "second"], 5, 900, 10),
        (["first", "second"], -3600, -400, 15),
        (["", ""], -3600, 5, 10),
        (["", ""], 5, -400, 10),
    ],
    ids=["back", "forward", "restart", "restart and back", "no id, back", "no id, restart"],
)
def test_sqlite(machine, tmp_path, boots, by_wall, by_uptime, left):
    url = f"sqlite:///{tmp_path}/store"
    machine.boot.write_text(boots[0])
    with closing(open_store(url)) as store, closing(Job(tmp_path, machine.time)) as job:
        store.hold("host", 15)
        store.release("host", "token", 15)
        job.hold("host", 15)
    machine.boot.write_text(boots[1])
    machine.wall += by_wall
    machine.uptime += by_uptime
    with closing(open_store(url)) as store, closing(Job(tmp_path, machine.time)) as job:
        assert store.updates().holds == job.updates().holds == {"host": left}
        assert store.acquire("host", "other", 1) == left
        machine.wall += left
        machine.uptime += left
        assert store.updates().holds == {}


def test_redis(redis_server):
    with closing(open_store(redis_server.url)) as store:
        store.hold("host", 15)
        # As they would be, had Redis's clock been an hour ahead.
        redis_server.client.zincrby("robots-plus:holds", 3600, "host")
        redis_server.client.set("robots-plus:holds-time", time.time() + 3600)
        assert 10 < store.updates().holds["host"] <= 15
        assert 10 < store.updates().holds["host"] <= 15
