import math
import random

import pytest

from scrapy_robots_plus._pacing.history import LIKELY, History
from scrapy_robots_plus._pacing.proofs import Proofs


def history_of(*periods):
    """Each is a speed and numbers of refusals and of served requests, and lasts 100 s."""
    history = History()
    for number, (speed, refusals, served) in enumerate(periods):
        history.goes_at(speed, 100 * number)
        for _ in range(refusals):
            history.was_refused("503", 100 * number + 1)
        for _ in range(served):
            history.was_served(100 * number + 1)
    return history


def test_a_refusal_in_a_calm_period_says_more_against_a_page():
    history = history_of((20, 32, 32), (10, 0, 32))
    assert history.share("503", [50]) == 0.5
    assert history.share("503", [150]) == pytest.approx(1 / 34)


def test_a_calm_period_at_a_higher_speed_speaks_for_a_short_one():
    assert history_of((10, 0, 30), (5, 0, 2)).share("503", [150]) == pytest.approx(1 / 34)
    assert history_of((2, 0, 30), (5, 0, 2)).share("503", [150]) == pytest.approx(1 / 4)


def test_a_refusal_is_counted_in_the_period_in_which_it_was_sent():
    history = history_of((20, 0, 32), (10, 0, 32))
    history.was_refused("503", 50)
    assert [each.refusals for each in history.periods[1:]] == [{"503": 1}, {}]


def test_refusals_that_stop_at_a_lower_speed_are_a_limits():
    fit = history_of((math.inf, 9, 1), (4, 0, 12)).fit("503")
    assert fit.log_odds > 6
    assert fit.calm == (0, 12)


def test_only_the_slowest_speeds_are_surely_calm():
    fit = history_of((math.inf, 20, 1), (2, 3, 15), (4, 3, 15), (5, 4, 15)).fit("503")
    assert fit.calm == (10, 45)
    assert fit.surely_calm == (3, 15)


def test_a_few_refusals_in_one_period_make_no_limit_sure():
    assert LIKELY < history_of((math.inf, 8, 1), (4, 0, 200)).fit("503").log_odds < 6


@pytest.mark.parametrize("chance", [0.02, 0.1, 0.2])
def test_chance_seldom_makes_a_limit_likely(chance):
    dice, likely = random.Random(0), 0
    for _ in range(200):
        counts = [sum(dice.random() < chance for _ in range(20)) for _ in range(8)]
        history = history_of(*((2**n, count, 20 - count) for n, count in enumerate(counts)))
        likely += history.fit("503").log_odds >= LIKELY
    assert likely <= 2


def test_broken_pages_have_passed_another_kinds_limit_and_say_nothing_of_their_own():
    history = history_of((math.inf, 8, 1), (4, 0, 0))
    for _ in range(12):
        history.was_refused("500", 101, is_broken=True)
    assert history.fit("503").calm.passed == 12
    assert history.fit("500").log_odds == 0


def test_an_old_limit_is_forgotten_and_the_state_stays_small():
    history = history_of((1000, 30, 2), *((1.1**n, 0, 16) for n in range(50)))
    assert (len(history.periods), history.fit("503").log_odds) == (32, 0)


def test_a_part_needs_ever_fewer_controls_for_its_broken_pages():
    proofs, controls = Proofs(), 0
    for refused_at in range(1000):
        if not proofs.take("/a", refused_at):
            proofs.served("/a", refused_at)
            controls += 1
            assert proofs.take("/a", refused_at)
    assert controls == 11
    assert not proofs.take("/b", 0)
