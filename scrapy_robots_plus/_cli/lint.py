"""`scrapy robots lint`: the mistakes in a file, and in how a site serves it."""

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urljoin

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings
from w3lib.url import safe_url_string

from .._answers.files import NO_FILE, ServerError, is_server_error, means_try_again
from .._lint.findings import CODES, Finding
from .._lint.lint import lint
from .._robotstxt.printable import printable, without_credentials
from .crawl import Crawl
from .settings import name_ignored
from .sources import Source, Unreachable, is_site, load_all
from .terminal import Mistake, complain, painted, show, show_json, tell
from .urls import is_url

_PROMISED_REDIRECTS = 5  # RFC 9309 §2.3.1.2


def run(options: Namespace, settings: BaseSettings) -> int:
    ignored = _codes(options.ignore or [])
    ours, hops, status, reports = settings.copy(), _Hops(), 0, []
    ours.set("ROBOTS_PLUS_PATIENCE", 0, "cmdline")  # one try, so that its hops can be counted
    with Crawl(ours) as crawl:
        if any(is_site(name) and is_url(name) for name in options.inputs):
            crawl.submit(hops.listen).result()
        done = set()
        for source in load_all(options.inputs, crawl):
            try:
                name, findings = _lint(source, hops)
            except Mistake as mistake:
                complain(mistake)
                status = 2
                continue
            if name in done:
                continue
            done.add(name)
            findings = [finding for finding in findings if not finding.code.startswith(ignored)]
            status = max(status, int(any(finding.severity != "note" for finding in findings)))
            if options.json:
                reports += [{"file": name, **f._asdict(), "severity": f.severity} for f in findings]
            else:
                _show(name, findings)
    if options.json and done:
        show_json(reports)
    name_ignored(settings, fetched=crawl.started, fixed=["ROBOTS_PLUS_PATIENCE"])
    return status


class _Hops:
    """The answers that each URL gave, from which one site's chain of redirects is put together."""

    def __init__(self) -> None:
        self._answers: dict[str, list[tuple[int, bytes]]] = defaultdict(list)

    async def listen(self, crawler: Crawler) -> None:
        crawler.signals.connect(self._received, signals.response_received)

    def statuses(self, url: str) -> list[int]:
        statuses = []
        with suppress(ValueError):  # a Location that is no URL
            while self._answers[url]:
                status, location = self._answers[url].pop(0)
                statuses.append(status)
                if not 300 <= status < 400:
                    break
                url = without_credentials(urljoin(url, safe_url_string(location)))
        return statuses

    def _received(self, response: Response) -> None:
        self._answers[response.url].append(
            (response.status, response.headers.get("Location") or b"")
        )


def _codes(values: list[str]) -> tuple[str, ...]:
    codes = tuple(code for value in values for code in re.findall(r"[^\s,]+", value.upper()))
    for code in codes:
        if not any(known.startswith(code) for known in CODES):
            raise Mistake(f'--ignore takes codes such as W213, or N for all notes, not "{code}"')
    return codes


def _lint(source: Source | Mistake, hops: _Hops) -> tuple[str, list[Finding]]:
    if isinstance(source, Source):
        serving = _serving(source, hops.statuses(source.name)) if source.file.url else ()
        return source.name, [*serving, *lint(source.file.body, source.file.url)]
    if isinstance(source, Unreachable) and isinstance(source.cause, ServerError):
        status = source.cause.status or 200
        if is_server_error(status):
            shut = f"HTTP {status} shuts every crawler out of the whole site"
            return source.url, [Finding(0, "E108", f"{shut}; answer 200, or 404")]
        if means_try_again(status):
            waits = f"HTTP {status} is not the file, so a careful crawler waits and fetches nothing"
            return source.url, [Finding(0, "E108", f"{waits}; answer 200, or 404")]
    raise source


def _serving(source: Source, statuses: list[int]) -> Iterator[Finding]:
    file = source.file
    status, redirects = statuses[-1] if statuses else file.status, len(statuses) - 1
    if 300 <= status < 400:
        yield Finding(0, "E109", "its redirects end nowhere, which allows everything; serve a file")
    elif redirects > _PROMISED_REDIRECTS:
        stop = f"crawlers may give up before the end of {redirects} redirects"
        yield Finding(0, "W214", f"{stop}; serve the file directly")
    elif redirects > 0:
        yield Finding(0, "N307", f"redirects to {file.final_url}, whose rules then apply here")
    if status in NO_FILE:
        yield Finding(0, "N308", f"there is no file (HTTP {status}), so everything is allowed")
    elif status >= 400:
        opens = f"HTTP {status} does not keep crawlers out: it allows everything"
        yield Finding(0, "W215", f"{opens}; serve the file to everyone")


def _show(name: str, findings: list[Finding]) -> None:
    for finding in findings:
        code = painted(finding.code, finding.severity)
        show(f"{printable(name)}:{finding.line}: {code} {printable(finding.message)}")
    if not findings:  # not on standard output, where programs expect only findings
        tell(f"{printable(name)}: clean, no findings")
