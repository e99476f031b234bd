"""On what grounds each page was taken, for the report and for `response.meta`."""

from operator import attrgetter
from typing import Any

from scrapy import Request
from scrapy.http import Response

from .._answers.errors import Drop, RobotsForbidden
from .._answers.files import File
from .._reporting.report import timestamp, to_json
from .._reporting.reporter import Reporter
from .._requests.gateways import target_url
from .._requests.kinds import checked_origin
from .._requests.origin import origin_of
from .._robotstxt.parser import Decision
from .._robotstxt.printable import without_credentials
from .._settings.config import Config
from .checker import Checker
from .robots import Verdict

META_KEY = "robots_plus"
_UNCHECKED = Decision(True)
_MAX_GROUNDS = 4096
_VERSION = attrgetter("version")


class Record:
    def __init__(self, config: Config, checker: Checker, reporter: Reporter) -> None:
        self._config = config
        self._checker = checker
        self._reporter = reporter
        self._grounds: dict[object, tuple[dict[str, Any], str]] = {}

    def delivered(
        self,
        request: Request,
        response: Response,
        verdict: Verdict | None,
        redirected_to: str,
        drop: Drop | None,
        licenses: tuple[File, ...],
    ) -> None:
        """`verdict` is the one under which the request was sent, or that on where a browser or a
        service ended. `drop` and `licenses` are the response's own. Only a crawl that does not
        enforce lets a refused response by.
        """
        asked = target_url(request)
        url, unchecked = redirected_to or asked, None
        if not verdict or not verdict.rules or verdict.drop:
            if not origin_of(url):
                return
            verdict, unchecked = self._verdict(request, verdict)
        decision = (verdict and verdict.allowed_by) or _UNCHECKED
        if verdict and isinstance(verdict.drop, RobotsForbidden):
            drop = verdict.drop
        if isinstance(drop, RobotsForbidden):
            decision = drop.decision
        agent = verdict.agent if verdict else self._checker.robots.agent_of(request)
        files = verdict.files + licenses if verdict else licenses
        requested = without_credentials(asked) if url != asked else None
        facts, text = self._grounds_of(agent, decision, files, unchecked, requested)
        url, status, time = without_credentials(url), response.status, timestamp()
        # What is not enforced has had its `would-drop` event.
        is_allowed = not drop and (self._config.enforce or not (verdict and verdict.drop))
        if is_allowed and text:
            self._reporter.allowed(url, status, text, time)
        record = {"allowed": is_allowed, "url": url, "status": status, **facts, "time": time}
        # The spider may change its own copy.
        record["usage"], record["files"] = [*facts["usage"]], [*map(dict, facts["files"])]
        request.meta[META_KEY] = record

    def _grounds_of(
        self,
        agent: str,
        decision: Decision,
        files: tuple[File, ...],
        unchecked: str | None,
        requested: str | None,
    ) -> tuple[dict[str, Any], str]:
        """As fields, and as JSON if there is a report. Most pages of a host have the same."""
        rule = decision.rule, decision.line, decision.agent
        key = agent, rule, unchecked, requested, *map(_VERSION, files)
        if known := self._grounds.get(key):
            return known
        if len(self._grounds) >= _MAX_GROUNDS:
            self._grounds.clear()
        facts = {
            "user_agent": agent,
            "usage": sorted(self._config.usage),
            **dict(zip(("rule", "line", "agent"), rule, strict=True)),
            "files": self._reporter.consulted(tuple(dict.fromkeys(files))),
            "unchecked": unchecked,
            **({"requested_url": requested} if requested else {}),
        }
        text = to_json(facts)[1:-1] if self._config.report else ""
        return self._grounds.setdefault(key, (facts, text))

    def _verdict(self, request: Request, sent: Verdict | None) -> tuple[Verdict | None, str | None]:
        """With the reason, if the page came without a full check."""
        origin = checked_origin(request)
        if not origin:
            return None, "dont_obey_robotstxt"
        if not self._config.host_policy(origin.host).obey:
            return None, "ROBOTS_PLUS_HOSTS"
        # A page that a cache or another middleware answered was never sent.
        verdict = sent or self._checker.verdict_at_hand(request, origin)
        is_known = verdict and (not verdict.drop or isinstance(verdict.drop, RobotsForbidden))
        return verdict, None if is_known else "unreachable"
