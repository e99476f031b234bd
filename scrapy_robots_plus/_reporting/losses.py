"""Whether a run has lost too many of its requests to pass for a good one."""

from collections import OrderedDict

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from .._answers.refusals import STATUSES, is_challenge
from .._eviction import make_room
from .._requests.gateways import target_url
from .._requests.keys import is_of_one_host, owner_of
from .._requests.origin import origin_of
from .._settings.config import Config

_REMEMBERED = 100_000


class Losses:
    """A request that a site has forbidden, or that the user's code has dropped, does not count."""

    def __init__(self, config: Config) -> None:
        self.max_share = config.max_loss
        self.lost = self.total = 0
        self._closed: dict[str, set[str]] = {}
        """For each host that is down or blocks us, the keys of its limits that are."""
        self._lost_pages: OrderedDict[int, int] = OrderedDict()
        """How often each was lost, by its hash."""

    @property
    def are_too_many(self) -> bool:
        return bool(self.lost) and self.lost / self.total > self.max_share

    def closed(self, key: str) -> None:
        self._closed.setdefault(_name_of(key), set()).add(key)

    def opened(self, key: str) -> None:
        if keys := self._closed.get(_name_of(key)):
            keys.discard(key)

    def dead_link(self) -> None:
        self.total += 1

    def given_up(self, request: Request) -> None:
        self.total += 1
        self._lose(request)

    def made_good(self, request: Request, result: object) -> int:
        """The losses of a page that the spider has asked for again, and has now got."""
        is_served = self._lost_pages and isinstance(result, Response) and result.status < 400
        count = self._lost_pages.pop(_page(request), 0) if is_served else 0
        self.lost, self.total = self.lost - count, self.total - count
        return count

    def ended(self, request: Request, result: object, is_broken: bool) -> str | None:
        """For what has left the downloader. Returns why it is lost, if it is.

        A page that `is_broken` is not, although another part of its host may be down.
        """
        status = result.status if isinstance(result, Response) else None
        is_error = isinstance(result, Failure) and not isinstance(result.value, IgnoreRequest)
        if not (status or is_error):
            return None
        self.total += 1
        if is_broken or not self._closed:
            return None
        if isinstance(result, Response) and is_challenge(result):
            cause = "block"
        elif (not status or status in STATUSES) and self._is_closed(request):
            cause = "block" if status == 403 else "outage"
        else:
            return None
        self._lose(request)
        return cause

    def _lose(self, request: Request) -> None:
        make_room(self._lost_pages, _REMEMBERED, lambda *_: False)
        page = _page(request)
        self.lost, self._lost_pages[page] = self.lost + 1, self._lost_pages.get(page, 0) + 1

    def _is_closed(self, request: Request) -> bool:
        origin = origin_of(target_url(request))
        return bool(origin and (self._closed.get(origin.host) or self._closed.get("*")))


def _page(request: Request) -> int:
    return hash((request.method, target_url(request), request.body))


def _name_of(key: str) -> str:
    """Which hosts a wider limit covers is not known here, so it stands for any that fails."""
    return owner_of(key) if is_of_one_host(key) else "*"
