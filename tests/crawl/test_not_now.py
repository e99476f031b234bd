"""A site's "not now" costs no URL in a real crawl. The simulation has these at full scale."""

import asyncio
import json
import pickle
import resource
import signal
import time
from pathlib import Path

import pytest
from scrapy.utils.asyncio import call_later
from scrapy.utils.request import request_from_dict
from scrapy_redis.spiders import RedisSpider

from ..support.commands import Command
from ..support.crawls import QUEUED_IN_SLOT, Probe, chain
from ..support.site import Reply, wait_until
from .test_pacing import WantsFiles, files_pipeline


def each_once(site, count):
    return sorted(site.pages) == sorted(f"/page/{n}" for n in range(count))


def test_a_server_that_starts_late(new_site, start_crawl, reactor):
    late, beacon = new_site(listens=False), new_site()
    running = start_crawl([*late.numbered(30), beacon.url()], **reactor)
    beacon.wait_for_pages(1)
    time.sleep(0.3)
    late.listen()
    result = running.result()
    assert each_once(late, 30)
    assert late.url("/robots.txt") in result.logged("WARNING")[0]


def test_one_request_to_a_dead_host_does_not_take_the_whole_patience(new_site, crawl):
    result = crawl([new_site(listens=False).url("/a")])
    assert result.failed == {"/a": "RobotsUnreachable"}
    assert result.stats["robotstxt/request_count"] <= 4


