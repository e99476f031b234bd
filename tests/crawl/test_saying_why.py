"""The log, the signal, the stats and the report."""

import hashlib
import json

import pytest

from scrapy_robots_plus import Decision, signals

from ..support.crawls import Probe, chain
from ..support.site import Reply, free_port

PRIVATE = "User-agent: *\nDisallow: /private"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_report_appends_files_and_drops(site, crawl, tmp_path):
    report = tmp_path / "new folder" / "report.jsonl"
    site.robots(PRIVATE)
    for _ in range(2):
        crawl(site.urls("/private/1", "/open"), ROBOTS_PLUS_REPORT=report)
    lines = records(report)
    assert all(line.pop("time").endswith("+00:00") for line in lines)
    lines = [line for line in lines if line["event"] not in ("sent", "waited")]
    fetched = {"event": "fetched", "url": site.url("/robots.txt"), "status": 200, "licenses": []}
    fetched["sha256"] = hashlib.sha256(PRIVATE.encode()).hexdigest()
    dropped = {"event": "dropped", "url": site.url("/private/1"), "reason": "disallow"}
    dropped |= {"rule": "Disallow: /private", "line": 2, "agent": "*"}
    assert [line["event"] for line in lines] == ["started", "fetched", "dropped", "allowed"] * 2
    assert [file["sha256"] for file in lines[2].pop("files")] == [fetched["sha256"]]
    assert lines[1:3] == [fetched, dropped]


def test_the_report_has_a_line_for_the_clients_own_resend(site, crawl, tmp_path, reactor):
    def hang_up(hit):
        raise ConnectionResetError

    report = tmp_path / "report.jsonl"
    site.route("/b", hang_up, Reply())
    crawl([chain(*site.urls("/a", "/b"))], ROBOTS_PLUS_REPORT=report, **reactor)
    sent = [line for line in records(report) if line["event"] == "sent"]
    assert site.paths == ["/robots.txt", "/a", "/b", "/b"]
    assert [line["url"] for line in sent] == site.urls(*site.paths)
    assert [(line["kind"], line["status"], "refused" in line) for line in sent[2:]] == [
        ("page", None, True),
        ("retry", 200, False),
    ]


class Listens(Probe):
    async def start(self):
        self.crawler.signals.connect(self.forbidden, signals.request_forbidden)
        async for request in super().start():
            yield request

    def forbidden(self, request, decision):
        self.notes.append((request.url, decision))


def test_the_signal_and_the_log(site, crawl):
    site.robots(PRIVATE)
    result = crawl([site.url("/private/start"), chain(*site.urls("/a", "/private/link"))], Listens)
    decision = Decision(False, 2, "Disallow: /private", "*")
    assert result.notes == [(url, decision) for url in site.urls("/private/start", "/private/link")]
    [warning], [debug] = result.logged("WARNING"), result.logged("DEBUG")
    assert "/private/start" in warning
    assert "/private/link" in debug
    assert f'2 {site.host} (line 2, "Disallow: /private", group *)' in result.logged("INFO")[-1]


def test_without_enforcing_nothing_is_dropped(site, new_site, crawl, tmp_path):
    report = tmp_path / "report.jsonl"
    down = new_site().robots("", status=500)
    settings = {"ROBOTS_PLUS_ENFORCE": "False", "ROBOTS_PLUS_PATIENCE": 0}
    targets = [*site.delay(0.1).numbered(3, "/private"), down.url()]
    result = crawl(targets, ROBOTS_PLUS_REPORT=report, **settings)
    assert (len(site.pages), down.pages, result.failures) == (3, ["/"], [])
    assert min(site.gaps) >= 0.1
    reasons = [line["reason"] for line in records(report) if line["event"] == "would-drop"]
    assert sorted(reasons) == ["disallow"] * 3 + ["unreachable"]
    assert "allowed" not in [line["event"] for line in records(report)]


@pytest.mark.parametrize("postponed", [0, 50])
def test_the_end_allows_for_requests_that_wait_only_for_scrapy(
    site, new_site, crawl, tmp_path, postponed
):
    site.robots("", after=0.3).default = Reply(after=0.2)
    targets = [*new_site().robots("", status=500).numbered(postponed), *site.numbered(40)]
    one_at_a_time = {"CONCURRENT_REQUESTS": 1, "LOGSTATS_INTERVAL": 1}
    keeps = {"JOBDIR": tmp_path / "job", "ROBOTS_PLUS_PATIENCE": 0} if postponed else {}
    result = crawl(targets, CLOSESPIDER_PAGECOUNT=15, **one_at_a_time, **keeps)
    lines = [text for text in result.logged("INFO") if "are waiting" in text]
    assert "the crawl ends in about 0:00:" in lines[-1]
    assert "0:00:00" not in lines[-1]


def test_a_watcher_learns_why_and_how_long(site, crawl):
    result = crawl(site.delay(60).numbered(11), LOGSTATS_INTERVAL=0.2, CLOSESPIDER_TIMEOUT=3)
    names, first, *_, progress, summary = result.logged("INFO")
    assert names == "Names in robots.txt, best first: scrapy, *"
    assert first == f"Pacing {site.host}: 60 s between requests"
    assert progress.startswith("10 requests are waiting")
    assert f"10 on {site.host} for its delay of 60 s, about 0:09:5" in progress
    assert f"Slowest hosts: {site.host} (60 s)" in summary


def test_the_log_stays_short_over_many_hosts(crawl):
    port = free_port()
    result = crawl([f"http://127.0.1.{n}:{port}/" for n in range(1, 101)], ROBOTS_PLUS_PATIENCE=0)
    assert len(result.failures) == 100
    assert len(result.logged("WARNING")) == 20
    summary = result.logged("INFO")[-1]
    assert "Given up: 100 requests" in summary
    assert summary.count("\n") < 10


def test_a_sites_text_stays_text(site, crawl, tmp_path):
    report = tmp_path / "report.jsonl"
    site.robots("User-agent: *\nDisallow: /\x1b[2J%s\u202e\x85")
    result = crawl(site.urls("/%1B[2J%s%E2%80%AE%C2%85"), ROBOTS_PLUS_REPORT=report)
    assert r"Disallow: /\x1b[2J%s\u202e\x85" in result.logged("WARNING")[0]
    written = "".join(text for _, _, text in result.log) + report.read_text()
    assert written.replace("\n", "").isprintable()
