"""The members whose healthy pages are refused far more often than the others'. It is pure.

Such a member may have a limit of its own, which the broken pages of another can hide.
"""

from dataclasses import dataclass, field

_REMEMBERED = 8
_OFTEN, _SELDOM = 0.6, 0.1
"""Refusals for each page that is served in the end."""
_FEWEST_REFUSALS, _FEWEST_PAGES = 2, 8


@dataclass
class Outliers:
    counts: dict[str, list[int]] = field(default_factory=dict)
    """Since each was first refused: its refusals and its pages, and the same for the others."""

    def served(self, member: str, refusals: int) -> None:
        if refusals and member not in self.counts:
            self.counts = dict([*self.counts.items(), (member, [0, 0, 0, 0])][-_REMEMBERED:])
        for each, counts in self.counts.items():
            at = 0 if each == member else 2
            counts[at : at + 2] = counts[at] + refusals, counts[at + 1] + 1

    def __contains__(self, member: str) -> bool:
        refusals, pages, others_refusals, others = self.counts.get(member, (0, 0, 0, 0))
        is_often = refusals >= max(_OFTEN * pages, _FEWEST_REFUSALS)
        return is_often and others >= max(others_refusals / _SELDOM, _FEWEST_PAGES)
