"""URLs as people type them, and as people read them."""

import os
import re
from urllib.parse import urlsplit

from w3lib.url import safe_url_string

from .._requests.origin import Origin, origin_of
from .terminal import Mistake

NO_SITE = "https://site.invalid"
"""The site that stands in front of a bare path when it is checked against a local file."""

_USUAL_SITE = r"https?://[a-z0-9.-]+(?::[1-9]\d{0,3})?"
_USUAL_START = re.compile(f"{_USUAL_SITE}/")
# With no `*`, `$` or escape of an unreserved character, such a path needs no normalising.
_PLAIN = r"[A-Za-z0-9_.~:/?@!&()+,;=\x80-\ud7ff\ue000-\ufffc-]*"
_KEPT_ESCAPE = r"%(?:[89A-F][0-9A-F]|2[0-9ABCF]|3[A-F]|40|5[B-E]|7[B-D])"
_PLAIN_URL = re.compile(rf"({_USUAL_SITE}|)(/{_PLAIN}(?:{_KEPT_ESCAPE}{_PLAIN})*)(?<!\?)").fullmatch
_IS_SAFE = re.compile(r"[A-Za-z0-9_.~:/?@!&()*+,;=$%\x80-\ud7ff\ue000-\ufffc-]*(?<!\?)")
_ODD_ESCAPE = re.compile(r"%(?!(?!2E)[0-9A-F]{2})")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_HOST = re.compile(r"(?:[\w-]+\.)+[^\W\d][\w-]*\.?|\d+(?:\.\d+){3}|localhost|[0-9a-f]*:[0-9a-f:.]+")
_FILE_NAME = re.compile(
    r".*\.(?:te?xt|bak|old|new|orig|[ct]sv|log|html?|php|aspx?|jsp|xml|jsonl?|gz|xlsx?|pdf)"
)
_LOCAL = re.compile(r"localhost|[\d.]+|.*:.*")
_NOT_IN_A_URL = re.compile(r'[\0-\x1f\ud800-\udfff\ufffd]|"[,;]|\shttps?://')
_ESCAPED_CHARACTER = re.compile(r"%[C-F][0-9A-F](?:%[89AB][0-9A-F]){1,3}", re.IGNORECASE)
_ESCAPED_RUN = re.compile(r"%[C-F][0-9A-F](?:%[89A-F][0-9A-F])+", re.IGNORECASE)


def url_of(text: str, site: str | None = None) -> str:
    """The URL as a spider's request would have it. A path belongs to `site`. A host with no scheme
    is taken for `https`, unless it is an address or has a port. Raises `Mistake`.
    """
    url = site + text if site and text.startswith("/") else text
    start = _USUAL_START.match(url)
    # `safe_url_string` takes longer than the check itself, and most URLs do not need it.
    if start and _IS_SAFE.fullmatch(url) and "/." not in url and not _ODD_ESCAPE.search(url):
        return url if url.isascii() else _NOT_ASCII.sub(_escaped, url)
    if odd := _NOT_IN_A_URL.search(text):
        if odd[0] >= "\ud800":
            raise Mistake(f'"{text}" is not UTF-8; save the list as UTF-8')
        raise Mistake(f'"{text}" holds more than a URL; give one a line, or a table')
    try:
        return safe_url_string(url if start else _with_scheme(url))
    except ValueError:
        raise Mistake(f'"{text}" is not an http or https URL{_hint(text)}') from None


def plain_parts(text: str) -> tuple[str, str] | None:
    """The site, if it has one, and the path of a usual URL. It is quicker than `url_of`."""
    if not (plain := _PLAIN_URL(text)) or "/." in text:
        return None
    site, path = plain.groups()
    return site, path if path.isascii() else _NOT_ASCII.sub(_escaped, path)


def site_of(url: str) -> Origin:
    """The origin of a URL from `url_of`."""
    origin = origin_of(url)
    assert origin
    return origin


def is_url(text: str, site: str | None = None) -> bool:
    try:
        return bool(url_of(text, site))
    except Mistake:
        return False


def decoded(text: str) -> str:
    """Decodes the escapes of visible non-ASCII characters. The URL keeps its meaning."""
    return _ESCAPED_RUN.sub(_visible, text) if "%" in text else text


def _visible(escapes: re.Match[str]) -> str:
    text = bytes.fromhex(escapes[0].replace("%", "")).decode(errors="replace")
    if text.isprintable() and "\ufffd" not in text:
        return text
    is_one = _ESCAPED_CHARACTER.fullmatch(escapes[0])
    return escapes[0] if is_one else _ESCAPED_CHARACTER.sub(_visible, escapes[0])


def _escaped(run: re.Match[str]) -> str:
    return "%" + run[0].encode().hex("%").upper()


def _with_scheme(text: str) -> str:
    has_scheme = re.match(r"[A-Za-z][\w+.-]*://", text)
    parts = urlsplit(text if has_scheme else "//" + text.removeprefix("//"))
    host, port = parts.hostname or "", parts.port
    if has_scheme and parts.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host):
        return text
    is_file = _FILE_NAME.fullmatch(host) or parts.username is not None
    if has_scheme or is_file or not _HOST.fullmatch(host):
        raise ValueError
    secure = port == 443 or not (port or _LOCAL.fullmatch(host))
    return f"{'https' if secure else 'http'}://{text.removeprefix('//')}"


def _hint(text: str) -> str:
    if os.path.isfile(text):  # noqa: PTH113 (which, unlike `Path`, takes any text)
        return "; give a list of URLs with --from, or on standard input"
    if "://" not in text and ("/" in text or "." in text):
        return "; a path needs --file and a leading /"
    return ""
