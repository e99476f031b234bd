"""What a site's files say of a request."""

from __future__ import annotations

from typing import Any, NamedTuple

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.http.headers import Headers
from scrapy.utils.misc import build_from_crawler

from .._errors import RobotsForbidden, RobotsUnreachable, describe_error
from .._policy.answers import File
from .._policy.origin import Origin
from .._policy.rules import Rules
from .._text.pace import NO_PACE, Pace
from .._text.parser import Decision, RobotsPlusParser
from .._text.paths import path_and_query
from .._text.printable import printable
from .._text.tdmrep import RESERVED_USES, Reservations
from .context import Context
from .fetch import HOP, ROBOTS_TXT, Fetcher
from .internals import user_agent_header
from .registry import Registry

_TDMREP = "/.well-known/tdmrep.json"


class Verdict(NamedTuple):
    rules: Rules | None
    """None where `ROBOTS_PLUS_HOSTS` exempts the host, or its file is unreachable."""
    agent: str
    pace: Pace
    refusal: RobotsForbidden | RobotsUnreachable | None


class Judge:
    def __init__(self, context: Context, fetcher: Fetcher, backend: Any) -> None:
        self._crawler, self._config = context.crawler, context.config
        self._backend = backend
        is_ours = backend is RobotsPlusParser  # another's parser may be slow, or keep state
        self.robots = Registry(
            context, fetcher, ROBOTS_TXT, self.read_rules, self._announce, may_reread=is_ours
        )
        self._reservations = (
            Registry(context, fetcher, _TDMREP, lambda file: Reservations(file.body))
            if self._config.usage & RESERVED_USES
            else None
        )
        settings = self._crawler.settings
        self.fixed_agent: str | None = settings["ROBOTSTXT_USER_AGENT"] or None
        header = Headers(settings.getdict("DEFAULT_REQUEST_HEADERS")).get("User-Agent")
        own = getattr(self._crawler.spider, "user_agent", settings["USER_AGENT"])
        self._default_agent: str = header.decode("latin-1") if header else own or ""

    def agent_of(self, request: Request) -> str:
        if self.fixed_agent:
            return self.fixed_agent
        header = user_agent_header(request)
        return header.decode("latin-1") if header else self._default_agent

    async def verdict(self, request: Request, origin: Origin) -> Verdict:
        """Raises `Parked` for a request that can wait for the files in a room."""
        if not self._config.host_policy(origin.host).obey:
            return self.under(None, request, origin)
        try:
            rules = await self.robots.get(origin, request)
            verdict = self.under(rules, request, origin)
        except RobotsUnreachable as error:
            return self.under(None, request, origin)._replace(refusal=error)
        if self._reservations and not verdict.refusal and is_content(request):
            refusal = await self._reservation(request, origin, rules, verdict.agent)
            return verdict._replace(refusal=refusal)
        return verdict

    def under(self, rules: Rules | None, request: Request, origin: Origin) -> Verdict:
        """The verdict of a robots.txt that is at hand."""
        config, agent = self._config, self.agent_of(request)
        pace = NO_PACE
        refusal: RobotsForbidden | RobotsUnreachable | None = None
        if rules:
            uses = config.usage if config.usage and is_content(request) else frozenset()
            try:
                pace, refusal = rules.pace(agent), rules.refusal(request.url, agent, uses)
            except Exception as error:  # a backend that raises has not given permission
                refusal = RobotsUnreachable(
                    f"{type(rules.backend).__name__} failed on {printable(request.url)}: "
                    + describe_error(error)
                )
                refusal.__cause__ = error
        delay = config.host_policy(origin.host).delay
        if pace is not NO_PACE or delay is not None:
            if delay is not None:
                pace = pace._replace(crawl_delay=delay, rates=())
            if not config.pacing:
                pace = pace._replace(crawl_delay=None, rates=())
            if not config.visit_time:
                pace = pace._replace(visit_times=())
            pace = pace if any(pace) else NO_PACE
        return Verdict(rules, agent, pace, refusal)

    async def _reservation(
        self, request: Request, origin: Origin, rules: Rules, agent: str
    ) -> RobotsForbidden | RobotsUnreachable | None:
        assert self._reservations
        if not rules.parser.allowed(_TDMREP, agent):
            return None
        try:
            reservations = await self._reservations.get(origin, request)
        except RobotsUnreachable as error:
            return error
        if location := reservations.reserving(request.url):
            rule = f"tdm-reservation: 1 for {location} in {_TDMREP}"
            return RobotsForbidden(request.url, Decision(False, rule=rule), "usage")
        return None

    def read_rules(self, file: File) -> Rules:
        if self._backend is RobotsPlusParser:
            return Rules(file)
        try:
            return Rules(file, build_from_crawler(self._backend, self._crawler, file.body))
        except Exception as error:
            # Reading the same bytes again would fail again, so this is not waited out.
            raise ValueError(f"ROBOTSTXT_PARSER raised {describe_error(error)}") from error

    async def _announce(self, rules: Rules, request: Request) -> None:
        if parsed := getattr(scrapy_signals, "robots_parsed", None):  # from Scrapy 2.18
            await self._crawler.signals.send_catch_log_async(
                parsed, robotparser=rules.backend, request=request
            )


def is_content(request: Request) -> bool:
    """Usage signals do not apply to the files that carry them."""
    return HOP not in request.meta and not is_robots_txt(request)


def is_robots_txt(request: Request) -> bool:
    return request.url.endswith(ROBOTS_TXT) and path_and_query(request.url) == ROBOTS_TXT
