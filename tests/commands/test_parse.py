import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.commands.parse import Invocation, parse_commands

ALIASES = {"/retest": "retry", "/trunk": "run trunk.yml"}


def names(body):
    return [invocation.name for invocation in parse_commands(body, ALIASES)]


@pytest.mark.parametrize(
    "body",
    [
        "```\n/ci run\n```",
        "~~~sh\n/ci run\n~~~",
        "```\nnever closed\n\n/ci run",
        "````\n```\n/ci run\n````",
        "`/ci run`",
        "Type `this:\n/ci run\n` and wait",
        "``a ` b\n/ci run``",
        "    /ci run",
        "\t/ci run",
        "Like so:\n    /ci run",
        "> /ci run",
        "> somebody wrote\n/ci run",
        "- /ci run",
        "- an item\n/ci run",
        "- an item\n\n  /ci run",
        "# /ci run",
        "<!-- /ci run -->",
        "<!--\n\n/ci run\n\n-->",
        "text <!--\n/ci run\n--> text",
        "text <!--\n\n/ci run\n\n-->",
        "<div><!--\n\n/ci run\n\n--></div>",
        "<details>\n/ci run\n</details>",
        "<details><summary>Commands</summary>\n\n/ci run\n\n</details>",
        "<details>\n<details>\n</details>\n\n/ci run",
        "<details>\n<!-- </details> -->\n\n/ci run",
        "<details>\n\n`</details>`\n\n/ci run",
        "See <details>\n\n/ci run",
        "<blockquote>\n\n/ci run\n\n</blockquote>",
        "<pre>\n\n/ci run\n</pre>",
        "Type <code>\n/ci run\n</code>",
        'An <a title="\n/ci run\n">attribute</a>',
        '[link](url "\n/ci run\n")',
        "![\n/ci run\n](image.png)",
        "[//]: # (\n/ci run\n)",
        "Please /ci run",
        "Please\u2028/ci run",
        "`x`/ci run",
        "\\/ci run",
        "/circle run",
        "/ci/run",
        "/retesting",
        "",
    ],
)
def test_text_that_is_quoted_shown_or_hidden_runs_nothing(body):
    assert names(body) == []


@pytest.mark.parametrize(
    "body",
    [
        "/CI Run",
        "\ufeff/ci run",
        "   /ci \t run  ",
        "/ci\xa0run",
        "/ci run\nThanks!",
        "Looks good.\n/ci run",
        "Looks good.  \n /ci run",
        "Looks good.\\\n/ci run",
        "/ci run\n---\nSent from my phone",
        "/ci run\n===",
        "/ci run\n\nOn Monday somebody wrote:\n> /ci cancel",
        "> /ci cancel\n\n/ci run",
        "```\n/ci cancel\n```\n/ci run",
        "A stray ` tick\n/ci run",
        "<!-- note -->\n/ci run",
        "text <!--\n\nnote -->\n\n/ci run",
        "<details>\n\n/ci cancel\n\n</details>\n\n/ci run",
        "Use `<details>` or `<!--`.\n\n/ci run",
        "/usr/bin/python is missing\n/ci run",
    ],
)
def test_a_plainly_visible_command_runs(body):
    assert names(body) == ["run"]


def test_two_commands_on_crlf_lines():
    assert parse_commands("/ci cancel a.yml\r\n/ci run b.yml\r\n") == [
        Invocation("cancel", ("a.yml",), "a.yml", "/ci cancel a.yml"),
        Invocation("run", ("b.yml",), "b.yml", "/ci run b.yml"),
    ]


@pytest.mark.parametrize(
    ("rest", "args"),
    [
        ("*cuda* *rocm*", ("*cuda*", "*rocm*")),
        ("_linux_ __init__ a\\b &amp;", ("_linux_", "__init__", "a\\b", "&amp;")),
        ('"Build and test" name="a b" empty=""', ("Build and test", "name=a b", "empty=")),
        ("“Build and test”", ("Build and test",)),
        ("it's  5\" too long", ("it's", '5"', "too", "long")),
    ],
)
def test_arguments_come_from_the_raw_line(rest, args):
    (invocation,) = parse_commands(f"/ci run {rest}")
    assert (invocation.args, invocation.rest) == (args, rest)


def test_a_bare_prefix_has_no_name():
    assert parse_commands("/ci") == [Invocation("", (), "", "/ci")]


def test_an_alias_expands_and_keeps_further_arguments():
    assert parse_commands("/Trunk debug=true\n/retest", ALIASES) == [
        Invocation("run", ("trunk.yml", "debug=true"), "trunk.yml debug=true", "/Trunk debug=true"),
        Invocation("retry", (), "", "/retest"),
    ]


def test_a_long_log_does_not_hide_a_command():
    log = "a line of output\n" * 15_000
    assert names(f"/ci run\n\n```\n{log}```\n/ci why") == ["run", "why"]
    assert names(f"/ci run\n{log[:60_000]}") == ["run"]
    assert names("[INFO] at <module>, in a line of unfenced output\n" * 500 + "/ci run") == ["run"]


@pytest.mark.parametrize(
    "piece", ["[", "![", "[a](", "a <!--", "<a b='", "a <?", "> ```\nx\n", ">", "1. ", "-\n", "a\n"]
)
def test_the_search_stops_in_a_comment_built_to_be_slow(piece):
    assert names("/ci run\n\n/a\n" + piece * (262_000 // len(piece)) + "\n/ci why") == ["run"]


PIECES = [*'\n\n\n\r `>-#"<[]()\\\0', "```", "<!--", "-->", "<details>", "/ci run", "/retest", "a"]
markdown = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=30).map("".join)


@given(markdown)
def test_every_command_is_a_whole_line_of_the_comment(body):
    assert names(f"/ci why\n\n{body}")[0] == "why"
    text = body.removeprefix("\ufeff").replace("\r", "\n").replace("\0", "\ufffd")
    lines = [line.strip() for line in text.split("\n")]
    assert all(invocation.line in lines for invocation in parse_commands(body, ALIASES))


@given(markdown)
def test_nothing_runs_once_it_is_quoted_or_fenced(body):
    assert names("> " + body.replace("\r", "\n").replace("\n", "\n> ")) == []
    assert names(f"~~~~~~~~\n{body}\n~~~~~~~~") == []


@given(markdown)
def test_later_paragraphs_never_change_a_leading_command(body):
    assert parse_commands(f"/ci why not\n\n{body}")[0].args == ("not",)
