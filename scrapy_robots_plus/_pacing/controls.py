"""Controls: asking again for a page that was served, to see whether its host is open."""

import re
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from .._answers.refusals import is_from_cache
from .._requests.gateways import TARGET, target_url
from .._robotstxt.paths import path_and_query

_MAY_HAVE_EFFECT = re.compile(
    r"(?<![a-z])(add|buy|cancel|cart|checkout|confirm|delete|like|log.?(in|out|off)|remove|reset"
    r"|set|sign.?(in|out)|token|(un)?subscribe|vote)(?![a-z])",
    re.IGNORECASE,
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LARGE = 1_000_000
_MAX_PARTS = 32


class Control(NamedTuple):
    """The least is the plainest."""

    is_cached: bool
    """A cache goes on serving it while the server is down."""
    has_query: bool
    is_large: bool
    length: int
    url: str

    @property
    def may_be_shared(self) -> bool:
        """A query or a login may hold a secret, which is not for the store."""
        return not (self.has_query or "@" in self.url)

    @property
    def is_safe(self) -> bool:
        return not _MAY_HAVE_EFFECT.search(_CAMEL_HUMP.sub("-", path_and_query(self.url)))


class KnownControls:
    """The plainest page of each part. A limit may cover only the part whose page it refuses."""

    def __init__(self) -> None:
        self._by_part: dict[str, Control] = {}
        self._dropped: set[str] = set()

    def offer(self, part: str, control: Control | None) -> None:
        old = self._by_part.get(part)
        if not control or (old and old <= control) or control.url in self._dropped:
            return
        if control.is_safe:
            self._by_part[part] = control
            if len(self._by_part) > _MAX_PARTS:
                del self._by_part[next(iter(self._by_part))]

    def of(self, part: str) -> Control | None:
        return self._by_part.get(part)

    def best_for(self, part: str) -> Control | None:
        return self._by_part.get(part) or min(self._by_part.values(), default=None)

    def drop(self, control: Control) -> None:
        self._dropped.add(control.url)
        self._by_part = {part: each for part, each in self._by_part.items() if each != control}


def control_from(request: Request, response: Response) -> Control | None:
    if request.method != "GET" or response.status != 200:
        return None
    if request.meta.get("dont_retry") or TARGET in request.meta:
        return None  # the spider wants it sent once, or by a gateway that only the spider knows
    url = target_url(request)
    is_large = hasattr(response, "body_file") or len(response.body) > _LARGE
    return Control(is_from_cache(response), "?" in url, is_large, len(url), url)
