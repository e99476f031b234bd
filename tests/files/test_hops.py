"""Which answer counts when the middlewares have changed the server's."""

import pytest
from scrapy.http import Response

from scrapy_robots_plus._files.hops import Hop, needs_middlewares

URL = "http://a.test/robots.txt"
RULES, OTHER = b"User-agent: *\nDisallow: /private\n", b"User-agent: *\nAllow: /\n"
PAGE = b"<!DOCTYPE html><html><body>Checking your browser</body></html>"
PACKED = {"Content-Encoding": "br"}
GATEWAY = {"via_gateway": True}
LICENCE = {"via_gateway": True, "is_robots_txt": False}


def hop(**options):
    flags = dict.fromkeys(["is_conditional", "is_retry", "doubts_proxy", "doubts_gateway"], False)
    usual = {"is_first": True, "at_home": True, "is_robots_txt": True, "timeout": 30}
    return Hop(URL, **{**flags, **usual, **options})


def response(status, body=b"", headers=None):
    return Response(URL, status, headers, body)


@pytest.mark.parametrize(
    ("raw", "final", "options"),
    [
        pytest.param((503,), (200, OTHER), {}, id="an outage is hidden"),
        pytest.param((404,), (200, RULES), {}, id="a file is made up"),
        pytest.param((403,), (503, RULES), {}, id="a denial becomes an error"),
        pytest.param((403,), (200, PAGE), {}, id="a denial becomes a page"),
        pytest.param((304,), (404,), {"is_conditional": True}, id="our 304 is hidden"),
        pytest.param((200, bytes(50), PACKED), (200,), {}, id="a packed file is emptied"),
        pytest.param((200, RULES), (200, OTHER), GATEWAY, id="a gateway's file is replaced"),
        pytest.param((200, b"<rsl/>"), (200,), LICENCE, id="a gateway's licence is emptied"),
    ],
)
def test_the_servers_answer_stands(raw, final, options):
    assert not needs_middlewares(response(*raw), response(*final), hop(**options))


@pytest.mark.parametrize(
    ("raw", "final", "options"),
    [
        pytest.param((200, bytes(50), PACKED), (200, RULES), {}, id="unpacked"),
        pytest.param((200, b"\x06", PACKED), (200,), {}, id="unpacked and empty"),
        pytest.param((200, PAGE), (200, RULES), {}, id="found behind a challenge"),
        pytest.param((200,), (200, RULES), GATEWAY, id="found by a gateway's middleware"),
        pytest.param((200, b"{}"), (200, b"<rsl/>"), LICENCE, id="a licence is unwrapped"),
        pytest.param((200, b"{}"), (404,), LICENCE, id="the lack of a licence is unwrapped"),
    ],
)
def test_the_middlewares_answer_stands(raw, final, options):
    assert needs_middlewares(response(*raw), response(*final), hop(**options))
