"""Where the browser's side meets the crawl's. On Windows each has an event loop of its own."""

import asyncio
from collections.abc import Callable, Coroutine
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, TypeVar

from scrapy.http import Response

T = TypeVar("T")


class Kind(Enum):
    PAGE = auto()
    """A navigation of the main frame."""
    FRAME = auto()
    """A navigation of an iframe or a pop-up."""
    SUBRESOURCE = auto()


class Outgoing(NamedTuple):
    """A request that the browser holds back. It is blocked unless `send` is called."""

    url: str
    method: str
    kind: Kind
    is_redirect: bool
    send: Callable[[], Coroutine[Any, Any, Response]]
    """For a navigation, it returns when the status and the headers have arrived."""


class Decider(Protocol):
    is_exempt: bool
    sees_sockets: bool

    async def decide(self, outgoing: Outgoing) -> None:
        """May be awaited on any loop."""

    def navigated(self, url: str) -> None:
        """The main frame has an answer, perhaps to a request that could not be held back."""


class NoAnswer(Exception):
    """A navigation has failed."""


async def on_loop(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
