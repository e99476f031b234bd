"""Which file rules after a redirect or a refresh, and that fetches do not hold up each other."""

import pytest
from scrapy import Request
from twisted.internet.defer import Deferred
from twisted.internet.error import DNSLookupError

from scrapy_robots_plus._files import slots

from .engine import Engine
from .sites import HANGS, Site, Trouble
from .world import World

FILE = "/robots.txt"
OPEN = {"body": "User-agent: *\nAllow: /"}
CLOSED = {"body": "User-agent: *\nDisallow: /private"}


class Scripted(Site):
    """`reply` gives what is different in the response to a request, if anything is."""

    def __init__(self, host, reply, **options):
        super().__init__(host, **options)
        self.reply = reply

    async def answer(self, request, clock):
        response = await super().answer(request, clock)
        return response.replace(**self.reply(request) or {})


def moved(url):
    return {"status": 302, "headers": {"Location": url}}


def in_turn(*replies):
    """For robots.txt. The last one stays."""
    left = list(replies)
    return lambda request: request.url.endswith(FILE) and (left.pop(0) if left[1:] else left[0])


def ask_later(world, *timed):
    for second, url in timed:
        world.clock.call_later(second, lambda url=url: world.ask(url).runs[-1].wake())
        world.stays_until = second + 1
    return world


@pytest.mark.parametrize(
    "login",
    [{"headers": {"Authorization": "key"}}, {"cookies": {"a": "b"}}, {"meta": {"http_user": "me"}}],
    ids=["header", "cookies", "meta"],
)
def test_a_login_does_not_get_the_file_that_a_stranger_was_given(login):
    def reply(request):
        is_known = "Authorization" in request.headers or request.cookies
        return CLOSED if is_known or "http_user" in request.meta else OPEN

    site, alias = (
        Scripted("a.test", reply),
        Scripted("b.test", in_turn(moved("http://a.test" + FILE))),
    )
    world = World(site, alias).ask(alias.url("/"))
    ask_later(world, (5, Request(site.url("/private"), **login))).run()
    assert world.failed == {"disallow": 1}


@pytest.mark.parametrize("first", [OPEN, {"status": 403}], ids=["stale", "denied"])
def test_the_target_of_a_redirect_is_asked_again(first):
    central = Scripted("central.test", in_turn(first, CLOSED))
    site = Scripted("a.test", in_turn(moved(central.url(FILE))))
    world = World(site, central, ROBOTS_PLUS_TTL=10 if first is OPEN else 1000).ask(site.url("/"))
    ask_later(world, (20, site.url("/refresh")), (25, site.url("/private"))).run()
    assert world.failed == {"disallow": 1}


def test_a_target_that_fails_keeps_all_its_sites_waiting():
    central = Site("central.test", latency=1, troubles=[Trouble(HANGS, times=1)])
    sites = [Scripted(f"{n}.test", in_turn(moved(central.url(FILE)))) for n in range(3)]
    world = World(central, *sites).ask(*(s.url(path) for s in sites for path in ("/", "/private")))
    world.run()
    assert (len(world.got), world.failed) == (3, {"disallow": 3})


def test_a_file_that_has_moved_is_not_asked_for_with_the_old_ones_date():
    def reply(request):
        return {"status": 304} if "If-Modified-Since" in request.headers else CLOSED

    central, dated = (
        Scripted("central.test", reply),
        {**OPEN, "headers": {"Last-Modified": "today"}},
    )
    site = Scripted("a.test", in_turn(dated, moved(central.url(FILE))))
    world = World(site, central, ROBOTS_PLUS_TTL=10).ask(site.url("/"))
    ask_later(world, (20, site.url("/refresh")), (25, site.url("/private"))).run()
    assert world.failed == {"disallow": 1}


@pytest.mark.parametrize(
    "reply",
    [
        {"status": 304},
        {"body": b"\xff\xff junk", "headers": {"Content-Encoding": "br"}},
        {"body": b"\x1f\x00 junk", "headers": {"Content-Encoding": "gzip"}},
        {"body": "User-agent: *\n", "flags": ["download_stopped"]},
        {"body": "User-agent: *\n", "status": 206, "headers": {"Content-Range": "bytes 20-33/34"}},
    ],
    ids=["304 unasked", "still packed", "not gzip", "stopped", "the last part"],
)
def test_what_is_not_the_whole_file_allows_nothing(reply):
    site = Scripted("a.test", in_turn(reply, CLOSED))
    World(site).ask(site.url("/private"), site.url("/")).run()
    assert [hit.path for hit in site.hits] == [FILE, FILE, "/"]


class ThroughGateway(Engine):
    """Has a middleware that sends all but `near.test` through a gateway, with its key."""

    async def _through_slot(self, request):
        if "near.test" not in request.url:
            request._set_url(f"http://gw.test/?url={request.url}")
            request.headers["Authorization"] = "key"
        return await super()._through_slot(request)


