"""Seeded sites that mix limiters, broken pages, chance and outages, each crawled with the plugin
and with plain Scrapy.
"""

import math
import random
from collections import Counter
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from scrapy import Request
from scrapy.settings.default_settings import RETRY_HTTP_CODES

from ..support.crawls import STARTPROJECT
from ..support.limiters import Banning, Changing, FixedWindow, InFlight, SlidingWindow, TokenBucket
from .engine import Engine, PlainEngine
from .sites import REFUSED, Site, Trouble
from .world import World

FAST = {"CONCURRENT_REQUESTS_PER_DOMAIN": 8}
PATIENCE = 600
_JITTERED_DELAY = 1.22
"""The mean gap for a delay of 1 s, since a download slot draws its jitter again as it waits."""
_LIMITERS = {
    "bucket": TokenBucket,
    "bucket of 1": partial(TokenBucket, burst=1),
    "bucket of 30": partial(TokenBucket, burst=30),
    "fixed window": FixedWindow,
    "long fixed window": lambda rate: FixedWindow(rate, 60 if rate <= 5 else 10),
    "sliding window": lambda rate: SlidingWindow(rate, 10),
    "window that counts refusals": lambda rate: SlidingWindow(rate, 10, counts_refusals=True),
    "ban of 2 s": lambda rate: Banning(TokenBucket(rate, 10), 2),
    "ban of 10 s": lambda rate: Banning(FixedWindow(rate), 10),
    "ban that renews": lambda rate: Banning(FixedWindow(rate), 10, renews=True),
    "tightening": lambda rate: Changing(TokenBucket(rate), 700, TokenBucket(rate / 3)),
    "loosening": lambda rate: Changing(TokenBucket(rate), 700, TokenBucket(rate * 3)),
    "in flight": None,
}
_LAYOUTS = {
    "one part": "/page/{n}",
    "flat": "/page-{n}",
    "two parts": "/part{two}/{n}",
    "many parts": "/user{n}/page",
}


class Plan(NamedTuple):
    """All that a seed decides."""

    seed: int
    pages: int
    workers: int
    is_startproject: bool
    latency: float
    is_chain: bool
    layout: str
    limiter: str
    rate: float
    shape: str
    """What the limiter covers."""
    status: object
    has_retry_after: bool
    broken: str
    broken_share: float
    chance: float
    fault_status: int
    fault_retry_after: int | None
    outage: tuple | None
    """When it starts, as a part of the least time, its seconds, and its answer."""
    method: str = "GET"


class Outcome(NamedTuple):
    plan: Plan
    healthy: int
    got: int
    plain_got: int
    seconds: float
    time: float
    """With a limiter, over the bound. With none, less 10 s and over plain Scrapy's time, the
    holds and the outage.
    """
    refusals: float
    """The limiter's, for each page."""
    controls: int
    time_to_be_sure: float
    """Over a bound that gives a broken page the tries that tell it from an unlucky one."""


def plan_of(seed, *, is_limited):
    dice = random.Random(f"{seed} {is_limited}")
    pick = dice.choice
    workers, is_startproject = pick([1, 1, 1, 2, 3, 5]), dice.random() < 0.3
    is_chain, latency = dice.random() < 0.1, pick([0.01, 0.03, 0.1, 0.4])
    limiter = pick(list(_LIMITERS)) if is_limited else ""
    speed = _speed(workers, is_startproject, is_chain, latency)
    rate = pick([rate for rate in (0.3, 0.6, 1, 2, 5, 10, 20, 50) if rate < speed * 0.8])
    status = pick([429, 429, 429, 503, 503, 430, 509, 502, REFUSED, 403])
    status = 403 if limiter == "ban that renews" else status
    shape = pick(["host"] * 6 + ["part", "subdomains", "neighbours", "proxy"])
    if is_chain or status == 403 or not limiter:
        shape = "host"
    status = 429 if shape == "proxy" else status
    broken = pick(["", "", "", "", "scattered", "scattered", "section", "first", "last"])
    outage = dice.uniform(0.05, 0.9), pick([3, 10, 60, 300]), pick([503, 502, 521, REFUSED])
    return Plan(
        seed,
        2000 if is_limited else pick([20, 100, 300, 1000]),
        workers,
        is_startproject,
        latency,
        is_chain,
        pick(list(_LAYOUTS)),
        limiter,
        rate,
        shape,
        status,
        status in (429, 503) and dice.random() < 0.3,
        "last" if is_chain and broken else broken,
        pick([0.01, 0.05, 0.2, 0.5]),
        pick([0, 0, 0, 0, 0, 0.01, 0.03, 0.05, 0.1, 0.2]),
        pick([500, 503, 503, 429, 502, 520]),
        pick([None, None, None, None, 1]),
        outage if dice.random() < 0.25 else None,
    )


def crawl(plan):
    world, healthy, least = _run(plan, Engine)
    plain, *_ = _run(plan, PlainEngine)
    sites = world.sites.values()
    hits = sorted((hit for site in sites for hit in site.page_hits), key=lambda hit: hit.start)
    seconds, plain_seconds = (last_answer(each) for each in (world, plain))
    waits = _holds(hits, healthy) + (plan.outage[1] if plan.outage else 0)
    if plan.limiter:
        time = seconds / (least + waits)
    else:
        unserved = min((hit.start for hit in hits if hit.answer == 200), default=seconds)
        plain_seconds = max(plain_seconds, least)  # it is the quicker for the pages that it loses
        time = max(seconds - 10 - min(unserved, PATIENCE), 0) / (plain_seconds + waits)
    sure = seconds / (_least(plan, max(_scrapys_tries(plan), _tries_to_be_sure(plan))) + waits)
    refusals = sum(hit.is_limited for hit in hits) / plan.pages
    controls = sum(hit.is_control for hit in hits)
    got = len(set(world.got)), len(set(plain.got))
    return Outcome(plan, len(healthy), *got, seconds, time, refusals, controls, sure)


