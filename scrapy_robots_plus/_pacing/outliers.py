"""The members whose healthy pages are refused far more often than the others'. It is pure.

Such a member may have a limit of its own, which the broken pages of another can hide.
"""

from dataclasses import dataclass, field

_REMEMBERED = 8
_OFTEN, _SELDOM = 0.3, 0.03
"""Shares of the tries of healthy pages."""
FEWEST_REFUSALS, _FEWEST_PAGES = 2, 8


@dataclass
class Outliers:
    counts: dict[str, list[int]] = field(default_factory=dict)
    """For the latest members: their refusals, and their pages after and before the first."""
    refusals: int = 0
    pages: int = 0

    def add(self, member: str, refusals: int, pages: int) -> None:
        self.refusals, self.pages = self.refusals + refusals, self.pages + pages
        own, after, before = self.counts.pop(member, [0, 0, 0])
        own += refusals
        self.counts[member] = [own, after + pages, before] if own else [0, 0, before + pages]
        if len(self.counts) > _REMEMBERED:
            del self.counts[next(iter(self.counts))]

    def members(self, *, are_refused: bool) -> list[str]:
        return [member for member, counts in self.counts.items() if bool(counts[0]) == are_refused]

    def share(self, member: str) -> float:
        """Of its healthy pages' tries since its first refusal. 0 unless others are spared. One that
        has served nothing may be as bad as the worst.
        """
        if member not in self.counts:
            return max((self.share(each) for each in self.counts if each in self), default=0.0)
        own, after, before = self.counts[member]
        others = self.pages - after - before
        are_spared = others >= max((self.refusals - own) / _SELDOM, _FEWEST_PAGES)
        are_spared |= any(not its and pages > 1 / _SELDOM for its, _, pages in self.counts.values())
        return own / (own + after + 1) if are_spared and own >= FEWEST_REFUSALS else 0.0

    def __contains__(self, member: str) -> bool:
        return self.counts.get(member, [0])[0] > FEWEST_REFUSALS and self.share(member) > _OFTEN
