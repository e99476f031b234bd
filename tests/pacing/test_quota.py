import pytest
from scrapy.http import Response

from scrapy_robots_plus._pacing.quota import Allowance, Quota, allowance_of

NOW = 1_800_000_000
DATE = "Fri, 15 Jan 2027 07:59:50 GMT"  # the server's clock is 10 s behind


def pair(remaining, reset, prefix="X-RateLimit-"):
    return {f"{prefix}Remaining": remaining, f"{prefix}Reset": reset}


@pytest.mark.parametrize(
    ("headers", "allowance"),
    [
        ({"RateLimit": '"default";r=5;t=30'}, (5, 30)),
        ({"ratelimit": '"a,t=9"; r=5; t=30; pk=:cj0x:'}, (5, 30)),
        ({"RateLimit": '"day";r=900;t=5000, "minute";r=5;t=30'}, (5, 30)),
        ({"RateLimit": ['"day";r=0;t=5000', '"minute";r=0;t=30']}, (0, 5000)),
        ({"RateLimit": "limit=100, remaining=5, reset=30"}, (5, 30)),
        *((pair("5", "30", prefix), (5, 30)) for prefix in ("RateLimit-", "x-rate-limit-")),
        (pair("5.0", "1.5"), (5, 1.5)),
        (pair("5", "0"), (5, 1)),
        (pair("5", str(NOW + 30)), (5, 30)),
        (pair("5", f"{NOW + 30}000"), (5, 30)),
        ({**pair("5", str(NOW + 30)), "Date": DATE}, (5, 40)),
        (pair("5", "Fri, 15 Jan 2027 08:00:30 GMT"), (5, 30)),
        ({}, None),
        ({**pair("5", "30"), "Age": "20"}, None),
        ({"X-RateLimit-Remaining": "0"}, None),
        ({"RateLimit": '"a";r=0, "b";t=30'}, None),
        *((pair(count, "30"), None) for count in ("-1", "", "many", "nan", "9" * 400)),
        *((pair("0", reset), None) for reset in ("-5", "soon", "1e9", "86400", str(NOW - 60))),
    ],
)
def test_what_the_headers_allow(headers, allowance):
    assert allowance_of(Response("http://a", headers=headers), NOW, longest=7200) == allowance


def test_requests_in_flight_count_against_the_quota():
    quota = Quota()
    quota.update(allowance_of(Response("http://a", headers=pair("9", "30")), NOW, 60), 0, 1, 7)
    for _ in range(2):
        assert not quota.is_used_up
        quota.spend(1)
    assert (quota.is_used_up, quota.free_at) == (True, 31)


def test_a_refusal_just_after_a_reset_makes_later_resets_wait_longer():
    quota, now, waits = Quota(), 0, []
    for _ in range(6):
        quota.update(Allowance(0, 30), now, now, 0)
        waits.append(quota.free_at - now)
        quota.refused(now + 1)  # within the window, which says nothing of rounding
        quota.refused(now := quota.free_at)
    assert waits == [30, 30.25, 30.5, 30.75, 31, 31]


def test_counts_that_reset_within_rounding_of_each_other_are_one():
    quota = Quota()
    quota.update(Allowance(5, 30), 100, 100, 0)
    alike = [quota.is_like(Allowance(4, seconds), 100) for seconds in (27, 29, 31, 33)]
    assert alike == [False, True, True, False]
    assert not quota.is_like(Allowance(50, 30), 100)


def test_a_late_answer_from_the_last_window_opens_nothing():
    quota = Quota()
    quota.update(Allowance(0, 30), 100, 101, 0)
    quota.update(Allowance(5, 1), 99, 102, 0)
    assert (quota.is_used_up, quota.free_at) == (True, 131)


@pytest.mark.parametrize(("seconds", "free_at"), [(20, 121), (40, 130)])
def test_the_earliest_reset_of_a_window_counts(seconds, free_at):
    quota = Quota()
    quota.update(Allowance(1, 30), 100, 100, 0)
    quota.update(Allowance(0, seconds), 101, 101, 0)
    assert quota.free_at == free_at


def test_a_count_that_another_client_has_lowered_is_believed():
    quota = Quota()
    quota.update(Allowance(50, 30), 100, 100, 0)
    quota.update(Allowance(0, 29), 101, 101, 0)
    assert quota.is_used_up


def test_a_refund_never_gives_more_than_the_server_has_stated():
    quota = Quota()
    quota.update(Allowance(0, 30), 100, 100, 0)
    quota.refund()
    assert quota.is_used_up


def test_a_refund_gives_back_one_request_only():
    quota = Quota()
    quota.update(Allowance(5, 30), 100, 100, 5)
    quota.refund()
    quota.spend(100)
    assert quota.is_used_up
