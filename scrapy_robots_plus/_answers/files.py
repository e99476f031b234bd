"""What an answer to a request for robots.txt means, and how long it counts."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

from scrapy.http import Response, TextResponse

from .._requests.kinds import ROBOTS_TXT
from .._robotstxt.lines import why_not_robots_txt

NO_FILE = (404, 410)
"""Only these statuses say that there is no file."""


@dataclass(frozen=True)
class File:
    """A site's final answer: a 2xx with its body, or an empty body that allows everything."""

    url: str
    final_url: str
    status: int
    fetched_at: float
    body: bytes = b""
    etag: bytes = b""
    last_modified: bytes = b""

    @cached_property
    def sha256(self) -> str:
        return sha256(self.body).hexdigest()

    @cached_property
    def version(self) -> str:
        """Tells this fetch from any other."""
        return f"{self.url} {self.status} {self.sha256} {self.fetched_at}"

    @property
    def is_denied(self) -> bool:
        return is_denial(self.status) and self.url.endswith(ROBOTS_TXT)

    @property
    def is_trusted(self) -> bool:
        """False if a firewall or a login page may have hidden the file. Such an answer allows, as
        RFC 9309 says, but is not kept. An earlier release also kept those that mean "try again".
        """
        is_page = self.url.endswith(ROBOTS_TXT) and why_not_robots_txt(self.body)
        return not (is_page or self.is_denied or self.status == 407 or means_try_again(self.status))

    @property
    def is_sites_word(self) -> bool:
        """Only such an answer replaces a good copy. A redirect that leads nowhere is none."""
        return self.is_trusted and (self.status < 300 or self.status in NO_FILE)

    def response(self, url: str) -> Response:
        # "cached" also keeps the HTTP cache from storing it over the real one.
        headers = {"Content-Type": "text/plain"}
        return TextResponse(url, self.status, headers, self.body, flags=["cached"])


class ServerError(Exception):
    """The server answered, but not with a file or the lack of one."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float = 0.0,
        *,
        at_stake: float = 0,
        waited: float = 0.0,
    ) -> None:
        """The last two are for a limit that other hosts share: how many requests hang on it, and
        the seconds that this one has waited for its turn.
        """
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.at_stake, self.waited = at_stake, waited


class Held(ServerError):
    """A file was not asked for, because its host has told us to keep off."""


def is_server_error(status: int) -> bool:
    # RFC 9309 §2.3.1.4: these forbid everything, where the other 4xx allow it.
    return status == 429 or not 200 <= status < 500


def means_try_again(status: int) -> bool:
    """Neither the file nor the lack of one: these are only about this request, or this moment."""
    return status in (202, 408, 420, 425, 430) or is_server_error(status)


def is_denial(status: int) -> bool:
    """A 4xx that may be a firewall's."""
    return 400 <= status < 500 and status not in NO_FILE and not means_try_again(status)
