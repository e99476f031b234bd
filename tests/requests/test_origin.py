import pytest

from scrapy_robots_plus._requests.origin import Origin, origin_of


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTP://me:secret@A.Example.:80/x", Origin("http://a.example", "a.example")),
        ("https://a.example:443?x", Origin("https://a.example", "a.example")),
        ("https://a.example:80#x", Origin("https://a.example:80", "a.example")),
        ("http://Bücher.example", Origin("http://xn--bcher-kva.example", "xn--bcher-kva.example")),
        ("http://[::1]:8000/", Origin("http://[::1]:8000", "::1")),
        ("http://me:secret@a:port/", Origin("http://a:port", "a:port")),
        ("ftp://a.example/", None),
        ("data:,http://a.example", None),
    ],
)
def test_one_spelling_an_origin(url, origin):
    assert origin_of(url) == origin
