"""That a host serves one part says nothing of a limit on another.

So before a page is given up, a control of its own part must be served after its last try. Each
such proof serves for as many pages again as the part has had given up.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass

from .._eviction import make_room

_MAX_PARTS = 32


@dataclass(slots=True)
class _Proof:
    sent_at: float = -math.inf
    given_up: int = 0
    most: int = 0


class Proofs:
    def __init__(self) -> None:
        self._parts: OrderedDict[str, _Proof] = OrderedDict()

    def served(self, part: str, sent_at: float) -> None:
        given_up = self._parts.pop(part, _Proof()).given_up
        make_room(self._parts, _MAX_PARTS, lambda *_: False)
        self._parts[part] = _Proof(sent_at, given_up, 2 * given_up)

    def take(self, part: str, refused_at: float) -> bool:
        """Whether one more of its pages may be given up."""
        proof = self._parts.get(part, _Proof())
        is_proved = proof.sent_at >= refused_at or proof.given_up < proof.most
        proof.given_up += is_proved
        return is_proved