def last_answer(world):
    return max(hit.end for site in world.sites.values() for hit in site.page_hits)


def _speed(workers, is_startproject, is_chain, latency):
    """The requests a second that the crawl's own settings allow."""
    if is_startproject:
        return (1 if is_chain else workers) / _JITTERED_DELAY
    return (1 if is_chain else 8 * workers) / (latency + 0.001)


def _holds(hits, healthy):
    """The seconds that chance and broken pages have asked for. A broken page counts once."""
    seen, spans = set(), []
    for hit in (hit for hit in hits if hit.retry_after and not hit.is_limited):
        if hit.path in healthy or hit.path not in seen:
            spans.append((hit.end, hit.end + hit.retry_after))
        seen.add(hit.path)
    spans = [*sorted(spans), (float("inf"), 0)]
    return sum(min(end, later) - start for (start, end), (later, _) in pairwise(spans))


def _broken(plan):
    count = 1 if plan.is_chain else max(1, int(plan.pages * plan.broken_share))
    start = {"first": 0, "section": (plan.pages - count) // 2, "last": plan.pages - count}
    if plan.broken == "scattered":
        return set(random.Random(plan.seed).sample(range(plan.pages), count))
    return set(range(start[plan.broken], start[plan.broken] + count)) if plan.broken else set()


def _paths(plan):
    layout = _LAYOUTS[plan.layout]
    paths = [layout.format(n=n, two=n % 2) for n in range(plan.pages)]
    return [f"/api{p}" if plan.shape == "part" and n % 2 else p for n, p in enumerate(paths)]


def _limiter(plan):
    width = random.Random(plan.seed).choice([1, 2, 4, 6])
    make = _LIMITERS.get(plan.limiter) or (lambda rate: InFlight(width, plan.latency))
    return make(plan.rate) if plan.limiter else None


def _hosts(plan):
    return {"subdomains": 2 + plan.seed % 7, "neighbours": 2, "proxy": 3}.get(plan.shape, 1)


def _scrapys_tries(plan):
    return 3 if plan.fault_status in RETRY_HTTP_CODES else 1


def _tries_to_be_sure(plan):
    """With fewer, any crawler would lose a healthy page to chance on one such site in a hundred."""
    return math.log(0.01 / (plan.pages - len(_broken(plan))), plan.chance) if plan.chance else 1


def _least(plan, tries):
    """The seconds for all healthy pages, and for so many tries of each broken one."""
    broken, limiter, count = len(_broken(plan)), _limiter(plan), _hosts(plan)
    needed = (plan.pages - broken) / (1 - plan.chance) + tries * broken
    share = 0.5 if plan.shape in ("part", "neighbours") else 1
    speed = _speed(plan.workers, plan.is_startproject, plan.is_chain, plan.latency)
    speed *= count if plan.is_startproject else min(count, 2)  # CONCURRENT_REQUESTS is 16
    return max(needed / speed, limiter.bound(round(needed * share)) if limiter else 0)


def _run(plan, engine):
    """The world after the crawl, its healthy paths, and the least time for what it must ask."""
    paths, numbers = _paths(plan), _broken(plan)
    broken, seen = {paths[number] for number in numbers}, Counter()

    def is_unlucky(path):  # the same in both crawls, for a page's nth try
        seen[path] += 1
        return random.Random(f"{plan.seed} {path} {seen[path]}").random() < plan.chance

    limiter, count, least = _limiter(plan), _hosts(plan), _least(plan, _scrapys_tries(plan))
    fault = partial(Trouble, plan.fault_status, retry_after=plan.fault_retry_after)
    troubles = [
        fault(only=each, is_behind_limiter=True) for each in (broken.__contains__, is_unlucky)
    ]
    if plan.outage:
        part, seconds, answer = plan.outage
        troubles.append(Trouble(answer, 2 * plan.latency + 0.1 + part * least, seconds))
    refusal = Trouble(plan.status, paths="/api" if plan.shape == "part" else "/")
    refusal.retry_after = 1 if plan.has_retry_after else None
    sites = [
        Site(
            f"site{number}.{number if plan.shape == 'proxy' else 'platform'}.test",
            latency=plan.latency,
            troubles=troubles,
            limiter=None if plan.shape == "neighbours" and number else limiter,
            refusal=refusal,
            marks={"Proxy-Status": "p; error=http_request_denied"} if plan.shape == "proxy" else {},
            jitter=partial(random.Random(plan.seed).uniform, 0.5, 1.5),
        )
        for number in range(count)
    ]
    urls = [sites[number % count].url(path) for number, path in enumerate(paths)]
    settings = STARTPROJECT if plan.is_startproject else FAST
    world = World(*sites, fleet=plan.workers > 1, CONCURRENT_REQUESTS=16, **settings)
    meta = {"proxy": "http://proxy.test:8080"} if plan.shape == "proxy" else None
    world.request = partial(Request, method=plan.method, meta=meta)
    if plan.is_chain:
        links = dict(pairwise(urls))
        world.follow = lambda request, outcome: (
            [links[request.url]] * (outcome == 200 and request.url in links)
            if request.url in links
            else []
        )
    world.ask(*urls[: 1 if plan.is_chain else None])
    deadline = 5 * least + 2 * PATIENCE if limiter else None  # its missing pages count as lost
    world.run(workers=plan.workers, engine=engine, stop_after=deadline)
    return world, set(paths) - broken, least
