"""On what grounds each page was taken, for the report and for `response.meta`."""

from scrapy import Request
from scrapy.http import Response

from .._policy.answers import File
from .._policy.config import Config
from .._policy.errors import Refusal, RobotsForbidden
from .._policy.gateways import target_url
from .._policy.origin import origin_of
from .._policy.requests import checked_origin
from .._reporting.report import timestamp
from .._reporting.reporter import Reporter
from .._robotstxt.parser import Decision
from .._robotstxt.printable import without_credentials
from .checker import Checker
from .robots import Verdict

META_KEY = "robots_plus"
_UNCHECKED = Decision(True)


class Record:
    def __init__(self, config: Config, checker: Checker, reporter: Reporter) -> None:
        self._config = config
        self._checker = checker
        self._reporter = reporter

    def delivered(
        self,
        request: Request,
        response: Response,
        verdict: Verdict | None,
        redirected_to: str,
        refusal: Refusal | None,
        licenses: tuple[File, ...],
    ) -> None:
        """`verdict` is the one under which the request was sent, or that on where a browser or a
        service ended. `refusal` and `licenses` are the response's own. Only a crawl that does not
        enforce lets a refused response by.
        """
        url, unchecked = redirected_to or target_url(request), None
        if not verdict or not verdict.rules or verdict.refusal:
            if not origin_of(url):
                return
            verdict, unchecked = self._verdict(request, verdict)
        decision = _UNCHECKED
        if verdict and isinstance(verdict.refusal, RobotsForbidden):
            refusal = verdict.refusal
        if isinstance(refusal, RobotsForbidden):
            decision = refusal.decision
        elif verdict and verdict.rules:
            decision = verdict.rules.explain(url, verdict.agent, allowed=True)
        files = (*(verdict.files if verdict else ()), *licenses)
        facts = {
            "url": without_credentials(url),
            "status": response.status,
            "user_agent": verdict.agent if verdict else self._checker.robots.agent_of(request),
            "usage": sorted(self._config.usage),
            "rule": decision.rule,
            "line": decision.line,
            "agent": decision.agent,
            "files": self._reporter.consulted(tuple(dict.fromkeys(files))),
            "unchecked": unchecked,
            "time": timestamp(),
        }
        if url != target_url(request):
            facts["requested_url"] = without_credentials(target_url(request))
        # What is not enforced has had its `would-drop` event.
        is_allowed = not refusal and (self._config.enforce or not (verdict and verdict.refusal))
        if is_allowed:
            self._reporter.allowed(facts)
        request.meta[META_KEY] = {"allowed": is_allowed, **facts}

    def _verdict(self, request: Request, sent: Verdict | None) -> tuple[Verdict | None, str | None]:
        """With the reason, if the page came without a full check."""
        origin = checked_origin(request)
        if not origin:
            return None, "dont_obey_robotstxt"
        if not self._config.host_policy(origin.host).obey:
            return None, "ROBOTS_PLUS_HOSTS"
        # A page that a cache or another middleware answered was never sent.
        verdict = sent or self._checker.verdict_at_hand(request, origin)
        is_known = verdict and (not verdict.refusal or isinstance(verdict.refusal, RobotsForbidden))
        return verdict, None if is_known else "unreachable"
