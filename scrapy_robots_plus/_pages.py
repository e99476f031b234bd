"""`noindex` and `nofollow`: reading them, and the spider middleware that enforces them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from ._checks.body_files import readable
from ._checks.responses import rules_of
from ._checks.sitemaps import is_sitemap
from ._middleware import runtime_of
from ._requests.gateways import page_url, target_url
from ._requests.kinds import FIXED_AGENT, checked_origin
from ._robotstxt.page import PageRules
from ._scrapy.requests import user_agent_header
from ._settings.config import Config

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from typing_extensions import Self


def page_rules(response: Response, user_agent: str | None = None) -> PageRules:
    """The rules that a response gives to all robots and to the agent that asked for it."""
    agent = _agent_of(response.request) if user_agent is None else user_agent
    return PageRules(dict(rules_of(readable(response), agent).rules))


def _agent_of(request: Request | None) -> str:
    header = (request and user_agent_header(request)) or b""
    return (request and request.meta.get(FIXED_AGENT)) or header.decode("utf-8", "replace")


class PageRulesMiddleware:
    """Drops the requests of a `nofollow` page and the items of a `noindex` page."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._config = Config.from_settings(crawler.settings)
        if not (self._config.page_rules and crawler.settings.getbool("ROBOTSTXT_OBEY")):
            raise NotConfigured
        self._from_files: WeakKeyDictionary[Response, Response] = WeakKeyDictionary()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_input(self, response: Response) -> None:
        """A body that is in a file is read now, since the callback may move it."""
        if (in_memory := readable(response)) is not response:
            self._from_files[response] = in_memory

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any]
    ) -> Iterable[Any]:
        keeps = self._filter_for(response)
        yield from filter(keeps, result) if keeps else result

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        keeps = self._filter_for(response)
        async for output in result:
            if not keeps or keeps(output):
                yield output

    def _filter_for(self, response: Response | None) -> Callable[[object], bool] | None:
        """None if nothing is to be dropped."""
        if response is None:  # the output of an errback
            return None
        if hasattr(response, "body_file"):
            response = self._from_files.get(response) or readable(response)
        rules = rules_of(response, _agent_of(response.request)).rules
        said = self._config.page_rules.intersection(rules)
        origin = said and response.request and checked_origin(response.request)
        if not (origin and self._config.host_policy(origin.host).obey):
            return None
        # A sitemap's entries are the pages that the site wants crawled, not links to distrust.
        if "nofollow" in said and is_sitemap(response):
            said -= {"nofollow"}
        page = page_url(response.request, response)

        def keeps(output: object) -> bool:
            url, rule = page, "noindex"
            if isinstance(output, Request):
                url, rule = target_url(output), "nofollow"
            if rule not in said or output is None:
                return True
            runtime_of(self._crawler).reporter.page_rule(url, rule, page)
            return not self._config.enforce

        return keeps