@pytest.fixture(params=["jobdir", "redis"])
def keeps(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("fleet")
    return {"JOBDIR": str(tmp_path / "job")}


def test_an_outage_is_postponed_to_the_next_run(site, new_site, crawl, keeps):
    quick = new_site()
    urls = [*site.robots("", status=503).numbered(30), quick.url()]
    first = crawl(urls, ROBOTS_PLUS_PATIENCE=0.2, **keeps)
    assert (first.stats["finish_reason"], first.failures) == ("robots_plus_postponed", [])
    assert (site.pages, quick.pages) == ([], ["/"])
    assert first.logged("WARNING")[-1].startswith("30 requests are kept for the next run")
    site.robots("")
    assert crawl(urls, **keeps).stats["finish_reason"] == "finished"
    assert each_once(site, 30)


def test_a_job_gets_its_requests_with_the_plugin_off(site, crawl, keeps):
    site.delay(900)
    assert crawl(site.numbered(10), **keeps).stats["robots_plus/postponed"] == 9
    crawl([], ROBOTSTXT_OBEY=False, **keeps)
    assert each_once(site, 10)


def test_a_retry_after_is_waited_out_past_the_other_limits(site, crawl):
    later = Reply(status=429, headers={"Retry-After": 1})
    site.route("/robots.txt", later, Reply("")).route("/page/3", later, Reply())
    limits = {"ROBOTS_PLUS_PATIENCE": 0.1, "ROBOTS_PLUS_MAX_DELAY": 0.1, "RETRY_TIMES": 0}
    assert len(crawl(site.numbered(6), **limits, **QUEUED_IN_SLOT).got) == 6
    assert site.hits[1].at - site.hits[0].at >= 1
    assert site.gaps[site.pages.index("/page/3")] >= 1


def test_a_queue_in_redis_keeps_its_holds_and_clocks_with_no_store(site, new_site, crawl, fleet):
    slow, settings = new_site().delay(900), {**fleet, **QUEUED_IN_SLOT, "ROBOTS_PLUS_STORE": None}
    site.route("/page/0", Reply(status=429, headers={"Retry-After": 9000}), Reply())
    first = crawl([*site.numbered(5), *slow.numbered(3)], **settings)
    seen = site.paths, slow.pages
    second = crawl([], **settings)
    assert (site.paths, slow.pages) == seen
    assert second.stats["robots_plus/postponed"] == first.stats["robots_plus/postponed"]
    assert "unreachable" not in str(second.logged("WARNING"))


@pytest.mark.parametrize("place", ["JOBDIR", "ROBOTS_PLUS_STORE", "REDIS_URL"])
def test_a_stored_hold_can_be_seen_and_lifted(site, crawl, tmp_path, request, place):
    def holds(*words):
        settings = (word for pair in stored.items() for word in ("-s", "{}={}".format(*pair)))
        command = Command(tmp_path, ["robots", "holds", "--json", *settings, *words])
        status, out, _ = command.finish()
        command.kill()
        return status, [(hold["host"], hold["stored_in"]) for hold in json.loads(out or "[]")]

    stored = {"JOBDIR": str(tmp_path / "job")}
    if place == "ROBOTS_PLUS_STORE":
        stored[place] = f"sqlite:///{tmp_path}/store"
    elif place == "REDIS_URL":
        stored = {**request.getfixturevalue("fleet"), "ROBOTS_PLUS_STORE": ""}
    site.route("/page/0", Reply(status=429, headers={"Retry-After": 9000}), Reply())
    assert crawl(site.numbered(5), **stored, **QUEUED_IN_SLOT).stats["robots_plus/postponed"]
    assert holds() == (0, [(site.host, place)])
    assert holds("--lift", "other.example") == (2, [])
    assert holds("--lift", site.url()) == (0, [])
    assert crawl([], **stored).stats["finish_reason"] == "finished"
    assert sorted(site.pages) == ["/page/0", *(f"/page/{n}" for n in range(5))]


class SlowToClose:
    async def close_spider(self):
        await asyncio.sleep(0.5)


def test_a_crawl_that_is_slow_to_close_still_says_what_it_has_postponed(site, crawl, tmp_path):
    site.route("/page/0", Reply(status=429, headers={"Retry-After": 9000}))
    settings = {"JOBDIR": str(tmp_path / "job"), "ITEM_PIPELINES": {f"{__name__}.SlowToClose": 1}}
    result = crawl(site.numbered(5), **settings, **QUEUED_IN_SLOT)
    assert result.stats["robots_plus/postponed"] == 5


class OwnScheduler:
    """First in, first out, with a duplicate filter, and kept in a file between runs."""

    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.spider, self.path = crawler.spider, Path(crawler.settings["TEST_QUEUE"])
        self.queue, self.seen = pickle.loads(self.path.read_bytes())
        return self

    def enqueue_request(self, request):
        if request.url in self.seen and not request.dont_filter:
            return False
        self.seen.add(request.url)
        self.queue.append(request.to_dict(spider=self.spider))
        return True

    def next_request(self):
        return request_from_dict(self.queue.pop(0), spider=self.spider) if self.queue else None

    def has_pending_requests(self):
        return bool(self.queue)

    def close(self, reason):
        self.path.write_bytes(pickle.dumps((self.queue, self.seen)))


def test_a_scheduler_of_the_users_own_loses_nothing_at_ctrl_c(site, start_crawl, tmp_path):
    path, urls = tmp_path / "queue", site.delay(0.2).numbered(1000)
    path.write_bytes(pickle.dumps(([{"url": url} for url in urls], set(urls))))
    running = start_crawl([], SCHEDULER=OwnScheduler, TEST_QUEUE=path)
    site.wait_for_pages(3)
    running.signal(signal.SIGINT)
    assert running.result().stats["robots_plus/waiting_max"] < 400
    kept = [fields["url"] for fields in pickle.loads(path.read_bytes())[0]]
    assert site.pages == [f"/page/{n}" for n in range(len(site.pages))]
    assert sorted([*kept, *map(site.url, site.pages)]) == sorted(urls)


def test_a_redis_that_fills_up_evicts_no_request(site, start_crawl, fleet, redis_server):
    server = redis_server.client
    running = start_crawl(site.delay(0.03).numbered(40), **{**fleet, "ROBOTS_PLUS_STORE": None})
    wait_until(lambda: server.scard("probe:dupefilter") == 40)
    # The scheduler pushes a request after it has marked it as seen, and a full Redis would stop it.
    site.wait_for_pages(len(site.pages) + 2)
    wait_until(lambda: server.keys("*waiting*") and not server.exists("probe:requests"))
    server.config_set("maxmemory-policy", "volatile-lru")
    server.config_set("maxmemory", 1)
    wait_until(lambda: server.info("stats")["evicted_keys"])
    server.config_set("maxmemory", 0)
    log = running.result(errors=True).log  # the scheduler's own pop fails while Redis is full
    assert all("scrapy_redis/queue.py" in text for level, _, text in log if level == "ERROR")
    assert each_once(site, 40)


class FillsTheDisk(Probe):
    def parse(self, response):
        if response.url.endswith("/3"):
            no_limit = resource.RLIM_INFINITY
            resource.setrlimit(resource.RLIMIT_FSIZE, (1, no_limit))
            call_later(0.5, resource.setrlimit, resource.RLIMIT_FSIZE, (no_limit, no_limit))


def test_a_job_whose_disk_is_full_for_a_while(site, crawl, tmp_path):
    site.robots("User-agent: *\nCrawl-delay: 0.03", after=0.5)
    result = crawl(site.numbered(15), FillsTheDisk, JOBDIR=str(tmp_path))
    assert "cannot be stored or read back" in result.logged("WARNING")[0]
    assert each_once(site, 15)


class HoldsUpPages:
    """Keeps a page in the middlewares until a file has gone to its host."""

    has_sent_file = False

    async def process_request(self, request):
        while "/page/" in request.url and not self.has_sent_file:
            await asyncio.sleep(0.01)

    def process_response(self, request, response):
        self.has_sent_file |= "/file/" in request.url
        return response


def test_a_page_that_media_has_overtaken_survives_ctrl_c(site, new_site, start_crawl, tmp_path):
    gallery, job = new_site().route("/", Reply(after=0.5)), {"JOBDIR": str(tmp_path / "job")}
    wants = {"url": gallery.url(), "meta": {"files": site.delay(300).numbered(2, "/file")}}
    settings = {"DOWNLOADER_MIDDLEWARES": {HoldsUpPages: 500}, **files_pipeline(tmp_path), **job}
    running = start_crawl([site.url("/page/0"), wants], WantsFiles, **settings)
    site.wait_for_pages(1)
    running.signal(signal.SIGINT)
    assert running.result().failures == []
    start_crawl([], ROBOTSTXT_OBEY=False, **job).result()
    assert [page[:5] for page in site.pages] == ["/file", "/page"]


class FromRedis(RedisSpider):
    name = "probe"

    def make_request_from_data(self, data):
        return Probe().request({"url": data.decode(), "errback": None})

    def parse(self, response):
        pass


def test_a_redis_spider_takes_urls_while_others_wait(
    site, new_site, start_crawl, fleet, redis_server
):
    quick, feed = new_site(), redis_server.client
    feed.rpush("probe:start_urls", *site.delay(500).numbered(40))
    start_crawl([], FromRedis, **fleet)
    site.wait_for_pages(1)
    feed.rpush("probe:start_urls", *quick.numbered(5))
    quick.wait_for_pages(5)
    assert len(site.pages) == 1


def test_spiders_in_one_process_share_a_clock(site, crawl):
    crawl(site.delay(0.1).numbered(4), also=Probe)
    assert len(site.pages) == 8
    assert min(site.gaps) >= 0.1


def test_a_finished_crawl_does_not_stay_open_for_a_refresh(site, crawl):
    site.route("/robots.txt", Reply(""), Reply(after=500)).route("/a", Reply(after=0.3))
    result = crawl([chain(*site.urls("/a", "/b"))], ROBOTS_PLUS_TTL=0.2)
    assert (result.got, result.stats["finish_reason"]) == (["/a", "/b"], "finished")
    assert result.closed_at - site.hits[-1].at < 20  # the refresh would time out at 30


def start_request(url, **meta):
    return {"url": url, "dont_filter": True, "meta": meta}


@pytest.fixture
def new_round(site, crawl, tmp_path):
    """The settings of a job that has kept the start request for `/kept`, and starts afresh."""
    site.route("/robots.txt", Reply(status=503))
    crawl([start_request(site.url("/kept"))], JOBDIR=str(tmp_path), ROBOTS_PLUS_PATIENCE=0.01)
    for record in tmp_path.glob("requests.seen*"):
        record.unlink()
    site.robots("")
    return {"JOBDIR": str(tmp_path)}


def test_a_kept_start_request_stands_for_one_of_a_new_round(site, crawl, new_round):
    crawl([*map(start_request, site.urls("/kept", "/kept", "/new"))], **new_round)
    assert sorted(site.pages) == ["/kept", "/kept", "/new"]


class SlowStart(Probe):
    async def start(self):
        await asyncio.sleep(0.5)
        async for request in super().start():
            yield request


def test_a_kept_start_request_stands_for_one_that_comes_late(site, crawl, new_round):
    crawl([start_request(site.url("/kept"))], spider=SlowStart, **new_round)
    assert site.pages == ["/kept"]


def test_a_kept_start_request_stands_for_neither_its_retry_nor_a_link(site, crawl, new_round):
    site.route("/kept", Reply(status=500), Reply())
    start = start_request(site.url("/new"), then=[start_request(site.url("/kept"))])
    assert sorted(crawl([start], **new_round).got) == ["/kept", "/kept", "/new"]
