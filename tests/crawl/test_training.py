"""A crawl for training: licences, and the record that it leaves."""

import json
import signal
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import pytest

from ..support.crawls import Probe
from ..support.site import Reply, wait_until

TDMREP = "/.well-known/tdmrep.json"
LICENCE = """<rsl xmlns="https://rslstandard.org/rsl"><content url="/paid"><license>
<permits type="usage">ai-all</permits><payment type="use"/></license></content></rsl>"""
TRAINING = {"ROBOTS_PLUS_USAGE": ["ai-train"], "USER_AGENT": "mybot/1.0"}


def test_sites_share_a_licence_that_is_fetched_once_and_only_if_allowed(new_site, crawl):
    keeper, one, two = new_site(), new_site(), new_site()
    keeper.robots("User-agent: *\nDisallow: /closed").route("/rsl.xml", Reply(LICENCE))
    one.robots(f"License: {keeper.url('/rsl.xml')}\nLicense: {keeper.url('/closed')}")
    two.robots(f"User-agent: *\nDisallow: /own\nLicense: /own\nLicense: {keeper.url('/rsl.xml')}")
    one.route(TDMREP, Reply("", 404))
    two.route(TDMREP, Reply("<html>"))
    result = crawl([*one.urls("/paid", "/a"), *two.urls("/paid", "/a", "/b")], **TRAINING)
    assert keeper.paths == ["/robots.txt", "/rsl.xml"]
    assert (one.pages, sorted(two.pages)) == ([TDMREP, "/a"], [TDMREP, "/a", "/b"])
    why = f"the licence {keeper.url('/rsl.xml')} asks payment for ai-train"
    assert [failure.decision.rule for failure in result.failures] == [why, why]
    warned = [line.split()[0] for line in result.logged("WARNING") if "Forbidden" not in line]
    assert sorted(warned) == sorted([keeper.url("/closed"), two.url("/own"), two.url(TDMREP)])


def test_no_page_goes_before_a_licence_that_fails_at_first(site, crawl):
    site.robots(
        "License: /rsl.xml\nUser-agent: Other\nDisallow: /b\nUser-agent: CCBot\nDisallow: /"
    )
    site.route("/rsl.xml", Reply("", 500), Reply(LICENCE))
    crawl(site.urls("/paid", "/a", "/b"), ROBOTS_PLUS_ALSO_OBEY="Other", **TRAINING)
    assert site.pages == [TDMREP, "/rsl.xml", "/rsl.xml", "/a"]


@pytest.mark.parametrize(
    ("rule", "path", "reply", "warning"),
    [
        ("Disallow: /*.json", TDMREP, Reply("[]"), "robots.txt forbids us to read"),
        ("", TDMREP, Reply("", 403), "is closed to us (HTTP 403)"),
        ("", TDMREP, Reply("", 404), None),
        ("License: /l", "/l", Reply(" " * 3_000_000 + LICENCE), "a line of over 2 MiB"),
        ("License: /l", "/l", Reply(LICENCE.replace("</rsl>", "\n" * 3_000_000)), "over 2 MiB"),
    ],
)
def test_terms_that_cannot_be_read_get_one_warning(site, crawl, rule, path, reply, warning):
    site.robots(f"User-agent: *\n{rule}").route(TDMREP, Reply("[]")).route(path, reply)
    result = crawl(site.urls("/a", "/b"), **TRAINING)
    assert sorted(result.got) == ["/a", "/b"]
    assert [warning in line for line in result.logged("WARNING")] == [True] * bool(warning)


RSL = 'type="application/rsl+xml"'
LINKED = Reply(headers={"Link": f'</a>; rel=next, </rsl>; rel="license"; {RSL}'})


def test_a_page_may_name_its_licence(site, crawl, reactor, tmp_path):
    site.delay(0.02).route("/rsl", Reply(LICENCE, after=0.2)).route(TDMREP, Reply("", 404))
    inline = LICENCE.replace("/paid", "")
    refusing = {
        "/paid/header": LINKED,
        "/paid/link": Reply(f'<html><base href="/"><link rel="License" {RSL} href="rsl#x">'),
        "/script": Reply(f"<html><script {RSL}>{inline}</script>"),
        "/utf-16": Reply(f"<html><script {RSL}>{inline}</script>".encode("utf-16")),
        "/noml": Reply('<html><meta name="robots" content="noml">'),
    }
    silent = {
        "/free": LINKED,
        "/paid/cc": Reply('<html><link rel="license" href="/cc-by"><a rel="license" href="/rsl">'),
    }
    for path, reply in (refusing | silent).items():
        site.route(path, reply)
    report = {"ROBOTS_PLUS_REPORT": tmp_path / "report"}
    result = crawl(site.urls(*refusing, *silent), Keeps, **TRAINING, **reactor, **report)
    assert result.failed == dict.fromkeys(refusing, "RobotsForbidden")
    assert sorted(site.pages) == sorted([TDMREP, "/rsl", *refusing, *silent])
    assert min(site.gaps) >= 0.02
    last_files = {item["url"]: item["files"][-1]["url"] for item in result.items}
    assert last_files == {
        site.url("/free"): site.url("/rsl"),
        site.url("/paid/cc"): site.url(TDMREP),
    }


