"""Keeping a refusal back until the pacer knows whether its page is asked for again."""

from collections.abc import Awaitable

from scrapy import Request
from scrapy.http import Response

from .._pacing.lane import PacingServices
from .._pacing.pacer import Pacer
from .._requests.kinds import checked_origin, is_content
from .._scrapy.httpcache import HttpCache


class Retrying:
    def __init__(self, services: PacingServices, pacer: Pacer, cache: HttpCache | None) -> None:
        self._scheduler, self._memory = services.scheduler, services.engine.memory
        self._pacer, self._cache = pacer, cache
        self.goes_again_after = pacer.goes_again_after

    def before_retry(self, request: Request, result: object) -> Awaitable[bool] | None:
        """Scrapy is about to try a refused page again or to give it up, as we have it do."""
        is_refused = self._pacer.is_in_doubt(request, result, is_last=False)
        return self._verdict(request, result) if is_refused else None

    async def goes_again(self, request: Request, response: Response) -> bool:
        """For a refusal that Scrapy does not know as one."""
        if self._cache and "cached" in response.flags and not self._pacer.is_refused(request):
            if self._cache.has_replayed_refusal(request, response):
                return True
            if (origin := checked_origin(request)) and is_content(request):
                self._pacer.replayed(request, origin, response)
        is_refused = self._pacer.is_in_doubt(request, response, is_last=True)
        goes_again = is_refused and await self._verdict(request, response)
        if self._cache and self._pacer.is_broken(request):
            self._cache.keep_last_answer(request, response)
        return goes_again

    async def _verdict(self, request: Request, result: object) -> bool:
        if isinstance(result, Response):
            self._memory.forget(result)
        with self._scheduler.set_aside(request):
            return await self._pacer.goes_again(request)
