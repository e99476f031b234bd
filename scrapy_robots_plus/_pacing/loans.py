"""A host that is shut out beside a busy neighbour.

A crawl that keeps to one host's limit may leave nothing of it for another host behind the same
limiter, and is then never refused itself. So that host's probes *borrow* the neighbour's turns. If
one of the first is served, they share the limit. A later one may have met the end of an outage.
"""

from collections import OrderedDict
from dataclasses import dataclass

from .._eviction import make_room

_TELLING_PROBES = 3


@dataclass(slots=True)
class Loan:
    lender: str
    group: str
    """The key of the limit that they would share."""
    kind: str
    probes: int = 0


class Loans:
    def __init__(self, max_hosts: int) -> None:
        self._max_hosts = max_hosts
        self._loans: OrderedDict[str, Loan] = OrderedDict()
        self._limited: OrderedDict[tuple[str, str], str] = OrderedDict()

    def limited(self, host: str, group: str, kind: str) -> None:
        make_room(self._limited, self._max_hosts, lambda *_: False)
        self._limited[group, kind] = host

    def neighbour(self, group: str, kind: str) -> str:
        """The latest host that such refusals have slowed, of those that the group could hold."""
        return self._limited.get((group, kind), "")

    def lend(self, host: str, loan: Loan) -> None:
        loan.probes = 1 + (self._loans[host].probes if host in self._loans else 0)
        make_room(self._loans, self._max_hosts, lambda *_: False)
        self._loans[host] = loan

    def of(self, host: str) -> Loan | None:
        return self._loans.get(host)

    def end(self, host: str) -> Loan | None:
        """Returns it, if a served probe would show that the limit is shared."""
        loan = self._loans.pop(host, None)
        return loan if loan and loan.probes <= _TELLING_PROBES else None
