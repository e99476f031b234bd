"""Responses whose body Scrapy has written to a file, as `meta["body_file"]` asks from 2.20."""

from contextlib import suppress
from pathlib import Path

from scrapy.http import Response
from scrapy.responsetypes import responsetypes

_START_SIZE = 1024 * 1024


def readable(response: Response) -> Response:
    """The response itself, or one like it with the start of its file as the body."""
    if not hasattr(response, "body_file"):
        return response
    start = b""
    with suppress(OSError):  # the spider may have moved it
        if (path := Path(response.body_file)).is_file():  # and not a pipe, which reading empties
            with path.open("rb") as file:
                start = file.read(_START_SIZE)
    kind = responsetypes.from_args(headers=response.headers, url=response.url, body=start)
    return kind(response.url, response.status, response.headers, start, request=response.request)


def delete_body_file(response: Response) -> None:
    """What is withheld from the spider must not reach it through the disk."""
    if hasattr(response, "body_file") and (path := Path(response.body_file)).is_file():
        path.unlink()
