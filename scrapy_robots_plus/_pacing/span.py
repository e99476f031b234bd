"""What a host has carried over some requests in a row."""

import math
from dataclasses import dataclass


@dataclass
class Span:
    pages: float = 0.0
    served: int = 0
    seconds: float = 0.0
    busy: float = 0.0
    """The sum of the response times of those that were served."""
    failing: float = 0.0
    """The same for those that passed the limit and then failed."""

    @property
    def speed(self) -> float:
        return self.pages / max(self.seconds, 0.001)

    @property
    def response_time(self) -> float:
        return self.busy / max(self.served, 1)

    @property
    def at_once(self) -> int:
        """How many were served at once, by Little's law. Our own delays add up to a quarter."""
        seconds = self.seconds + self.response_time
        return math.ceil((self.busy + self.failing) / seconds - 0.25) if self.busy else 0
