"""Seeded mixes of hosts, faults, direct downloads, stops and workers keep every promise."""

import os
import random

import pytest
from scrapy import Request

from scrapy_robots_plus import _runtime
from scrapy_robots_plus._pacing.schedule import Schedule
from scrapy_robots_plus._stores.client import StoreClient

from ..support.limiters import FixedWindow, TokenBucket
from . import promises
from .sites import HANGS, REFUSED, Site, Trouble
from .world import World

SEEDS = int(os.environ.get("SIMULATION_SEEDS", "60"))


def random_site(dice, number):
    site = Site(f"site{number}.test", dice.choice([0, 0, 0.5, 3]), dice.choice([0.01, 0.2, 0.2]))
    start, seconds = dice.choice([0, dice.uniform(0, 10)]), dice.choice([2, 20, 200])
    match dice.randrange(12):
        case 0:
            site.troubles = [Trouble(dice.choice([REFUSED, 503, 502]), start, seconds)]
        case 1:
            answer = dice.choice([REFUSED, HANGS, 503, 429])
            site.troubles = [Trouble(answer, 0, seconds, "/robots.txt")]
        case 2:
            wait = dice.choice([1, 90, 900])
            site.troubles = [Trouble(dice.choice([429, 503]), start, retry_after=wait, times=2)]
        case 3:
            site.limiter = dice.choice([TokenBucket, FixedWindow])(dice.choice([0.2, 2]))
            site.states_limit = dice.random() < 0.3
        case 4:
            site.delay, site.latency = 1, 9  # each download outlasts a lease
        case 5:
            site.troubles = [Trouble(dice.choice([REFUSED, 503, 429]), start)]  # for good
        case 6:
            site.delay = dice.choice([site.delay, 700])
            site.troubles = [Trouble(503, paths="/page/1")]
    return site


def simulate(seed, folder):
    dice = random.Random(seed)
    sites = [random_site(dice, number) for number in range(dice.randint(2, 6))]
    kind = dice.choice(["memory", "jobdir", "fleet", "own scheduler"])
    grouped = sites[: random.Random(f"group {seed}").choice([0, 0, 0, 2, 3])]
    world = World(
        *sites,
        jobdir=folder / str(seed) if kind == "jobdir" else None,
        fleet=kind == "fleet",
        CONCURRENT_REQUESTS_PER_DOMAIN=dice.choice([1, 8]),
        ROBOTS_PLUS_PATIENCE=dice.choice([30, 300]),
        ROBOTS_PLUS_HOSTS={site.host: {"group": "acme"} for site in grouped},
    )
    world.is_scheduler_known = kind != "own scheduler"
    for site in sites:
        world.ask(
            *site.numbered(dice.randint(1, 15)), *site.numbered(dice.randrange(3), "/private")
        )
        if dice.random() < 0.4:
            media = dice.choice(sites).numbered(4, f"/media/{sites.index(site)}")
            world.ask(Request(site.url("/gallery"), meta={"media": media}))
    downtime = 0
    if kind in ("jobdir", "fleet") and dice.random() < 0.4:
        start, downtime = dice.uniform(0.1, 8), dice.choice([5, 60])
        part = dice.choice(["disk_is_full", "store_is_down"]) if kind == "fleet" else "disk_is_full"
        setattr(world, part, lambda end=start + downtime: start < world.clock.now() < end)
        downtime += 10  # a store that comes back is not trusted at once
    workers = dice.randint(1, 3) if kind == "fleet" else 1
    for _ in range(0 if kind == "memory" else dice.randrange(3)):
        world.run(workers=workers, stop_after=dice.uniform(0.1, 20))
        # With no JOBDIR and no store, a new process cannot know of the last one's clocks.
        rest = 1000 if kind == "own scheduler" else dice.choice([0.01, 5])
        world.wait(rest)
        downtime += rest + 20
    world.run(workers=workers)
    has_media = any("/media/" in url for url in world.asked)
    promises.nothing_forbidden(world)
    promises.delays_hold(world)
    if "STORE failed" not in str(world.log):  # which is how workers tell each other of a hold
        promises.holds_hold(world, in_fleet=workers > 1)
    promises.ledger_balances(world)
    promises.stops_promptly(world)
    promises.everything_explained(world)
    if not has_media:  # which is asked for whenever its page arrives
        promises.nobody_else_waits(world, downtime, but=grouped)
    for url, outcome in world.results:
        site = world.sites[url.split("/")[2]]
        is_too_slow = outcome == "delay" and site in grouped  # for another's delay or hold
        if not (site.troubles or is_too_slow) and outcome not in (200, "disallow", "closed"):
            assert downtime, f"{url} failed with {outcome}"
            if outcome == 429 and workers > 1:  # with no store, they take each other's turns
                continue
            assert outcome == "unreachable"
            assert "/media/" in url or world.logged("ERROR")


@pytest.mark.parametrize("first", range(0, SEEDS, 10))
def test_the_promises_hold(first, tmp_path):
    for seed in range(first, first + 10):
        try:
            simulate(seed, tmp_path)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


@pytest.mark.parametrize("seed", [242, 807, 1321, 2228, 3208, 4668, 6498])
def test_they_hold_in_rare_mixes(seed, tmp_path):
    simulate(seed, tmp_path)


def double_the_waits(patch):
    real = Schedule.rests_for
    patch.setattr(Schedule, "rests_for", lambda self: real(self) + self.delay())


@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (double_the_waits, "late"),
        (lambda patch: patch.setattr(_runtime, "_GRACE_SECONDS", 30), "a slow stop"),
        (lambda patch: patch.setattr(StoreClient, "renew_leases", lambda self: None), "early"),
    ],
    ids=["waits doubled", "a long grace", "no lease renewal"],
)
def test_a_planted_fault_is_caught(monkeypatch, tmp_path, plant, symptom):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=symptom):
        [simulate(seed, tmp_path) for seed in reversed(range(SEEDS))]
