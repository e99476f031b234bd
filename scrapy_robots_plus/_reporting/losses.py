"""Whether a run has lost too many of its requests to pass for a good one."""

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from .._answers.refusals import STATUSES, is_challenge
from .._requests.gateways import target_url
from .._requests.origin import origin_of
from .._settings.config import Config

_WIDE_KEYS = ("*.", "hosts at ", "sites via ", "via ")
"""Which hosts such a limit covers is not known here, so it is taken to cover any that fails."""


class Losses:
    """A request that a site has forbidden, or that the user's code has dropped, does not count."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.max_share = config.max_loss
        self.lost = self.total = 0
        self._closed: dict[str, set[str]] = {}
        """For each host that is down or blocks us, the keys of its limits that are."""

    @property
    def are_too_many(self) -> bool:
        return bool(self.lost) and self.lost / self.total > self.max_share

    def closed(self, key: str) -> None:
        self._closed.setdefault(_name_of(key), set()).add(key)

    def opened(self, key: str) -> None:
        if keys := self._closed.get(_name_of(key)):
            keys.discard(key)

    def dropped(self, *, is_lost: bool) -> None:
        self.total += 1
        self.lost += is_lost

    def ended(self, request: Request, result: object) -> str | None:
        """For what has left the downloader. Returns why it is lost, if it is."""
        status = result.status if isinstance(result, Response) else None
        is_error = isinstance(result, Failure) and not isinstance(result.value, IgnoreRequest)
        if not (status or is_error):
            return None
        self.total += 1
        if not self._closed:
            return None
        if isinstance(result, Response) and is_challenge(result):
            cause = "block"
        elif (not status or status in STATUSES) and self._is_closed(request):
            cause = "block" if status == 403 else "outage"
        else:
            return None
        self.lost += 1
        return cause

    def _is_closed(self, request: Request) -> bool:
        origin = origin_of(target_url(request))
        name = origin and self._config.clock_of(origin.host)
        return bool(name and (self._closed.get(name) or self._closed.get("*")))


def _name_of(key: str) -> str:
    return "*" if key.startswith(_WIDE_KEYS) else key.partition("/")[0]
