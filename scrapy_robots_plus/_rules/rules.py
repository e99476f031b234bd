"""One origin's rules: our parser's reading, and the backend that has the last word."""

import math

from scrapy.robotstxt import RobotParser

from .._answers.errors import RobotsForbidden
from .._answers.files import File
from .._requests.kinds import ROBOTS_TXT
from .._requests.origin import Origin, origin_of
from .._robotstxt.agents import MAX_AGENTS
from .._robotstxt.pace import NO_PACE, Pace
from .._robotstxt.parser import Decision, RobotsPlusParser, pace_of
from .._robotstxt.paths import path_and_query
from .._robotstxt.usage import TRAINING_CRAWLERS, UsageSignals
from .spellings import Spellings

MAX_LICENSES = 10


def license_places(urls: list[str]) -> tuple[Origin, ...]:
    """The URL and host of each. One over the limit is kept, to show that there are too many."""
    return tuple(dict.fromkeys(filter(None, map(_place_of, urls))))[: MAX_LICENSES + 1]


def _place_of(url: str) -> Origin | None:
    origin, path = origin_of(url), path_and_query(url)
    # A file of that name would be fetched with no check.
    return (
        origin._replace(url=origin.url + path) if origin and not path.endswith(ROBOTS_TXT) else None
    )


class Rules:
    __slots__ = ("_licenses", "_paces", "backend", "file", "parser", "spellings")

    def __init__(self, file: File, backend: RobotParser | None = None) -> None:
        self.file = file
        self.parser = RobotsPlusParser(file.body, file.url, file.final_url)
        self.backend = self.parser if backend is None else backend
        self.spellings = Spellings(file.body, self.parser, self.backend)
        self._paces: dict[str, Pace] = {}
        self._licenses: dict[str, tuple[Origin, ...]] | None = None

    def licenses(self, agent: str) -> tuple[Origin, ...]:
        self._licenses = self._licenses or {}
        if agent not in self._licenses:
            if len(self._licenses) >= MAX_AGENTS:
                self._licenses.clear()
            self._licenses[agent] = license_places(self.parser.licenses_for(agent))
        return self._licenses[agent]

    def allows(self, url: str, agent: str) -> bool:
        return not self.spellings.forbidden(url, agent)

    def decide(self, url: str, agent: str) -> Decision:
        spelling = self.spellings.forbidden(url, agent)
        return self.explain(spelling or url, agent, allowed=not spelling)

    def refusal(
        self,
        url: str,
        agent: str,
        uses: frozenset[str],
        also_obey: tuple[str, ...] = TRAINING_CRAWLERS,
    ) -> RobotsForbidden | None:
        if spelling := self.spellings.forbidden(url, agent):
            return RobotsForbidden(url, self.explain(spelling, agent, allowed=False))
        if not uses:
            return None
        refused = self.parser.use_refusal(url, agent, uses, also_obey, self.spellings.forbidden)
        return RobotsForbidden(url, refused, "usage") if refused else None

    def signals(self, agent: str) -> UsageSignals:
        return self.parser.signals(agent)

    def pace(self, agent: str) -> Pace:
        if agent not in self._paces:
            if len(self._paces) >= MAX_AGENTS:
                self._paces.clear()
            pace = pace_of(self.parser.group(agent))
            # `crawl_delay` is part of Scrapy's interface only from 2.18.
            if self.backend is not self.parser and hasattr(self.backend, "crawl_delay"):
                delay = self.backend.crawl_delay(agent)
                if delay is not None and 0 <= delay < math.inf:
                    pace = pace._replace(crawl_delay=float(delay))
            self._paces[agent] = pace if any(pace) else NO_PACE
        return self._paces[agent]

    def explain(self, url: str, agent: str, *, allowed: bool) -> Decision:
        if self.backend is self.parser:
            return self.parser.decide(url, agent)
        rule = None if allowed else f"refused by {type(self.backend).__name__}"
        return Decision(allowed, rule=rule)
