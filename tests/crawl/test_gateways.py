"""Requests that a middleware or a spider sends through a scraping API."""

import json
import time
from urllib.parse import quote, urlencode, urlsplit

import pytest
import scrapy
from scrapy import Request

from ..support.crawls import Component
from ..support.services import gateway, serving
from ..support.site import Reply, redirect

KEY = "s3cr3tkey"


class Rewrite(Component):
    """Each site's requests go to the gateway in a way of their own."""

    def process_request(self, request):
        api, ways = self.crawler.settings["API"], self.crawler.settings["WAYS"]
        way = ways.get(urlsplit(request.url).hostname)
        in_query = f"{api}/?{urlencode({'api_key': KEY, 'url': request.url, 'render': 0})}"
        if way == "query":
            return request.replace(url=in_query)
        if way == "path":  # and with none of the old request's meta
            url = f"{api}/get/{quote(request.url, safe='')}?api_key={KEY}"
            return Request(url, request.callback, errback=request.errback)
        if way == "body":
            body = json.dumps({"api_key": KEY, "url": request.url}).replace("/", r"\/")
            request.meta["dont_obey_robotstxt"] = True
            return request.replace(url=api, method="POST", body=body)
        if way == "in place":
            request._set_url(in_query)
        return None


@pytest.fixture
def api(new_site):
    return serving(new_site(), gateway)


def rewriting(api, ways):
    ways = {site.host: way for way, site in ways.items()}
    return {"DOWNLOADER_MIDDLEWARES": {Rewrite: 725}, "API": api.url(""), "WAYS": ways}


def test_rules_and_clocks_belong_to_the_target(api, new_site, crawl, reactor, tmp_path):
    ways = {way: new_site().delay(0.3) for way in ("query", "path", "body", "in place")}
    named = new_site().delay(0.3)
    paths = ["/a", "/private", "/b?q=a%20b&r=%2F", "/c"]
    targets = [url for site in ways.values() for url in site.urls(*paths)]
    targets += [
        {"url": api.url(f"/?api_key={KEY}&url={quote(url)}"), "meta": {"robots_plus_url": url}}
        for url in named.urls(*paths)
    ]
    kept = {
        "ROBOTS_PLUS_REPORT": tmp_path / "report",
        "ROBOTS_PLUS_STORE": f"sqlite:///{tmp_path}/db",
    }
    result = crawl(targets, **rewriting(api, ways), **kept, **reactor)
    for site in (*ways.values(), named):
        assert sorted(site.pages) == ["/a", "/b?q=a%20b&r=%2F", "/c"]
        assert min(site.gaps) >= 0.3
        assert site.fetches == 1
    assert {hit.headers["Via"] for site in ways.values() for hit in site.hits} == {"gateway"}
    assert api.fetches == 0
    assert len(result.got) == 15
    assert [failure.kind for failure in result.failures] == ["RobotsForbidden"] * 5
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    ours = [text for _, name, text in result.log if name == "scrapy_robots_plus"]
    assert named.url("/private") in str(written)
    assert KEY not in f"{written}{ours}{result.stats}{result.failures}"


def test_one_sites_trouble_is_its_own(api, new_site, crawl):
    held, quick, hanging = new_site(), new_site().delay(0.05), new_site()
    held.route("/a", Reply(status=429, headers={"Retry-After": 2}), Reply())
    rendered = "<html><body><pre style=''>User-agent: *\nDisallow: /*&amp;no</pre></body></html>"
    hanging.route("/robots.txt", Reply(after=30), Reply(rendered))
    ways = {"query": held, "body": quick, "path": hanging}
    targets = [held.url("/a"), *quick.numbered(4), hanging.url("/?a&no")]
    result = crawl(targets, DOWNLOAD_TIMEOUT=1.5, **rewriting(api, ways))
    assert held.gaps[0] >= 2
    assert quick.hits[-1].at < held.hits[-1].at
    assert (len(quick.pages), hanging.pages) == (4, [])
    assert any(f"Holding {held.host} " in line for line in result.logged("INFO"))
    assert KEY not in str([text for _, name, text in result.log if name == "scrapy_robots_plus"])


