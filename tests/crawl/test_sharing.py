"""Files and clocks shared by real processes."""

import resource
import sqlite3
import time
from contextlib import closing

import pytest
from scrapy import signals
from scrapy.exceptions import DontCloseSpider

from ..support.crawls import Probe
from ..support.site import Reply, wait_until

DELAY = 0.15


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "redis":
        return {"ROBOTS_PLUS_STORE": request.getfixturevalue("redis_server").url}
    return {"ROBOTS_PLUS_STORE": f"sqlite:///{tmp_path}/robots.sqlite"}


def test_processes_share_one_fetch_and_one_clock(site, start_crawl, crawl, store, reactor):
    site.robots(f"User-agent: *\nCrawl-delay: {DELAY}\nDisallow: /private", after=0.5)
    for running in [start_crawl(site.numbered(5, f"/{n}"), **store, **reactor) for n in "ab"]:
        running.result()
    result = crawl(site.urls("/third", "/private"), **store)
    assert result.failed == {"/private": "RobotsForbidden"}
    assert (site.fetches, len(site.pages)) == (1, 11)
    assert min(site.gaps) >= DELAY


def test_a_clock_and_a_hold_outlive_the_run(site, new_site, crawl, store):
    held = new_site()
    held.default = Reply(status=429, headers={"Retry-After": 9000})
    crawl([site.delay(9000).url("/a"), held.url("/a")], **store)
    result = crawl(
        [site.url("/b"), held.url("/c")], ROBOTS_PLUS_HOSTS={site.host: {"delay": 1}}, **store
    )
    assert result.failed == {"/b": "RobotsForbidden", "/c": "RobotsForbidden"}
    assert site.pages == held.pages == ["/a"]


@pytest.mark.parametrize(
    ("answer", "pages"),
    [(Reply("User-agent: *\nDisallow: /a"), ["/b"]), (Reply(status=503), ["/a"])],
    ids=["replaced", "unreachable"],
)
def test_a_stale_stored_file_serves_only_if_the_site_fails(site, crawl, store, answer, pages):
    site.route("/robots.txt", Reply("User-agent: *\nDisallow: /b"), answer)
    crawl(site.urls("/b"), **store)
    crawl(site.urls("/a", "/b"), **store, ROBOTS_PLUS_TTL=0.001)
    assert site.pages == pages


class Worker(Probe):
    """Stays, as a fleet's workers do, until the test puts a flag in Redis."""

    async def start(self):
        self.crawler.signals.connect(self.idle, signals.spider_idle)
        self.server = self.crawler.engine._slot.scheduler.server
        self.server.incr("workers")
        async for request in super().start():
            yield request

    def idle(self):
        if not self.server.exists("done"):
            self.crawler.engine._slot.nextcall.schedule(0.1)
            raise DontCloseSpider


def finish(redis_server, workers):
    redis_server.client.set("done", 1)
    return [worker.result() for worker in workers]


def test_three_workers_keep_one_delay(site, start_crawl, fleet, redis_server):
    urls = site.delay(DELAY).numbered(20) + site.numbered(5, "/private")
    workers = [start_crawl(urls, Worker, **fleet) for _ in range(3)]
    site.wait_for_pages(10)
    ours = redis_server.client.keys("robots-plus:*")
    assert any(b"waiting" in key for key in ours)
    assert {redis_server.client.ttl(key) for key in ours if b"waiting" in key} <= {-1, -2}
    site.wait_for_pages(20)
    results = finish(redis_server, workers)
    assert sorted(site.pages) == sorted(f"/page/{n}" for n in range(20))
    assert site.fetches == 1
    assert min(site.gaps) >= DELAY
    assert sum(len(result.failures) for result in results) == 5


def test_the_others_finish_what_waited_in_a_killed_worker(site, start_crawl, fleet, redis_server):
    site.delay(DELAY).route("/page/3", Reply(after=500))
    victim = start_crawl(site.numbered(12), Worker, **fleet)
    site.wait_for_pages(4)  # it holds the lease, and this one request
    others = [start_crawl([], Worker, **fleet) for _ in range(2)]
    wait_until(lambda: redis_server.client.get("workers") == b"3")
    victim.kill()
    site.wait_for_pages(12)
    finish(redis_server, others)
    assert sorted(site.pages) == sorted(f"/page/{n}" for n in range(12))
    assert min(site.gaps) >= DELAY


def test_waiting_requests_go_with_a_queue_that_does_not_persist(site, crawl, fleet, redis_server):
    settings = {**fleet, "SCHEDULER_PERSIST": False, "CLOSESPIDER_PAGECOUNT": 2}
    site.robots("User-agent: *\nCrawl-delay: 60", after=0.3)
    assert crawl(site.numbered(5), **settings).stats["robots_plus/waiting"] == 4
    assert redis_server.client.keys("*waiting*") == []


