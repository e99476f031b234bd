import gc

import pytest

from scrapy_robots_plus._policy.answers import File
from scrapy_robots_plus._policy.entries import MAX_PARSED, MAX_REREAD_SIZE, Entries, Entry

FILE = File("https://a/robots.txt", "https://b/r", 200, 1.5, b"rules", b'"etag"', b"today")


def reread(file):
    return [file.body]


def load(entries, origin, file=FILE):
    entry = entries.add(origin)
    entry.file, entry.value = file, reread(file)
    entries.loaded(origin)
    return entry


def load_others(entries, count=MAX_PARSED):
    for number in range(count):
        load(entries, str(number))


@pytest.fixture
def entries():
    return Entries(10 * MAX_PARSED, lambda origin: False, reread)


def test_a_file_at_rest_comes_back_whole(entries):
    first = load(entries, "a")
    for _ in range(2):
        load_others(entries)
        again = entries.get("a")
        assert again is not first
        assert again is entries.get("a")
        assert (again.file, again.value) == (FILE, [b"rules"])
        first = again


def test_a_file_that_was_refreshed_wakes_up_once(entries):
    load(entries, "a")
    entries.loaded("a")
    for _ in range(3):
        load_others(entries, MAX_PARSED - 1)
        assert entries.get("a") is entries.get("a")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("waiters", {}),
        ("failure", OSError()),
        ("file", None),
        ("file", File("u", "u", 200, 0, bytes(MAX_REREAD_SIZE + 1))),
    ],
    ids=["loading", "failing", "expired", "large"],
)
def test_what_a_file_alone_cannot_bring_back_stays(entries, name, value):
    entry = load(entries, "a")
    setattr(entry, name, value)
    load_others(entries)
    assert entries.get("a") is entry


def test_the_collector_has_nothing_to_walk_for_files_at_rest(entries):
    def tracked():
        gc.collect()
        return sum(isinstance(found, Entry) for found in gc.get_objects())

    before = tracked()
    load_others(entries, 3 * MAX_PARSED)
    assert tracked() - before == MAX_PARSED


def test_files_at_rest_are_evicted_in_their_turn():
    entries = Entries(MAX_PARSED + 3, lambda origin: origin == "awaited", reread)
    for origin in ("awaited", "old", "new"):
        load(entries, origin)
    load_others(entries, MAX_PARSED + 1)
    assert [bool(entries.get(origin)) for origin in ("awaited", "old", "new")] == [1, 0, 1]
