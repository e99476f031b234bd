"""Which requests Zyte API is told not to follow redirects for, so that each hop is checked."""

from copy import deepcopy

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings
from twisted.internet.defer import Deferred

from scrapy_robots_plus._files.zyte import Zyte

PLAIN = {"httpResponseBody": True}
ONE_HOP = {"followRedirect": False, "httpResponseHeaders": True}


def send(request, status=200, **settings):
    """The meta that the download handler sees."""
    seen = []

    async def download(request):
        seen.append(deepcopy(request.meta))
        return Response(request.url, status)

    Deferred.fromCoroutine(Zyte(Settings(settings)).hop_by_hop(download, request)(request))
    return seen[0]


@pytest.mark.parametrize(
    ("key", "given", "settings", "added"),
    [
        ("zyte_api_automap", {}, {}, {"followRedirect": False}),
        ("zyte_api_automap", {"httpResponseHeaders": False}, {}, ONE_HOP),
        ("zyte_api", {}, {"ZYTE_API_DEFAULT_PARAMS": PLAIN}, ONE_HOP),
    ],
)
def test_a_plain_request_goes_one_hop_and_keeps_its_meta(key, given, settings, added):
    request = Request("http://a.test/", meta={key: given})
    assert send(request, **settings) == {key: {**given, **added}}
    assert request.meta == {key: given}


@pytest.mark.parametrize(
    ("meta", "headers"),
    [
        ({}, {}),
        ({"zyte_api": {**PLAIN, "httpRequestMethod": "POST"}}, {}),
        ({"zyte_api": {}, "zyte_api_default_params": False}, {}),
        ({"zyte_api_automap": True}, {"Zyte-Browser-Html": "true"}),
    ],
    ids=["not for Zyte", "a POST", "no defaults", "a browser"],
)
def test_any_other_request_goes_as_it_is(meta, headers):
    request = Request("http://a.test/", meta=meta, headers=headers)
    assert send(request, ZYTE_API_DEFAULT_PARAMS=PLAIN) == meta


def test_a_media_pipeline_follows_the_redirect_and_still_gets_every_other_status():
    meta = {"zyte_api_automap": True, "handle_httpstatus_all": True}
    send(request := Request("http://a.test/", meta=meta), status=302)
    assert [status in request.meta["handle_httpstatus_list"] for status in (302, 404)] == [0, 1]


def test_the_users_own_choice_of_following_stands():
    meta = {"zyte_api_automap": {"followRedirect": False, "httpResponseHeaders": False}}
    assert send(Request("http://a.test/", meta=meta)) == meta
