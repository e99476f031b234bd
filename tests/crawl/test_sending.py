"""The last step before the network, for a host with a delay."""

from ..support.site import Reply, redirect
from .test_pacing import DELAY, assert_paced


class SkipsTheCache:
    def process_request(self, request):
        if "/page" in request.url:
            request.meta["dont_cache"] = True


def test_a_cached_page_that_goes_out_after_all_waits_for_its_turn(site, crawl, cache):
    crawl(site.delay(DELAY).numbered(3), **cache, ROBOTS_PLUS_PACING=False)
    site.hits.clear()
    crawl(site.numbered(3), **cache, DOWNLOADER_MIDDLEWARES={SkipsTheCache: 560})
    assert_paced(site, 3)


def test_a_paced_request_keeps_no_connection_that_the_server_could_close(site, crawl):
    site.delay(DELAY).route("/moved", redirect("/page"))
    crawl(site.urls("/moved"))
    assert [hit.headers["Connection"] for hit in site.page_hits] == ["close", "close"]


def test_a_connection_is_not_used_again_after_we_have_said_close(site, crawl, reactor):
    """A server may close it without saying so, and the next page would meet that as a refusal."""
    site.delay(DELAY).default = Reply(headers={"Connection": "keep-alive"})
    crawl(site.numbered(3), **reactor)
    assert [hit.headers.get_all("Connection") for hit in site.page_hits] == [["close"]] * 3
    assert len({hit.connection for hit in site.page_hits}) == 3


def test_a_connection_is_kept_for_a_request_that_asks_for_that(site, crawl, reactor):
    headers = {"Connection": "keep-alive"}
    crawl([{"url": url, "headers": headers} for url in site.delay(DELAY).numbered(3)], **reactor)
    assert len({hit.connection for hit in site.page_hits}) == 1
