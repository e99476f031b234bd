import pytest
from scrapy.http import HtmlResponse

from scrapy_robots_plus._checks.responses import ResponseSignals, found_tags

URL = "http://shop.test/"


def refusal_of(tag, encoding="utf-8", **headers):
    page = HtmlResponse(URL, 200, headers, f"<html><head>{tag}</head></html>", encoding=encoding)
    return page, ResponseSignals(frozenset({"ai-train"})).refusal(URL, page, "shopbot")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "tag",
    [
        '<meta name="robots" content="NoAI">',
        "<META NAME=shopbot CONTENT=index,noml>",
        '<meta name="robots" content="n&#111;ai">',
        '<meta name="robots" content="n&#X6F;ai">',
        '<meta name="TDM&#45;Reservation" content="1">',
    ],
)
def test_a_signal_is_found_however_it_is_spelt(tag, encoding):
    assert refusal_of(tag, encoding)[1]


@pytest.mark.parametrize("said", ["", "noai"])
def test_a_page_that_cannot_hold_a_signal_is_not_parsed(said):
    tag = '<meta name="robots" content="index"><title>It&#39;s here&#8230;</title>'
    page, refusal = refusal_of(tag, **{"X-Robots-Tag": said})
    assert page not in found_tags
    assert bool(refusal) == bool(said)
