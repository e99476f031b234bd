"""What a site's files say of a request. The command and `rules_for` also come here."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.signalmanager import SignalManager

from .._answers.errors import RobotsForbidden, RobotsUnreachable
from .._files.cache import FileCache, FileServices
from .._reporting.waits import HostWait
from .._requests.gateways import target_url
from .._requests.kinds import ROBOTS_TXT, is_content
from .._requests.origin import Origin
from .._robotstxt.pace import NO_PACE
from .._rules.rules import Rules
from .._time.waits import MustWait
from .page_licenses import PageLicenses
from .responses import ResponseSignals
from .robots import RobotsCheck, Verdict
from .terms import TermsCheck


class Checker:
    def __init__(self, robots: RobotsCheck, files: FileServices, signals: SignalManager) -> None:
        self.robots = robots
        self.signals = ResponseSignals(files.config.usage)
        self._config = files.config
        self._waits = files.waits
        self._manager = signals
        self._robots_txt = FileCache(
            files, ROBOTS_TXT, robots.read, self._announce, is_quick_to_read=robots.has_own_backend
        )
        self._terms = TermsCheck(files)
        self._names_rules = files.config.keeps_record and robots.has_own_backend

    async def verdict(self, request: Request, origin: Origin) -> Verdict:
        """Waits for the files that it needs."""
        return await self._waits.until(lambda queue: self.verdict_now(request, origin, bool(queue)))

    async def robots_txt(self, request: Request, origin: Origin) -> Rules:
        """Waits for the file. Raises `RobotsUnreachable`."""
        get = self._robots_txt.get
        return await self._waits.until(lambda queue: get(origin, request, has_waited=bool(queue)))

    async def page_verdict(self, page: Request, origin: Origin, licenses: PageLicenses) -> Verdict:
        """Waits for the licences that a page links to. `terms` holds those alone."""
        rules = self._robots_txt.known(origin, page)
        verdict = Verdict(target_url(page), rules, self.robots.agent_of(page), NO_PACE, None)
        ask = partial(self._terms.page_verdict, verdict, page, origin, licenses)
        with self._terms.awaiting(origin, licenses.linked):
            return self._explained(await self._waits.until(lambda queue: ask(bool(queue))))

    def verdict_now(self, request: Request, origin: Origin, has_waited: bool) -> Verdict:
        """Raises `MustWait` if a file is not at hand."""
        if self._config.hosts and not self._config.host_policy(origin.host).obey:
            return self.robots.verdict(None, request, origin)
        try:
            rules = self._robots_txt.get(origin, request, has_waited=has_waited)
        except RobotsUnreachable as error:
            return replace(self.robots.verdict(None, request, origin), drop=error)
        verdict = self.robots.verdict(rules, request, origin)
        if self._config.usage and not verdict.drop and is_content(request):
            verdict = self._terms.verdict(verdict, request, origin, has_waited)
            if not verdict.drop and (image := self.signals.image_refusal(verdict.url)):
                return replace(verdict, drop=image)
        return self._explained(verdict) if verdict.drop or self._names_rules else verdict

    def verdict_at_hand(self, request: Request, origin: Origin) -> Verdict | None:
        try:
            return self.verdict_now(request, origin, has_waited=True)
        except MustWait:
            return None

    def changed_verdict(self, request: Request, origin: Origin, first: Verdict) -> Verdict | None:
        """A new verdict, if the robots.txt or the request's agent has changed since the first."""
        rules = first.rules
        if rules is not None and (newest := self._robots_txt.known(origin, request)) is not None:
            rules = newest
        if rules is first.rules and self.robots.agent_of(request) == first.agent:
            return None
        verdict = replace(self.robots.verdict(rules, request, origin), terms=first.terms)
        return self._explained(verdict)

    def waits(self) -> list[HostWait]:
        return [*self._robots_txt.waits(), *self._terms.waits()]

    def close(self) -> None:
        self._robots_txt.close()
        self._terms.close()

    def _explained(self, verdict: Verdict) -> Verdict:
        """The rule is looked up now, while the check has the rules in the CPU's cache."""
        if isinstance(verdict.drop, RobotsForbidden):
            verdict.drop.consulted = verdict.files
        elif self._names_rules and (rules := verdict.rules):
            verdict.allowed_by = rules.parser.deciding_rule(verdict.url, verdict.agent)
        return verdict

    async def _announce(self, rules: Rules, request: Request) -> None:
        if parsed := getattr(scrapy_signals, "robots_parsed", None):  # from Scrapy 2.18
            response = rules.file.response(rules.file.final_url)
            await self._manager.send_catch_log_async(
                parsed, robotparser=rules.backend, request=request, response=response
            )
