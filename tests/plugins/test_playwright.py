"""scrapy-playwright with a real Chromium. A browser is costly, so each crawl tries much."""

import json
from contextlib import suppress

import pytest

from ..support.crawls import Component, Probe
from ..support.site import Reply, gaps, redirect
from .support import handlers, needs

pytestmark = needs("scrapy_playwright.handler")
CLOSED = "User-agent: *\nDisallow: /"
LINKS = "<a id=open href=/clicked>open</a> <a id=private href=/private/click>private</a>"


@pytest.fixture
def browser(chromium):
    handler = handlers("scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler")
    return {"PLAYWRIGHT_LAUNCH_OPTIONS": chromium, **handler}


def page(url, *methods, **meta):
    from scrapy_playwright.page import PageMethod

    methods = [PageMethod(*method) for method in methods]
    return {"url": url, "meta": {"playwright": True, "playwright_page_methods": methods, **meta}}


def pages(site):
    return sorted(path for path in site.pages if path != "/favicon.ico")


async def mark(page, request):
    await page.add_init_script("window.marked = 'yes'")


async def hurry(page, request):
    page.set_default_timeout(4000)


def is_advert(request):
    return "advert" in request.url


class Clicks(Probe):
    async def parse(self, response):
        list(super().parse(response))
        self.notes.append(response.meta.get("playwright_page_init_callback") is mark)
        if page := response.meta.get("playwright_page"):
            from playwright.async_api import Error

            await page.click("#open")
            await page.wait_for_url("**/clicked")
            with suppress(Error):
                await page.goto(response.urljoin("/private/callback"))
            await page.close()


def test_navigations_are_checked_and_paced(site, new_site, crawl, browser):
    closed = new_site().robots(CLOSED)
    site.delay(0.4).route("/302", redirect("/hop")).route("/hop", redirect(closed.url("/page")))
    site.route("/script", Reply("<script>location = '/private/script'</script>"))
    site.route("/moved", redirect("/framed")).route(
        "/framed", Reply("<iframe src=/frame></iframe>")
    )
    for path in ("/click", "/kept"):
        site.route(path, Reply(LINKS))
    targets = [
        *(page(url) for url in site.urls("/302", "/script", "/moved")),
        page(site.url("/click"), ("click", "#private"), ("wait_for_selector", "#never")),
        page(site.url("/kept"), playwright_include_page=True),
    ]
    # With one page at a time, the holder of a turn may be waiting for another's page.
    result = crawl(targets, Clicks, PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1, **browser)
    assert closed.paths == ["/robots.txt"]
    sent = ["/302", "/click", "/clicked", "/frame", "/framed", "/hop", "/kept", "/moved", "/script"]
    assert pages(site) == sent
    assert min(gaps([hit for hit in site.hits if hit.path in sent])) >= 0.4
    assert sorted(result.got) == ["/framed", "/kept"]
    assert result.failed == dict.fromkeys(["/302", "/script", "/click"], "RobotsForbidden")
    assert result.stats["robotstxt/forbidden"] == 4
    assert [
        text for level, name, text in result.log if level == "WARNING" and "playw" in name
    ] == []


def test_a_connection_that_fails_is_tried_again(site, crawl, browser):
    def hang_up(hit):
        if hit.at < site.page_hits[0].at + 1:  # Chromium tries again by itself, but at once
            raise ConnectionResetError
        return Reply()

    site.default = hang_up
    result = crawl([page(site.url("/"))], **browser)
    assert (result.got, result.failed) == (["/"], {})


def test_the_parts_of_a_page_are_checked_and_not_paced(site, new_site, crawl, browser):
    cdn, slow, adverts, exempt = new_site().delay(500), new_site(), new_site(), new_site()
    slow.robots("", after=500)
    cdn.route("/frame", Reply("<img src=/private/framed><img src=/hop>"))
    cdn.route("/hop", redirect("/private/hop"))
    site.delay(0.1).route("/popup", redirect("/private/popup"))
    images = [*cdn.urls("/1", "/2", "/private"), slow.url("/1"), adverts.url("/advert")]
    html = (
        "".join(f"<img src={url}>" for url in images) + f"<iframe src={cdn.url('/frame')}></iframe>"
    )
    html += """<script>open('/popup'); fetch('/marked/' + window.marked)
        fetch('/private/xhr').catch(() => document.title = 'blocked')</script>"""
    site.route("/page", Reply(html))
    exempt.robots(CLOSED).route("/exempt", Reply("<img src=/image>"))
    targets = [
        page(
            site.url("/page"),
            ("wait_for_function", "document.title == 'blocked'"),
            playwright_page_init_callback=mark,
        ),
        page(exempt.url("/exempt"), dont_obey_robotstxt=True),
    ]
    result = crawl(targets, Clicks, PLAYWRIGHT_ABORT_REQUEST=is_advert, **browser)
    assert (sorted(result.got), sorted(result.notes)) == (["/exempt", "/page"], [False, True])
    assert pages(site) == ["/marked/yes", "/page", "/popup"]
    assert pages(cdn) == ["/1", "/2", "/frame", "/hop"]
    assert (slow.pages, adverts.paths, exempt.paths) == ([], [], ["/exempt", "/image"])
    assert result.stats["robots_plus/blocked_in_page"] == 6
    summary = result.logged("INFO")[-1]
    assert f'3 {cdn.host} (line 3, "Disallow: /private"' in summary
    assert f"1 {slow.host} (its robots.txt has not arrived)" in summary


