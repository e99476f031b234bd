"""A page from Scrapy's HTTP cache reaches no site, so it needs no turn and no fresh file."""

from scrapy import Request
from scrapy.http import Response

from .._answers.retries import Retries
from .._settings.config import Config
from .engine import EngineAdapter

_MISSED = "_robots_plus_cache_missed"


def note_cache_miss(request: Request) -> None:
    """The cache has not answered after all, so the request must wait like any other."""
    request.meta[_MISSED] = True


class HttpCache:
    def __init__(self, engine: EngineAdapter, retries: Retries, config: Config) -> None:
        self._engine, self._retries, self._is_refusal = engine, retries, config.is_refusal

    def admitting(self, request: Request) -> None:
        self._retries.let_cache(request)

    def will_answer(self, request: Request) -> bool:
        return _MISSED not in request.meta and self._engine.is_cached(request)

    def sending(self, request: Request) -> None:
        request.meta.pop(_MISSED, None)

    def keep_last_answer(self, request: Request, response: Response) -> None:
        """Of a broken page, so that the next run replays it and does not test the page again."""
        if self._retries.let_cache(request) and "cached" not in response.flags:
            self._engine.cache(request, response)

    def has_replayed_refusal(self, request: Request, response: Response) -> bool:
        """If so, the next try goes to the site."""
        if not (self._is_refusal and self._is_refusal(response)):
            return False
        self._retries.keep_from_cache(request, is_stored=True)
        return True
