import socket

import pytest
from scrapy.http import Response
from twisted.internet.error import ConnectError, ConnectionLost, DNSLookupError, TCPTimedOutError

from scrapy_robots_plus._answers.refusals import (
    MAX_AGE,
    is_broken_connection,
    is_timeout,
    retry_after,
)

NOON = b"Thu, 01 Jan 1970 12:00:00 GMT"


@pytest.mark.parametrize(
    ("value", "date", "seconds"),
    [
        (b" 120 ", None, 120),
        (NOON, None, 12 * 3600 - 100),
        (NOON, b"Thu, 01 Jan 1970 11:59:00 GMT", 60),
        (b"Thu Jan  1 00:02:00 1970", b"junk", 20),
        (b"30s", None, 30),
        (b"1m30s", None, 90),
        (b"2 minutes", None, 120),
        (b"500ms", None, 0.5),
        (b"1800000045", b"Fri, 15 Jan 2027 08:00:00 GMT", 45),
        (b"1970-01-01T00:02:00.000Z", None, 20),
        (b"9" * 5000, None, MAX_AGE),
        *((value, None, 0) for value in (None, b"", b"-5", b"soon", b"\xff", b"inf")),
    ],
)
def test_retry_after(value, date, seconds):
    response = Response("http://a", headers={"Retry-After": value, "Date": date})
    assert retry_after(response, wall=100) == seconds


@pytest.mark.parametrize(
    ("error", "is_broken", "timed_out"),
    [
        *((kind(), True, False) for kind in (DNSLookupError, ConnectionLost, socket.gaierror)),
        (ConnectionResetError(), True, False),
        (ConnectError(113, "No route to host"), True, False),
        (TCPTimedOutError(), False, True),
        (TimeoutError(), False, True),
        (ValueError(), False, False),
    ],
)
def test_kinds_of_failure(error, is_broken, timed_out):
    assert (is_broken_connection(error), is_timeout(error)) == (is_broken, timed_out)
