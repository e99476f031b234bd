"""How servers say "not now"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from email.utils import parsedate_to_datetime

from scrapy.exceptions import IgnoreRequest, NotSupported
from scrapy.http import Response

MAX_AGE = 30 * 86400
"""How long the last good copy of a file holds, and the longest `Retry-After`."""
STATUSES = frozenset({403, 408, 420, 429, 430, 500, 502, 503, 504, 509, *range(520, 525), 529})
"""Each can mean "too fast" or "down", or be one page's own."""
TOO_FAST = frozenset({420, 429, 430, 509, 529})
"""Those of them that a site which is down does not send."""

CHALLENGE_HEADERS = frozenset({b"cf-mitigated", b"x-amzn-waf-action"})
_CACHE_HEADERS = frozenset(
    {b"age", b"cf-cache-status", b"x-cache", b"x-cache-status", b"x-proxy-cache"}
)
_CACHE_HIT = re.compile(rb"^\s*0*[1-9]\d*\s*$|(?<![a-z])(hit|stale)(?![a-z])", re.IGNORECASE)
# By name, because each Scrapy and each HTTP client has classes of its own for these.
_NOT_CONNECTED = re.compile(
    "gaierror|((Download)?ConnectionRefused|DNSLookup|NoRoute|CannotResolveHost|Tunnel)Error"
)
_NO_TUNNEL = re.compile("(Tunnel|Proxy|ClientHttpProxy)Error")
_TUNNEL_STATUS = re.compile(r"(?:^|'status': )(4\d\d)\b")
_DISCONNECTED = re.compile(
    "Connection(Error|Lost|Done)|ResponseFailed|(DownloadFailed|ResponseDataLoss)Error"
)
_IN_BROWSER = re.compile(r"net::ERR_(\w*CONNECTION_|EMPTY_RESPONSE|NAME_NOT_|ADDRESS_UNREACHABLE)")
_BAD_CERTIFICATE = re.compile(r"certificate.verify.failed|VerificationError", re.IGNORECASE)
_DURATION = re.compile(rb"(\d+(?:\.\d+)?)\s*(?:(ms)|([dhms])[a-z]*)?\s*", re.IGNORECASE)
_UNITS = {b"ms": 0.001, b"s": 1, b"m": 60, b"h": 3600, b"d": 86400}
_UNIX_SECONDS, _UNIX_MILLISECONDS = 1e9, 1e12


def is_challenge(response: Response) -> bool:
    """A test for humans. That is a no to robots, and waiting does not end it."""
    return not CHALLENGE_HEADERS.isdisjoint(map(bytes.lower, response.headers))


def is_from_cache(response: Response) -> bool:
    """A cache on the way has served it, so it says nothing of the server as it is now."""
    names = _CACHE_HEADERS.intersection(map(bytes.lower, response.headers))  # Scrapy's is slow
    return bool(names) and any(_CACHE_HIT.search(response.headers[name] or b"") for name in names)


def is_broken_connection(error: BaseException) -> bool:
    """No such host, or a connection that was refused, reset or cut short."""
    if type(error).__module__.startswith("playwright."):  # which has one class for all of them
        return bool(_IN_BROWSER.search(str(error)))
    return has_not_connected(error) or _is_named(error, _DISCONNECTED)


def has_not_connected(error: BaseException) -> bool:
    """No server has heard which page was wanted, so the page cannot be at fault."""
    # Twisted's base class stands for "no route to host" too, but its time-out is derived from it.
    return _is_named(error, _NOT_CONNECTED) or type(error).__name__ == "ConnectError"


def is_proxys_failure(error: BaseException, *, is_in_pool: bool) -> bool:
    """For a download through a proxy: that could not be reached, or has denied the tunnel.

    With a server error for the tunnel, it is the site that could not be reached. A 403 may be for
    one site too, which must not close the only proxy to the others.
    """
    if tunnel := next((each for each in causes(error) if _is_named(each, _NO_TUNNEL)), None):
        denial = _TUNNEL_STATUS.search(str(tunnel))
        return bool(denial and (is_in_pool or denial[1] != "403"))
    return has_not_connected(error)


def _is_named(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(names.fullmatch(kind.__name__) for kind in type(error).__mro__)


def is_timeout(error: BaseException) -> bool:
    return type(error).__name__.endswith(("TimeoutError", "TimedOutError"))


def may_pass(error: BaseException) -> bool:
    """Whether a failure is worth waiting out."""
    if isinstance(error, (IgnoreRequest, NotSupported, ValueError)):
        return False
    return not any(_BAD_CERTIFICATE.search(repr(cause)) for cause in causes(error))


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def retry_after(response: Response, wall: float) -> float:
    """The seconds that a response's `Retry-After` asks for."""
    seconds = seconds_until(response.headers.get(b"Retry-After") or b"", response, wall)
    return min(max(seconds or 0.0, 0.0), MAX_AGE)


def seconds_until(value: bytes, response: Response, wall: float) -> float | None:
    """A time is written as seconds from now, with units, as a Unix time or as a date. The last two
    are read against the response's own `Date`, since the server's clock may not be ours.
    """
    value = value.strip()
    if value and not _DURATION.sub(b"", value):
        parts = _DURATION.findall(value.lower())
        number = sum(float(count) * _UNITS[ms or unit or b"s"] for count, ms, unit in parts)
        if number < _UNIX_SECONDS:
            return float(number)
        moment = number / 1000 if number >= _UNIX_MILLISECONDS else number
    elif not (moment := _timestamp(value)):
        return None
    return float(moment - (_timestamp(response.headers.get(b"Date") or b"") or wall))


def _timestamp(value: bytes) -> float:
    text = value.decode("latin-1")
    for parse in (parsedate_to_datetime, _from_iso):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return 0.0


def _from_iso(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00"))  # Python 3.10 reads no Z
