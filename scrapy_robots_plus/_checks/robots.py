"""What a robots.txt that is at hand says of a request. Nothing here waits or fetches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http.headers import Headers
from scrapy.utils.misc import build_from_crawler, load_object

from .._answers.errors import RobotsForbidden, RobotsUnreachable, describe_error
from .._answers.files import File
from .._requests.gateways import agent_before_rewrite, target_url
from .._requests.kinds import is_content
from .._requests.origin import Origin
from .._robotstxt.pace import NO_PACE, Pace
from .._robotstxt.parser import Decision, RobotsPlusParser
from .._robotstxt.printable import printable
from .._rules.rules import Rules
from .._scrapy.requests import user_agent_header
from .._settings.config import Config, SettingError

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


@dataclass(slots=True)
class Verdict:
    url: str
    """The request's target."""
    rules: Rules | None
    """None where `ROBOTS_PLUS_HOSTS` exempts the host, or its file is unreachable."""
    agent: str
    pace: Pace
    drop: RobotsForbidden | RobotsUnreachable | None
    terms: tuple[File, ...] = ()
    """The other files that were consulted."""
    allowed_by: Decision | None = None
    """The rule that lets the request go, if the crawl keeps a record and our parser decides."""

    @property
    def version(self) -> float:
        """Grows with each new robots.txt."""
        return self.rules.file.fetched_at if self.rules is not None else 0

    @property
    def files(self) -> tuple[File, ...]:
        return (self.rules.file, *self.terms) if self.rules else ()


class RobotsCheck:
    def __init__(self, crawler: Crawler, config: Config) -> None:
        """The crawler need not be running. Raises `SettingError` for a backend that is broken."""
        self._crawler, self.config = crawler, config
        self._backend = _load_backend(crawler)
        self.has_own_backend = self._backend is RobotsPlusParser
        settings = crawler.settings
        self.fixed_agent = _fixed_agent(settings["ROBOTSTXT_USER_AGENT"])
        header = Headers(settings.getdict("DEFAULT_REQUEST_HEADERS")).get("User-Agent")
        self._default_header = header.decode("utf-8", "replace") if header else None
        self._agent_setting: str | None = settings["USER_AGENT"]

    def agent_of(self, request: Request) -> str:
        return self.fixed_agent or own_agent(request) or self.default_agent

    @property
    def default_agent(self) -> str:
        if self.fixed_agent:
            return self.fixed_agent
        own = getattr(self._crawler.spider, "user_agent", self._agent_setting)
        return self._default_header or own or ""

    def read(self, file: File) -> Rules:
        if self.has_own_backend:
            return Rules(file)
        try:
            return Rules(file, build_from_crawler(self._backend, self._crawler, file.body))
        except Exception as error:
            # Reading the same bytes again would fail again, so this is not waited out.
            raise ValueError(f"ROBOTSTXT_PARSER raised {describe_error(error)}") from error

    def verdict(self, rules: Rules | None, request: Request, origin: Origin) -> Verdict:
        config, url, agent = self.config, target_url(request), self.agent_of(request)
        pace = NO_PACE
        drop: RobotsForbidden | RobotsUnreachable | None = None
        if rules is not None:
            uses = config.usage if config.usage and is_content(request) else frozenset()
            try:
                pace = rules.pace(agent)
                drop = rules.refusal(url, agent, uses, config.also_obey)
            except Exception as error:  # a backend that raises has not given permission
                name, why = type(rules.backend).__name__, describe_error(error)
                drop = RobotsUnreachable(f"{name} failed on {printable(url)}: {why}")
                drop.__cause__ = error
        delay = config.host_policy(origin.host).delay if config.hosts else None
        if pace is not NO_PACE or delay is not None:
            if delay is not None:
                pace = pace._replace(crawl_delay=delay, rates=())
            if not config.pacing:
                pace = pace._replace(crawl_delay=None, rates=())
            if not config.visit_time:
                pace = pace._replace(visit_times=())
            pace = pace if any(pace) else NO_PACE
        return Verdict(url, rules, agent, pace, drop)


def own_agent(request: Request) -> str | None:
    """The `User-Agent` that a request has been given for its site."""
    header = user_agent_header(request)
    return agent_before_rewrite(request) or (header.decode("utf-8", "replace") if header else None)


def _fixed_agent(value: object) -> str | None:
    names = value if isinstance(value, (list, tuple)) else [value or ""]
    if not all(isinstance(name, str) for name in names):
        raise SettingError(
            f"ROBOTSTXT_USER_AGENT must be a name or a list of names, not {printable(repr(value))}"
        )
    return ", ".join(map(str, names)) or None


def _load_backend(crawler: Crawler) -> Any:
    if not crawler.settings.getpriority("ROBOTSTXT_PARSER"):  # Scrapy's default
        return RobotsPlusParser
    try:
        backend = load_object(crawler.settings["ROBOTSTXT_PARSER"])
        build_from_crawler(backend, crawler, b"").allowed  # noqa: B018
    except Exception as error:
        raise SettingError(
            f"ROBOTSTXT_PARSER must name a working RobotParser class: {describe_error(error)}"
        ) from error
    return backend
