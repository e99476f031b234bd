"""Sending controls. They pass the middlewares, the checks and the pacer as any page does."""

from collections.abc import Callable
from uuid import uuid4

from scrapy import Request
from scrapy.http.request import NO_CALLBACK
from w3lib.url import add_or_replace_parameter

from .._answers.errors import RobotsForbidden, Stopped, TurnedBack
from .._answers.refusals import STATUSES, is_from_cache
from .._requests.gateways import TARGET, is_routes_own, target_url
from .._requests.kinds import CONTROL
from .._requests.origin import origin_of
from .._scrapy.engine import EngineAdapter
from .._time.waits import Waits
from .controls import Control
from .limit import Limit

_META = {"dont_retry": True, "dont_cache": True, "dont_redirect": True}
_BROWSER = ("playwright", "playwright_context")
_ABOUT_ONE_PAGE = (b"if-", b"range", b"content-")
_MARK = "robots-plus-control"
_LONG_RUN = 8
"""Pages that are refused with none served between them."""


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
        request = self._request_like(_url_of(control, limit), page)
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
        number, controls = limit.controls_sent, limit.controls
        is_marked = target_url(request) != control.url
        try:
            response = await self._engine.download(request)
            is_cached = is_from_cache(response)
            controls.has_met_cache |= is_cached or (is_marked and response.status in STATUSES)
            may_go_again = (is_cached and not is_marked and control.may_be_marked) or is_routes_own(
                request, response
            )
        except Stopped:
            raise
        except Exception as error:  # the limit has heard of it, if it was the site's doing
            may_go_again = isinstance(error, TurnedBack)
            if isinstance(error, RobotsForbidden) and is_marked and not controls.has_met_cache:
                may_go_again = controls.is_mark_forbidden = True
        if limit.is_sending_control and limit.controls_sent == number:  # no answer has come
            if not may_go_again:  # it is forbidden, a cache answers it, or a middleware ends it
                controls.drop(control.url)
            limit.is_sending_control = False
            limit.notify()


def _url_of(control: Control, limit: Limit) -> str:
    """A cache goes on serving a page while the host behind it is closed. Where one is seen, or
    would explain a long run of refusals, a parameter that is new to it takes the control past it.
    """
    controls, is_long_run = limit.controls, limit.state.newly_refused >= _LONG_RUN
    may_have_cache = controls.has_met_cache or (is_long_run and not controls.is_mark_forbidden)
    if may_have_cache and control.may_be_marked:
        return add_or_replace_parameter(control.url, _MARK, uuid4().hex[:8])
    return control.via or control.url
