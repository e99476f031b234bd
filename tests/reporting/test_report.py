import json
import re
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from types import SimpleNamespace

import pytest

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._reporting.report import Report
from scrapy_robots_plus._settings.config import SettingError

FILE = File("https://example.com/robots.txt", "", 200, 0, b"User-agent: *")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.jsonl"


def events(path):
    return [json.loads(line)["event"] for line in path.read_text().splitlines()]


def test_the_path_takes_the_name_and_the_time(tmp_path):
    Report(f"{tmp_path}/%(name)s/100% %(time)s.jsonl", SimpleNamespace(name="news")).close()
    [path] = (tmp_path / "news").iterdir()
    assert re.fullmatch(r"100% \d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\+00-00.jsonl", path.name)


def test_an_unknown_parameter_is_named(tmp_path):
    with pytest.raises(SettingError, match=r"ROBOTS_PLUS_REPORT.*'nmae'"):
        Report(f"{tmp_path}/%(nmae)s", SimpleNamespace())


@pytest.mark.parametrize(
    ("left", "kept"), [('{"ev', []), ('{"event": "half", "u', []), ('{"event": "x"}', ["x"])]
)
def test_half_a_line_from_a_killed_process_is_removed(path, left, kept):
    report = Report(str(path))
    report.write("first", None)
    with path.open("a") as killed:
        killed.write(left)
    report.write("next", None)
    report.close()
    assert events(path) == ["first", *kept, "next"]


def test_text_that_is_not_ours_is_never_removed(path):
    path.write_text("notes")
    report = Report(str(path))
    report.write("first", None)
    report.close()
    assert path.read_text().startswith('notes\n{"event": "first"')


def test_several_writers_share_a_report(path):
    def write(name):
        report = Report(str(path))
        for _ in range(100):
            report.write(name, "x" * 20_000)
            report.save(FILE)
        report.close()

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "abcd"))
    assert sorted(events(path)) == sorted("abcd" * 100)
    saved = {file.name: file.read_bytes() for file in path.parent.glob("report.jsonl.files/*")}
    assert saved == {sha256(FILE.body).hexdigest(): FILE.body}


def test_a_full_disk_is_an_error_and_leaves_whole_lines(path, caplog):
    report = Report(str(path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, limits[1]))
    try:
        for event in ("fits", "cut", "cut"):
            report.write(event, None, text="x" * 1_000_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    report.close()
    assert events(path) == ["fits"]
    assert [record.levelname for record in caplog.records] == ["ERROR", "ERROR"]
    assert "2 writes failed" in caplog.text


def test_a_file_that_cannot_be_saved_is_an_error(path, caplog):
    path.with_name("report.jsonl.files").touch()
    report = Report(str(path))
    report.save(FILE)
    report.close()
    assert [record.levelname for record in caplog.records] == ["ERROR"]
