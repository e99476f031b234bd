import pytest
from scrapy import Request
from scrapy.settings import Settings

from scrapy_robots_plus._files.routes import Routes, led_to
from scrapy_robots_plus._requests.gateways import note_rewrite

LAUNCH = {"proxy": {"server": "all.test:1", "bypass": ".near.test, other.test"}}
CONTEXT = {"proxy": {"server": "http://own.test:2", "username": "me", "password": "p@ss"}}


@pytest.mark.parametrize(
    ("host", "meta", "proxy"),
    [
        ("site.test", {"playwright": True}, "http://all.test:1"),
        ("www.near.test", {"playwright": True}, None),
        ("site.test", {}, None),
        (
            "site.test",
            {"playwright": True, "playwright_context_kwargs": CONTEXT},
            "http://me:p%40ss@own.test:2",
        ),
    ],
)
def test_the_fetch_takes_the_browsers_proxy(host, meta, proxy):
    routes = Routes(Settings({"PLAYWRIGHT_LAUNCH_OPTIONS": LAUNCH}), {})
    fetch = routes.request(f"http://{host}/robots.txt", Request(f"http://{host}/", meta=meta))
    assert fetch.meta.get("proxy") == proxy


def test_a_third_party_in_a_page_gets_no_credentials():
    headers = {"User-Agent": "bot", "Authorization": "key", "Cookie": "a=b"}
    page = Request("http://site.test/", headers=headers, meta={"http_user": "me", "proxy": "p"})
    part = led_to(page, "http://cdn.test/image")
    assert (dict(part.headers), part.meta) == ({b"User-Agent": [b"bot"]}, {"proxy": "p"})


def test_a_proxys_login_does_not_go_to_the_proxy_of_the_setting():
    page = Request("http://site.test/", headers={"Proxy-Authorization": "key"}, meta={"proxy": "p"})
    assert not Routes(Settings(), {"proxy": "other"}).request(page.url, page).headers


@pytest.mark.parametrize(
    ("key", "route"), [("impersonate_args", "proxy"), ("zyte_api_automap", "geolocation")]
)
def test_the_fetch_takes_only_the_route_of_a_clients_arguments(key, route):
    page = Request("http://site.test/", meta={key: {route: "x", "auth": ("me", "secret")}})
    fetch = Routes(Settings(), {}).request("http://cdn.test/robots.txt", page)
    assert fetch.meta[key] == {route: "x"}


@pytest.mark.parametrize(
    ("context", "proxy"),
    [
        ({}, None),
        ({"proxy": {"server": "https://own.test:2"}}, "https://own.test:2"),
        ({"proxy": {"server": "socks5://own.test:2"}}, None),
    ],
)
def test_the_fetch_takes_the_proxy_of_a_named_context_if_scrapy_can(context, proxy):
    routes = Routes(Settings({"PLAYWRIGHT_CONTEXTS": {"shop": context}}), {})
    page = Request("http://site.test/", meta={"playwright": True, "playwright_context": "shop"})
    assert routes.request("http://site.test/robots.txt", page).meta.get("proxy") == proxy


def test_the_fetch_has_the_agent_that_its_page_had_before_a_gateway():
    page = Request("http://gw.test/?url=http://site.test/", headers={"User-Agent": "client"})
    note_rewrite(page, "http://site.test/", "mybot")
    fetch = Routes(Settings(), {}).request("http://site.test/robots.txt", page)
    assert fetch.headers["User-Agent"] == b"mybot"


def test_sessions_are_not_routes_of_their_own():
    pages = (Request("http://site.test/", meta={"cookiejar": number}) for number in range(2))
    assert len(set(map(Routes(Settings(), {}).key, pages))) == 1


def test_the_fetch_has_the_login_for_its_pages_proxy():
    page = Request("http://site.test/", headers={"Proxy-Authorization": "key"}, meta={"proxy": "p"})
    assert Routes(Settings(), {}).request(page.url, page).headers["Proxy-Authorization"] == b"key"


def test_the_rendering_that_a_middleware_has_asked_for_is_taken_back():
    meta = {"playwright": True, "zyte_api_automap": {"browserHtml": True}}
    Routes(Settings(), {}).make_plain(fetch := Request("http://site.test/robots.txt", meta=meta))
    assert (fetch.meta.get("playwright"), fetch.meta["zyte_api_automap"]) == (None, {})
