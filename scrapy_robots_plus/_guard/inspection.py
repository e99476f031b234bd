"""What a response itself shows: where a service's redirects ended, and its usage signals."""

from urllib.parse import urldefrag

from scrapy import Request
from scrapy.http import Response

from .._admission import Admission
from .._answers.errors import Drop, Stopped
from .._answers.files import File
from .._checks.body_files import readable
from .._checks.checker import Checker
from .._checks.page_licenses import PageLicenses, page_licenses
from .._checks.record import Record
from .._checks.responses import tags_of
from .._files.routes import led_to
from .._pacing.lane import PacingServices
from .._reporting.reporter import Reporter
from .._requests.gateways import page_url, target_url
from .._requests.kinds import CONTROL, ROBOTS_FETCH, checked_origin, is_content
from .._requests.origin import origin_of


class Inspection:
    def __init__(
        self, services: PacingServices, admission: Admission, checker: Checker, reporter: Reporter
    ) -> None:
        config = self._config = services.config
        self._scheduler = services.scheduler
        self._admission, self._checker, self._reporter = admission, checker, reporter
        self._record = Record(config, checker, reporter) if config.keeps_record else None

    async def inspect(self, request: Request, response: Response) -> Request | Response:
        """Raises a `Drop`. Returns the request if it is queued again, because a file that
        decides on the response could not be had.
        """
        if response.url != request.url and await self._is_end_unknown(request, response):
            return request
        if self._record and CONTROL not in request.meta and is_content(request):
            has_use = self._config.usage
            drop, files = await self._signals(request, response) if has_use else (None, ())
            if drop and self._queues_again(request, drop):
                return request
            if drop:
                self._admission.note(request, drop)
                if self._config.enforce:
                    raise drop
            ticket = self._admission.tickets.get(request)
            sent = (ticket.sent_under, ticket.redirected_to) if ticket else (None, "")
            self._record.delivered(request, response, *sent, drop, files)
        self._reporter.delivered(request)
        return response

    async def _is_end_unknown(self, request: Request, response: Response) -> bool:
        """Checks where a service has followed redirects to. True if the spider closed first."""
        url = page_url(request, response)
        # In a browser each hop has been checked, and a script can change the URL with no request.
        is_checked = "playwright" in response.flags or ROBOTS_FETCH in request.meta
        try:
            if not is_checked and urldefrag(url).url != urldefrag(target_url(request)).url:
                await self._admission.check_followed(request, url)
        except Stopped as stopped:
            if self._admission.take_back(request, stopped):
                return True
            self._admission.note(request, stopped)
            raise
        return False

    async def _signals(
        self, request: Request, response: Response
    ) -> tuple[Drop | None, tuple[File, ...]]:
        """What the response says against a declared use, and the licences that it names."""
        origin = checked_origin(request)
        if not (origin and self._config.host_policy(origin.host).obey):
            return None, ()
        url, response, checker = page_url(request, response), readable(response), self._checker
        if self._config.page_rules:
            tags_of(response)  # they need its tags anyway, so no search for words could spare that
        drop = checker.signals.refusal(url, response, checker.robots.agent_of(request))
        if not drop and (licenses := page_licenses(url, response)):
            return await self._check_licenses(request, url, licenses)
        return drop, ()

    async def _check_licenses(
        self, request: Request, url: str, licenses: PageLicenses
    ) -> tuple[Drop | None, tuple[File, ...]]:
        if not (origin := origin_of(url)):
            return None, ()
        page = request if url == target_url(request) else led_to(request, url)
        try:
            with self._scheduler.set_aside(request):
                verdict = await self._checker.page_verdict(page, origin, licenses)
        except Stopped as stopped:
            return stopped, ()
        return verdict.drop, verdict.terms

    def _queues_again(self, request: Request, drop: Drop) -> bool:
        is_postponed = self._config.enforce and self._admission.postpone(request, drop)
        return is_postponed or bool(self._admission.take_back(request, drop))
