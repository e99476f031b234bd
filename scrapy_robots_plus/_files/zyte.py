"""The parameters with which scrapy-zyte-api sends a request."""

from collections.abc import Mapping
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from .._scrapy.clients import Download

_REDIRECTS = (301, 302, 303, 307, 308)
_ROUTE_PARAMS = ("geolocation", "ipType")
# Every other flag asks for a browser or for extraction, where redirects cannot be turned off.
_PLAIN_FLAGS = ("httpResponseBody", "httpResponseHeaders", "responseCookies")
_PROXY_MODE_HEADERS = ("Zyte-Browser-Html", "Zyte-Disable-Follow-Redirect")


class Zyte:
    def __init__(self, settings: BaseSettings) -> None:
        self._by_default = settings.getbool("ZYTE_API_TRANSPARENT_MODE")
        self._default_params = settings.getdict("ZYTE_API_DEFAULT_PARAMS")
        self._automap_params = settings.getdict("ZYTE_API_AUTOMAP_PARAMS")

    def carries(self, meta: Mapping[str, Any]) -> bool:
        return _is_on(meta.get("zyte_api")) or _is_on(self._automap(meta))

    def plain_meta(self, meta: Mapping[str, Any]) -> dict[str, Any]:
        """The meta for a file that takes the route of a page with `meta`."""
        if not self.carries(meta):
            return {"zyte_api_automap": False} if self._by_default else {}
        # A session's checks are written for pages, and a file would fail them.
        plain: dict[str, Any] = {"zyte_api_session_enabled": False}
        if _is_on(own := meta.get("zyte_api")):
            params = {**only(_ROUTE_PARAMS, self._defaults(meta)), **only(_ROUTE_PARAMS, own)}
            params.update(httpResponseBody=True, httpResponseHeaders=True)
            return {**plain, "zyte_api": params, "zyte_api_default_params": False}
        unset = dict.fromkeys(self._automap_params.keys() - set(_ROUTE_PARAMS))  # as None does
        params = {**unset, **only(_ROUTE_PARAMS, self._automap(meta))}
        return {**plain, "zyte_api_automap": params} if params or not self._by_default else plain

    def hop_by_hop(self, download: Download, request: Request) -> Download:
        """Leaves the redirects of a plain HTTP request to Scrapy, so that each hop is checked."""
        meta = request.meta
        if not self.carries(meta):
            return download
        is_manual = _is_on(meta.get("zyte_api"))
        key = "zyte_api" if is_manual else "zyte_api_automap"
        given = meta.get(key)
        own = given if isinstance(given, Mapping) else {}
        params = {**(self._defaults(meta) if is_manual else self._automap_params), **own}
        if not _is_plain(params, request) or (is_manual and not params.get("httpResponseBody")):
            return download
        added = {"followRedirect": False}
        if is_manual or "httpResponseHeaders" in params:
            added["httpResponseHeaders"] = True  # for the `Location`

        async def one_hop(request: Request) -> Response:
            # Only meanwhile: the parameters are a part of the request's fingerprint.
            meta[key] = {**own, **added}
            try:
                response = await download(request)
            finally:
                meta[key] = given
                if given is None:
                    del meta[key]
            # The media pipelines set this, and would lose a file that plain Scrapy gets.
            if response.status in _REDIRECTS and meta.pop("handle_httpstatus_all", None):
                meta["handle_httpstatus_list"] = [n for n in range(600) if n not in _REDIRECTS]
            return response

        return one_hop

    def _automap(self, meta: Mapping[str, Any]) -> Any:
        return meta.get("zyte_api_automap", self._by_default)

    def _defaults(self, meta: Mapping[str, Any]) -> dict[str, Any]:
        return self._default_params if meta.get("zyte_api_default_params", True) else {}


def only(keys: tuple[str, ...], values: object) -> dict[str, Any]:
    given = values if isinstance(values, Mapping) else {}
    return {key: given[key] for key in keys if given.get(key) is not None}


def _is_plain(params: Mapping[str, Any], request: Request) -> bool:
    """False too if the user has chosen whether to follow redirects."""
    return (
        "followRedirect" not in params
        and all(name in _PLAIN_FLAGS for name, value in params.items() if value is True)
        # Scrapy does not know of a method that is set here, and would post again at each hop.
        and params.get("httpRequestMethod", "GET") == "GET"
        and not any(name in request.headers for name in _PROXY_MODE_HEADERS)
    )


def _is_on(params: object) -> bool:
    return bool(params) or params == {}
