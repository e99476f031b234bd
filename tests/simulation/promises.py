"""The five promises, as assertions on what the sites saw and on the ledger."""

from collections import Counter

from .sites import HANGS

_ON_ITS_WAY = 0.003
_NEWS_SECONDS = 0.1
"""A hold reaches a fleet's other workers through the store."""


def nothing_forbidden(world):
    for site in world.sites.values():
        assert not [hit for hit in site.hits if hit.path.startswith("/private")]
        files = [hit for hit in site.hits if hit.path == "/robots.txt" and hit.answer == 200]
        assert not site.page_hits or any(file.end <= site.page_hits[0].start for file in files)


def delays_hold(world):
    for site in world.sites.values():
        if site.delay:
            assert min(site.rests, default=site.delay) >= site.delay, f"{site.host}: early"


def holds_hold(world, *, in_fleet=False):
    slack = _NEWS_SECONDS if in_fleet else _ON_ITS_WAY
    for site in world.sites.values():
        for hold in (hit for hit in site.hits if hit.retry_after):
            early = [h for h in site.hits if slack < h.start - hold.end < hold.retry_after]
            assert not early, f"{site.host}: {early[0]} during {hold}"


def ledger_balances(world):
    """Every request was answered, refused with a reason, or is still stored. Each just once."""
    accounted = Counter([*(url for url, _ in world.results), *world.stored])
    asked = Counter(world.asked)
    assert accounted == asked, f"lost: {asked - accounted}; doubled: {accounted - asked}"
    served = (site.url(hit.path) for site in world.sites.values() for hit in site.served)
    assert Counter(served) == Counter(world.got)


def nobody_else_waits(world, downtime, but=()):
    """A host with no trouble takes as long as its own pace makes it, whatever the others do."""
    for site in world.sites.values():
        if site.served and not (site.troubles or site.limiter or site in but):
            each = site.delay + site.latency
            allowed = (len(site.served) + 1) * (1.1 * each + 0.05) + downtime + 2
            assert site.served[-1].end <= allowed, f"{site.host}: late"


def stops_promptly(world):
    """A stop waits for the downloads in flight, and for half a second. A job also gives the
    robots.txt of its media ten seconds.
    """
    has_media = any("/media/" in url for url in world.asked)
    for run in world.runs:
        in_flight = [
            hit.end
            for site in world.sites.values()
            for hit in site.page_hits
            if hit.start <= run.closed_at and hit.answer != HANGS
        ]
        last = max([run.asked_to_stop_at, *(end for end in in_flight if end <= run.closed_at)])
        last = max(last, run.asked_to_stop_at + 10 * (has_media and world.keeps_requests))
        assert run.closed_at <= last + 1, "a slow stop"


def everything_explained(world):
    given_up = world.failed["unreachable"] + world.failed["delay"]
    totals = [text for text in world.logged("ERROR") if "given up without" in text]
    assert sum(int(text.split()[0]) for text in totals) == given_up
    assert (
        sum(run.stats.get("robotstxt/forbidden", 0) for run in world.runs)
        == (world.failed["disallow"])
    )
    if world.stored:
        assert any(run.reason != "finished" for run in world.runs)


def all_hold(world):
    """For one worker whose storage works."""
    for promise in (
        nothing_forbidden,
        delays_hold,
        holds_hold,
        ledger_balances,
        everything_explained,
    ):
        promise(world)
