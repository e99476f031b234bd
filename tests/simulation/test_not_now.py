"""A site's "not now" never costs a URL, at the real scale of minutes, hours and days."""

from itertools import pairwise

import pytest
from scrapy import Request

from . import promises
from .sites import HANGS, REFUSED, Site, Trouble
from .world import DAY, World

FILE = "/robots.txt"


def troubled(*troubles, **options):
    return Site("shop.test", troubles=list(troubles), **options)


@pytest.mark.parametrize(
    ("trouble", "pages", "settings"),
    [
        (Trouble(REFUSED, seconds=2), 300, {}),
        (Trouble(REFUSED, seconds=540), 300, {}),
        (Trouble(503, seconds=65, paths=FILE), 1000, {}),
        (Trouble(503, seconds=540, paths=FILE), 7, {}),
        (Trouble(503, seconds=14, paths=FILE), 1, {}),
        (Trouble(HANGS, seconds=80, paths=FILE), 1, {}),
        (Trouble(503, paths=FILE, retry_after=90, times=1), 1000, {}),
        (Trouble(503, paths=FILE, retry_after=3000, times=2), 20, {}),
        (Trouble(429, paths="/page/7", retry_after=3600, times=1), 200, {}),
        (
            Trouble(429, paths="/page/7", retry_after=9000, times=1),
            20,
            {"ROBOTS_PLUS_MAX_DELAY": DAY},
        ),
    ],
)
def test_it_is_waited_out(trouble, pages, settings):
    site, quick = troubled(trouble), Site("quick.test")
    world = World(site, quick, **settings).ask(*site.numbered(pages), *quick.numbered(20))
    run = world.run()
    assert (len(world.got), run.reason) == (pages + 20, "finished")
    assert quick.served[-1].end < 2
    promises.all_hold(world)


def test_the_crawl_is_soon_at_full_speed_after_one_long_hold():
    site = troubled(Trouble(429, paths="/page/7", retry_after=3600, times=1))
    assert World(site).ask(*site.numbered(200)).run().closed_at < 3600 + 15


def test_one_start_url_outlasts_a_window_of_a_minute_on_its_robots_txt():
    site = troubled(Trouble(429, seconds=59))
    world = World(site).ask(site.url("/"))
    world.run()
    assert world.got == [site.url("/")]


@pytest.mark.parametrize(("pages", "seconds"), [(1, 3), (2, 12), (5, 75), (15, 600), (500, 600)])
def test_effort_follows_what_is_at_stake(pages, seconds):
    site = troubled(Trouble(REFUSED))
    world = World(site).ask(*site.numbered(pages))
    assert world.run().closed_at == pytest.approx(seconds, abs=1)
    assert world.failed == {"unreachable": pages}
    assert len(site.hits) <= 30
    _, error = world.logged("ERROR")
    assert error.startswith(f"{pages} request")
    assert all(word in error for word in ("shop.test", "ConnectionRefused", "JOBDIR", "PATIENCE"))


def test_retries_never_crowd_out_first_tries():
    hanging = [Site(f"{n}.test", troubles=[Trouble(HANGS)]) for n in range(250)]
    late = Site("late.test")
    world = World(*hanging, late).ask(*(site.url("/") for site in hanging))
    world.clock.call_later(100, lambda: world.runs[0].crawl(Request(late.url("/"))))
    world.run(stop_after=101)
    assert late.served


