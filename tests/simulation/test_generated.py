"""Some of the generator's sites. `python -m benchmarks.limits` crawls many more."""

import random
from functools import partialmethod
from itertools import count
from statistics import median

import pytest

from ..support.limiters import TokenBucket
from .generator import PATIENCE, crawl, plan_of
from .sites import Site, Trouble
from .storage import FleetBackend
from .world import World

QUIET = {"broken": "", "chance": 0, "outage": None, "is_chain": False, "is_startproject": False}


@pytest.mark.parametrize("seed", range(40, 64))
def test_a_site_with_no_limiter_is_not_made_worse(seed):
    plan = plan_of(seed, is_limited=False)
    outcome = crawl(plan._replace(pages=min(plan.pages, 300)))
    assert outcome.got >= outcome.plain_got
    assert outcome.time < 2


@pytest.mark.parametrize("retry_after", [None, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_fifth_refused_by_chance_is_not_taken_for_a_limit(seed, retry_after):
    parts = {"pages": 300, "chance": 0.2, "fault_status": 503, "fault_retry_after": retry_after}
    outcome = crawl(plan_of(seed, is_limited=False)._replace(**{**QUIET, **parts}))
    assert outcome.got == 300
    assert outcome.time < 2


@pytest.mark.parametrize("seed", [72565, 71665, 72339, 70216])
def test_a_host_that_serves_pages_among_its_refusals_is_not_slowed_by_much(seed):
    assert crawl(plan_of(seed, is_limited=False)).time < 2


@pytest.mark.parametrize("seed", [80235, 81055, 83458, 84580, 87732])
def test_a_control_that_fails_by_chance_does_not_renew_the_tries_of_broken_pages(seed):
    assert crawl(plan_of(seed, is_limited=False)).seconds < 17


@pytest.mark.parametrize(("seed", "seconds"), [(130180, 30), (130463, 35)])
def test_an_outage_does_not_make_refusals_by_chance_a_limits(seed, seconds):
    assert crawl(plan_of(seed, is_limited=False)).seconds < seconds


def test_a_limit_that_chance_has_confirmed_is_undone():
    assert crawl(plan_of(110262, is_limited=False)).time < 2


def test_a_page_that_another_worker_was_served_makes_403s_a_block():
    parts = {"limiter": "ban that renews", "rate": 0.6, "status": 403, "pages": 30}
    outcome = crawl(quiet(workers=3, is_startproject=True, layout="many parts", **parts))
    assert outcome.got == 30


def test_a_control_does_not_wait_while_a_full_download_slot_is_refused():
    outcome = crawl(plan_of(136, is_limited=True)._replace(pages=200))
    assert outcome.plan.is_startproject
    assert (outcome.plan.status, outcome.got) == (403, 200)


def quiet(**parts):
    plain = {"pages": 500, "latency": 0.03, "rate": 10, "status": 429, "has_retry_after": False}
    others = {"workers": 1, "limiter": "bucket", "shape": "host", "layout": "two parts"}
    return plan_of(3, is_limited=True)._replace(**{**QUIET, **plain, **others, **parts})


@pytest.mark.parametrize(
    "parts",
    [
        *({"status": status} for status in (403, 430, 500, 503, 509, 521, "refuses connections")),
        *({"limiter": kind} for kind in ("bucket of 1", "fixed window", "ban of 2 s", "in flight")),
        *({"shape": shape} for shape in ("part", "subdomains", "neighbours", "proxy")),
        {"has_retry_after": True},
        *({"method": "POST", "limiter": kind} for kind in ("bucket", "fixed window", "in flight")),
        {"method": "POST", "shape": "part"},
        {"workers": 4},
        {"workers": 3, "shape": "subdomains"},
        {"is_chain": True},
        {"is_startproject": True, "rate": 0.3},
        {
            "broken": "scattered",
            "broken_share": 0.2,
            "fault_status": 500,
            "fault_retry_after": None,
        },
        {"chance": 0.03, "fault_status": 503, "fault_retry_after": None},
    ],
    ids=str,
)
def test_a_limiter_costs_no_page_and_little_time(parts):
    outcome = crawl(quiet(**parts))
    assert outcome.got == outcome.healthy
    assert outcome.time < 1.5
    assert outcome.refusals < 0.1 + 0.1 * outcome.plan.workers  # each begins at full speed


@pytest.mark.parametrize("seed", [51, 118])
def test_a_control_that_is_served_by_luck_costs_no_page(seed):
    dice = random.Random(seed)
    site = Site("shop.test", latency=dice.choice([0.002, 0.01, 0.05, 0.2]))
    site.limiter, site.jitter = TokenBucket(20, burst=5), lambda: dice.expovariate(1)
    world = World(site, CONCURRENT_REQUESTS=dice.choice([8, 16])).ask(*site.numbered(40))
    world.run()
    assert len(world.got) == 40


@pytest.mark.parametrize("seed", [77, 173, 755, 865])
def test_the_last_pages_do_not_use_up_their_tries_in_one_bad_moment(seed):
    dice = random.Random(seed)
    site = Site("shop.test", latency=dice.choice([0.002, 0.01, 0.03]))
    site.refusal = Trouble(dice.choice([509, 429]), is_behind_limiter=True)
    site.limiter, site.jitter = TokenBucket(20, burst=5), lambda: dice.expovariate(1)
    world = World(site, CONCURRENT_REQUESTS=16).ask(*site.numbered(40))
    world.run()
    assert len(world.got) == 40


@pytest.mark.parametrize(("latency", "workers", "least"), [(0.4, 1, 60), (0.4, 5, 60), (5, 1, 59)])
def test_403s_that_come_before_the_first_page_do_not_end_the_crawl(latency, workers, least):
    parts = {"limiter": "bucket of 1", "rate": 0.6, "status": 403, "pages": 60}
    outcome = crawl(quiet(latency=latency, workers=workers, **parts))
    assert outcome.got >= least


def test_a_page_of_another_part_does_not_stand_in_for_a_control():
    assert crawl(quiet(method="POST", shape="part", rate=0.3, pages=200, workers=3)).got == 200


@pytest.mark.parametrize("seed", [150020, 150092, 150097, 150151])
def test_broken_posts_among_the_stand_ins_do_not_drive_the_rate_down(seed):
    plan = plan_of(seed, is_limited=False)
    outcome = crawl(plan._replace(method="POST", pages=min(plan.pages, 200)))
    assert outcome.got >= outcome.plain_got
    assert outcome.seconds < 1.5 * PATIENCE


def test_parts_with_lanes_of_their_own_do_not_take_all_the_probes():
    assert crawl(plan_of(170105, is_limited=False)._replace(method="POST", pages=200)).got == 100


def test_403s_that_fall_on_every_other_page_are_not_taken_for_private_pages():
    outcome = crawl(plan_of(30047, is_limited=True)._replace(pages=100))
    assert outcome.got == 100


@pytest.mark.parametrize("seed", [25, 72, 75])
def test_a_turn_is_given_back_to_a_group_that_its_host_has_left(seed):
    """The engine checks that as it closes."""
    plan = plan_of(153002, is_limited=True)._replace(pages=150, broken="", seed=seed)
    assert crawl(plan).got == 150


@pytest.mark.parametrize("seed", [26, 36])
def test_a_fleet_loses_no_page_of_a_part_that_bans_it_at_once(seed):
    assert crawl(plan_of(150055, is_limited=True)._replace(pages=100, seed=seed)).got == 100


def test_an_outage_does_not_set_the_length_of_a_limits_pauses():
    outcome = crawl(quiet(limiter="fixed window", pages=1000, outage=(0.1, 300, 502)))
    assert outcome.seconds < 300 + 1.5 * 100


@pytest.mark.parametrize(
    ("seed", "pages", "most"),
    [
        pytest.param(80, 2000, 1.5, id="an outage comes while a proxy's width is tried"),
        pytest.param(59, 500, 2, id="a site wants a control while its proxy wants a page"),
        pytest.param(530, 60, 20, id="a control's host leaves its group"),
        pytest.param(142, 2000, 1.5, id="a trial follows a dear refusal"),
        pytest.param(45, 2000, 2.5, id="a limit and chance have one status"),
        pytest.param(118, 600, 2, id="a part is limited, and its host refuses by chance"),
        pytest.param(70103, 2000, 1.5, id="a fleet tries a width for a group"),
        pytest.param(71972, 600, 1.5, id="a ban has a Retry-After, and a trial is too fast"),
        pytest.param(72051, 1000, 1.8, id="chance and an outage meet a known limit"),
        pytest.param(80004, 1000, 1.5, id="only a neighbour has served a control"),
        pytest.param(80054, 2000, 1.5, id="a control takes the place of the page that it tests"),
        pytest.param(70114, 1000, 1.5, id="chance has a Retry-After beside a limit"),
        pytest.param(83002, 1000, 2.5, id="a broken section needs few tries, despite chance"),
        pytest.param(83059, 2000, 1.5, id="a rare refusal by chance gets tries to spare"),
        pytest.param(84021, 1000, 1.5, id="one worker's hosts are guests, and another's are not"),
        pytest.param(84818, 300, 1.5, id="a group has not waited for its host's hold"),
        pytest.param(85064, 60, 2, id="a hold ends before the limit has room for a chain's link"),
        pytest.param(86682, 60, 2.5, id="a chain's link is unlucky between a limit's refusals"),
        pytest.param(123, 150, 3, id="hosts that never served share a limit that counts refusals"),
        pytest.param(96001, 1000, 1.2, id="a limit tightens to below a fleet's trial"),
        pytest.param(96099, 600, 2, id="the last pages were refused at an earlier rate"),
        pytest.param(96079, 1000, 1.5, id="a first ban follows the slow tries of a chain's link"),
        pytest.param(96181, 1000, 1.8, id="each ban would lower the rate a little more"),
        pytest.param(96041, 2000, 1.25, id="the width is just under one that has failed"),
        pytest.param(96140, 600, 1.5, id="a broken section has the limit's status"),
        pytest.param(96136, 1000, 2, id="chance meets pages that the limit has refused first"),
        pytest.param(130018, 1000, 2, id="a control that fails by chance makes no part an outlier"),
        pytest.param(110078, 2000, 1.5, id="a neighbour's controls pass while one host is limited"),
        pytest.param(150058, 2000, 3, id="a window closes the host at any speed"),
    ],
)
def test_a_mix_of_causes_costs_no_page(seed, pages, most):
    outcome = crawl(plan_of(seed, is_limited=True)._replace(pages=pages))
    assert outcome.got == outcome.healthy
    assert outcome.time < most


@pytest.mark.parametrize(("seed", "most"), [(151073, 4), (151107, 5), (151133, 2.5)])
def test_chance_with_a_limits_own_status_does_not_lower_the_rate_step_by_step(seed, most):
    same = {"status": 429, "fault_status": 429, "has_retry_after": False, "fault_retry_after": None}
    plain = {"broken": "", "outage": None, "shape": "host"}
    plan = plan_of(seed, is_limited=True)._replace(pages=400, chance=0.2, **same, **plain)
    outcome = crawl(plan)
    assert outcome.got == 400
    assert outcome.time < most


def test_chance_on_other_parts_does_not_hide_a_parts_limit():
    plan = plan_of(150055, is_limited=True)._replace(pages=300)
    assert median(crawl(plan._replace(seed=seed)).refusals for seed in range(5)) < 1


def test_chance_does_not_take_the_rate_far_below_what_the_host_has_carried():
    plan = plan_of(151023, is_limited=False)
    dead = {"pages": 300, "chance": 0.5, "fault_retry_after": None, "broken": "", "is_chain": False}
    assert crawl(plan._replace(**dead)).seconds < 15


def test_a_limit_that_is_hidden_among_broken_pages_is_not_hammered():
    outcome = crawl(plan_of(96604, is_limited=True)._replace(pages=600))
    assert outcome.got == outcome.healthy
    assert outcome.refusals < 4


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("limiter", ["bucket of 1", "bucket", "in flight"])
def test_broken_pages_with_the_limits_status_do_not_lift_it(limiter, seed):
    broken = {"broken": "scattered", "broken_share": 0.05, "fault_retry_after": None}
    parts = {"seed": seed, "pages": 160, "latency": 0.1, "status": 503, "fault_status": 503}
    outcome = crawl(quiet(limiter=limiter, **parts, **broken))
    assert outcome.got == outcome.healthy
    assert outcome.refusals < 0.7


@pytest.mark.parametrize("limiter", ["bucket of 1", "bucket", "fixed window", "in flight"])
def test_a_limit_is_kept_where_a_fifth_of_the_pages_fail_with_its_status(limiter):
    broken = {"broken": "scattered", "broken_share": 0.2, "fault_retry_after": None}
    parts = {"pages": 160, "latency": 0.1, "status": 503, "fault_status": 503, **broken}
    outcomes = [crawl(quiet(limiter=limiter, seed=seed, **parts)) for seed in range(4)]
    assert [each.healthy - each.got for each in outcomes] == [0] * 4
    assert sum(each.refusals for each in outcomes) / 4 < 1


def test_workers_agree_on_a_hosts_parts_and_do_not_pass_requests_back_and_forth(monkeypatch):
    pushes, push = count(), FleetBackend.push

    def counted(*args):
        assert next(pushes) < 20 * 2000
        push(*args)

    monkeypatch.setattr(FleetBackend, "push", counted)
    monkeypatch.setattr(World, "run", partialmethod(_stopped_early, World.run))
    assert crawl(plan_of(167, is_limited=True)).got > 30


def _stopped_early(world, run, **options):
    return run(world, **{**options, "stop_after": 150})


def test_a_chain_outlives_an_outage_that_ends_just_before_the_control():
    outcome = crawl(plan_of(21, is_limited=True))
    assert outcome.got == outcome.healthy


def test_a_limit_that_rests_on_broken_pages_is_undone():
    assert crawl(plan_of(30, is_limited=False)).seconds < 20


def test_a_part_that_stays_shut_is_not_judged_by_a_control_from_another():
    outcome = crawl(plan_of(20027, is_limited=True))
    assert outcome.got == outcome.healthy


@pytest.mark.parametrize("seed", [9, 20])
def test_a_page_is_not_lost_when_its_host_joins_or_leaves_a_group(seed):
    dice, limiter = random.Random(seed), TokenBucket(20, burst=11)
    latency = dice.choice([0.002, 0.01, 0.03])
    sites = [Site(f"s{n}.shops.test", latency=latency, limiter=limiter) for n in range(6)]
    for site in sites:
        site.refusal, site.address = Trouble(503), "127.0.0.1"
        site.jitter = lambda: dice.expovariate(1)
    world = World(*sites, CONCURRENT_REQUESTS=16)
    world.ask(*(sites[n % 6].url(f"/page/{n}") for n in range(120))).run()
    assert len(world.got) == 120


@pytest.mark.parametrize("shape", ["host", "part"])
@pytest.mark.parametrize("limiter", ["bucket of 1", "fixed window", "sliding window", "ban of 2 s"])
def test_posts_behind_a_slow_limit_all_arrive(limiter, shape):
    outcome = crawl(quiet(method="POST", limiter=limiter, shape=shape, rate=0.3, pages=100))
    assert outcome.got == 100
    assert outcome.refusals < 2
