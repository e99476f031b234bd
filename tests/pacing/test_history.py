import pytest

from scrapy_robots_plus._pacing.history import History
from scrapy_robots_plus._pacing.proofs import Proofs


def history_of(*periods):
    """Each is a number of refusals and of served requests, and lasts 100 s."""
    history = History()
    for number, (refusals, served) in enumerate(periods):
        history.begin_period(100 * number)
        for _ in range(refusals):
            history.was_refused(100 * number + 1)
        for _ in range(served):
            history.was_served(100 * number + 1)
    return history


def test_a_refusal_in_a_calm_period_says_more_against_a_page():
    history = history_of((32, 32), (0, 32))
    assert history.share([50]) == 0.5
    assert history.share([150]) == pytest.approx(1 / 34)


def test_a_refusal_is_counted_in_the_period_in_which_it_was_sent():
    history = history_of((0, 32), (0, 32))
    history.was_refused(50)
    assert history.refusals == [1, 0]


def test_an_overload_is_remembered_through_any_number_of_calm_periods():
    history = history_of((0, 32), (32, 32), *[(0, 32)] * 100)
    assert len(history.starts) == 8
    assert history.share([150]) == 0.5


@pytest.mark.parametrize(("period", "is_overload"), [((8, 30), False), ((8, 2), True)])
def test_only_more_than_chance_is_an_overload(period, is_overload):
    assert bool(history_of((30, 2), period).overload) is is_overload


def test_a_part_needs_ever_fewer_controls_for_its_broken_pages():
    proofs, controls = Proofs(), 0
    for refused_at in range(1000):
        if not proofs.take("/a", refused_at):
            proofs.served("/a", refused_at)
            controls += 1
            assert proofs.take("/a", refused_at)
    assert controls == 11
    assert not proofs.take("/b", 0)
