"""The pure controller, on answers in any order."""

import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scrapy_robots_plus._pacing.answer import Answer
from scrapy_robots_plus._pacing.controller import Controller
from scrapy_robots_plus._pacing.findings import Phase

KINDS = ["429", "429+", "500", "403"]
RUNS = st.tuples(
    st.sampled_from(["", "", "", *KINDS]),
    st.integers(1, 30),
    st.sampled_from([0, 0.001, 0.1, 2, 700]),
    st.sampled_from([0, 0.02, 3]),
    st.lists(st.sampled_from(KINDS), max_size=2),
    st.integers(1, 8),
)
LATE_BLOCK = "403", 5, 700, 0, [], 1


def answers(state, runs, has_control):
    now = 0.0
    for kind, count, gap, latency, strikes, in_flight in runs:
        for _ in range(count):
            now = max(now + gap, state.next_at)
            earlier = [(now - 1, each) for each in strikes]
            is_control = state.wants_control or state.is_control_due
            refusal = kind, in_flight, kind, kind == "403", False, kind.endswith("+"), 600
            answer = Answer(now, now + latency, is_control, earlier, "", "", *refusal)
            yield answer._replace(
                is_control=is_control and has_control, needs_stand_in=not has_control
            )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(RUNS, max_size=30), st.booleans())
@example([("", 1, 0, 0, [], 1), ("429", 11, 2, 0, [], 1), ("", 1, 0, 0, [], 1), LATE_BLOCK], True)
def test_a_turn_always_comes_and_the_state_survives_the_store(runs, has_control):
    state = Controller()
    for answer in answers(state, runs, has_control):
        state.record(answer)
        assert state.wait(answer.at, 0) < 601
        assert state.search.rate == 0 or 1 / 200 < state.search.rate < math.inf
    assert Controller.loads(state.dumps()) == state


@pytest.mark.parametrize("phase", [Phase.OPEN, Phase.CLOSED])
@pytest.mark.parametrize(("is_group", "seconds"), [(False, math.inf), (True, 1.5)])
def test_a_slow_download_holds_up_its_host_and_not_its_group(phase, is_group, seconds):
    state = Controller(phase=phase, is_group=is_group)
    state.search.width = 1
    state.take_turn(100, 0)
    assert state.wait(100, in_flight=1) == seconds


def test_the_requests_of_a_worker_that_has_gone_silent_are_not_in_flight():
    workers = Controller().workers
    workers.attend("killed", 3, now=100)
    assert [workers.in_flight_beside("us", now) for now in (102, 106)] == [3, 0]


def test_a_rate_from_an_earlier_run_outranks_the_first_guess_for_a_group():
    search = Controller().search
    search.guess(0.5)
    search.guess()
    assert search.rate == 0.5
