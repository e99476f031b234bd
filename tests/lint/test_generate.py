import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request

from scrapy_robots_plus._answers.files import File
from scrapy_robots_plus._lint.generate import generate
from scrapy_robots_plus._lint.lint import lint
from scrapy_robots_plus._rules.rules import Rules

SITE = "https://a.example"


def test_options_count_in_their_order():
    options = [
        ("disallow", "https://a.example/é x?q=1#top"),
        ("sitemap", "https://a.example/é.xml"),
        ("agent", "bingbot/2.0"),
        ("agent", "GPTBot"),
        ("crawl-delay", "10"),
        ("agent", "other"),
        ("allow", "a#b"),
    ]
    assert generate(options) == (
        "User-agent: *\nDisallow: /%C3%A9%20x?q=1\n\n"
        "User-agent: bingbot\nUser-agent: GPTBot\nCrawl-delay: 10\nDisallow:\n\n"
        "User-agent: other\nAllow: /a%23b\n\n"
        "Sitemap: https://a.example/%C3%A9.xml\n"
    )


def test_a_signal_is_written_in_its_usual_form():
    options = [("content-signal", "Search = Yes ai-train=no"), ("content-signal", "/é search=no")]
    assert generate(options) == (
        "User-agent: *\nContent-Signal: search=yes, ai-train=no\n"
        "Content-Signal: /%C3%A9 search=no\nDisallow:\n"
    )


def test_blocking_training_leaves_search_and_named_crawlers_alone():
    body = generate([("agent", "CCBot"), ("allow", "/")], ["train"]).encode()
    read = Rules(File("", "", 200, 0, body))
    names = ["GPTBot", "Bytespider", "omgili", "CCBot", "OAI-SearchBot", "ChatGPT-User", "newbot"]
    assert [name for name in names if not read.decide(SITE, name).allowed] == names[:3]
    refused = [name for name in names[3:] if read.signals(name).refusal("/", {"ai-train"})]
    assert refused == names[4:]


def test_blocking_all_ai_signals_too():
    assert "Content-Signal: ai-train=no" in generate([], ["all"])


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("allow", "/a\nDisallow: /"),
        ("agent", "a\rDisallow: /"),
        ("agent", "a, b"),
        ("agent", "a#b"),
        ("content-signal", "ai_train=no"),
        ("content-signal", "ai-train=maybe"),
        ("content-signal", "ai-train=no, ai-train=yes"),
        ("content-signal", ""),
        ("sitemap", "https://[x/a"),
        ("agent", ""),
        ("disallow", "shop.example/cart"),
        ("disallow", ".pdf"),
        ("agent", "Bing"),
        ("agent", "GPTBot ClaudeBot"),
        ("sitemap", "/sitemap.xml"),
        ("crawl-delay", "-1"),
    ],
)
def test_a_value_that_cannot_be_written_is_named(option, value):
    with pytest.raises(ValueError, match=f"--{option} takes"):
        generate([(option, value)])


# Each is closed by "-", so that no path is the start of another.
paths = st.text("aZ é中[]'?&=:|\"", max_size=6).map(lambda text: f"/p{text}-")
groups = st.dictionaries(
    st.sampled_from(["*", "one", "Two.bot", "Acme web spider", "Acme news spider", "Львів-bot"]),
    st.tuples(st.dictionaries(paths, st.booleans()), st.sampled_from([None, 0.25, 10, 300])),
    min_size=1,
)


@given(groups)
def test_what_is_generated_lints_clean_and_does_what_was_asked(groups):
    options = []
    for agent, (rules, delay) in groups.items():
        options += [("agent", agent), ("disallow", "/p")]
        options += [("allow" if allows else "disallow", path) for path, allows in rules.items()]
        options += [("crawl-delay", str(delay))] if delay else []
    body = generate(options, ["train"]).encode()
    assert [finding for finding in lint(body) if finding.severity != "note"] == []
    read = Rules(File("", "", 200, 0, body))
    assert not read.decide(SITE, "GPTBot").allowed
    for agent, (rules, delay) in groups.items():
        assert read.pace(agent).crawl_delay == delay
        for path, allows in {**rules, "/other": True}.items():
            assert read.decide(Request(SITE + path).url, agent).allowed == allows
