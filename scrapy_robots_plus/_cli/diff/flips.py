"""Paths that one file allows a crawler and another forbids.

Where a verdict flips, one rule wins in the old file and another in the new, and at least one of
them is not in both. So it is enough to try the widest paths of each changed rule, alone and with
each rule that says the opposite. Every example is then put to the crawl's own check.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..._robotstxt.matcher import ALLOWS, ranked_rules
from ..._robotstxt.parser import Decision
from ..._rules.rules import Rules
from ..samples import both, fillers, paths_matching
from ..urls import NO_SITE

_Rule = tuple[str, int]
"""A pattern, and its rank without its line."""


class Flip(NamedTuple):
    path: str
    old: Decision
    new: Decision


class TooLarge(Exception):
    """The comparison has used up its budget."""


class Budget:
    """The work that a comparison may do, in steps of about a microsecond."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooLarge


def flips(old: Rules, new: Rules, agent: str, budget: Budget) -> Iterator[Flip]:
    """Yields an example for each rule that starts or stops forbidding, the widest rule first."""
    before, after = rules_of(old, agent), rules_of(new, agent)
    patterns = [pattern for pattern, _ in before | after]
    cost = 20 + sum("*" in pattern for pattern in patterns) // 5
    fills, seen = fillers(patterns), set()
    for pattern in _patterns(before, after, budget):
        for path in dict.fromkeys(p for fill in fills for p in paths_matching(pattern, fill)):
            budget.spend(cost + len(path) // 10)
            was, now = old.decide(NO_SITE + path, agent), new.decide(NO_SITE + path, agent)
            forbidding = now.allowed, (was if now.allowed else now).line
            if was.allowed != now.allowed and forbidding not in seen:
                seen.add(forbidding)
                yield Flip(path, was, now)


def rules_of(rules: Rules, agent: str) -> set[_Rule]:
    ranks = ranked_rules(rules.parser.group(agent))
    return {(pattern, rank // ALLOWS) for pattern, rank in ranks.items()}


def _patterns(before: set[_Rule], after: set[_Rule], budget: Budget) -> Iterator[str]:
    changed = sorted(before ^ after, key=lambda rule: (len(rule[0]), rule))
    for pattern, _ in changed:
        yield pattern
    # A rule that is the same in both files may win only where a changed one has stopped winning.
    for ours, theirs in ((before, after), (after, before)):
        every = [sorted(p for p, rank in theirs if rank % 2 == allows) for allows in (0, 1)]
        wild = [[pattern for pattern in patterns if "*" in pattern] for patterns in every]
        for pattern, rank in changed:
            if (pattern, rank) in ours:
                for other in (every if "*" in pattern else wild)[1 - rank % 2]:
                    budget.spend(3 + len(pattern + other) // 20)
                    yield from dict.fromkeys(both(pattern, other))
                    if other.endswith("$") and "*" not in other:
                        yield other
