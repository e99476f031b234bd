"""An `Allow` may name a URL with escapes that aiohttp would decode. That URL is sent as it is."""

import re
from urllib.parse import unquote

from scrapy import Request
from scrapy.http import Response

from .._scrapy.clients import Download
from .robots import Verdict

_DECODED_IN_PATH = re.compile("%(?:2[16-9C]|3[ABD]|40)", re.IGNORECASE)
_DECODED_IN_QUERY = re.compile("%(?:2[17-9CF]|3[AF]|40)", re.IGNORECASE)


def keeping_spelling(download: Download, request: Request, verdict: Verdict) -> Download:
    path, mark, query = request.url.partition("?")
    sent = _DECODED_IN_PATH.sub(_decoded, path) + mark + _DECODED_IN_QUERY.sub(_decoded, query)
    if sent == request.url or not verdict.rules or request.meta.get("verbatim_url"):
        return download
    if verdict.rules.backend.allowed(sent, verdict.agent):
        return download

    async def verbatim(request: Request) -> Response:
        request.meta["verbatim_url"] = True
        try:
            return await download(request)
        finally:
            del request.meta["verbatim_url"]

    return verbatim


def _decoded(escape: re.Match[str]) -> str:
    return unquote(escape[0])
