"""How the folders that have served nothing are refused. It is pure.

Such a folder may be broken, or have a limit that our own tries keep shut, and another part's
control cannot tell which. But a limit lets the first pages through. If they are broken, they fail
in another way than those that come after them.
"""

from dataclasses import dataclass, field
from typing import Any

from .answer import Answer
from .places import folder_of

_RUN = 6
"""Refusals of one kind in a row. Chance seldom gives so many."""
_REMEMBERED = 8


@dataclass
class _Folder:
    first_sent: dict[str, float] = field(default_factory=dict)
    """For each kind of refusal."""
    latest: list[str] = field(default_factory=list)


@dataclass
class Unserved:
    folders: dict[str, _Folder] = field(default_factory=dict)

    @classmethod
    def load(cls, state: dict[str, Any]) -> "Unserved":
        return cls({name: _Folder(**each) for name, each in state["folders"].items()})

    def refused(self, page: Answer) -> bool:
        """True if its folder now refuses all in this way, and began with another."""
        folder = self.folders.pop(folder_of(page.member), _Folder())
        if not page.is_new_folder:
            return False
        self.folders[folder_of(page.member)] = folder
        if len(self.folders) > _REMEMBERED:
            del self.folders[next(iter(self.folders))]
        first = folder.first_sent
        for sent_at, kind in *page.strikes, (page.sent_at, page.kind):
            first[kind] = min(first.get(kind, sent_at), sent_at)
        folder.latest = [*folder.latest[1 - _RUN :], page.kind]
        has_changed = any(at <= first[page.kind] for kind, at in first.items() if kind != page.kind)
        return has_changed and folder.latest.count(page.kind) == _RUN
