import pytest
from scrapy.robotstxt import ProtegoRobotParser

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._rules.rules import Rules

CASES = [
    ("Disallow: /wiki/Special:", "/wiki/Special%3ASearch", False),
    ("Disallow: /wiki/Special%3a", "/wiki/Special:Search", False),
    ("Disallow: /@*,", "/%40me/a%2cb", False),
    ("Disallow: /a:b%3Ac$", "/a%3Ab:c", False),
    ("Disallow: /*?next=/cart", "/go?next=%2Fcart", False),
    ("Disallow: /*next=/cart", "/go?a=1&next=%2Fcart", False),
    ("Disallow: /*next=%2Fcart", "/go?next=/cart", False),
    ("Disallow: /a&b=c+d", "/a%26b%3Dc%2Bd", False),
    ("Disallow: /*.pdf$", "/f.pdf;", False),
    ("Disallow: /*.pdf?", "/f.pdf;?a", False),
    ("Disallow: /100%25", "/100%", False),
    ("Disallow: /a:", "/open/%2e%2E/a%3A", False),
    ("Disallow: /*filter[", "/list?filter%5Ba%5D=1", False),
    ("Disallow: /a%3A\nAllow: /a:", "/a:", False),
    ("Disallow: /a::b\nAllow: /a%3A", "/a%3A%3Ab", False),
    ("Disallow: /sp?q=a%20b", "/sp?q=a+b", False),
    ("Disallow: /sp?q=a+b", "/sp?q=a%20b", False),
    ("Disallow: /*q=a b+c$", "/sp?x=1+2&q=a+b%20c", False),
    # The table in RFC 9309 §2.2.2.
    ("Disallow: /foo/bar?baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar", False),
    ("Disallow: /foo/bar?baz=https%3A%2F%2Ffoo.bar", "/foo/bar?baz=https://foo.bar", False),
    ("Disallow: /a/b", "/a%2Fb", True),
    ("Disallow: /sp?q=a%20b", "/sp?q=a%2Bb", True),
    ("Disallow: /sp?q=a%2Bb", "/sp?q=a+b", True),
    ("Disallow: /*a%20b", "/a+b?c+d", True),
    ("Disallow: /*a+b", "/a%20b?c+d", True),
    ("Disallow: /\nAllow: /sp?q=a+b", "/sp?q=a+b", True),
    ("Disallow: /*a%2Fb", "/a/b", True),
    ("Disallow: /*a/b", "/a%2Fb", True),
    ("Disallow: /*?", "/a%3Fb", True),
    ("Disallow: /*&b", "/?a=%26b", True),
    ("Disallow: /*%26b", "/?a=1&b", True),
    ("Disallow: /*a=", "/?a%3D", True),
    ("Disallow: /*a+", "/?a%2B", True),
    ("Disallow: /\nAllow: /wiki/Special:", "/wiki/Special:A%3A", True),
    ("Disallow: /\nAllow: /go?to=%2Fhome", "/go?to=%2Fhome", True),
    ("Disallow: /a%3A%3A\nAllow: /a%3A%3Ab", "/a%3A%3Ab", True),
    ("Disallow: /private", "/open?from=/../private", True),
]


def file_with(lines):
    return File("", "", 200, 0, f"User-agent: *\n{lines}".encode())


@pytest.mark.parametrize(("lines", "path", "allowed"), CASES)
def test_a_url_is_checked_as_its_server_reads_it(lines, path, allowed):
    decision = Rules(file_with(lines)).decide("http://site.test" + path, "bot")
    assert decision.allowed is allowed
    assert allowed or decision.line == 2


def test_another_backend_is_asked_about_the_other_spelling():
    file = file_with("Disallow: /*?next=/cart")
    rules = Rules(file, ProtegoRobotParser(file.body, None))
    assert not rules.decide("http://site.test/go?next=%2Fcart", "bot").allowed
    assert Rules(file, ProtegoRobotParser(b"", None)).decide("/go?next=%2Fcart", "bot").allowed
