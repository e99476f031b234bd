"""`scrapy robots holds`: the holds and learned limits that crawls have stored, and lifting them."""

from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from scrapy.settings import BaseSettings

from .._reporting.waits import duration, moment_in
from .._requests.keys import ADDRESS, DOMAIN, GATEWAY, NAMED_GROUP, ROUTE, owner_of, part_in
from .._robotstxt.printable import printable
from .._settings.config import Config, SettingError
from .._stores import open_store
from .._stores.protocol import Store, StoreError
from .._waiting.job import FILE_NAME, Job
from .hostnames import host_named
from .report.words import rate
from .terminal import Mistake, show_json, show_table, tell

_COVERS = {
    DOMAIN: "hosts of that domain that were refused together",
    ADDRESS: "hosts at that address that were refused together",
    GATEWAY: "sites that were refused together through that service",
    ROUTE: "all that takes that route",
    NAMED_GROUP: "that group of ROBOTS_PLUS_HOSTS",
}


class _Row(NamedTuple):
    host: str
    """The key of the hold or limit."""
    covers: str
    seconds: int
    rate: float | None
    stored_in: str


def run(options: Namespace, settings: BaseSettings) -> int:
    try:
        config = Config.from_settings(settings)
        with ExitStack() as stack:
            places = _open(config, settings, stack)
            for name in options.lift or ():
                _lift(name, config, places)
            rows = _rows(places)
    except (SettingError, StoreError) as error:
        raise Mistake(str(error)) from None
    if options.json:
        show_json([row._asdict() for row in rows])
    elif rows:
        headings = "Host", "Held until", "Left", "Limit", "Covers", "Stored in"
        show_table(headings, list(map(_cells, rows)))
    else:
        tell("No host is held or limited.")
    return 0


def _rows(places: dict[str, Store]) -> list[_Row]:
    rows = []
    for setting, store in places.items():
        holds, rates, _ = store.updates()
        rates = {key: rate for key, rate in rates.items() if rate}
        for key in sorted({*holds, *rates}):
            seconds = round(holds.get(key, 0))
            rows.append(_Row(key, _covers(key), seconds, rates.get(key), setting))
    return rows


def _covers(key: str) -> str:
    part = part_in(key)
    whole = next((text for start, text in _COVERS.items() if key.startswith(start)), "the host")
    return f"{'the top level' if part == '/' else part} of {whole}" if part else whole


def _cells(row: _Row) -> tuple[object, ...]:
    hold = (moment_in(row.seconds), duration(row.seconds)) if row.seconds else (None, None)
    return row.host, *hold, row.rate and rate(row.rate), row.covers, row.stored_in


def _open(config: Config, settings: BaseSettings, stack: ExitStack) -> dict[str, Store]:
    places: dict[str, Store] = {}
    url, name = config.store, "ROBOTS_PLUS_STORE"
    if not url and "scrapy_redis" in str(settings["SCHEDULER"]):
        url, name = settings["REDIS_URL"], "REDIS_URL"
    if url:
        places[name] = stack.enter_context(closing(open_store(url)))
    if folder := settings["JOBDIR"]:
        if not Path(folder, FILE_NAME).is_file():
            raise Mistake(f"JOBDIR is {folder}, which has no {FILE_NAME}")
        places["JOBDIR"] = stack.enter_context(closing(Job(folder)))
    if not places:
        raise Mistake(
            "holds are stored in a ROBOTS_PLUS_STORE, a JOBDIR or scrapy-redis's REDIS_URL; "
            "name one with -s"
        )
    return places


def _lift(name: str, config: Config, places: dict[str, Store]) -> None:
    """A key as it is listed, or a host or a URL, for the host and all its parts."""
    keys = dict.fromkeys(row.host for row in _rows(places))
    host = host_named(name)
    owners = host, config.clock_of(host)
    is_listed = name in keys and name != host
    found = [name] if is_listed else [key for key in keys if owner_of(key) in owners]
    if not found:
        raise Mistake(f"{name} is not held or limited; --lift takes a name from the list")
    for store in places.values():
        for key in found:
            store.lift(key)
    tell(f"Lifted {printable(', '.join(found))}. A running crawl keeps it until it is restarted.")
