"""What an errback gets when a request is dropped."""

import re
from typing import NamedTuple

from scrapy.exceptions import IgnoreRequest

from .._requests.queue import Queue
from .._robotstxt.parser import Decision
from .._robotstxt.printable import printable
from .files import File

_PUBLIC = "scrapy_robots_plus"
_URL = re.compile(r"""(https?://[^/?#\s'"]+)[/?][^\s'"]+""")


class Obstacle(NamedTuple):
    """Why a request cannot go within the crawl's limits, although the site has not said no."""

    queue: Queue
    """Where the request is kept, if it can be."""
    cause: str
    setting: str
    """The limit that the user can raise."""
    seconds: float
    """Until it is worth another try."""


class Drop(IgnoreRequest):
    reason: str
    obstacle: Obstacle | None = None
    """Set when the answer is only "not now"."""


class RobotsForbidden(Drop):
    """The site refuses the request, or asks for a longer wait than the crawl accepts.

    `reason` is `"disallow"`, `"usage"` or `"delay"`, and `decision` names the rule and its line.
    """

    __module__ = _PUBLIC  # the name in Scrapy's stats is the public one
    consulted: tuple[File, ...] = ()
    """The site's files behind the refusal."""

    def __init__(self, url: str, decision: Decision, reason: str = "disallow") -> None:
        super().__init__(printable(url), decision, reason)
        self.decision = decision
        self.reason = reason

    def __str__(self) -> str:
        return f"Forbidden by robots.txt: {self.args[0]} ({describe(self.decision)})"


class RobotsUnreachable(Drop):
    """The site, its rules or the store stayed out of reach. `__cause__` is the last error."""

    __module__ = _PUBLIC
    reason = "unreachable"


NO_SUCH_HOST = "no-such-host"
"""The `reason` of a `RobotsUnreachable` for a dead link."""


class Stopped(Drop):
    """The spider closed while a direct download was waiting."""

    reason = "closed"


class TurnedBack(IgnoreRequest):
    """The host closed while the request sat in its download slot. No errback sees this."""


def describe(decision: Decision) -> str:
    if decision.line is None:
        return printable(decision.rule)
    rule = printable(decision.rule, 200)
    group = f", group {printable(decision.agent, 100)}" if decision.agent else ""
    note = f"; {printable(decision.note)}" if decision.note else ""
    return f'line {decision.line}, "{rule}"{group}{note}'


def describe_error(error: BaseException) -> str:
    """A URL is cut to its origin, since the rest may hold a gateway's API key."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return printable(_URL.sub(r"\1/...", text), 300)
