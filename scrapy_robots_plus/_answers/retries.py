"""Whether Scrapy will try a failed request again, and having it do so once more or not at all."""

from collections.abc import Iterable
from typing import Any

from scrapy import Request
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings, default_settings
from scrapy.utils.misc import load_object

from .._settings.components import entries_for, is_enabled

_MIDDLEWARE = "scrapy.downloadermiddlewares.retry.RetryMiddleware"
_KEPT_FROM_CACHE = "_robots_plus_kept_from_cache"
_KEPT_FROM_REDIRECT = "_robots_plus_kept_from_redirect"
_SPIDERS_COUNT = "_robots_plus_retry_times"
"""What `retry_times` was when the spider let go of the request."""
_MAY_HAVE_HAD_EFFECT = (403, 520)

Cause = int | Exception
"""A refusal's status, or the error that its download has raised."""


class Retries:
    def __init__(self, settings: BaseSettings, spider: object) -> None:
        self._spider = spider
        self._enabled = settings.getbool("RETRY_ENABLED") and (
            is_enabled(settings, "DOWNLOADER_MIDDLEWARES", _MIDDLEWARE)
            or not entries_for(settings, "DOWNLOADER_MIDDLEWARES", _MIDDLEWARE)
        )
        self._handles_all = settings.getbool("HTTPERROR_ALLOW_ALL")
        self._handled = [int(status) for status in settings.getlist("HTTPERROR_ALLOWED_CODES")]
        self._times = settings.getint("RETRY_TIMES")
        self._statuses = {int(status) for status in settings.getlist("RETRY_HTTP_CODES")}
        self._errors = _classes(settings.getlist("RETRY_EXCEPTIONS"))
        self._usual_errors = _classes(default_settings.RETRY_EXCEPTIONS)
        self._has_cache = settings.getbool("HTTPCACHE_ENABLED")

    def may_retry(self, request: Request, cause: Cause) -> bool:
        """False where the spider has asked to get such a failure itself."""
        is_usual = cause in default_settings.RETRY_HTTP_CODES or isinstance(
            cause, self._usual_errors
        )
        is_extra = not self.is_by_scrapy(cause)
        if not self._enabled or request.meta.get("dont_retry") or (is_usual and is_extra):
            return False
        is_risky = is_extra and (isinstance(cause, Exception) or cause in _MAY_HAVE_HAD_EFFECT)
        if request.method not in ("GET", "HEAD") and (is_risky or not self._allowed(request)):
            return False
        return isinstance(cause, Exception) or not self.is_handled(request, cause)

    def is_handled(self, request: Request, status: int) -> bool:
        # A media pipeline takes every status, only to log it.
        if status < 300 or request.callback is NO_CALLBACK:
            return False
        meta, handled = request.meta, getattr(self._spider, "handle_httpstatus_list", self._handled)
        handles_all = self._handles_all or meta.get("handle_httpstatus_all")
        return bool(handles_all or status in meta.get("handle_httpstatus_list", handled))

    def is_by_scrapy(self, cause: Cause) -> bool:
        return (
            cause in self._statuses if isinstance(cause, int) else isinstance(cause, self._errors)
        )

    def tries(self, request: Request, cause: Cause) -> int:
        """How often plain Scrapy asks for a page that always fails in this way."""
        is_retried = self._enabled and not request.meta.get("dont_retry")
        return self._allowed(request) + 1 if is_retried and self.is_by_scrapy(cause) else 1

    def allow_one_more(self, request: Request) -> None:
        """The failure still passes every middleware."""
        meta, allowed = request.meta, self._allowed(request)
        count = meta.get("retry_times", 0)
        if count > allowed or _SPIDERS_COUNT not in meta:
            meta[_SPIDERS_COUNT] = count
        meta["retry_times"] = min(count, allowed - 1)

    def allow_no_more(self, request: Request) -> None:
        meta = request.meta
        counts = meta.get("retry_times", 0), meta.pop(_SPIDERS_COUNT, 0), self._allowed(request)
        meta["retry_times"] = max(counts)

    def refund(self, request: Request) -> None:
        """A page has been served, so its refusals leave the spider all of its retries."""
        if _SPIDERS_COUNT in request.meta:
            request.meta["retry_times"] = request.meta.pop(_SPIDERS_COUNT)

    def keep_from_cache(self, request: Request, *, is_stored: bool = False) -> None:
        """Or the HTTP cache would store the failure, and replay it to each retry."""
        if self._has_cache and not request.meta.get("dont_cache"):
            request.meta.update({"dont_cache": True, _KEPT_FROM_CACHE: not is_stored})

    def let_cache(self, request: Request) -> bool:
        """Undoes `keep_from_cache`. True if there was anything to undo."""
        return bool(
            request.meta.pop(_KEPT_FROM_CACHE, False) and request.meta.pop("dont_cache", None)
        )

    def keep_from_redirect(self, request: Request, status: int | None) -> None:
        """Or a refusal that redirects would be followed, and its page never asked for again."""
        if status and 300 <= status < 400 and not request.meta.get("dont_redirect"):
            request.meta.update({"dont_redirect": True, _KEPT_FROM_REDIRECT: True})

    def let_redirect(self, request: Request) -> None:
        if request.meta.pop(_KEPT_FROM_REDIRECT, False):
            del request.meta["dont_redirect"]

    def _allowed(self, request: Request) -> int:
        allowed = request.meta.get("max_retry_times")
        return self._times if allowed is None else int(allowed)


def restore_count(request: Request) -> None:
    """Or an errback that counts its own retries would never reach its limit."""
    if count := request.meta.get(_SPIDERS_COUNT):
        request.meta["retry_times"] = max(request.meta.get("retry_times", 0), count)


def _classes(names: Iterable[Any]) -> tuple[type, ...]:
    return tuple(map(load_object, names))