OBSTACLES = {
    "file outage": lambda: troubled(Trouble(503, seconds=3 * 3600, paths=FILE)),
    "dead": lambda: troubled(Trouble(REFUSED, seconds=3 * 3600)),
    "page outage": lambda: troubled(Trouble(502, 0.06, 3 * 3600)),
    "hold on the file": lambda: troubled(Trouble(503, retry_after=9000, times=1)),
    "hold on a page": lambda: troubled(Trouble(429, paths="/page/7", retry_after=9000, times=1)),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
@pytest.mark.parametrize("kept_in", ["jobdir", "fleet"])
def test_what_cannot_go_is_kept_for_the_next_run(obstacle, kept_in, tmp_path):
    site, quick = OBSTACLES[obstacle](), Site("quick.test")
    storage = {"jobdir": tmp_path} if kept_in == "jobdir" else {"fleet": True}
    world = World(site, quick, **storage).ask(*site.numbered(100), *quick.numbered(10))
    workers = 2 if kept_in == "fleet" else 1
    world.run(workers=workers)
    first = max(world.runs, key=lambda run: run.closed_at)
    kept = len(world.stored)
    assert (first.reason, first.stats["robots_plus/postponed"]) == ("robots_plus_postponed", kept)
    assert (len(quick.served), len(site.served) + kept, world.failed) == (10, 100, {})
    assert world.logged("WARNING")[-1].startswith(f"{kept} requests are kept")
    assert f"{kept} until 20" in world.logged("WARNING")[-1]
    assert "shop.test" in world.logged("WARNING")[-1]
    world.wait(4 * 3600)
    assert world.run(workers=workers).reason == "finished"
    assert len(world.got) == 110
    promises.ledger_balances(world)


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_with_nowhere_to_keep_them_they_fail_and_are_counted(obstacle):
    site = OBSTACLES[obstacle]()
    world = World(site).ask(*site.numbered(100))
    run = world.run()
    assert world.failed.total() == 100 - len(site.served) > 0
    assert set(world.failed) <= {"unreachable", "delay"}
    assert "robotstxt/forbidden" not in run.stats
    promises.all_hold(world)


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_crawl_that_is_still_running_takes_them_when_it_can(obstacle, tmp_path):
    site = OBSTACLES[obstacle]()
    world = World(site, jobdir=tmp_path).ask(*site.numbered(30))
    world.stays_until = 3.3 * 3600
    assert (world.run().reason, len(world.got)) == ("finished", 30)


def test_a_long_delay_gives_a_page_a_run_and_is_never_shortened(tmp_path):
    site = Site("slow.test", delay=3600)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(3))
    for rest, pages in [(60, 1), (3600, 1), (3600, 2), (0, 3)]:
        run = world.run()
        assert (len(world.got), run.closed_at - site.hits[-1].start < 5) == (pages, True)
        assert run.reason == ("finished" if pages == 3 else "robots_plus_postponed")
        world.wait(rest)
    promises.all_hold(world)


def test_a_hold_in_the_job_keeps_even_robots_txt_back(tmp_path):
    site = troubled(Trouble(429, paths="/page/0", retry_after=500, times=1))
    world = World(site, jobdir=tmp_path).ask(*site.numbered(20))
    world.run(stop_after=10)
    world.run()
    assert len(world.got) == 20
    assert "shop.test is held until" in str(world.logged("WARNING"))
    assert "on shop.test for a hold, next try in" in str(world.logged("INFO"))
    promises.all_hold(world)


def test_a_store_that_is_gone_postpones_paced_hosts():
    site, quick = Site("paced.test", delay=1), Site("quick.test")
    world = World(site, quick, fleet=True).ask(*site.numbered(30), *quick.numbered(30))
    world.store_is_down = lambda: 5 < world.clock.now() < 2000
    assert (world.run().reason, len(quick.served), world.failed) == (
        "robots_plus_postponed",
        30,
        {},
    )
    world.wait(2000)
    assert (world.run().reason, len(world.got)) == ("finished", 60)
    promises.all_hold(world)


@pytest.mark.parametrize("kept_in", ["jobdir", "fleet"])
@pytest.mark.parametrize(("seconds", "reason"), [(5, "finished"), (DAY, "robots_plus_postponed")])
def test_a_full_disk_loses_nothing(tmp_path, kept_in, seconds, reason):
    site = Site("paced.test", delay=0.1)
    storage = {"jobdir": tmp_path} if kept_in == "jobdir" else {"fleet": True}
    world = World(site, **storage).ask(*site.numbered(168))
    world.disk_is_full = lambda: 3 < world.clock.now() < 3 + seconds
    assert world.run().reason == reason
    world.wait(seconds)
    world.run()
    assert len(world.got) == 168
    promises.all_hold(world)


def test_a_host_that_stays_down_keeps_requests_for_30_days(tmp_path):
    site = troubled(Trouble(REFUSED))
    world = World(site, jobdir=tmp_path).ask(*site.numbered(3))
    for _ in range(2):
        assert (world.run().reason, world.failed) == ("robots_plus_postponed", {})
        world.wait(16 * DAY)
    assert world.run().reason == "robots_plus_incomplete"
    assert (world.failed, world.stored) == ({"unreachable": 3}, [])
    promises.all_hold(world)


