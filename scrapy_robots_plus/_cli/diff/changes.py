"""What differs between two files, for each crawler."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import NamedTuple

from ..._lint.access import group_access
from ..._lint.blocks import SITE_WIDE, blocks_of, names_in
from ..._lint.crawlers import known_crawlers
from ..._robotstxt.agents import name_key
from ..._robotstxt.lines import mend, records
from ..._robotstxt.pace import DAY, Window
from ..._robotstxt.usage import USES
from ..._rules.rules import Rules
from ..samples import signal_paths
from .flips import Budget, Flip, TooLarge, flips

_VERDICTS = {True: "allowed", False: "forbidden"}


class Change(NamedTuple):
    kind: str
    """`path`, `delay`, `hours`, `sitemap`, `license`, or a use such as `ai-train`."""
    path: str | None
    old: str | None
    new: str | None
    rule: str | None = None
    """The rule that decides the path now, or else the one that did."""


class Comparison(NamedTuple):
    changes: list[tuple[list[str], list[Change]]]
    """Pairs of crawlers and their changes. A change to the whole site has no crawlers."""
    is_whole: bool
    """False if the files are too large to compare to the end."""


def compare(old: Rules, new: Rules, steps: int, examples: int | None = None) -> Comparison:
    """`steps` is the size of the `Budget`. Each crawler gets at most `examples` paths."""
    budget, is_whole = Budget(steps), True
    found: dict[tuple[Change, ...], list[str]] = defaultdict(list)
    try:
        for agent, crawlers in alike(old, new, budget):
            budget.spend((len(old.file.body) + len(new.file.body)) // 4)
            changes: list[Change] = []
            try:
                changes += _terms(old, new, agent)
                for flip in islice(flips(old, new, agent, budget), examples):
                    changes.append(path_change(flip))
            finally:
                found[tuple(sorted(changes, key=lambda change: change.kind != "path"))] += crawlers
    except TooLarge:
        is_whole = False
    found[tuple(_links(old, new))] = []
    return Comparison([(who, list(changes)) for changes, who in found.items() if changes], is_whole)


def path_change(flip: Flip) -> Change:
    path, was, now = flip
    verdicts = _VERDICTS[was.allowed], _VERDICTS[now.allowed]
    return Change("path", path, *verdicts, now.rule or was.rule)


class _Layout:
    """Tells which crawlers a file treats alike, without reading it again for each."""

    def __init__(self, rules: Rules, budget: Budget) -> None:
        self._rules, self._budget = rules, budget
        self.names: dict[str, str] = {}
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        texts: dict[Hashable, int] = {}
        for block in blocks_of(records(mend(rules.file.body).text)):
            said: list[tuple[str, str]] = []
            agents = []
            for record in block.records:
                is_agent = record.key == "user-agent"
                line = record.key, "" if is_agent or record.key in SITE_WIDE else record.value
                said += [line] if said[-1:] != [line] else []
                agents += [(record, len(said))] if is_agent else []
            text = texts.setdefault(tuple(said), len(texts))
            for agent, place in agents:
                for key, name in names_in(agent).items():
                    self.names.setdefault(key, name)
                    self._places[key].append((text, place))

    def treatment(self, name: str) -> Hashable:
        key = name_key(name)
        if key not in self._places:
            key = self.group_of(name)
        return tuple(self._places.get(key, ())) or key

    def group_of(self, name: str) -> str:
        self._budget.spend(len(self._rules.file.body) // 200 + len(self.names))
        return name_key(self._rules.parser.group(name).name or "")

    def answers_to(self, name: str) -> bool:
        """Whether a crawler of this name follows the group of this name. `Mozilla` does not."""
        return name_key(name) not in self._places or self.group_of(name) == name_key(name)


def alike(old: Rules, new: Rules, budget: Budget) -> Iterator[tuple[str, list[str]]]:
    """The crawlers that both files treat alike, with one that stands for them."""
    layouts = _Layout(old, budget), _Layout(new, budget)
    known = {name_key(crawler.name): crawler.name for crawler in known_crawlers()}
    names = {"*": "*"} | known | layouts[0].names | layouts[1].names | known
    same = defaultdict(list)
    for name in names.values():
        same[layouts[0].treatment(name), layouts[1].treatment(name)].append(name)
    for crawlers in same.values():
        real = (name for name in crawlers if all(layout.answers_to(name) for layout in layouts))
        if agent := next(real, None):
            yield agent, crawlers


def _terms(old: Rules, new: Rules, agent: str) -> Iterator[Change]:
    """The changes of delays and signals. They do not matter to a crawler that is now shut out."""
    if group_access(new.parser.group(agent)).is_blocked:
        return
    for kind, describe in (("delay", _delay), ("hours", _hours)):
        if (was := describe(old, agent)) != (now := describe(new, agent)):
            yield Change(kind, None, was, now)
    paths = signal_paths(old, new)
    for use in USES:
        seen = set()
        for path in paths:
            said = [_signal(rules, agent, use, path) for rules in (old, new)]
            if said[0][0] != said[1][0] and tuple(said) not in seen:
                seen.add(tuple(said))
                yield Change(use, path, said[0][0], said[1][0])


def _signal(rules: Rules, agent: str, use: str, path: str) -> tuple[str | None, int | None]:
    signals = rules.signals(agent)
    if drop := signals.refusal(path, frozenset([use])):
        return "no", drop[1].line
    return "yes" if signals.consents(path, use) else None, None


def _delay(rules: Rules, agent: str) -> str | None:
    pace = rules.pace(agent)
    always = [gap for gap, window in pace.rates if window.length >= DAY]
    usual = max([pace.crawl_delay or 0, *always])
    at_times = sorted(
        f"{gap:g} s at {_window(window)}" for gap, window in pace.rates if gap > usual
    )
    return ", ".join([f"{usual:g} s"] * bool(usual) + at_times) or None


def _hours(rules: Rules, agent: str) -> str | None:
    return ", ".join(map(_window, rules.pace(agent).visit_times)) or None


def _window(window: Window) -> str:
    minutes = window.start // 60, (window.start + window.length) // 60 - 1
    return "-".join(f"{at // 60 % 24:02}:{at % 60:02}" for at in minutes) + " UTC"


def _links(old: Rules, new: Rules) -> Iterator[Change]:
    for kind in SITE_WIDE:
        before, after = (dict.fromkeys(getattr(rules.parser, f"{kind}s")) for rules in (old, new))
        yield from (Change(kind, url, "listed", None) for url in before if url not in after)
        yield from (Change(kind, url, None, "listed") for url in after if url not in before)
