"""Finding a class, or a user's subclass of it, in a setting such as `DOWNLOADER_MIDDLEWARES`."""

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object


def entries_for(settings: BaseSettings, name: str, base: str) -> dict[str | type, int | None]:
    """The keys that name `base` or a subclass, each with its priority."""
    kind = load_object(base)
    return {key: place for key, place in settings.getdict(name).items() if _is_a(key, kind)}


def is_enabled(settings: BaseSettings, name: str, base: str) -> bool:
    return any(place is not None for place in entries_for(settings, name, base).values())


def _is_a(key: str | type, kind: type) -> bool:
    try:
        return issubclass(load_object(key), kind)
    except Exception:  # Scrapy reports it, unless it is disabled and need not be importable
        return False
