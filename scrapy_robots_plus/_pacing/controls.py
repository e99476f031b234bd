"""Controls: asking again for a page that was served, to see whether its host is open."""

import re
from collections import OrderedDict
from itertools import chain, islice
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from .._answers.refusals import is_from_cache
from .._eviction import make_room
from .._requests.gateways import TARGET, unquoted
from .._requests.keys import owner_of, part_in
from .._requests.origin import origin_of
from .._robotstxt.paths import path_and_query
from .places import keys_around

_MAY_HAVE_EFFECT = re.compile(
    r"(?<![a-z])(add|buy|cancel|cart|checkout|confirm|cursor|delete|like|log.?(in|out|off)|next"
    r"|poll|remove|reset|scroll|set|sign.?(in|out)|token|(un)?subscribe|vote)(?![a-z])",
    re.IGNORECASE,
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LARGE = 1_000_000
_MAX_PARTS, _EACH_PART = 32, 3
_REMEMBERED_URLS = 2000
NEW_SESSION = 1000
"""As `Control.cookies`: it was asked for with none and has set some, as a login form does."""


class Control(NamedTuple):
    """The least is the plainest."""

    cookies: int
    """How many it has changed, and may change again."""
    may_be_cached: bool
    """A cache goes on serving it while the server is down. A home page often has one."""
    has_query: bool
    is_large: bool
    length: int
    url: str
    via: str = ""
    """The gateway's URL for it, if only the spider can make that."""

    @classmethod
    def from_shared(cls, url: str, cookies: str) -> "Control":
        return cls(int(cookies), False, False, False, len(url), url)

    @property
    def grade(self) -> tuple[int, ...]:
        """Only those of the best grade take turns."""
        return self.cookies, self.may_be_cached, self.has_query, self.is_large

    @property
    def shared(self) -> list[str]:
        """For other workers and runs. Empty if a query or a login may hold a secret."""
        is_private = self.has_query or "@" in self.url or self.via
        return [] if is_private else [self.url, str(self.cookies)]

    @property
    def is_safe(self) -> bool:
        return not _MAY_HAVE_EFFECT.search(_CAMEL_HUMP.sub("-", path_and_query(self.url)))


class KnownControls:
    """The plainest pages of each part. A limit may cover only the part whose page it refuses.

    They take turns while they are refused, since a page may break after it was served.
    """

    def __init__(self) -> None:
        self._by_part: dict[str, list[Control]] = {}
        self._dropped: set[str] = set()

    def offer(self, part: str, control: Control | None) -> None:
        """With no control, a page has been served that cannot be one."""
        known = self._by_part[part] = self._by_part.pop(part, [])  # as the latest
        if control and self._is_worth_keeping(control, known):
            best = sorted([*known, control])[:_EACH_PART]
            self._by_part[part] = [each for each in best if each.grade == best[0].grade]
        if len(self._by_part) > _MAX_PARTS:  # a part with one page may never come again
            older = islice(self._by_part, _MAX_PARTS // 2)
            del self._by_part[min(older, key=lambda each: len(self._by_part[each]))]

    def of(self, part: str) -> Control | None:
        return next(iter(self._by_part.get(part, ())), None)

    def part_of(self, control: Control) -> str:
        return next(
            (part for part, known in self._by_part.items() if control in known and "/" in part), ""
        )

    def is_one_of_many(self, part: str) -> bool:
        """Whether a part has a control, and another part has been served too."""
        return bool(self.of(part)) and any("/" in each and each != part for each in self._by_part)

    def has_only_others_for(self, part: str) -> bool:
        return "/" in part and self._by_part.get(part) == [] and any(self._by_part.values())

    def within(self, scope: str) -> Control | None:
        """Of a part and those that it holds, of a host, or of all hosts for ""."""
        return min(
            (x[0] for key, x in self._by_part.items() if x and scope in _around(key)), default=None
        )

    def best_for(self, part: str, scope: str) -> Control | None:
        """The part's own, or else the nearest within the scope."""
        around = _around(part)
        nearest = around[: around.index(scope) + 1] if scope in around else [scope]
        return self.of(part) or next(filter(None, map(self.within, nearest)), None)

    def may_change_session(self, control: Control) -> bool:
        """Cookies that every page changes are only renewed, and the spider needs the newest."""
        others = [x.cookies for x in chain(*self._by_part.values()) if x.url != control.url]
        is_usual = control.cookies == min(others, default=0) < NEW_SESSION
        return bool(control.cookies) and not is_usual

    def refused(self, url: str) -> None:
        for known in self._by_part.values():
            known.sort(key=lambda control: control.url in (url, url.partition("?")[0]))

    def drop_all(self) -> None:
        self._dropped.update(each.url for known in self._by_part.values() for each in known)
        self._by_part = {}

    def drop(self, url: str) -> None:
        self._dropped.add(url)
        left = {part: [x for x in known if x.url != url] for part, known in self._by_part.items()}
        self._by_part = {part: known for part, known in left.items() if known}

    def _is_worth_keeping(self, control: Control, known: list[Control]) -> bool:
        if control in known or control.url in self._dropped:
            return False
        return (len(known) < _EACH_PART or control < max(known)) and control.is_safe


def _around(key: str) -> tuple[str, ...]:
    return *keys_around(owner_of(key), part_in(key)), ""


class Candidates:
    """Each host's plainest page, for when it first refuses one.

    A spider that has had a URL twice expects another answer each time, as from a cursor. A control
    would take one of them away from it.
    """

    def __init__(self, max_hosts: int) -> None:
        self._max_hosts = max_hosts
        self._best: OrderedDict[str, Control] = OrderedDict()
        self._is_repeated: OrderedDict[str, bool] = OrderedDict()

    def served(self, host: str, control: Control) -> bool:
        """False if the spider has had it before."""
        best = self._best.get(host)
        is_best = bool(best and best.url == control.url)
        is_repeated = is_best or control.url in self._is_repeated
        self._is_repeated[control.url] = is_repeated
        if len(self._is_repeated) > _REMEMBERED_URLS:
            self._is_repeated.popitem(last=False)
        if is_best:
            del self._best[host]
        elif not is_repeated and (not best or control < best) and control.is_safe:
            make_room(self._best, self._max_hosts, lambda *_: False)
            self._best[host] = control
        return not is_repeated

    def of(self, host: str, earlier: Control | None = None) -> Control | None:
        """`earlier` has come with a request, which a middleware may have moved to a mirror."""
        origin = earlier and not self.is_repeated(earlier.url) and origin_of(earlier.url)
        return self._best.get(host, earlier if origin and origin.host == host else None)

    def is_repeated(self, url: str) -> bool:
        return self._is_repeated.get(url, False)


def control_from(request: Request, url: str, response: Response) -> Control | None:
    """`url` is the request's target."""
    if request.method != "GET" or response.status != 200 or request.meta.get("dont_retry"):
        return None
    via = request.url if url != request.url and TARGET in request.meta else ""
    if via and unquoted(url) not in unquoted(via):
        return None  # the gateway takes its target from elsewhere, such as a header
    is_large = hasattr(response, "body_file") or len(response.body) > _LARGE
    is_home = url.count("/") < 3 + url.endswith("/") and "?" not in url
    may_be_cached, cookies = is_home or is_from_cache(response), _cookies(request, response)
    return Control(cookies, may_be_cached, "?" in url, is_large, len(url), url, via)


def _cookies(request: Request, response: Response) -> int:
    if not (lines := response.headers.getlist(b"Set-Cookie")):
        return 0
    if not (sent := request.headers.get(b"Cookie")):
        return NEW_SESSION
    return len({line.partition(b";")[0].strip() for line in lines} - set(sent.split(b"; ")))
