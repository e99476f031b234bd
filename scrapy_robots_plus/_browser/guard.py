"""Checking and pacing the requests that a browser makes by itself."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from scrapy import Request
from scrapy.http import Response

from .._admission import Admission
from .._answers.errors import Drop, RobotsForbidden, describe, describe_error
from .._checks.checker import Checker
from .._checks.robots import Verdict
from .._pacing.lane import PacingServices
from .._pacing.pacer import Pacer
from .._reporting.reporter import Reporter
from .._requests.origin import Origin
from .._scrapy.clients import Download
from .._time.waits import MustWait

Send = Callable[[Download, Request, Origin], Awaitable[Response]]


class BrowserGuard:
    def __init__(
        self,
        services: PacingServices,
        admission: Admission,
        checker: Checker,
        pacer: Pacer,
        reporter: Reporter,
    ) -> None:
        self._config, self.clock = services.config, services.waits.clock
        self.checks_subresources = self._config.check_subresources
        self.admission = admission
        self._checker, self._pacer, self._reporter = checker, pacer, reporter
        self._deadlines: dict[Origin, float] = {}
        """Until when pages wait for each file that is on its way. A slow one costs time once."""

    async def admits_frame(
        self, request: Request, origin: Origin, for_file: float, for_turn: float
    ) -> bool:
        """The page is not loaded until its frames are, so they wait only for so many seconds."""
        verdict = await self._verdict_within(for_file, request, origin)
        if not self._lets_through(request, verdict):
            return False
        try:
            await asyncio.wait_for(self.admission.take_turn(request, origin, verdict), for_turn)
        except (asyncio.TimeoutError, Drop):
            self._reporter.blocked_in_page(request, "a frame whose turn did not come in time", True)
            return False
        return True

    async def admits_subresource(self, request: Request, origin: Origin, for_file: float) -> bool:
        return not self.checks_subresources or self._lets_through(
            request, await self._verdict_within(for_file, request, origin)
        )

    def has_turn(self, request: Request, origin: Origin) -> bool:
        """Whether a request still may go, now that its page is open. Raises `TurnedBack`."""
        try:
            self._pacer.admit_again(request, origin)
        except MustWait:
            return False
        return True

    async def _verdict_within(
        self, seconds: float, request: Request, origin: Origin
    ) -> Verdict | None:
        verdict, now = None, self.clock.now()
        try:
            verdict = self._checker.verdict_now(request, origin, has_waited=False)
        except MustWait:
            left = self._deadlines.setdefault(origin, now + seconds) - now
            with suppress(asyncio.TimeoutError):
                verdict = await asyncio.wait_for(self._checker.verdict(request, origin), left)
        if verdict and verdict.rules:
            self._deadlines.pop(origin, None)
        return verdict

    def _lets_through(self, request: Request, verdict: Verdict | None) -> bool:
        if not verdict:
            why = "its robots.txt has not arrived"
        elif isinstance(drop := verdict.drop, RobotsForbidden):
            why = describe(drop.decision)
        elif drop:
            why = f"its robots.txt is unreachable, {describe_error(drop.__cause__ or drop)}"
        else:
            return True
        self._reporter.blocked_in_page(request, why, self._config.enforce)
        return not self._config.enforce
