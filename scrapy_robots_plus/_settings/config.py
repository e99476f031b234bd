"""The settings, checked and read once."""

from __future__ import annotations

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from inspect import iscoroutinefunction, signature
from typing import Any, NamedTuple

from scrapy.http import Response
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object
from w3lib.url import safe_url_string

from .._requests.keys import NAMED_GROUP, owner_of
from .._requests.origin import host_name
from .._robotstxt.agents import crawler_names
from .._robotstxt.printable import printable
from .._robotstxt.usage import TRAINING_CRAWLERS, USES

_PREFIX = "ROBOTS_PLUS_"
_SET_BY_SHELL = ("DUPEFILTER_CLASS", "LOGSTATS_INTERVAL")
"""Of Scrapy's commands only `shell` sets these. A person waits there."""
_SHELL_SECONDS = 3.0
_MISREAD = (ValueError, TypeError, KeyError, AttributeError, OverflowError, ImportError, NameError)

_Reader = tuple[Callable[[Any], Any], str]
"""It raises for a wrong value. The text says what it takes."""


class SettingError(ValueError):
    """A setting that the crawl cannot start with."""


class HostPolicy(NamedTuple):
    obey: bool = True
    delay: float | None = None
    backoff: bool | None = None
    """None follows `obey` and `ROBOTS_PLUS_BACKOFF`."""
    refusals: frozenset[int] = frozenset()
    group: str | None = None
    paths: tuple[tuple[str, Mapping[str, Any]], ...] = ()
    """The prefixes that have a limit of their own, the longest first."""


_USUAL_HOST = HostPolicy()


@dataclass(frozen=True)
class Config:
    enforce: bool = True
    pacing: bool = True
    backoff: bool = True
    max_delay: float = 600.0
    max_hold: float = 7200.0
    visit_time: bool = False
    patience: float = 600.0
    patience_for_one: float = 3.0
    """With one request at stake and no server: as long as Scrapy's own tries would take."""
    download_delay: float = 0.0
    max_loss: float = 0.1
    is_refusal: Callable[[Response], object] | None = None
    ttl: float = 86400.0
    max_origins: int = 50_000
    hosts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    store: str | None = None
    page_rules: frozenset[str] = frozenset()
    usage: frozenset[str] = frozenset()
    also_obey: tuple[str, ...] = TRAINING_CRAWLERS
    report: str | None = None
    fetch_meta: Mapping[str, Any] = field(default_factory=dict)
    check_subresources: bool = True

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Config:
        values = {}
        for name in settings:
            if not isinstance(name, str) or not name.startswith(_PREFIX):
                continue
            key = name.removeprefix(_PREFIX)
            if key not in _READERS:
                choices = get_close_matches(key.upper(), _READERS, 1) or _READERS
                raise SettingError(
                    f"{printable(name)} is not a setting; "
                    f"did you mean {' or '.join(_PREFIX + choice for choice in choices)}?"
                )
            value = settings[name]
            if isinstance(value, BaseSettings):
                value = value.copy_to_dict()
            if value is not None:
                values[key.lower()] = _read(name, value, _READERS[key])
        if SETTINGS_PRIORITIES["command"] in map(settings.getpriority, _SET_BY_SHELL):
            values = dict.fromkeys(("patience", "max_hold"), _SHELL_SECONDS) | values
        values["max_hold"] = max(values.get("max_hold", cls.max_hold), values.get("max_delay", 0))
        values["download_delay"] = settings.getfloat("DOWNLOAD_DELAY")
        values["patience_for_one"] = max(cls.patience_for_one, 6 * values["download_delay"])
        return cls(**values)

    def paces(self, key: str) -> bool:
        """Whether what a host says of its pace counts."""
        policy = self.host_policy(owner_of(key))
        return self.pacing and bool(policy.obey or policy.backoff)

    def backs_off(self, host: str, part: str = "") -> bool:
        policy = self.host_policy(host)
        said = dict(policy.paths).get(part, {}).get("backoff", policy.backoff)
        return self.pacing and (self.backoff and policy.obey if said is None else bool(said))

    @property
    def keeps_record(self) -> bool:
        """Whether each page is told on what grounds it was taken."""
        return bool(self.report or self.usage)

    def clock_of(self, host: str) -> str:
        """The name under which a host's delay and holds are kept: its own, or its group's."""
        group = self.hosts and self.host_policy(host).group
        return NAMED_GROUP + group if group else host

    @cached_property
    def own_limits(self) -> dict[str, float]:
        """The key and the delay of each path that the user has given a limit."""
        return {
            host + prefix: said.get("delay", 0.0) * self.pacing
            for host, policy in self.hosts.items()
            for prefix, said in policy.get("paths", ())
        }

    @property
    def group_delays(self) -> dict[str, float]:
        """The slowest that the user has given each group, whichever of its hosts are crawled."""
        delays: dict[str, float] = {}
        for host in self.hosts:
            policy, name = self.host_policy(host), self.clock_of(host)
            if self.pacing and policy.group and policy.delay:
                delays[name] = max(policy.delay, delays.get(name, 0.0))
        return delays

    def host_policy(self, host: str) -> HostPolicy:
        """What `ROBOTS_PLUS_HOSTS` says of a host. A subdomain's entry overrides its parent's."""
        if not self.hosts:
            return _USUAL_HOST
        said: dict[str, Any] = {}
        while host:
            said = {**self.hosts.get(host, {}), **said}
            host = host.partition(".")[2]
        return HostPolicy(**said)


