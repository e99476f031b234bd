"""A row's answers, and how one given file gives them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from time import time
from typing import NamedTuple

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings, Settings

from ..._answers.errors import RobotsForbidden, describe_error
from ..._answers.files import File
from ..._checks.robots import RobotsCheck, Verdict
from ..._requests.kinds import ROBOTS_TXT, is_content
from ..._requests.origin import Origin
from ..._robotstxt.lines import cut, mend, records
from ..._robotstxt.matcher import RULE
from ..._robotstxt.parser import Decision
from ..._rules.rules import Rules
from ..._settings.config import Config, HostPolicy, SettingError
from ..lists.rows import Row
from ..terminal import Mistake
from ..urls import NO_SITE, is_url, plain_parts, site_of, url_of
from .terms import SavedTerms

_MAX_SITES_KEPT = 20_000
_KEEP_SECONDS = 10.0
"""A delay may depend on the time of day."""
_ALLOWED = Decision(True)
_IN_DOUBT = (
    '"{}" has one verdict as a URL and another as a row; '
    "give --column 1 if the list is a table, or --column 0 if each line is one URL"
)


class Answer(NamedTuple):
    allowed: bool | None = None
    line: int | None = None
    rule: str | None = None
    agent: str | None = None
    delay: float | None = None
    status: int | None = None
    error: str | None = None
    note: str | None = None


_shared_answer = lru_cache(maxsize=4096)(Answer)
"""A long list has few different answers, and to find one is quicker than to make it."""


class Checked(NamedTuple):
    row: Row
    origin: Origin | None
    """None for a row that could not be read."""
    answers: Sequence[Answer]
    """There is one answer for each agent."""


_new_checked = partial(tuple.__new__, Checked)
_Site = tuple[Origin, Rules, dict[Hashable, list[Answer]]]
"""With the answers that are known for it, by their grounds."""


def robots_check(settings: BaseSettings, agent: str | None) -> RobotsCheck:
    """The check of a crawl that is never started."""
    crawler = Crawler(Spider, Settings(settings))
    if agent:
        crawler.settings.set("ROBOTSTXT_USER_AGENT", agent, "cmdline")
    try:
        crawler.addons.load_settings(crawler.settings)
        return RobotsCheck(crawler, Config.from_settings(crawler.settings))
    except (SettingError, ImportError, NameError) as error:
        raise Mistake(str(error)) from None


class _Probe(Request):
    """A request that is reused for every URL, because to make one takes longer than to check it."""

    url = ""


class FileAnswers:
    def __init__(
        self,
        file: File,
        checks: Sequence[RobotsCheck],
        terms: SavedTerms | None = None,
        *,
        explains: bool = True,
    ) -> None:
        """Without `explains`, the line that allows a URL is not looked up, which saves time."""
        self._terms, self._explains = terms, explains
        self._file, self._checks = replace(file, body=cut(file.body)), checks
        self._site = file.url.removesuffix(ROBOTS_TXT) or NO_SITE
        rules = records(mend(self._file.body).text, RULE)
        self._full_urls = " ".join(rule.value.lower() for rule in rules if "://" in rule.value)
        self._probe = _Probe(NO_SITE)
        self._read = lru_cache(16)(self._read_for)
        self._sites: dict[str, _Site] = {}
        self._known: dict[tuple[Rules, HostPolicy], dict[Hashable, list[Answer]]] = {}
        self._known_at = 0.0

    def check_all(self, rows: list[Row]) -> list[Checked]:
        """As `check`, but the usual URL takes the answers of the last one on the same grounds."""
        if not all(check.has_own_backend and not check.config.usage for check in self._checks):
            return list(map(self.check, rows))
        if len(self._sites) > _MAX_SITES_KEPT or time() > self._known_at + _KEEP_SECONDS:
            self._sites, self._known, self._known_at = {}, {}, time()
        agent, *others = agents = [check.default_agent for check in self._checks]
        sites, batch = self._sites, []
        for row in rows:
            _, url, _, first_cell, error = row
            if first_cell or error or not (parts := plain_parts(url)):
                batch.append(self.check(row))
                continue
            site, path = parts
            origin, rules, known = sites.get(site) or self._new_site(site)
            key = _grounds(rules, url, path, agent)
            if others:
                keys = tuple(_grounds(rules, url, path, each) for each in agents)
                key = None if None in keys else keys
            if key is None:
                batch.append(self.check(row))
                continue
            if not (answers := known.get(key)):
                answers = known[key] = self._answers((site or self._site) + path, origin)
            batch.append(_new_checked((row, origin, answers)))
        return batch

    def _new_site(self, site: str) -> _Site:
        origin = site_of(site or self._site)
        rules, policy = self._rules_for(origin), self._checks[0].config.host_policy(origin.host)
        self._sites[site] = found = origin, rules, self._known.setdefault((rules, policy), {})
        return found

    def check(self, row: Row) -> Checked:
        try:
            url, origin, other = read_row(row, self._site)
        except Mistake as mistake:
            return unread(row, str(mistake), len(self._checks))
        checked = Checked(row, origin, self._answers(url, origin))
        return agreed(checked, self._answers(other, origin)) if other else checked

    def _answers(self, url: str, origin: Origin) -> list[Answer]:
        self._probe.url = url
        rules = self._rules_for(origin)
        why = self._terms.refusal(url) if self._terms else None
        answers = []
        for check in self._checks:
            verdict = check.verdict(rules, self._probe, origin)
            if why and not verdict.drop and is_content(self._probe):
                drop = RobotsForbidden(url, Decision(False, rule=why), "usage")
                verdict.drop = drop
            answers.append(answer_of(url, verdict, self._explains))
        return answers

    def _rules_for(self, origin: Origin) -> Rules:
        # A rule may be a full URL, so a file is read again for each host that it could mention.
        host = origin.host
        is_mentioned = self._full_urls and ("xn--" in host or host in self._full_urls)
        return self._read(origin.url + ROBOTS_TXT if is_mentioned else "")

    def _read_for(self, url: str) -> Rules:
        try:
            return self._checks[0].read(replace(self._file, url=url))
        except ValueError as error:
            raise Mistake(str(error)) from None


def _grounds(rules: Rules, url: str, path: str, agent: str) -> Hashable | None:
    """None where another spelling of the path decides."""
    spellings = rules.spellings
    if spellings.may_differ(url, agent) and spellings.forbidden(path, agent) not in (None, path):
        return None
    return rules.parser.grounds(path + "$", agent)


def read_row(row: Row, site: str | None) -> tuple[str, Origin, str | None]:
    """A row's URL and origin, and the URL that it would have as a row of a table."""
    if row.error:
        raise Mistake(row.error)
    is_doubtful = row.first_cell and is_url(row.first_cell, site)
    try:
        url = url_of(row.url, site)
    except Mistake as mistake:
        raise (
            Mistake(f"{mistake}; for a table, give --column") if is_doubtful else mistake
        ) from None
    return url, site_of(url), url_of(row.first_cell or "", site) if is_doubtful else None


def unread(row: Row, why: str, agents: int) -> Checked:
    return Checked(row._replace(error=why), None, [Answer(error="not a URL")] * agents)


def agreed(checked: Checked, others: list[Answer]) -> Checked:
    if [answer.allowed for answer in checked.answers] == [answer.allowed for answer in others]:
        return checked
    return unread(checked.row, _IN_DOUBT.format(checked.row.url[:200]), len(others))


def answer_of(url: str, verdict: Verdict, explains: bool = True) -> Answer:
    rules, drop = verdict.rules, verdict.drop
    status = rules.file.status if rules else None
    if isinstance(drop, RobotsForbidden):
        decision = drop.decision
    elif drop:
        return Answer(status=status, error=describe_error(drop.__cause__ or drop))
    elif not rules:
        decision = Decision(True, rule="exempt by ROBOTS_PLUS_HOSTS")
    elif explains and rules.backend is rules.parser:  # only our parser knows lines
        decision = rules.parser.decide(url, verdict.agent)
    else:
        decision = _ALLOWED
    delay = verdict.pace.delay(time()) or None
    allowed, line, rule, group = decision.allowed, decision.line, decision.rule, decision.agent
    return _shared_answer(allowed, line, rule, group, delay, status, None, decision.note)
