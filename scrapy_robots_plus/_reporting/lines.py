"""A JSON Lines file that several processes append to, and that holds only whole lines."""

import json
import mmap
import os
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_LINE_START = b'{"event"'


class SharedLines:
    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._is_file = self._file.seekable()
        self._own_end = 0
        """The size of the file after our last line."""

    def append(self, line: bytes) -> None:
        self._lock(True)
        try:
            size = self._file.seek(0, os.SEEK_END) if self._is_file else 0
            if size and size != self._own_end:
                size = self._mend(size)
            try:
                write_all(self._file, line)
            except OSError:  # a full disk takes a part of the line
                with suppress(OSError):
                    self._file.truncate(size)
                raise
            self._own_end = size + len(line)
        finally:
            self._lock(False)

    def close(self) -> None:
        self._file.close()

    def _mend(self, size: int) -> int:
        """Removes the half line that a killed process has left. Returns the new size."""
        self._file.seek(size - 1)
        if self._file.read(1) == b"\n":
            return size
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.rfind(b"\n") + 1
            tail = content[start:]
        if _is_half_a_record(tail):
            return self._file.truncate(start)
        return size + self._file.write(b"\n")

    def _lock(self, held: bool) -> None:
        if sys.platform != "win32":
            try:  # noqa: SIM105 - this runs for every page, and `suppress` is slower
                fcntl.flock(self._file.fileno(), fcntl.LOCK_EX if held else fcntl.LOCK_UN)
            except OSError:
                pass  # some network file systems have no locks


def write_all(file: FileIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def _is_half_a_record(tail: bytes) -> bool:
    try:
        json.loads(tail)
    except ValueError:
        return _LINE_START.startswith(tail[: len(_LINE_START)])
    return False
