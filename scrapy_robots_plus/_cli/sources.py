"""A robots.txt from wherever the user says: a site, a file, or standard input."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from time import time
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler

from .._answers.errors import RobotsUnreachable, describe_error
from .._answers.files import File
from .._middleware import checker_of
from .._requests.kinds import ROBOTS_TXT
from .._robotstxt.lines import MAX_SIZE, why_not_robots_txt
from .crawl import Crawl
from .terminal import Mistake, Progress, complain
from .urls import is_url, site_of, url_of


class Source(NamedTuple):
    name: str
    """A file's name, or the URL of a site's robots.txt."""
    file: File


class Unreachable(Mistake):
    def __init__(self, url: str, cause: BaseException) -> None:
        super().__init__(f"could not tell for {url}: {describe_error(cause)}")
        self.url, self.cause = url, cause


def is_site(name: str) -> bool:
    # `Path` raises for a name that is too long, and `os.path` does not.
    is_file = os.path.exists(name) and not os.path.isdir(name)  # noqa: PTH110, PTH112
    return not is_file and ("://" in name or is_url(name))


def read_file(name: str) -> bytes:
    """Reads at most one byte past the size cap, which shows that a file is too large."""
    try:
        if name == "-":
            return sys.stdin.buffer.read(MAX_SIZE + 1)
        with Path(name).open("rb") as file:
            return file.read(MAX_SIZE + 1)
    except OSError as error:
        raise Mistake(f"cannot read {name}: {error.strerror}") from None


def local_file(body: bytes, url: str = "") -> File:
    """`url` is the address at which a site would serve the file."""
    return File(url, url, 200, time(), body)


def checked_kind(source: Source | Mistake) -> Source | Mistake:
    """A site's answer holds whatever it is, but a local file with no record is the wrong file."""
    if isinstance(source, Mistake) or not (kind := why_not_robots_txt(source.file.body)):
        return source
    if not source.file.url:
        return Mistake(f"could not tell for {source.name}: it is {kind}")
    complain(f"{source.name} is {kind}, which allows everything")
    return source


def load(name: str, crawl: Crawl, agent: str | None = None) -> Source:
    [source] = load_all([name], crawl, agent)
    return or_raise(source)


def or_raise(source: Source | Mistake) -> Source:
    if isinstance(source, Mistake):
        raise source
    return source


def load_all(
    names: Sequence[str], crawl: Crawl, agent: str | None = None
) -> Iterator[Source | Mistake]:
    """Yields the files in the order of `names`. Sites are fetched at the same time."""
    if names.count("-") > 1:
        raise Mistake("standard input can hold only one of the files")
    fetches: dict[str, Future[Source]] = {
        name: crawl.submit(partial(_fetch, url_of(name), agent))
        for name in names
        if is_site(name) and is_url(name)
    }
    with Progress() as progress:
        while waiting := wait(fetches.values(), Progress.INTERVAL).not_done:
            progress.update(f"Fetching robots.txt: {len(fetches) - len(waiting)} of {len(fetches)}")
    for name in names:
        try:
            if name in fetches:
                yield fetches[name].result()
            elif is_site(name):
                url_of(name)  # raises, with the reason
            else:
                yield Source("stdin" if name == "-" else name, local_file(read_file(name)))
        except Mistake as mistake:
            yield mistake


def request_as(agent: str | None, url: str) -> Request:
    return Request(url, headers={"User-Agent": " ".join(agent.split())} if agent else None)


async def _fetch(url: str, agent: str | None, crawler: Crawler) -> Source:
    origin = site_of(url)
    try:
        rules = await checker_of(crawler).robots_txt(request_as(agent, url), origin)
    except RobotsUnreachable as error:
        raise Unreachable(origin.url + ROBOTS_TXT, error.__cause__ or error) from None
    return Source(origin.url + ROBOTS_TXT, rules.file)
