"""Where files and clocks are kept: in memory, in SQLite or in Redis."""

from .._settings.config import SettingError
from .memory import store_of_process
from .protocol import Store, StoreError
from .sqlite import SqliteStore


def open_store(url: str | None) -> Store:
    """No message repeats the URL, where a password may be anywhere if it was mistyped."""
    scheme, _, rest = (url or "memory").partition("://")
    try:
        if scheme == "memory" and not rest:
            return store_of_process()
        if scheme == "sqlite":
            return SqliteStore.from_url_path(rest)
        if url and rest and scheme in ("redis", "rediss", "unix"):
            from .redis import RedisStore

            return RedisStore.from_url(url)
    except ImportError:
        raise SettingError(
            "ROBOTS_PLUS_STORE names Redis, but the redis package is missing: "
            "install scrapy-robots-plus with its [redis] extra"
        ) from None
    except StoreError as error:
        raise SettingError(f"ROBOTS_PLUS_STORE cannot be opened: {error}") from None
    raise SettingError(
        "ROBOTS_PLUS_STORE must be a URL that starts with sqlite:///, redis://, rediss:// or unix://"
    )
