"""The way that robots.txt is fetched, and which answers count as the site's file."""

import pytest
import scrapy

from ..support.crawls import chain
from ..support.services import proxy
from ..support.site import Reply, free_port

PRIVATE = "User-agent: *\nDisallow: /private\n"
PAGE = Reply("<!DOCTYPE html><html><body>Checking your browser</body></html>")


def test_a_proxy_that_fails_is_not_the_site(site, new_site, crawl, reactor):
    if scrapy.version_info[:2] == (2, 15) and "TWISTED_REACTOR_ENABLED" in reactor:
        pytest.skip("Scrapy 2.15 has no proxies without a reactor")
    good, locked, squid, alone = new_site(), new_site(), new_site(), new_site()
    good.default, locked.default = proxy, Reply(status=407)
    squid.default = Reply(status=403, headers={"X-Squid-Error": "ERR_ACCESS_DENIED 0"})
    dead = f"127.0.0.1:{free_port()}"
    site.robots(PRIVATE)
    routes = [
        (site.url("/dead"), f"http://me:hunter2@{dead}"),
        (site.url("/private/locked"), locked.url("")),
        (site.url("/private/squid"), squid.url("")),
        (site.url("/private"), good.url("")),
        (site.url("/open"), good.url("")),
        (alone.url("/alone"), locked.url("")),
    ]
    targets = [
        {"url": url, "meta": {"proxy": route}, "priority": -number}
        for number, (url, route) in enumerate(routes)
    ]
    result = crawl(targets, ROBOTS_PLUS_PATIENCE=0.3, RETRY_ENABLED=False, **reactor)
    assert site.paths == ["/robots.txt", "/open"]
    assert all(path.endswith("/robots.txt") for path in [*locked.paths, *squid.paths])
    assert result.failed["/private/locked"] == result.failed["/private"] == "RobotsForbidden"
    [unreachable] = [failure for failure in result.failures if failure.path == "/alone"]
    assert f"HTTP 407 through the proxy {locked.url('')}" in unreachable.text
    assert any(f"through the proxy http://{dead}" in line for line in result.logged("WARNING"))
    assert "hunter2" not in str(result.log)


def test_a_denial_through_a_proxy_counts_only_if_no_other_route_gets_the_file(
    site, new_site, crawl
):
    good, blocking, denying = new_site(), new_site(), new_site().robots("", status=403)
    good.default, blocking.default = proxy, Reply(status=403)
    site.route("/robots.txt", Reply(status=503), Reply(PRIVATE))
    routes = [(site.url("/a"), blocking), (site.url("/private"), good), (denying.url("/b"), good)]
    targets = [
        {"url": url, "meta": {"proxy": route.url("")}, "priority": -number}
        for number, (url, route) in enumerate(routes)
    ]
    result = crawl(targets)
    assert (site.paths, denying.pages) == (["/robots.txt"] * 2, ["/b"])
    assert any(f"403 through the proxy {blocking.url('')}" in w for w in result.logged("WARNING"))


def test_a_proxys_own_404_is_neither_believed_nor_cached(site, new_site, crawl, cache):
    squid, url = new_site(), site.robots(PRIVATE).url("/private")
    squid.default = Reply(status=404, headers={"X-Squid-Error": "ERR_DNS_FAIL 0"})
    first = crawl([{"url": url, "meta": {"proxy": squid.url("")}}], ROBOTS_PLUS_PATIENCE=0, **cache)
    assert first.failed == {"/private": "RobotsUnreachable"}
    crawl([url], **cache)
    assert site.paths == ["/robots.txt"]


def test_the_fetch_takes_the_meta_of_its_setting(site, new_site, crawl):
    own = new_site()
    own.default = proxy
    crawl(
        site.robots(PRIVATE).urls("/private", "/open"),
        ROBOTS_PLUS_FETCH_META={"proxy": own.url("")},
    )
    assert own.paths == [site.url("/robots.txt")]
    assert site.pages == ["/open"]


def test_some_statuses_mean_try_again(new_site, crawl):
    sites = [
        new_site().route("/robots.txt", Reply(b"", status), Reply(PRIVATE))
        for status in (202, 408, 425)
    ]
    crawl([url for site in sites for url in site.urls("/private", "/open")])
    assert [site.paths for site in sites] == [["/robots.txt", "/robots.txt", "/open"]] * 3


def test_a_denial_or_a_web_page_never_replaces_a_good_copy(new_site, crawl):
    answers = Reply(status=401), Reply(status=403), PAGE
    sites = [new_site().route("/robots.txt", Reply(PRIVATE), answer) for answer in answers]
    for site in sites:
        site.default = Reply(after=0.4)
    result = crawl(
        [chain(*site.urls("/a", "/b", "/c", "/private")) for site in sites], ROBOTS_PLUS_TTL=0.2
    )
    assert [site.pages for site in sites] == [["/a", "/b", "/c"]] * 3
    assert all(site.fetches > 1 for site in sites)
    assert sum("its last good copy holds" in line for line in result.logged("WARNING")) == 3


def test_a_denial_or_a_web_page_is_not_trusted_by_the_next_run(new_site, crawl, cache, tmp_path):
    sites = [
        new_site().route("/robots.txt", no, Reply(PRIVATE)) for no in (Reply(status=403), PAGE)
    ]
    kept = {**cache, "ROBOTS_PLUS_STORE": f"sqlite:///{tmp_path}/db"}
    [warning] = crawl([site.url("/private/1") for site in sites], **kept).logged("WARNING")
    assert f"{sites[0].url('/robots.txt')} answered HTTP 403" in warning
    crawl([site.url("/private/2") for site in sites], **kept)
    assert [site.pages for site in sites] == [["/private/1"]] * 2


def test_a_denial_is_asked_about_again_soon(site, crawl):
    site.route("/robots.txt", Reply(status=403), Reply(PRIVATE))
    site.route("/private/1", Reply(after=5.1)).route("/a", Reply(after=1))
    crawl([chain(*site.urls("/private/1", "/a", "/private/2"))])
    assert (site.pages, site.fetches) == (["/private/1", "/a"], 2)
