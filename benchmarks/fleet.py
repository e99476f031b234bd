"""Workers on one Redis: the pace they keep, what a page costs Redis, and a slow store."""

import asyncio
import threading
from contextlib import suppress
from tempfile import TemporaryDirectory

from tests.support.redis_server import RedisServer
from tests.support.site import free_port

from .crawling import crawl, in_turn, start
from .web import Site, Web, delayed

DELAY, PAGES, HOSTS = 0.5, 120, 20
STORE_LATENCY = 0.2


def redis_work(server):
    info = server.client.info("all")
    return info.get("cmdstat_eval", {}).get("calls", 0), info["used_cpu_user"] + info[
        "used_cpu_sys"
    ]


def fleet(workers, hosts, pages=PAGES):
    """Returns the scripts that Redis ran."""
    with TemporaryDirectory() as folder, Web([delayed(DELAY)] * hosts) as web:
        server = RedisServer(folder)
        settings = {
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
            "SCHEDULER_PERSIST": True,
            "REDIS_URL": server.url,
            "ROBOTS_PLUS_STORE": server.url,
        }
        plan = in_turn(range(hosts), pages)
        before = redis_work(server)
        each = len(plan) // workers  # each worker schedules a share, with all hosts in it
        running = [start(web, plan[at : at + each], **settings) for at in range(0, len(plan), each)]
        shares = [worker.result().stats.get("pages", 0) for worker in running]
        calls, cpu = (new - old for new, old in zip(redis_work(server), before, strict=True))
        server.stop()
    gaps = [gap for number in range(hosts) for gap in web.gaps(number)]
    print(
        f"{workers} workers, {hosts} hosts: {sum(gap < DELAY for gap in gaps)} short gaps of"
        f" {len(gaps)}, {sum(gaps) / len(gaps) / DELAY:.3f}x gaps x delay,"
        f" {sum(map(len, web.fetches.values()))} fetches; {calls / len(plan):.1f} scripts and"
        f" {cpu / len(plan) * 1e3:.2f} ms of Redis CPU a page; pages by worker: {shares}"
    )
    return calls


async def slow_line(port, to):
    async def pass_on(reader, writer, latency):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                await asyncio.sleep(latency)
                writer.write(data)

    async def connected(reader, writer):
        answers, questions = await asyncio.open_connection("127.0.0.1", to)
        await asyncio.gather(pass_on(reader, questions, STORE_LATENCY), pass_on(answers, writer, 0))

    await (await asyncio.start_server(connected, "127.0.0.1", port)).serve_forever()


def slow_store():
    for is_slow in (False, True):
        with TemporaryDirectory() as folder, Web([Site(latency=0.1), delayed(DELAY)]) as web:
            server = RedisServer(folder)
            port = free_port() if is_slow else server.port
            if is_slow:
                line = slow_line(port, server.port)
                threading.Thread(target=asyncio.run, args=[line], daemon=True).start()
            plan = in_turn([1], 10) + in_turn([0], 600)
            seen = crawl(web, plan, SAMPLE=True, ROBOTS_PLUS_STORE=f"redis://127.0.0.1:{port}")
            server.stop()
        print(
            f"store latency {STORE_LATENCY * is_slow:g} s: longest stall {seen.stall * 1e3:.0f} ms;"
            f" the unpaced host, first page to last, {sum(web.gaps(0)):.2f} s"
        )


if __name__ == "__main__":
    fleet(3, 1)
    for workers in (1, 6, 20):  # a longer crawl tells a page's cost from that of the start
        short, long = fleet(workers, HOSTS), fleet(workers, HOSTS, 2 * PAGES)
        print(f"  {(long - short) / (HOSTS * PAGES):.2f} scripts for each further page", flush=True)
    slow_store()
