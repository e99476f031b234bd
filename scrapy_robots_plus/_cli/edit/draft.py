"""Putting lines into a file, and taking them out, for some crawlers and for no others.

Parsers differ on where a group ends and on odd names. So a line goes in only where every parser
gives it to the right crawlers, and otherwise into a further group of the same name.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from ..._answers.files import File
from ..._lint.blocks import names_in
from ..._robotstxt.agents import name_key
from ..._robotstxt.lines import Record, mend, readable, records, why_not_robots_txt
from ..._rules.rules import Rules
from .layout import Layout, Run
from .patch import NO_RULE, NewGroup, Patch, last_written
from .stored import Stored

SHUT_OUT = "Disallow: /"


class Draft:
    def __init__(self, text: str, file_of: Callable[[str], File]) -> None:
        self.text, self._file_of = text, file_of
        self.rules = Rules(file_of(text))
        self.layout = Layout(self.rules.file.body)
        self._lines = ["", *text.split("\n")]

    def flaw(self) -> tuple[str, str] | None:
        """Why the file cannot be changed line by line, and a text that can."""
        body = self.rules.file.body
        if what := why_not_robots_txt(body):
            return f"This is {what}, so it has no rules.", ""
        text, lines = mend(body)
        if lines and _said(records(text)) != _said(self.layout.records):
            why = "Most crawlers cannot read this file: it has HTML, or several records on a line."
            return why, Stored(text[1:].encode("latin-1")).text
        return None

    def group_of(self, name: str) -> str:
        """The key of the group that a crawler follows."""
        key = name_key(name)
        is_named = key in self.layout.names
        return key if is_named else name_key(self.rules.parser.group(name).name or "*")

    def line_of(self, record: Record) -> str:
        return self._lines[record.line].strip()

    def with_text(self, text: str) -> "Draft":
        return self if text == self.text else Draft(text, self._file_of)

    def with_lines(self, wanted: Mapping[str, Sequence[str]]) -> "Draft":
        """`wanted` has the lines for each crawler's name. One with no group gets one."""
        by_key = {name_key(name): lines for name, lines in wanted.items()}
        waiting = {
            label: (value, dict.fromkeys(by_key[label[0]]))
            for run in self.layout.runs
            for label, value in _labels(run).items()
            if label[0] in by_key
        }
        patch = Patch(self._lines, self.layout)
        # A block takes the lines that all its crawlers want. The rest wait for a further group.
        for run in self.layout.runs:
            if run.is_last and (keys := run.block.keys) and keys <= by_key.keys():
                shared = set.intersection(*(set(by_key[key]) for key in keys))
                its = [waiting[label][1] for label in _labels(run)]
                lines = list(dict.fromkeys(line for some in its for line in some if line in shared))
                patch.extend(run.block, lines)
                for some in its:
                    for line in lines:
                        some.pop(line, None)
        further = ((value, list(lines)) for value, lines in waiting.values() if lines)
        for group in _grouped(further):
            patch.append(group)
        new = (pair for pair in wanted.items() if name_key(pair[0]) not in self.layout.names)
        for group in _grouped(new):
            (patch.append if "*" in group[0] else patch.prepend)(group)
        return self.with_text(patch.text())

    def without(self, unwanted: Mapping[str, Collection[Record]]) -> "Draft":
        """`unwanted` has the records that each key is to lose. Those who share a line with others
        move to a copy of their group.
        """
        patch = Patch(self._lines, self.layout)
        for runs in self.layout.runs_by_block:
            block, own = runs[0].block, set(runs[0].block.records)
            losses = {key: own.intersection(unwanted.get(key, ())) for key in block.keys}
            lost = set[Record]().union(*losses.values())
            # A line between two runs keeps them apart, so it cannot just go.
            is_in_place = all(one.line > block.agents[-1].line for one in lost)
            if is_in_place and all(loss == lost for loss in losses.values()):
                patch.delete(lost)
                if lost and lost.issuperset(block.rules):
                    patch.lines[max(block.rules or lost).line] = [NO_RULE]
                continue
            moving = [
                (value, [self.line_of(r) for r in sorted({*run.terms, *block.rules} - losses[key])])
                for run in runs
                for (key, _), value in _labels(run).items()
                if losses[key]
            ]
            for group in _grouped(moving):
                patch.prepend(group, block)
            patch.unname(runs, {key for key, loss in losses.items() if loss})
        return self.with_text(patch.text())

    def without_groups(self, keys: set[str]) -> "Draft":
        patch = Patch(self._lines, self.layout)
        for runs in self.layout.runs_by_block:
            patch.unname(runs, keys)
        return self.with_text(patch.text())

    def with_replaced(self, lines: Mapping[Record, Sequence[str]]) -> "Draft":
        patch = Patch(self._lines, self.layout)
        patch.lines.update((record.line, list(new)) for record, new in lines.items())
        return self.with_text(patch.text())

    def with_sitemaps(self, urls: Iterable[str]) -> "Draft":
        there = [record for record in self.layout.records if record.key == "sitemap"]
        listed = {readable(record.value) for record in there}
        lines = [f"Sitemap: {url}" for url in urls if url not in listed]
        patch, last = Patch(self._lines, self.layout), last_written(self._lines)
        needs_gap = lines and last and not (there and there[-1].line == last)
        patch.below[last] += ["", *lines] if needs_gap else lines
        return self.with_text(patch.text())


def _said(found: Iterable[Record]) -> list[tuple[str, str]]:
    return [(record.key, record.value) for record in found]


def _labels(run: Run) -> dict[tuple[str, str], str]:
    """The run's crawlers, by key and spelling: some parsers keep `Bot` and `Bot/2.1` apart."""
    found = {}
    for agent in run.agents:
        names = names_in(agent)
        for key, name in names.items():
            value = name if len(names) > 1 or not agent.value.isascii() else agent.value
            found[key, value.lower()] = value
    return found


def _grouped(crawlers: Iterable[tuple[str, Sequence[str]]]) -> list[NewGroup]:
    names: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, lines in crawlers:
        names[tuple(lines)].append(name)
    return [(list(dict.fromkeys(some)), lines) for lines, some in names.items()]
