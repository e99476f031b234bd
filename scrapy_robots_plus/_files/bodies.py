"""A file's body: when its download has gone far enough, and what of it counts."""

import gzip
import html
import re
import zlib
from contextlib import suppress
from io import BytesIO
from typing import Any

from scrapy.http import Response

from .._answers.files import ServerError
from .._robotstxt.lines import MAX_SIZE, cut

_RENDERED = re.compile(rb"<body[^<>]*>\s*<pre[^<>]*>([^<]*)</pre>\s*</body>")
_PACKED = re.compile("gzip|deflate|br|zstd|compress")
_RANGE = re.compile(rb"(\d{1,20})-(\d{1,20})/(\d{1,20})")


class Meter:
    """Measures a body as it arrives, unpacked if it is gzip."""

    def __init__(self) -> None:
        self._received = self._size = 0
        self._inflater: Any = None

    def is_full_after(self, data: bytes) -> bool:
        if not self._received and data.startswith(b"\x1f"):
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self._received += len(data)
        if self._inflater and not self._inflater.eof:
            with suppress(zlib.error):
                data = self._inflater.decompress(data, MAX_SIZE + 1)
        self._size += len(data)
        return self.is_full

    @property
    def is_full(self) -> bool:
        return self._size > MAX_SIZE or self._received > 2 * MAX_SIZE


def unpacked(response: Response, meter: Meter) -> Response:
    """Scrapy would drop a body that unpacks past the cap, where its first lines must count."""
    body, encoding = response.body, _encoding(response)
    if not 200 <= response.status < 300:
        body = b""
    elif _is_cut(response) and not meter.is_full:
        raise ServerError("the body was cut off")
    elif encoding in ("gzip", "x-gzip"):
        body = _gunzip(body)
    elif encoding:
        return response
    if (body := cut(body)) == response.body and not encoding:
        return response
    headers = response.headers.copy()
    for name in ("Content-Encoding", "Content-Length"):
        headers.pop(name, None)
    return response.replace(body=body, headers=headers)


def _encoding(response: Response) -> str:
    return (response.headers.get(b"Content-Encoding") or b"").decode("latin-1").strip().lower()


def _is_cut(response: Response) -> bool:
    span = response.status == 206 and _RANGE.search(response.headers.get("Content-Range") or b"")
    if span and int(span[2]) + 1 - int(span[1]) < int(span[3]):
        return True
    return "dataloss" in response.flags or "download_stopped" in response.flags


def _gunzip(packed: bytes) -> bytes:
    body = bytearray()
    try:
        with gzip.GzipFile(fileobj=BytesIO(packed)) as file:
            while len(body) <= MAX_SIZE and (chunk := file.read1(65536)):
                body += chunk
    except (OSError, EOFError, zlib.error) as error:
        # Servers often append something to a whole stream.
        if not (body and isinstance(error, gzip.BadGzipFile)):
            raise ServerError(f"the body is not whole gzip: {error}") from error
    return bytes(body)


def unrendered(body: bytes) -> bytes:
    """A gateway that renders everything gives a text file as a browser shows it, in a `<pre>`."""
    shown = _RENDERED.search(body)
    return html.unescape(shown[1].decode(errors="replace")).encode() if shown else body


def packing_of(response: Response) -> str | None:
    return encoding if _PACKED.search(encoding := _encoding(response)) else None


def whole_body(response: Response) -> bytes:
    if packing := packing_of(response):
        raise ServerError(f"the body could not be unpacked from {packing}")
    return cut(response.body)
