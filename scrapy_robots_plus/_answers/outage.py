"""How long requests wait for whatever keeps failing, and the pauses between its tries."""

import math

from .._settings.config import Config
from .files import ServerError
from .refusals import causes, is_timeout, may_pass

MAX_PAUSE = 30.0
"""The longest that waiting requests go without a new try, unless the site asks for more."""
MAX_REST = 600.0
"""The longest between tries when no request is waiting for the result."""
_FOR_MEDIA, _FOR_MEDIA_IF_SERVED = 7.0, 90.0
"""An item waits for its media. The second outlasts a limit's window of a minute."""
_DELAYS_PER_FILE = 3.7
"""What plain Scrapy spends on a file that keeps failing: three tries, with their jitter."""
_FILES_AT_ONCE = 16
"""Those whose tries take turns in plain Scrapy's downloader."""
FIRST_PAUSE = 0.5
_MIN_REST = 5.0
_SERVER_IS_THERE = 5
"""How much longer a server that answers is waited for than one that may not exist."""
_MIN_TRIES = 3  # as many as Scrapy gives a page


def patience(
    config: Config, error: Exception, at_stake: float = math.inf, excused: float = 0.0
) -> float:
    """The seconds for which a file, a host or the store may fail, beside the `excused` seconds
    that a site has asked us to wait.

    Effort follows what is at stake. With no server, one request is worth a few seconds, as in
    plain Scrapy, five are worth over a minute, and fifteen the whole default patience.
    """
    if not may_pass(error):
        return 0.0
    for_one = config.patience_for_one * (_SERVER_IS_THERE if isinstance(error, ServerError) else 1)
    longest = config.patience + min(config.max_hold - excused, 0.0)
    return min(longest, for_one * max(at_stake, 1) ** 2)


def media_patience(
    config: Config, waiting: int, lost: int, *, has_served: bool = False, answers: bool = False
) -> float:
    """It grows with the user's own patience, and with each file that is `lost`. So an outage costs
    files no faster than in plain Scrapy, and items keep coming.
    """
    least = _FOR_MEDIA_IF_SERVED if has_served else _FOR_MEDIA * _SERVER_IS_THERE**answers
    in_scrapy = (min(waiting, _FILES_AT_ONCE) + lost) * _DELAYS_PER_FILE * config.download_delay
    return float(max(least * max(config.patience / Config.patience, 1), in_scrapy))


def doubled(first: float, times: int, longest: float) -> float:
    """A pause or a time-out that grows with each failure."""
    return min(first * 2.0 ** min(times, 32), longest)


class Outage:
    """A run of failed tries at a file, with no success between them."""

    def __init__(self, config: Config, since: float) -> None:
        self._config = config
        self._excused = 0.0
        self.since = self._failed_at = since
        self.failures = self.media_lost = 0
        self.error = Exception()
        self.retry_at = since
        self.gave_up = self.holds_media = self.is_dead_name = False
        self.rests_until = -math.inf
        """After giving up: until then, the requests that waited fail with no new try."""

    def fail(self, error: Exception, now: float, at_stake: float, *, has_copy: bool) -> None:
        """Note a failed try. The next one is due after a pause, or when the site has asked."""
        config, asked = self._config, asked_wait(error)
        longest = _FOR_MEDIA if self.holds_media else MAX_REST if has_copy else MAX_PAUSE
        pause = doubled(FIRST_PAUSE, self.failures, longest)
        self.error = without_frames(error)
        self.failures, self._failed_at, self.is_dead_name = self.failures + 1, now, False
        is_slow = is_timeout(error) and self.failures < _MIN_TRIES
        if isinstance(error, ServerError):
            at_stake, self._excused = max(at_stake, error.at_stake), self._excused + error.waited
        if asked or is_slow:
            at_stake = math.inf
        left = self.since + self._excused + patience(config, error, at_stake, self._excused) - now
        is_too_long = now + asked > self.since + config.max_hold + config.patience
        self.gave_up = left <= 0.001 or asked > config.max_hold or is_too_long
        # A long Retry-After uses up only as much patience as a pause of our own would.
        self._excused += max(asked - MAX_PAUSE, 0.0)
        # The last try is at the deadline.
        self.retry_at = now + max(asked, pause if self.gave_up else min(pause, left))
        if self.gave_up:
            self.rests_until = max(self.retry_at, now + rest_after(now - self.since))

    def has_outlasted_media(self, waiting: int) -> bool:
        answers = isinstance(self.error, ServerError)
        longest = media_patience(self._config, waiting, self.media_lost, answers=answers)
        return self._failed_at - self.since - self._excused > longest

    def end_as_dead_name(self, now: float) -> None:
        self.gave_up = self.is_dead_name = True
        self.retry_at = self.rests_until = now + MAX_PAUSE

    def is_old(self, now: float) -> bool:
        """Nothing has been tried for so long that a new failure is a new outage."""
        return now > max(self.retry_at, self.rests_until) + MAX_REST


def asked_wait(error: Exception) -> float:
    return error.retry_after if isinstance(error, ServerError) else 0.0


def rest_after(seconds: float) -> float:
    """How long to leave a host alone that has been given up after failing for so long."""
    return min(max(seconds, _MIN_REST), MAX_REST)


def without_frames(failure: Exception) -> Exception:
    """A kept traceback would keep requests and bodies alive, for every dead host."""
    for error in causes(failure):
        error.__traceback__ = None
    return failure
