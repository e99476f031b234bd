"""`RobotsPlusParser`: one robots.txt file, read for each agent on first use."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from scrapy.robotstxt import RobotParser

from .agents import MAX_AGENTS
from .decision import Decision as Decision
from .groups import Group, Join
from .lines import ANY_RECORD, cut, mend, readable, record_pattern, records, source_of
from .links import link
from .matcher import ALLOWS, NO_RULE, RULE, TOO_COSTLY, Matcher, line_of, ranked_rules
from .pace import PACE_RECORD, Pace, read_pace
from .paths import path_form, plain_url
from .rsl import license_values
from .slips import StrictReading
from .usage import TRAINING_CRAWLERS, UsageSignals, declared_uses

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from typing_extensions import Self

_NO_NAME = (None, "*")
_ALSO_OBEYED = (
    "a crawl for ai-train also obeys this training crawler's group (ROBOTS_PLUS_ALSO_OBEY)"
)
_Url = TypeVar("_Url", bound=str | bytes)


class _CallableList(list[str]):
    """`sitemaps` is a list in our API, and a method in that of Scrapy's parsers."""

    def __call__(self) -> list[str]:
        return self


class RobotsPlusParser(RobotParser):
    """One robots.txt file. It is a `ROBOTSTXT_PARSER` backend, and also works with no crawl.

    `url` arguments take a full URL or a bare path. No bytes make it raise.
    """

    def __init__(self, body: bytes, url: str = "", final_url: str = "") -> None:
        """`url` is the file's URL on the site that it speaks for. Its links are made absolute
        against `final_url`, where a redirect led elsewhere.
        """
        self._body = cut(bytes(body))
        self._url = url
        self._final_url = final_url or url
        self._matchers: dict[str | bytes, Matcher] = {}
        self._lines: tuple[str, ...] = ()
        self._file_lines: tuple[int, ...] = ()
        self._agent_lines: dict[str | None, list[int]] | None = None
        self._strict: StrictReading | None = None
        self._joins: dict[str | None, list[Join]] | None = None
        self._signals: dict[str | None, UsageSignals] | None = None
        self._also_obeyed: tuple[object, list[str]] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler | None, robotstxt_body: bytes) -> Self:
        return cls(robotstxt_body)

    def allowed(self, url: str | bytes, user_agent: str | bytes) -> bool:
        """Whether the file lets this crawler fetch the URL."""
        try:  # this runs for every request, and `get` is slower
            matcher = self._matchers[user_agent]
        except KeyError:
            matcher = self._compile(user_agent)
        plain = plain_url(url) if type(url) is str else None
        return matcher.winner(plain[1] + "$" if plain else path_form(url)) & ALLOWS != 0

    def decide(
        self,
        url: str | bytes,
        user_agent: str | bytes,
        usage: Iterable[str] = (),
        also_obey: Iterable[str] = TRAINING_CRAWLERS,
    ) -> Decision:
        """The verdict with its rule and line.

        `usage` and `also_obey` are as `ROBOTS_PLUS_USAGE` and `ROBOTS_PLUS_ALSO_OBEY`.
        """
        uses = declared_uses(usage) if usage else None
        matcher = self._matchers.get(user_agent) or self._compile(user_agent)
        path = path_form(url)
        rank = matcher.winner(path)
        slip = self.slip_note(path, user_agent) if self.strict.has_slips else None
        if not rank & ALLOWS:
            join = self._join_note(line_of(rank) or 0, matcher.name, user_agent)
            note = f"{slip}; {join}" if slip and join else slip or join
            return self.explain(False, rank, matcher.name, note)
        if uses and path != "/robots.txt$":
            names = [also_obey] if isinstance(also_obey, str) else also_obey
            if refusal := self.use_refusal(url, user_agent, uses, names, self._forbidden):
                return refusal
        return self.explain(True, rank, matcher.name, slip)

    def deciding_rule(self, url: str, user_agent: str) -> Decision:
        """`decide` with no use and no note, which spares it a second reading of the file."""
        matcher = self._matchers.get(user_agent) or self._compile(user_agent)
        rank = matcher.winner(path_form(url))
        return self.explain(bool(rank & ALLOWS), rank, matcher.name)

    def grounds(self, path: str, user_agent: str) -> Hashable:
        """Equal for two paths from `path_form` that get the same decision, with no use declared."""
        rank = (self._matchers.get(user_agent) or self._compile(user_agent)).winner(path)
        strict = self._strict or self.strict
        return (rank, strict.winner(path, user_agent)) if strict.has_slips else rank

    def slip_note(self, path: str, user_agent: str | bytes, shown: str = "this URL") -> str | None:
        """Names the slip without which a path from `path_form` would get the other verdict."""
        matcher = self._matchers.get(user_agent) or self._compile(user_agent)
        rank, other = matcher.winner(path), self.strict.winner(path, _as_text(user_agent))
        if not (rank ^ other) & ALLOWS:
            return None
        lines = [self.file_line(line_of(rank) or 0), *self.agent_lines(user_agent)]
        effect = f"keep off {shown}" if rank & ALLOWS else f"fetch {shown}"
        return self.strict.note([*lines, line_of(other) or 0], effect)

    def agent_lines(self, user_agent: str | bytes) -> list[int]:
        """The file's first lines that name the crawler's group."""
        self._agent_lines = self._agent_lines or {}
        name = self._group_name(user_agent)
        if name not in self._agent_lines:
            lines = islice(self.group(user_agent).agent_lines(), 100)
            self._agent_lines[name] = list(map(self.file_line, lines))
        return self._agent_lines[name]

    def use_refusal(
        self,
        url: _Url,
        user_agent: str | bytes,
        uses: frozenset[str],
        also_obey: Iterable[str],
        forbidden: Callable[[_Url, str], _Url | None],
    ) -> Decision | None:
        """The decision that refuses one of `uses`, if there is one. `forbidden` takes a URL and a
        crawler, and returns a spelling of the URL that the crawler may not fetch.
        """
        group, signals = self._group_name(user_agent), self.signals(user_agent)
        if refused := signals.refusal(url, uses):
            return refused[1]
        if "ai-train" not in uses or group not in _NO_NAME:
            return None
        names = tuple(also_obey)
        if not (self._also_obeyed and self._also_obeyed[0] == names):  # most files name none
            self._also_obeyed = names, [x for x in names if self._group_name(x) not in _NO_NAME]
        for name in self._also_obeyed[1]:
            if (spelling := forbidden(url, name)) and not signals.consents(url, "ai-train"):
                decision = self.decide(spelling, name)
                if not decision.allowed:
                    return replace(decision, note=_ALSO_OBEYED)
        return None

    def explain(
        self, allowed: bool, rank: int, agent: str | None, note: str | None = None
    ) -> Decision:
        if allowed and rank == NO_RULE and not note:
            return _allowed_by_default(agent)
        if line := line_of(rank):
            return Decision(allowed, self.file_line(line), self._source(line), agent, note)
        rule = "too many wildcard rules to check" if rank == TOO_COSTLY else None
        return Decision(allowed, None, rule, agent, note)

    def crawl_delay(self, user_agent: str | bytes) -> float | None:
        """The seconds that the file asks this crawler to leave between requests."""
        return pace_of(self.group(user_agent)).crawl_delay

    @property
    def sitemaps(self) -> _CallableList:
        """The URLs of the file's `Sitemap` lines."""
        return _CallableList(self._links("sitemap"))

    @property
    def licenses(self) -> list[str]:
        """The URLs of the file's RSL `License` lines."""
        return self._links("license")

    def licenses_for(self, user_agent: str | bytes) -> list[str]:
        """The URLs of the licences that apply to this crawler."""
        return self._urls(license_values(self.group(user_agent))) if self.licenses else []

    def group(self, user_agent: str | bytes) -> Group:
        """Its line numbers are those of the mended text; see `file_line`."""
        return Group(mend(self._body).text, _as_text(user_agent), self._url)

    def file_line(self, line: int) -> int:
        """The number in the file of a line of the mended text, which has one record a line."""
        self._read_lines()
        return self._file_lines[line] if self._file_lines else line

    @property
    def strict(self) -> StrictReading:
        self._strict = self._strict or StrictReading(self._body)
        return self._strict

    def signals(self, user_agent: str | bytes) -> UsageSignals:
        group = self._group_name(user_agent)
        self._signals = self._signals or {}
        if group not in self._signals:
            self._signals[group] = UsageSignals(self.group(user_agent), self.explain)
        return self._signals[group]

    def _group_name(self, user_agent: str | bytes) -> str | None:
        return (self._matchers.get(user_agent) or self._compile(user_agent)).name

    def _forbidden(self, url: _Url, user_agent: str) -> _Url | None:
        return None if self.allowed(url, user_agent) else url

    def _read_lines(self) -> None:
        if not self._lines:
            text, self._file_lines = mend(self._body)
            self._lines = tuple(text.split("\n"))

    def _source(self, line: int) -> str:
        self._read_lines()
        return source_of(self._lines[line])

    def _join_note(self, line: int, name: str | None, user_agent: str | bytes) -> str | None:
        self._joins = self._joins or {}
        if name not in self._joins:
            self._joins[name] = list(self.group(user_agent).joins(RULE))
        joins = self._joins[name]
        index = bisect_right(joins, line, key=lambda join: join.other_line) - 1
        if index < 0 or line not in joins[index].lines:
            return None
        _, own, other = joins[index]
        agent_line, own, other = (
            self._source(other)[:60],
            self.file_line(own),
            self.file_line(other),
        )
        return (
            f"the group on line {own} has no Allow or Disallow of its own, so RFC 9309 joins it to "
            f'"{agent_line}" on line {other}. If that is an accident, the site can '
            f'add an empty "Disallow:" under line {own}; with its consent, exempt the host in '
            "ROBOTS_PLUS_HOSTS"
        )

    def _compile(self, user_agent: str | bytes) -> Matcher:
        group = self.group(user_agent)
        # Agents that rotate mostly share one group, and with it one matcher.
        same = (matcher for matcher in self._matchers.values() if matcher.name == group.name)
        matcher = next(same, None) or Matcher(group.name, ranked_rules(group))
        if len(self._matchers) >= MAX_AGENTS:
            self._matchers.clear()
        self._matchers[user_agent] = matcher
        return matcher

    def _links(self, key: str) -> list[str]:
        found = records(mend(self._body).text, record_pattern(key))
        return self._urls(record.value for record in found)

    def _urls(self, values: Iterable[str]) -> list[str]:
        links = (link(readable(value), self._final_url) for value in values)
        return list(dict.fromkeys(filter(None, links)))


def _as_text(user_agent: str | bytes) -> str:
    return user_agent.decode("utf-8", "replace") if isinstance(user_agent, bytes) else user_agent


@lru_cache(maxsize=MAX_AGENTS)
def _allowed_by_default(agent: str | None) -> Decision:
    """This is the most common decision, and to make one takes as long as the check itself."""
    return Decision(True, agent=agent)


def pace_of(group: Group) -> Pace:
    own = read_pace(group.records(PACE_RECORD, ends_run=ANY_RECORD))
    common = read_pace(records(group.preamble, PACE_RECORD))
    delays = common if own.crawl_delay is None and not own.rates else own
    return delays._replace(visit_times=own.visit_times or common.visit_times)
