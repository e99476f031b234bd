"""Two of Scrapy's downloader middlewares, whose entries in the chain we replace."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, MutableSequence
from functools import partial, wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.downloadermiddlewares.stats import DownloaderStats
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.request import request_httprepr

from .._answers.errors import Drop, Stopped, TurnedBack
from .._answers.files import Held
from .._requests.kinds import is_own

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

Methods = Mapping[str, MutableSequence[Any]]
_See = Callable[[Request, object], Awaitable[object] | None]


def see_before_retry(crawler: Crawler, methods: Methods, see: _See) -> None:
    """A second middleware could do this, but a set-up by hand names only one."""
    for kind in ("response", "exception"):
        chain = methods[f"process_{kind}"]
        for at, method in enumerate(chain):
            if isinstance(getattr(method, "__self__", None), RetryMiddleware):
                chain[at] = _after(see, method, kind, crawler.spider)
                break


def _after(see: _See, method: Callable[..., Any], kind: str, spider: object) -> Callable[..., Any]:
    takes = signature(method).parameters.get("spider")  # Scrapy passes it only to what it knows
    retry = partial(method, spider=spider) if takes and takes.default is Parameter.empty else method

    async def later(seeing: Awaitable[object], arguments: dict[str, Any]) -> object:
        await seeing
        return await ensure_awaitable(retry(**arguments))

    @wraps(method)
    def process(**arguments: Any) -> object:
        seeing = see(arguments["request"], arguments[kind])
        return later(seeing, arguments) if seeing else retry(**arguments)

    return process


def count_only_failures(methods: Methods) -> None:
    """Keeps the plugin's own exceptions out of the downloader's stats, which monitors read."""
    chain = methods["process_exception"]
    for at, method in enumerate(list(chain)):
        if getattr(method, "__func__", None) is DownloaderStats.process_exception:
            chain[at] = _filtered(method)


def _filtered(count: Any) -> Callable[[Request, Exception], None]:
    @wraps(count)
    def process(request: Request, exception: Exception) -> None:
        if isinstance(exception, (TurnedBack, Held)):  # it was counted, and has not left
            add = count.__self__.stats.inc_value
            add("downloader/request_count", -1)
            add(f"downloader/request_method_count/{request.method}", -1)
            add("downloader/request_bytes", -len(request_httprepr(request)))
        elif not isinstance(exception, Drop if is_own(request) else Stopped):
            count(request, exception)

    return process
