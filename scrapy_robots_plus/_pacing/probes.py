"""Sending controls. They pass the middlewares, the checks and the pacer as any page does."""

from collections.abc import Callable
from uuid import uuid4

from scrapy import Request
from scrapy.http.request import NO_CALLBACK
from w3lib.url import add_or_replace_parameter

from .._answers.errors import Stopped, TurnedBack
from .._answers.refusals import is_from_cache
from .._requests.gateways import TARGET, is_routes_own
from .._requests.kinds import CONTROL
from .._requests.origin import origin_of
from .._scrapy.engine import EngineAdapter
from .._time.waits import Waits
from .controls import CACHE_WILL_DO, MARKED, Control
from .limit import Limit

_META = {"dont_retry": True, "dont_cache": True, "dont_redirect": True}
_BROWSER = ("playwright", "playwright_context")
_ABOUT_ONE_PAGE = (b"if-", b"range", b"content-")
_MARK = "robots-plus-control"
_LONG_RUN = 8
"""Pages that are refused with none served between them."""
_SELDOM_THE_HOSTS = (403, 500)
"""These are mostly about one URL, which may also be a control with a parameter of ours."""


class Controls:
    def __init__(
        self,
        engine: EngineAdapter,
        waits: Waits,
        request_like: Callable[[str, Request], Request],
    ) -> None:
        self._engine, self._waits = engine, waits
        self._request_like = request_like

    def send(self, limit: Limit) -> None:
        """It goes as the page that was refused last would, so that only the URL differs."""
        if limit.is_sending_control or not (control := limit.control):
            return
        limit.is_control_a_probe = limit.state.wants_control
        page = limit.refused.request if limit.refused else Request(control.url)
        url, is_marked = control.via or control.url, _is_marked(control, limit)
        if is_marked:
            url = add_or_replace_parameter(url, _MARK, uuid4().hex[:8])
        request = self._request_like(url, page)
        is_seldom_hosts = (status := int(limit.state.kind.rstrip("+") or 0)) in _SELDOM_THE_HOSTS
        if is_marked:
            is_believed = limit.controls.takes_mark or not is_seldom_hosts
            request.meta[MARKED] = status if is_believed else None
        elif is_seldom_hosts and (limit.controls.takes_mark is False or not control.may_be_marked):
            request.meta[CACHE_WILL_DO] = True
        if control.via:
            request.meta[TARGET] = control.url
        if origin_of(page.url) == origin_of(request.url):  # it may have an API's key
            for name, values in page.headers.items():
                if not name.lower().startswith(_ABOUT_ONE_PAGE):
                    request.headers[name] = values
        request.meta.update(_META)
        _, slash, part = limit.key.partition("/")
        request.meta[CONTROL] = slash + part
        request.meta.update({key: page.meta[key] for key in _BROWSER if key in page.meta})
        request.callback = NO_CALLBACK
        limit.is_sending_control, limit.controls_sent = True, limit.controls_sent + 1
        self._waits.spawn(self._download(limit, control, request))

    async def _download(self, limit: Limit, control: Control, request: Request) -> None:
        number, controls, response = limit.controls_sent, limit.controls, None
        try:
            response = await self._engine.download(request)
            may_go_again = is_routes_own(request, response)
        except Stopped:
            raise
        except Exception as error:  # the limit has heard of it, if it was the site's doing
            may_go_again = isinstance(error, TurnedBack)
        is_unheard = limit.is_sending_control and limit.controls_sent == number
        is_cached = bool(response and is_from_cache(response))
        if MARKED not in request.meta:
            controls.has_met_cache |= is_cached
            may_go_again |= is_cached and _is_marked(control, limit)
        elif is_unheard and not may_go_again:
            controls.takes_mark, may_go_again = False, True
        elif response and response.status == 200:
            controls.takes_mark = True
        elif not is_unheard:
            controls.has_met_cache = True
        if is_unheard:
            if not may_go_again:  # it is forbidden, a cache answers it, or a middleware ends it
                controls.drop(control.url)
            limit.is_sending_control = False
            limit.notify()


def _is_marked(control: Control, limit: Limit) -> bool:
    """A cache goes on serving a page while the host behind it is closed. Where one is seen, or
    would explain a long run of refusals, a parameter that is new to it takes the control past it.
    """
    controls = limit.controls
    may_have_cache = controls.has_met_cache or limit.state.newly_refused >= _LONG_RUN
    return may_have_cache and control.may_be_marked and controls.takes_mark is not False
