import gzip

from scrapy_robots_plus._files.bodies import Meter
from scrapy_robots_plus._robotstxt.lines import MAX_SIZE


def test_a_packed_body_is_measured_as_it_unpacks():
    assert not Meter().is_full_after(gzip.compress(b"#" * MAX_SIZE))
    assert Meter().is_full_after(gzip.compress(b"#" * (MAX_SIZE + 1)))
