"""The downloader middleware, and a spider's way to its rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.utils.asyncio import call_later, is_asyncio_available
from twisted.internet.defer import Deferred

from ._checks.checker import Checker
from ._requests.gateways import TARGET
from ._requests.kinds import checked_origin
from ._requests.origin import origin_of
from ._robotstxt.parser import RobotsPlusParser
from ._robotstxt.printable import printable
from ._runtime import Runtime, hand_back_stored_requests
from ._scrapy.clock import ScrapyClock
from ._settings.components import is_enabled
from ._settings.config import Config, SettingError

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from typing_extensions import Self


class RobotsPlusMiddleware:
    """Takes the place of Scrapy's `RobotsTxtMiddleware`.

    It drops what a site forbids, and makes each request wait for its host's turn.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        if not settings.getbool("ROBOTSTXT_OBEY"):
            crawler.signals.connect(hand_back_stored_requests, signals.spider_opened)
            raise NotConfigured
        config = Config.from_settings(settings)
        enforcer = "scrapy_robots_plus.PageRulesMiddleware"
        if config.page_rules and not is_enabled(settings, "SPIDER_MIDDLEWARES", enforcer):
            raise SettingError(
                f"ROBOTS_PLUS_PAGE_RULES needs {enforcer} to be enabled in SPIDER_MIDDLEWARES. "
                "scrapy_robots_plus.Addon does that, unless you have set it to None"
            )
        self._runtime = Runtime(crawler, config, ScrapyClock())
        self._runtime.connect()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Request | Response | None:
        if TARGET in request.meta:
            _check_target(request.meta[TARGET])
        origin, runtime = checked_origin(request), self._runtime
        if not (runtime.crawl or runtime.failure):
            runtime.join()
            return request  # it came in before our hooks did, so it starts again
        if not origin:
            return None
        if runtime.failure or not runtime.crawl:
            raise IgnoreRequest(str(runtime.failure))
        result = await runtime.crawl.guard.admit(request, origin)
        if result is request and not is_asyncio_available():
            await _next_turn()
        return result

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        crawl = self._runtime.crawl
        return await crawl.guard.received(request, response) if crawl else response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        crawl = self._runtime.crawl
        return crawl.guard.take_back(request, exception) if crawl else None


def runtime_of(crawler: Crawler) -> Runtime:
    middleware = crawler.get_downloader_middleware(RobotsPlusMiddleware)
    if not middleware:
        raise RuntimeError(
            "RobotsPlusMiddleware is not enabled: add scrapy_robots_plus.Addon to ADDONS, "
            "and leave ROBOTSTXT_OBEY on"
        )
    return middleware._runtime


def checker_of(crawler: Crawler) -> Checker:
    """The front of a running crawl: a request's verdict, and an origin's file."""
    return runtime_of(crawler).join().checker


async def rules_for(crawler: Crawler, url: str) -> RobotsPlusParser:
    """The robots.txt of a URL's origin, from the crawl's own fetch. Raises `RobotsUnreachable`."""
    origin = origin_of(url)
    if not origin:
        raise ValueError(f"rules_for takes an http or https URL, not {printable(url)!r}")
    rules = await checker_of(crawler).robots_txt(Request(url), origin)
    return rules.parser


def _check_target(url: object) -> None:
    if url is not None and not (isinstance(url, str) and origin_of(url)):
        raise ValueError(
            f'meta["{TARGET}"] must be an http or https URL, not {printable(repr(url))}'
        )


def _next_turn() -> Deferred[None]:
    """Without asyncio nothing else yields, and the engine would park a whole queue in one go."""
    turn: Deferred[None] = Deferred()
    call_later(0, turn.callback, None)
    return turn
