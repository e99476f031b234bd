"""Opening a list, and choosing the reader for its format."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from io import BufferedReader, BytesIO, RawIOBase, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

from scrapy.crawler import Crawler
from scrapy.http import Response
from w3lib.encoding import read_bom

from ..._answers.errors import describe_error
from ..._requests.kinds import ROBOTS_TXT
from ..._robotstxt.lines import SPELLINGS
from ..._robotstxt.paths import path_and_query
from ..crawl import Crawl
from ..sources import Source, is_site, load, local_file, request_as
from ..terminal import Mistake
from ..urls import url_of
from .json_lines import read_json_lines
from .rows import MAX_ROW, UrlList
from .sitemaps import MAX_SIZE, Sitemaps
from .tables import read_table

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\{|\[\s*(?:[{"]|$)')
_ROBOTS_TXT = re.compile(rf"(?i)(?:#[^\r\n]*[\r\n]\s*)*(?:{'|'.join(SPELLINGS.values())})[ \t]*:")


def open_lists(
    names: Sequence[str], column: str | None, crawl: Crawl, agent: str | None = None
) -> list[UrlList]:
    """Each name is a file, a URL, or `-`. The rows may raise `Mistake` too."""
    if column and not names:
        raise Mistake("--column needs a list, with --from or on standard input")
    lists = []
    for source in dict.fromkeys(names):
        name = "standard input" if source == "-" else source
        lists.append(_open_list(source, name, column, crawl, agent)._replace(name=name))
    return lists


def _open_list(
    source: str, name: str, column: str | None, crawl: Crawl, agent: str | None
) -> UrlList:
    fetch = partial(_fetch, crawl, agent)
    if is_site(source) and path_and_query(url_of(source)) == ROBOTS_TXT:
        return UrlList(Sitemaps(fetch).of_robots_txt(load(source, crawl, agent)))
    stream = fetch(source) if is_site(source) else _unpacked(name, _open(source))
    start = stream.peek(4)
    if start.startswith(_WORKBOOKS):
        stream.close()
        raise Mistake(f"{name} is a workbook or a ZIP archive; save the list as CSV")
    encoding, mark = read_bom(start)
    encoding, mark = encoding or "utf-8", mark or b""
    first = start[len(mark) :].decode(encoding, "ignore").lstrip()
    if Path(name).name == "robots.txt" or _ROBOTS_TXT.match(first):
        with stream:
            file = local_file(stream.read(MAX_SIZE), url_of(source) if is_site(source) else "")
        return UrlList(Sitemaps(fetch).of_robots_txt(Source(name, file)))
    if first.startswith("<"):
        return UrlList(Sitemaps(fetch).rows(name, stream))
    stream.read(len(mark))
    lines = _lines(name, TextIOWrapper(stream, encoding, "surrogateescape", newline=""))
    kind = name.lower().removesuffix(".gz").rpartition(".")[2]
    if _JSON.match(first) or kind in ("jsonl", "ndjson", "jl"):
        urls = read_json_lines(lines, column)
    else:
        urls = read_table(lines, column, is_csv=kind in ("csv", "tsv"))
    return urls._replace(encoding=encoding, mark=mark)


class _Named(RawIOBase):
    """A stream whose errors include the name of its file."""

    def __init__(self, name: str, stream: Any, *others: BinaryIO) -> None:
        self._name, self._stream, self._others = name, stream, others

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read1(len(buffer))
        except (OSError, EOFError, zlib.error) as error:
            raise Mistake(f"cannot read {self._name}: {error}") from None
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        for stream in (self._stream, *self._others):
            stream.close()
        super().close()


def _open(name: str) -> BufferedReader:
    try:
        # A thread that waits on `sys.stdin` itself would make Python abort at exit.
        return open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-")
    except OSError as error:
        raise Mistake(f"cannot read {name}: {error.strerror}") from None


def _unpacked(name: str, stream: BufferedReader) -> BufferedReader:
    is_packed = stream.peek(2).startswith(b"\x1f\x8b")
    source = gzip.GzipFile(fileobj=stream) if is_packed else stream
    return BufferedReader(_Named(name, source, stream))


def _lines(name: str, text: TextIOWrapper) -> Iterator[str]:
    try:
        while line := text.readline(MAX_ROW):
            if len(line) == MAX_ROW:
                raise Mistake(f"{name} has a line of over {MAX_ROW:,} characters")
            yield line
    except UnicodeError as error:
        raise Mistake(f"cannot read {name}: {error}") from None
    finally:
        text.close()


def _fetch(crawl: Crawl, agent: str | None, name: str) -> BufferedReader:
    """Fetches as a crawl would: only if the site allows it, and only after the site's delay."""
    request = request_as(agent, url_of(name))
    request.meta.update(download_maxsize=MAX_SIZE, download_warnsize=0)

    async def download(crawler: Crawler) -> Response:
        assert crawler.engine
        return await crawler.engine.download_async(request)

    fetched = crawl.submit(download)
    if error := fetched.exception():
        raise Mistake(f"cannot fetch {name}: {describe_error(error)}")
    response = fetched.result()
    if response.status != 200:
        raise Mistake(f"cannot fetch {name}: HTTP {response.status}")
    return _unpacked(name, BufferedReader(BytesIO(response.body)))
