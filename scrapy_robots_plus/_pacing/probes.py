"""Sending controls. They pass the middlewares, the checks and the pacer as any page does."""

from collections.abc import Callable

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from .._answers.errors import Stopped, TurnedBack
from .._requests.gateways import TARGET, is_routes_own
from .._requests.keys import part_in
from .._requests.kinds import CONTROL
from .._requests.origin import origin_of
from .._scrapy.engine import EngineAdapter
from .._time.waits import Waits
from .controls import NEW_SESSION, Control
from .findings import Findings
from .limit import Limit

_META = {"dont_retry": True, "dont_cache": True, "dont_redirect": True}
_BROWSER = ("playwright", "playwright_context")
_ABOUT_ONE_PAGE = (b"if-", b"range", b"content-")
_SHORT_GAP = 0.05


def out_of_step(state: Findings, sent_at: float) -> float:
    """Seconds. Just after a refusal, a limit that refuses every other request would serve it."""
    gap = max(state.search.gap, min(state.search.last_gap, _SHORT_GAP))
    return sent_at * 1000 % 3 * gap * state.blame(state.kind).is_mixed


class Controls:
    def __init__(
        self,
        engine: EngineAdapter,
        waits: Waits,
        request_like: Callable[[str, Request], Request],
    ) -> None:
        self._engine, self._waits = engine, waits
        self._request_like = request_like

    def send(self, limit: Limit, part_key: str = "", after: float = 0.0) -> None:
        """It goes as the page that was refused last would, so that only the URL differs."""
        control = (part_key and limit.controls.of(part_key)) or limit.control
        if limit.is_sending_control or not control:
            return
        limit.control_part = limit.controls.part_of(control)
        limit.is_control_a_probe = limit.state.wants_control
        page = limit.refused.request if limit.refused else Request(control.url)
        url, meta = limit.cache.prepare(control, limit.state)
        request = self._request_like(url, page)
        if control.via:
            request.meta[TARGET] = control.url
        if origin_of(page.url) == origin_of(request.url):  # it may have an API's key
            for name, values in page.headers.items():
                if not name.lower().startswith(_ABOUT_ONE_PAGE):
                    request.headers[name] = values
        request.meta.update(_META, **meta)
        if control.cookies == NEW_SESSION:
            request.headers.pop(b"Cookie", None)
        if limit.controls.may_change_session(control):  # which could log the spider out
            request.meta["dont_merge_cookies"] = True
        request.meta[CONTROL] = part_in(limit.key)
        request.meta.update({key: page.meta[key] for key in _BROWSER if key in page.meta})
        request.callback = NO_CALLBACK
        limit.is_sending_control, limit.controls_sent = True, limit.controls_sent + 1
        self._waits.spawn(self._download(limit, control, request, after))

    async def _download(
        self, limit: Limit, control: Control, request: Request, after: float
    ) -> None:
        number, response = limit.controls_sent, None
        try:
            if after:
                await self._waits.sleep(after)
            response = await self._engine.download(request)
            is_turned_back = is_routes_own(request, response)
        except Stopped:
            raise
        except Exception as error:  # the limit has heard of it, if it was the site's doing
            is_turned_back = isinstance(error, TurnedBack)
        if not limit.is_sending_control or limit.controls_sent != number:
            limit.cache.counted(request, response)
            return
        if not (is_turned_back or limit.cache.failed(control, request, response)):
            limit.controls.drop(control.url)  # a rule, a cache or a middleware has ended it
        limit.is_sending_control = False
        limit.notify()
