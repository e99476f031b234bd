"""The workers that share one controller. It is pure."""

from dataclasses import dataclass, field

_GONE_SECONDS = 60.0
_SILENT_SECONDS = 5.0
"""A worker with requests in flight says so every second, unless it has been killed."""


@dataclass
class Workers:
    said: dict[str, list[float]] = field(default_factory=dict)
    """Each one's requests in flight, and when it said so."""
    control: list[str] = field(default_factory=list)
    """The part, URL and cookies of one, for a worker that has not been served itself."""

    @property
    def are_many(self) -> bool:
        return len(self.said) > 1

    def present(self, now: float) -> dict[str, list[float]]:
        return {
            name: said for name, said in self.said.items() if abs(now - said[1]) < _GONE_SECONDS
        }

    def in_flight_beside(self, worker: str, now: float) -> int:
        others = (said for name, said in self.said.items() if name != worker)
        return int(sum(count for count, at in others if abs(now - at) < _SILENT_SECONDS))

    def attend(self, worker: str, in_flight: int, now: float) -> None:
        self.said = {**self.present(now), worker: [in_flight, now]}

    def share(self, control: list[str]) -> None:
        """One of the refused part takes the place of any other."""
        if control and self.are_many and (control[0] or not self.control):
            self.control = control

    def leave(self, worker: str, now: float) -> None:
        self.said.pop(worker, None)
        if not self.present(now):  # a path may hold a secret too, so it stays no longer than needed
            self.control = []