def test_a_scheduler_that_blocks_when_idle_does_not_hold_up_the_queues(site, start_crawl, fleet):
    blocking = {"SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue"}
    # The file comes late, so that all four pages wait for it before the scheduler blocks.
    site.robots(f"User-agent: *\nCrawl-delay: {DELAY}", after=0.3)
    start_crawl(site.numbered(4), **fleet, **blocking, SCHEDULER_IDLE_BEFORE_CLOSE=20)
    site.wait_for_pages(4)
    assert DELAY <= min(site.gaps) <= max(site.gaps) < 20


def test_a_restart_that_loses_the_clocks_brings_no_short_gap(site, start_crawl, redis_server):
    store = {"ROBOTS_PLUS_STORE": redis_server.url}
    site.delay(1.5)
    crawls = [start_crawl(site.urls(f"/{n}/1", f"/{n}/2", "/private"), **store) for n in "ab"]
    wait_until(lambda: len(redis_server.client.client_list()) == 3 and site.pages)
    site.wait_for_pages(len(site.pages) + 1)
    redis_server.stop()
    redis_server.start()
    for running in crawls:
        result = running.result()
        assert len([text for text in result.logged("WARNING") if "STORE" in text]) <= 1
    assert sorted(site.pages) == ["/a/1", "/a/2", "/b/1", "/b/2"]
    assert min(site.gaps) >= 1.5


def test_with_the_store_gone_only_paced_hosts_fail(site, new_site, start_crawl, redis_server):
    free = new_site().robots("User-agent: *\nDisallow: /private")
    site.delay(2).route("/first", Reply(after=1))
    first = {"url": site.url("/first"), "meta": {"then": free.urls("/private", "/open")}}
    settings = {"ROBOTS_PLUS_STORE": redis_server.url, "ROBOTS_PLUS_PATIENCE": 1}
    running = start_crawl([first, *site.numbered(3)], **settings)
    site.wait_for_pages(1)
    redis_server.stop()
    result = running.result()
    assert (site.pages, free.pages) == (["/first"], ["/open"])
    assert sorted(result.failed.values()) == ["RobotsForbidden"] + ["RobotsUnreachable"] * 3
    assert ["ROBOTS_PLUS_STORE" in text for text in result.logged("WARNING")] == [True]
    assert "ROBOTS_PLUS_STORE" in result.logged("ERROR")[0]


def test_a_locked_file_holds_paced_hosts_until_it_is_free(site, start_crawl, tmp_path):
    path = tmp_path / "robots.sqlite"
    running = start_crawl(site.delay(0.5).numbered(4), ROBOTS_PLUS_STORE=f"sqlite:///{path}")
    site.wait_for_pages(1)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        before = len(site.pages)
        time.sleep(4)
        assert len(site.pages) <= before + 1
    [warning] = running.result().logged("WARNING")
    assert "locked" in warning
    assert len(site.pages) == 4
    assert min(site.gaps) >= 0.5


class Breaks(Probe):
    """Damages the store from inside the crawl, at its first page."""

    def parse(self, response):
        if self.damage == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        else:
            for path in self.folder.iterdir():
                with path.open("r+b") as file:
                    file.write(b"\xff" * path.stat().st_size)


@pytest.mark.parametrize("damage", ["full", "corrupt"])
def test_a_damaged_file_lets_nothing_out_early(site, crawl, tmp_path, damage):
    store = f"sqlite:///{tmp_path}/robots.sqlite"
    result = crawl(
        [*site.delay(0.5).numbered(6), site.url("/private")],
        Breaks,
        {"damage": damage, "folder": tmp_path},
        ROBOTS_PLUS_STORE=store,
        ROBOTS_PLUS_PATIENCE=0.5,
    )
    assert all(gap >= 0.5 for gap in site.gaps)
    assert "/private" not in site.pages
    assert "RobotsUnreachable" in result.failed.values()
    assert len(site.pages) + len(result.failures) == 7
    assert len([text for text in result.logged("WARNING") if "STORE failed" in text]) == 1


def test_an_unpaced_host_costs_no_store_call_a_page(site, crawl, redis_server):
    result = crawl(site.numbered(200), ROBOTS_PLUS_STORE=redis_server.url)
    calls = redis_server.client.info("commandstats")["cmdstat_eval"]["calls"]
    assert len(site.pages) == 200
    assert calls < 10 + result.stats["elapsed_time_seconds"] / 30