def test_speculation_rules_and_sockets_get_nothing_past_the_check(site, crawl, browser):
    def rules(path):
        return json.dumps({kind: [{"urls": [path]}] for kind in ("prefetch", "prerender")})

    html = f"""<script type=speculationrules>{rules("/private/inline")}</script>
        <link rel=prerender href=/private/link><script>
        const closes = path => new Promise(done =>
            new WebSocket(`ws://${{location.host}}${{path}}`).onclose = done)
        Promise.all(["/socket", "/private/socket"].map(closes)).then(() => window.done = 1)
        </script>"""
    site.delay(0).route("/page", Reply(html, headers={"Speculation-Rules": '"/rules"'}))
    kind = {"Content-Type": "application/speculationrules+json"}
    site.route("/rules", Reply(rules("/private/header"), headers=kind))
    target = page(
        site.url("/page"), ("wait_for_function", "window.done"), ("wait_for_timeout", 700)
    )
    assert crawl([target], **browser).got == ["/page"]
    assert pages(site) == ["/page", "/socket"]


def test_the_record_is_of_the_page_that_was_delivered(site, new_site, crawl, browser, tmp_path):
    other = new_site().robots("User-agent: *\nAllow: /landing")
    site.route("/out", redirect(other.url("/landing")))
    report = tmp_path / "report.jsonl"
    crawl([page(site.url("/out"))], ROBOTS_PLUS_REPORT=report, **browser)
    events = list(map(json.loads, report.read_text().splitlines()))
    assert sum(event["event"] == "sent" for event in events) == len(site.hits) + len(other.hits)
    [event] = [event for event in events if event["event"] == "allowed"]
    assert (event["url"], event["requested_url"]) == (other.url("/landing"), site.url("/out"))
    assert (event["rule"], event["files"][0]["url"]) == (
        "Allow: /landing",
        other.url("/robots.txt"),
    )


@pytest.mark.parametrize("is_exempt", [False, True])
def test_the_report_has_a_line_for_all_that_a_page_loads(site, crawl, browser, tmp_path, is_exempt):
    html = """<img src=/image><img src=/private/image><iframe src=/frame></iframe><script>
        new WebSocket(`ws://${location.host}/socket`).onclose = () => window.done = 1</script>
        <link rel=icon href=data:,>"""
    site.delay(0).route("/moved", redirect("/page")).route("/page", Reply(html))
    target = page(site.url("/moved"), ("wait_for_function", "window.done"))
    target["meta"]["dont_obey_robotstxt"] = is_exempt
    report = tmp_path / "report.jsonl"
    crawl([target], ROBOTS_PLUS_REPORT=report, **browser)
    sent = [e for e in map(json.loads, report.read_text().splitlines()) if e["event"] == "sent"]
    assert sorted(event["url"] for event in sent) == sorted(site.urls(*site.paths))
    parts = sorted(event["url"] for event in sent if event["kind"] == "subresource")
    assert parts == site.urls("/image", *["/private/image"] * is_exempt, "/socket")


class NotChromium(Component):
    """Makes Chromium answer as Firefox and WebKit do."""

    def __init__(self, crawler):
        from playwright.async_api import Browser, Error

        async def refuse(self):
            raise Error("CDP session is only available in Chromium")

        Browser.new_browser_cdp_session = refuse


def test_a_hop_that_cannot_be_stopped_is_withheld(site, crawl, browser):
    site.delay(0.2).route("/302", redirect("/private/hop")).route("/click", Reply(LINKS))
    site.route("/page", Reply(LINKS + "<img src=/private/image>"))
    targets = [
        page(site.url("/302")),
        page(site.url("/click"), ("click", "#private")),
        page(site.url("/page"), ("click", "#open")),
    ]
    settings = {"EXTENSIONS": {NotChromium: 0}, "ROBOTS_PLUS_CHECK_SUBRESOURCES": False}
    result = crawl(targets, _PLAYWRIGHT_THREADED_LOOP=True, **settings, **browser)  # as on Windows
    assert result.got == ["/clicked"]
    assert result.failed == dict.fromkeys(["/302", "/click"], "RobotsForbidden")
    assert result.stats["robots_plus/withheld"] == 1
    assert pages(site) == ["/302", "/click", "/clicked", "/page", "/private/hop", "/private/image"]
    assert min(gaps([hit for hit in site.page_hits if "private" not in hit.path])) >= 0.2


def test_a_wait_that_is_longer_than_a_page_can_bear_costs_nothing(site, new_site, crawl, browser):
    busy = Reply(status=503, headers={"Retry-After": 5})
    hop, click = (new_site().route("/robots.txt", busy, Reply("")) for _ in range(2))
    site.route("/302", redirect(hop.url("/hop")))
    site.route("/link", Reply(f"<a href={click.url('/clicked')}>link</a>"))

    targets = [page(site.url("/302")), page(site.url("/link"), ("click", "a"))]
    for target in targets:
        target["meta"]["playwright_page_init_callback"] = hurry
    result = crawl(targets, **browser)
    assert sorted(result.got) == ["/clicked", "/hop"]
    assert all(held.page_hits[0].at - held.hits[0].at >= 5 for held in (hop, click))
