"""What a paced host costs a fleet's store, and that it is never left unserved."""

import pytest

from . import promises
from .sites import Site
from .storage import SharedStore
from .world import World


@pytest.mark.parametrize("delay", [2, 10])
def test_workers_that_stand_by_seldom_ask_for_a_turn(monkeypatch, delay):
    asked, acquire = [], SharedStore.acquire
    monkeypatch.setattr(SharedStore, "acquire", lambda *args: asked.append(1) or acquire(*args))
    site = Site("paced.test", delay=delay)
    world = World(site, fleet=True).ask(*site.numbered(PAGES := 40))
    world.run(workers=10)
    assert len(asked) / PAGES < 2
    assert site.served[-1].end < 1.05 * PAGES * (delay + site.latency)
    promises.delays_hold(world)


@pytest.mark.parametrize("delay", [0.5, 5])
def test_they_take_over_from_a_worker_that_stops(delay):
    site = Site("paced.test", delay=delay)
    world = World(site, fleet=True).ask(*site.numbered(80))

    def stop_the_busiest():
        max(world.runs, key=lambda run: run._slots[site.host].last_seen).stop()

    world.clock.call_later(30 * delay, stop_the_busiest)
    world.run(workers=3)
    assert len(world.got) == 80
    assert delay <= min(site.rests) <= max(site.rests) < 40
    assert max(site.rests) > delay + 1, "the worker that stopped was not the one that served"
