import pytest

from scrapy_robots_plus._pacing.schedule import Schedule
from scrapy_robots_plus._robotstxt.pace import NO_PACE, Pace, read_window

from ..simulation.clock import SimulatedClock


@pytest.fixture
def schedule():
    return Schedule("shop.test", SimulatedClock())


def test_the_slowest_origin_holds_until_its_file_changes(schedule):
    schedule.learn("http://a", 1, Pace(2))
    schedule.learn("https://a", 1, Pace(10))
    schedule.learn("https://a", 1, NO_PACE)  # another agent, under the same file
    assert schedule.delay() == 10
    schedule.learn("https://a", 2, NO_PACE)
    assert schedule.delay() == 2


def test_a_visit_time_holds_beside_an_origin_that_has_none(schedule):
    schedule.learn("http://a", 1, Pace(2))
    schedule.learn("https://a", 1, Pace(visit_times=(read_window("0100-0200"),)))
    assert schedule.wait() == 3600