class Mirror(Component):
    def process_request(self, request):
        url = request.meta.pop("mirror", None)
        if url and request.meta.get("in_place"):
            request._set_url(url)
        elif url:
            return request.replace(url=url)
        return None


def test_a_way_to_another_site_is_checked_as_that_site(api, site, new_site, crawl):
    other = new_site().delay(0.2)
    site.delay(0.05).route("/login", redirect(other.url(f"/private?next={site.url('/login')}")))
    site.route("/away", redirect(other.url("/private/away")))
    targets = [
        {"url": site.url(path), "meta": {"mirror": other.url(path), "in_place": in_place}}
        for in_place in (False, True)
        for path in (f"/a{in_place:d}", f"/b{in_place:d}")
    ]
    targets += [
        {"url": site.url("/m"), "meta": {"mirror": other.url("/private/m"), "in_place": True}},
        {"url": site.url("/n"), "meta": {"mirror": other.url("/private/n")}},
        site.url("/login"),
        {
            "url": api.url(f"/?url={site.url('/away')}"),
            "meta": {"robots_plus_url": site.url("/away")},
        },
        {"url": api.url("/bad"), "meta": {"robots_plus_url": "/no-host"}},
    ]
    result = crawl(targets, DOWNLOADER_MIDDLEWARES={Mirror: 725})
    assert sorted(other.pages) == ["/a0", "/a1", "/b0", "/b1"]
    assert min(other.gaps) >= 0.2
    assert result.failed == {
        **dict.fromkeys(
            ["/private", "/private/m", "/private/n", "/private/away"], "RobotsForbidden"
        ),
        "/bad": "ValueError",
    }


def test_a_relative_redirect_stays_on_the_site(api, site, crawl):
    site.delay(0).route("/old", redirect("/new")).route("/away", redirect("private"))
    result = crawl(site.urls("/old", "/away"), **rewriting(api, {"query": site}))
    assert (sorted(site.pages), api.fetches) == (["/away", "/new", "/old"], 0)
    assert {hit.headers["Via"] for hit in site.hits} == {"gateway"}
    assert (len(result.got), result.failed) == (1, {"/private": "RobotsForbidden"})


@pytest.mark.parametrize("status", [402, 409, 422, 423, 400, 403])
def test_a_gateways_own_refusal_is_not_the_sites_answer(api, site, crawl, status):
    refusals = [Reply('{"detail": "busy"}', status)] * 2
    api.default = lambda hit: refusals.pop() if refusals else gateway(hit)
    crawl(site.delay(0).urls("/private", "/open"), **rewriting(api, {"query": site}))
    assert site.paths == ["/robots.txt", "/open"]


@pytest.mark.parametrize(
    ("status", "is_doubted", "pages"), [(404, False, ["/a"]), (403, True, ["/a"]), (409, True, [])]
)
def test_what_is_believed_through_a_gateway(api, site, crawl, status, is_doubted, pages):
    site.robots("", status=status)
    crawl(site.urls("/a"), ROBOTS_PLUS_PATIENCE=1.2, **rewriting(api, {"query": site}))
    assert site.pages == pages
    assert (site.fetches > 1) == is_doubted


@pytest.mark.parametrize("status", [429, 503])
def test_a_tunnel_that_is_refused_is_waited_for(new_site, crawl, reactor, status):
    """A 429 is the proxy's own. A 503 says that it cannot reach the site."""
    if scrapy.version_info[:2] == (2, 15) and "TWISTED_REACTOR_ENABLED" in reactor:
        pytest.skip("Scrapy 2.15 has no proxies without a reactor")
    site, tunnels = new_site(listens=False).listen_with_tls(), new_site()
    site.default = Reply(headers={"Connection": "close"})  # so that each page needs a tunnel

    def answer(address):
        is_out = len(site.pages) == 3 and time.monotonic() < site.hits[-1].at + 4
        return status if is_out else 200

    tunnels.default = answer
    targets = [{"url": url, "meta": {"proxy": tunnels.url("")}} for url in site.numbered(6)]
    result = crawl(targets, CONCURRENT_REQUESTS=1, **reactor)
    assert (len(result.got), result.failed) == (6, {})
    [warning] = result.logged("WARNING")
    assert warning.startswith(f"via {tunnels.host}:" if status == 429 else f"{site.host} seems")
