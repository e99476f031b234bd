"""Telling a proxy's failure from the site's."""

from scrapy.http import Response

from .._answers.errors import describe_error
from .._answers.files import is_server_error
from .._answers.refusals import is_timeout
from .._requests.gateways import is_marked_by_proxy
from .._robotstxt.printable import printable


class ProxyError(Exception):
    """A proxy gave no answer from the site. Another route may."""


class ProxyTimeoutError(ProxyError):
    pass


def through(proxy: str | None) -> str:
    """For the end of a message, without the proxy's login."""
    return f" through the proxy {printable(proxy.rpartition('@')[2])}" if proxy else ""


def failure_of(proxy: str, error: Exception) -> ProxyError:
    kind = ProxyTimeoutError if is_timeout(error) else ProxyError
    return kind(f"no answer{through(proxy)}: {describe_error(error)}")


def is_from_proxy(response: Response) -> bool:
    """A proxy's 4xx would otherwise read as "there is no file", which allows everything."""
    # A server error is a failure either way, and may carry a Retry-After.
    return not is_server_error(response.status) and is_marked_by_proxy(response)
