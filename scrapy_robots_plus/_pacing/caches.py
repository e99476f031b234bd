"""A site's cache goes on serving a control while the host behind it is closed.

Where a cache is seen, or would explain a long run of refusals, the control is *marked* with a
parameter that is new to the cache. A site may object to the mark, so that is tested too.
"""

from typing import Any
from uuid import uuid4

from scrapy import Request
from scrapy.http import Response
from w3lib.url import add_or_replace_parameter

from .._answers.refusals import STATUSES, is_from_cache
from .._requests.gateways import is_routes_own
from .answer import status_of
from .controller import Controller
from .controls import Control

_MARK = "robots-plus-control"
_LONG_RUN = 8
"""Pages that are refused with none served between them."""
ABOUT_ONE_URL = (403, 500)
"""These seldom mean that a host is closed, and a site may send them for the mark."""
_BELIEVED = "_robots_plus_believed"
"""The meta key for the refusal that counts if the control is marked. 0 is a failed download."""
_TRUSTS_CACHE = "_robots_plus_trusts_cache"


class SiteCache:
    """What one limit's controls have shown of it."""

    def __init__(self) -> None:
        self._is_seen = False
        self._takes_mark: bool | None = None

    def prepare(self, control: Control, state: Controller) -> tuple[str, dict[str, Any]]:
        """The URL and the meta of the next control."""
        status = status_of(state.kind)
        if not self._may_mark(control):
            return control.via or control.url, {_TRUSTS_CACHE: status in ABOUT_ONE_URL}
        if not self._is_seen and state.newly_refused < _LONG_RUN:
            return control.url, {}
        believed = status if self._takes_mark or status not in ABOUT_ONE_URL else None
        return add_or_replace_parameter(control.url, _MARK, uuid4().hex[:8]), {_BELIEVED: believed}

    def counted(self, request: Request, response: Response | None) -> None:
        """A control has been served or refused."""
        if _BELIEVED not in request.meta:
            return
        if response and response.status == 200:
            self._takes_mark = True
        else:
            self._is_seen = True

    def failed(self, control: Control, request: Request, response: Response | None) -> bool:
        """A control has shown nothing. True if it is worth sending in another way."""
        if _BELIEVED in request.meta:
            self._takes_mark = False
            return True
        is_cached = bool(response and is_from_cache(response))
        self._is_seen |= is_cached
        return is_cached and self._may_mark(control)

    def _may_mark(self, control: Control) -> bool:
        """A query may be signed, and a gateway's URL is the spider's."""
        return self._takes_mark is not False and not (control.has_query or control.via)


def says_nothing(control: Request, result: Response | BaseException) -> bool:
    """Whether a control's answer may be a cache's, or an answer to the mark alone."""
    meta = control.meta
    if not isinstance(result, Response):
        return bool(meta.get(_BELIEVED, 0) != 0)
    if _BELIEVED in meta and result.status not in (200, meta[_BELIEVED]):
        return not is_routes_own(control, result)
    return result.status not in STATUSES and not meta.get(_TRUSTS_CACHE) and is_from_cache(result)