def _read(name: str, value: object, reader: _Reader) -> Any:
    read, takes = reader
    try:
        return read(value)
    except SettingError:
        raise
    except _MISREAD:
        raise _wrong(name, takes, value) from None


def _wrong(name: str, takes: str, value: object) -> SettingError:
    return SettingError(f"{name} must be {takes}, not {printable(repr(value))}")


def _flag(value: object) -> bool:
    return {"true": True, "1": True, "false": False, "0": False}[str(value).strip().lower()]


def _seconds(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError
    return float(value)


def _positive_seconds(value: Any) -> float:
    if not _seconds(value):
        raise ValueError
    return float(value)


def _share(value: Any) -> float:
    if _seconds(value) > 1:
        raise ValueError
    return float(value)


def _count(value: Any) -> int:
    if not _positive_seconds(value).is_integer():
        raise ValueError
    return int(float(value))


def _text(value: Any) -> str | None:
    return str.strip(os.fspath(value)) or None


def _choices(*allowed: str) -> tuple[Callable[[Any], frozenset[str]], str]:
    def read(value: Any) -> frozenset[str]:
        if isinstance(value, str):
            value = re.findall(r"""[^\s,"'\[\]]+""", value)
        chosen = frozenset(value)
        if not chosen.issubset(allowed):
            raise ValueError
        return chosen

    return read, f"a list of any of {', '.join(map(repr, allowed))}"


def _crawlers(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [name for name in re.split(r"""[,"'\[\]]""", value) if name.strip()]
    names = tuple(map(str.strip, value))
    if not all(map(crawler_names, names)):
        raise ValueError
    return names


def _statuses(value: Any) -> frozenset[int]:
    statuses = frozenset(map(_count, [value] if isinstance(value, (int, str)) else value))
    if not all(200 < status < 600 for status in statuses):
        raise ValueError
    return statuses


def _name(value: Any) -> str:
    if not re.fullmatch(r"[\w.-]+", value):
        raise ValueError
    return str(value)


def _test_of_a_response(value: Any) -> Callable[[Response], object]:
    if iscoroutinefunction(function := load_object(value)):
        raise TypeError
    signature(function).bind("a response")
    said: set[type] = set()

    def is_refusal(response: Response) -> object:
        try:
            return function(response)
        except Exception as error:  # as `response.text` does for a PDF, which must not be lost
            if type(error) not in said:
                said.add(type(error))
                logging.getLogger("scrapy_robots_plus").warning(
                    "ROBOTS_PLUS_IS_REFUSAL raised %s for %s. Such a response counts as served",
                    printable(repr(error)),
                    printable(response.url),
                )
            return False

    return is_refusal


def _hosts(value: Any) -> dict[str, dict[str, Any]]:
    hosts: dict[str, dict[str, Any]] = {}
    for name, policy in (json.loads(value) if isinstance(value, str) else value).items():
        domain, slash, path = name.strip().partition("/")
        host, path = host_name(domain.lstrip(".").strip("[]")), path.rstrip("/")
        if not re.fullmatch(r"[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", host) or "*" in path:
            takes = "a domain, or a domain and a path, with no scheme, port or *"
            raise _wrong(f"A key of {_PREFIX}HOSTS", takes, name)
        where = f"{_PREFIX}HOSTS[{printable(repr(name))}]"
        said = {}
        for key, each in _read(where, policy, _DICT).items():
            read = _read(f"A key of {where}", key, _key_of(_OF_PATH if path else _OF_HOST))
            said[key] = _read(f"{where}[{key!r}]", each, read)
        entry = hosts.setdefault(host, {})
        if path:
            paths = (*entry.get("paths", ()), (safe_url_string(slash + path), said))
            said = {"paths": tuple(sorted(paths, key=lambda each: -len(each[0])))}
        entry.update(said)
    return hosts


def _key_of(readers: dict[str, _Reader]) -> _Reader:
    *others, last = readers
    return readers.__getitem__, f"{', '.join(others)} or {last}"


def _meta(value: Any) -> dict[str, Any]:
    return {**(json.loads(value) if isinstance(value, str) else value)}


_FLAG = (_flag, "True or False")
_POSITIVE_SECONDS = (_positive_seconds, "a number of seconds above 0")
_SECONDS = (_seconds, "a number of seconds, 0 or more")
_DICT: _Reader = (lambda value: {**value}, 'a dict, such as {"delay": 2}')
_OF_PATH: dict[str, _Reader] = {"delay": _SECONDS, "backoff": _FLAG}
_OF_HOST: dict[str, _Reader] = {
    "obey": _FLAG,
    **_OF_PATH,
    "refusals": (_statuses, "a list of statuses above 200, such as [418]"),
    "group": (_name, "a name of letters, digits, dots and hyphens"),
}
_READERS: dict[str, _Reader] = {
    "ENFORCE": _FLAG,
    "PACING": _FLAG,
    "BACKOFF": _FLAG,
    "MAX_DELAY": _POSITIVE_SECONDS,
    "MAX_HOLD": _POSITIVE_SECONDS,
    "VISIT_TIME": _FLAG,
    "PATIENCE": _SECONDS,
    "MAX_LOSS": (_share, "a share from 0 to 1, such as 0.1"),
    "TTL": _POSITIVE_SECONDS,
    "MAX_ORIGINS": (_count, "a whole number above 0"),
    "HOSTS": (_hosts, 'a dict, such as {"shop.example": {"delay": 2}}'),
    "IS_REFUSAL": (_test_of_a_response, "a plain function of one response, or its import path"),
    "STORE": (_text, "a sqlite:///path or redis://host URL"),
    "PAGE_RULES": _choices("nofollow", "noindex"),
    "USAGE": _choices(*USES),
    "ALSO_OBEY": (_crawlers, "a list of crawlers' names, such as ['GPTBot', 'CCBot']"),
    "REPORT": (_text, "the path of a file"),
    "FETCH_META": (_meta, 'a dict of request meta, such as {"proxy": "http://proxy.example:8080"}'),
    "CHECK_SUBRESOURCES": _FLAG,
}
