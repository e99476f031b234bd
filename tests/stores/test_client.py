import pytest

from scrapy_robots_plus._stores.client import StoreClient
from scrapy_robots_plus._time.waits import Waits

from ..simulation.clock import SimulatedClock
from ..simulation.storage import Failing, SharedStore


@pytest.mark.parametrize("latency", [0, 0.2499, 0.25, 5])
def test_closing_ends_once_however_slow_the_store(latency):
    clock, ends = SimulatedClock(latency), []
    client = StoreClient(SharedStore(clock.now), Waits(clock))
    clock.start(client.close()).addBoth(lambda result: ends.append((result, clock.now() <= 0.25)))
    clock.run(until=lambda: False, seconds=10)
    assert ends == [(None, True)]


def test_a_hold_reaches_a_store_that_was_down():
    clock = SimulatedClock()
    store = SharedStore(clock.now)
    client = StoreClient(Failing(store, lambda: clock.now() < 10), Waits(clock))
    client.hold("a.example", 100)
    for seconds in (5, 15):
        clock.run(until=lambda: False, seconds=seconds)
        clock.start(client.updates())
    clock.run(until=lambda: False, seconds=1)
    assert store.updates().holds == {"a.example": pytest.approx(79, abs=0.1)}