def test_pages_do_not_pile_up_behind_their_licence(site, crawl):
    site.route(TDMREP, Reply("", 404)).route("/rsl", Reply(LICENCE, after=2)).default = LINKED
    result = crawl(site.numbered(150), **TRAINING)
    [asked] = [hit.at for hit in site.hits if hit.path == "/rsl"]
    assert sum(hit.at < asked + 2 for hit in site.hits) < 100
    assert len(result.got) == 150


def test_a_page_whose_licence_is_unreachable_is_kept_for_later(site, new_site, crawl, tmp_path):
    keeper = new_site().route("/rsl", Reply("", 503))
    site.route("/a", Reply(headers={"Link": f"<{keeper.url('/rsl')}>; rel=license; {RSL}"}))
    settings = {"ROBOTS_PLUS_PATIENCE": 0.3, **TRAINING}
    assert crawl(site.urls("/a", "/b"), **settings).failed == {"/a": "RobotsUnreachable"}
    assert crawl(site.urls("/a", "/b"), JOBDIR=str(tmp_path), **settings).got == ["/b"]
    keeper.route("/rsl", Reply(LICENCE))
    assert crawl([], JOBDIR=str(tmp_path), **settings).got == ["/a"]


def test_a_stop_while_a_page_waits_for_its_licence_loses_nothing(site, start_crawl, tmp_path):
    site.route("/a", LINKED).route("/rsl", Reply(after=60), Reply(LICENCE))
    first = start_crawl(site.urls("/a"), JOBDIR=str(tmp_path), **TRAINING)
    wait_until(lambda: "/rsl" in site.pages)
    first.signal(signal.SIGINT)
    assert first.result().got == []
    assert start_crawl([], JOBDIR=str(tmp_path), **TRAINING).result().got == ["/a"]


class LooksItselfUp(Probe):
    def parse(self, response):
        report = Path(self.settings["ROBOTS_PLUS_REPORT"])
        self.notes.append(f'"{response.url}"' in report.read_text())


def test_a_page_is_on_record_before_its_callback_runs(site, crawl, tmp_path, reactor):
    report = tmp_path / "report.jsonl"
    result = crawl(site.numbered(20), LooksItselfUp, ROBOTS_PLUS_REPORT=report, **reactor)
    assert result.notes == [True] * 20


class Keeps(Probe):
    def parse(self, response):
        yield response.meta["robots_plus"]


def test_a_run_with_a_warm_store_and_cache_leaves_a_whole_record(site, crawl, tmp_path, cache):
    bodies = {
        "/robots.txt": "License: /rsl.xml\nUser-agent: *\nAllow: /a",
        TDMREP: '[{"location": "/b", "tdm-reservation": 1}]',
        "/rsl.xml": LICENCE,
    }
    for path, body in bodies.items():
        site.route(path, Reply(body))
    settings = {**TRAINING, **cache, "ROBOTS_PLUS_STORE": f"sqlite:///{tmp_path}/store"}
    crawl(site.urls("/a/cached"), **settings)
    exempt = {"url": site.url("/exempt"), "meta": {"dont_obey_robotstxt": True}}
    targets = [*site.urls("/a/cached", "/a/new", "/b"), exempt]
    result = crawl(targets, Keeps, ROBOTS_PLUS_REPORT=f"{tmp_path}/%(name)s.jsonl", **settings)
    assert sorted(site.paths) == sorted([*bodies, "/a/cached", "/a/new", "/exempt"])

    started, *events = map(json.loads, (tmp_path / "probe.jsonl").read_text().splitlines())
    assert (started["event"], started["version"]) == ("started", version("scrapy-robots-plus"))
    assert (started["agent"], started["names"]) == ("mybot/1.0", ["mybot"])
    assert started["usage"] == ["ai-train"]
    sent = [event["url"] for event in events if event["event"] == "sent"]
    assert sorted(sent) == site.urls("/a/new", "/exempt")
    events = [event for event in events if event["event"] not in ("sent", "waited")]
    cached, new, dropped, unchecked = sorted(events, key=lambda event: event["url"])
    digests = {site.url(path): sha256(body.encode()).hexdigest() for path, body in bodies.items()}
    for event in (cached, new):
        assert (event["event"], event["rule"], event["unchecked"]) == ("allowed", "Allow: /a", None)
        assert {file["url"]: file["sha256"] for file in event["files"]} == digests
    assert (dropped["event"], dropped["files"]) == ("dropped", new["files"][:2])
    assert (unchecked["unchecked"], unchecked["files"]) == ("dont_obey_robotstxt", [])
    saved = {path.name: path.read_text() for path in tmp_path.glob("probe.jsonl.files/*")}
    assert saved == dict(zip(digests.values(), bodies.values(), strict=True))
    for item, event in zip(
        sorted(result.items, key=lambda item: item["url"]), (cached, new, unchecked), strict=True
    ):
        assert {"event": "allowed", **item} == {"allowed": True, **event}
