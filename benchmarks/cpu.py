"""CPU a page over 200 hosts with real files and no delay.

Each crawl runs at the same time as its peer, so that a noisy machine slows both alike.
"""

from statistics import median
from tempfile import TemporaryDirectory

from scrapy_robots_plus import RobotsPlusParser
from tests.support.cases import real_files
from tests.support.crawls import BUILT_IN
from tests.support.redis_server import RedisServer

from .crawling import Reader, in_turn, start
from .web import Site, Web

HOSTS, PAGES, ROUNDS = 200, 25, 7
READS = {"spider": Reader}
SIGNALS = {"ROBOTS_PLUS_PAGE_RULES": "noindex,nofollow", "ROBOTS_PLUS_USAGE": "search,ai-train"}


def sites(latency=0):
    def is_plain(body):
        asks = b"crawl-delay" in body.lower() or b"request-rate" in body.lower()
        return not asks and RobotsPlusParser(body).allowed("/page/1", "Scrapy")

    bodies = [*filter(is_plain, real_files().values())][::8][:HOSTS]
    return [Site(body, latency=latency) for body in bodies]


def pair(*setups, latency=0):
    with Web(sites(latency)) as web:
        running = [start(web, in_turn(range(HOSTS), PAGES), **setup) for setup in setups]
        return [run.result().cpu / run.result().stats["pages"] for run in running]


def main():
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as folder:
            redis = RedisServer(folder)
            in_sqlite = {"ROBOTS_PLUS_STORE": f"sqlite:///{folder}/store"}
            in_redis = {"ROBOTS_PLUS_STORE": redis.url}
            rounds.append(
                {
                    "ours / built-in": pair({}, BUILT_IN),
                    "the same, pages take 30 ms": pair({}, BUILT_IN, latency=0.03),
                    "empty SQLite store / memory": pair(in_sqlite, {}),
                    "empty Redis store / memory": pair(in_redis, {}),
                    "page rules and usage / off": pair({**SIGNALS, **READS}, READS),
                }
            )
            redis.stop()
    for name in rounds[0]:
        ratios = [ours / peer for ours, peer in (pairs[name] for pairs in rounds)]
        cpu = median(pairs[name][0] for pairs in rounds)
        print(
            f"{name:28} {median(ratios):.3f}x ({min(ratios):.3f} to {max(ratios):.3f}),"
            f" {cpu * 1e3:.2f} ms a page"
        )


if __name__ == "__main__":
    main()
