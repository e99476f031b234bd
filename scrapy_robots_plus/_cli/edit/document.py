"""The file that is being edited: where it came from, and saving it."""

import os
from dataclasses import replace
from hashlib import sha256
from io import FileIO
from pathlib import Path
from threading import Lock

from ..._answers.files import NO_FILE, File
from ..._robotstxt.lines import MAX_SIZE
from ..sources import local_file, read_file
from ..terminal import Mistake
from .stored import Stored

TOO_LARGE = f"is over the {MAX_SIZE // 2**20} MiB that a crawl reads of a robots.txt"
_NO_FILE = "none"


class ChangedOnDisk(Mistake):
    """A save would overwrite someone else's change."""


class Document:
    """A document that cannot be saved: a site's file, standard input, or a new file."""

    can_save = False

    def __init__(self, name: str, file: File | None = None, failure: str | None = None) -> None:
        """`failure` is why a site's file could not be read, so that `file` is a stand-in."""
        self.name, self.failure = name, failure
        self._start_from(file or local_file(b""))
        if self.original.status >= 300 and self.original.status not in NO_FILE:
            self.failure = f"it answers HTTP {self.original.status} to this program"
        # Piped files share a name, so their bytes tell them apart.
        self.identity = self.original.url or f"{name} {_version(self.original.body)}"

    def read(self) -> str | None:
        """Renews `stored`, and returns its version if that is known."""
        return None if self.failure else _version(self.stored.body)

    def save(self, body: bytes, version: str) -> str:
        """Returns the new version. Raises `Mistake`."""
        raise Mistake("only a local file can be saved; download this one")

    def file_of(self, text: str, as_utf8: bool = False) -> File:
        """The file that an edited text would be. Raises `Mistake`."""
        stored = Stored(self.stored.line_end.encode()) if as_utf8 else self.stored
        body = stored.body_of(text)
        if len(body) > MAX_SIZE:
            raise Mistake(f"the text {TOO_LARGE}")
        return replace(self.original, body=body)

    def _start_from(self, file: File) -> None:
        if len(file.body) > MAX_SIZE:  # to show a part of it would lose the rest
            raise Mistake(f"{self.name} {TOO_LARGE}")
        self.original, self.stored = file, Stored(file.body)


class LocalDocument(Document):
    """A file on disk, which the first save makes if it is missing."""

    can_save = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path, self._lock, self._known = path, Lock(), ""
        if not os.path.isdir(path.parent):  # noqa: PTH112 (which, unlike `Path`, takes any text)
            raise Mistake(f"cannot read {path}: there is no folder {path.parent}")
        self.identity = os.path.realpath(path)
        self.read()

    def read(self) -> str:
        with self._lock:
            exists = os.path.lexists(self._path)
            body = read_file(self.name) if exists else b""
            version = _version(body) if exists else _NO_FILE
            if version != self._known:  # someone else has written it
                self._start_from(local_file(body))
                self._known = version
            return version

    def save(self, body: bytes, version: str) -> str:
        changed = ChangedOnDisk(f"{self.name} has changed on disk, so it is left as it is")
        # The file is written in place, so that it keeps its links, owner and mode.
        try:
            with self._lock, self._path.open("x+b" if version == _NO_FILE else "r+b", 0) as file:
                old = file.read(MAX_SIZE + 1)
                if version not in (_NO_FILE, _version(old)):
                    raise changed
                try:
                    _overwrite(file, body)
                except OSError:  # such as a full disk
                    _overwrite(file, old)
                    raise
                self._known, self.stored = _version(body), Stored(body)
        except (FileExistsError, FileNotFoundError):
            raise changed from None
        except OSError as error:
            raise Mistake(f"cannot write {self.name}: {error.strerror}") from None
        return _version(body)


def _version(body: bytes) -> str:
    return sha256(body).hexdigest()


def _overwrite(file: FileIO, body: bytes) -> None:
    file.seek(0)
    while file.write(body[file.tell() :]):
        pass
    file.truncate()
    os.fsync(file.fileno())
