"""Sitemaps and sitemap indexes."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any, BinaryIO
from xml.parsers import expat

from lxml.etree import LxmlError, iterparse  # type: ignore[import-untyped]

from ..terminal import Mistake
from .rows import Row

MAX_SIZE = 50 * 1024 * 1024
"""The largest size that the sitemap protocol allows, after unpacking."""
_MAX_DEPTH = 3


class Sitemaps:
    def __init__(self, fetch: Callable[[str], BinaryIO]) -> None:
        """`fetch` raises `Mistake`."""
        self._fetch = fetch
        self._seen: set[str] = set()

    def rows(self, name: str, stream: BinaryIO, depth: int = 0) -> Iterator[Row]:
        self._seen.add(name)
        with stream:
            body = stream.read(MAX_SIZE + 1)
        if len(body) > MAX_SIZE:
            raise Mistake(f"{name} is over the 50 MiB that a sitemap may have")
        body = body.removeprefix(BOM_UTF8).lstrip()
        events = iterparse(BytesIO(body), ("start", "end"), recover=True, resolve_entities=False)
        try:
            kind = _name_of(next(events)[1])
        except (LxmlError, StopIteration):
            kind = ""
        if kind not in ("urlset", "sitemapindex"):
            raise Mistake(f"{name} is not a sitemap; audit lists a site's sitemaps")
        # lxml repairs broken XML in silence, and drops an unescaped "&b=1".
        if fault := _fault(body):
            yield Row(0, name, "", error=f"{name} is not whole XML, so URLs may be lost: {fault}")
        for url in _locations(events):
            if kind == "urlset":
                yield Row(0, url, url + "\n")
            elif url not in self._seen:
                yield from self._listed(url, depth + 1)

    def _listed(self, url: str, depth: int) -> Iterator[Row]:
        try:
            if depth > _MAX_DEPTH:
                raise Mistake(f"{url} is below more than {_MAX_DEPTH} sitemap indexes")
            yield from self.rows(url, self._fetch(url), depth)
        except Mistake as mistake:
            yield Row(0, url, "", error=str(mistake))


def _locations(events: Iterator[tuple[str, Any]]) -> Iterator[str]:
    for event, entry in events:
        if event == "end" and _name_of(entry) in ("url", "sitemap"):
            if (location := entry.find("{*}loc")) is not None:
                yield "".join(location.itertext()).strip()
            entry.clear()


def _name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _fault(body: bytes) -> str | None:
    try:
        expat.ParserCreate().Parse(body, True)
    except expat.ExpatError as error:
        return str(error)
    except ValueError:  # an encoding that only lxml knows
        pass
    return None
