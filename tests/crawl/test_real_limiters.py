"""Crawls behind real nginx. The figures for more servers are in `benchmarks/rates.py`."""

import pytest
from scrapy.resolver import dnscache

from ..conftest import skip_outside_ci
from ..support.crawls import Probe
from ..support.servers import DEAD_BACKEND, Server, find_program
from ..support.site import Reply, wait_until

EIGHT = {"CONCURRENT_REQUESTS_PER_DOMAIN": 8}


@pytest.fixture
def nginx(site):
    if not find_program("nginx"):
        skip_outside_ci("nginx is not installed")
    servers = []

    def start(rules, rate=20):
        servers.append(Server("nginx", site, rate=rate, rules=rules))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.mark.parametrize(
    "rules",
    [
        "limit_req zone=rate;",
        "limit_req zone=rate burst=5 nodelay; limit_req_status 444;",
        "limit_conn width 2;",
    ],
)
def test_every_page_comes_through(site, nginx, crawl, rules):
    site.default = Reply(after=0.05)
    server = nginx(rules)
    result = crawl(server.numbered(50), **EIGHT)
    assert (len(set(result.got)), result.stats["finish_reason"]) == (50, "finished")
    assert {line.status for line in server.pages} > {200}


def test_a_dead_backend_does_not_pass_for_a_limit(site, nginx, crawl):
    site.default = Reply(after=0.1)
    server = nginx(DEAD_BACKEND)
    result = crawl(server.numbered(120), **EIGHT)
    assert len(set(result.got)) == 120
    assert {line.status for line in server.pages} == {200, 502}


def test_a_limit_on_a_part_of_a_folder_loses_no_page(nginx, crawl):
    rules = "location /shop/search {{ limit_req zone=rate; proxy_pass {site}; }}"
    server = nginx(rules, rate=5)
    paths = [f"/shop/item/{n}" if n % 10 else f"/shop/search/{n}" for n in range(120)]
    result = crawl([server.url(path) for path in paths], **EIGHT)
    assert len(set(result.got)) == 120
    assert {line.status for line in server.pages} == {200, 503}


def test_a_quota_that_is_used_up_stops_only_its_part(nginx, start_crawl):
    quota = "add_header X-RateLimit-Remaining 0 always; add_header X-RateLimit-Reset 3600 always;"
    server = nginx(f"location /api {{{{ {quota} proxy_pass {{site}}; }}}}")
    start_crawl([*server.numbered(40, "/api"), *server.numbered(40)], CONCURRENT_REQUESTS=4)
    wait_until(lambda: sum("/page" in line.path for line in server.pages) == 40)
    assert sum("/api" in line.path for line in server.pages) <= 4


class OnSubdomains(Probe):
    async def start(self):
        for number in range(60):
            dnscache[f"s{number}.shops.test"] = "127.0.0.1"
        async for request in super().start():
            yield request


def test_subdomains_behind_one_limiter_lose_no_page(nginx, crawl):
    server = nginx("limit_req zone=rate burst=10 nodelay;")
    urls = [server.url(f"/page/{n}", f"s{n % 6}.shops.test") for n in range(120)]
    result = crawl(urls, OnSubdomains, **EIGHT)
    assert len(set(result.got)) == 120
    assert {line.status for line in server.pages} == {200, 503}


def test_one_page_on_each_of_many_subdomains_comes_through(nginx, crawl):
    server = nginx("limit_req zone=rate burst=10 nodelay;")
    result = crawl([server.url(f"/page/{n}", f"s{n}.shops.test") for n in range(60)], OnSubdomains)
    assert len(set(result.got)) == 60