def test_a_page_between_two_outages_starts_the_30_days_again(tmp_path):
    site = troubled(Trouble(REFUSED, 0, DAY), Trouble(REFUSED, 25 * DAY), delay=700)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(5))
    for _ in range(3):
        assert (world.run().reason, world.failed) == ("robots_plus_postponed", {})
        world.wait(20 * DAY)
    assert len(world.got) == 1


@pytest.mark.parametrize("obstacle", ["file outage", "page outage", "hold on a page"])
def test_an_errback_that_asks_again_does_not_spin_and_gets_its_page(obstacle):
    site = OBSTACLES[obstacle]()
    world = World(site).ask(*site.numbered(16))
    world.follow = lambda request, outcome: [request.url] * (outcome != 200)
    run = world.run()
    assert len(world.got) == 16
    assert world.failed.total() < 16 * (10 + run.closed_at / 30)


def test_a_request_that_comes_after_the_others_gave_up_gets_a_try():
    site = troubled(Trouble(503, seconds=25, paths=FILE))
    world = World(site).ask(site.url("/first"))
    world.stays_until = 21
    world.clock.call_later(20, lambda: world.runs[0].crawl(Request(site.url("/second"))))
    world.run()
    assert (world.failed, world.got) == ({"unreachable": 1}, [site.url("/second")])


def test_an_unknown_scheduler_keeps_its_requests_and_its_order():
    site = Site("paced.test", delay=1)
    urls = site.numbered(2000)
    world = World(site).ask(*(Request(url, priority=-n) for n, url in enumerate(urls)))
    world.is_scheduler_known = False
    run = world.run(stop_after=5)
    assert 200 <= run.stats["robots_plus/waiting_max"] <= 320
    assert len(world.stored) == 2000 - len(world.got)
    world.wait(1)
    world.run(stop_after=400)
    assert world.got == urls[: len(world.got)]
    assert len(world.got) > 350
    promises.all_hold(world)


def test_the_periodic_line_names_hosts_causes_and_times():
    paced, down = Site("paced.test", delay=2, latency=1), troubled(Trouble(503, paths=FILE))
    world = World(paced, down).ask(*paced.numbered(120), *down.numbered(7))
    world.run(stop_after=61)
    [line] = [text for text in world.logged("INFO") if "are waiting" in text]
    assert "100 on paced.test for its delay of 2 s, about 0:0" in line
    assert any(f"about 0:{time}" in line for time in ("04:58", "04:59", "05:00", "05:01"))
    assert "7 on shop.test for its robots.txt, which has failed (ServerError: HTTP 503)" in line
    assert line.endswith("The crawl's end cannot be told until shop.test answers")
    assert "Could not fetch http://shop.test/robots.txt" in world.logged("WARNING")[0]


def test_a_slow_file_gets_as_long_as_a_page_would():
    site = Site("slow.test", latency=100)
    world = World(site).ask(site.url("/a"))
    world.run()
    assert world.got == [site.url("/a")]


