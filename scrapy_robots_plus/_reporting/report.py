"""`ROBOTS_PLUS_REPORT`: one JSON object a line, and beside it the files that were consulted."""

import json
import logging
import os
import re
from collections.abc import Iterable
from datetime import datetime, timezone
from functools import lru_cache
from io import FileIO
from pathlib import Path
from time import time

from .._answers.files import File
from .._robotstxt.printable import printable, without_credentials
from .._settings.config import SettingError
from .._time.clock import Clock
from .lines import SharedLines, write_all

logger = logging.getLogger("scrapy_robots_plus")

FORMAT = 2
"""Format 1 had no `sent` events, and no number."""
_MAX_REMEMBERED = 10_000
to_json = json.JSONEncoder(check_circular=False).encode
_ENDINGS = [f".{milliseconds:03}+00:00" for milliseconds in range(1000)]
_PARAMETER = re.compile(r"%\((\w+)\)s")


class Report:
    def __init__(self, name: str, spider: object = None) -> None:
        """`name` may hold `%(time)s` and the spider's attributes, as a key of `FEEDS` may."""
        try:
            self.path = Path(_filled(name, spider)).expanduser().absolute()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lines = SharedLines(self.path)
        except (OSError, ValueError, AttributeError) as error:
            raise SettingError(f"ROBOTS_PLUS_REPORT must be a file to append to: {error}") from None
        # A report on a terminal or a pipe has no place beside it.
        is_file = self.path.is_file() and self.path.parent not in (Path("/dev"), Path("/dev/fd"))
        self._folder = f"{self.path}.files" if is_file else None
        self._saved: set[str] = set()
        self._failures = 0
        self._pending: list[str] = []

    def write(self, event: str, url: str | None, **facts: object) -> None:
        self.append_lines([line_of(event, url, **facts)])

    def append_soon(self, line: str, clock: Clock) -> None:
        """The lines of one turn of the reactor share a write, before their callbacks run."""
        if not self._pending:
            clock.call_later(0, self.append_lines)
        self._pending.append(line)

    def append_lines(self, lines: Iterable[str] = ()) -> None:
        text, self._pending = "".join([*self._pending, *lines]), []
        try:
            if text:
                self._lines.append(text.encode())
        except (OSError, ValueError) as error:
            self._fail(error)

    def save(self, file: File) -> None:
        """Keeps a file's body, once, under its SHA-256."""
        if self._folder and file.sha256 not in self._saved:
            if len(self._saved) >= _MAX_REMEMBERED:
                self._saved.clear()
            try:
                _write_whole(self._folder, file.sha256, file.body)
                self._saved.add(file.sha256)
            except OSError as error:
                self._fail(error)

    def close(self) -> None:
        self.append_lines()
        self._lines.close()
        if self._failures > 1:
            path = printable(self.path)
            logger.error("The report %s has gaps: %d writes failed", path, self._failures)

    def _fail(self, error: Exception) -> None:
        self._failures += 1
        if self._failures == 1:
            logger.error("ROBOTS_PLUS_REPORT cannot be written, and will have gaps: %s", error)


def line_of(event: str, url: str | None, **facts: object) -> str:
    url = url and without_credentials(url)
    return to_json({"event": event, "url": url, "time": timestamp(), **facts}) + "\n"


def timestamp(seconds: float | None = None) -> str:
    """Now, or a Unix time, in ISO 8601."""
    whole, milliseconds = divmod(int((time() if seconds is None else seconds) * 1000), 1000)
    return _second(whole) + _ENDINGS[milliseconds]


@lru_cache(maxsize=1024)
def _second(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")


def _filled(name: str, spider: object) -> str:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds").replace(":", "-")
    return _PARAMETER.sub(
        lambda key: now if key[1] == "time" else str(getattr(spider, key[1])), name
    )


def _write_whole(folder: str, name: str, body: bytes) -> None:
    """This runs for each host, and `pathlib` would add half to its time."""
    path = f"{folder}/{name}"
    if os.access(path, os.F_OK) and Path(path).stat().st_size == len(body):
        return
    if not os.access(folder, os.F_OK):
        Path(folder).mkdir(exist_ok=True)
    # Under another name until it is whole, so that a kill cannot leave a file that lies.
    partial = f"{folder}/.{os.urandom(8).hex()}"
    try:
        with FileIO(partial, "w") as file:
            write_all(file, body)
        os.replace(partial, path)  # noqa: PTH105
    except OSError:
        Path(partial).unlink(missing_ok=True)
        raise
