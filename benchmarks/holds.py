"""CPU for a host that asks for a wait of a day, when few hosts are held and when 50,000 are.

With no argument, two crawls of 2,000 such hosts run side by side for each store. One of them starts
with 48,000 holds in its store. With a store's name, one crawl meets all 50,000 hosts itself, which
takes over five minutes.
"""

import asyncio
import gc
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from tempfile import TemporaryDirectory

from scrapy_robots_plus._stores import open_store
from tests.support.redis_server import RedisServer

from .crawling import Fetcher, in_turn, start
from .scale import BROAD
from .web import Site, Web

SMALL, LARGE, DAY = 2_000, 50_000, 86400


class Measured(Fetcher):
    """`notes` has the hosts met, the CPU and the garbage collector's part of it, step by step."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.notes, self.in_collector = [], 0.0

    @classmethod
    def update_settings(cls, settings):
        with closing(open_store(settings["ROBOTS_PLUS_STORE"])) as store:
            for number in range(settings["HELD_BEFORE"]):
                store.hold(f"host-{number}.test", DAY)

    async def start(self):
        gc.callbacks.append(self.collecting)
        self.note()
        self.watching = asyncio.create_task(self.watch())
        async for request in super().start():
            yield request

    async def watch(self):
        while True:
            await asyncio.sleep(0.1)
            if self.met() >= self.notes[-1][0] + LARGE // 10:
                self.note()

    def closed(self, reason):
        self.watching.cancel()
        if self.met() >= self.notes[-1][0] + SMALL:
            self.note()

    def collecting(self, phase, info):
        self.in_collector += time.thread_time() * (1 if phase == "stop" else -1)

    def met(self):
        return self.crawler.stats.get_value("robots_plus/retry_after", 0)

    def note(self):
        self.notes.append((self.met(), time.process_time(), self.in_collector))


@contextmanager
def running(store, hosts, held_before):
    sites = [Site(retry_after=DAY)] * hosts
    with TemporaryDirectory() as folder, Web(sites, keep_alive=False) as web:
        server = RedisServer(folder)
        url = {"memory": None, "sqlite": f"sqlite:///{folder}/store", "redis": server.url}[store]
        settings = {**BROAD, "ROBOTS_PLUS_STORE": url, "HELD_BEFORE": held_before}
        try:
            yield start(web, in_turn(range(hosts), 1), Measured, **settings)
        finally:
            server.stop()


def steps(run):
    """The hosts met, the ms for each since the last step, and the same without the collector."""
    for before, after in pairwise(run.result().notes):
        hosts, cpu, collector = (new - old for new, old in zip(after, before, strict=True))
        yield after[0], cpu / hosts * 1e3, (cpu - collector) / hosts * 1e3


def compare(store):
    with ExitStack() as stack:
        runs = [stack.enter_context(running(store, SMALL, held)) for held in (0, LARGE - SMALL)]
        [(_, few, few_own)], [(_, many, many_own)] = map(steps, runs)
    print(
        f"{store}: {few:.2f} ms a host with few holds, and {many / few:.2f}x that with {LARGE:,};"
        f" {many_own / few_own:.2f}x without the garbage collector",
        flush=True,
    )


def whole(store):
    with running(store, LARGE, 0) as run:
        for hosts, cpu, own in steps(run):
            print(f"up to {hosts:6,} hosts: {cpu:.2f} ms a host, {own:.2f} without the collector")


if __name__ == "__main__":
    for store in sys.argv[1:]:
        whole(store)
    for store in () if sys.argv[1:] else ("memory", "sqlite", "redis"):
        compare(store)
