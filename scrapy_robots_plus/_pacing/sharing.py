"""Telling other crawls, and later runs of a job, of holds, rates and delays."""

from contextlib import suppress

from .._stores.protocol import Store, StoreError, Updates
from .lane import PacingServices
from .limit import Limit

_WORTH_SHARING = 0.03
"""The change in a rate, as a part of it, that others are told of."""
_TOKEN = "job"


class Sharing:
    """`job` is the store beside the waiting requests, for the run that takes them over. Its errors
    are ignored: the queues report a full disk, and that must not fail a download.
    """

    def __init__(self, services: PacingServices, job: Store | None) -> None:
        self._config, self._store, self._job = services.config, services.store, job
        self.rates: dict[str, float] = {}
        """As they are stored."""
        self.changed: dict[Limit, None] = {}

    def of_earlier_runs(self) -> Updates:
        return self._job.updates() if self._job else Updates({}, {}, 0.0)

    def delay_left(self, host: str) -> float:
        """The seconds left of a delay that an earlier run began."""
        with suppress(StoreError):
            return self._job.acquire(host, _TOKEN, 0.001) if self._job else 0.0
        return 0.0

    def delay(self, host: str, seconds: float) -> None:
        if self._job:
            with suppress(StoreError):
                self._job.release(host, _TOKEN, seconds)

    def hold(self, key: str, seconds: float) -> None:
        self._store.hold(key, seconds)
        if job := self._job_in_place_of_store:
            with suppress(StoreError):
                job.hold(key, seconds)

    def rate(self, key: str, rate: float) -> None:
        shared = self.rates.get(key, 0.0)
        if abs(rate - shared) > shared * _WORTH_SHARING:
            self.rates[key] = rate
            self._store.set_rate(key, rate)
            if job := self._job_in_place_of_store:
                with suppress(StoreError):
                    job.set_rate(key, rate)

    def flush(self) -> None:
        """A group's rate goes out even as a guess, since that is how other workers hear of it."""
        changed, self.changed = self.changed, {}
        for limit in changed:
            limit.flush()
            state = limit.state
            if state.search.is_confirmed or state.coverage.members or limit.key in self.rates:
                self.rate(limit.key, state.search.allowed_speed)

    def leave(self, limit: Limit) -> None:
        if limit.state.coverage.members and not limit.state.search.is_confirmed:
            self.rate(limit.key, 0.0)
        limit.leave()

    @property
    def _job_in_place_of_store(self) -> Store | None:
        """A hold or a rate is kept in one place only, so that lifting it there is enough."""
        return self._job if not self._config.store or self._store.outage else None
