"""Finding the parts of a file that apply to a crawler."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .agents import Names, fold, group_names, name_key, names_everyone, names_of
from .lines import ANY_RECORD, FLAGS, INDENT, SEPARATOR, SPELLINGS, VALUE, Record, records

_AGENT_LINE = re.compile(rf"\n{INDENT}(?:{SPELLINGS['user-agent']}){SEPARATOR}{VALUE}", FLAGS)
BLANK_LINE = re.compile(rf"\n{INDENT}(?![^\n])")


class Join(NamedTuple):
    """Rules that were written for the next group, but that apply to a group with no rule too."""

    lines: range
    own_line: int
    other_line: int
    """The `User-agent` line that the rules were written for."""


class Group:
    """All that a file says under the first of a crawler's names that it knows, or under `*`."""

    def __init__(self, text: str, user_agent: str, url: str = "") -> None:
        self.url = url
        """The URL of the file, if it is known."""
        self._sections, values, folded = _split(text)
        self.name, self._named = _choose(values, folded, names_of(user_agent))

    @property
    def preamble(self) -> str:
        """The text above every group."""
        return self._sections[0]

    @property
    def last_section(self) -> tuple[int, str]:
        """The text under the file's last `User-agent` line, with that line's number."""
        above = self._sections[:-1]
        return len(above) + "".join(above).count("\n"), self._sections[-1]

    @property
    def all_sections(self) -> list[str]:
        """The text under each `User-agent` line of the file."""
        return self._sections[1:]

    def agent_lines(self) -> Iterator[int]:
        """The numbers of the `User-agent` lines that name the group."""
        line = counted = 0
        for named in self._named:
            line += named - counted + "".join(self._sections[counted:named]).count("\n")
            counted = named
            yield line

    def sections(self, ends_run: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """The text under each of the group's runs of `User-agent` lines, with the number of the
        line before it. A run goes on until a line that `ends_run` finds.
        """
        for line, _, last in self._runs(ends_run):
            yield line, self._sections[last]

    def records(self, pattern: re.Pattern[str], ends_run: re.Pattern[str]) -> Iterator[Record]:
        for line, section in self.sections(ends_run):
            yield from records(section, pattern, line)

    def joins(self, ends_run: re.Pattern[str]) -> Iterator[Join]:
        """The runs that look like two groups, of which only the first is the crawler's."""
        named = set(self._named)
        for line, first, last in self._runs(ends_run):
            own = max(named.intersection(range(first, last + 1)))
            between = self._sections[own:last]
            # Long lists of bots are often spaced out on purpose, but `*` is never one of a list.
            if any(map(ANY_RECORD.search, between)) or (
                self.name == "*" and any(map(BLANK_LINE.search, between))
            ):
                lines = range(line + 1, line + 1 + self._sections[last].count("\n"))
                yield Join(lines, line - len(between) - "".join(between).count("\n"), line)

    def _runs(self, ends_run: re.Pattern[str]) -> Iterator[tuple[int, int, int]]:
        """Each run of `User-agent` lines gives three numbers: the number of its last line, the
        index of the section under its first line that names the crawler, and the index of the
        section under its last line.
        """
        sections = self._sections
        line = counted = last = 0
        for first in self._named:
            if first <= last:
                continue
            for last in range(first, len(sections)):
                if ends_run.search(sections[last]):
                    line += last - counted + "".join(sections[counted:last]).count("\n")
                    counted = last
                    yield line, first, last
                    break


@lru_cache(maxsize=1)  # a new file is asked about several things, and for several crawlers
def _split(text: str) -> tuple[list[str], str, str]:
    """The text around the `User-agent` lines, and their values, as written and folded."""
    pieces = _AGENT_LINE.split(text)
    values = "\n".join(pieces[1::2]).encode("latin-1").decode("utf-8", "replace")
    return pieces[::2], values, fold(values)


def _choose(text: str, folded: str, names: Names) -> tuple[str | None, list[int]]:
    """The name of the crawler's group as written, and the numbers (from 1) of the `User-agent`
    values that have this name.
    """
    # Reading a name costs far more than finding a word, and few lines have one of ours.
    if words := [word for word in names.words if word in folded]:
        whole, first_words = _index(text, folded, words)
        for table, wanted in ((whole, names.ranked), (first_words, names.alone)):
            for name in wanted:
                if found := table.get(name):
                    return next(iter(found.values())), list(found)
    stars = [
        number
        for number, value in enumerate(text.split("\n"), 1)
        if "*" in value and (value == "*" or names_everyone(value))
    ]
    return "*" if stars else None, stars


_Index = dict[str, dict[int, str]]


def _index(text: str, folded: str, words: list[str]) -> tuple[_Index, _Index]:
    """The values that hold one of `words`, by each name and by its first word."""
    whole: _Index = defaultdict(dict)
    first_words: _Index = defaultdict(dict)
    values = zip(text.split("\n"), folded.split("\n"), strict=True)
    for number, (value, folded_value) in enumerate(values, 1):
        if any(map(folded_value.__contains__, words)):
            for name in group_names(value.rstrip()):
                key = name_key(name)
                whole[key][number] = name
                first = key.partition(" ")[0]
                first_words[first][number] = name[: len(first)]
    return whole, first_words