def test_a_gateway_gets_its_key_for_the_target_of_a_redirect():
    gateway = Scripted("gw.test", lambda r: CLOSED if "Authorization" in r.headers else OPEN)
    site = Scripted("near.test", in_turn(moved("http://central.test/rules")))
    World(site, gateway).ask(site.url("/private")).run(engine=ThroughGateway)
    assert not site.page_hits


def test_a_gateway_whose_name_is_not_found_makes_no_dead_links():
    def reply(request):
        if world.clock.now() < 2:
            raise DNSLookupError

    near, gateway = Site("near.test"), Scripted("gw.test", reply, latency=1)
    world = World(near, gateway).ask(near.url("/"), "http://a.test/")
    world.run(engine=ThroughGateway)
    assert (len(world.got), world.failed) == (2, {})


def test_a_licence_that_must_wait_too_long_is_not_taken_for_none():
    keeper = Site("keeper.test", delay=3600)
    site = Scripted("a.test", in_turn({"body": f"License: {keeper.url('/rsl')}"}))
    world = World(site, keeper, ROBOTS_PLUS_USAGE=["ai-train"], ROBOTS_PLUS_MAX_HOLD=60)
    ask_later(world.ask(keeper.url("/")), (5, site.url("/page"))).run()
    assert (site.url("/page"), "unreachable") in world.results
    assert "/page" not in [hit.path for hit in site.hits]


@pytest.fixture
def few_open_files(monkeypatch):
    monkeypatch.setattr(slots, "_open_files", lambda: 256)


@pytest.mark.usefixtures("few_open_files")
def test_each_fetch_gives_its_slot_back():
    sites = [Site(f"{n}.test", troubles=[Trouble(503, times=1)]) for n in range(200)]
    world = World(*sites).ask(*(site.url("/") for site in sites))
    world.run(stop_after=10)
    assert len(world.got) == 200


@pytest.mark.usefixtures("few_open_files")
def test_retries_that_hang_leave_open_files_for_a_first_try():
    troubles = [[Trouble(503, times=1), Trouble(HANGS)] for _ in range(200)]
    sites, late = [Site(f"{n}.test", troubles=troubles[n]) for n in range(200)], Site("late.test")
    world = World(*sites, late).ask(*(site.url("/") for site in sites))
    ask_later(world, (5, late.url("/"))).run(stop_after=6)
    assert late.served


def test_the_files_of_one_host_do_not_wait_for_one_that_hangs():
    site = Site("a.test", troubles=[Trouble(HANGS, paths=":81/")])
    world = World(site, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    world.ask(*(f"http://a.test:{port}/" for port in (81, 82))).run(stop_after=3)
    assert world.got == ["http://a.test:82/"]


@pytest.mark.parametrize("headers", [{}, {"Content-Range": "bytes 0-31/32"}])
def test_a_206_with_the_whole_file_is_the_file(headers):
    site = Scripted("a.test", in_turn({**CLOSED, "status": 206, "headers": headers}))
    World(site).ask(site.url("/private"), site.url("/")).run()
    assert [hit.path for hit in site.hits] == [FILE, "/"]


def test_an_outage_long_after_another_gets_its_own_patience():
    site = Site("a.test", troubles=[Trouble(503, 0, 2010)])
    world = World(site, ROBOTS_PLUS_PATIENCE=30).ask(site.url("/early"))
    ask_later(world, (2000, site.url("/late"))).run()
    assert world.got == [site.url("/late")]


def test_a_slow_file_gets_as_long_through_a_proxy():
    site = Site("a.test", latency=100)
    world = World(site).ask(Request(site.url("/"), meta={"proxy": "http://proxy.test"}))
    world.run()
    assert world.got == [site.url("/")]


def test_a_gateway_that_is_out_of_credit_for_long_allows_nothing():
    gateway = Scripted("gw.test", lambda r: {"status": 402} if world.clock.now() < 10 else CLOSED)
    world = World(gateway).ask("http://a.test/private")
    world.run(engine=ThroughGateway)
    assert world.failed == {"disallow": 1}


def test_a_404_whose_body_is_cut_off_still_says_that_there_is_no_file():
    site = Scripted("a.test", in_turn({"status": 404, "flags": ["dataloss"]}))
    World(site).ask(site.url("/")).run()
    assert [hit.path for hit in site.hits] == [FILE, "/"]


def test_a_download_that_has_timed_out_is_cancelled():
    class Drips(Site):
        async def answer(self, request, clock):
            await Deferred(lambda _: cancelled.append(clock.now()))

    site, cancelled = Drips("a.test"), []
    World(site).ask(site.url("/")).run(stop_after=31)
    assert cancelled[:1] == pytest.approx([30], abs=0.1)
