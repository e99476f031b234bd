import gc
import tracemalloc
from contextlib import closing
from dataclasses import replace

import pytest

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._files.entries import (
    MAX_PARSED,
    MAX_PARSED_BYTES,
    MAX_SMALL_SIZE,
    Entries,
    Entry,
)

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
    with closing(Entries(10 * MAX_PARSED, lambda _: False, reread, is_quick_to_read=True)) as table:
        yield table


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
        ("outage", object()),
        ("denials", 1),
        ("file", None),
    ],
    ids=["loading", "failing", "denied", "expired"],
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
    entries = Entries(
        MAX_PARSED + 3, lambda origin: origin == "awaited", reread, is_quick_to_read=True
    )
    for origin in ("awaited", "old", "new"):
        load(entries, origin)
    load_others(entries, MAX_PARSED + 1)
    assert [bool(entries.get(origin)) for origin in ("awaited", "old", "new")] == [1, 0, 1]


def test_a_large_file_stays_parsed_among_many_small_ones(entries):
    entry = load(entries, "a", replace(FILE, body=bytes(MAX_SMALL_SIZE + 1)))
    load_others(entries)
    assert entries.get("a") is entry


def test_large_files_are_bounded_in_bytes_and_come_back_whole(entries):
    def body(number):
        return b"%8d" % number * 250_000

    tracemalloc.start()
    for number in range(50):
        load(entries, str(number), replace(FILE, body=body(number)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.1 * MAX_PARSED_BYTES < 50 * len(body(0))
    assert all(entries.get(str(number)).value == [body(number)] for number in range(50))


def test_a_file_that_is_loading_is_not_evicted():
    entries = Entries(1, lambda origin: False, reread, is_quick_to_read=True)
    entry = entries.add("a")
    entry.waiters = {}
    load_others(entries, 3)
    assert entries.get("a") is entry


@pytest.mark.parametrize("is_evicted", [False, True], ids=["refreshed", "evicted"])
def test_an_old_body_on_disk_never_takes_the_place_of_a_newer_file(monkeypatch, is_evicted):
    monkeypatch.setattr("scrapy_robots_plus._files.entries.MAX_PARSED", 1)
    monkeypatch.setattr("scrapy_robots_plus._files.entries.MAX_PARSED_BYTES", 2 * MAX_SMALL_SIZE)
    large = replace(FILE, body=bytes(MAX_SMALL_SIZE + 1))
    with closing(Entries(3, lambda _: False, reread, is_quick_to_read=True)) as entries:
        load(entries, "a", large)
        load(entries, "b", large)
        if is_evicted:
            load_others(entries, 3)
            load(entries, "a")
        else:
            entries.get("a").file = FILE
            entries.loaded("a")
        load(entries, "c")
        assert entries.get("a").value == [FILE.body]
