import pytest
from scrapy.http import HtmlResponse

from scrapy_robots_plus._checks.page_licenses import page_licenses
from scrapy_robots_plus._checks.responses import found_tags, tags_of

URL = "https://a.example/shop/page"
RSL = 'type="application/rsl+xml"'
SCRIPT = f"<html><script {RSL}><rsl></rsl></script>"


@pytest.mark.parametrize("is_parsed", [False, True])
@pytest.mark.parametrize(
    ("body", "linked", "inline"),
    [
        (b'<html><link rel="license" href=" terms.xml ">', ["/shop/terms.xml"], 0),
        (f'<html><base href="/"><link rel="License" {RSL} href="rsl#x">'.encode(), ["/rsl"], 0),
        (b"<HTML><LINK REL=LICENSE HREF=/l.xml>", ["/l.xml"], 0),
        (SCRIPT.encode(), [], 1),
        (SCRIPT.encode("utf-16"), [], 1),
    ],
)
def test_licences_are_found_with_or_without_a_tree(body, linked, inline, is_parsed):
    response = HtmlResponse(URL, body=body)
    if is_parsed:
        tags_of(response)
    found = page_licenses(URL, response)
    assert [place.url for place in found.linked] == [f"https://a.example{x}" for x in linked]
    assert len(found.inline) == inline


def test_a_page_that_names_none_is_not_parsed():
    response = HtmlResponse(URL, body=b'<html><link rel="icon" href="/icon.xml">')
    assert page_licenses(URL, response) is None
    assert response not in found_tags
