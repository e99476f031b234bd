"""What one download tells a controller."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .._answers.outage import MAX_PAUSE
from .._answers.refusals import TOO_FAST


def kind_of(status: int | None, hold: float) -> str:
    """A site's kind of refusal: its status or 0 for a failed download, and + for a hold."""
    return f"{status or 0}{'+' * bool(hold)}"


def status_of(kind: str) -> int:
    return int(kind.rstrip("+") or 0)


def is_turned_away(kind: str) -> bool:
    """Whether the server says that it has not acted on the request."""
    return status_of(kind) in (*TOO_FAST, 503)


class Answer(NamedTuple):
    sent_at: float
    at: float
    is_control: bool = False
    strikes: Sequence[tuple[float, str]] = ()
    """The page's earlier refusals: when each was sent, and its kind."""
    member: str = ""
    """Its part of the host, or its host in a group."""
    tested_part: str = ""
    """The one that a control comes from, if its host has others."""
    kind: str = ""
    """Empty if it was served. The rest is about a refusal."""
    in_flight: int = 1
    error: str = ""
    is_block: bool = False
    """A bare 403."""
    is_stated: bool = False
    """The host's headers say what the limit is, so there is nothing to guess."""
    retry_after: float = 0.0
    patience: float = math.inf
    max_pause: float = MAX_PAUSE
    needs_stand_in: bool = False
    """The site has served no page that can be a control."""
    is_unlike_controls: bool = False
    """That is so only for its part, as where a site's POSTs have a limit of their own."""
    is_final: bool = False
    """Its page is not asked for again, as when the spider handles the status."""
    has_errback: bool = False
    """Without one, the spider never hears of a 403."""
    is_new_host: bool = False
    """Its host has served no page that can be a control."""
    is_new_folder: bool = False
    """The same for its first folder."""
    pauses: float = math.inf
    """Those that its sender had heard of. What went in ignorance of a pause is no probe."""