def test_media_do_not_overtake_a_page_that_waits_only_for_its_download_slot(tmp_path):
    site, gallery, busy = (
        Site("a.test", delay=15),
        Site("b.test", latency=9),
        Site("c.test", latency=12),
    )
    world = World(site, gallery, busy, jobdir=tmp_path, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    # The page has its host's turn, but is stuck in a download slot when the media is asked for.
    slot = {"download_slot": "shared"}
    world.ask(Request(busy.url("/"), meta=slot), site.url("/first"))
    world.ask(Request(site.url("/second"), meta=slot))
    world.ask(Request(gallery.url("/"), meta={"media": site.numbered(3, "/media")}))
    world.run(stop_after=27)
    assert [hit.path for hit in site.page_hits] == ["/first", "/second"]
    promises.all_hold(world)


@pytest.mark.parametrize("has_jobdir", [True, False])
def test_a_crawl_that_stops_finishes_the_media_of_its_items(has_jobdir, tmp_path):
    site = Site("a.test", delay=2)
    world = World(site, jobdir=tmp_path if has_jobdir else None)
    world.ask(Request(site.url("/"), meta={"media": site.numbered(6, "/media")}), *site.numbered(9))
    world.run(stop_after=5)
    assert [hit.path[:6] for hit in site.page_hits] == ["/", *["/media"] * 6]
    assert not any("closed before" in text for text in world.logged("WARNING"))
    promises.delays_hold(world)


def test_a_job_that_stops_finishes_media_that_waits_between_its_tries(tmp_path):
    site = Site("shop.test", troubles=[Trouble(500, seconds=1.5, paths="/media")])
    world = World(site, jobdir=tmp_path).ask(*site.numbered(40))
    world.ask(Request(site.url("/"), meta={"media": [site.url("/media/0")]}))
    world.run(stop_after=0.5)
    assert site.url("/media/0") in world.got


def test_a_job_that_stops_waits_for_the_file_of_its_media_and_for_a_minute_at_most(tmp_path):
    site, media = Site("a.test"), Site("b.test", delay=1, latency=2)
    world = World(site, media, jobdir=tmp_path)
    world.ask(Request(site.url("/"), meta={"media": media.numbered(100, "/media")}))
    assert world.run(stop_after=0.5).closed_at == pytest.approx(62, abs=2)
    assert len(media.served) == 20
    assert any("closed before 80 requests" in text for text in world.logged("WARNING"))


def test_one_hold_is_one_row_of_the_error():
    site = Site("a.test", troubles=[Trouble(429, paths="/page", retry_after=9000)])
    world = World(site).ask(site.url("/page"))
    world.stays_until = 10
    for second in range(2, 9):
        world.clock.call_later(second, lambda n=second: world.ask(site.url(f"/{n}")).runs[0].wake())
    world.run()
    assert "forbidden: 8 because a.test asks for a long wait, and" in world.logged("ERROR")[1]


def test_a_hold_outlasts_the_limit_on_origins():
    held = troubled(Trouble(429, paths="/page", retry_after=100, times=1))
    others = [Site(f"{number}.test") for number in range(6)]
    paced = {site.host: {"obey": False, "delay": 1} for site in others}  # they need no file
    world = World(held, *others, ROBOTS_PLUS_MAX_ORIGINS=2, RETRY_ENABLED=False)
    world.ask(held.url("/page/0")).stays_until = 60
    for second, site in enumerate([*others, held], 1):
        world.clock.call_later(5 * second, lambda s=site: world.runs[0].crawl(Request(s.url("/"))))
    world.run(ROBOTS_PLUS_BACKOFF=False, ROBOTS_PLUS_HOSTS=paced)
    assert len(held.served) == 1
    promises.holds_hold(world)


def test_a_file_is_not_fetched_in_the_last_second_of_a_hold():
    site = troubled(Trouble(429, paths="/page", retry_after=10, times=1))
    world = World(site).ask(site.url("/page"))
    world.clock.call_later(9.5, lambda: world.runs[0].crawl(Request(site.url("/late"))))
    world.run(ROBOTS_PLUS_TTL=5)
    assert [hit.path for hit in site.hits].count(FILE) == 2
    promises.holds_hold(world)


def test_the_first_page_of_a_paced_host_goes_at_once():
    site = Site("paced.test", delay=5)
    World(site).ask(site.url("/")).run()
    assert site.served[0].start < 0.1


def test_the_pause_of_an_errback_that_asks_again_doubles():
    site, failed_at = troubled(Trouble(429, paths="/page", retry_after=9000, times=1)), []
    world = World(site).ask(site.url("/page"))

    def again(request, outcome):
        failed_at.append(world.clock.now())
        return [request.url] * (len(failed_at) < 10)

    world.follow = again
    world.run()
    pauses = [round(later - earlier) for earlier, later in pairwise(failed_at)]
    assert pauses == [1, 2, 4, 8, 16, 32, 60, 60, 60]


def test_a_page_that_comes_after_its_host_was_given_up_gets_a_try():
    site = troubled(Trouble(502, start=0.2, seconds=40, paths="/page"))
    world = World(site, ROBOTS_PLUS_PATIENCE=30).ask(*site.numbered(100))
    world.stays_until = 46
    world.clock.call_later(45, lambda: world.runs[0].crawl(Request(site.url("/late"))))
    world.run()
    assert world.failed["unreachable"] > 50
    assert (world.got[-1], site.served[-1].start < 46) == (site.url("/late"), True)


def test_a_postponed_host_with_a_delay_costs_nothing_while_others_are_crawled(tmp_path):
    down, slow = troubled(Trouble(503, start=5), delay=1), Site("slow.test", delay=20)
    world = World(down, slow, jobdir=tmp_path).ask(*down.numbered(30), *slow.numbered(50))
    assert (world.run().reason, len(slow.served)) == ("robots_plus_postponed", 50)
    promises.all_hold(world)
