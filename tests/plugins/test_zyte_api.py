import json
import signal

import pytest

from ..support.crawls import ADDON
from ..support.services import serving, zyte_api
from ..support.site import Reply, redirect, wait_until
from .support import needs

pytestmark = needs("scrapy_zyte_api")
PRIVATE = "User-agent: *\nDisallow: /private\n"


@pytest.fixture
def api(new_site):
    return serving(new_site(), zyte_api)


def through(api, **settings):
    addons = {**ADDON["ADDONS"], "scrapy_zyte_api.Addon": 500}
    return {"ADDONS": addons, "ZYTE_API_KEY": "k" * 32, "ZYTE_API_URL": api.url("/"), **settings}


def fetches(api):
    asked = (json.loads(hit.body) for hit in api.hits)
    return {params.pop("url"): params for params in asked if params["url"].endswith(".txt")}


def test_in_transparent_mode(api, new_site, crawl):
    site, closed, direct = new_site().delay(0.2), new_site(), new_site()
    closed.robots("User-agent: *\nDisallow: /")
    site.route("/zone", redirect("/private")).route("/out", redirect(closed.url("/page")))
    site.route("/moved", redirect("/open"))
    targets = site.urls("/private/1", "/zone", "/out", "/moved")
    targets.append({"url": direct.url("/direct"), "meta": {"zyte_api_automap": False}})
    params = {"browserHtml": True, "geolocation": "IE"}
    result = crawl(targets, **through(api, ZYTE_API_AUTOMAP_PARAMS=params))
    assert sorted(result.got) == ["/direct", "/open"]
    assert result.failed == dict.fromkeys(["/private/1", "/zone", "/out"], "RobotsForbidden")
    assert result.stats["robots_plus/withheld"] == 2
    assert "/private/1" not in site.pages
    plain = {"geolocation": "IE", "httpResponseBody": True, "httpResponseHeaders": True}
    assert fetches(api) == {site.url("/robots.txt"): plain, closed.url("/robots.txt"): plain}
    assert direct.fetches == 1
    assert not [text for level, name, text in result.log if level == "WARNING" and "zyte" in name]


def test_a_stop_before_the_final_url_is_checked_loses_nothing(api, new_site, start_crawl, tmp_path):
    site, slow = new_site(), new_site().route("/robots.txt", Reply(after=60), Reply(PRIVATE))
    site.route("/out", redirect(slow.url("/page")))
    settings = through(api, JOBDIR=str(tmp_path), ZYTE_API_AUTOMAP_PARAMS={"browserHtml": True})
    first = start_crawl([site.url("/out")], **settings)
    wait_until(lambda: slow.fetches)
    first.signal(signal.SIGINT)
    assert first.result().got == []
    assert start_crawl([], **settings).result().got == ["/page"]


def test_for_single_requests(api, new_site, crawl):
    ways = {new_site().robots(PRIVATE): key for key in ("zyte_api", "zyte_api_automap")}
    targets = [
        {"url": url, "meta": {key: {"browserHtml": True, "geolocation": "DE"}}}
        for site, key in ways.items()
        for url in site.urls("/private", "/open")
    ]
    result = crawl(targets, **through(api, ZYTE_API_TRANSPARENT_MODE=False))
    for site in ways:
        assert site.paths == ["/robots.txt", "/open"]
        assert {hit.headers["Via"] for hit in site.hits} == {"zyte"}
    plain = {"geolocation": "DE", "httpResponseBody": True, "httpResponseHeaders": True}
    assert list(fetches(api).values()) == [plain] * 2
    assert not [text for level, name, text in result.log if level == "WARNING" and "zyte" in name]


@pytest.mark.parametrize(
    ("meta", "settings", "is_checked_first"),
    [
        ({}, {}, True),
        ({"handle_httpstatus_all": True}, {}, True),
        ({"zyte_api_automap": {"geolocation": "IE"}}, {}, True),
        ({"zyte_api": {"httpResponseBody": True}}, {}, True),
        ({"zyte_api": {"httpResponseBody": True, "followRedirect": True}}, {}, False),
        ({}, {"ZYTE_API_AUTOMAP_PARAMS": {"followRedirect": True}}, False),
    ],
)
def test_each_hop_of_a_plain_request_is_checked_before_it_leaves(
    api, site, crawl, meta, settings, is_checked_first
):
    site.robots(PRIVATE).route("/in", redirect("/private")).route("/moved", redirect("/open"))
    targets = [{"url": url, "meta": meta} for url in site.urls("/in", "/moved")]
    result = crawl(targets, **through(api, **settings))
    assert ("/private" not in site.pages) == is_checked_first
    assert result.got == ["/open"]
    assert [failure.kind for failure in result.failures] == ["RobotsForbidden"]
    assert {hit.headers["Via"] for hit in site.hits} == {"zyte"}
