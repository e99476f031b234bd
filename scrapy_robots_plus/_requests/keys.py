"""The keys under which limits and holds are stored and logged. Each says what it covers.

a.example/api        one part of a host
a.example            the rest of that host
*.example            the hosts of one domain that were refused together
hosts at 192.0.2.1   the same, on one address
sites via gw:80      the same, through one scraping API
group acme           those that the user has given one clock
via proxy:8080       all that takes one route, beside its site's limit
"""

DOMAIN, ADDRESS, GATEWAY, NAMED_GROUP, ROUTE = "*.", "hosts at ", "sites via ", "group ", "via "
GROUPS = (DOMAIN, ADDRESS, GATEWAY, NAMED_GROUP)


def owner_of(key: str) -> str:
    """The host, group or route, without a part."""
    return key.partition("/")[0]


def part_in(key: str) -> str:
    """With its slash. Empty if the key covers all of its owner."""
    return key.removeprefix(owner_of(key))


def is_of_one_host(key: str) -> bool:
    return not key.startswith((*GROUPS, ROUTE))


def gateway_key(route: str) -> str:
    return GATEWAY + route.removeprefix(ROUTE)
