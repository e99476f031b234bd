"""Paths made up from a file's patterns, to try the file on."""

from collections.abc import Iterable, Iterator
from functools import reduce

from .._lint.access import widest_path
from .._robotstxt.lines import mend, records
from .._robotstxt.paths import rule_form
from .._robotstxt.usage import SIGNAL_RECORD
from .._rules.rules import Rules

_MAX_SIGNAL_PATHS = 1000
_MAX_OVERLAP = 50


def fillers(patterns: Iterable[str]) -> list[str]:
    """Texts to put in place of a `*`: one that is easy to read, then one that is in no rule."""
    used = "".join(patterns)
    return list(dict.fromkeys(["x", next((c for c in "xzq_~!@,(" if c not in used), "%7F")]))


def paths_matching(pattern: str, filler: str) -> list[str]:
    """The plainest paths that a pattern matches."""
    if pattern.startswith("*/"):
        pattern = "/" + pattern
    path = widest_path(pattern).rstrip("*").replace("*", filler)
    if path.endswith("$"):
        return [path[:-1]]
    # Scrapy drops a final `?`, so `check` would not repeat such an example.
    return [path + filler, path] if path.endswith("?") else [path, path + filler]


def both(one: str, other: str) -> Iterator[str]:
    """The widest and the shortest patterns for what two patterns both match."""
    (head, middle, tail), (other_head, other_middle, other_tail) = map(_parts, (one, other))
    heads, tails = sorted((head, other_head), key=len), sorted((tail, other_tail), key=len)
    if heads[1].startswith(heads[0]) and tails[1].endswith(tails[0]) and "$" not in heads[1]:
        for pieces in (middle + other_middle, other_middle + middle):
            yield "*".join([heads[1], *pieces, tails[1]])
            # Pieces may overlap: `/a` matches both `/a*` and `/*a$`. A third rule may match only
            # the longer form, so both are tried.
            yield reduce(_overlapped, [*pieces, tails[1]], heads[1])


def signal_paths(*files: Rules) -> list[str]:
    """The root, and paths under each signal that has one."""
    patterns = dict.fromkeys(
        rule_form(record.value.split()[0])[0]
        for rules in files
        for record in records(mend(rules.file.body).text, SIGNAL_RECORD)
        if record.value.startswith("/")
    )
    filler = fillers(patterns)[-1]
    paths = (path for pattern in ("/", *patterns) for path in paths_matching(pattern, filler))
    return list(dict.fromkeys(paths))[:_MAX_SIGNAL_PATHS]


def _overlapped(start: str, piece: str) -> str:
    if piece in start:
        return start
    sizes = range(min(len(piece), _MAX_OVERLAP), -1, -1)
    return start + piece[next(size for size in sizes if start.endswith(piece[:size])) :]


def _parts(pattern: str) -> tuple[str, list[str], str]:
    """What a path must start with, hold, and end with."""
    head, *pieces = pattern.split("*")
    tail = pieces.pop() if pieces and pattern.endswith("$") else ""
    return head, list(filter(None, pieces)), tail
