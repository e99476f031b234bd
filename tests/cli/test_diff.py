import json
from itertools import product

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from scrapy_robots_plus._cli.diff.changes import compare
from scrapy_robots_plus._cli.diff.flips import Budget, flips
from scrapy_robots_plus._cli.sources import local_file
from scrapy_robots_plus._rules.rules import Rules

from .conftest import RULES

ALL = "User-agent: *\n"


@pytest.fixture
def diff(robots, folder):
    def run(old, new, *words):
        (folder / "old.txt").write_text(old, "utf-8")
        return robots("diff", "old.txt", "-", *words, stdin=new)

    return run


def read(text):
    return Rules(local_file(text.encode()))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            ALL + "Disallow: /é\nDisallow: /b",
            "# hi\r\nuser-agent:*\r\nDisallow:/b*\nDisallow: /%C3%A9",
        ),
        (ALL + "Disallow: /a", ALL + "Disallow: /a\nDisallow: /a/*.pdf\nAllow: /"),
        (ALL + "Disallow: /a", ALL + "Disallow: /a\nUser-agent: GPTBot\nDisallow: /a"),
        ("User-agent: a\nUser-agent: b\nDisallow: /", "User-agent: B, A\nDisallow: *"),
        (ALL + "Crawl-delay: 10", ALL + "Request-rate: 6/1m"),
        (ALL + "Content-Signal: ai-train=no", ALL + "Content-Usage: train-ai=n"),
        ("", ALL + "Disallow:"),
    ],
)
def test_other_wording_is_no_change(diff, old, new):
    assert diff(old, new) == (0, b"No change for any crawler.\n", "")


@pytest.mark.parametrize(
    ("old", "new", "crawler", "change"),
    [
        ("", ALL + "Disallow: /*.pdf$", "*", ("path", "/x.pdf", "allowed", "forbidden")),
        (
            ALL + "Disallow: /a",
            ALL + "Disallow: /a\nUser-agent: My Own Bot\nDisallow:",
            "My Own Bot",
            ("path", "/a", "forbidden", "allowed"),
        ),
        (
            ALL + "Disallow: /docs/",
            ALL + "Disallow: /docs/\nAllow: /*.html$",
            "*",
            ("path", "/docs/x.html", "forbidden", "allowed"),
        ),
        (
            "",
            "User-agent: Googlebot\nDisallow: /",
            "Applebot",
            ("path", "/", "allowed", "forbidden"),
        ),
        ("", ALL + "Disallow: https://a.example/b", "*", ("path", "/b", "allowed", "forbidden")),
        (ALL + "Crawl-delay: 1", "Crawl-delay: 2\n" + ALL, "*", ("delay", None, "1 s", "2 s")),
        ("", "Content-Signal: search=yes", "*", ("search", "/", None, "yes")),
        ("", ALL + "Visit-time: 0400-0845", "*", ("hours", None, None, "04:00-08:45 UTC")),
        ("", ALL + "Content-Signal: /a ai-train=no", "GPTBot", ("ai-train", "/a", None, "no")),
        (
            "Sitemap: https://a.example/",
            "",
            None,
            ("sitemap", "https://a.example/", "listed", None),
        ),
    ],
)
def test_a_change_is_told_in_verdicts(diff, old, new, crawler, change):
    done = diff(old, new, "--json")
    [found] = json.loads(done.out)
    assert (done.status, (found["kind"], found["path"], found["old"], found["new"])) == (1, change)
    assert crawler in (found["crawlers"] or [None])


def test_a_site_against_a_file(site, live):
    done = live("diff", site.robots(RULES.replace("GPTBot", "CCBot")).url(), "robots.txt")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert (done.status, site.paths) == (1, ["/robots.txt"])
    assert lines[:3] == ["GPTBot", "What Was Now Rule", "/ allowed forbidden Disallow: /"]
    assert lines[4:] == ["CCBot", lines[1], "/ forbidden allowed Disallow: /", "delay none 10 s -"]


def test_a_comparison_that_is_cut_short_says_so():
    old = read(ALL + "".join(f"Disallow: /*{n}a\nAllow: /*{n}b\n" for n in range(30)))
    assert not compare(old, read(""), steps=1500).is_whole
    assert compare(old, read(""), steps=10**6).is_whole


patterns = st.builds("/{}{}".format, st.text("ab*", max_size=4), st.sampled_from(["", "$"]))
rules = st.lists(
    st.builds("{}: {}\n".format, st.sampled_from(["Allow", "Disallow"]), patterns), max_size=3
)
PATHS = ["/" + "".join(letters) for size in range(6) for letters in product("abc", repeat=size)]


@given(rules, rules, rules)
@example(["Disallow: /a*\n", "Disallow: /a*a$\n"], ["Allow: /*a$\n"], [])
def test_no_flip_is_missed(common, before, after):
    old, new = (read(ALL + "".join(common + own)) for own in (before, after))
    if not any(flips(old, new, "bot", Budget(10**6))):
        assert all(old.parser.allowed(p, "bot") == new.parser.allowed(p, "bot") for p in PATHS)


@pytest.mark.parametrize(
    ("urls", "status", "changed", "told"),
    [
        ("/a\nhttps://a.example/new/1\n/b.pdf", 1, ["https://a.example/new/1", "/b.pdf"], "2 ch"),
        ("/a", 0, [], "The files differ in other ways"),
        ("/a\nnothing", 2, [], "line 2"),
    ],
)
def test_which_urls_of_a_list_change(robots, folder, urls, status, changed, told):
    old = (folder / "robots.txt").read_text("utf-8")
    (folder / "new.txt").write_text(old.replace("/*.pdf$", "/new"), "utf-8")
    done = robots("diff", "robots.txt", "new.txt", "--from", "-", "--json", stdin=urls)
    changes = json.loads(done.out)
    assert (done.status, [change["path"] for change in changes]) == (status, changed)
    assert not any("GPTBot" in change["crawlers"] for change in changes)
    assert told in done.err


def test_every_changed_url_of_a_list_is_shown(robots, folder):
    (folder / "new.txt").write_text("User-agent: *\nDisallow: /")
    urls = [f"/page/{number}" for number in range(9)]
    done = robots("diff", "robots.txt", "new.txt", "--from", "-", stdin="\n".join(urls))
    assert [line.split()[0] for line in done.out.splitlines()[2:]] == urls
