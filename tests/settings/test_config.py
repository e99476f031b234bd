import asyncio
from pathlib import Path

import pytest
from scrapy.settings import Settings

from scrapy_robots_plus._settings.config import Config, HostPolicy, SettingError


def config(**values):
    return Config.from_settings(Settings({f"ROBOTS_PLUS_{k}": v for k, v in values.items()}))


@pytest.mark.parametrize(
    ("name", "value", "read"),
    [
        ("ENFORCE", "false", False),
        ("PACING", 0, False),
        ("MAX_DELAY", "0.5", 0.5),
        ("PATIENCE", 0, 0),
        ("MAX_ORIGINS", "10", 10),
        ("USAGE", "search, ai-train", {"search", "ai-train"}),
        ("PAGE_RULES", '["noindex"]', {"noindex"}),
        ("REPORT", Path("a.jsonl"), "a.jsonl"),
        ("STORE", "", None),
        ("ALSO_OBEY", '["GPTBot", "Kangaroo Bot"]', ("GPTBot", "Kangaroo Bot")),
        ("ALSO_OBEY", [], ()),
        ("ALSO_OBEY", "[]", ()),
        ("TTL", None, 86400),
    ],
)
def test_values_from_a_file_or_the_command_line(name, value, read):
    assert getattr(config(**{name: value}), name.lower()) == read


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ENFORCE", "maybe"),
        ("MAX_DELAY", 0),
        ("MAX_DELAY", True),
        ("PATIENCE", -1),
        ("TTL", "nan"),
        ("MAX_ORIGINS", 1.5),
        ("USAGE", ["train"]),
        ("PAGE_RULES", True),
        ("REPORT", 3),
        ("ALSO_OBEY", ["*"]),
        ("ALSO_OBEY", True),
        ("IS_REFUSAL", asyncio.sleep),
        ("IS_REFUSAL", lambda: True),
        ("IS_REFUSAL", "no.such.function"),
        ("HOSTS", ["a.example"]),
    ],
)
def test_a_wrong_value_is_named(name, value):
    with pytest.raises(SettingError, match=f"^ROBOTS_PLUS_{name} must be .*, not "):
        config(**{name: value})


@pytest.mark.parametrize(
    ("name", "policy", "message"),
    [
        ("a.example", {"refusals": [200]}, "['a.example']['refusals'] must be a list of statuses"),
        ("a.example", {"group": "a/b"}, "['group'] must be a name of letters"),
        (
            "a.example",
            {"delay": "2s"},
            "['delay'] must be a number of seconds, 0 or more, not '2s'",
        ),
        ("a.example", {"dealy": 1}, "must be obey, delay, backoff, refusals or group, not 'dealy'"),
        (
            "a.example/api",
            {"obey": False},
            "['a.example/api'] must be delay or backoff, not 'obey'",
        ),
        ("a.example", False, "['a.example'] must be a dict"),
        ("a.example/api/*", {}, "no scheme, port or *, not 'a.example/api/*'"),
        ("https://a.example", {}, "no scheme, port or *, not 'https://a.example'"),
        ("a.example:80", {}, "no scheme, port or *, not 'a.example:80'"),
    ],
)
def test_a_wrong_exception_for_a_domain_is_named(name, policy, message):
    with pytest.raises(SettingError, match="ROBOTS_PLUS_HOSTS") as raised:
        config(HOSTS={"fine.example": {"delay": 1}, name: policy})
    assert message in str(raised.value)
    assert "fine.example" not in str(raised.value)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(SettingError, match=r"ROBOTS_PLUS_MAXDELAY .* ROBOTS_PLUS_MAX_DELAY\?"):
        config(MAXDELAY=1)


@pytest.mark.parametrize(
    ("host", "policy"),
    [
        ("a.example", HostPolicy(False, 2)),
        ("www.a.example", HostPolicy(False, 2)),
        ("x.shop.a.example", HostPolicy(True, 2)),
        ("nota.example", HostPolicy()),
        ("xn--bcher-kva.example", HostPolicy(True, 0)),
    ],
)
def test_hosts_cover_subdomains(host, policy):
    hosts = {
        "A.example.": {"obey": False, "delay": 2},
        "shop.a.example": {"obey": True},
        "bücher.example": {"delay": 0},
    }
    assert config(HOSTS=hosts).host_policy(host) == policy


@pytest.mark.parametrize(
    ("delay", "hold", "limit"),
    [(None, None, 7200), (60, None, 7200), (9000, None, 9000), (None, 60, 60), (900, 60, 900)],
)
def test_a_larger_max_delay_counts_for_holds(delay, hold, limit):
    settings = Settings({"ROBOTS_PLUS_MAX_DELAY": delay, "ROBOTS_PLUS_MAX_HOLD": hold})
    assert Config.from_settings(settings).max_hold == limit
