"""A request that waits is neither lost nor changed, whatever becomes of its queue."""

import pytest
from scrapy import Request

from . import promises
from .sites import REFUSED, Site, Trouble
from .storage import FleetBackend
from .test_files import ask_later
from .world import DAY, World


def unstorable(url):
    return Request(url, callback=lambda response: None)


def test_a_queue_that_ends_with_the_run_postpones_nothing(monkeypatch):
    monkeypatch.setattr(FleetBackend, "outlives_run", False)
    site = Site("slow.test", delay=3600)
    world = World(site, fleet=True).ask(*site.numbered(5))
    assert (world.run().reason, world.failed) == ("robots_plus_incomplete", {"delay": 4})


def test_what_cannot_be_stored_fails_and_the_rest_is_kept(tmp_path):
    site = Site("slow.test", delay=3600)
    world = World(site, jobdir=tmp_path)
    world.ask(
        *site.numbered(3), *map(unstorable, site.numbered(3, "/odd")), site.url("/last")
    ).run()
    assert sorted(url for url, _ in world.results) == site.numbered(3, "/odd")
    promises.all_hold(world)


def test_what_waits_in_memory_for_a_full_disk_survives_a_stop(tmp_path):
    site = Site("paced.test", delay=2)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(10))
    world.disk_is_full = lambda: True
    world.run(stop_after=5)
    assert len(world.stored) == 7
    promises.ledger_balances(world)


@pytest.mark.parametrize("spells", [[0], [22, 122]], ids=["at the start", "twice"])
def test_a_queue_that_cannot_be_read_for_a_while_is_waited_for(tmp_path, spells):
    site = Site("paced.test", delay=10)
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_PATIENCE=30).ask(*site.numbered(20))
    world.run(stop_after=5)
    began = world.clock.now()
    world.disk_is_full = lambda: any(0 <= world.clock.now() - began - at < 20 for at in spells)
    assert (world.run().reason, len(world.got)) == ("finished", 20)


@pytest.mark.parametrize(
    ("is_known", "error"),
    [(True, "could not be stored"), (False, "The scheduler did not take back 7 waiting")],
)
def test_what_nobody_can_keep_at_a_stop_is_an_error(tmp_path, is_known, error):
    site = Site("paced.test", delay=2)
    world = World(site, jobdir=tmp_path).ask(*site.numbered(10))
    world.is_scheduler_known, world.disk_is_full = is_known, lambda: True
    world.clock.call_later(4, setattr, world.scheduler, "heap", None)
    with pytest.raises(AssertionError):
        world.run(stop_after=5)
    assert error in world.logged("ERROR")[0]


@pytest.mark.parametrize("dont_filter", [False, True])
def test_a_request_that_was_handed_back_is_filtered_as_before(dont_filter):
    site, seen = Site("paced.test", delay=2), []
    world = World(site).ask(*(Request(url, dont_filter=dont_filter) for url in site.numbered(3)))
    world.is_scheduler_known = False
    world.follow = lambda request, outcome: seen.append(request.dont_filter) or ()
    world.run(stop_after=1)
    world.run()
    assert seen == [dont_filter] * 3


def test_one_request_that_is_scheduled_twice_goes_twice():
    site = Site("paced.test", delay=1)
    world = World(site).ask(*[Request(site.url("/"), dont_filter=True)] * 3)
    world.run()
    assert len(world.got) == 3
    promises.all_hold(world)


def test_the_queue_of_a_slow_host_leaves_slots_for_the_others():
    slow, quick = Site("slow.test"), Site("quick.test")
    world = World(slow, quick, CONCURRENT_REQUESTS=4, CONCURRENT_REQUESTS_PER_DOMAIN=2)
    world.clock.call_later(0.02, setattr, slow, "latency", 100)  # after its robots.txt
    world.ask(*slow.numbered(20), *quick.numbered(20)).run(stop_after=10)
    assert quick.served[-1].end < 10
    assert len(quick.served) == 20


def test_media_that_has_failed_before_fails_again_and_the_crawl_ends():
    site, dead = Site("a.test", delay=5), Site("dead.test", troubles=[Trouble(REFUSED)])
    world = World(site, dead)
    world.ask(*(Request(url, meta={"media": [dead.url("/logo")]}) for url in site.numbered(3)))
    world.run(stop_after=100)
    assert world.failed == {"unreachable": 3}


def test_the_30_days_start_again_after_requests_were_given_up(tmp_path):
    site = Site("dead.test", troubles=[Trouble(REFUSED)])
    world = World(site, jobdir=tmp_path)
    for number, rest in enumerate([31 * DAY, DAY, DAY]):
        world.ask(site.url(f"/{number}")).run()
        world.wait(rest)
    assert (world.failed, world.stored) == ({"unreachable": 2}, [site.url("/2")])


def test_a_run_that_can_never_read_its_queues_does_not_pass_for_finished(tmp_path):
    site = Site("shop.test", delay=10)
    world = World(site, jobdir=tmp_path, ROBOTS_PLUS_PATIENCE=30).ask(*site.numbered(20))
    world.run(stop_after=5)
    world.disk_is_full = lambda: True
    assert world.run().reason == "robots_plus_postponed"


def test_what_waits_in_memory_is_not_lost_with_a_queue_that_is_postponed():
    site = Site("held.test", delay=1, troubles=[Trouble(429, paths="/odd/3", retry_after=DAY)])
    world = World(site, fleet=True, ROBOTS_PLUS_BACKOFF=False)
    world.ask(*map(unstorable, site.numbered(50, "/odd")))
    world.follow = lambda request, outcome: [site.url("/next")] * (len(world.results) == 10)
    world.run(CONCURRENT_REQUESTS=2)
    assert (len(world.results), world.stored) == (50, [site.url("/next")])


def test_a_host_that_serves_after_30_days_has_its_requests_kept_again(tmp_path):
    back = 31 * DAY + 1000
    site = Site("a.test", troubles=[Trouble(REFUSED, 0, back), Trouble(REFUSED, back + 1500)])
    world = World(site, jobdir=tmp_path).ask(site.url("/old"))
    world.run()
    world.wait(31 * DAY - world.clock.now())
    ask_later(world, (2000, site.url("/served")), (2600, site.url("/new")))
    world.stays_until += world.clock.now()
    world.run()
    assert (world.got, world.stored) == ([site.url("/served")], [site.url("/new")])


def test_a_paused_worker_leaves_the_host_to_the_others():
    site = Site("paced.test", delay=1)
    world = World(site, fleet=True).ask(*site.numbered(30))

    def pause_the_busiest():
        busiest = max(world.runs, key=lambda run: run._slots[site.host].last_seen)
        busiest.is_paused, busiest._is_running = True, False

    world.clock.call_later(5, pause_the_busiest)
    world.run(workers=2, stop_after=120)
    assert len(world.got) == 30
    promises.delays_hold(world)


def test_a_direct_download_that_no_callback_awaits_keeps_the_crawl_open():
    site = Site("paced.test", delay=5)
    world = World(site).ask(site.url("/"))
    download = Request(site.url("/direct"))
    world.clock.call_later(0.08, lambda: world.clock.start(world.runs[0].download(download)))
    world.run()
    assert [hit.path for hit in site.served] == ["/", "/direct"]
