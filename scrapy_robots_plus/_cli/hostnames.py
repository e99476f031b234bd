"""A host as a user types it."""

from .._requests.origin import origin_of


def host_named(name: str) -> str:
    """It may be a URL, or have a port."""
    is_bare_ipv6 = name.count(":") > 1 and not set(name) & set("/[")
    name = f"[{name}]" if is_bare_ipv6 else name.strip()
    origin = origin_of(name if "://" in name else f"http://{name}")
    return origin.host if origin else name
