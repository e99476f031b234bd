import gzip

from scrapy_robots_plus._files.bodies import Meter
from scrapy_robots_plus._robotstxt.lines import MAX_SIZE


def test_a_packed_body_is_measured_as_it_unpacks():
    assert not Meter().is_full_after(gzip.compress(b"#" * MAX_SIZE))
    assert Meter().is_full_after(gzip.compress(b"#" * (MAX_SIZE + 1)))


def test_a_packed_stream_that_unpacks_to_nothing_is_stopped():
    meter, header, empty_block = Meter(), gzip.compress(b"")[:10], b"\x00\x00\x00\xff\xff"
    assert not meter.is_full_after(header + empty_block * (MAX_SIZE // 5))
    assert meter.is_full_after(empty_block * (MAX_SIZE // 5))
